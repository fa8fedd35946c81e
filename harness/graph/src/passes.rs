//! Changes that make a graph faster and keep its answers: integers exactly, floats to rounding.
//!
//! Each keeps the names and order of the inputs, outputs and probes, and takes time in proportion to the graph.

mod affine;
mod fuse;
mod layout;
mod rewriter;
mod simplifier;
mod tidy;

pub use layout::{input_layout, to_layout, to_layout_with_input};
pub(crate) use rewriter::Rewriter;

use crate::{Graph, GraphError};

/// One rule often makes room for another, but real networks settle in three rounds.
const MAX_ROUNDS: usize = 8;

/// Folds constants and batch norms, fuses activations, residual additions and padding, and removes dead nodes and
/// needless transposes and reshapes. Convolutions and pools keep their layouts.
pub fn optimize(graph: &Graph) -> Result<Graph, GraphError> {
    let mut graph = prune(graph)?;
    for _ in 0..MAX_ROUNDS {
        let (simplified, changed) = simplifier::simplify(&graph)?;
        graph = prune(&simplified)?;
        if !changed {
            break;
        }
    }
    Ok(graph)
}

/// Drops the nodes and constants that no output or probe depends on.
pub fn prune(graph: &Graph) -> Result<Graph, GraphError> {
    let mut needed = vec![false; graph.value_count()];
    graph.outputs().iter().chain(graph.probes()).for_each(|id| needed[id.index()] = true);
    for node in graph.nodes().iter().rev() {
        if needed[node.output.index()] {
            node.inputs.iter().for_each(|id| needed[id.index()] = true);
        }
    }
    let mut rewriter = Rewriter::with_same_inputs(graph)?;
    for node in graph.nodes().iter().filter(|node| needed[node.output.index()]) {
        rewriter.copy(node, node.op.clone())?;
    }
    rewriter.finish()
}
