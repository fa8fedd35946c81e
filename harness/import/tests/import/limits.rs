//! Files at the limit on operations.

use std::path::Path;

use icbench_graph::{Activation, DType, Graph, Op, TensorType};
use icbench_import::{Format, MAX_OPERATIONS, ReadOptions, Stated, onnx, parse, tflite};

#[test]
fn a_file_with_as_many_operations_as_the_limit_is_read() {
    let mut graph = Graph::default();
    let mut x = graph.add_input("x", TensorType::new([1, 4], DType::F32)).unwrap();
    for index in 0..MAX_OPERATIONS {
        x = graph.add(&format!("n{index}"), Op::Unary(Activation::Tanh), &[x]).unwrap();
    }
    graph.add_output(x);
    let stated = Stated::default();
    for (format, bytes) in
        [(Format::Onnx, onnx::write(&graph, "long", &stated)), (Format::Tflite, tflite::write(&graph, &stated))]
    {
        let model = parse(format, &bytes.unwrap(), Path::new("long"), &ReadOptions::default()).unwrap();
        assert_eq!(model.operations.len(), MAX_OPERATIONS, "{format:?}");
    }
}
