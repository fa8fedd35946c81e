//! FlatBuffers without a schema compiler: fields are reached by id, and every access is checked.

mod write;

use std::cell::Cell;

pub use write::NewTable;

use crate::Fault;

/// Declares a module for each table of a schema, with a constant for the id of each field.
macro_rules! field_ids {
    ($($table:ident { $($field:ident = $id:literal),* })*) => {$(
        pub mod $table {
            $(pub const $field: usize = $id;)*
        }
    )*};
}
pub(crate) use field_ids;

/// A number that a FlatBuffer stores, little-endian.
pub trait Number: Copy {
    fn from_le(bytes: &[u8]) -> Self;
    fn append_to(self, bytes: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            fn from_le(bytes: &[u8]) -> Self {
                Self::from_le_bytes(std::array::from_fn(|index| bytes[index]))
            }

            fn append_to(self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }
        }
    )*};
}
numbers!(u8, i8, u16, u32, i32, u64, i64, f32);

/// The bytes of one FlatBuffer.
///
/// Many offsets may point at one vector, so that a small file could decode to a huge structure. What is copied out
/// is therefore counted against an allowance in proportion to the file.
pub struct Buffer<'a> {
    bytes: &'a [u8],
    allowance: Cell<usize>,
}

impl<'a> Buffer<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, allowance: Cell::new(bytes.len().saturating_mul(8).saturating_add(1 << 20)) }
    }

    pub fn root(&'a self) -> Result<Table<'a>, Fault> {
        self.table(self.follow(0)?)
    }

    /// `length` bytes from `start`.
    pub fn slice(&self, start: usize, length: usize) -> Result<&'a [u8], Fault> {
        self.bytes.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(|| {
            let size = self.bytes.len();
            Fault::damaged(format!(
                "it refers to byte {} but has {size}: is it cut short?",
                start.saturating_add(length)
            ))
        })
    }

    fn number<T: Number>(&self, at: usize) -> Result<T, Fault> {
        self.slice(at, size_of::<T>()).map(T::from_le)
    }

    /// Where the offset stored at `at` points.
    fn follow(&self, at: usize) -> Result<usize, Fault> {
        Ok(at.saturating_add(self.number::<u32>(at)? as usize))
    }

    fn table(&'a self, at: usize) -> Result<Table<'a>, Fault> {
        let vtable = usize::try_from(at as i64 - i64::from(self.number::<i32>(at)?));
        let vtable = vtable.map_err(|_| Fault::damaged(format!("the table at byte {at} refers before the start")))?;
        let slots = self.slice(vtable, self.number::<u16>(vtable)?.into())?.get(4..).unwrap_or_default();
        Ok(Table { buffer: self, at, slots })
    }

    fn spend(&self, bytes: usize) -> Result<(), Fault> {
        let left = self.allowance.get().checked_sub(bytes);
        self.allowance.set(left.ok_or_else(|| Fault::damaged("its tables repeat far more data than it holds"))?);
        Ok(())
    }
}

/// A table. An absent vector, string or table reads as an empty one.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    buffer: &'a Buffer<'a>,
    at: usize,
    slots: &'a [u8],
}

impl<'a> Table<'a> {
    pub fn has(self, id: usize) -> bool {
        self.position(id).is_some()
    }

    /// A number that is 0 when absent.
    pub fn get<T: Number + Default>(self, id: usize) -> Result<T, Fault> {
        self.get_or(id, T::default())
    }

    pub fn get_or<T: Number>(self, id: usize, default: T) -> Result<T, Fault> {
        self.position(id).map_or(Ok(default), |at| self.buffer.number(at))
    }

    pub fn flag(self, id: usize) -> Result<bool, Fault> {
        Ok(self.get::<u8>(id)? != 0)
    }

    pub fn table(self, id: usize) -> Result<Self, Fault> {
        self.position(id).map_or(Ok(Self { slots: &[], ..self }), |at| self.buffer.table(self.buffer.follow(at)?))
    }

    pub fn tables(self, id: usize) -> Result<Vec<Self>, Fault> {
        let (start, offsets) = self.vector(id, 4)?;
        self.buffer.spend(offsets.len() / 4 * size_of::<Self>())?;
        (start..start + offsets.len()).step_by(4).map(|at| self.buffer.table(self.buffer.follow(at)?)).collect()
    }

    /// The bytes of a vector whose elements are `width` bytes each, not copied.
    pub fn bytes(self, id: usize, width: usize) -> Result<&'a [u8], Fault> {
        Ok(self.vector(id, width)?.1)
    }

    pub fn numbers<T: Number>(self, id: usize) -> Result<Vec<T>, Fault> {
        let bytes = self.bytes(id, size_of::<T>())?;
        self.buffer.spend(bytes.len())?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(T::from_le).collect())
    }

    /// A vector of `u32` lengths or indices.
    pub fn sizes(self, id: usize) -> Result<Vec<usize>, Fault> {
        Ok(self.numbers::<u32>(id)?.into_iter().map(|size| size as usize).collect())
    }

    /// A vector of `T`, widened.
    pub fn integers<T: Number + Into<i64>>(self, id: usize) -> Result<Vec<i64>, Fault> {
        Ok(self.numbers::<T>(id)?.into_iter().map(T::into).collect())
    }

    pub fn string(self, id: usize) -> Result<String, Fault> {
        Ok(String::from_utf8_lossy(&self.numbers::<u8>(id)?).into_owned())
    }

    fn position(self, id: usize) -> Option<usize> {
        let offset = <u16 as Number>::from_le(self.slots.get(2 * id..2 * id + 2)?);
        (offset != 0).then(|| self.at + usize::from(offset))
    }

    /// Where a vector's elements start, and their bytes.
    fn vector(self, id: usize, width: usize) -> Result<(usize, &'a [u8]), Fault> {
        let Some(at) = self.position(id) else { return Ok((0, &[])) };
        let header = self.buffer.follow(at)?;
        let length = (self.buffer.number::<u32>(header)? as usize).saturating_mul(width);
        Ok((header + 4, self.buffer.slice(header + 4, length)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        let child = |n: i64| NewTable::default().number(0, 1u8).number(1, n);
        let root =
            NewTable::default().string(0, "name").numbers(2, [1.5f32, -2.0]).tables(3, vec![child(-7), child(9)]);
        root.finish(*b"TEST")
    }

    fn decode(bytes: &[u8]) -> Result<(String, i32, Vec<f32>, Vec<i64>), Fault> {
        let buffer = Buffer::new(bytes);
        let root = buffer.root()?;
        let children = root.tables(3)?.into_iter().map(|child| child.get(1)).collect::<Result<_, _>>()?;
        Ok((root.string(0)?, root.get_or(1, 5)?, root.numbers(2)?, children))
    }

    #[test]
    fn what_is_written_reads_back() {
        assert_eq!(decode(&sample()).unwrap(), ("name".into(), 5, vec![1.5, -2.0], vec![-7, 9]));
    }

    #[test]
    fn a_buffer_cut_anywhere_is_damaged() {
        let bytes = sample();
        assert!((0..bytes.len()).all(|length| matches!(decode(&bytes[..length]), Err(Fault::Damaged(_)))));
    }

    #[test]
    fn one_vector_cannot_be_copied_without_end() {
        let bytes = NewTable::default().numbers(0, vec![0u8; 1 << 16]).finish(*b"TEST");
        let buffer = Buffer::new(&bytes);
        let copies = (0..1000).take_while(|_| buffer.root().unwrap().numbers::<u8>(0).is_ok()).count();
        assert!((8..100).contains(&copies), "{copies}");
    }
}
