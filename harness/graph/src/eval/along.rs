//! Operators that work along an axis.

use ndarray::{ArrayD, ArrayViewD, Axis};

use super::{integers, tensor, view};
use crate::quant::{MeanParams, SoftmaxParams};
use crate::{DType, Rounding, Tap, Tensor, TensorType};

/// Replaces each lane along `axis` by the `length` values that `function` makes of it.
fn map_lanes<T: Copy, U: Copy + Default>(
    x: ArrayViewD<T>,
    axis: usize,
    length: usize,
    function: &dyn Fn(&[T]) -> Vec<U>,
) -> ArrayD<U> {
    let mut shape = x.shape().to_vec();
    shape[axis] = length;
    let mut y = ArrayD::default(shape);
    for (from, to) in x.lanes(Axis(axis)).into_iter().zip(y.lanes_mut(Axis(axis))) {
        to.into_iter().zip(function(&from.to_vec())).for_each(|(slot, value)| *slot = value);
    }
    y
}

fn map_float_lanes(x: &Tensor, axis: usize, function: &dyn Fn(&[f32]) -> Vec<f32>) -> Tensor {
    tensor(map_lanes(view(x), axis, x.shape()[axis], function))
}

fn sum_of_squares(values: &[f32]) -> f64 {
    values.iter().map(|&x| f64::from(x) * f64::from(x)).sum()
}

pub fn mean(x: &Tensor, axes: &[usize], rounding: Rounding, ty: &TensorType) -> Tensor {
    let count = x.ty().count() / ty.count();
    let float = ty.dtype() == DType::F32;
    let terms = if float { view(x).mapv(f64::from) } else { integers(x).mapv(|stored| stored as f64) };
    let sums = axes.iter().rev().fold(terms, |sums, &axis| sums.sum_axis(Axis(axis)));
    if float {
        return Tensor::new(ty.shape.clone(), sums.iter().map(|sum| (sum / count as f64) as f32).collect());
    }
    let params = MeanParams::new(count, rounding, &x.ty().element, &ty.element);
    Tensor::from_integers(ty, sums.iter().map(|&sum| params.apply(sum as i64 as i32).into()))
}

pub fn lrn(x: &Tensor, axis: usize, [before, after]: [usize; 2], alpha: f32, beta: f32, bias: f32) -> Tensor {
    map_float_lanes(x, axis, &|lane| {
        let normalised = |(index, x): (usize, &f32)| {
            let near = &lane[index.saturating_sub(before)..=index.saturating_add(after).min(lane.len() - 1)];
            x / (bias + alpha * sum_of_squares(near) as f32).powf(beta)
        };
        lane.iter().enumerate().map(normalised).collect()
    })
}

pub fn l2_normalize(x: &Tensor, axis: usize, epsilon: f32) -> Tensor {
    map_float_lanes(x, axis, &|lane| {
        let norm = (sum_of_squares(lane).sqrt() as f32).max(epsilon);
        lane.iter().map(|x| x / norm).collect()
    })
}

pub fn softmax(x: &Tensor, axis: usize, beta: f32, ty: &TensorType) -> Tensor {
    if ty.dtype() == DType::F32 {
        return map_float_lanes(x, axis, &|lane| {
            let exponents = lane.iter().map(|&x| f64::from(x) * f64::from(beta));
            let largest = exponents.clone().fold(f64::NEG_INFINITY, f64::max);
            let terms: Vec<f64> = exponents.map(|exponent| (exponent - largest).exp()).collect();
            let sum: f64 = terms.iter().sum();
            terms.iter().map(|term| (term / sum) as f32).collect()
        });
    }
    let params = SoftmaxParams::new(ty.shape[axis], beta, &x.ty().element, &ty.element);
    let stored = map_lanes(integers(x).view(), axis, ty.shape[axis], &|lane| {
        let largest = lane.iter().fold(i64::MIN, |largest, &x| largest.max(x));
        let distances = lane.iter().map(|x| (largest - x) as usize);
        let sum = distances.clone().map(|below| params.terms[below]).fold(0, u32::wrapping_add);
        distances.map(|below| i64::from(params.apply(below, sum))).collect()
    });
    Tensor::from_integers(ty, stored)
}

pub fn arg_max(x: &Tensor, axis: usize, last_on_tie: bool, ty: &TensorType) -> Tensor {
    fn position<T: PartialOrd>(lane: &[T], last_on_tie: bool) -> Vec<i64> {
        let beats = |index: usize, best: usize| lane[index] > lane[best] || (last_on_tie && lane[index] == lane[best]);
        vec![(1..lane.len()).fold(0, |best, index| if beats(index, best) { index } else { best }) as i64]
    }
    let indices = match x.ty().dtype() {
        DType::F32 => map_lanes(view(x), axis, 1, &|lane| position(lane, last_on_tie)),
        _ => map_lanes(integers(x).view(), axis, 1, &|lane| position(lane, last_on_tie)),
    };
    Tensor::from_integers(ty, indices)
}

pub fn interpolate(x: &Tensor, axis: usize, taps: &[Tap]) -> Tensor {
    tensor(map_lanes(view(x), axis, taps.len(), &|lane| {
        taps.iter().map(|tap| lane[tap.low] * (1.0 - tap.weight) + lane[tap.high] * tap.weight).collect()
    }))
}
