//! The integer form of a convolution whose weights were quantized.

use std::sync::Arc;

use icbench_graph::quant::Quantizer;
use icbench_graph::{Activation, Conv, DType, Element, Quantization, Tensor, TensorType};

use super::ROUNDING;

/// The steps that a bias is given when it has too many. That leaves as many again for the products.
const LARGE_BIAS: f64 = (1 << 30) as f64;

/// One output channel in integers.
struct Channel {
    quantizer: Quantizer,
    weights: Vec<i64>,
    /// In steps of the sum.
    bias: f64,
}

impl Channel {
    fn new(filter: &[f32], bias: f32, input_scale: f32, quantizer: Quantizer) -> Self {
        let weights = filter.iter().map(|&weight| quantizer.apply(weight).into()).collect();
        let step = f64::from(input_scale * quantizer.scale);
        let bias = if bias == 0.0 { 0.0 } else { (f64::from(bias) / step).round_ties_even() };
        Self { quantizer, weights, bias }
    }

    /// The largest bias with which no input can overflow the sum.
    fn room(&self) -> f64 {
        let zero_point = i64::from(self.quantizer.zero_point);
        let reach: i64 = self.weights.iter().map(|weight| 255 * (weight - zero_point).abs()).sum();
        (i64::from(i32::MAX) - reach).max(0) as f64
    }

    fn fits(&self) -> bool {
        self.bias.abs() <= self.room()
    }

    /// The channel with the file's own weights, or with coarser ones if its bias leaves the sum no room.
    ///
    /// Quantizers give a filter that is nearly empty a tiny scale, and so a bias of 31 bits. Rounding each weight
    /// again then moves a product by 2^-23 of that bias at most, which is the precision of a float.
    fn fitted(filter: &[f32], bias: f32, input_scale: f32, quantizer: Quantizer) -> Option<Self> {
        let own = Self::new(filter, bias, input_scale, quantizer);
        if own.fits() {
            return Some(own);
        }
        let scale = (f64::from(bias).abs() / f64::from(input_scale) / LARGE_BIAS) as f32;
        let is_coarser = scale.is_finite() && scale > quantizer.scale;
        is_coarser.then(|| Self::new(filter, bias, input_scale, Quantizer { scale, ..quantizer })).filter(Self::fits)
    }
}

/// Recovers the stored `weights`, and counts the bias in steps of the sum. `None` if a sum could then overflow.
pub fn integer_conv(conv: &Conv, input: &Element, weights: &Element, clamp: Activation) -> Option<Conv> {
    let (input_scale, _) = input.per_tensor()?;
    let biases = conv.bias.values::<f32>()?;
    let filters = conv.weights.values::<f32>()?.chunks(conv.weights.ty().count() / biases.len());
    let mut stored = Vec::new();
    let mut bias_steps = Vec::new();
    let mut quant = Quantization { scales: Vec::new(), zero_points: Vec::new(), axis: 0 };
    for (index, (filter, &bias)) in filters.zip(biases).enumerate() {
        let channel = Channel::fitted(filter, bias, input_scale, Quantizer::of(weights, index, ROUNDING))?;
        stored.extend(channel.weights);
        bias_steps.push(channel.bias as i64);
        quant.scales.push(channel.quantizer.scale);
        quant.zero_points.push(channel.quantizer.zero_point);
    }
    let own = weights.quant.as_ref()?;
    let keeps_scales = quant.scales.iter().enumerate().all(|(index, &scale)| scale == own.at(index).0);
    let element = if keeps_scales { weights.clone() } else { Element { dtype: weights.dtype, quant: Some(quant) } };
    Some(Conv {
        weights: Arc::new(Tensor::from_integers(&TensorType::new(conv.weights.shape(), element), stored)),
        bias: Arc::new(Tensor::from_integers(&TensorType::new(conv.bias.shape(), DType::I32), bias_steps)),
        activation: clamp,
        ..conv.clone()
    })
}
