//! Normalisations and softmax.

use icbench_graph::BinaryKind::{Add, Div, Mul, Sub};
use icbench_graph::{Activation, Norm, Op, Rounding, Tensor, ValueId};

use super::{Call, missing, window};
use crate::Fault;
use crate::lower::{Lowered, check_table_length, sizes};

const DEFAULT_EPSILON: f32 = 1e-5;

pub fn batch(call: &mut Call<'_, '_>) -> Lowered {
    if call.node.flag("training_mode", false)? || call.node.outputs.iter().skip(1).any(|name| !name.is_empty()) {
        // PyTorch exports weight standardisation this way.
        let axes = (0..call.emit.rank(call.input(0)?)).filter(|&axis| axis != 1).collect();
        return standardized_channels(call, axes);
    }
    if call.inputs.iter().skip(1).flatten().any(|&id| call.emit.graph.constant(id).is_none()) {
        return batch_with_computed_statistics(call);
    }
    let epsilon = f64::from(call.float("epsilon", DEFAULT_EPSILON)?);
    let [gamma, beta, mean, variance] = [call.floats(1)?, call.floats(2)?, call.floats(3)?, call.floats(4)?];
    if [&beta, &mean, &variance].iter().any(|values| values.len() != gamma.len()) {
        return Err(Fault::damaged("its parameters differ in length"));
    }
    let channel = |index: usize| {
        let scale = f64::from(gamma[index]) / (f64::from(variance[index]) + epsilon).sqrt();
        (scale as f32, (f64::from(beta[index]) - f64::from(mean[index]) * scale) as f32)
    };
    let (scale, shift) = (0..gamma.len()).map(channel).unzip();
    call.emit.add(Op::ScaleShift { axis: 1, scale, shift }, &[call.input(0)?])
}

/// tf2onnx writes Keras's layer norm this way.
fn batch_with_computed_statistics(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let mut parameters = [x; 4];
    for (index, parameter) in parameters.iter_mut().enumerate() {
        let id = call.input(index + 1)?;
        let shape = [vec![call.emit.graph.ty(id).count()], vec![1; call.emit.rank(x).saturating_sub(2)]].concat();
        *parameter = call.emit.reshape(id, &shape)?;
    }
    let [gamma, beta, mean, variance] = parameters;
    let epsilon = call.float("epsilon", DEFAULT_EPSILON)?;
    let emit = &mut call.emit;
    let variance = emit.with_rank(variance, emit.rank(x))?;
    let variance = emit.with_scalar(Add, variance, epsilon)?;
    let deviation = emit.activate(variance, Activation::Sqrt)?;
    [(Sub, mean), (Div, deviation), (Mul, gamma), (Add, beta)]
        .into_iter()
        .try_fold(x, |y, (kind, term)| emit.binary(kind, y, term))
}

/// The first input with mean 0 and variance 1 over `axes`, then its mean and its deviation.
fn standardized(call: &mut Call<'_, '_>, axes: Vec<usize>) -> Result<[ValueId; 3], Fault> {
    let (x, epsilon) = (call.input(0)?, call.float("epsilon", DEFAULT_EPSILON)?);
    let emit = &mut call.emit;
    let average = Op::Mean { axes, rounding: Rounding::Float };
    let mean = emit.step(average.clone(), &[x], None)?;
    let centred = emit.binary(Sub, x, mean)?;
    let squares = emit.binary(Mul, centred, centred)?;
    let variance = emit.step(average, &[squares], None)?;
    let variance = emit.with_scalar(Add, variance, epsilon)?;
    let deviation = emit.activate(variance, Activation::Sqrt)?;
    Ok([emit.binary(Div, centred, deviation)?, mean, deviation])
}

/// A norm along `axis`, whose scale and shift are inputs 1 and 2. The shift is optional.
fn norm(call: &Call<'_, '_>, axis: usize) -> Result<Norm, Fault> {
    let scale = call.floats(1)?;
    let shift = if call.optional(2).is_some() { call.floats(2)? } else { vec![0.0; scale.len()] };
    Ok(Norm { axis, scale, shift, epsilon: call.float("epsilon", DEFAULT_EPSILON)? })
}

pub fn instance(call: &mut Call<'_, '_>) -> Lowered {
    let norm = norm(call, 1)?;
    call.emit.add(Op::GroupNorm { groups: norm.scale.len(), norm }, &[call.input(0)?])
}

/// Before opset 21, the scale and shift have one entry for each group.
pub fn group(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let groups = sizes(&[call.node.int("num_groups")?.ok_or_else(|| missing("num_groups"))?], "num_groups")?[0];
    let mut norm = norm(call, 1)?;
    if let (true, Some(&channels)) = (call.opset < 21 && norm.scale.len() == groups, call.emit.shape(x).get(1)) {
        check_table_length(channels)?;
        for values in [&mut norm.scale, &mut norm.shift] {
            *values = values.iter().take(groups).flat_map(|&value| vec![value; channels / groups.max(1)]).collect();
        }
    }
    call.emit.add(Op::GroupNorm { groups, norm }, &[x])
}

/// Standardizes, then applies inputs 1 and 2 as each channel's scale and shift.
fn standardized_channels(call: &mut Call<'_, '_>, axes: Vec<usize>) -> Lowered {
    let [standard, ..] = standardized(call, axes)?;
    call.emit.add(Op::ScaleShift { axis: 1, scale: call.floats(1)?, shift: call.floats(2)? }, &[standard])
}

pub fn layer(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let axis = call.axis(x, -1)?;
    let normalised = &call.emit.shape(x)[axis..];
    let is_vector = |&id: &ValueId| call.emit.graph.constant(id).is_some_and(|values| values.shape() == normalised);
    if normalised.len() == 1 && call.node.outputs.len() == 1 && call.inputs.iter().skip(1).flatten().all(is_vector) {
        return call.emit.add(Op::LayerNorm(norm(call, axis)?), &[x]);
    }
    let [standard, mean, deviation] = standardized(call, (axis..call.emit.rank(x)).collect())?;
    let one = call.emit.constant(Tensor::new([], vec![1f32]))?;
    call.later_outputs = vec![mean, call.emit.binary(Div, one, deviation)?];
    let scaled = call.emit.binary(Mul, standard, call.input(1)?)?;
    call.optional(2).map_or(Ok(scaled), |bias| call.emit.binary(Add, scaled, bias))
}

pub fn local_response(call: &mut Call<'_, '_>) -> Lowered {
    let size = call.node.int("size")?.and_then(|size| u16::try_from(size).ok()).filter(|&size| size > 0);
    let size = usize::from(size.ok_or_else(|| missing("size from 1 to 65535"))?);
    let op = Op::Lrn {
        axis: 1,
        before: (size - 1) / 2,
        after: size / 2,
        alpha: call.float("alpha", 1e-4)? / size as f32,
        beta: call.float("beta", 0.75)?,
        bias: call.float("bias", 1.0)?,
    };
    call.emit.add(op, &[call.input(0)?])
}

/// A row of zeros stays zeros.
pub fn lp(call: &mut Call<'_, '_>) -> Lowered {
    window::require_p2(call)?;
    let x = call.input(0)?;
    call.emit.add(Op::L2Normalize { axis: call.axis(x, -1)?, epsilon: f32::MIN_POSITIVE }, &[x])
}

/// Before opset 13, a softmax runs over its axis and all later ones together.
pub fn softmax(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let (shape, is_old) = (call.emit.shape(x), call.opset < 13);
    let axis = call.axis(x, if is_old { 1 } else { -1 })?;
    let along = |call: &mut Call<'_, '_>, x: ValueId, axis| call.emit.add(Op::Softmax { axis, beta: 1.0 }, &[x]);
    if !is_old || shape[axis + 1..].iter().all(|&length| length == 1) {
        return along(call, x, axis);
    }
    let rows = call.emit.reshape(x, &[shape[..axis].iter().product(), shape[axis..].iter().product()])?;
    let y = along(call, rows, 1)?;
    call.emit.reshape(y, &shape)
}

/// Its axes are those of [`softmax`].
pub fn log_softmax(call: &mut Call<'_, '_>) -> Lowered {
    let (x, is_old) = (call.input(0)?, call.opset < 13);
    let axis = call.axis(x, if is_old { 1 } else { -1 })?;
    let axes: Vec<_> = (axis..if is_old { call.emit.rank(x) } else { axis + 1 }).collect();
    let x = call.plain(x)?;
    call.emit.log_softmax(x, &axes)
}
