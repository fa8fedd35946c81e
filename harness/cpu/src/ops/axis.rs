//! Operators that work along one axis.

use std::iter::{Copied, StepBy};
use std::slice::{Iter, IterMut};

use bytemuck::Pod;
use icbench_graph::quant::SoftmaxParams;
use icbench_graph::{DType, Tap};

use super::{PlacedNode, stored, with_type};
use crate::kernels::math::LEAST_EXPONENT;
use crate::kernels::reduce::Softmax;
use crate::program::Task;

/// The elements of a tensor along an axis, at one index of all the others.
type Lane<'a, T> = Copied<StepBy<Iter<'a, T>>>;
type Slots<'a, U> = StepBy<IterMut<'a, U>>;

fn map_lanes<T: Pod, U: Pod>(
    node: &PlacedNode,
    axis: usize,
    work: impl Fn(Lane<T>, Slots<U>) + Send + Sync + 'static,
) -> Vec<Task> {
    let [outer, _, inner] = node.around(axis);
    node.map_rows(outer, move |x: &[T], y: &mut [U]| {
        for first in 0..inner {
            work(x[first..].iter().step_by(inner).copied(), y[first..].iter_mut().step_by(inner));
        }
    })
}

pub fn lrn(node: &PlacedNode, axis: usize, [before, after]: [usize; 2], alpha: f32, beta: f32, bias: f32) -> Vec<Task> {
    map_lanes(node, axis, move |x: Lane<f32>, y| {
        for (index, (y, centre)) in y.zip(x.clone()).enumerate() {
            let near = x.clone().take((index + 1).saturating_add(after)).skip(index.saturating_sub(before));
            *y = centre / (bias + alpha * near.map(|x| x.powi(2)).sum::<f32>()).powf(beta);
        }
    })
}

pub fn l2_normalize(node: &PlacedNode, axis: usize, epsilon: f32) -> Vec<Task> {
    map_lanes(node, axis, move |x: Lane<f32>, y| {
        let norm = (x.clone().map(|x| f64::from(x).powi(2)).sum::<f64>().sqrt() as f32).max(epsilon);
        y.zip(x).for_each(|(y, x)| *y = x / norm);
    })
}

pub fn interpolate(node: &PlacedNode, axis: usize, taps: Vec<Tap>) -> Vec<Task> {
    let [outer, _, inner] = node.around(axis);
    node.map_rows(outer, move |x: &[f32], y: &mut [f32]| {
        for (y, tap) in y.chunks_mut(inner).zip(&taps) {
            let ends = x[tap.low * inner..].iter().zip(&x[tap.high * inner..]);
            y.iter_mut().zip(ends).for_each(|(y, (low, high))| *y = low * (1.0 - tap.weight) + high * tap.weight);
        }
    })
}

pub fn arg_max(node: &PlacedNode, axis: usize, last_on_tie: bool) -> Vec<Task> {
    fn position<T: Copy + PartialOrd>(x: &Lane<T>, last_on_tie: bool) -> usize {
        let beats = |value: T, best: T| value > best || (last_on_tie && value == best);
        let best = x.clone().enumerate().reduce(|best, next| if beats(next.1, best.1) { next } else { best });
        best.map_or(0, |(index, _)| index)
    }
    with_type!(node.input().ty.dtype(), T => match node.output.ty.dtype() {
        DType::I64 => map_lanes(node, axis, move |x: Lane<T>, y| y.for_each(|y| *y = position(&x, last_on_tie) as i64)),
        _ => map_lanes(node, axis, move |x: Lane<T>, y| y.for_each(|y| *y = position(&x, last_on_tie) as i32)),
    })
}

pub fn softmax(node: &PlacedNode, axis: usize, beta: f32) -> Vec<Task> {
    let ([outer, length, inner], isa, input) = (node.around(axis), node.isa, &node.input().ty);
    if input.dtype() != DType::F32 {
        let params = SoftmaxParams::new(length, beta, &input.element, &node.output.ty.element);
        let signed = input.dtype() == DType::I8;
        return map_lanes(node, axis, move |x: Lane<u8>, y| {
            let largest = x.clone().map(|x| stored(x, signed)).max().unwrap_or(0);
            let distances = || x.clone().map(|x| (largest - stored(x, signed)) as usize);
            let sum = distances().map(|below| params.terms[below]).fold(0, u32::wrapping_add);
            y.zip(distances()).for_each(|(y, below)| *y = params.apply(below, sum) as u8);
        });
    }
    if inner == 1 {
        // It reads each element three times.
        return node.fill_rows(outer, 3 * input.count(), move |rows, x: &[f32], y: &mut [f32]| {
            let args = Softmax {
                input: x[rows.start * length..rows.end * length].as_ptr(),
                out: y.as_mut_ptr(),
                rows: rows.len(),
                columns: length,
                stride: length,
                beta,
                least_exponent: LEAST_EXPONENT,
            };
            // SAFETY: both are slices of these rows.
            unsafe { (isa.softmax)(&args) }
        });
    }
    map_lanes(node, axis, move |x: Lane<f32>, y| {
        let peak = x.clone().map(|x| x * beta).fold(f32::NEG_INFINITY, f32::max);
        let terms = || x.clone().map(|x| (x * beta - peak).exp());
        let sum: f32 = terms().sum();
        y.zip(terms()).for_each(|(y, term)| *y = term / sum);
    })
}
