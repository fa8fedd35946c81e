//! Stored tensors, inside the file or beside it.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use half::{bf16, f16};
use icbench_graph::{DType, Tensor, TensorType};

use super::schema::{DATA_TYPES, data_type, entry, enum_name, tensor};
use super::wire::Message;
use crate::lower::sizes;
use crate::{Fault, MAX_FILE_BYTES, read_part};

/// The type in which elements of an ONNX type are held: every float as `f32`, and booleans as bytes.
pub fn dtype(code: i64) -> Result<DType, Fault> {
    match code {
        data_type::FLOAT | data_type::FLOAT16 | data_type::BFLOAT16 | data_type::DOUBLE => Ok(DType::F32),
        data_type::UINT8 | data_type::BOOL => Ok(DType::U8),
        data_type::INT8 => Ok(DType::I8),
        data_type::INT32 => Ok(DType::I32),
        data_type::INT64 => Ok(DType::I64),
        _ => Err(Fault::unsupported(format!("the element type {} is not supported", enum_name(DATA_TYPES, code)))),
    }
}

/// The bytes that an element takes in a file.
fn stored_width(code: i64, held_as: DType) -> usize {
    match code {
        data_type::FLOAT16 | data_type::BFLOAT16 => 2,
        data_type::DOUBLE => 8,
        _ => held_as.size(),
    }
}

/// Refuses initializers whose external data is over the limit, before any of it is read.
pub fn check_external_total<'a>(initializers: impl Iterator<Item = Message<'a>>) -> Result<(), Fault> {
    // One that is unreadable is reported when a node needs it.
    let size = |message: Message<'_>| {
        message.int(tensor::DATA_LOCATION).ok().filter(|&location| location != 0)?;
        let code = message.int(tensor::DATA_TYPE).ok()?;
        let width = stored_width(code, dtype(code).ok()?) as u64;
        let lengths = message.ints(tensor::DIMS).ok()?;
        lengths.into_iter().try_fold(width, |size, length| Some(size.saturating_mul(length.try_into().ok()?)))
    };
    check_external_bytes(initializers.filter_map(size).fold(0, u64::saturating_add))
}

fn check_external_bytes(bytes: u64) -> Result<(), Fault> {
    if bytes > MAX_FILE_BYTES {
        return Err(Fault::unsupported("the model's external data is over the limit of 2 GiB"));
    }
    Ok(())
}

/// Reads the tensors of one model.
pub struct TensorReader<'a> {
    model: &'a Path,
    /// External data counts towards the limit on a model's size each time that it is read.
    external_bytes: u64,
    /// The size in the file of all that has been read.
    pub stored_bytes: usize,
}

impl<'a> TensorReader<'a> {
    pub fn new(model: &'a Path) -> Self {
        Self { model, external_bytes: 0, stored_bytes: 0 }
    }

    pub fn read(&mut self, message: Message<'_>) -> Result<Tensor, Fault> {
        let code = message.int(tensor::DATA_TYPE)?;
        let ty = TensorType::new(sizes(&message.ints(tensor::DIMS)?, "a length")?, dtype(code)?);
        ty.check().map_err(Fault::Unsupported)?;
        let width = stored_width(code, ty.dtype());
        let size = ty.count() * width;
        let owned;
        let bytes = if let Some(raw) = message.bytes(tensor::RAW_DATA)? {
            raw
        } else {
            let is_external = message.int(tensor::DATA_LOCATION)? != 0;
            owned = if is_external { self.external(message, size as u64)? } else { listed(message, code, width)? };
            &owned
        };
        if bytes.len() != size {
            return Err(Fault::damaged(format!(
                "shape {:?} needs {size} bytes, but there are {}",
                ty.shape,
                bytes.len()
            )));
        }
        self.stored_bytes += size;
        Ok(match code {
            data_type::FLOAT16 => widened(ty, bytes, |word| f16::from_le_bytes(word).to_f32()),
            data_type::BFLOAT16 => widened(ty, bytes, |word| bf16::from_le_bytes(word).to_f32()),
            data_type::DOUBLE => widened(ty, bytes, |word| f64::from_le_bytes(word) as f32),
            _ => Tensor::from_bytes(ty, bytes).map_err(Fault::Damaged)?,
        })
    }

    fn external(&mut self, message: Message<'_>, size: u64) -> Result<Vec<u8>, Fault> {
        let (mut location, mut offset) = ("", 0);
        for pair in message.messages(tensor::EXTERNAL_DATA) {
            let pair = pair?;
            let (key, value) = (pair.string(entry::KEY)?, pair.string(entry::VALUE)?);
            let unfit = || Fault::damaged(format!("an external {key} of {value:?} does not suit {size} bytes"));
            match key {
                "location" => location = value,
                "offset" => offset = value.parse().map_err(|_| unfit())?,
                "length" if value.parse() != Ok(size) => return Err(unfit()),
                _ => {}
            }
        }
        self.external_bytes += size;
        check_external_bytes(self.external_bytes)?;
        read_inside(self.model, Path::new(location), offset, size)
            .map_err(|error| io::Error::other(format!("cannot read the external data {location:?}: {error}")).into())
    }
}

/// Reads part of a regular file that is inside the folder of `model` both by its name and after following links.
///
/// As in ONNX Runtime, a link may also lead into the folder that the model's own link leads to: in the Hugging Face
/// cache both are in `blobs`.
fn read_inside(model: &Path, location: &Path, offset: u64, size: u64) -> io::Result<Vec<u8>> {
    let outside = || io::Error::other("it is outside the model's folder");
    if !location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let folder = model.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let path = folder.join(location).canonicalize()?;
    let is_beside_target = |target: PathBuf| target.parent().is_some_and(|folder| path.starts_with(folder));
    if !path.starts_with(folder.canonicalize()?) && !model.canonicalize().is_ok_and(is_beside_target) {
        return Err(outside());
    }
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if offset.saturating_add(size) > metadata.len() {
        return Err(io::Error::other(format!("its {} bytes end before {size} at offset {offset}", metadata.len())));
    }
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    read_part(file, size)
}

/// What `raw_data` would hold, for a tensor that lists its elements in a typed field.
fn listed(message: Message<'_>, code: i64, width: usize) -> Result<Vec<u8>, Fault> {
    let integers = match code {
        data_type::FLOAT => return message.fixed(tensor::FLOAT_DATA),
        data_type::DOUBLE => return message.fixed(tensor::DOUBLE_DATA),
        data_type::INT64 => message.ints(tensor::INT64_DATA)?,
        _ => message.ints(tensor::INT32_DATA)?,
    };
    Ok(integers.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect())
}

fn widened<const WIDTH: usize>(ty: TensorType, bytes: &[u8], convert: impl Fn([u8; WIDTH]) -> f32) -> Tensor {
    Tensor::new(ty.shape, bytes.as_chunks().0.iter().copied().map(convert).collect())
}
