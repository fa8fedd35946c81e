//! Finds the nodes that may run depth first together.

use std::borrow::Cow;

use icbench_graph::{Conv, DType, Graph, GraphError, Layout, Node, Op, ValueId};

use crate::layers::{Geometry, is_channelwise};

/// A tensor of more bytes than this would leave a core's own cache, so a chain goes on through it.
const LARGE: usize = 600 << 10;

/// Each further layer adds rows that neighbouring threads both compute.
const LONGEST: usize = 7;

/// The geometry of a node that can be a layer of a chain.
pub fn chains(graph: &Graph, node: &Node) -> Option<Geometry> {
    let (geometry, layout) = Geometry::of(graph, node)?;
    let has_layer = matches!(node.op, Op::Conv(_)) || graph.ty(node.output).dtype() == DType::F32;
    (layout == Layout::Nhwc && has_layer).then_some(geometry)
}

/// Sets of nodes in an order in which they can run. Reshapes are left out, since they move nothing.
pub fn sets(graph: &Graph) -> Vec<Vec<&Node>> {
    let uses = graph.use_counts();
    // A set runs in the place of its last node, when all of its inputs exist.
    let mut ending_in: Vec<Vec<&Node>> = vec![Vec::new(); graph.value_count()];
    for node in graph.nodes().iter().filter(|node| !matches!(node.op, Op::Reshape { .. })) {
        let before = &mut ending_in[node.inputs[0].index()];
        let joins = uses[node.inputs[0].index()] == 1 && continues(graph, before, node);
        let mut set = if joins { std::mem::take(before) } else { Vec::new() };
        set.push(node);
        ending_in[node.output.index()] = set;
    }
    ending_in.retain(|set| !set.is_empty());
    ending_in
}

fn continues(graph: &Graph, set: &[&Node], next: &Node) -> bool {
    let channelwise = |node: &Node| chains(graph, node).is_some_and(|geometry| is_channelwise(graph, node, &geometry));
    let Some((last, geometry)) = set.last().and_then(|last| Some((last, chains(graph, last)?))) else { return false };
    let follows = chains(graph, next).is_some_and(|next_geometry| {
        next_geometry.input == geometry.output && (next_geometry.is_pointwise() || channelwise(next))
    });
    let ends_block = !channelwise(last) && set.iter().any(|node| channelwise(node));
    let goes_on = graph.ty(last.output).count() / geometry.output.n * 4 > LARGE && set.len() + 2 <= LONGEST;
    follows && set.len() < LONGEST && (!ends_block || goes_on)
}

/// Puts transposes around quantized NCHW convolutions, since the integer kernels are NHWC only.
pub fn with_integer_convolutions_in_nhwc(graph: &Graph) -> Result<Cow<'_, Graph>, GraphError> {
    let foreign = |node: &Node| match &node.op {
        Op::Conv(conv) if graph.ty(node.output).dtype() != DType::F32 && chains(graph, node).is_none() => {
            Some(Op::Conv(Conv { layout: Layout::Nhwc, ..conv.clone() }))
        }
        _ => None,
    };
    if !graph.nodes().iter().any(|node| foreign(node).is_some()) {
        return Ok(Cow::Borrowed(graph));
    }
    let (mut new, mut ids) = (Graph::default(), Vec::<ValueId>::new());
    for (id, value) in graph.value_ids().map(|id| (id, graph.value(id))) {
        ids.push(match (graph.producer(id), &value.constant) {
            (None, Some(tensor)) => new.add_constant(&value.name, tensor.clone())?,
            (None, None) => new.add_input(&value.name, value.ty.clone())?,
            (Some(node), _) => {
                let inputs: Vec<_> = node.inputs.iter().map(|input| ids[input.index()]).collect();
                let (name, element) = (&node.name, value.ty.element.clone());
                if let Some(conv) = foreign(node) {
                    let x = new.add(name, Op::Transpose { perm: vec![0, 2, 3, 1] }, &inputs)?;
                    let y = new.add_as(name, conv, &[x], element)?;
                    new.add(name, Op::Transpose { perm: vec![0, 3, 1, 2] }, &[y])?
                } else {
                    new.add_as(name, node.op.clone(), &inputs, element)?
                }
            }
        });
    }
    graph.outputs().iter().for_each(|id| new.add_output(ids[id.index()]));
    graph.probes().iter().for_each(|id| new.add_probe(ids[id.index()]));
    Ok(Cow::Owned(new))
}
