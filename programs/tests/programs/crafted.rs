//! Small model files, each made to show one thing.

use std::sync::Arc;
use std::time::Instant;

use icbench_graph::{
    Activation, Conv, DType, Graph, Layout, Op, Padding, Pool, PoolKind, Rounding, Tensor, TensorType, Window,
};
use serde_json::json;

use crate::support::{Sandbox, TINY, has_warning, number};

/// A 1x1 convolution, with a row of `inputs` weights for each output channel.
fn pointwise(inputs: usize, weights: Vec<f32>) -> Op {
    let outputs = weights.len() / inputs;
    Op::Conv(Conv {
        weights: Arc::new(Tensor::new([outputs, 1, 1, inputs], weights)),
        bias: Arc::new(Tensor::new([outputs], vec![0.0_f32; outputs])),
        window: Window::new([1, 1], [1, 1]),
        groups: 1,
        layout: Layout::Nchw,
        activation: Activation::Identity,
        rounding: Rounding::Float,
    })
}

/// Writes `model.onnx`, in which an NCHW image goes through `layers`.
fn write_layers(sandbox: &Sandbox, [height, width]: [usize; 2], layers: impl IntoIterator<Item = Op>) {
    let mut graph = Graph::default();
    let mut value = graph.add_input("image", TensorType::new([1, 3, height, width], DType::F32)).unwrap();
    for (index, op) in layers.into_iter().enumerate() {
        value = graph.add(&format!("layer {index}"), op, &[value]).unwrap();
    }
    graph.add_output(value);
    sandbox.write("model.onnx", icbench_import::onnx::write(&graph, "crafted", &Default::default()).unwrap());
}

/// A score for each pixel, with these weights for red, green and blue, and then `last`.
pub fn write_model(sandbox: &Sandbox, size: [usize; 2], weights: [f32; 3], last: Option<Op>) {
    let flatten = Op::Reshape { shape: vec![1, size[0] * size[1]] };
    write_layers(sandbox, size, [pointwise(3, weights.to_vec()), flatten].into_iter().chain(last));
}

/// `count` wide convolutions between two narrow ones.
fn write_chain(sandbox: &Sandbox, count: usize) {
    let mean = |inputs: usize, outputs: usize| pointwise(inputs, vec![1.0 / inputs as f32; inputs * outputs]);
    let wide = (0..count).map(|_| mean(128, 128));
    write_layers(sandbox, [8, 8], [mean(3, 128)].into_iter().chain(wide).chain([mean(128, 1)]));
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
fn a_model_that_gives_the_best_class_is_scored_by_what_it_chose_from() {
    let sandbox = Sandbox::new();
    sandbox.write("image.bmp", counting_bitmap());
    let port = |name: &str, element: u8, shape: &[usize]| {
        let dims: String = shape.iter().map(|length| format!("dim {{ dim_value: {length} }} ")).collect();
        format!("{{ name: '{name}' type {{ tensor_type {{ elem_type: {element} shape {{ {dims}}} }} }} }}")
    };
    let nodes = "node { input: 'x' output: 'scores' op_type: 'Flatten' } \
                 node { input: 'scores' output: 'best' op_type: 'ArgMax' attribute { name: 'axis' i: 1 type: INT } }";
    let (input, best) = (port("x", 1, &[1, 3, 2, 4]), port("best", 7, &[1, 1]));
    for more in [String::new(), format!("output {}", port("scores", 1, &[1, 24]))] {
        let graph = format!("graph {{ {nodes} input {input} output {best} {more} }}");
        sandbox.write("model.pbtxt", format!("ir_version: 8 opset_import {{ version: 17 }} {graph}"));
        let result = sandbox.result("--model model.pbtxt --dataset image.bmp --normalize none");
        assert_eq!(result["predictions"][0]["top5"][0], json!({"class": 23, "score": 23.0}), "{more}");
    }
}

#[test]
fn an_output_that_is_an_image_is_announced() {
    let sandbox = Sandbox::new();
    write_chain(&sandbox, 0);
    assert!(has_warning(&sandbox.result("--model model.onnx"), "output_flattened"));
    assert!(!has_warning(&sandbox.result(TINY), "output_flattened"));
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
fn what_shaped_the_input_and_the_background_offset_are_recorded() {
    let sandbox = Sandbox::new();
    let given = sandbox.result(&format!("{TINY} --preprocess mlperf --exif apply --channel-order bgr"));
    write_model(&sandbox, [10, 100], [1.0; 3], None);
    for (result, settings, offset) in [
        (given, ["mlperf", "apply", "bgr"], 1),
        (sandbox.result("--model model.onnx"), ["inception", "ignore", "rgb"], 0),
    ] {
        assert_eq!(
            ["preprocess", "exif", "channel_order"].map(|name| result["config"][name].as_str().unwrap()),
            settings
        );
        assert_eq!(result["model"]["label_offset"], offset);
    }
}

/// A runner that timed only the submission would give both chains the same time, and a small share of the loop's.
#[test]
#[ignore = "needs a GPU adapter"]
fn a_gpus_clock_stops_when_the_work_is_done_needs_gpu() {
    let [one, twenty] = [1, 20].map(|layers| {
        let sandbox = Sandbox::new();
        write_chain(&sandbox, layers);
        let start = Instant::now();
        let result = sandbox.result("--model model.onnx --backend gpu --device 0 --dataset synthetic --batch-count 50");
        let timing = &result["timing"];
        let [device, host] = ["device", "predict"].map(|part| number(&timing[part]["total_ms"]));
        assert!(device <= host && host < start.elapsed().as_secs_f64() * 1e3, "{timing}");
        (number(&timing["predict"]["min_ms"]), host / number(&timing["loop_ms"]))
    });
    assert!(twenty.0 > 2.0 * one.0 && twenty.1 > 0.8, "{one:?}, {twenty:?}");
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
    assert!(sandbox.json("r.json")["timing"].is_null());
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

#[test]
#[ignore = "needs a GPU"]
fn a_list_of_back_ends_shares_a_model_that_the_gpu_cannot_run_alone_needs_gpu() {
    let (sandbox, mut graph) = (Sandbox::new(), Graph::default());
    let window = Window::new([4097, 4097], [2, 2]).padded(Padding::SameUpper, [2, 2]);
    let (activation, rounding) = (Activation::Identity, Rounding::Float);
    let pool = Pool { kind: PoolKind::Max, window, layout: Layout::Nhwc, activation, rounding };
    let mut value = graph.add_input("image", TensorType::new([1, 2, 2, 3], DType::F32)).unwrap();
    for op in [Op::Unary(Activation::Sigmoid), Op::Pool(pool), Op::Softmax { axis: 3, beta: 1.0 }] {
        value = graph.add(op.name(), op, &[value]).unwrap();
    }
    graph.add_output(value);
    sandbox.write("model.tflite", icbench_import::tflite::write(&graph, &Default::default()).unwrap());

    let common = "--model model.tflite --dataset synthetic --device software --backend";
    sandbox.icbench(&format!("run {common} gpu")).refused(1, &["MaxPool", "its window"]);
    let result = sandbox.result(&format!("{common} gpu,cpu"));
    let partitions = result["device"]["partitions"].as_array().unwrap();
    assert_eq!(partitions.iter().map(|part| &part["backend"]).collect::<Vec<_>>(), ["gpu", "cpu", "gpu"]);
    assert_eq!(
        (&result["verification"]["status"], &result["config"]["backend"]),
        (&json!("passed"), &json!("gpu,cpu"))
    );
    assert!(has_warning(&result, "layer_fallback"));
}
