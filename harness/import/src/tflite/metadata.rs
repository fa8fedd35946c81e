//! The optional model metadata: input normalisation, and a file of class names in a zip archive after the model.
//! The numbers are the field ids of `metadata_schema.fbs`.

use std::io::{Cursor, Read};

use super::decode::File;
use crate::flatbuffer::{Buffer, Table};
use crate::{Fault, Model, Normalization, Notice};

const NORMALIZATION_OPTIONS: u8 = 1;
const TENSOR_AXIS_LABELS: i8 = 2;
const MAX_LABEL_BYTES: u64 = 1 << 24;

/// Fills in what the metadata says. The model runs without it, so a fault in it is only a notice.
pub fn apply(file: &File, bytes: &[u8], subgraph: usize, model: &mut Model) {
    if let Err(fault) = read(file, bytes, subgraph, model) {
        let reason = if let Fault::Damaged(reason) = fault { reason } else { fault.to_string() };
        let message = format!("part of the model's metadata is not used: {reason}");
        model.notices.push(Notice { code: "metadata_ignored", message });
    }
}

fn read(file: &File, bytes: &[u8], subgraph: usize, model: &mut Model) -> Result<(), Fault> {
    let Some(metadata) = file.metadata("TFLITE_METADATA")? else { return Ok(()) };
    let buffer = Buffer::new(metadata);
    let Some(&described) = buffer.root()?.tables(3)?.get(subgraph) else { return Ok(()) };
    if let Some(&input) = described.tables(2)?.first() {
        model.normalization = normalization(input)?;
    }
    if let Some(&output) = described.tables(3)?.first() {
        let classes = model.graph.ty(model.graph.outputs()[0]).shape.last().copied().unwrap_or(1);
        model.class_names = class_names(output, bytes, classes)?;
    }
    Ok(())
}

fn normalization(input: Table) -> Result<Option<Normalization>, Fault> {
    for unit in input.tables(4)? {
        if unit.get::<u8>(0)? == NORMALIZATION_OPTIONS {
            let options = unit.table(1)?;
            let (mean, std) = (per_channel(options.numbers(0)?)?, per_channel(options.numbers(1)?)?);
            if !mean.iter().all(|mean| mean.is_finite()) || !std.iter().all(|std| std.is_normal()) {
                return Err(Fault::damaged(format!("mean {mean:?} and deviation {std:?} are no normalisation")));
            }
            return Ok(Some(Normalization { mean, std }));
        }
    }
    Ok(None)
}

fn per_channel(values: Vec<f32>) -> Result<[f32; 3], Fault> {
    match values[..] {
        [all] => Ok([all; 3]),
        [red, green, blue] => Ok([red, green, blue]),
        _ => Err(Fault::damaged(format!("its normalisation has {} channels", values.len()))),
    }
}

fn class_names(output: Table, bytes: &[u8], classes: usize) -> Result<Option<Vec<String>>, Fault> {
    for file in output.tables(6)? {
        if file.get::<i8>(2)? == TENSOR_AXIS_LABELS {
            let name = file.string(0)?;
            let text = packed_text(bytes, &name).map_err(|error| Fault::damaged(format!("{name:?}: {error}")))?;
            let lines = || text.trim_start_matches('\u{feff}').trim_end().lines();
            if lines().count() != classes {
                return Err(Fault::damaged(format!("{name:?} has {} names for {classes} classes", lines().count())));
            }
            return Ok(Some(lines().map(|line| line.trim().to_owned()).collect()));
        }
    }
    Ok(None)
}

fn packed_text(bytes: &[u8], name: &str) -> zip::result::ZipResult<String> {
    let mut text = String::new();
    zip::ZipArchive::new(Cursor::new(bytes))?.by_name(name)?.take(MAX_LABEL_BYTES).read_to_string(&mut text)?;
    Ok(text)
}
