//! Finds the arithmetic of a file that the graph does in a wider type.

use std::collections::HashSet;

use icbench_graph::{DType, Op};

use super::node::Node;
use super::schema::{data_type, graph, tensor, tensor_type, value_info, value_type};
use super::wire::Message;
use crate::{Fault, Model, Notice, Operation};

/// `model` is what was read from the graph `file`.
pub fn notices(file: Message<'_>, model: &Model) -> Result<Vec<Notice>, Fault> {
    let nodes: Vec<_> = file.messages(graph::NODE).map(|node| Node::decode(node?)).collect::<Result<_, _>>()?;
    let halves = computes_in_float16(file, &nodes)?.then(|| Notice {
        code: "float16_widened",
        message: "the file computes in float16, which is widened to float32 unless --precision is f16".into(),
    });
    let layers = quantized_layers_in_floats(&nodes, model);
    let integers = layers.first().map(|first| Notice {
        code: "integers_widened",
        message: format!("{} quantized layer(s) compute in floats, the first being {first}", layers.len()),
    });
    Ok(halves.into_iter().chain(integers).collect())
}

/// Whether an input is float16, or something is cast to that. Weights that are only stored so do not count.
fn computes_in_float16(file: Message<'_>, nodes: &[Node<'_>]) -> Result<bool, Fault> {
    let stored = file.messages(graph::INITIALIZER).map(|weights| weights?.string(tensor::NAME));
    let stored: HashSet<_> = stored.collect::<Result<_, _>>()?;
    for input in file.messages(graph::INPUT) {
        let input = input?;
        let ty = input.message(value_info::TYPE)?.unwrap_or_default();
        let element = ty.message(value_type::TENSOR_TYPE)?.unwrap_or_default().int(tensor_type::ELEM_TYPE)?;
        if element == data_type::FLOAT16 && !stored.contains(input.string(value_info::NAME)?) {
            return Ok(true);
        }
    }
    Ok(nodes.iter().any(|node| node.op_type == "Cast" && matches!(node.int("to"), Ok(Some(data_type::FLOAT16)))))
}

/// The names of the convolutions and matrix products that have quantized operands and no integer form.
fn quantized_layers_in_floats<'a>(nodes: &[Node<'a>], model: &Model) -> Vec<&'a str> {
    let dequantizers = nodes.iter().filter(|node| node.op_type == "DequantizeLinear");
    let dequantized: HashSet<_> = dequantizers.flat_map(|node| &node.outputs).collect();
    let is_quantized = |node: &Node<'_>| match node.op_type {
        "QLinearConv" | "QLinearMatMul" | "QGemm" => true,
        "Conv" | "MatMul" | "Gemm" => node.inputs.iter().take(2).all(|input| dequantized.contains(input)),
        _ => false,
    };
    let is_in_floats = |operation: &Operation| {
        let mut lowered = model.graph.nodes()[operation.nodes.clone()].iter();
        lowered.any(|node| {
            matches!(node.op, Op::Conv(_) | Op::MatMul) && model.graph.ty(node.output).dtype() == DType::F32
        })
    };
    let widened =
        nodes.iter().zip(&model.operations).filter(|(node, operation)| is_quantized(node) && is_in_floats(operation));
    widened.map(|(node, _)| node.name).collect()
}
