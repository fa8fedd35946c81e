//! Small model files, each made to show one thing.

use std::sync::Arc;

use icbench_graph::{Activation, Conv, DType, Graph, Layout, Op, Rounding, Tensor, TensorType, Window};
use serde_json::json;

use crate::support::{Sandbox, has_warning, number};

/// Writes `model.onnx`: a 1x1 convolution with these weights for red, green and blue, and then `last`.
fn write_model(sandbox: &Sandbox, [height, width]: [usize; 2], weights: [f32; 3], last: Option<Op>) {
    let conv = Conv {
        weights: Arc::new(Tensor::new([1, 1, 1, 3], weights.to_vec())),
        bias: Arc::new(Tensor::new([1], vec![0.0_f32])),
        window: Window::new([1, 1], [1, 1]),
        groups: 1,
        layout: Layout::Nchw,
        activation: Activation::Identity,
        rounding: Rounding::Float,
    };
    let mut graph = Graph::default();
    let mut value = graph.add_input("image", TensorType::new([1, 3, height, width], DType::F32)).unwrap();
    let flatten = Op::Reshape { shape: vec![1, height * width] };
    for (name, op) in ["conv", "flatten", "last"].into_iter().zip([Op::Conv(conv), flatten].into_iter().chain(last)) {
        value = graph.add(name, op, &[value]).unwrap();
    }
    graph.add_output(value);
    sandbox.write("model.onnx", icbench_import::onnx::write(&graph, "crafted").unwrap());
}

/// A bitmap two pixels high and four wide, whose bytes count up from 0 in the order red, green, blue.
fn counting_bitmap() -> Vec<u8> {
    let header = [78, 0, 54, 40, 4, -2, 1 | 24 << 16, 0, 24, 0, 0, 0, 0].map(i32::to_le_bytes);
    let pixels = (0..8).flat_map(|pixel| [3 * pixel + 2, 3 * pixel + 1, 3 * pixel]);
    b"BM".iter().chain(header.as_flattened()).copied().chain(pixels).collect()
}

#[test]
fn pixels_reach_their_places_in_a_non_square_nchw_input_in_both_layouts() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [2, 4], [0.0, 1.0, 0.0], None);
    sandbox.write("image.bmp", counting_bitmap());
    let greens = [7, 6, 5, 4, 3].map(|pixel| json!({"class": pixel, "score": f64::from(3 * pixel + 1)}));
    for layout in ["nhwc", "nchw"] {
        let result =
            sandbox.result(&format!("--model model.onnx --dataset image.bmp --normalize none --layout {layout}"));
        assert_eq!(result["predictions"][0]["top5"], json!(greens), "{layout}");
    }
}

#[test]
fn the_channel_order_decides_which_colour_comes_first() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [2, 4], [1.0, 0.0, 0.0], None);
    sandbox.write("image.bmp", counting_bitmap());
    for (order, brightest) in [("rgb", 21.0), ("bgr", 23.0)] {
        let result =
            sandbox.result(&format!("--model model.onnx --dataset image.bmp --normalize none --channel-order {order}"));
        assert_eq!(number(&result["predictions"][0]["top5"][0]["score"]), brightest);
    }
}

#[test]
fn an_ambiguous_input_shape_is_announced() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [3, 3], [1.0; 3], None);
    assert!(has_warning(&sandbox.result("--model model.onnx"), "ambiguous_input"));
}

#[test]
fn a_batch_that_would_mix_images_is_refused_without_a_timing() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [8, 8], [1.0; 3], Some(Op::Softmax { axis: 0, beta: 1.0 }));
    assert_eq!(sandbox.result("--model model.onnx")["model"]["input_shape"], json!([1, 8, 8, 3]));
    sandbox.icbench("run --model model.onnx --batch-size 4 --output r.json").refused(1, &["--batch-size 4", "Softmax"]);
    assert!(!sandbox.path("r.json").exists());
}

#[test]
#[ignore = "needs the test data"]
fn an_open_batch_size_is_announced_unless_given_and_the_executed_shape_is_recorded_needs_data() {
    let [unspecified, four] = ["", "--batch-size 4"]
        .map(|flag| Sandbox::new().result(&format!("--model data:checkpoints/torch_test_efficientnet.onnx {flag}")));
    assert_eq!((&unspecified["model"]["input_shape"][0], &four["model"]["input_shape"][0]), (&json!(1), &json!(4)));
    assert_eq!(unspecified["model"]["macs"], four["model"]["macs"]);
    let mentions_batch = |result: &serde_json::Value| {
        let warnings = result["warnings"].as_array().unwrap().iter().filter(|warning| warning["code"] != "few_samples");
        warnings.map(ToString::to_string).any(|warning| warning.contains("batch"))
    };
    assert!(mentions_batch(&unspecified) && !mentions_batch(&four), "{}", unspecified["warnings"]);
    let rate = 4000.0 / number(&four["timing"]["predict"]["mean_ms"]);
    assert!((number(&four["timing"]["images_per_second"]) / rate - 1.0).abs() < 1e-9);
}

#[test]
fn subnormal_weights_are_zeroed_and_counted() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [8, 8], [1e-40, 0.1, -1e-40], None);
    for threads in [1, 2] {
        assert_eq!(sandbox.result(&format!("--model model.onnx --threads {threads}"))["model"]["zeroed_weights"], 2);
    }
}

#[test]
fn answers_that_fail_the_check_exit_3_and_mark_the_result() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [8, 8], [f32::MAX; 3], None);
    sandbox
        .icbench("run --model model.onnx --normalize none --duration 0 --output r.json")
        .refused(3, &["wrong answers"]);
    let result = sandbox.json("r.json");
    assert_eq!((&result["status"], &result["verification"]["status"]), (&json!("failed"), &json!("failed")));
}
