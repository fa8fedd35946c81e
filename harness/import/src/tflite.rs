//! TensorFlow Lite models.
//!
//! Reading has two steps, which meet in the plain structs of [`Subgraph`]: decoding the FlatBuffer, and [`lower`].

mod decode;
mod metadata;
mod names;
mod operators;
mod schema;
mod subgraph;
mod tensor;
mod walk;
mod write;

pub use subgraph::{Operator, Options, Subgraph};
pub use tensor::TensorInfo;
pub use walk::lower;
pub use write::write;

use crate::flatbuffer::Buffer;
use crate::stated::{Ports, Source};
use crate::{Fault, Model, ReadOptions};

const IDENTIFIER: [u8; 4] = *b"TFL3";
const SCHEMA_VERSION: u32 = 3;

pub(crate) fn read(bytes: &[u8], options: &ReadOptions) -> Result<Model, Fault> {
    let buffer = open(bytes)?;
    lower(&decode::File::open(&buffer)?.subgraph(options.subgraph, bytes.len())?, options)
}

pub(crate) fn metadata(bytes: &[u8], subgraph: usize) -> Result<(Source, Ports), Fault> {
    let buffer = open(bytes)?;
    let file = decode::File::open(&buffer)?;
    Ok(metadata::read(&file, bytes, &file.subgraph(subgraph, bytes.len())?, subgraph))
}

fn open(bytes: &[u8]) -> Result<Buffer<'_>, Fault> {
    if bytes.get(4..8) != Some(&IDENTIFIER) {
        return Err(Fault::damaged("it lacks the mark TFL3 that every .tflite file starts with"));
    }
    Ok(Buffer::new(bytes))
}
