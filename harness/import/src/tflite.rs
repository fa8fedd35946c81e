//! TensorFlow Lite models.
//!
//! Reading has two steps, which meet in the plain structs of [`Subgraph`]: decoding the FlatBuffer, and [`lower`].

mod decode;
mod metadata;
mod names;
mod operators;
mod subgraph;
mod tensor;
mod walk;
mod write;

pub use subgraph::{Operator, Options, Subgraph};
pub use tensor::TensorInfo;
pub use walk::lower;
pub use write::write;

use crate::flatbuffer::Buffer;
use crate::{Fault, Model, ReadOptions};

const IDENTIFIER: [u8; 4] = *b"TFL3";
const SCHEMA_VERSION: u32 = 3;

pub(crate) fn read(bytes: &[u8], options: &ReadOptions) -> Result<Model, Fault> {
    if bytes.get(4..8) != Some(&IDENTIFIER) {
        return Err(Fault::damaged("it lacks the mark TFL3 that every .tflite file starts with"));
    }
    let buffer = Buffer::new(bytes);
    let file = decode::File::open(&buffer)?;
    let mut model = lower(&file.subgraph(options.subgraph, bytes.len())?, options)?;
    metadata::apply(&file, bytes, options.subgraph, &mut model);
    Ok(model)
}
