//! Quantized operators, each lowered as its definition reads: dequantize, compute, quantize.

use icbench_graph::{DType, Element, Quantization, Tensor, ValueId};

use super::{Call, Lowering, dynamic, linear, movement, normalization, unsupported, window};
use crate::Fault;
use crate::lower::{self, Lowered};
use crate::onnx::schema::data_type;
use crate::onnx::tensor::dtype;

/// The quantization of `x` whose scales are input `index` and whose zero points, if any, are the next input.
fn quantization(call: &Call<'_, '_>, x: ValueId, index: usize, axis: i64) -> Result<Quantization, Fault> {
    if call.node.int("block_size")?.unwrap_or(0) != 0 || call.constant(index)?.shape().len() > 1 {
        return unsupported("quantization by blocks");
    }
    if call.node.flag("channels_last", false)? {
        return unsupported("channels_last");
    }
    let mut scales = call.floats(index)?;
    let zeros = call.optional_constant(index + 1)?.map_or(vec![0], |zeros| zeros.to_integers());
    let mut zero_points: Vec<_> = zeros.into_iter().map(|zero| zero as i32).collect();
    match (&scales[..], &zero_points[..]) {
        (&[scale], &[zero]) => return Ok(Quantization::per_tensor(scale, zero)),
        (_, &[zero]) => zero_points = vec![zero; scales.len()],
        (&[scale], _) => scales = vec![scale; zero_points.len()],
        _ => {}
    }
    Ok(Quantization { scales, zero_points, axis: lower::axis(axis, call.emit.rank(x))? })
}

/// The real values of input `index`, which its scales and zero points follow.
fn real_input(call: &mut Call<'_, '_>, index: usize, axis: i64) -> Lowered {
    let x = call.input(index)?;
    let element = Element { dtype: call.emit.element(x).dtype, quant: Some(quantization(call, x, index + 1, axis)?) };
    call.integers.dequantize(&mut call.emit, x, element)
}

/// Quantizes `y` by the scales at input `index`, to the type of their zero points or else to `default`.
fn stored(call: &mut Call<'_, '_>, y: ValueId, index: usize, default: DType) -> Lowered {
    let dtype = call.optional(index + 1).map_or(default, |zeros| call.emit.element(zeros).dtype);
    let quant = quantization(call, y, index, call.node.int("axis")?.unwrap_or(1))?;
    let element = Element { dtype, quant: Some(quant) };
    let has_one_scale = element.per_tensor().is_some();
    let y = call.integers.quantize(&mut call.emit, y, element)?;
    if has_one_scale { Ok(y) } else { call.plain(y) }
}

/// Runs a float operator's lowering on other inputs.
fn with_inputs(call: &mut Call<'_, '_>, inputs: Vec<Option<ValueId>>, lowering: Lowering) -> Lowered {
    let own = std::mem::replace(&mut call.inputs, inputs);
    let y = lowering(call);
    call.inputs = own;
    y
}

pub fn quantize(call: &mut Call<'_, '_>) -> Lowered {
    if !matches!(call.node.int("precision")?, None | Some(0 | data_type::FLOAT)) {
        return unsupported("a precision other than FLOAT");
    }
    let code = call.node.int("output_dtype")?.filter(|&code| code != 0).unwrap_or(data_type::UINT8);
    stored(call, call.input(0)?, 1, dtype(code)?)
}

pub fn dequantize(call: &mut Call<'_, '_>) -> Lowered {
    match dynamic::dequantize(call)? {
        Some(real) => Ok(real),
        None => real_input(call, 0, call.node.int("axis")?.unwrap_or(1)),
    }
}

/// An operator whose inputs are `operands` triples of tensor, scale and zero point, then the output's pair.
pub fn around(call: &mut Call<'_, '_>, operands: usize, lowering: Lowering) -> Lowered {
    let reals = (0..operands).map(|operand| real_input(call, 3 * operand, -1).map(Some)).collect::<Result<_, _>>()?;
    let y = with_inputs(call, reals, lowering)?;
    stored(call, y, 3 * operands, call.emit.element(call.input(0)?).dtype)
}

pub fn mat_mul(call: &mut Call<'_, '_>) -> Lowered {
    if call.constant(1)?.ty().count() != 1 || call.constant(6)?.ty().count() != 1 {
        return unsupported("a scale for each row");
    }
    around(call, 2, linear::mat_mul)
}

pub fn softmax(call: &mut Call<'_, '_>) -> Lowered {
    call.opset = call.node.int("opset")?.unwrap_or(call.opset);
    around(call, 1, normalization::softmax)
}

/// The output's scale and zero point come first.
pub fn concat(call: &mut Call<'_, '_>) -> Lowered {
    let parts = (2..call.inputs.len()).step_by(3).map(|index| real_input(call, index, 1).map(Some));
    let parts = parts.collect::<Result<_, _>>()?;
    let y = with_inputs(call, parts, movement::concat)?;
    stored(call, y, 0, call.emit.element(call.input(2)?).dtype)
}

/// The real values of the bias at input `index`, whose steps are those of a sum of products, times `factor`.
fn real_bias(call: &mut Call<'_, '_>, index: usize, factor: f32) -> Result<Option<ValueId>, Fault> {
    let Some(bias) = call.optional_constant(index)? else { return Ok(None) };
    let (input_scales, weight_scales) = (call.floats(1)?, call.floats(4)?);
    let fits = weight_scales.len() == 1 || bias.shape().last() == Some(&weight_scales.len());
    let (&[input_scale], Some(steps), true) =
        (&input_scales[..], bias.values::<i32>(), fits && !weight_scales.is_empty())
    else {
        return Err(Fault::damaged(format!("a bias of {} does not fit its scales", bias.ty())));
    };
    let real = |(&steps, &scale): (&i32, &f32)| (f64::from(steps) * f64::from(input_scale * scale)) as f32 * factor;
    let values = steps.iter().zip(weight_scales.iter().cycle()).map(real).collect();
    call.computed(Tensor::new(bias.shape(), values)).map(Some)
}

pub fn conv(call: &mut Call<'_, '_>) -> Lowered {
    let inputs = vec![Some(real_input(call, 0, 1)?), Some(real_input(call, 3, 0)?), real_bias(call, 8, 1.0)?];
    let y = with_inputs(call, inputs, window::conv)?;
    stored(call, y, 6, call.emit.element(call.input(0)?).dtype)
}

/// Without an output scale, the result stays in floats.
pub fn gemm(call: &mut Call<'_, '_>) -> Lowered {
    let (axis, alpha) = (i64::from(!call.node.flag("transB", false)?), call.float("alpha", 1.0)?);
    let inputs = vec![Some(real_input(call, 0, 1)?), Some(real_input(call, 3, axis)?), real_bias(call, 6, alpha)?];
    let y = with_inputs(call, inputs, linear::gemm)?;
    if call.optional(7).is_none() { Ok(y) } else { stored(call, y, 7, call.emit.element(call.input(0)?).dtype) }
}
