//! What an ONNX file says about itself, apart from its computation.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::inputs::declared_shape;
use super::schema::{attribute, data_type, entry, graph, model, node, tensor, tensor_type, value_info, value_type};
use super::wire::Message;
use crate::Fault;
use crate::stated::{ChannelOrder, Exporter, Normalization, Ports, Source, Stated, own, ultralytics};

/// Parts of the names that exporters give to values. They outlast ONNX Runtime's quantizer, unlike the producer's name.
const PYTORCH_MARKS: [&str; 4] = ["onnx::", "_output_0", ".weight", "node_conv"];
const TENSORFLOW_MARKS: [&str; 4] = ["StatefulPartitionedCall", "/ReadVariableOp", "/BiasAdd", "/Conv2D"];

/// Damage to the graph is passed over here, and reported when the graph is read.
pub fn read(file: Message<'_>, body: Message<'_>, path: &Path) -> (Source, Ports) {
    let property = |key: &str| {
        let has_key = |pair: &Message<'_>| pair.string(entry::KEY).is_ok_and(|found| found.eq_ignore_ascii_case(key));
        file.messages(model::METADATA_PROPS).flatten().filter(has_key).last()?.string(entry::VALUE).ok()
    };
    let mut source = Source { files: external_files(body, path), ..Source::default() };
    if let Some(text) = property(own::KEY) {
        source.add(own::decode(text.as_bytes()));
    } else {
        source.stated.exporter = exporter(file, body);
    }
    if let Some(format) = property("Image.BitmapPixelFormat") {
        source.add(pixel_format(format).map(|channel_order| Stated { channel_order, ..Stated::default() }));
    }
    if let Some(range) = property("Image.NominalPixelRange") {
        source.add(pixel_range(range).map(|range| Stated { normalization: Some(range), ..Stated::default() }));
    }
    source.add(ultralytics::from_properties(property));
    (source, ports(body))
}

fn pixel_format(format: &str) -> Result<Option<ChannelOrder>, Fault> {
    match format.trim().to_lowercase().as_str() {
        "rgb8" | "rgba8" => Ok(Some(ChannelOrder::Rgb)),
        "bgr8" | "bgra8" => Ok(Some(ChannelOrder::Bgr)),
        "gray8" => Ok(None),
        _ => Err(Fault::damaged(format!("ONNX has no Image.BitmapPixelFormat {format:?}"))),
    }
}

fn pixel_range(range: &str) -> Result<Normalization, Fault> {
    const VIDEO_STEP: f32 = 255.0 / (235.0 - 16.0);
    match range.trim().to_lowercase().as_str() {
        "nominalrange_0_255" => Ok(Normalization::RAW),
        "normalized_0_1" => Ok(Normalization::UNIT),
        "normalized_1_1" => Ok(Normalization::SYMMETRIC),
        "nominalrange_16_235" => Ok(Normalization::uniform(-16.0 * VIDEO_STEP, VIDEO_STEP)),
        _ => Err(Fault::damaged(format!("ONNX has no Image.NominalPixelRange {range:?}"))),
    }
}

fn exporter(file: Message<'_>, body: Message<'_>) -> Option<Exporter> {
    let by_name = |name: &str| {
        let has = |marks: [&str; 4]| marks.iter().any(|mark| name.contains(mark));
        has(PYTORCH_MARKS).then_some(Exporter::PyTorch).or(has(TENSORFLOW_MARKS).then_some(Exporter::TensorFlow))
    };
    match file.string(model::PRODUCER_NAME).ok()?.to_lowercase().as_str() {
        "pytorch" | "torch" => Some(Exporter::PyTorch),
        "tf2onnx" | "keras2onnx" | "tflite2onnx" => Some(Exporter::TensorFlow),
        _ => {
            let nodes = body.messages(graph::NODE).flatten();
            nodes.flat_map(|item| item.strings(node::INPUT).chain(item.strings(node::NAME))).flatten().find_map(by_name)
        }
    }
}

/// The files that tensors are stored in, whether or not an output needs them.
fn external_files(body: Message<'_>, path: &Path) -> Vec<PathBuf> {
    let attributes = body.messages(graph::NODE).flatten().flat_map(|item| item.messages(node::ATTRIBUTE)).flatten();
    let tensors = body.messages(graph::INITIALIZER).chain(attributes.flat_map(|item| item.messages(attribute::T)));
    let pairs = tensors.flatten().flat_map(|item| item.messages(tensor::EXTERNAL_DATA)).flatten();
    let locations = pairs.filter(|pair| matches!(pair.string(entry::KEY), Ok("location")));
    let locations: BTreeSet<_> = locations.flat_map(|pair| pair.string(entry::VALUE)).collect();
    locations.into_iter().map(|location| path.with_file_name(location)).collect()
}

fn ports(body: Message<'_>) -> Ports {
    let tensor_type = |info: Message<'_>| {
        let ty = info.message(value_info::TYPE).ok()??.message(value_type::TENSOR_TYPE).ok()??;
        Some((ty.int(tensor_type::ELEM_TYPE).ok()?, declared_shape(ty).ok()??))
    };
    let output = |info: Message<'_>| {
        let scores = tensor_type(info).filter(|(code, _)| !matches!(*code, data_type::INT32 | data_type::INT64));
        let name = info.string(value_info::NAME).unwrap_or_default();
        (name.to_owned(), scores.and_then(|(_, shape)| Ports::scores_in(&shape)))
    };
    let input = body.messages(graph::INPUT).flatten().next().and_then(tensor_type);
    Ports {
        resolution: input.and_then(|(_, shape)| Ports::resolution_in(&shape)),
        outputs: body.messages(graph::OUTPUT).flatten().take(crate::MAX_OPERATIONS).map(output).collect(),
    }
}
