//! What arithmetic at the start of a graph shows about the pixels that it takes.

use std::fs;
use std::path::Path;

use icbench_import::{ChannelOrder, Format, Normalization, ReadOptions, parse, read};

use crate::onnx_files::{input, node, text};
use crate::support::python;

const RAW: Option<Normalization> = Some(Normalization::RAW);
const UNIT: Option<Normalization> = Some(Normalization::UNIT);
const MEAN: &[f32] = &[0.485, 0.456, 0.406];
const STD: &[f32] = &[0.229, 0.224, 0.225];

/// What is stated by a model of these operators, each with its constant if it has one.
fn shown_by(steps: &[(&str, &[f32])]) -> (Option<Normalization>, Option<ChannelOrder>) {
    let mut parts = vec![input("t0", &["1", "8", "8", "3"])];
    for (index, &(op_type, values)) in steps.iter().enumerate() {
        let [x, y, constant] = [format!("t{index}"), format!("t{}", index + 1), format!("c{index}")];
        let dims = values.len();
        parts.push(format!("initializer {{ name: {constant:?} dims: {dims} data_type: 1 float_data: {values:?} }}"));
        parts.push(match op_type {
            "Cast" => node(op_type, &[&x], &y, "attribute { name: 'to' i: 1 }"),
            "Reverse" => node("Gather", &[&x, "backwards"], &y, "attribute { name: 'axis' i: 3 }"),
            _ if values.is_empty() => node(op_type, &[&x], &y, ""),
            _ => node(op_type, &[&x, &constant], &y, ""),
        });
    }
    parts.push("initializer { name: 'backwards' dims: 3 data_type: INT64 int64_data: [2, 1, 0] }".into());
    parts.push(node("Relu", &[&format!("t{}", steps.len())], "y", ""));
    if steps[0].0 == "Cast" {
        parts[0] = parts[0].replace("FLOAT", "UINT8");
    }
    let model = text(&[&parts.concat()]);
    let stated = parse(Format::OnnxText, model.as_bytes(), Path::new("m"), &ReadOptions::default()).unwrap().stated;
    (stated.normalization, stated.channel_order)
}

#[test]
fn a_division_by_the_range_of_pixels_shows_raw_pixels() {
    let quantized =
        |scale: &'static [f32]| -> [(&str, &[f32]); 2] { [("QuantizeLinear", scale), ("DequantizeLinear", scale)] };
    let cases: [&[(&str, &[f32])]; 6] = [
        &[("Mul", &[1.0 / 255.0])],
        &[("Cast", &[]), ("Transpose", &[]), ("Div", &[127.5]), ("Sub", &[1.0])],
        &[("Sub", &[128.0]), ("Div", &[128.0])],
        &[("Sub", &[125.3, 123.0, 113.9]), ("Div", &[63.0, 62.1, 66.7])],
        &[("Div", &[255.0]), ("Mul", &[3.1, -0.7, 5.0]), ("Add", &[0.3, 2.0, -1.0])],
        &[&quantized(&[1.0])[..], &[("Div", &[255.0])], &quantized(&[0.004])].concat(),
    ];
    for steps in cases {
        assert_eq!(shown_by(steps), (RAW, None), "{steps:?}");
    }
    let calibrated_on_one = [&quantized(&[0.004])[..], &[("Div", &[255.0])]].concat();
    assert_eq!(shown_by(&calibrated_on_one), (None, None));
}

#[test]
fn imagenets_mean_shows_the_range_and_the_channel_order() {
    use ChannelOrder::{Bgr, Rgb};
    let caffe: (&str, &[f32]) = ("Add", &[-103.939, -116.779, -123.68]);
    assert_eq!(shown_by(&[("Sub", MEAN), ("Div", STD)]), (UNIT, Some(Rgb)));
    assert_eq!(shown_by(&[("Div", &[255.0]), ("Sub", MEAN), ("Div", STD)]), (RAW, Some(Rgb)));
    assert_eq!(shown_by(&[("Mul", &[255.0]), caffe]), (UNIT, Some(Bgr)));
    assert_eq!(shown_by(&[("Mul", &[255.0]), ("Div", &[255.0]), ("Sub", MEAN)]), (UNIT, Some(Rgb)));
    assert_eq!(shown_by(&[caffe]), (RAW, Some(Bgr)));
    assert_eq!(shown_by(&[("Reverse", &[]), caffe]), (RAW, Some(Rgb)));
    assert_eq!(shown_by(&[("Mul", &[2.0]), ("Sub", &[1.0])]), (UNIT, None));
}

#[test]
fn other_arithmetic_shows_nothing() {
    let cases: [&[(&str, &[f32])]; 6] = [
        &[("Mul", &[0.458, 0.448, 0.45]), ("Add", &[-0.03, -0.088, -0.188])],
        &[("Mul", &[0.012, 0.017, 0.009]), ("Add", &[0.1, -0.2, 0.05])],
        &[("Mul", &[1e-6])],
        &[("Mul", &[0.0])],
        &[("Div", &[255.0]), ("Mul", &[255.0])],
        &[("Tanh", &[]), ("Div", &[255.0])],
    ];
    for steps in cases {
        assert_eq!(shown_by(steps), (None, None), "{steps:?}");
    }
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn keras_rescaling_is_seen_in_float_and_quantized_tflite_files_needs_python() {
    let folder = tempfile::tempdir().unwrap();
    python("tflite_rescaling.py", &[folder.path()]);
    let paths: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(paths.len(), 3);
    for path in paths {
        assert_eq!(read(&path, &ReadOptions::default()).unwrap().stated.normalization, RAW, "{}", path.display());
    }
}
