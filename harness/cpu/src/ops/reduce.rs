//! Means, and pooling of 8-bit tensors.

use icbench_graph::quant::{MeanParams, Output, average};
use icbench_graph::{DType, Layout, Pool, PoolKind, Rounding};

use super::norm::moments;
use super::{PlacedNode, Walk, stored, strides};
use crate::kernels::reduce::ColumnMeans;
use crate::program::{Task, by_block};

/// Totals that are kept on the stack at once.
const CHUNK: usize = 256;

/// For each of the contiguous `y`, folds the matching cell of the runs of `x` that begin at `starts`.
fn fold_runs<T: Copy, Total: Copy, U>(
    (x, y): (&[T], &mut [U]),
    starts: impl Iterator<Item = usize> + Clone,
    initial: Total,
    add: impl Fn(Total, T) -> Total,
    finish: impl Fn(Total) -> U,
) {
    if let [y] = y {
        *y = finish(starts.fold(initial, |total, start| add(total, x[start])));
        return;
    }
    for (chunk, y) in y.chunks_mut(CHUNK).enumerate() {
        let totals = &mut [initial; CHUNK][..y.len()];
        for start in starts.clone() {
            totals.iter_mut().zip(&x[start + chunk * CHUNK..]).for_each(|(total, &cell)| *total = add(*total, cell));
        }
        y.iter_mut().zip(totals).for_each(|(y, total)| *y = finish(*total));
    }
}

pub fn mean(node: &PlacedNode, axes: &[usize], rounding: Rounding) -> Vec<Task> {
    let input = &node.input().ty;
    let (shape, steps) = (&input.shape, strides(input));
    let trailing = axes.last().map_or(0, |last| last + 1);
    let walk = |averaged: bool| {
        Walk::new((0..trailing).filter(|axis| axes.contains(axis) == averaged).map(|axis| (shape[axis], [steps[axis]])))
    };
    let (kept, averaged) = (walk(false), walk(true));
    let cells: Vec<_> = (0..averaged.count()).map(|index| averaged.at(index)[0] as usize).collect();
    if input.dtype() == DType::F32 {
        return float_mean(node, kept, cells);
    }
    let params = MeanParams::new(cells.len(), rounding, &input.element, &node.output.ty.element);
    let signed = input.dtype() == DType::I8;
    node.fill_each_row(kept.count(), move |row, x: &[u8], y| {
        let add = |sum: i32, byte| sum.wrapping_add(stored(byte, signed));
        let x = &x[kept.at(row)[0] as usize..];
        fold_runs((x, y), cells.iter().copied(), 0, add, |sum| params.apply(sum) as u8);
    })
}

/// Each position of `kept` starts a run of outputs, which are the means of the runs at `cells` from there.
fn float_mean(node: &PlacedNode, kept: Walk<1>, cells: Vec<usize>) -> Vec<Task> {
    let isa = node.isa;
    let run = node.output.ty.count() / kept.count();
    if run == 1 && cells.last() == Some(&(cells.len() - 1)) {
        let length = cells.len();
        return node
            .map_rows(kept.count(), move |x: &[f32], y: &mut [f32]| y[0] = moments(isa, x, length, length, 0.0)[0]);
    }
    node.fill_rows(node.output.ty.count(), node.input().ty.count(), move |part, x: &[f32], mut y: &mut [f32]| {
        for (row, own) in by_block(part, run) {
            let out = y.split_off_mut(..own.len()).expect("the output has these elements");
            let input = &x[kept.at(row)[0] as usize + own.start..][..cells[cells.len() - 1] + own.len()];
            // SAFETY: the cells ascend, and the slice ends with the last one's run.
            unsafe { (isa.column_means)(&ColumnMeans { input: input.as_ptr(), cells: &cells[..], out }) }
        }
    })
}

pub fn byte_pool(node: &PlacedNode, pool: &Pool) -> Vec<Task> {
    let (input, output) = (node.input(), &node.output);
    let [from, to] = [input, output].map(|side| pool.layout.dims(&side.ty.shape).expect("a pool works on images"));
    // NCHW is NHWC with one channel, and an image for each plane.
    let channels = if pool.layout == Layout::Nhwc { from.c } else { 1 };
    let (&Pool { kind, window, rounding, activation, .. }, signed) = (pool, input.ty.dtype() == DType::I8);
    let Output { zero_point, min, max } = Output::new(&output.ty.element, activation, rounding);
    node.fill_each_row(output.ty.count() / (to.w * channels), move |line, x: &[u8], y: &mut [u8]| {
        let x = &x[line / to.h * from.h * from.w * channels..];
        for (column, y) in y.chunks_mut(channels).enumerate() {
            let (rows, columns) = (window.real_taps(0, line % to.h, from.h), window.real_taps(1, column, from.w));
            let count = (rows.clone().count() * columns.clone().count()) as i32;
            let starts = rows.flat_map(|(_, y)| columns.clone().map(move |(_, x)| (y * from.w + x) * channels));
            if kind == PoolKind::Max {
                let least = if count == 0 { zero_point } else { i32::MIN };
                let finish = |largest: i32| largest.clamp(min, max) as u8;
                fold_runs((x, y), starts, least, |largest, byte| largest.max(stored(byte, signed)), finish);
            } else {
                let finish = |sum| average(sum, count, zero_point, rounding).clamp(min, max) as u8;
                fold_runs((x, y), starts, 0, |sum: i32, byte| sum.wrapping_add(stored(byte, signed)), finish);
            }
        }
    })
}
