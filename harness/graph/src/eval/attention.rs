//! Scaled dot-product attention.

use ndarray::{Array1, ArrayD, ArrayView2, s};

use super::{tensor, view};
use crate::{Attention, Tensor, TensorType};

/// How many queries have their scores in memory at once.
const QUERY_BLOCK: usize = 64;

pub fn attend(attention: &Attention, inputs: &[&Tensor], ty: &TensorType) -> Tensor {
    let &Attention { heads, depth, value_depth, scale, .. } = attention;
    let mut y = ArrayD::zeros(ty.shape.clone());
    for (row, head) in ndarray::indices((ty.shape[0], heads)) {
        let key_head = attention.key_head(head);
        let query = channels(inputs[0], row, attention.query.start(head), depth);
        let key = channels(inputs[1], row, attention.key.start(key_head), depth);
        let value = channels(inputs[2], row, attention.value.start(key_head), value_depth);
        for first in (0..query.nrows()).step_by(QUERY_BLOCK) {
            let block = first..query.nrows().min(first + QUERY_BLOCK);
            let mut scores = query.slice(s![block.clone(), ..]).dot(&key.t()) * scale;
            if let Some(bias) = inputs.get(3) {
                scores += &view(bias).slice(s![row % bias.shape()[0], head % bias.shape()[1], block.clone(), ..]);
            }
            for mut scores in scores.rows_mut() {
                let largest = scores.fold(f32::NEG_INFINITY, |largest, &score| largest.max(score));
                let terms: Array1<f64> = scores.mapv(|score| f64::from(score - largest).exp());
                let sum = terms.sum();
                scores.zip_mut_with(&terms, |score, term| *score = (term / sum) as f32);
            }
            y.slice_mut(s![row, block, head * value_depth..(head + 1) * value_depth]).assign(&scores.dot(&value));
        }
    }
    tensor(y)
}

/// One head of one row of the batch, as `[tokens, depth]`.
fn channels(operand: &Tensor, row: usize, start: usize, depth: usize) -> ArrayView2<'_, f32> {
    view(operand).slice_move(s![row, .., start..start + depth])
}
