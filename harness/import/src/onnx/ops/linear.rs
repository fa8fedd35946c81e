//! Matrix products. One with constant weights becomes a fully connected layer, whose weights are packed.

use std::sync::Arc;

use icbench_graph::{Activation, BinaryKind, DType, Op, Rounding, Tensor, ValueId};

use super::Call;
use crate::Fault;
use crate::lower::{Emitter, Lowered};

/// Swaps the last two axes, if `x` has two.
pub fn transposed_if(call: &mut Call<'_, '_>, wanted: bool, x: ValueId) -> Lowered {
    let mut perm: Vec<_> = (0..call.emit.rank(x)).collect();
    let Some(last_two) = perm.last_chunk_mut::<2>().filter(|_| wanted) else { return Ok(x) };
    last_two.reverse();
    call.emit.step(Op::Transpose { perm }, &[x], None)
}

pub fn scaled(call: &mut Call<'_, '_>, x: ValueId, factor: f32) -> Lowered {
    if factor == 1.0 { Ok(x) } else { call.emit.with_scalar(BinaryKind::Mul, x, factor) }
}

/// `x` times a constant matrix that has one output for each index of `axis`.
fn fully_connected(
    call: &mut Call<'_, '_>,
    x: ValueId,
    (weights, axis): (ValueId, usize),
    bias: Option<Arc<Tensor>>,
) -> Lowered {
    let (shape, rows) = (call.emit.shape(x), transposed_if(call, axis == 1, weights)?);
    let rows = call.known(rows)?;
    if shape.last() != rows.shape().last() {
        return Err(Fault::damaged(format!("{shape:?} does not fit weights {:?}", call.emit.shape(weights))));
    }
    let parameters = (Arc::unwrap_or_clone(rows), bias);
    let y = call.emit.fully_connected(x, parameters, Activation::Identity, Rounding::Float, DType::F32.into())?;
    if let Some(reshape) = call.emit.graph.producer(y) {
        call.integers.note_weights(call.emit.graph, reshape.inputs[0], weights, axis);
    }
    call.emit.reshape(y, &[&shape[..shape.len() - 1], &call.emit.shape(y)[1..]].concat())
}

pub fn gemm(call: &mut Call<'_, '_>) -> Lowered {
    let (a, b) = (call.input(0)?, call.input(1)?);
    if call.emit.rank(b) != 2 {
        return Err(Fault::damaged(format!("its weights {:?} are not a matrix", call.emit.shape(b))));
    }
    let (alpha, beta) = (call.float("alpha", 1.0)?, call.float("beta", 1.0)?);
    let a = transposed_if(call, call.node.flag("transA", false)?, a)?;
    let axis = usize::from(!call.node.flag("transB", false)?);
    let mut addend = call.optional(2).filter(|_| beta != 0.0).map(|c| scaled(call, c, beta)).transpose()?;
    let product = if call.emit.graph.constant(b).is_some() {
        let outputs = call.emit.shape(b)[axis];
        let is_bias = |c: &Tensor| c.shape() == [outputs] || c.shape() == [1, outputs];
        let bias = addend.take_if(|c| call.emit.graph.constant(*c).is_some_and(is_bias));
        let bias = bias.map(|c| call.emit.reshape(c, &[outputs]).and_then(|c| call.known(c))).transpose()?;
        let weights = scaled(call, b, alpha)?;
        fully_connected(call, a, (weights, axis), bias)?
    } else {
        let b = transposed_if(call, axis == 0, b)?;
        let product = matrix_product(call, a, b)?;
        scaled(call, product, alpha)?
    };
    addend.map_or(Ok(product), |c| call.emit.binary(BinaryKind::Add, product, c))
}

pub fn mat_mul(call: &mut Call<'_, '_>) -> Lowered {
    matrix_product(call, call.input(0)?, call.input(1)?)
}

pub fn matrix_product(call: &mut Call<'_, '_>, a: ValueId, b: ValueId) -> Lowered {
    if call.emit.rank(a) > 0 && call.emit.rank(b) == 2 && call.emit.graph.constant(b).is_some() {
        return fully_connected(call, a, (b, 1), None);
    }
    stacked_product(call, a, b, |emit, operands| emit.add(Op::MatMul, &operands))
}

/// NumPy's `matmul`, in which a vector is a row on the left and a column on the right.
///
/// `multiply` is given stacks of matrices, of equal rank.
pub fn stacked_product(
    call: &mut Call<'_, '_>,
    a: ValueId,
    b: ValueId,
    multiply: impl FnOnce(&mut Emitter<'_>, [ValueId; 2]) -> Lowered,
) -> Lowered {
    let (left, right) = (call.emit.shape(a), call.emit.shape(b));
    if left.is_empty() || right.is_empty() {
        return Err(Fault::damaged("a scalar is not a matrix"));
    }
    let b = if let [depth] = right[..] { call.emit.reshape(b, &[depth, 1])? } else { b };
    let operands = call.emit.align_ranks(a, b)?;
    for (operand, aligned) in [a, b].into_iter().zip(operands) {
        call.integers.note_reshaped(&mut call.emit, operand, aligned)?;
    }
    let y = multiply(&mut call.emit, operands)?;
    let last = call.emit.rank(y) - 1;
    let added = [(left.len() == 1).then(|| last - 1), (right.len() == 1).then_some(last)];
    call.emit.reduced(y, &added.into_iter().flatten().collect::<Vec<_>>(), false)
}
