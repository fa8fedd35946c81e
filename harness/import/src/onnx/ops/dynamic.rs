//! Dynamic quantization, and the products of integers that follow it.

use icbench_graph::{BinaryKind, Conv, DType, Dynamic, Op, Quantization, Tensor, ValueId, quant};

use super::{Call, linear, unsupported, window};
use crate::Fault;
use crate::lower::{Bytes, Lowered, Span, float_zeros, pointwise};
use crate::onnx::integer::{SCALE, ZERO_POINT, scales_behind};

/// One range covers the whole tensor, and so all images of a batch.
pub fn quantize(call: &mut Call<'_, '_>) -> Lowered {
    let [bytes, scales] = call.emit.quantize_by_range(call.input(0)?, 1, false)?;
    let scale = scalar(call, scales, SCALE)?;
    let zero_point = scalar(call, scales, ZERO_POINT)?;
    call.later_outputs = vec![scale, call.emit.step(Op::Cast, &[zero_point], Some(DType::U8.into()))?];
    Ok(bytes)
}

/// `DequantizeLinear` with the scale and zero point that `DynamicQuantizeLinear` found, if it has those.
pub fn dequantize(call: &mut Call<'_, '_>) -> Result<Option<ValueId>, Fault> {
    let behind = |index, column| scales_behind(call.emit.graph, call.optional(index)?, column);
    let Some(scales) = behind(1, SCALE).filter(|&scales| behind(2, ZERO_POINT) == Some(scales)) else {
        return Ok(None);
    };
    let bytes = call.plain(call.input(0)?)?;
    call.emit.add(Op::Dynamic(Dynamic::Dequantize), &[bytes, scales]).map(Some)
}

/// The integers `x` as unsigned bytes. A `zero_point` that is a constant comes with the scale 1.
fn operand(call: &mut Call<'_, '_>, x: ValueId, zero_point: Option<ValueId>) -> Result<Bytes, Fault> {
    let mut bytes = call.plain(x)?;
    if let Some(scales) = zero_point.and_then(|id| scales_behind(call.emit.graph, id, ZERO_POINT)) {
        return Ok([bytes, scales]);
    }
    let [zero_point] = zero_points(call, zero_point)?[..] else {
        return unsupported("a zero point for each row, or for each column of a computed matrix,");
    };
    let dtype = call.emit.element(x).dtype;
    let (lowest, _) = dtype.byte_range().ok_or_else(|| Fault::damaged(format!("it cannot multiply {dtype}")))?;
    if dtype == DType::I8 {
        let table = quant::table_of(dtype, |stored| stored - lowest);
        bytes = call.emit.step(Op::Lookup { table }, &[bytes], Some(DType::U8.into()))?;
    }
    Ok([bytes, call.emit.constant(Tensor::new([1, 2], vec![1.0, zero_point as f32 - lowest as f32]))?])
}

fn zero_points(call: &Call<'_, '_>, id: Option<ValueId>) -> Result<Vec<i32>, Fault> {
    let Some(id) = id else { return Ok(vec![0]) };
    Ok(call.known(id)?.to_integers().into_iter().map(|zero| zero as i32).collect())
}

/// Weights whose first axis is the output channel, with their zero points and the scale 1.
fn with_zero_points(call: &Call<'_, '_>, weights: &Tensor, id: Option<ValueId>) -> Result<Tensor, Fault> {
    let zero_points = zero_points(call, id)?;
    let quant = Quantization { scales: vec![1.0; zero_points.len()], zero_points, axis: 0 };
    Ok(weights.clone().with_quant(Some(quant)))
}

pub fn conv_integer(call: &mut Call<'_, '_>) -> Lowered {
    let (image, conv) = window::convolution(call, None)?;
    let weights = with_zero_points(call, &conv.weights, call.optional(3))?;
    let conv = Conv { bias: float_zeros(&weights).into(), weights: weights.into(), ..conv };
    let bytes = operand(call, image, call.optional(2))?;
    let sums = call.emit.dynamic_conv(bytes, conv, DType::I32)?;
    window::like_input(call, sums)
}

pub fn mat_mul_integer(call: &mut Call<'_, '_>) -> Lowered {
    let left = operand(call, call.input(0)?, call.optional(2))?;
    sums(call, left, call.optional(3))
}

/// The product of `left` and input 1, in `i32`.
fn sums(call: &mut Call<'_, '_>, [a, a_scales]: Bytes, zero_point: Option<ValueId>) -> Lowered {
    let b = call.input(1)?;
    let Some(matrix) = call.emit.graph.constant(b).filter(|matrix| matrix.shape().len() == 2) else {
        let [b, b_scales] = operand(call, b, zero_point)?;
        return linear::stacked_product(call, a, b, |emit, [a, b]| {
            emit.add_as(Op::Dynamic(Dynamic::MatMul), &[a, a_scales, b, b_scales], DType::I32.into())
        });
    };
    let conv = pointwise(with_zero_points(call, &matrix.transposed(&[1, 0]), zero_point)?)?;
    let mut shape = call.emit.shape(a);
    let depth = shape.pop().ok_or_else(|| Fault::damaged("a scalar is not a matrix"))?;
    let images = shape.first().copied().unwrap_or(1);
    let pixels = call.emit.reshape(a, &[images, 1, shape.iter().skip(1).product(), depth])?;
    shape.push(conv.weights.shape()[0]);
    let sums = call.emit.dynamic_conv([pixels, a_scales], conv, DType::I32)?;
    call.emit.reshape(sums, &shape)
}

/// ONNX Runtime's fusion of `MatMulInteger` with the scaling and the bias after it.
pub fn mat_mul_to_float(call: &mut Call<'_, '_>) -> Lowered {
    let left = operand(call, call.input(0)?, call.optional(4))?;
    let sums = sums(call, left, call.optional(5))?;
    scaled(call, sums, [call.input(2)?, call.input(3)?], call.optional(6))
}

/// The same with `DynamicQuantizeLinear` before it.
pub fn quantize_and_multiply(call: &mut Call<'_, '_>) -> Lowered {
    let [bytes, scales] = call.emit.quantize_by_range(call.input(0)?, 1, false)?;
    let sums = sums(call, [bytes, scales], call.optional(3))?;
    let scale = scalar(call, scales, SCALE)?;
    scaled(call, sums, [scale, call.input(2)?], call.optional(4))
}

fn scaled(call: &mut Call<'_, '_>, sums: ValueId, [left, right]: [ValueId; 2], bias: Option<ValueId>) -> Lowered {
    let sums = call.emit.float(sums)?;
    let scale = call.emit.binary(BinaryKind::Mul, left, right)?;
    let product = match call.integers.scaled_sums(&mut call.emit, sums, scale)? {
        Some(product) => product,
        None => call.emit.binary(BinaryKind::Mul, sums, scale)?,
    };
    bias.map_or(Ok(product), |bias| call.emit.binary(BinaryKind::Add, product, bias))
}

fn scalar(call: &mut Call<'_, '_>, scales: ValueId, column: usize) -> Lowered {
    let entry = call.emit.slice(scales, &[Span::run(0, 1), Span::run(column, 1)])?;
    call.emit.reshape(entry, &[])
}
