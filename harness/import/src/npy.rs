//! NumPy's `.npy` files of plain numbers.

use bytemuck::Pod;
use ndarray::{ArrayViewD, ShapeBuilder};
use serde::Deserialize;

use crate::Fault;
use crate::stated::python;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The most that NumPy itself reads unasked.
const MAX_HEADER_BYTES: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum NpyError {
    #[error("its NumPy header is missing, cut short or not that of plain numbers")]
    Header,
    #[error("its {bytes} bytes of data do not make shape {shape:?}")]
    Size { bytes: usize, shape: Vec<usize> },
}

impl From<NpyError> for Fault {
    fn from(error: NpyError) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// A file whose header has been read.
#[derive(Debug, Deserialize)]
pub struct Npy<'a> {
    /// The elements' byte order, kind and width, such as `<f4`.
    pub descr: String,
    pub shape: Vec<usize>,
    fortran_order: bool,
    #[serde(skip)]
    data: &'a [u8],
}

impl<'a> Npy<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, NpyError> {
        Self::with_sound_header(bytes).ok_or(NpyError::Header)
    }

    fn with_sound_header(bytes: &'a [u8]) -> Option<Self> {
        let (length, rest) = match *bytes.strip_prefix(MAGIC)? {
            [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
            [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
            _ => return None,
        };
        let (header, data) =
            rest.split_at_checked(length as usize).filter(|(header, _)| header.len() <= MAX_HEADER_BYTES)?;
        let fields = python::literal(str::from_utf8(header).ok()?)?;
        Some(Self { data, ..serde_json::from_value(fields).ok()? })
    }

    /// The elements' kind and width, such as `f4`.
    pub fn element_code(&self) -> &str {
        self.descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(&self.descr)
    }

    /// The elements in row-major order, whatever the file's. `T` is the type that [`Self::element_code`] names.
    pub fn elements<T: Pod>(&self) -> Result<Vec<T>, NpyError> {
        let Self { shape, data, .. } = self;
        let misfit = || NpyError::Size { bytes: data.len(), shape: shape.clone() };
        if shape.iter().try_fold(size_of::<T>(), |size, &length| size.checked_mul(length)) != Some(data.len()) {
            return Err(misfit());
        }
        let mut values: Vec<T> = bytemuck::pod_collect_to_vec(data);
        if self.descr.starts_with('>') {
            values.iter_mut().for_each(|value| bytemuck::bytes_of_mut(value).reverse());
        }
        if !self.fortran_order {
            return Ok(values);
        }
        Ok(ArrayViewD::from_shape(shape.clone().f(), &values).map_err(|_| misfit())?.iter().copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(header: &str, data: &[u8]) -> Result<Vec<i16>, NpyError> {
        Npy::parse(&[MAGIC, &[2, 0], &(header.len() as u32).to_le_bytes(), header.as_bytes(), data].concat())?
            .elements()
    }

    #[test]
    fn any_byte_order_axis_order_and_rank_is_read() {
        let columns = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }  \n";
        assert_eq!(read(columns, &[0, 1, 0, 3, 0, 2, 0, 4]).unwrap(), [1, 2, 3, 4]);
        assert_eq!(read(r#"{"shape": (), "descr": "<i2", "fortran_order": False}"#, &[7, 0]).unwrap(), [7]);
        assert!(read(columns, &[0, 1]).is_err());
        assert!(read("{'descr': [('a', '<i2')], 'fortran_order': False, 'shape': (1,)}", &[7, 0]).is_err());
    }
}
