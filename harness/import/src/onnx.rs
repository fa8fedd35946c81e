//! ONNX models: reading both of protobuf's forms, and writing.
//!
//! Operators are lowered one by one into float or plain integer nodes, and whatever depends only on constants and
//! shapes is computed on the way. Each quantizing step then looks back for an integer form of what it quantizes
//! (see [`integer`]), and the float nodes that this leaves unused are dropped.

mod allowance;
mod guards;
mod inputs;
mod integer;
mod metadata;
mod node;
mod ops;
mod order;
mod reader;
mod schema;
mod tensor;
mod text;
mod widening;
mod wire;
mod write;

use std::path::Path;

use schema::{model, opset};
use wire::Message;
pub use write::write;

use crate::stated::{Ports, Source};
use crate::{Fault, Model, Notice, ReadOptions};

const OLDEST_OPSET: i64 = 7;
const NEWEST_OPSET: i64 = 29;

/// Reads the binary form. External data is looked for beside `path`.
pub(crate) fn read(bytes: &[u8], path: &Path, options: &ReadOptions) -> Result<Model, Fault> {
    let (file, graph) = open(bytes)?;
    let opset = opset_version(file)?;
    let mut model = reader::read_graph(graph, opset, path, options)?;
    model.notices.extend(widening::notices(graph, &model)?);
    if opset > NEWEST_OPSET {
        let message = format!("the model's opset {opset} is read as opset {NEWEST_OPSET}, the newest that is known");
        model.notices.push(Notice { code: "newer_opset", message });
    }
    Ok(model)
}

pub(crate) fn metadata(bytes: &[u8], path: &Path) -> Result<(Source, Ports), Fault> {
    let (file, graph) = open(bytes)?;
    Ok(metadata::read(file, graph, path))
}

/// The binary form of protobuf's text form.
pub(crate) fn to_binary(bytes: &[u8]) -> Result<Vec<u8>, Fault> {
    let text = str::from_utf8(bytes).map_err(|error| Fault::damaged(format!("it is not ONNX's text form: {error}")))?;
    text::to_binary(text).map_err(Fault::Damaged)
}

/// The model and its graph.
fn open(bytes: &[u8]) -> Result<(Message<'_>, Message<'_>), Fault> {
    let file = Message::parse(bytes).ok_or_else(|| Fault::damaged("it is cut short, or is not binary ONNX"))?;
    let graph = file.message(model::GRAPH)?.ok_or_else(|| Fault::damaged("it has no graph"))?;
    Ok((file, graph))
}

/// The version of ONNX's own operators. A model that uses only another domain's need not give one.
fn opset_version(file: Message<'_>) -> Result<i64, Fault> {
    let mut version = None;
    for import in file.messages(model::OPSET_IMPORT) {
        let import = import?;
        if matches!(import.string(opset::DOMAIN)?, "" | "ai.onnx") {
            version = Some(import.int(opset::VERSION)?);
        } else {
            version.get_or_insert(NEWEST_OPSET);
        }
    }
    match version {
        Some(version @ OLDEST_OPSET..) => Ok(version),
        Some(version) => Err(Fault::unsupported(format!(
            "its opset {version} is older than {OLDEST_OPSET}: convert it with onnx.version_converter"
        ))),
        None => Err(Fault::damaged("it has no opset_import")),
    }
}
