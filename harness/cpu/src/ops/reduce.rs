//! Means, and pooling of 8-bit tensors.

use icbench_graph::quant::{MeanParams, Output, average};
use icbench_graph::{DType, Layout, Pool, PoolKind, Rounding};

use super::norm::moments;
use super::{PlacedNode, Walk, stored, strides};
use crate::kernels::reduce::ColumnMeans;
use crate::program::{Task, by_block};

/// Totals that are kept at once. As bytes they stay in registers.
const CHUNK: usize = 64;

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
    let (chunks, rest) = y.as_chunks_mut::<CHUNK>();
    for (chunk, y) in chunks.iter_mut().enumerate() {
        let totals = starts.clone().fold([initial; CHUNK], |totals, start| {
            let cells = &x[start + chunk * CHUNK..][..CHUNK];
            std::array::from_fn(|lane| add(totals[lane], cells[lane]))
        });
        *y = totals.map(&finish);
    }
    if rest.is_empty() {
        return;
    }
    let totals = &mut [initial; CHUNK][..rest.len()];
    starts.for_each(|start| {
        totals.iter_mut().zip(&x[start + chunks.len() * CHUNK..]).for_each(|(total, &cell)| *total = add(*total, cell));
    });
    rest.iter_mut().zip(totals).for_each(|(y, total)| *y = finish(*total));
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
    // For each output position along an axis, the offsets of its real cells.
    let cells = |axis: usize, outputs: usize, inputs: usize, stride: usize| -> Vec<Vec<usize>> {
        (0..outputs).map(|at| window.real_taps(axis, at, inputs).map(|(_, cell)| cell * stride).collect()).collect()
    };
    let rows = cells(0, to.h, from.h, from.w * channels);
    let columns = cells(1, to.w, from.w, channels);
    node.fill_each_row(output.ty.count() / (to.w * channels), move |line, x: &[u8], y: &mut [u8]| {
        let x = &x[line / to.h * from.h * from.w * channels..];
        let rows = &rows[line % to.h];
        for (columns, y) in columns.iter().zip(y.chunks_mut(channels)) {
            let count = (rows.len() * columns.len()) as i32;
            let starts = rows.iter().flat_map(|row| columns.iter().map(move |column| row + column));
            if kind == PoolKind::Max {
                // Compared as unsigned bytes, which every CPU does sixteen or more at a time.
                let flip = if signed { 0x80 } else { 0 };
                let [zero, min, max] = [zero_point, min, max].map(|stored| stored as u8 ^ flip);
                let finish = |largest: u8| largest.max(min).min(max) ^ flip;
                fold_runs(
                    (x, y),
                    starts,
                    if count == 0 { zero } else { 0 },
                    |largest, byte| largest.max(byte ^ flip),
                    finish,
                );
            } else {
                let finish = |sum| average(sum, count, zero_point, rounding).clamp(min, max) as u8;
                fold_runs((x, y), starts, 0, |sum: i32, byte| sum.wrapping_add(stored(byte, signed)), finish);
            }
        }
    })
}
