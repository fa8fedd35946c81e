//! The places where floats become integers.
//!
//! Two right results for a float layer differ in their last bits, so now and then they round to different integers,
//! and such single steps grow from layer to layer. The back end therefore shows how it rounded. The reference checks
//! that each integer is a right rounding of its own float, and then goes on from the back end's integers.

use icbench_graph::eval::evaluate;
use icbench_graph::{DType, Dynamic, Element, Graph, Node, Op, Tensor, ValueId};

use super::ranges;
use super::tensors::{aligned, closest};

/// Whether `node` finds scales for floats, or turns them into integers, which keeps the order of values.
pub fn rounds(graph: &Graph, node: &Node) -> bool {
    let is_float = |id| graph.ty(id).dtype() == DType::F32;
    let converts = matches!(node.op, Op::Quantize { .. } | Op::Cast);
    is_dynamic(node) || (converts && is_float(node.inputs[0]) && !is_float(node.output))
}

fn is_dynamic(node: &Node) -> bool {
    matches!(node.op, Op::Dynamic(Dynamic::Range { .. } | Dynamic::Quantize))
}

/// `graph` with a probe wherever floats that it computed from the image are rounded on the way to the logits.
pub fn with_rounding_probes(mut graph: Graph) -> Graph {
    let logits = graph.logits();
    let mut is_computed = vec![false; graph.value_count()];
    let mut probes = Vec::new();
    for node in graph.nodes().iter().take_while(|node| logits.is_none_or(|logits| node.output <= logits)) {
        if rounds(&graph, node) && is_computed[node.inputs[0].index()] && !graph.probes().contains(&node.output) {
            probes.push(node.output);
        }
        let depends_on_image = |id: &ValueId| is_computed[id.index()] || graph.inputs().contains(id);
        is_computed[node.output.index()] = node.inputs.iter().any(depends_on_image);
    }
    probes.into_iter().for_each(|id| graph.add_probe(id));
    graph
}

/// The integers that a back end's node rounded to.
pub struct Rounded<'a> {
    layer: &'a str,
    element: &'a Element,
    pub values: Tensor,
}

impl<'a> Rounded<'a> {
    /// `None` unless the value `id` of `graph` is the result of rounding.
    pub fn of(graph: &'a Graph, id: ValueId, values: Tensor) -> Option<Self> {
        let node = graph.producer(id).filter(|node| rounds(graph, node))?;
        Some(Self { layer: &node.name, element: &graph.ty(id).element, values })
    }

    pub fn with_values(&self, values: Tensor) -> Self {
        Self { values, ..*self }
    }
}

/// The back end's integers cannot have come from floats near the reference's.
pub struct Misrounded;

/// The back end's integers for `node`, where the reference rounded its `operands` to its `own`. `None` if it shows none.
///
/// Each float may be off by `tolerance` times the largest, or times the quantized range if that is more. Dynamic
/// quantization has no range of its own, and takes the floats' `magnitude`.
pub fn adopt(
    node: &Node,
    operands: &[&Tensor],
    own: &Tensor,
    shown: &[Rounded<'_>],
    tolerance: f64,
    magnitude: f32,
) -> Result<Option<Tensor>, Misrounded> {
    let ty = own.ty();
    let fits = |rounded: &&Rounded<'_>| *rounded.element == ty.element && rounded.values.ty().count() == ty.count();
    let is_named = shown.iter().filter(fits).any(|rounded| rounded.layer == node.name);
    // The passes may have merged the node with its twin, under that one's name.
    let may_be_merged = !is_named && !is_dynamic(node);
    let candidates = shown.iter().filter(fits).filter(|rounded| may_be_merged || rounded.layer == node.name);
    let Some(theirs) = closest(candidates.filter_map(|rounded| aligned(&rounded.values, own)), own) else {
        return Ok(None);
    };
    if theirs == *own {
        return Ok(None);
    }
    let range =
        if is_dynamic(node) { magnitude } else { ty.element.per_tensor().map_or(0.0, |(scale, _)| 255.0 * scale) };
    let error = ranges::largest(operands[0]).max(range) * tolerance as f32;
    let is_right = match node.op {
        Op::Dynamic(Dynamic::Range { symmetric, .. }) => ranges::allows(operands[0], &theirs, symmetric, error),
        _ => is_rounding(node, operands, &theirs, error),
    };
    match is_right {
        true => Ok(Some(theirs)),
        false if is_named => Err(Misrounded),
        false => Ok(None),
    }
}

/// Whether `node` gives each of the `integers` for some float within `error` of the first operand's.
fn is_rounding(node: &Node, operands: &[&Tensor], integers: &Tensor, error: f32) -> bool {
    let floats = operands[0].to_real();
    let [lowest, highest] = [-error, error].map(|shift| {
        let moved = Tensor::new(integers.shape(), floats.iter().map(|value| value + shift).collect());
        evaluate(&node.op, &[&[&moved], &operands[1..]].concat(), integers.ty()).to_integers()
    });
    let mut limits = integers.to_integers().into_iter().zip(lowest.into_iter().zip(highest));
    limits.all(|(value, (lowest, highest))| (lowest..=highest).contains(&value))
}
