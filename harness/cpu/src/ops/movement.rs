//! Operators that only move elements.

use icbench_graph::DType;

use super::{PlacedNode, Walk, strides, with_type};
use crate::footprint::{Area, Footprint};
use crate::kernels::movement::Move;
use crate::memory::Matrix;
use crate::program::{Task, by_block, chunks};

/// The side of the squares in which a transposition goes, so that both tensors are met a cache line at a time.
const SQUARE: usize = 16;

/// The output that all inputs of a concatenation write before any goes on, so that they find it in cache.
const JOINED_BYTES: usize = 16 << 10;

/// Copies the first of each pair to the second.
pub fn copy(pairs: &[[Matrix; 2]]) -> Task {
    let mut task = Task::default();
    pairs.iter().for_each(|&[from, to]| join_rows(vec![from], to, &mut task));
    task
}

pub fn transpose(node: &PlacedNode, perm: &[usize]) -> Vec<Task> {
    let steps = strides(&node.input().ty);
    gather_strided(node, 0, perm.iter().map(|&axis| steps[axis]).collect())
}

pub fn slice(node: &PlacedNode, starts: &[usize], steps: &[isize]) -> Vec<Task> {
    let strides = strides(&node.input().ty);
    let first = starts.iter().zip(&strides).map(|(&start, stride)| start as isize * stride).sum();
    gather_strided(node, first, steps.iter().zip(&strides).map(|(step, stride)| step * stride).collect())
}

pub fn gather(node: &PlacedNode, axis: usize, indices: Vec<usize>) -> Vec<Task> {
    let [outer, length, inner] = node.around(axis);
    // Each element twice, as before the usual depthwise convolution with a multiplier. This loop vectorizes.
    if inner == 1 && indices.iter().copied().eq((0..2 * length).map(|index| index / 2)) {
        return double(node);
    }
    with_type!(node.output.ty.dtype(), T => node.map_rows(outer, move |x: &[T], y: &mut [T]| {
        if inner == 1 {
            return y.iter_mut().zip(&indices).for_each(|(y, &index)| *y = x[index]);
        }
        y.chunks_mut(inner).zip(&indices).for_each(|(y, index)| y.copy_from_slice(&x[index * inner..][..inner]));
    }))
}

fn double(node: &PlacedNode) -> Vec<Task> {
    let count = node.input().ty.count();
    with_type!(node.output.ty.dtype(), T => node.fill_rows(count, 2 * count, |part, x: &[T], y: &mut [[T; 2]]| {
        y.iter_mut().zip(&x[part]).for_each(|(y, &x)| *y = [x; 2]);
    }))
}

pub fn concat(node: &PlacedNode, axis: usize) -> Vec<Task> {
    let [outer, _, _] = node.around(axis);
    let in_rows = |data: Matrix| data.in_rows_of(data.count() / outer);
    Task::share(outer, node.output.ty.count(), node.threads, &|rows, task| {
        let inputs = node.inputs.iter().map(|input| in_rows(input.data).rows(rows.clone())).collect();
        let output = in_rows(node.output.data).rows(rows);
        match node.output.ty.dtype() {
            DType::F32 => join_floats(node, inputs, output, task),
            _ => join_rows(inputs, output, task),
        }
    })
}

/// As [`join_rows`], with vectors.
fn join_floats(node: &PlacedNode, inputs: Vec<Matrix>, output: Matrix, task: &mut Task) {
    let entry = node.isa.copy_rows;
    task.push(Footprint::writing(output).reading(inputs.clone()), move |memory| {
        for rows in chunks(0..output.height(), JOINED_BYTES.div_ceil(output.row(0).bytes())) {
            let mut column = 0;
            for input in &inputs {
                let to = output.rows(rows.clone()).columns(column..column + input.width());
                // SAFETY: the checked footprint has both matrices, which are of one shape.
                unsafe { entry(&Move::between(memory, input.rows(rows.clone()), to)) };
                column += input.width();
            }
        }
    });
}

/// Adds the call that makes each row of `output` of the same row of each input in turn.
fn join_rows(inputs: Vec<Matrix>, output: Matrix, task: &mut Task) {
    task.push(Footprint::writing(output).reading(inputs.clone()), move |memory| {
        // SAFETY: the checked footprint.
        let mut rest = unsafe { &mut *memory.span::<u8>(output) };
        for part in (0..output.height()).flat_map(|row| inputs.iter().map(move |input| input.row(row))) {
            // SAFETY: the checked footprint.
            rest[..part.bytes()].copy_from_slice(unsafe { &*memory.span(part) });
            rest = &mut rest[part.bytes()..];
        }
    });
}

#[allow(clippy::unnecessary_cast, reason = "one of the types is `f32`")]
pub fn pad(node: &PlacedNode, before: &[usize], value: f32) -> Vec<Task> {
    let (input, steps) = (&node.input().ty, node.output.ty.strides());
    let first = before.iter().zip(&steps).map(|(before, step)| before * step).sum::<usize>();
    let axes = input.shape.iter().zip(strides(input)).zip(steps);
    let mut outer = Walk::new(axes.map(|((&length, from), to)| (length, [from, to as isize])));
    let (length, [_, step]) = outer.pop();
    with_type!(input.dtype(), T => node.map_rows(1, move |x: &[T], y: &mut [T]| {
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
fn gather_strided(node: &PlacedNode, first: isize, steps: Vec<isize>) -> Vec<Task> {
    if let Some(tasks) = gather_floats(node, first as usize, &steps) {
        return tasks;
    }
    let mut outer = Walk::new(node.output.ty.shape.iter().zip(steps).map(|(&length, step)| (length, [step])));
    let (columns, [step]) = outer.pop();
    let (rows, [row_step]) = outer.pop();
    let count = node.output.ty.count();
    with_type!(node.output.ty.dtype(), T => node.fill_rows(count / columns, count, move |part, x, mut y: &mut [T]| {
        for (block, own) in by_block(part, rows) {
            let origin = first + outer.at(block)[0];
            for band in chunks(own, SQUARE) {
                let start = origin + band.start as isize * row_step;
                copy_band(x, start, [row_step, step], &mut y[..band.len() * columns], columns);
                y = &mut y[band.len() * columns..];
            }
        }
    }))
}

/// As [`gather_strided`], with vectors, for floats that are read forwards and are contiguous along some axis.
fn gather_floats(node: &PlacedNode, first: usize, steps: &[isize]) -> Option<Vec<Task>> {
    let output = &node.output.ty;
    let axes = output.shape.iter().zip(steps).zip(strides(output));
    let whole = Walk::new(axes.map(|((&length, &from), to)| (length, [from, to])));
    let forwards = output.dtype() == DType::F32 && whole.axes.iter().all(|(_, [from, _])| *from > 0);
    let contiguous = whole.axes.iter().rposition(|(_, [from, _])| *from == 1).filter(|_| forwards)?;
    let transposes = contiguous + 1 < whole.axes.len();
    let entry = if transposes { node.isa.transpose } else { node.isa.copy_rows };
    let (length, outermost) = whole.axes[0];
    let [from_step, to_step] = outermost.map(|step| step as usize);
    Some(Task::share(length, output.count(), node.threads, &|part, task| {
        let mut outer = whole.clone();
        outer.axes[0].0 = part.len();
        let start = first + part.start * from_step;
        let from = node.input().data.columns(start..start + 1);
        let to = node.output.data.columns(part.start * to_step..part.end * to_step);
        let read = Area::first(from, outer.at(outer.count() - 1)[0] as usize + 1);
        let (last, [last_step, _]) = outer.pop();
        let (other, [other_step, to_stride]) = if transposes { outer.axes.remove(contiguous) } else { outer.pop() };
        let [rows, columns] = if transposes { [last, other] } else { [other, last] };
        let from_stride = if transposes { last_step } else { other_step } as usize;
        task.push(Footprint::writing(to).reading([read]), move |memory| {
            for [source, target] in (0..outer.count()).map(|block| outer.at(block)) {
                let from = memory.at::<f32>(from).wrapping_offset(source);
                let to = memory.at::<f32>(to).wrapping_offset(target);
                // SAFETY: the checked footprint reaches to the last position of the walk, in both tensors.
                unsafe { entry(&Move { from, from_stride, rows, columns, to, to_stride: to_stride as usize }) };
            }
        });
    }))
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
