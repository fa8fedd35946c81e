//! Normalisations and softmax.

use icbench_graph::BinaryKind::{Add, Div, Mul, Sub};
use icbench_graph::{Activation, Op, Rounding, Tensor, ValueId};

use super::{Call, missing, window};
use crate::Fault;
use crate::lower::Lowered;

const DEFAULT_EPSILON: f32 = 1e-5;

pub fn batch(call: &mut Call<'_, '_>) -> Lowered {
    if call.node.flag("training_mode", false)? || call.node.outputs.iter().skip(1).any(|name| !name.is_empty()) {
        // PyTorch exports weight standardisation this way.
        let axes = (0..call.emit.rank(call.input(0)?)).filter(|&axis| axis != 1).collect();
        return standardized_channels(call, axes);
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

pub fn instance(call: &mut Call<'_, '_>) -> Lowered {
    standardized_channels(call, (2..call.emit.rank(call.input(0)?)).collect())
}

/// Standardizes, then applies inputs 1 and 2 as each channel's scale and shift.
fn standardized_channels(call: &mut Call<'_, '_>, axes: Vec<usize>) -> Lowered {
    let [standard, ..] = standardized(call, axes)?;
    call.emit.add(Op::ScaleShift { axis: 1, scale: call.floats(1)?, shift: call.floats(2)? }, &[standard])
}

pub fn layer(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let [standard, mean, deviation] = standardized(call, (call.axis(x, -1)?..call.emit.rank(x)).collect())?;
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
