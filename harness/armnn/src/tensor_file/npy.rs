//! NumPy's `.npy` files.

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use icbench_graph::{DType, Tensor, TensorType, with_data};
use icbench_import::checkpoint::has_plain_npy_header;
use ndarray::{ArrayD, ArrayViewD};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyExt, ReadableElement, WriteNpyExt};

use super::{fits, out_of_range, require_count};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Floats must be `float32`. Integers may have any width, if their values fit.
pub fn parse(bytes: &[u8], ty: &TensorType) -> Result<Tensor> {
    ensure!(has_plain_npy_header(bytes), "its NumPy header is cut short, or is not that of plain numbers");
    let Header { shape, type_descriptor, .. } = Header::from_reader(&mut &bytes[..])?;
    require_count(shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length)), ty)?;
    // The same count in another order is a transposed tensor, such as NCHW for NHWC.
    let [found, wanted] = [&shape, &ty.shape].map(|shape| shape.iter().filter(|&&n| n != 1).collect::<Vec<_>>());
    ensure!(found.len() < 2 || found == wanted, "its shape is {shape:?}, but {ty} is needed");

    let descriptor = type_descriptor.as_string().map_or("", String::as_str);
    let (code, dtype) = (descriptor.trim_start_matches(['<', '>', '|', '=']), ty.dtype());
    let integers: Vec<i64> = match (code, dtype == DType::F32) {
        ("f4", true) => return Ok(Tensor::new(&*ty.shape, elements::<f32, f32>(bytes)?)),
        ("u1", false) => elements::<u8, _>(bytes)?,
        ("i1", false) => elements::<i8, _>(bytes)?,
        ("i2", false) => elements::<i16, _>(bytes)?,
        ("i4", false) => elements::<i32, _>(bytes)?,
        ("i8", false) => elements::<i64, _>(bytes)?,
        _ => bail!("its elements are {type_descriptor}, but {ty} is needed: save it with .astype(\"{dtype}\")"),
    };
    if let Some(index) = integers.iter().position(|&value| !fits(value, dtype)) {
        bail!("value {}: `{}` {}", index + 1, integers[index], out_of_range(dtype));
    }
    Ok(Tensor::from_integers(ty, integers))
}

/// In row-major order, whatever the file's.
fn elements<Stored: ReadableElement + Copy, Wide: From<Stored>>(bytes: &[u8]) -> Result<Vec<Wide>> {
    Ok(ArrayD::<Stored>::read_npy(bytes)?.iter().map(|&value| value.into()).collect())
}

pub fn write(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    with_data!(tensor.data(), values => {
        let array = ArrayViewD::from_shape(tensor.shape(), values).map_err(io::Error::other)?;
        array.write_npy(out).map_err(io::Error::other)
    })
}
