//! Layer, group and batch normalisation of floats.

use std::ops::Range;
use std::sync::Arc;

use icbench_graph::Norm;

use super::PlacedNode;
use crate::footprint::Footprint;
use crate::isa::Isa;
use crate::kernels::elementwise::Affine;
use crate::kernels::reduce::{Moments, Normalize};
use crate::layers::UNBOUNDED;
use crate::program::{Task, by_block};

pub fn layer_norm(node: &PlacedNode, norm: Norm) -> Vec<Task> {
    let isa = node.isa;
    let [outer, length, inner] = node.around(norm.axis);
    // It reads each element three times.
    node.fill_rows(outer, 3 * node.output.ty.count(), move |rows, x: &[f32], y: &mut [f32]| {
        let x = &x[rows.start * length * inner..rows.end * length * inner];
        let args = |x: &[f32], y: &mut [f32], columns: usize| Normalize {
            input: x.as_ptr(),
            out: y.as_mut_ptr(),
            rows: y.len() / columns,
            columns,
            scale: norm.scale.as_ptr(),
            shift: norm.shift.as_ptr(),
            epsilon: norm.epsilon,
        };
        if inner == 1 {
            // SAFETY: both are slices of one length, and the norm has terms for each column.
            return unsafe { (isa.normalize_rows)(&args(x, y, length)) };
        }
        for (x, y) in x.chunks(length * inner).zip(y.chunks_mut(length * inner)) {
            // SAFETY: both are slices of one length, and the norm has terms for each row.
            unsafe { (isa.normalize_columns)(&args(x, y, inner)) };
        }
    })
}

/// A scale and a shift for each channel of a tensor in which `inner` elements of a channel lie together.
struct Terms<'a> {
    /// Subtracted first, if there is one.
    centre: Option<&'a [f32]>,
    scale: &'a [f32],
    shift: &'a [f32],
    inner: usize,
    bounds: (f32, f32),
}

/// The elements in a row of [`Terms::apply`]: all channels if they are innermost, else a run of one channel.
fn row_length(channels: usize, inner: usize) -> usize {
    if inner == 1 { channels } else { inner }
}

impl Terms<'_> {
    /// Fills `y` from some `rows` of `x`.
    fn apply(&self, isa: &Isa, rows: Range<usize>, x: &[f32], mut y: &mut [f32]) {
        let channels = self.scale.len();
        let columns = row_length(channels, self.inner);
        let by_row = self.inner > 1;
        let period = if by_row { channels } else { rows.end };
        for (block, own) in by_block(rows, period) {
            let first = if by_row { own.start } else { 0 };
            let out = y.split_off_mut(..own.len() * columns).expect("the output has these rows");
            let args = Affine {
                input: x[(block * period + own.start) * columns..][..out.len()].as_ptr(),
                out: out.as_mut_ptr(),
                rows: own.len(),
                columns,
                centre: self.centre.map_or(std::ptr::null(), |centre| centre[first..].as_ptr()),
                scale: self.scale[first..].as_ptr(),
                shift: self.shift[first..].as_ptr(),
                by_row,
                bounds: self.bounds,
            };
            // SAFETY: both are slices of one length, and there are terms for each of these channels.
            unsafe { (isa.affine)(&args) };
        }
    }
}

pub fn scale_shift(node: &PlacedNode, axis: usize, scale: Vec<f32>, shift: Vec<f32>) -> Vec<Task> {
    let PlacedNode { isa, bounds, .. } = *node;
    let count = node.output.ty.count();
    let [_, channels, inner] = node.around(axis);
    let inner = if channels == 1 { count } else { inner };
    node.fill_rows(count / row_length(channels, inner), count, move |rows, x: &[f32], y: &mut [f32]| {
        Terms { centre: None, scale: &scale, shift: &shift, inner, bounds }.apply(isa, rows, x, y);
    })
}

/// The mean and the variance of rows of `columns` floats, which start `stride` apart from the start of `x` to its end.
pub fn moments(isa: &Isa, x: &[f32], columns: usize, stride: usize, centre: f32) -> [f32; 2] {
    let mut out = [0.0; 2];
    let rows = (x.len() - columns) / stride + 1;
    let [rows, columns] = if columns == stride { [1, rows * columns] } else { [rows, columns] };
    // SAFETY: the last row ends within the slice.
    unsafe { (isa.moments)(&Moments { input: x.as_ptr(), rows, columns, stride, centre, out: &raw mut out }) };
    [centre + out[0], (out[1] - out[0] * out[0]).max(0.0)]
}

/// Each thread finds the moments of the groups that its rows meet, which spares a step between that and the output.
pub fn group_norm(node: &PlacedNode, groups: usize, norm: Norm) -> Vec<Task> {
    let isa = node.isa;
    let [_, channels, inner] = node.around(norm.axis);
    let images = node.output.ty.shape[0];
    let length = node.output.ty.count() / images;
    let columns = row_length(channels, inner);
    let run = channels / groups;
    let norm = Arc::new(norm);
    Task::share(images * length / columns, node.output.ty.count(), node.threads, &|part, task| {
        let terms = task.scratch.take(1, 2 * channels, 4);
        for (image, rows) in by_block(part, length / columns) {
            let input = node.input().data.in_rows_of(length).row(image);
            let output = node.output.data.in_rows_of(length).row(image).in_rows_of(columns).rows(rows.clone());
            let is_planar = inner > 1 && length == channels * inner;
            let met = if is_planar { rows.start / run..rows.end.div_ceil(run) } else { 0..groups };
            let norm = Arc::clone(&norm);
            task.push(Footprint::writing(output).and_writing(terms).reading([input]), move |memory| {
                // SAFETY: the checked footprint.
                let (x, y, terms) =
                    unsafe { (&*memory.span(input), &mut *memory.span(output), &mut *memory.span(terms)) };
                let (centre, scale) = terms.split_at_mut(channels);
                for own in met.clone().map(|group| group * run..(group + 1) * run) {
                    let find = |centre| moments(isa, &x[own.start * inner..], run * inner, channels * inner, centre);
                    // Around the mean, the variance is no small difference of large numbers.
                    let [mean, variance] = find(find(0.0)[0]);
                    let factor = (variance + norm.epsilon).sqrt().recip();
                    centre[own.clone()].fill(mean);
                    own.for_each(|channel| scale[channel] = norm.scale[channel] * factor);
                }
                let terms = Terms { centre: Some(centre), scale, shift: &norm.shift, inner, bounds: UNBOUNDED };
                terms.apply(isa, rows.clone(), x, y);
            });
        }
    })
}
