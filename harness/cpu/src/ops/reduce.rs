//! Means, and pooling of 8-bit tensors.

use icbench_graph::quant::{MeanParams, Output, average};
use icbench_graph::{DType, Layout, Pool, PoolKind, Rounding};

use super::{Site, Walk, read, stored, strides};
use crate::program::Task;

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

pub fn mean(site: &Site, axes: &[usize], rounding: Rounding) -> Vec<Task> {
    let (input, output) = (site.input().clone(), &site.output);
    let (shape, steps) = (&input.ty.shape, strides(&input.ty));
    let trailing = axes.last().map_or(0, |last| last + 1);
    let walk = |averaged: bool| {
        Walk::new((0..trailing).filter(|axis| axes.contains(axis) == averaged).map(|axis| (shape[axis], [steps[axis]])))
    };
    let (kept, averaged) = (walk(false), walk(true));
    let cells: Vec<_> = (0..averaged.count()).map(|index| averaged.at(index)[0] as usize).collect();
    let (run, signed) = (shape[trailing..].iter().product(), input.ty.dtype() == DType::I8);
    let quantized = input.ty.dtype() != DType::F32;
    let params = quantized.then(|| MeanParams::new(cells.len(), rounding, &input.ty.element, &output.ty.element));
    Task::share(kept.count(), input.ty.count(), site.threads, |part, task| {
        let (x, y, kept, cells) = (input.data, output.data.in_rows_of(run), kept.clone(), cells.clone());
        task.push(move |memory| {
            for index in part.clone() {
                let (base, y) = (kept.at(index)[0] as usize, y.row(index));
                let starts = cells.iter().map(|cell| base + cell);
                if let Some(params) = params {
                    // SAFETY: the plan; this row of the output is this task's.
                    let both = (read(memory, x), unsafe { &mut *memory.span(y) });
                    let add = |sum: i32, byte| sum.wrapping_add(stored(byte, signed));
                    fold_runs(both, starts, 0, add, |sum| params.apply(sum) as u8);
                } else {
                    // SAFETY: as above.
                    let both = (read(memory, x), unsafe { &mut *memory.span(y) });
                    fold_runs(
                        both,
                        starts,
                        0.0,
                        |sum, x: f32| sum + f64::from(x),
                        |sum| (sum / cells.len() as f64) as f32,
                    );
                }
            }
        });
    })
}

pub fn byte_pool(site: &Site, pool: &Pool) -> Vec<Task> {
    let (input, output) = (site.input(), &site.output);
    let [from, to] = [input, output].map(|side| pool.layout.dims(&side.ty.shape).expect("a pool works on images"));
    // NCHW is NHWC with one channel, and an image for each plane.
    let channels = if pool.layout == Layout::Nhwc { from.c } else { 1 };
    let (&Pool { kind, window, rounding, activation, .. }, signed) = (pool, input.ty.dtype() == DType::I8);
    let Output { zero_point, min, max } = Output::new(&output.ty.element, activation, rounding);
    let (images, lines) = (input.data.in_rows_of(from.h * from.w * channels), output.data.in_rows_of(to.w * channels));
    Task::share(lines.height(), input.ty.count(), site.threads, |part, task| {
        task.push(move |memory| {
            for line in part.clone() {
                let x = read::<u8>(memory, images.row(line / to.h));
                // SAFETY: the plan; this line of the output is this task's.
                let y = unsafe { &mut *memory.span::<u8>(lines.row(line)) };
                for (column, y) in y.chunks_mut(channels).enumerate() {
                    let (rows, columns) =
                        (window.real_taps(0, line % to.h, from.h), window.real_taps(1, column, from.w));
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
            }
        });
    })
}
