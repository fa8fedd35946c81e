//! Dynamically quantized layers.

use icbench_graph::{Activation, Conv, DType, Dynamic, Layout, Op, Rounding, Tensor, TensorType, ValueId, Window};

use super::{Emitter, Lowered};
use crate::Fault;

/// Plain `u8`, and the scales that say what they stand for.
pub type Bytes = [ValueId; 2];

impl Emitter<'_> {
    /// Quantizes each of so many runs of the first axis of `x` by its own range.
    pub fn quantize_by_range(&mut self, x: ValueId, runs: usize, symmetric: bool) -> Result<Bytes, Fault> {
        let scales = self.step(Op::Dynamic(Dynamic::Range { runs, symmetric }), &[x], None)?;
        Ok([self.step(Op::Dynamic(Dynamic::Quantize), &[x, scales], None)?, scales])
    }

    /// A convolution with quantized weights and a float bias, to floats or to `i32` sums.
    pub fn dynamic_conv(&mut self, x: Bytes, conv: Conv, dtype: DType) -> Lowered {
        conv.weights.ty().check().map_err(Fault::Damaged)?;
        let quant = conv.weights.ty().element.quant.as_ref().filter(|quant| quant.is_per_tensor() || quant.axis == 0);
        let quant = quant.ok_or_else(|| Fault::unsupported("weights must be quantized whole or by output channel"))?;
        let channels = conv.weights.shape()[0].min(conv.weights.ty().count());
        let factors = (0..channels).map(|channel| quant.at(channel).0).collect();
        self.add_as(Op::Dynamic(Dynamic::Conv { conv, factors }), &x, dtype.into())
    }
}

/// The float bias of a layer that has none. The first axis of `weights` is the output channel.
pub fn float_zeros(weights: &Tensor) -> Tensor {
    Tensor::zeros(TensorType::new(super::zero_bias(weights).shape(), DType::F32))
}

/// The dynamically quantized convolution that multiplies each pixel by `weights` of `[n, k]`.
pub fn pointwise(weights: Tensor) -> Result<Conv, Fault> {
    let &[outputs, depth] = weights.shape() else {
        return Err(Fault::damaged(format!("weights {:?} are not a matrix", weights.shape())));
    };
    Ok(Conv {
        bias: float_zeros(&weights).into(),
        weights: weights.reshaped([outputs, 1, 1, depth]).into(),
        window: Window::new([1, 1], [1, 1]),
        groups: 1,
        layout: Layout::Nhwc,
        activation: Activation::Identity,
        rounding: Rounding::Float,
    })
}
