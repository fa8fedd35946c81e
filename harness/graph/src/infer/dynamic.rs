//! The types of dynamic quantization.

use super::{element, require, shape};
use crate::{Activation, DType, Dynamic, Element, TensorType};

pub fn infer(op: &Dynamic, inputs: &[&TensorType], asked: Option<Element>) -> Result<TensorType, String> {
    let x = inputs[0];
    let stored = if matches!(op, Dynamic::Range { .. } | Dynamic::Quantize) { DType::F32 } else { DType::U8 };
    require!(x.element == stored.into(), "its input must be plain {stored}, but is {x}");
    if let Some(scales) = inputs.get(1) {
        runs_of(scales, x)?;
    }
    let own = if *op == Dynamic::Quantize { DType::U8 } else { DType::F32 };
    let element = asked.unwrap_or(own.into());
    let gives_sums = element == DType::I32.into() && matches!(op, Dynamic::Conv { .. } | Dynamic::MatMul);
    require!(element == own.into() || gives_sums, "it cannot give {}", element.dtype);
    let shape = match op {
        Dynamic::Range { runs, .. } => {
            check_runs(*runs, x)?;
            vec![*runs, 2]
        }
        Dynamic::Quantize | Dynamic::Dequantize => x.shape.clone(),
        Dynamic::Conv { conv, factors } => {
            let residual = inputs.get(2).copied();
            let shape = shape::convolution(conv, &Vec::from_iter([x].into_iter().chain(residual)))?;
            require!(element::has_byte_weights(conv)?, "its weights must be quantized to 8 bits");
            require!(conv.bias.ty().dtype() == DType::F32, "its bias must be float32");
            require!(conv.bias.shape() == [factors.len()], "{} factors do not fit its channels", factors.len());
            require!(residual.is_none_or(|ty| ty.dtype() == DType::F32), "its residual must be float32");
            let is_bare = residual.is_none() && conv.activation == Activation::Identity;
            require!(is_bare || !gives_sums, "integer sums take no residual and no activation");
            shape
        }
        Dynamic::MatMul => {
            let right = inputs[2];
            require!(right.element == DType::U8.into(), "its input must be plain uint8, but is {right}");
            let runs = runs_of(inputs[3], right)?;
            require!(runs == 1 || right.shape.len() > 2, "{runs} runs would cut the matrix {right}");
            shape::matrix_product(&x.shape, &right.shape)?
        }
    };
    Ok(TensorType { shape, element })
}

/// How many runs of `x` have their `scales`.
fn runs_of(scales: &TensorType, x: &TensorType) -> Result<usize, String> {
    let (&[runs, 2], DType::F32) = (&scales.shape[..], scales.dtype()) else {
        return Err(format!("{scales} is no list of scales and zero points"));
    };
    check_runs(runs, x).map(|()| runs)
}

fn check_runs(runs: usize, x: &TensorType) -> Result<(), String> {
    require!(x.shape.first().unwrap_or(&1).is_multiple_of(runs), "the first axis of {x} has no {runs} equal runs");
    Ok(())
}
