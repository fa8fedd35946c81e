//! Sides whose keys differ.

use super::*;

fn on(backend: &str, model: &str, precision: &str, ms: f64) -> Value {
    result(model, ms).with("key", format!("{model} {backend} {precision}")).with("device.backend", backend)
}

#[test]
fn an_f32_and_an_int8_folder_pair_by_back_end() {
    for quantized in ["net.onnx", "net_int8.onnx", "small.tflite"] {
        let base = Folder::of([on("cpu", "net.onnx", "f32", 10.0), on("openvino", "net.onnx", "f32", 1.0)]);
        let new = Folder::of([on("openvino", quantized, "int8", 9.0), on("cpu", quantized, "int8", 2.0)]);
        let expected = [
            format!("regression: net.onnx openvino f32 -> {quantized} openvino int8"),
            format!("improvement: net.onnx cpu f32 -> {quantized} cpu int8"),
        ];
        assert_eq!(verdicts(&compare(&base, &new)), expected);
    }
}

#[test]
fn several_quantized_models_find_their_originals_and_one_that_is_absent_is_missing() {
    let side = |models: &[&str], precision| {
        Folder::of(models.iter().flat_map(|model| ["cpu", "gpu"].map(|backend| on(backend, model, precision, 1.0))))
    };
    let comparison = compare(&side(&["a.onnx", "b.onnx"], "f32"), &side(&["a-INT8.onnx", "c-int8.onnx"], "int8"));
    let expected = [
        "missing: b.onnx cpu f32",
        "missing: b.onnx gpu f32",
        "inconclusive: a.onnx cpu f32 -> a-INT8.onnx cpu int8",
        "inconclusive: a.onnx gpu f32 -> a-INT8.onnx gpu int8",
    ];
    assert_eq!(verdicts(&comparison), expected);
}

#[test]
fn measured_preprocessing_does_not_part_a_pair() {
    let measured = result("b", 9.0)
        .with("key", "b cpu preprocess=crop normalize=imagenet")
        .with("config.preprocess", "crop")
        .with("config.normalize", "imagenet");
    let comparison =
        compare(&Folder::of([result("a", 1.0), result("b", 1.0)]), &Folder::of([result("a", 1.0), measured]));
    assert_eq!(
        verdicts(&comparison),
        ["regression: b cpu -> b cpu preprocess=crop normalize=imagenet", "inconclusive: a cpu"]
    );
}

#[test]
fn models_that_share_a_file_name_pair_by_their_paths() {
    let model = |path: &str, hash: &str, ms, second| {
        result("m", ms).with("config.model", path).with("model.sha256", hash).with("started_at", after(second))
    };
    let base = Folder::of([model("a/m", "1", 1.0, 0), model("b/m", "2", 9.0, 1)]);
    let new = Folder::of([model("a/m", "3", 9.0, 2), model("b/m", "4", 9.0, 3)]);
    let expected = ["regression: m cpu [model.sha256=3]", "inconclusive: m cpu [model.sha256=4]"];
    assert_eq!(verdicts(&compare(&base, &new)), expected);
}
