//! Operators that work along one axis.

use std::iter::{Copied, StepBy};
use std::slice::{Iter, IterMut};

use bytemuck::Pod;
use icbench_graph::quant::SoftmaxParams;
use icbench_graph::{DType, Tap};

use super::norm::moments;
use super::{PlacedNode, stored, with_type};
use crate::kernels::math::LEAST_EXPONENT;
use crate::kernels::reduce::{Softmax, UnitColumns};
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
    let isa = node.isa;
    let [outer, rows, columns] = node.around(axis);
    node.map_rows(outer, move |x: &[f32], y: &mut [f32]| {
        if columns > 1 {
            let args = UnitColumns { input: x.as_ptr(), out: y.as_mut_ptr(), rows, columns, epsilon };
            // SAFETY: both are slices of these rows.
            return unsafe { (isa.unit_columns)(&args) };
        }
        let [mean, variance] = moments(isa, x, rows, rows, 0.0);
        let length = ((variance + mean * mean) * rows as f32).sqrt().max(epsilon);
        y.iter_mut().zip(x).for_each(|(y, x)| *y = x / length);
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
    // It reads each element three times.
    node.fill_rows(outer, 3 * input.count(), move |part, x: &[f32], y: &mut [f32]| {
        let x = &x[part.start * length * inner..part.end * length * inner];
        let args = |x: &[f32], y: &mut [f32], columns: usize| Softmax {
            input: x.as_ptr(),
            out: y.as_mut_ptr(),
            rows: y.len() / columns,
            columns,
            stride: columns,
            beta,
            least_exponent: LEAST_EXPONENT,
        };
        if inner == 1 {
            // SAFETY: both are slices of one length.
            return unsafe { (isa.softmax)(&args(x, y, length)) };
        }
        for (x, y) in x.chunks(length * inner).zip(y.chunks_mut(length * inner)) {
            // SAFETY: both are slices of one length.
            unsafe { (isa.softmax_columns)(&args(x, y, inner)) };
        }
    })
}
