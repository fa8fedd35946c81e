//! Real `.onnx` files against the answers of PyTorch and ONNX Runtime.

use icbench_graph::{DType, Graph, Layout, Op, Tensor, passes};
use icbench_import::{Model, ReadOptions, read};

use crate::images::{SHAKER, SHARK, answer, npy, pixels, planar, symmetric_shark};
use crate::support::{data, difference};

const MOBILENET: &str = "mobilenet_v1_0.5_128_quant";
const SHUFFLENET: &str = "shufflenet-v2-12-int8";

fn model(name: &str) -> Model {
    read(&data(&format!("models/{name}.onnx")), &ReadOptions::default()).unwrap()
}

fn optimized(graph: &Graph) -> Graph {
    passes::to_layout(graph, Layout::Nhwc).unwrap()
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn pytorch_exports_give_its_logits_at_any_batch_size_needs_data() {
    for name in ["checkpoints/torch_test_efficientnet", "checkpoints/torch_test_resnet"] {
        let options = ReadOptions { batch: Some(2), ..ReadOptions::default() };
        let graph = optimized(&read(&data(&format!("{name}.onnx")), &options).unwrap().graph);
        let twice = |one: Tensor| Tensor::new([&[2], &one.shape()[1..]].concat(), one.to_real().repeat(2));
        let expected = twice(npy::<f32>(&data(&format!("{name}.logits.npy"))));
        let error = difference(&answer(&graph, twice(symmetric_shark())), &expected);
        assert!(error < 1e-4, "{name}: {error}");
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn a_qlinear_model_gives_onnx_runtimes_bits_needs_data() {
    let graph = optimized(&model(SHUFFLENET).graph);
    let (mean, std) = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]);
    for image in [SHARK, SHAKER] {
        let input = planar(image, |pixel, channel| (pixel / 255.0 - mean[channel]) / std[channel]);
        let expected = npy::<f32>(&data(&format!("reference/outputs/{SHUFFLENET}.ort-noopt.{image}.npy")));
        assert_eq!(difference(&answer(&graph, input), &expected), 0.0, "{image}");
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn a_qdq_model_is_within_a_step_of_onnx_runtimes_integer_kernels_needs_data() {
    let graph = optimized(&model(MOBILENET).graph);
    for image in [SHARK, SHAKER] {
        let expected = npy::<u8>(&data(&format!("reference/outputs/{MOBILENET}.ort-opt.{image}.npy")));
        let steps = difference(&answer(&graph, pixels(image, 128)), &expected);
        assert!(steps <= 1.0, "{image}: {steps}");
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA"]
fn quantized_models_stay_in_integers_between_their_edges_needs_data() {
    for (name, float_nodes) in [(MOBILENET, 0), (SHUFFLENET, 1)] {
        let Model { graph, operations, .. } = model(name);
        let floats = graph.nodes().iter().filter(|node| graph.ty(node.output).dtype() == DType::F32);
        assert_eq!(floats.count(), float_nodes, "{name}");
        for operation in operations.iter().filter(|operation| operation.kind.ends_with("Conv")) {
            let nodes = &graph.nodes()[operation.nodes.clone()];
            assert_eq!(nodes.iter().filter(|node| matches!(node.op, Op::Conv(_))).count(), 1, "{}", operation.name);
        }
    }
}
