//! The properties that Ultralytics' exporter stores in ONNX and TFLite files.

use serde::Deserialize;
use serde_json::Value;

use super::{ChannelOrder, CropScale, Exporter, Filter, Geometry, Names, Normalization, Stated, python};
use crate::Fault;

/// The files in the zip archive after a `.tflite` model that versions of the exporter have kept them in.
pub const ARCHIVED: [&str; 3] = ["metadata.json", "TFLITE_ULTRALYTICS_METADATA.json", "temp_meta.txt"];

#[derive(Deserialize)]
#[serde(untagged, expecting = "a side, or a height and width, is needed")]
enum ImageSize {
    Side(usize),
    Sides([usize; 2]),
}

/// From ONNX's properties, each of which is a value as Python's `str` gives it.
pub fn from_properties<'a>(property: impl Fn(&str) -> Option<&'a str>) -> Result<Stated, Fault> {
    let value = |key| property(key).map_or(Ok(Value::Null), |text| literal(key, text));
    stated(property("task"), &value("names")?, &value("imgsz")?)
}

/// From the archived file `name`, which is one dictionary in JSON or Python.
pub fn from_file(name: &str, text: &str) -> Result<Stated, Fault> {
    let all = literal(name, text)?;
    stated(all["task"].as_str(), &all["names"], &all["imgsz"])
}

fn literal(name: &str, text: &str) -> Result<Value, Fault> {
    let value = serde_json::from_str(text).ok().or_else(|| python::literal(text));
    value.ok_or_else(|| Fault::damaged(format!("{name:?} is neither JSON nor a Python literal")))
}

fn stated(task: Option<&str>, names: &Value, size: &Value) -> Result<Stated, Fault> {
    let unfit = |key: &str, error: serde_json::Error| Fault::damaged(format!("{key:?}: {error}"));
    let names = Option::<Names>::deserialize(names).map_err(|error| unfit("names", error))?;
    let class_names = names.and_then(|names| names.in_order());
    // YOLOv5 stores names too, but no task, and it normalises differently.
    if task != Some("classify") || (class_names.is_none() && size.is_null()) {
        return Ok(Stated { class_names, ..Stated::default() });
    }
    let resolution = Option::deserialize(size).map_err(|error| unfit("imgsz", error))?.map(|size| match size {
        ImageSize::Side(side) => [side; 2],
        ImageSize::Sides(sides) => sides,
    });
    let filter = Filter::Bilinear;
    let geometry = match resolution {
        Some([height, width]) if height != width => Geometry::Stretch { filter },
        _ => Geometry::CentreCrop { scale: CropScale::Fraction(1.0), filter },
    };
    Ok(Stated {
        normalization: Some(Normalization::UNIT),
        channel_order: Some(ChannelOrder::Rgb),
        geometry: Some(geometry),
        resolution: resolution.map(super::checked_resolution).transpose()?,
        class_names,
        scores: None,
        exporter: Some(Exporter::PyTorch),
    })
}
