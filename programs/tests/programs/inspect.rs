//! `icbench inspect` and `icbench export-model`.

use serde_json::json;

use crate::support::{Sandbox, TINY, number};

#[test]
fn a_built_in_network_is_described_as_text_json_and_graphviz() {
    let sandbox = Sandbox::new();
    let description = sandbox.icbench("inspect MobileNet-V1 --json").expect(0).json();
    assert_eq!(
        (&description["macs"], &description["inputs"][0]["shape"]),
        (&json!(568_741_376), &json!([1, 224, 224, 3]))
    );
    let layers = description["layers"].as_array().unwrap();
    assert_eq!(layers.iter().filter(|layer| layer["operator"] == "DepthwiseConv").count(), 13);
    assert_eq!((&description["supported"]["cpu"], &layers[0]["supported"]["reference"]), (&json!(true), &json!(true)));
    assert!(sandbox.icbench(&format!("inspect mobilenet-v1 {TINY}")).expect(0).stdout.contains("float32 1x16x16x8"));
    assert!(sandbox.icbench(&format!("inspect mobilenet-v1 {TINY} --dot")).expect(0).stdout.starts_with("digraph"));
}

#[test]
#[ignore = "needs the test data"]
fn a_file_is_described_by_its_own_operators_and_quantization_needs_data() {
    let description = Sandbox::new().icbench("inspect data:models/vww_96_int8.tflite --json").expect(0).json();
    assert_eq!(description["inputs"][0]["quantization"]["zero_points"], json!([-128]));
    assert_eq!(
        (&description["outputs"][0]["type"], &description["outputs"][0]["shape"]),
        (&json!("int8"), &json!([1, 2]))
    );
    let layers = description["layers"].as_array().unwrap();
    assert_eq!((layers.len(), layers.iter().filter(|layer| layer["operator"] == "CONV_2D").count()), (31, 14));
    assert!(description["sha256"].as_str().unwrap().starts_with("597a384c8c2c"));
}

#[test]
fn an_exported_network_gives_the_built_in_answers_at_any_batch_size() {
    let sandbox = Sandbox::new();
    let built_in = sandbox.result(&format!("--model mobilenet-v2 {TINY}"));
    for (file, shape) in [("v2.onnx", [1, 3, 32, 32]), ("v2.TFLITE", [1, 32, 32, 3])] {
        sandbox.icbench(&format!("export-model --model mobilenet-v2 {TINY} --output {file}")).expect(0);
        assert_eq!(sandbox.icbench(&format!("inspect {file} --json")).json()["inputs"][0]["shape"], json!(shape));
        let exported = sandbox.result(&format!("--model {file} --normalize symmetric --batch-size 4"));
        assert_eq!(
            (&exported["model"]["input_shape"], &exported["model"]["macs"]),
            (&json!([4, 32, 32, 3]), &built_in["model"]["macs"])
        );
        let [ours, theirs] = [&built_in, &exported].map(|result| &result["predictions"][5]["top5"][0]);
        assert!(ours["class"] == theirs["class"] && (number(&ours["score"]) - number(&theirs["score"])).abs() < 1e-5);
        sandbox.icbench(&format!("run --model {file} --resolution 64")).refused(2, &["32x32"]);
    }
}

#[test]
fn exporting_needs_a_known_extension() {
    Sandbox::new().icbench("export-model --output model.pb").refused(2, &[".onnx or .tflite"]);
}
