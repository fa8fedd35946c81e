//! Applies the rules to each node in turn, round after round.

use super::rewriter::prune;
use super::rule::{Candidate, Context, Replacement};
use super::{affine, attention, branches, copies, depthwise, formulas, fuse, heads, linear, reshapes, tidy};
use crate::{DType, Graph, GraphError, Layout, Op, ValueId};

/// How many rules may follow from one node in one round.
const MAX_DEPTH: usize = 8;

/// One rule often makes room for another, but real networks settle in four rounds.
const MAX_ROUNDS: usize = 8;

type Rule = fn(&Context, &Candidate) -> Option<Replacement>;

/// Rules that are tried in order.
#[derive(Clone, Copy)]
struct Rules {
    everywhere: &'static [Rule],
    /// These reorder float arithmetic, which could move a value across a step. They leave alone what becomes integers.
    among_floats: &'static [Rule],
}

/// These come first, while a formula is still as its exporter spelled it.
const RECOGNITION: Rules = Rules {
    everywhere: &[tidy::remove_identity, tidy::merge_moves, copies::drop_broadcast],
    among_floats: &[
        reshapes::sink_past_statistic,
        formulas::recognise_gelu,
        formulas::recognise_norm,
        formulas::recognise_l2_pool,
        formulas::recognise_l2_normalize,
        formulas::factor_out_operand,
        attention::scale_operand,
        attention::recognise,
    ],
};

const SIMPLIFICATION: Rules = Rules {
    everywhere: &[
        tidy::remove_identity,
        tidy::merge_moves,
        tidy::gather_for_shuffle,
        tidy::gather_less,
        copies::merge_concats,
        tidy::pool_for_mean,
        tidy::absorb_padding,
        tidy::absorb_flattening,
        fuse::recognise_gated_activation,
        fuse::clamp_for_min_max,
        affine::remove_neutral,
        affine::recognise_hard_activation,
        affine::fold_into_producer,
        fuse::fuse_activation,
        fuse::fuse_clamping_table,
        fuse::fuse_residual,
        reshapes::sink_past_elementwise,
        reshapes::sink_past_pair,
        reshapes::sink_past_pointwise,
        reshapes::ungroup_norm,
    ],
    among_floats: &[
        affine::fold_into_norm,
        affine::fold_into_consumer,
        branches::merge,
        heads::read_in_place,
        linear::for_constant_matrix,
    ],
};

/// These depend on the order of the axes in memory, or would keep it from changing.
const AFTER_LAYOUT: Rules = Rules {
    everywhere: &[copies::merge_transposes, copies::gather_for_roll, copies::merge_into_gather],
    among_floats: &[
        depthwise::for_padded_average,
        depthwise::for_activated_affine,
        depthwise::for_scaled_branch,
        linear::split_by_slices,
    ],
};

/// Recognises norms, GELU and attention, folds constants and batch norms, fuses activations, residual additions and
/// padding, and removes dead nodes and needless transposes and reshapes. Convolutions and pools keep their layouts.
pub fn optimize(graph: &Graph) -> Result<Graph, GraphError> {
    let (recognised, _) = simplify(&prune(graph)?, &[RECOGNITION], None)?;
    settle(&recognised, &[SIMPLIFICATION], None)
}

/// Finishes a graph that was optimized and then put in its last layout.
pub fn optimize_laid_out(graph: &Graph, layout: Layout) -> Result<Graph, GraphError> {
    settle(graph, &[SIMPLIFICATION, AFTER_LAYOUT], Some(layout))
}

fn settle(graph: &Graph, rules: &[Rules], layout: Option<Layout>) -> Result<Graph, GraphError> {
    let mut graph = prune(graph)?;
    for _ in 0..MAX_ROUNDS {
        let (simplified, changed) = simplify(&graph, rules, layout)?;
        graph = prune(&simplified)?;
        if !changed {
            break;
        }
    }
    Ok(graph)
}

/// For each value, whether it is quantized or a quantized value depends on it.
fn reaches_quantized(graph: &Graph) -> Vec<bool> {
    let mut reaches: Vec<_> = graph.value_ids().map(|id| graph.ty(id).element.quant.is_some()).collect();
    for node in graph.nodes().iter().rev() {
        if reaches[node.output.index()] {
            node.inputs.iter().for_each(|id| reaches[id.index()] = true);
        }
    }
    reaches
}

/// For each value, whether nothing but slices read it, perhaps after a reshape, and no more than once over.
fn only_sliced(graph: &Graph, uses: &[usize]) -> Vec<bool> {
    let mut slices = vec![0; graph.value_count()];
    let mut elements = vec![0usize; graph.value_count()];
    for node in graph.nodes().iter().rev() {
        let (input, output) = (node.inputs[0].index(), node.output.index());
        let read = match node.op {
            Op::Slice { .. } | Op::Gather { .. } => graph.ty(node.output).count(),
            Op::Reshape { .. } if slices[output] == uses[output] => elements[output],
            _ => continue,
        };
        slices[input] += 1;
        elements[input] = elements[input].saturating_add(read);
    }
    let holds = |id: ValueId| slices[id.index()] == uses[id.index()] && elements[id.index()] <= graph.ty(id).count();
    graph.value_ids().map(holds).collect()
}

/// One round. The result may have dead nodes. The flag says whether anything changed.
fn simplify(graph: &Graph, rules: &[Rules], layout: Option<Layout>) -> Result<(Graph, bool), GraphError> {
    let everywhere: Vec<Rule> = rules.iter().flat_map(|rules| rules.everywhere).copied().collect();
    let all: Vec<Rule> = rules.iter().flat_map(|rules| [rules.everywhere, rules.among_floats].concat()).collect();
    let mut context = Context::new(graph, layout)?;
    let uses = graph.use_counts();
    let reaches_quantized = reaches_quantized(graph);
    let only_sliced = only_sliced(graph, &uses);
    for node in graph.nodes() {
        let inputs = context.rewriter.inputs_of(node)?;
        let element = graph.ty(node.output).element.clone();
        let among_floats = element.dtype == DType::F32 && !reaches_quantized[node.output.index()];
        let first_new = context.graph().value_count();
        let candidate = Candidate { name: node.name.clone(), op: node.op.clone(), inputs, element };
        let new = add(&mut context, if among_floats { &all } else { &everywhere }, candidate, 0)?;
        context.readers.resize(context.graph().value_count(), 1);
        let reshape = context.graph().producer(new).filter(|producer| matches!(producer.op, Op::Reshape { .. }));
        for id in reshape.map(|reshape| reshape.inputs[0]).into_iter().chain([new]) {
            context.readers[id.index()] += uses[node.output.index()] - 1;
        }
        if new.index() >= first_new {
            context.only_sliced.extend(only_sliced[node.output.index()].then_some(new));
            context.rewriter.new.rename(new, &graph.value(node.output).name);
        }
        context.rewriter.set(node.output, new);
    }
    Ok((context.rewriter.finish()?, context.changed))
}

fn add(context: &mut Context, rules: &[Rule], node: Candidate, depth: usize) -> Result<ValueId, GraphError> {
    let variable = node.inputs.iter().any(|&id| context.graph().constant(id).is_none());
    let tried = if variable && depth < MAX_DEPTH { rules } else { &[] };
    let Some(replacement) = tried.iter().find_map(|rule| rule(context, &node)) else {
        return context.add(node);
    };
    context.changed = true;
    add_replacement(context, rules, replacement, &node.name, depth + 1)
}

/// Constants take `name`.
fn add_replacement(
    context: &mut Context,
    rules: &[Rule],
    replacement: Replacement,
    name: &str,
    depth: usize,
) -> Result<ValueId, GraphError> {
    match replacement {
        Replacement::Value(id) => Ok(id),
        Replacement::Constant(tensor) => context.rewriter.new.carry_constant(name, tensor.into()),
        Replacement::Node(node) => add(context, rules, node, depth),
        Replacement::Fed(inputs, mut node) => {
            for (position, input) in inputs.into_iter().enumerate() {
                node.inputs.insert(position, add_replacement(context, rules, input, name, depth)?);
            }
            add(context, rules, node, depth)
        }
    }
}
