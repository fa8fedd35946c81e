//! NumPy's `.npy` files.

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use icbench_graph::{DType, Tensor, TensorType};
pub use icbench_import::npy::MAGIC;
use icbench_import::npy::Npy;

use super::{fits, out_of_range, require_count};

/// The data starts at a multiple of this many bytes.
const ALIGNMENT: usize = 64;

/// Floats must be `float32`. Integers may have any width, if their values fit.
pub fn parse(bytes: &[u8], ty: &TensorType) -> Result<Tensor> {
    let file = Npy::parse(bytes)?;
    let Npy { shape, descr, .. } = &file;
    require_count(shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length)), ty)?;
    // The same count in another order is a transposed tensor, such as NCHW for NHWC.
    let [found, wanted] = [shape, &ty.shape].map(|shape| shape.iter().filter(|&&n| n != 1).collect::<Vec<_>>());
    ensure!(found.len() < 2 || found == wanted, "its shape is {shape:?}, but {ty} is needed");

    let dtype = ty.dtype();
    let integers: Vec<i64> = match (file.element_code(), dtype == DType::F32) {
        ("f4", true) => return Ok(Tensor::new(&*ty.shape, file.elements::<f32>()?)),
        ("u1", false) => widened(file.elements::<u8>()?),
        ("i1", false) => widened(file.elements::<i8>()?),
        ("i2", false) => widened(file.elements::<i16>()?),
        ("i4", false) => widened(file.elements::<i32>()?),
        ("i8", false) => file.elements()?,
        _ => bail!("its elements are '{descr}', but {ty} is needed: save it with .astype(\"{dtype}\")"),
    };
    if let Some(index) = integers.iter().position(|&value| !fits(value, dtype)) {
        bail!("value {}: `{}` {}", index + 1, integers[index], out_of_range(dtype));
    }
    Ok(Tensor::from_integers(ty, integers))
}

fn widened<T: Into<i64>>(values: Vec<T>) -> Vec<i64> {
    values.into_iter().map(T::into).collect()
}

pub fn write(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let descr = match tensor.ty().dtype() {
        DType::F32 => "<f4",
        DType::U8 => "|u1",
        DType::I8 => "|i1",
        DType::I32 => "<i4",
        DType::I64 => "<i8",
    };
    let lengths: Vec<_> = tensor.shape().iter().map(usize::to_string).collect();
    let comma = if lengths.len() == 1 { "," } else { "" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({}{comma})}}", lengths.join(", "));
    let version = [1, 0];
    let start = MAGIC.len() + version.len() + size_of::<u16>();
    let length = (start + header.len() + 1).next_multiple_of(ALIGNMENT) - start;
    out.write_all(&[MAGIC, &version, &(length as u16).to_le_bytes()].concat())?;
    writeln!(out, "{header:0$}", length - 1)?;
    out.write_all(tensor.bytes())
}
