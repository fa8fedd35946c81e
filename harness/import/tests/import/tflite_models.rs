//! Real `.tflite` files against LiteRT's stored outputs.

use icbench_graph::{DType, Scalar, Tensor, TensorType, eval, passes};
use icbench_import::{Fault, Model, Normalization, ReadOptions, read};
use ndarray::ArrayD;
use ndarray_npy::{ReadableElement, read_npy};

use crate::support::{data, difference};

const IMAGES: [&str; 2] = ["n01491361_tiger_shark", "n03062245_cocktail_shaker"];

fn model(name: &str) -> Model {
    read(&data(&format!("models/{name}.tflite")), &ReadOptions::default()).unwrap()
}

fn stored<T: Scalar + ReadableElement>(path: &str) -> Tensor {
    let array: ArrayD<T> = read_npy(data(path)).unwrap();
    Tensor::new(array.shape(), array.iter().copied().collect())
}

fn input(image: &str, ty: &TensorType, normalisation: &str) -> Tensor {
    let pixels = stored::<u8>(&format!("reference/inputs/{image}.{}.npy", ty.shape[1])).to_real();
    let values = pixels.into_iter().map(|pixel| match normalisation {
        "none" => pixel,
        "minus128" => pixel - 128.0,
        "symmetric" => pixel / 127.5 - 1.0,
        other => panic!("{other}"),
    });
    match ty.dtype() {
        DType::F32 => Tensor::new(&*ty.shape, values.collect()),
        _ => Tensor::from_integers(ty, values.map(|value| value as i64)),
    }
}

#[test]
#[ignore = "needs the test data"]
fn every_model_gives_the_outputs_of_litert_needs_data() {
    let listing = std::fs::read_to_string(data("models/models.csv")).unwrap();
    let models: Vec<_> = listing.lines().filter_map(|line| line.split_once(".tflite,")).collect();
    assert_eq!(models.len(), 11);
    for (name, rest) in models {
        let Model { graph, operations, .. } = model(name);
        // Only a quantized softmax is not bit-exact.
        let steps = if operations.iter().any(|operation| operation.kind == "SOFTMAX") { 1.0 } else { 0.0 };
        for (image, graph) in IMAGES.into_iter().zip([&graph, &passes::optimize(&graph).unwrap()]) {
            let input = input(image, graph.ty(graph.inputs()[0]), rest.split(',').next().unwrap());
            let actual = eval::run(graph, &[input]).outputs.remove(0);
            let path = format!("reference/outputs/{name}.litert-ref.{image}.npy");
            let (expected, bound) = match actual.ty().dtype() {
                DType::F32 => (stored::<f32>(&path), 1e-4),
                DType::U8 => (stored::<u8>(&path), steps),
                _ => (stored::<i8>(&path), steps),
            };
            let error = difference(&actual, &expected);
            assert!(error <= bound, "{name} differs by {error} on {image}");
        }
    }
}

#[test]
#[ignore = "needs the test data"]
fn metadata_gives_the_normalisation_and_the_class_names_needs_data() {
    let described = model("mobilenet_v1_0.25_128_quant");
    assert_eq!(described.stated.normalization, Some(Normalization { mean: [127.5; 3], std: [127.5; 3] }));
    let names = described.stated.class_names.unwrap();
    assert_eq!((names.len(), &*names[0]), (1001, "background"));
    assert!(names[1].starts_with("tench") && described.notices.is_empty());

    let bare = model("pretrainedResnet");
    assert_eq!((bare.stated.normalization, bare.stated.class_names), (None, None));
}

#[test]
#[ignore = "needs the test data"]
fn the_extension_may_have_any_letter_case_needs_data() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Model.TFLite");
    std::fs::copy(data("models/pretrainedResnet.tflite"), &path).unwrap();
    assert_eq!(read(&path, &ReadOptions::default()).unwrap().operations.len(), 16);
}

#[test]
fn a_file_that_is_no_model_is_refused_by_name_and_cause() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |name: &str, cause: &str| {
        let error = read(&folder.path().join(name), &ReadOptions::default()).unwrap_err();
        assert!(error.to_string().contains(name) && error.to_string().contains(cause), "{error}");
        error.fault
    };
    for (name, contents, cause) in [
        ("empty.tflite", "", "empty"),
        ("page.tflite", "<!DOCTYPE html>", "TFL3"),
        ("pointer.tflite", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("short.tflite", "\x1c\0\0\0TFL3", "cut short"),
    ] {
        std::fs::write(folder.path().join(name), contents).unwrap();
        assert!(matches!(refusal(name, cause), Fault::Damaged(_)));
    }
    std::fs::File::create(folder.path().join("huge.tflite")).unwrap().set_len((2 << 30) + 1).unwrap();
    assert!(matches!(refusal("huge.tflite", "2 GiB"), Fault::Unsupported(_)));
    std::fs::create_dir(folder.path().join("folder.tflite")).unwrap();
    refusal("folder.tflite", "not a regular file");
    refusal("weights.h5", ".tflite, .onnx or .armnn");
    assert!(matches!(refusal("missing.tflite", ""), Fault::Io(_)));
}
