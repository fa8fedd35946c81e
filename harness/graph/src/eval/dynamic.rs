//! Dynamic quantization.

use super::conv::{integer_product, integer_sums};
use super::movement::broadcast;
use crate::quant::{Quantizer, Range};
use crate::{Conv, DType, Dynamic, Tensor, TensorType};

pub fn evaluate(op: &Dynamic, inputs: &[&Tensor], ty: &TensorType) -> Tensor {
    let x = inputs[0];
    match op {
        Dynamic::Range { runs, symmetric } => {
            let values = x.values::<f32>().expect("floats");
            let scales = values.chunks(values.len() / runs).flat_map(|run| Range::of(run).scales(*symmetric));
            Tensor::new(ty.shape.clone(), scales.collect())
        }
        Dynamic::Quantize => {
            let values = x.values::<f32>().expect("floats").iter().zip(quantizers(inputs[1], ty.count()));
            Tensor::new(x.shape(), values.map(|(&x, quantizer)| quantizer.apply(x) as u8).collect())
        }
        Dynamic::Dequantize => {
            let steps = steps(x, inputs[1]).into_iter().zip(quantizers(inputs[1], ty.count()));
            Tensor::new(x.shape(), steps.map(|(steps, quantizer)| steps as f32 * quantizer.scale).collect())
        }
        Dynamic::Conv { conv, factors } => convolve(conv, factors, inputs, ty),
        Dynamic::MatMul => multiply(inputs, ty),
    }
}

/// The quantizer of each of the `count` elements of a tensor.
fn quantizers(scales: &Tensor, count: usize) -> impl Iterator<Item = Quantizer> {
    let (runs, _) = scales.values::<f32>().expect("floats").as_chunks();
    runs.iter().flat_map(move |&run| std::iter::repeat_n(Quantizer::dynamic(run), count / runs.len()))
}

/// Each byte less its zero point.
fn steps(x: &Tensor, scales: &Tensor) -> Vec<f64> {
    let bytes = x.bytes().iter().zip(quantizers(scales, x.ty().count()));
    bytes.map(|(&byte, quantizer)| (i32::from(byte) - quantizer.zero_point).into()).collect()
}

fn convolve(conv: &Conv, factors: &[f32], inputs: &[&Tensor], ty: &TensorType) -> Tensor {
    let sums = integer_sums(conv, inputs[0].shape(), steps(inputs[0], inputs[1]), &ty.shape);
    if ty.dtype() == DType::I32 {
        return sums;
    }
    let bias = conv.bias.values::<f32>().expect("floats");
    let residual = inputs.get(2).and_then(|residual| residual.values::<f32>());
    let terms = quantizers(inputs[1], ty.count()).zip(ty.indices_along(conv.layout.channel_axis()));
    let values = sums.to_real().into_iter().zip(terms).enumerate().map(|(index, (sum, (quantizer, channel)))| {
        let real = sum * (quantizer.scale * factors[channel]) + bias[channel];
        conv.activation.apply(real + residual.map_or(0.0, |residual| residual[index]))
    });
    Tensor::new(ty.shape.clone(), values.collect())
}

fn multiply(inputs: &[&Tensor], ty: &TensorType) -> Tensor {
    let [left, right] = [0, 2].map(|side| super::array(inputs[side].shape(), steps(inputs[side], inputs[side + 1])));
    let sums = integer_product(left.view(), right.view(), &ty.shape);
    if ty.dtype() == DType::I32 {
        return Tensor::new(ty.shape.clone(), sums);
    }
    let [left, right] = [0, 2].map(|side| {
        // The left operand has a scale for each row, and the right one for each matrix.
        let mut shape = inputs[side].shape().to_vec();
        shape.iter_mut().rev().take(1 + side / 2).for_each(|length| *length = 1);
        let scales = quantizers(inputs[side + 1], shape.iter().product()).map(|quantizer| quantizer.scale).collect();
        broadcast(&Tensor::new(shape, scales), &ty.shape).to_real()
    });
    let values = sums.into_iter().zip(left).zip(right).map(|((sum, left), right)| sum as f32 * (left * right));
    Tensor::new(ty.shape.clone(), values.collect())
}
