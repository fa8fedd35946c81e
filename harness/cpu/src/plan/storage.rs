//! Finds the tensors between groups that are stored as bf16.
//!
//! One is if a chain writes it, some dense layer multiplies it and so would round it anyway, and its only other use
//! is as the residual of a dense layer. What a norm, a depthwise layer or any other operator reads stays `f32`.

use icbench_graph::{DType, Graph, Node, Op};

use super::grouping::{chain_geometry, is_channelwise_layer};
use crate::isa::Isa;
use crate::layers::{Winograd, with_wider_groups};

/// For each value. `owners` gives the value whose bytes it is.
pub fn narrow_values(isa: &'static Isa, graph: &Graph, owners: &[usize]) -> Vec<bool> {
    let mut narrow = vec![false; owners.len()];
    if isa.bf16.is_none() {
        return narrow;
    }
    let mut wide = vec![true; owners.len()];
    for node in graph.nodes().iter().filter(|node| !matches!(node.op, Op::Reshape { .. })) {
        let writes = writes_bf16(isa, graph, node);
        wide[node.output.index()] = !writes;
        if writes && !is_channelwise_layer(graph, node) {
            narrow[owners[node.inputs[0].index()]] = true;
        } else {
            node.inputs.iter().for_each(|input| wide[owners[input.index()]] = true);
        }
    }
    narrow.iter().zip(wide).map(|(&narrow, wide)| narrow && !wide).collect()
}

/// Every float layer of a chain can, unless it may run by Winograd's algorithm.
fn writes_bf16(isa: &'static Isa, graph: &Graph, node: &Node) -> bool {
    let floats = [node.inputs[0], node.output].iter().all(|&id| graph.ty(id).dtype() == DType::F32);
    let Some(geometry) = chain_geometry(graph, node).filter(|_| floats) else { return false };
    match &node.op {
        Op::Conv(conv) if !is_channelwise_layer(graph, node) => {
            !Winograd::suits(isa, &with_wider_groups(isa, conv), &geometry)
        }
        _ => true,
    }
}
