//! Writes a tree of tables front to back, each table before what it refers to.

use std::borrow::Cow;

use super::Number;

/// The alignment of raw data, which runtimes use in place as tensors.
const DATA_ALIGNMENT: usize = 16;

/// A table that is being built: each method sets the field with that id.
#[derive(Debug, Clone, Default)]
pub struct NewTable<'a> {
    fields: Vec<(usize, Field<'a>)>,
}

#[derive(Debug, Clone)]
enum Field<'a> {
    Inline(Vec<u8>),
    Vector { length: usize, bytes: Cow<'a, [u8]>, alignment: usize },
    Table(NewTable<'a>),
    Tables(Vec<NewTable<'a>>),
}

impl<'a> NewTable<'a> {
    pub fn number(self, id: usize, value: impl Number) -> Self {
        let mut bytes = Vec::new();
        value.append_to(&mut bytes);
        self.with(id, Field::Inline(bytes))
    }

    pub fn numbers<T: Number>(self, id: usize, values: impl IntoIterator<Item = T>) -> Self {
        let mut bytes = Vec::new();
        values.into_iter().for_each(|value| value.append_to(&mut bytes));
        let (length, alignment) = (bytes.len() / size_of::<T>(), size_of::<T>().max(4));
        self.with(id, Field::Vector { length, bytes: bytes.into(), alignment })
    }

    pub fn data(self, id: usize, bytes: Cow<'a, [u8]>) -> Self {
        self.with(id, Field::Vector { length: bytes.len(), bytes, alignment: DATA_ALIGNMENT })
    }

    pub fn string(self, id: usize, text: &str) -> Self {
        self.with(
            id,
            Field::Vector { length: text.len(), bytes: [text.as_bytes(), &[0]].concat().into(), alignment: 4 },
        )
    }

    pub fn table(self, id: usize, table: Self) -> Self {
        self.with(id, Field::Table(table))
    }

    pub fn tables(self, id: usize, tables: Vec<Self>) -> Self {
        self.with(id, Field::Tables(tables))
    }

    /// The FlatBuffer with this root. It is valid only if it is under 2 GiB.
    pub fn finish(&self, identifier: [u8; 4]) -> Vec<u8> {
        let mut out = [[0; 4], identifier].concat();
        let root = self.write(&mut out);
        link(&mut out, 0, root);
        out
    }

    fn with(mut self, id: usize, field: Field<'a>) -> Self {
        self.fields.push((id, field));
        self
    }

    /// Appends the vtable, the table and its children, and returns where the table is.
    fn write(&self, out: &mut Vec<u8>) -> usize {
        let vtable = align(out, 2, 0);
        let slots = self.fields.iter().map(|(id, _)| id + 1).max().unwrap_or(0);
        let vtable_size = 4 + 2 * slots;
        out.resize(vtable + vtable_size, 0);
        let table = align(out, 4, 0);
        ((table - vtable) as i32).append_to(out);
        let mut places = Vec::new();
        for (id, field) in &self.fields {
            let bytes = if let Field::Inline(bytes) = field { &bytes[..] } else { &[0; 4] };
            let place = align(out, bytes.len(), 0);
            out.extend(bytes);
            set_u16(out, vtable + 4 + 2 * id, place - table);
            places.push(place);
        }
        let table_size = out.len() - table;
        set_u16(out, vtable, vtable_size);
        set_u16(out, vtable + 2, table_size);
        for ((_, field), place) in self.fields.iter().zip(places) {
            if let Some(child) = field.write_child(out) {
                link(out, place, child);
            }
        }
        table
    }
}

impl Field<'_> {
    /// Appends what the field refers to, if anything, and returns where that is.
    fn write_child(&self, out: &mut Vec<u8>) -> Option<usize> {
        match self {
            Self::Inline(_) => None,
            Self::Table(table) => Some(table.write(out)),
            Self::Vector { length, bytes, alignment } => {
                let header = align(out, *alignment, 4);
                (*length as u32).append_to(out);
                out.extend_from_slice(bytes);
                Some(header)
            }
            Self::Tables(tables) => {
                let header = align(out, 4, 0);
                (tables.len() as u32).append_to(out);
                out.resize(out.len() + 4 * tables.len(), 0);
                for (index, table) in tables.iter().enumerate() {
                    let child = table.write(out);
                    link(out, header + 4 + 4 * index, child);
                }
                Some(header)
            }
        }
    }
}

/// Pads so that what follows a header of `header` bytes is aligned, and returns the new length.
fn align(out: &mut Vec<u8>, alignment: usize, header: usize) -> usize {
    out.resize((out.len() + header).next_multiple_of(alignment) - header, 0);
    out.len()
}

fn set_u16(out: &mut [u8], at: usize, value: usize) {
    out[at..at + 2].copy_from_slice(&(value as u16).to_le_bytes());
}

/// Stores at `at` the offset of `target`.
fn link(out: &mut [u8], at: usize, target: usize) {
    out[at..at + 4].copy_from_slice(&((target - at) as u32).to_le_bytes());
}
