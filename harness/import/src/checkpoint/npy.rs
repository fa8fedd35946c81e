//! NumPy arrays of `float32`. `ndarray_npy` trusts a header's sizes, so they are checked against the file first.

use ndarray::ArrayD;
use ndarray_npy::ReadNpyExt;
use ndarray_npy::npy::header::Header;

use super::Array;
use crate::Fault;

/// Ten times what NumPy writes for an array of numbers.
const MAX_HEADER_BYTES: usize = 1280;

/// Parsing a header takes time that is exponential in its nesting, and a sound one has two opening brackets.
const MAX_BRACKETS: usize = 4;

pub fn parse(bytes: &[u8]) -> Result<Array, Fault> {
    let unreadable = |reason: &dyn std::fmt::Display| Fault::damaged(format!("this is not a NumPy array: {reason}"));
    if !has_plain_header(bytes) {
        return Err(unreadable(&"its header is missing, cut short or not that of plain numbers"));
    }
    let mut data = bytes;
    let Header { shape, type_descriptor, .. } = Header::from_reader(&mut data).map_err(|error| unreadable(&error))?;
    if !matches!(type_descriptor.as_string().map(String::as_str), Some("<f4" | ">f4")) {
        return Err(Fault::unsupported(format!("its elements are {type_descriptor}, but must be float32")));
    }
    if shape.iter().try_fold(size_of::<f32>(), |size, &length| size.checked_mul(length)) != Some(data.len()) {
        return Err(Fault::damaged(format!("this file's {} bytes of data do not make shape {shape:?}", data.len())));
    }
    let array = ArrayD::<f32>::read_npy(bytes).map_err(|error| unreadable(&error))?;
    let values = array.as_slice().map_or_else(|| array.iter().copied().collect(), <[f32]>::to_vec);
    Ok(Array { shape, values })
}

/// Whether `ndarray_npy` can parse the header of this file in little time and memory.
pub fn has_plain_header(bytes: &[u8]) -> bool {
    let (length, rest) = match bytes.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        Some([_, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return false,
    };
    let brackets = |header: &[u8]| header.iter().filter(|byte| b"([{".contains(byte)).count();
    rest.get(..length as usize)
        .is_some_and(|header| header.len() <= MAX_HEADER_BYTES && brackets(header) <= MAX_BRACKETS)
}
