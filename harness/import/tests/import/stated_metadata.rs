//! What a model file's own metadata states.

use std::io::{Cursor, Write};
use std::path::Path;

use icbench_graph::networks::{Architecture, Network};
use icbench_import::{ChannelOrder, CropScale, Exporter, Filter, Geometry, Normalization, Stated};
use icbench_import::{Format, Model, ReadOptions, onnx, parse, read, stated_without_graph, tflite};
use zip::write::SimpleFileOptions;

use crate::onnx_files::{input, node, text};
use crate::support::data;

/// A model in ONNX's text form that gives three scores for an image of any size.
pub fn three_classes() -> String {
    text(&[&input("x", &["1", "3", "H", "W"]), &node("GlobalAveragePool", &["x"], "y", "")])
}

pub fn with_properties(model: &str, properties: &[(&str, &str)]) -> String {
    let property = |(key, value): &(&str, &str)| format!(" metadata_props {{ key: {key:?} value: {value:?} }}");
    model.to_owned() + &properties.iter().map(property).collect::<String>()
}

pub fn input_shape(model: &Model) -> &[usize] {
    &model.graph.ty(model.graph.inputs()[0]).shape
}

pub fn names(names: &[&str]) -> Option<Vec<String>> {
    Some(names.iter().map(|&name| name.to_owned()).collect())
}

fn parsed(format: Format, bytes: impl AsRef<[u8]>) -> Model {
    parse(format, bytes.as_ref(), Path::new("m"), &ReadOptions::default()).unwrap()
}

fn described(properties: &[(&str, &str)]) -> Model {
    parsed(Format::OnnxText, with_properties(&three_classes(), properties))
}

fn small_network() -> icbench_graph::Graph {
    Network { multiplier: 0.1, resolution: [32; 2], classes: 3, ..Network::new(Architecture::MobileNetV1) }
        .seeded()
        .unwrap()
}

const NAMES: &str = r#"{0: 'a', 2: 'c, d', 1: "b's"}"#;

fn ultralytics() -> Stated {
    Stated {
        normalization: Some(Normalization::UNIT),
        channel_order: Some(ChannelOrder::Rgb),
        geometry: Some(Geometry::CentreCrop { scale: CropScale::Fraction(1.0), filter: Filter::Bilinear }),
        resolution: Some([32, 32]),
        class_names: names(&["a", "b's", "c, d"]),
        scores: None,
        exporter: Some(Exporter::PyTorch),
    }
}

#[test]
fn onnx_image_properties_are_read_in_any_letter_case() {
    for (range, black, white) in [
        ("NominalRange_0_255", 0.0, 255.0),
        ("normalized_0_1", 0.0, 1.0),
        ("NORMALIZED_1_1", -1.0, 1.0),
        ("NominalRange_16_235", 16.0, 235.0),
    ] {
        let stated = described(&[("image.bitmappixelformat", "Bgr8"), ("Image.NominalPixelRange", range)]).stated;
        let Normalization { mean, std } = stated.normalization.unwrap();
        let maps = |pixel: f32, real: f32| ((pixel - mean[0]) / std[0] - real).abs() < 1e-4;
        assert!(maps(0.0, black) && maps(255.0, white), "{range}");
        assert_eq!(stated.channel_order, Some(ChannelOrder::Bgr));
    }
}

#[test]
fn ultralytics_onnx_properties_give_the_recipe_the_names_and_an_open_inputs_size() {
    let square = described(&[("task", "classify"), ("imgsz", "[32, 32]"), ("names", NAMES)]);
    assert_eq!((&square.stated, input_shape(&square)), (&ultralytics(), &[1, 3, 32, 32][..]));
    assert_eq!(square.notices, []);

    let oblong = described(&[("task", "classify"), ("imgsz", "(32, 64)")]);
    assert_eq!(input_shape(&oblong), [1, 3, 32, 64]);
    assert_eq!(oblong.stated.geometry, Some(Geometry::Stretch { filter: Filter::Bilinear }));

    let yolo_v5 = described(&[("stride", "32"), ("names", NAMES)]);
    assert_eq!(yolo_v5.stated, Stated { class_names: ultralytics().class_names, ..Stated::default() });
    assert_eq!(yolo_v5.notices[0].code, "resolution_assumed");
}

#[test]
fn unusable_properties_are_announced_and_state_nothing() {
    for property in
        [("names", "{0: 'a'"), ("names", "['a', 'b']"), ("Image.NominalPixelRange", "0-9"), ("icbench", "{")]
    {
        let model = described(&[property]);
        assert_eq!(model.stated, Stated::default());
        assert_eq!(model.notices.last().unwrap().code, "metadata_ignored", "{property:?}");
    }
}

#[test]
fn ultralytics_archive_after_a_tflite_model_is_read_as_json_or_python() {
    let json = r#"{"task": "classify", "imgsz": [32, 32], "names": {"0": "a", "1": "b's", "2": "c, d"}}"#;
    let python = format!("{{'task': 'classify', 'imgsz': [32, 32], 'names': {NAMES}, 'args': {{'half': False}}}}");
    let model = tflite::write(&small_network(), &Stated::default()).unwrap();
    for (name, contents) in [("metadata.json", json), ("temp_meta.txt", &python)] {
        let mut file = Cursor::new(model.clone());
        file.set_position(model.len() as u64);
        let mut archive = zip::ZipWriter::new(file);
        let deflated = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated);
        archive.start_file(name, deflated).unwrap();
        archive.write_all(contents.as_bytes()).unwrap();
        let read = parsed(Format::Tflite, archive.finish().unwrap().into_inner());
        assert_eq!((read.stated, read.notices), (ultralytics(), vec![]), "{name}");
    }
}

#[test]
fn what_is_written_is_stated_again_exactly_in_both_formats() {
    let graph = small_network();
    let mut random = fastrand::Rng::with_seed(1);
    let geometries = [
        Geometry::CentreCrop { scale: CropScale::Fraction(random.f64()), filter: Filter::Lanczos },
        Geometry::CentreCrop { scale: CropScale::ShortSide(40), filter: Filter::Box },
        Geometry::Stretch { filter: Filter::Nearest },
        Geometry::Recipe("mlperf".into()),
    ];
    let full = geometries.map(|geometry| Stated {
        // The first of these is one whose shortest decimal form is misread by way of `f64`.
        normalization: Some(Normalization { mean: [7.038_531e-26, random.f32(), -1.0], std: [random.f32() + 1.0; 3] }),
        channel_order: Some(ChannelOrder::Bgr),
        geometry: Some(geometry),
        class_names: names(&[" two\nlines", "\"é\"", ""]),
        ..ultralytics()
    });
    for stated in full.into_iter().chain([Stated::default()]) {
        assert_eq!(parsed(Format::Onnx, onnx::write(&graph, "net", &stated).unwrap()).stated, stated);
        assert_eq!(parsed(Format::Tflite, tflite::write(&graph, &stated).unwrap()).stated, stated);
    }
}

#[test]
fn a_file_with_refused_operators_still_states_its_metadata() {
    let refused = three_classes().replace("GlobalAveragePool", "Cos");
    let file = with_properties(&refused, &[("task", "classify"), ("imgsz", "32"), ("names", NAMES)]);
    assert_eq!(stated_without_graph(Format::OnnxText, file.as_bytes(), Path::new("m")).unwrap(), ultralytics());
}

#[test]
fn class_names_single_out_the_scores_among_several_outputs() {
    let two_outputs = three_classes().replace("output { name", "output { name: 'x' } output { name");
    let model = parsed(Format::OnnxText, with_properties(&two_outputs, &[("names", NAMES)]));
    assert_eq!(model.stated.scores.as_deref(), Some("y"));
}

#[test]
fn the_exporter_is_known_by_the_producer_or_by_names_that_outlast_a_quantizer() {
    for (producer, name, expected) in [
        ("pytorch", "pool", Some(Exporter::PyTorch)),
        ("tf2onnx", "pool", Some(Exporter::TensorFlow)),
        ("onnx.quantize", "/pool/GlobalAveragePool_output_0_QuantizeLinear", Some(Exporter::PyTorch)),
        ("onnx.quantize", "StatefulPartitionedCall/pool/Mean", Some(Exporter::TensorFlow)),
        ("onnx.quantize", "pool", None),
    ] {
        let named = three_classes().replace("op_type", &format!("name: {name:?} op_type"));
        let model = parsed(Format::OnnxText, format!("producer_name: {producer:?} {named}"));
        assert_eq!(model.stated.exporter, expected, "{producer} {name}");
    }
}

#[test]
#[ignore = "needs the test data"]
fn real_files_without_metadata_state_only_their_exporter_needs_data() {
    for (name, exporter) in [
        ("models/keras_mobilenet_v1_0.25_128_int8.tflite", Exporter::TensorFlow),
        ("models/pretrainedResnet.tflite", Exporter::TensorFlow),
        ("models/mobilenet_v1_0.5_128_quant.onnx", Exporter::TensorFlow),
        ("checkpoints/torch_test_efficientnet.onnx", Exporter::PyTorch),
    ] {
        let stated = read(&data(name), &ReadOptions::default()).unwrap().stated;
        assert_eq!(stated, Stated { exporter: Some(exporter), ..Stated::default() }, "{name}");
    }
}
