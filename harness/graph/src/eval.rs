//! What every operator means, written plainly. The reference back end and constant folding run this code.

mod along;
mod attention;
mod conv;
mod dynamic;
mod elementwise;
mod movement;
mod norm;
mod pool;

use std::borrow::Cow;

use ndarray::{ArrayD, ArrayViewD};

pub(crate) use movement::broadcast;

use crate::{Graph, Node, Op, Scalar, Tensor, TensorType, ValueId};

/// The outputs and probes of one run.
#[derive(Debug, Clone, PartialEq)]
pub struct Results {
    pub outputs: Vec<Tensor>,
    pub probes: Vec<Tensor>,
}

/// Runs `graph`, freeing each tensor after its last use.
///
/// # Panics
/// Unless `inputs` have exactly the types of the graph's inputs.
pub fn run(graph: &Graph, inputs: &[Tensor]) -> Results {
    run_observed(graph, inputs, |_, _| {})
}

/// As [`run`], and shows `observe` each node's result as soon as it exists.
pub fn run_observed(graph: &Graph, inputs: &[Tensor], mut observe: impl FnMut(&Node, &Tensor)) -> Results {
    run_with(graph, inputs, |node, operands| {
        let result = evaluate(&node.op, operands, graph.ty(node.output));
        observe(node, &result);
        result
    })
}

/// As [`run`], with `compute` in the place of [`evaluate`]. It must give a tensor of the node's type.
pub fn run_with(graph: &Graph, inputs: &[Tensor], mut compute: impl FnMut(&Node, &[&Tensor]) -> Tensor) -> Results {
    let expected = graph.inputs().iter().map(|&id| graph.ty(id));
    assert!(expected.eq(inputs.iter().map(Tensor::ty)), "the inputs must have the types that the graph declares");
    let mut live: Vec<Option<Cow<Tensor>>> =
        graph.value_ids().map(|id| graph.constant(id).map(Cow::Borrowed)).collect();
    for (id, input) in graph.inputs().iter().zip(inputs) {
        live[id.index()] = Some(Cow::Borrowed(input));
    }
    let mut uses = graph.use_counts();
    for node in graph.nodes() {
        let result = compute(node, &fetch(&live, &node.inputs));
        live[node.output.index()] = (uses[node.output.index()] > 0).then_some(Cow::Owned(result));
        for id in &node.inputs {
            uses[id.index()] -= 1;
            if uses[id.index()] == 0 {
                live[id.index()] = None;
            }
        }
    }
    let copies = |ids| fetch(&live, ids).into_iter().cloned().collect();
    Results { outputs: copies(graph.outputs()), probes: copies(graph.probes()) }
}

fn fetch<'a>(live: &'a [Option<Cow<Tensor>>], ids: &[ValueId]) -> Vec<&'a Tensor> {
    ids.iter().map(|id| live[id.index()].as_deref().expect("values precede their uses")).collect()
}

/// Computes one node. `inputs` and `ty`, the type of the result, must be those that it has in a [`Graph`].
pub fn evaluate(op: &Op, inputs: &[&Tensor], ty: &TensorType) -> Tensor {
    let x = inputs[0];
    let result = match op {
        Op::Conv(conv) => conv::convolve(conv, x, inputs.get(1).copied(), ty),
        Op::MatMul => conv::matrix_product(x, inputs[1], ty),
        Op::QuantizedMatMul { rounding } => conv::quantized_product(*rounding, [x, inputs[1]], ty),
        Op::Dynamic(op) => dynamic::evaluate(op, inputs, ty),
        Op::Attention(attention) => attention::attend(attention, inputs, ty),
        Op::LayerNorm(norm) => norm::layer(x, norm),
        Op::GroupNorm { groups, norm } => norm::group(x, *groups, norm),
        Op::Pool(pool) => pool::pool(pool, x, ty),
        Op::Mean { axes, rounding } => along::mean(x, axes, *rounding, ty),
        Op::Lrn { axis, before, after, alpha, beta, bias } => {
            along::lrn(x, *axis, [*before, *after], *alpha, *beta, *bias)
        }
        Op::L2Normalize { axis, epsilon } => along::l2_normalize(x, *axis, *epsilon),
        Op::Softmax { axis, beta } => along::softmax(x, *axis, *beta, ty),
        Op::ArgMax { axis, last_on_tie } => along::arg_max(x, *axis, *last_on_tie, ty),
        Op::Interpolate { axis, taps } => along::interpolate(x, *axis, taps),
        Op::Binary { kind, activation, rounding } => {
            elementwise::binary(*kind, *activation, *rounding, [x, inputs[1]], ty)
        }
        Op::Unary(activation) => Tensor::new(x.shape(), view(x).iter().map(|&x| activation.apply(x)).collect()),
        Op::ScaleShift { axis, scale, shift } => elementwise::scale_shift(x, *axis, scale, shift),
        Op::Cast => elementwise::cast(x, ty),
        Op::Quantize { rounding } => elementwise::quantize(x, *rounding, ty),
        Op::Dequantize => Tensor::new(x.shape(), x.to_real()),
        Op::Lookup { table } => Tensor::from_integers(ty, x.bytes().iter().map(|&x| table[usize::from(x)].into())),
        Op::Pad { before, value, .. } => movement::pad(x, before, *value, ty),
        Op::Concat { axis } => movement::concat(inputs, *axis, ty),
        Op::Slice { starts, steps, .. } => movement::slice(x, starts, steps, ty),
        Op::Gather { axis, indices } => movement::gather(x, *axis, indices, ty),
        Op::Transpose { perm } => x.transposed(perm),
        Op::Reshape { shape } => x.clone().reshaped(shape.clone()),
    };
    result.with_quant(ty.element.quant.clone())
}

fn view(tensor: &Tensor) -> ArrayViewD<'_, f32> {
    let values = tensor.values().expect("a float tensor");
    ArrayViewD::from_shape(tensor.shape(), values).expect("a tensor fills its shape")
}

/// The stored values of an integer tensor.
fn integers(tensor: &Tensor) -> ArrayD<i64> {
    array(tensor.shape(), tensor.to_integers())
}

fn array<T>(shape: &[usize], values: Vec<T>) -> ArrayD<T> {
    ArrayD::from_shape_vec(shape, values).expect("the values fill the shape")
}

fn tensor<T: Scalar>(array: ArrayD<T>) -> Tensor {
    let shape = array.shape().to_vec();
    let dense = if array.is_standard_layout() { array } else { array.as_standard_layout().into_owned() };
    Tensor::new(shape, dense.into_raw_vec_and_offset().0)
}
