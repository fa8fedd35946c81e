//! Applies the rules to each node in turn, round after round.

use super::rewriter::prune;
use super::rule::{Candidate, Context, Replacement};
use super::{affine, fuse, tidy};
use crate::{Graph, GraphError, ValueId};

/// How many rules may follow from one node in one round.
const MAX_DEPTH: usize = 8;

/// One rule often makes room for another, but real networks settle in three rounds.
const MAX_ROUNDS: usize = 8;

type Rule = fn(&Context, &Candidate) -> Option<Replacement>;

const RULES: &[Rule] = &[
    tidy::remove_identity,
    tidy::merge_moves,
    tidy::gather_for_shuffle,
    tidy::gather_less,
    tidy::pool_for_mean,
    tidy::absorb_padding,
    tidy::absorb_flattening,
    fuse::recognise_gated_activation,
    fuse::clamp_for_min_max,
    affine::recognise_hard_activation,
    affine::fold_into_producer,
    fuse::fuse_activation,
    fuse::fuse_clamping_table,
    fuse::fuse_residual,
    fuse::move_before_reshape,
];

/// Folds constants and batch norms, fuses activations, residual additions and padding, and removes dead nodes and
/// needless transposes and reshapes. Convolutions and pools keep their layouts.
pub fn optimize(graph: &Graph) -> Result<Graph, GraphError> {
    let mut graph = prune(graph)?;
    for _ in 0..MAX_ROUNDS {
        let (simplified, changed) = simplify(&graph)?;
        graph = prune(&simplified)?;
        if !changed {
            break;
        }
    }
    Ok(graph)
}

/// One round. The result may have dead nodes. The flag says whether anything changed.
fn simplify(graph: &Graph) -> Result<(Graph, bool), GraphError> {
    let mut context = Context::new(graph)?;
    let uses = graph.use_counts();
    for node in graph.nodes() {
        let inputs = context.rewriter.inputs_of(node)?;
        let element = graph.ty(node.output).element.clone();
        let first_new = context.graph().value_count();
        let new = add(&mut context, Candidate { name: node.name.clone(), op: node.op.clone(), inputs, element }, 0)?;
        context.readers.resize(context.graph().value_count(), 1);
        context.readers[new.index()] += uses[node.output.index()] - 1;
        if new.index() >= first_new {
            context.rewriter.new.rename(new, &graph.value(node.output).name);
        }
        context.rewriter.set(node.output, new);
    }
    Ok((context.rewriter.finish()?, context.changed))
}

fn add(context: &mut Context, node: Candidate, depth: usize) -> Result<ValueId, GraphError> {
    let variable = node.inputs.iter().any(|&id| context.graph().constant(id).is_none());
    let rules = if variable && depth < MAX_DEPTH { RULES } else { &[] };
    let Some(replacement) = rules.iter().find_map(|rule| rule(context, &node)) else {
        return context.rewriter.new.add_folded(&node.name, node.op, &node.inputs, Some(node.element));
    };
    context.changed = true;
    match replacement {
        Replacement::Value(id) => Ok(id),
        Replacement::Node(node) => add(context, node, depth + 1),
        Replacement::Chain(first, mut second) => {
            second.inputs.insert(0, add(context, first, depth + 1)?);
            add(context, second, depth + 1)
        }
    }
}
