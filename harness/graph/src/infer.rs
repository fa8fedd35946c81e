//! Checks a node against its inputs and works out its output. Back ends rely on every check made here.

mod dynamic;
mod element;
mod shape;

use crate::{Dynamic, Element, Op, TensorType};

/// Returns early with a formatted reason unless the condition holds.
macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        match $condition {
            true => {}
            false => return Err(format!($($reason)+)),
        }
    };
}
use require;

/// The type of the output of `op`. `element` is the element type asked for, if any.
pub fn output_type(op: &Op, inputs: &[&TensorType], element: Option<Element>) -> Result<TensorType, String> {
    let arity = match op {
        Op::Conv(_) => 1..=2,
        Op::Binary { .. } | Op::MatMul | Op::QuantizedMatMul { .. } => 2..=2,
        Op::Dynamic(Dynamic::Quantize | Dynamic::Dequantize) => 2..=2,
        Op::Dynamic(Dynamic::Conv { .. }) => 2..=3,
        Op::Dynamic(Dynamic::MatMul) => 4..=4,
        Op::Attention(_) => 3..=4,
        Op::Concat { .. } => 1..=usize::MAX,
        _ => 1..=1,
    };
    require!(arity.contains(&inputs.len()), "it cannot take {} inputs", inputs.len());
    require!(inputs.iter().all(|input| input.count() > 0), "an input is empty");
    let ty = match op {
        Op::Dynamic(op) => dynamic::infer(op, inputs, element)?,
        _ => TensorType { shape: shape::infer(op, inputs)?, element: element::infer(op, inputs, element)? },
    };
    ty.check()?;
    require!(ty.count() > 0, "its output {ty} is empty");
    Ok(ty)
}
