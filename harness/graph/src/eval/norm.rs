//! Layer and group normalisation.

use ndarray::{ArrayViewMut, Axis, Dimension};

use super::elementwise::scale_shift;
use super::{tensor, view};
use crate::{Norm, Tensor};

/// Gives `values` a mean of zero and a variance of one.
fn standardise(mut values: ArrayViewMut<f32, impl Dimension>, epsilon: f32) {
    let count = values.len() as f64;
    let mean = values.fold(0.0, |sum, &x| sum + f64::from(x)) / count;
    let variance = values.fold(0.0, |sum, &x| sum + (f64::from(x) - mean).powi(2)) / count;
    let deviation = (variance + f64::from(epsilon)).sqrt();
    values.mapv_inplace(|x| ((f64::from(x) - mean) / deviation) as f32);
}

pub fn layer(x: &Tensor, norm: &Norm) -> Tensor {
    let mut y = view(x).to_owned();
    y.lanes_mut(Axis(norm.axis)).into_iter().for_each(|lane| standardise(lane, norm.epsilon));
    scale_shift(&tensor(y), norm.axis, &norm.scale, &norm.shift)
}

pub fn group(x: &Tensor, groups: usize, norm: &Norm) -> Tensor {
    let mut y = view(x).to_owned();
    for mut image in y.outer_iter_mut() {
        let runs = image.axis_chunks_iter_mut(Axis(norm.axis - 1), norm.scale.len() / groups);
        runs.for_each(|run| standardise(run, norm.epsilon));
    }
    scale_shift(&tensor(y), norm.axis, &norm.scale, &norm.shift)
}
