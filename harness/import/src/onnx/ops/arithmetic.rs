//! Elementwise operators.

use icbench_graph::BinaryKind::{self, Add, Div, Max, Min, Mul};
use icbench_graph::{Activation, DType, Op, Tensor, ValueId};

use super::{Call, constants, missing, unsupported};
use crate::lower::Lowered;
use crate::onnx::schema::data_type;
use crate::onnx::tensor::dtype;

fn combine(call: &mut Call<'_, '_>, kind: BinaryKind, a: ValueId, b: ValueId) -> Lowered {
    let (a, b) = (call.plain(a)?, call.plain(b)?);
    let aligned = call.emit.align_ranks(a, b)?;
    for (operand, aligned) in [a, b].into_iter().zip(aligned) {
        call.integers.note_reshaped(&mut call.emit, operand, aligned)?;
    }
    call.emit.binary(kind, aligned[0], aligned[1])
}

pub fn binary(call: &mut Call<'_, '_>, kind: BinaryKind) -> Lowered {
    combine(call, kind, call.input(0)?, call.input(1)?)
}

/// The product may be the scaling of a dynamically quantized layer.
pub fn mul(call: &mut Call<'_, '_>) -> Lowered {
    let (a, b) = (call.input(0)?, call.input(1)?);
    for (sums, scale) in [(a, b), (b, a)] {
        if let Some(product) = call.integers.scaled_sums(&mut call.emit, sums, scale)? {
            return Ok(product);
        }
    }
    combine(call, Mul, a, b)
}

pub fn variadic(call: &mut Call<'_, '_>, kind: BinaryKind) -> Lowered {
    (1..call.inputs.len()).try_fold(call.input(0)?, |so_far, index| combine(call, kind, so_far, call.input(index)?))
}

pub fn mean(call: &mut Call<'_, '_>) -> Lowered {
    let sum = variadic(call, Add)?;
    call.emit.with_scalar(Div, sum, call.inputs.len() as f32)
}

pub fn neg(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let ty = icbench_graph::TensorType::new([], call.emit.element(x).dtype);
    let minus_one = call.emit.constant(Tensor::from_integers(&ty, [-1]))?;
    combine(call, Mul, x, minus_one)
}

pub fn ceil(call: &mut Call<'_, '_>) -> Lowered {
    let negated = neg(call)?;
    let floor = call.emit.activate(negated, Activation::Floor)?;
    call.emit.with_scalar(Mul, floor, -1.0)
}

pub fn reciprocal(call: &mut Call<'_, '_>) -> Lowered {
    let one = call.emit.constant(Tensor::new([], vec![1f32]))?;
    call.emit.binary(Div, one, call.input(0)?)
}

pub fn pow(call: &mut Call<'_, '_>) -> Lowered {
    let (x, exponent) = (call.input(0)?, call.constant(1)?);
    if call.emit.graph.constant(x).is_some() {
        return constants::power(call);
    }
    let x = call.plain(x)?;
    call.emit.power(x, &exponent)
}

pub fn cast(call: &mut Call<'_, '_>) -> Lowered {
    let (x, code) = (call.input(0)?, call.node.int("to")?.ok_or_else(|| missing("attribute to"))?);
    if code == data_type::BOOL {
        let truths = call.known(x)?.as_ref().clone().with_quant(None).to_real();
        return call.computed(Tensor::new(call.emit.shape(x), truths.iter().map(|&x| u8::from(x != 0.0)).collect()));
    }
    if code == data_type::BFLOAT16 {
        // Holding the result as `f32` would skip a rounding that shows in the third digit.
        return unsupported("a cast to BFLOAT16");
    }
    let to = dtype(code)?;
    let from = call.emit.graph.ty(x).clone();
    if to == from.dtype() {
        Ok(x)
    } else if from.count() == 0 {
        call.emit.constant(Tensor::zeros(icbench_graph::TensorType::new(from.shape, to)))
    } else {
        call.emit.add_as(Op::Cast, &[x], to.into())
    }
}

pub fn clip(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let bound = |name, index, open| match call.optional(index) {
        None => call.float(name, open).map(Some),
        Some(id) => Ok(match call.emit.graph.constant(id).and_then(Tensor::values) {
            Some(&[bound]) => Some(bound),
            _ => None,
        }),
    };
    match (bound("min", 1, f32::NEG_INFINITY)?, bound("max", 2, f32::INFINITY)?) {
        (Some(min), Some(max)) if min <= max && call.emit.element(x).dtype == DType::F32 => {
            call.unary(Activation::Clamp { min, max })
        }
        _ if call.opset < 11 => unsupported("a lower bound above the upper one"),
        _ => [(Max, 1), (Min, 2)]
            .into_iter()
            .try_fold(x, |x, (kind, index)| call.optional(index).map_or(Ok(x), |bound| combine(call, kind, x, bound))),
    }
}

pub fn leaky_relu(call: &mut Call<'_, '_>) -> Lowered {
    call.unary(Activation::LeakyRelu { alpha: call.float("alpha", 0.01)? })
}

pub fn gelu(call: &mut Call<'_, '_>) -> Lowered {
    match call.node.string("approximate")?.unwrap_or("none") {
        "none" => call.unary(Activation::Gelu),
        "tanh" => call.unary(Activation::GeluTanh),
        other => unsupported(format!("the approximation {other:?}")),
    }
}

pub fn mish(call: &mut Call<'_, '_>) -> Lowered {
    let smooth = call.emit.activate(call.input(0)?, Activation::Softplus)?;
    let gate = call.emit.activate(smooth, Activation::Tanh)?;
    call.emit.binary(Mul, call.input(0)?, gate)
}

pub fn swish(call: &mut Call<'_, '_>) -> Lowered {
    let (x, alpha) = (call.input(0)?, call.float("alpha", 1.0)?);
    if alpha == 1.0 {
        return call.unary(Activation::Silu);
    }
    let scaled = call.emit.with_scalar(Mul, x, alpha)?;
    let gate = call.emit.activate(scaled, Activation::Sigmoid)?;
    call.emit.binary(Mul, x, gate)
}
