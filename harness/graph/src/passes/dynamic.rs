//! Dynamically quantized convolutions, for a back end that multiplies them as floats.

use std::sync::Arc;

use super::rewriter::Rewriter;
use crate::{Conv, Dynamic, GraphError, Node, Op, Quantization, Tensor, ValueId};

/// Adds a float convolution of dequantized bytes by dequantized weights, in the place of a [`Dynamic::Conv`].
///
/// The input is still rounded to its steps, so the result is the node's but for the rounding of float sums.
pub fn dynamic_conv_in_floats(rewriter: &mut Rewriter, node: &Node) -> Result<ValueId, GraphError> {
    let Op::Dynamic(Dynamic::Conv { conv, factors }) = &node.op else {
        return Err(GraphError::invalid(&node.name, "it is no dynamically quantized convolution"));
    };
    let stored = conv.weights.ty().element.quant.as_ref();
    let zero_points = (0..factors.len()).map(|channel| stored.map_or(0, |quant| quant.at(channel).1)).collect();
    let quant = Quantization { scales: factors.clone(), zero_points, axis: 0 };
    let weights = Tensor::clone(&conv.weights).with_quant(Some(quant)).to_real();
    let conv = Conv { weights: Arc::new(Tensor::new(conv.weights.shape(), weights)), ..conv.clone() };
    let inputs = rewriter.inputs_of(node)?;
    let real = rewriter.new.add(&node.name, Op::Dynamic(Dynamic::Dequantize), &inputs[..2])?;
    rewriter.copy_with(node, Op::Conv(conv), &[&[real], &inputs[2..]].concat())
}
