//! The float operators that ONNX Runtime's optimizer fuses in a transformer, each lowered as the nodes that it replaced.

use icbench_graph::{Activation, BinaryKind};

use super::{Call, linear, normalization, unsupported};
use crate::lower::Lowered;

pub fn bias_gelu(call: &mut Call<'_, '_>) -> Lowered {
    let sum = call.emit.binary(BinaryKind::Add, call.input(0)?, call.input(1)?)?;
    call.emit.activate(sum, Activation::Gelu)
}

/// The inputs are two terms, the norm's scale and shift, and a third term.
pub fn skip_layer_norm(call: &mut Call<'_, '_>) -> Lowered {
    let x = call.input(0)?;
    let biased = call.optional(4).map_or(Ok(x), |bias| call.emit.binary(BinaryKind::Add, x, bias))?;
    let sum = call.emit.binary(BinaryKind::Add, biased, call.input(1)?)?;
    call.inputs = vec![Some(sum), call.optional(2), call.optional(3)];
    normalization::layer(call)
}

pub fn mat_mul(call: &mut Call<'_, '_>) -> Lowered {
    if call.node.flag("transBatchA", false)? || call.node.flag("transBatchB", false)? {
        return unsupported("a transposed batch axis");
    }
    let a = linear::transposed_if(call, call.node.flag("transA", false)?, call.input(0)?)?;
    let b = linear::transposed_if(call, call.node.flag("transB", false)?, call.input(1)?)?;
    let product = linear::matrix_product(call, a, b)?;
    linear::scaled(call, product, call.float("alpha", 1.0)?)
}
