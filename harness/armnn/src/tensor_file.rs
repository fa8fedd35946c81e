//! Tensors in files: numbers as text, or NumPy's `.npy`. Nothing in a file is skipped, and nothing is made up.

pub mod npy;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use icbench_graph::{DType, Tensor, TensorType};

/// Any file up to this size is read. A larger one must be in proportion to its tensor.
const ALWAYS_READ: u64 = 64 << 20;
const MOST_BYTES_A_VALUE: u64 = 64;

/// What a file held.
pub struct Contents {
    pub tensor: Tensor,
    /// How its floats may have been rounded when they were saved.
    pub form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Npy,
    /// Text that starts with the tensor's name.
    Labelled,
    Bare,
}

/// Reads a tensor of type `ty`. The first bytes tell which form the file has.
pub fn read(path: &Path, ty: &TensorType) -> Result<Contents> {
    let in_file = || path.display().to_string();
    if is_npy(path, ty).with_context(in_file)? {
        let tensor = std::fs::read(path).map_err(Into::into).and_then(|bytes| npy::parse(&bytes, ty));
        return Ok(Contents { tensor: tensor.with_context(in_file)?, form: Form::Npy });
    }
    let text =
        icbench_dataset::read_text(path).context("a tensor file is numbers as text, or .npy, and not an image")?;
    text::parse(&text, ty).with_context(in_file)
}

/// Also refuses what is not worth reading.
fn is_npy(path: &Path, ty: &TensorType) -> Result<bool> {
    let found = path.metadata()?;
    ensure!(!found.is_dir(), "this is a folder, and a tensor is one file: numbers as text, or .npy");
    ensure!(found.is_file(), "this is not a regular file");
    let limit = ALWAYS_READ.max(MOST_BYTES_A_VALUE.saturating_mul(ty.count() as u64));
    ensure!(found.len() <= limit, "its {} bytes are far too many for the {} values of {ty}", found.len(), ty.count());
    let mut start = Vec::new();
    File::open(path)?.take(npy::MAGIC.len() as u64).read_to_end(&mut start)?;
    Ok(start == npy::MAGIC)
}

/// A tensor from numbers as they were written. `place` says where the token with an index stands, for a message.
pub fn from_tokens<'a>(
    tokens: impl Iterator<Item = &'a str>,
    ty: &TensorType,
    place: impl Fn(usize) -> String,
) -> Result<Tensor> {
    let (mut floats, mut integers) = (Vec::new(), Vec::new());
    for (index, token) in tokens.enumerate() {
        let parsed = match ty.dtype() {
            DType::F32 => float(token).map(|value| floats.push(value)),
            dtype => integer(token, dtype).map(|value| integers.push(value)),
        };
        if let Err(problem) = parsed {
            bail!("{}: `{}` {problem}", place(index), &token[..token.floor_char_boundary(40)]);
        }
    }
    require_count(floats.len() + integers.len(), ty)?;
    Ok(if ty.dtype() == DType::F32 { Tensor::new(&*ty.shape, floats) } else { Tensor::from_integers(ty, integers) })
}

fn require_count(found: usize, ty: &TensorType) -> Result<()> {
    ensure!(found == ty.count(), "it has {found} values, but {ty} needs {}", ty.count());
    Ok(())
}

fn float(token: &str) -> Result<f32, String> {
    match token.parse::<f32>() {
        Ok(value) if value.is_infinite() && token.contains(|c: char| c.is_ascii_digit()) => {
            Err("is too large for float32".into())
        }
        parsed => parsed.map_err(|_| "is not a number".into()),
    }
}

/// Spreadsheets and NumPy write whole numbers as `65.0` or `6.5e+01` too.
fn integer(token: &str, dtype: DType) -> Result<i64, String> {
    let value = token.parse::<i64>().or_else(|_| match token.parse::<f64>() {
        Ok(real) if real.abs() >= 2_f64.powi(53) => Err(out_of_range(dtype)),
        Ok(real) if real.fract() == 0.0 => Ok(real as i64),
        Ok(_) => Err(format!("is not a whole number, as the stored values of {dtype} are")),
        Err(_) => Err("is not a number".into()),
    })?;
    if fits(value, dtype) { Ok(value) } else { Err(out_of_range(dtype)) }
}

fn fits(value: i64, dtype: DType) -> bool {
    let (low, high) = dtype.integer_range();
    (low..=high).contains(&value)
}

fn out_of_range(dtype: DType) -> String {
    let (low, high) = dtype.integer_range();
    format!("is outside the range of {dtype}, {low} to {high}")
}
