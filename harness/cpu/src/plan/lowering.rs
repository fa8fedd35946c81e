//! Rewrites the convolutions that no kernel runs well as they are.

use std::borrow::Cow;

use icbench_graph::passes::Rewriter;
use icbench_graph::{Conv, DType, Graph, GraphError, Layout, Node, Op, ValueId};

use super::dynamic;
use super::grouping::chain_geometry;

/// From this many outputs for each input channel, a depthwise convolution fills the vectors of a matrix product.
const DENSE_MULTIPLIER: usize = 8;

type Rule = fn(&mut Rewriter, &Node, &Conv) -> Result<ValueId, GraphError>;

pub fn lower(graph: &Graph) -> Result<Cow<'_, Graph>, GraphError> {
    if graph.nodes().iter().all(|node| rule_for(graph, node).is_none() && !dynamic::needs_lowering(graph, node)) {
        return Ok(Cow::Borrowed(graph));
    }
    let mut rewriter = Rewriter::with_same_inputs(graph)?;
    for node in graph.nodes() {
        let output = match rule_for(graph, node) {
            Some((rule, conv)) => rule(&mut rewriter, node, conv)?,
            None if dynamic::needs_lowering(graph, node) => dynamic::lower(&mut rewriter, node)?,
            None => rewriter.copy(node, node.op.clone())?,
        };
        rewriter.set(node.output, output);
    }
    // What a rule adds may need another.
    Ok(Cow::Owned(lower(&rewriter.finish()?)?.into_owned()))
}

fn rule_for<'a>(graph: &Graph, node: &'a Node) -> Option<(Rule, &'a Conv)> {
    let Op::Conv(conv) = &node.op else { return None };
    let &[outputs, _, _, inputs] = conv.weights.shape() else { return None };
    if graph.ty(node.output).dtype() != DType::F32 && chain_geometry(graph, node).is_none() {
        return Some((in_nhwc, conv));
    }
    let multiplies = conv.groups > 1 && inputs == 1 && (2..DENSE_MULTIPLIER).contains(&(outputs / conv.groups));
    multiplies.then_some((on_repeated_channels, conv))
}

/// Puts transposes around a quantized NCHW convolution, since the integer kernels are NHWC only.
fn in_nhwc(rewriter: &mut Rewriter, node: &Node, conv: &Conv) -> Result<ValueId, GraphError> {
    let inputs = rewriter.inputs_of(node)?;
    let conv = Op::Conv(Conv { layout: Layout::Nhwc, ..conv.clone() });
    let x = rewriter.new.add(&node.name, Op::Transpose { perm: vec![0, 2, 3, 1] }, &inputs)?;
    let y = rewriter.new.add_as(&node.name, conv, &[x], rewriter.old.ty(node.output).element.clone())?;
    rewriter.new.add(&node.name, Op::Transpose { perm: vec![0, 3, 1, 2] }, &[y])
}

/// A depthwise convolution with several outputs for each channel is a plain one, once each channel is repeated.
fn on_repeated_channels(rewriter: &mut Rewriter, node: &Node, conv: &Conv) -> Result<ValueId, GraphError> {
    let outputs = conv.weights.shape()[0];
    let indices = (0..outputs).map(|output| output / (outputs / conv.groups)).collect();
    let mut inputs = rewriter.inputs_of(node)?;
    inputs[0] = rewriter.new.add(&node.name, Op::Gather { axis: conv.layout.channel_axis(), indices }, &inputs[..1])?;
    let conv = Op::Conv(Conv { groups: outputs, ..conv.clone() });
    rewriter.new.add_as(&node.name, conv, &inputs, rewriter.old.ty(node.output).element.clone())
}
