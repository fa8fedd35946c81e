//! A `model.safetensors` file.

use std::path::{Path, PathBuf};

use half::{bf16, f16};
use icbench_graph::networks::Network;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

use super::Array;
use crate::hub::check_download;
use crate::{Fault, ImportError, read_bytes, require_contents};

pub struct Safetensors {
    pub path: PathBuf,
    bytes: Vec<u8>,
    /// Known to describe exactly the end of `bytes`.
    metadata: Metadata,
}

impl Safetensors {
    /// Reads the file, and gives its hash.
    pub fn open(path: &Path) -> Result<(Self, String), ImportError> {
        let bytes = read_bytes(path)?;
        let sha256 = format!("{:x}", Sha256::digest(&bytes));
        check_download(path, &sha256).and_then(|()| require_contents(&bytes)).map_err(|fault| fault.in_file(path))?;
        let (_, metadata) = SafeTensors::read_metadata(&bytes)
            .map_err(|error| Fault::damaged(format!("it is cut short or not safetensors: {error}")).in_file(path))?;
        Ok((Self { path: path.into(), bytes, metadata }, sha256))
    }

    /// An array of floats of any width; otherwise the rest of a sentence about it.
    pub fn array(&self, name: &str) -> Result<Array, String> {
        let info = self.metadata.info(name).ok_or("is missing")?;
        let (start, end) = info.data_offsets;
        let bytes = &self.bytes[self.bytes.len() - self.metadata.data_len()..][start..end];
        let values = match info.dtype {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect(),
            Dtype::F16 => bytes.as_chunks().0.iter().map(|&word| f16::from_le_bytes(word).to_f32()).collect(),
            Dtype::BF16 => bytes.as_chunks().0.iter().map(|&word| bf16::from_le_bytes(word).to_f32()).collect(),
            other => return Err(format!("has elements of type {other}, not F32, F16 or BF16")),
        };
        Ok(Array { shape: info.shape.clone(), values })
    }

    /// A weight that the network never asked for shows that the file holds a different one.
    pub fn require_all_used(&self, used: &[String], network: &Network) -> Result<(), ImportError> {
        let is_spare = |name: &String| !name.ends_with(".num_batches_tracked") && !used.contains(name);
        match self.metadata.offset_keys().into_iter().find(is_spare) {
            Some(name) => Err(Fault::unsupported(format!("{name:?} has no place in {}", network.architecture))),
            None => Ok(()),
        }
        .map_err(|fault| fault.in_file(&self.path))
    }
}
