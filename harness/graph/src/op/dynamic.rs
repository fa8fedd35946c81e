//! The operators of dynamic quantization, whose scales are found while the model runs.

use super::Conv;

/// A step of dynamic quantization.
///
/// Its quantized tensors are plain `u8`, and each is followed among a node's inputs by its *scales*: `f32` of
/// `[runs, 2]`, with a scale and a zero point for each of so many equal runs of the tensor's first axis.
#[derive(Debug, Clone, PartialEq)]
pub enum Dynamic {
    /// The scales with which bytes cover each run of the floats. See [`crate::quant::Range`].
    Range { runs: usize, symmetric: bool },
    /// Floats and scales to bytes, as [`crate::Op::Quantize`] under [`crate::Rounding::Float`].
    Quantize,
    /// Bytes and their scales to floats.
    Dequantize,
    /// Bytes, their scales and perhaps a residual to `activation(sum * (scale * factor) + bias + residual)`.
    ///
    /// The sum is that of [`crate::quant::ConvParams`], without a bias. The weights are 8-bit and the bias is `f32`.
    /// An `i32` output is the sum alone.
    Conv {
        conv: Conv,
        /// One for each output channel, in the place of the weights' scales. Unlike those they may have any sign.
        factors: Vec<f32>,
    },
    /// Two operands of [`crate::Op::MatMul`], each with its scales, to the sums times both scales.
    ///
    /// A run of the second operand has whole matrices. An `i32` output is the sum alone.
    MatMul,
}

impl Dynamic {
    /// Whether the input at `position` holds scales.
    pub fn is_scales(position: usize) -> bool {
        position % 2 == 1
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Range { .. } => "DynamicRange",
            Self::Quantize => "DynamicQuantize",
            Self::Dequantize => "DynamicDequantize",
            Self::Conv { conv, .. } if conv.is_depthwise() => "DynamicDepthwiseConv",
            Self::Conv { .. } => "DynamicConv",
            Self::MatMul => "DynamicMatMul",
        }
    }
}
