//! Real `.armnn` files against the outputs of Arm NN's reference back end.

use icbench_graph::{DType, Tensor, TensorType, eval, passes};
use icbench_import::{ReadOptions, read};

use crate::support::{data, difference};

fn text_tensor(name: &str, ty: &TensorType) -> Tensor {
    let text = std::fs::read_to_string(data(&format!("armnn/{name}"))).unwrap();
    let values = text.split_whitespace().map(|token| token.parse::<f32>().unwrap());
    match ty.dtype() {
        DType::F32 => Tensor::new(&*ty.shape, values.collect()),
        _ => Tensor::from_integers(ty, values.map(|value| value as i64)),
    }
}

#[test]
#[ignore = "needs the test data"]
fn every_file_gives_the_outputs_of_arm_nn_needs_data() {
    for (name, input, ports, bound) in [
        ("mobilenet_v1_0.25_128_float", "hopper_128_float", ["input", "MobilenetV1/Predictions/Reshape_1"], 1e-4),
        ("mobilenet_v1_0.25_128_quant", "hopper_128_uint8", ["input", "MobilenetV1/Predictions/Reshape_1"], 2.0),
        ("layers_float", "layers_float", ["input", "output"], 1e-4),
        ("mock_model", "mock_model", ["input_1", "dense/Softmax"], 2.0),
    ] {
        let graph = read(&data(&format!("armnn/{name}.armnn")), &ReadOptions::default()).unwrap().graph;
        for graph in [&graph, &passes::optimize(&graph).unwrap()] {
            let [x, y] = [graph.inputs()[0], graph.outputs()[0]].map(|id| graph.value(id));
            assert_eq!([&x.name, &y.name], ports);
            let actual = eval::run(graph, &[text_tensor(&format!("{input}.input.txt"), &x.ty)]).outputs.remove(0);
            let error = difference(&actual, &text_tensor(&format!("{name}.cpuref.txt"), &y.ty));
            assert!(error <= bound, "{name} differs by {error}");
        }
    }
}
