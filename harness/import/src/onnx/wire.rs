//! Protobuf's binary encoding: a checked view that borrows from the file, and a writer.

use super::schema::Field;
use crate::Fault;

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

#[derive(Clone, Copy)]
enum Payload<'a> {
    Varint(u64),
    Fixed(&'a [u8]),
    Delimited(&'a [u8]),
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, Payload<'a>)> {
    let key = varint(bytes)?;
    let payload = match key & 7 {
        VARINT => Payload::Varint(varint(bytes)?),
        FIXED64 => Payload::Fixed(bytes.split_off(..8)?),
        FIXED32 => Payload::Fixed(bytes.split_off(..4)?),
        DELIMITED => {
            let length = usize::try_from(varint(bytes)?).ok()?;
            Payload::Delimited(bytes.split_off(..length)?)
        }
        _ => return None,
    };
    (key >> 3 != 0).then_some((key >> 3, payload))
}

fn damaged(field: Field) -> Fault {
    Fault::damaged(format!("its field {:?} is cut short or garbled", field.name.to_lowercase()))
}

/// A message whose own fields are known to lie inside it. Nested messages are checked when they are asked for.
#[derive(Clone, Copy, Default)]
pub struct Message<'a>(&'a [u8]);

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes;
        while !rest.is_empty() {
            next_field(&mut rest)?;
        }
        Some(Self(bytes))
    }

    fn payloads(self, field: Field) -> impl Iterator<Item = Payload<'a>> {
        let mut rest = self.0;
        std::iter::from_fn(move || next_field(&mut rest))
            .filter_map(move |(number, payload)| (number == field.number).then_some(payload))
    }

    fn delimited(self, field: Field) -> impl Iterator<Item = Result<&'a [u8], Fault>> {
        self.payloads(field).map(move |payload| match payload {
            Payload::Delimited(bytes) => Ok(bytes),
            _ => Err(damaged(field)),
        })
    }

    pub fn bytes(self, field: Field) -> Result<Option<&'a [u8]>, Fault> {
        self.delimited(field).last().transpose()
    }

    pub fn strings(self, field: Field) -> impl Iterator<Item = Result<&'a str, Fault>> {
        self.delimited(field).map(move |bytes| str::from_utf8(bytes?).map_err(|_| damaged(field)))
    }

    /// The text of a field, which is empty if the field is absent.
    pub fn string(self, field: Field) -> Result<&'a str, Fault> {
        self.strings(field).last().unwrap_or(Ok(""))
    }

    pub fn messages(self, field: Field) -> impl Iterator<Item = Result<Self, Fault>> {
        self.delimited(field).map(move |bytes| Self::parse(bytes?).ok_or_else(|| damaged(field)))
    }

    pub fn message(self, field: Field) -> Result<Option<Self>, Fault> {
        self.messages(field).last().transpose()
    }

    /// The integers of a repeated field, packed or not.
    pub fn ints(self, field: Field) -> Result<Vec<i64>, Fault> {
        let mut values = Vec::new();
        for payload in self.payloads(field) {
            match payload {
                Payload::Varint(value) => values.push(value as i64),
                Payload::Delimited(mut packed) => {
                    while !packed.is_empty() {
                        values.push(varint(&mut packed).ok_or_else(|| damaged(field))? as i64);
                    }
                }
                Payload::Fixed(_) => return Err(damaged(field)),
            }
        }
        Ok(values)
    }

    /// The value of an integer field, which is 0 if the field is absent.
    pub fn int(self, field: Field) -> Result<i64, Fault> {
        Ok(self.ints(field)?.pop().unwrap_or(0))
    }

    /// The little-endian bytes of a repeated `float` or `double` field, packed or not.
    pub fn fixed(self, field: Field) -> Result<Vec<u8>, Fault> {
        let mut all = Vec::new();
        for payload in self.payloads(field) {
            match payload {
                Payload::Fixed(bytes) | Payload::Delimited(bytes) => all.extend(bytes),
                Payload::Varint(_) => return Err(damaged(field)),
            }
        }
        Ok(all)
    }

    pub fn floats(self, field: Field) -> Result<Vec<f32>, Fault> {
        match self.fixed(field)?.as_chunks() {
            (words, []) => Ok(words.iter().copied().map(f32::from_le_bytes).collect()),
            _ => Err(damaged(field)),
        }
    }
}

/// A message being written.
#[derive(Default)]
pub struct Writer(Vec<u8>);

impl Writer {
    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    fn key(self, field: Field, wire_type: u64) -> Self {
        self.varint(field.number << 3 | wire_type)
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    pub fn int(self, field: Field, value: i64) -> Self {
        self.key(field, VARINT).varint(value as u64)
    }

    pub fn ints(self, field: Field, values: impl IntoIterator<Item = i64>) -> Self {
        values.into_iter().fold(self, |writer, value| writer.int(field, value))
    }

    pub fn float(self, field: Field, value: f32) -> Self {
        self.key(field, FIXED32).raw(&value.to_le_bytes())
    }

    pub fn double(self, field: Field, value: f64) -> Self {
        self.key(field, FIXED64).raw(&value.to_le_bytes())
    }

    /// Writes bytes, text or a nested message.
    pub fn bytes(self, field: Field, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        self.key(field, DELIMITED).varint(bytes.len() as u64).raw(bytes)
    }

    pub fn repeated(self, field: Field, items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        items.into_iter().fold(self, |writer, item| writer.bytes(field, item))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

impl AsRef<[u8]> for Writer {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::super::schema::attribute::{FLOATS, INTS, NAME};
    use super::*;

    #[test]
    fn packed_and_separate_values_are_joined() {
        let written = Writer::default().ints(INTS, [-1, 300]).bytes(INTS, [0x96, 0x01, 7]);
        let written = written.float(FLOATS, 0.5).bytes(FLOATS, 2f32.to_le_bytes());
        let message = Message::parse(written.as_ref()).unwrap();
        assert_eq!(message.ints(INTS).unwrap(), [-1, 300, 150, 7]);
        assert_eq!(message.floats(FLOATS).unwrap(), [0.5, 2.0]);
    }

    #[test]
    fn a_message_cut_anywhere_inside_a_field_is_refused() {
        let bytes = Writer::default().bytes(NAME, "strides").into_bytes();
        assert!((1..bytes.len()).all(|length| Message::parse(&bytes[..length]).is_none()));
    }
}
