//! Operators that only move elements.

use bytemuck::Pod;

use super::{Site, Walk, read, strides, with_type};
use crate::memory::Matrix;
use crate::program::{Task, divide};

/// The side of the squares in which a transposition goes, so that both tensors are met a cache line at a time.
const SQUARE: usize = 16;

pub fn copy(from: Matrix, to: Matrix, task: &mut Task) {
    // SAFETY: the plan; the two never overlap.
    task.push(move |memory| unsafe { &mut *memory.span::<u8>(to) }.copy_from_slice(read(memory, from)));
}

pub fn transpose(site: &Site, perm: &[usize]) -> Vec<Task> {
    let steps = strides(&site.input().ty);
    gather_strided(site, 0, perm.iter().map(|&axis| steps[axis]).collect())
}

pub fn slice(site: &Site, starts: &[usize], steps: &[isize]) -> Vec<Task> {
    let strides = strides(&site.input().ty);
    let first = starts.iter().zip(&strides).map(|(&start, stride)| start as isize * stride).sum();
    gather_strided(site, first, steps.iter().zip(&strides).map(|(step, stride)| step * stride).collect())
}

pub fn gather(site: &Site, axis: usize, indices: Vec<usize>) -> Vec<Task> {
    let [outer, _, inner] = site.around(axis);
    with_type!(site.output.ty.dtype(), T => site.map_units(outer, move |x: &[T], y: &mut [T]| {
        if inner == 1 {
            return y.iter_mut().zip(&indices).for_each(|(y, &index)| *y = x[index]);
        }
        y.chunks_mut(inner).zip(&indices).for_each(|(y, index)| y.copy_from_slice(&x[index * inner..][..inner]));
    }))
}

pub fn concat(site: &Site, axis: usize) -> Vec<Task> {
    let [outer, _, _] = site.around(axis);
    let in_rows = |data: Matrix| data.in_rows_of(data.count() / outer);
    Task::share(outer, site.output.ty.count(), site.threads, |rows, task| {
        let inputs: Vec<_> = site.inputs.iter().map(|input| in_rows(input.data).rows(rows.clone())).collect();
        let output = in_rows(site.output.data).rows(rows);
        task.push(move |memory| {
            // SAFETY: the plan; these rows of the output are this task's.
            let rows = unsafe { &mut *memory.span::<u8>(output) }.chunks_mut(output.width() * output.size());
            for (row, mut rest) in rows.enumerate() {
                for part in inputs.iter().map(|input| read::<u8>(memory, input.row(row))) {
                    rest[..part.len()].copy_from_slice(part);
                    rest = &mut rest[part.len()..];
                }
            }
        });
    })
}

#[allow(clippy::unnecessary_cast, reason = "one of the types is `f32`")]
pub fn pad(site: &Site, before: &[usize], value: f32) -> Vec<Task> {
    let (input, steps) = (&site.input().ty, site.output.ty.strides());
    let first = before.iter().zip(&steps).map(|(before, step)| before * step).sum::<usize>();
    let axes = input.shape.iter().zip(strides(input)).zip(steps);
    let mut outer = Walk::new(axes.map(|((&length, from), to)| (length, [from, to as isize])));
    let (length, [_, step]) = outer.pop();
    with_type!(input.dtype(), T => site.map_runs(1, move |x: &[T], y: &mut [T]| {
        y.fill(value as T);
        for (index, run) in x.chunks(length).enumerate() {
            let target = &mut y[first + outer.at(index)[1] as usize..];
            match step {
                1 => target[..length].copy_from_slice(run),
                _ => target.iter_mut().step_by(step as usize).zip(run).for_each(|(y, &x)| *y = x),
            }
        }
    }))
}

/// Fills the output from the input's element `first`, going `steps` along each axis.
fn gather_strided(site: &Site, first: isize, steps: Vec<isize>) -> Vec<Task> {
    match site.output.data.size() {
        1 => gather_typed::<u8>(site, first, steps),
        4 => gather_typed::<u32>(site, first, steps),
        _ => gather_typed::<u64>(site, first, steps),
    }
}

fn gather_typed<T: Pod>(site: &Site, first: isize, steps: Vec<isize>) -> Vec<Task> {
    let mut outer = Walk::new(site.output.ty.shape.iter().zip(steps).map(|(&length, step)| (length, [step])));
    let ((columns, [step]), (rows, [row_step])) = (outer.pop(), outer.pop());
    let (input, output) = (site.input().data, site.output.data.in_rows_of(columns));
    Task::share(output.height(), output.count(), site.threads, |part, task| {
        let outer = outer.clone();
        task.push(move |memory| {
            let x = read::<T>(memory, input);
            for block in part.start / rows..part.end.div_ceil(rows) {
                let (own, origin) =
                    (part.start.max(block * rows)..part.end.min((block + 1) * rows), first + outer.at(block)[0]);
                for band in divide(own.clone(), own.len().div_ceil(SQUARE)) {
                    // SAFETY: the plan; these rows of the output are this task's.
                    let y = unsafe { &mut *memory.span::<T>(output.rows(band.clone())) };
                    let start = origin + (band.start - block * rows) as isize * row_step;
                    copy_band(x, start, [row_step, step], y, columns);
                }
            }
        });
    })
}

fn copy_band<T: Copy>(x: &[T], start: isize, [row_step, step]: [isize; 2], y: &mut [T], columns: usize) {
    let width = if step == 1 { columns } else { SQUARE };
    for left in (0..columns).step_by(width) {
        for (row, y) in y.chunks_exact_mut(columns).enumerate() {
            let (y, start) = (&mut y[left..columns.min(left + width)], start + row as isize * row_step);
            if step == 1 {
                y.copy_from_slice(&x[start as usize..][..columns]);
            } else {
                y.iter_mut().zip(left..).for_each(|(y, column)| *y = x[(start + column as isize * step) as usize]);
            }
        }
    }
}
