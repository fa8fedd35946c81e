//! What a `.tflite` file says about itself, in its metadata and in the files of a zip archive after the model.

use std::io::{Cursor, Read};

use icbench_graph::MAX_RANK;
use zip::ZipArchive;

use super::decode::File;
use super::schema::*;
use super::{Subgraph, TensorInfo, names};
use crate::Fault;
use crate::flatbuffer::{Buffer, Table};
use crate::stated::{ChannelOrder, Exporter, Normalization, Ports, Source, Stated, own, ultralytics};

const NORMALIZATION_OPTIONS: u8 = 1;
const IMAGE_PROPERTIES: u8 = 2;
const RGB: i8 = 1;
const TENSOR_AXIS_LABELS: i8 = 2;
const MAX_PACKED_BYTES: u64 = 1 << 24;

/// More than any classifier has. They bound the memory that a small file can ask for.
const MAX_CLASSES: usize = 1 << 20;
const MAX_OUTPUTS: usize = 64;

/// A zip archive's last record has this mark, and starts within this many bytes of the end.
const ZIP_END: &[u8] = b"PK\x05\x06";
const ZIP_END_BYTES: usize = 22 + u16::MAX as usize;

/// `subgraph` is number `index` of `file`, which is all of `bytes`.
pub fn read(file: &File, bytes: &[u8], subgraph: &Subgraph, index: usize) -> (Source, Ports) {
    let ports = ports(subgraph);
    let mut archive = Archive::open(bytes);
    let mut source = Source::default();
    let stored = file.metadata(own::KEY).ok().flatten();
    source.add(stored.map_or(Ok(Stated::default()), own::decode));
    match file.metadata("TFLITE_METADATA") {
        Ok(Some(metadata)) => {
            let buffer = Buffer::new(metadata);
            let tensors = |id| {
                let subgraphs = buffer.root()?.tables(model_metadata::SUBGRAPHS)?;
                subgraphs.get(index).map_or(Ok(Vec::new()), |table| table.tables(id))
            };
            let inputs = tensors(subgraph_metadata::INPUTS);
            source.add(inputs.and_then(|inputs| inputs.first().map_or(Ok(Stated::default()), |&first| input(first))));
            source.add(tensors(subgraph_metadata::OUTPUTS).and_then(|outputs| labels(&outputs, &ports, &mut archive)));
        }
        Ok(None) => {}
        Err(fault) => source.add(Err(fault)),
    }
    if let Some(name) = ultralytics::ARCHIVED.into_iter().find(|name| archive.has(name)) {
        source.add(archive.text(name).and_then(|text| ultralytics::from_file(name, &text)));
    }
    if stored.is_none() {
        source.stated.exporter = source.stated.exporter.or_else(|| exporter(file, subgraph));
    }
    (source, ports)
}

fn input(tensor: Table) -> Result<Stated, Fault> {
    let mut normalization = None;
    for unit in tensor.tables(tensor_metadata::PROCESS_UNITS)? {
        if normalization.is_none() && unit.get::<u8>(process_unit::OPTIONS_TYPE)? == NORMALIZATION_OPTIONS {
            let options = unit.table(process_unit::OPTIONS)?;
            let mean = per_channel(options.numbers(normalization::MEAN)?)?;
            let std = per_channel(options.numbers(normalization::STD)?)?;
            normalization = Some(Normalization { mean, std }.checked()?);
        }
    }
    // The schema has no other order of colours.
    let content = tensor.table(tensor_metadata::CONTENT)?;
    let is_rgb = content.get::<u8>(content::PROPERTIES_TYPE)? == IMAGE_PROPERTIES
        && content.table(content::PROPERTIES)?.get::<i8>(image_properties::COLOR_SPACE)? == RGB;
    let channel_order = (is_rgb || normalization.is_some()).then_some(ChannelOrder::Rgb);
    Ok(Stated { normalization, channel_order, ..Stated::default() })
}

fn per_channel(values: Vec<f32>) -> Result<[f32; 3], Fault> {
    match values[..] {
        [all] => Ok([all; 3]),
        [red, green, blue] => Ok([red, green, blue]),
        _ => Err(Fault::damaged(format!("its normalisation has {} channels", values.len()))),
    }
}

/// The class names of the first output that has a file of them, which makes it the one with the scores.
fn labels(outputs: &[Table], ports: &Ports, archive: &mut Archive) -> Result<Stated, Fault> {
    for (output, (output_name, _)) in outputs.iter().zip(&ports.outputs) {
        for file in output.tables(tensor_metadata::ASSOCIATED_FILES)? {
            let name = file.string(associated_file::NAME)?;
            // Ultralytics declared its dictionary of properties as a file of labels.
            if file.get::<i8>(associated_file::TYPE)? == TENSOR_AXIS_LABELS
                && !ultralytics::ARCHIVED.contains(&name.as_str())
            {
                let text = archive.text(&name)?;
                let lines = text.trim_start_matches('\u{feff}').trim_end().lines();
                let class_names = Some(lines.take(MAX_CLASSES).map(|line| line.trim().to_owned()).collect());
                let scores = (ports.outputs.len() > 1).then(|| output_name.clone());
                return Ok(Stated { class_names, scores, ..Stated::default() });
            }
        }
    }
    Ok(Stated::default())
}

/// ai-edge-torch names tensors after PyTorch's modules. onnx2tf's files may have come from anywhere.
fn exporter(file: &File, subgraph: &Subgraph) -> Option<Exporter> {
    let has_mark =
        |marks: &[&str]| subgraph.tensors.iter().any(|tensor| marks.iter().any(|mark| tensor.name.contains(mark)));
    if has_mark(&["serving_default_args_0", "torch.nn.", "torchvision.", "timm."]) {
        return Some(Exporter::PyTorch);
    }
    let is_converted = matches!(file.description().ok()?.as_str(), "MLIR Converted." | "TOCO Converted.");
    (is_converted && !has_mark(&["tf.nn.convolution", "onnx_tf"])).then_some(Exporter::TensorFlow)
}

fn ports(subgraph: &Subgraph) -> Ports {
    let tensor = |&index: &i32| subgraph.tensors.get(usize::try_from(index).ok()?);
    let shape = |tensor: &TensorInfo| {
        let lengths = if tensor.signature.is_empty() { &tensor.shape } else { &tensor.signature };
        lengths.iter().take(MAX_RANK).map(|&length| length.try_into().ok()).collect::<Vec<_>>()
    };
    let output = |tensor: &TensorInfo| {
        let is_index = matches!(names::tensor_type(tensor.type_code), Some("INT32" | "INT64"));
        (tensor.name.clone(), Ports::scores_in(&shape(tensor)).filter(|_| !is_index && !tensor.shape.is_empty()))
    };
    Ports {
        resolution: subgraph.inputs.first().and_then(tensor).and_then(|input| Ports::resolution_in(&shape(input))),
        outputs: subgraph.outputs.iter().take(MAX_OUTPUTS).filter_map(tensor).map(output).collect(),
    }
}

/// The zip archive after the model, if there is one.
struct Archive<'a>(Option<ZipArchive<Cursor<&'a [u8]>>>);

impl<'a> Archive<'a> {
    fn open(bytes: &'a [u8]) -> Self {
        // Without this check, all of the weights would be searched for an archive.
        let has_end = bytes.windows(ZIP_END.len()).rev().take(ZIP_END_BYTES).any(|window| window == ZIP_END);
        Self(has_end.then(|| ZipArchive::new(Cursor::new(bytes)).ok()).flatten())
    }

    fn has(&self, name: &str) -> bool {
        self.0.as_ref().is_some_and(|archive| archive.index_for_name(name).is_some())
    }

    fn text(&mut self, name: &str) -> Result<String, Fault> {
        let unreadable = |reason: &dyn std::fmt::Display| Fault::damaged(format!("{name:?}: {reason}"));
        let archive = self.0.as_mut().ok_or_else(|| unreadable(&"no zip archive follows the model"))?;
        let file = archive.by_name(name).map_err(|error| unreadable(&error))?;
        std::io::read_to_string(file.take(MAX_PACKED_BYTES)).map_err(|error| unreadable(&error))
    }
}
