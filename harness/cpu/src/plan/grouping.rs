//! Finds the nodes that may run depth first together.

use icbench_graph::{DType, Graph, Layout, Node, Op};

use crate::layers::{Geometry, is_channelwise};

/// A tensor of more bytes than this would leave a core's own cache, so a chain goes on through it.
const CACHE_BYTES: usize = 600 << 10;

/// Each further layer adds rows that neighbouring threads both compute.
const MAX_LAYERS: usize = 7;

/// The geometry of a node that can be a layer of a chain.
pub fn chain_geometry(graph: &Graph, node: &Node) -> Option<Geometry> {
    let (geometry, layout) = Geometry::of(graph, node)?;
    let has_layer = matches!(node.op, Op::Conv(_)) || graph.ty(node.output).dtype() == DType::F32;
    (layout == Layout::Nhwc && has_layer).then_some(geometry)
}

/// The groups, in an order in which they can run. Reshapes are left out, since they move nothing.
pub fn fusion_groups(graph: &Graph) -> Vec<Vec<&Node>> {
    let uses = graph.use_counts();
    // A group runs in the place of its last node, when all of its inputs exist.
    let mut by_output: Vec<Vec<&Node>> = vec![Vec::new(); graph.value_count()];
    for node in graph.nodes().iter().filter(|node| !matches!(node.op, Op::Reshape { .. })) {
        let input = node.inputs[0].index();
        let joins = uses[input] == 1 && can_join(graph, &by_output[input], node);
        let mut group = if joins { std::mem::take(&mut by_output[input]) } else { Vec::new() };
        group.push(node);
        by_output[node.output.index()] = group;
    }
    by_output.retain(|group| !group.is_empty());
    by_output
}

fn can_join(graph: &Graph, group: &[&Node], next: &Node) -> bool {
    let Some(&last) = group.last() else { return false };
    if let (Op::ScaleShift { .. }, Op::Unary(activation)) = (&last.op, &next.op) {
        return graph.ty(last.inputs[0]).dtype() == DType::F32 && activation.bounds().is_some();
    }
    let (Some(before), Some(after)) = (chain_geometry(graph, last), chain_geometry(graph, next)) else { return false };
    let channelwise = |node: &Node| is_channelwise_layer(graph, node);
    let fusable = after.input == before.output && (after.is_pointwise() || channelwise(next));
    let ends_block = !channelwise(last) && group.iter().any(|node| channelwise(node));
    let leaves_cache = graph.ty(last.output).count() / before.output.n * size_of::<f32>() > CACHE_BYTES;
    let takes_another_block = leaves_cache && group.len() + 2 <= MAX_LAYERS;
    fusable && group.len() < MAX_LAYERS && (!ends_block || takes_another_block)
}

pub fn is_channelwise_layer(graph: &Graph, node: &Node) -> bool {
    chain_geometry(graph, node).is_some_and(|geometry| is_channelwise(graph, node, &geometry))
}
