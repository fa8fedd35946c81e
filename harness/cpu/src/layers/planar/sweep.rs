//! Depthwise convolution and pooling in NCHW.

use std::ops::Range;

use icbench_graph::{Activation, Conv, Pool};

use super::{fill, pick, real_cells};
use crate::footprint::{Area, Footprint};
use crate::isa::Isa;
use crate::kernels::planar::{Plane, RowMeans};
use crate::kernels::window::fold;
use crate::layers::Geometry;
use crate::layers::sweep::{finish, pool_steps, split_activations};
use crate::memory::{Constants, Matrix};
use crate::program::Task;

/// Small planes are padded this many bytes at a time, so that none is read while it is still being stored.
const BATCH_BYTES: usize = 12 << 10;

pub struct PlanarSweep {
    isa: &'static Isa,
    geometry: Geometry,
    fold: u8,
    /// A row of bias and weights for each channel; or one row with a pool's factor for each output.
    factors: Matrix,
    activations: Vec<Activation>,
}

impl PlanarSweep {
    pub fn depthwise(isa: &'static Isa, conv: &Conv, geometry: Geometry, constants: &mut Constants) -> Self {
        let (weights, bias, taps) = (conv.weights.to_real(), conv.bias.to_real(), conv.window.taps());
        let factors = constants.add(bias.len(), 1 + taps, move |to: &mut [f32]| {
            let rows = bias.iter().zip(weights.chunks(taps)).flat_map(|(bias, taps)| [bias].into_iter().chain(taps));
            to.iter_mut().zip(rows).for_each(|(to, &factor)| *to = factor);
        });
        Self { isa, geometry, fold: fold::WEIGHTED, factors, activations: vec![conv.activation] }
    }

    pub fn pool(isa: &'static Isa, pool: &Pool, geometry: Geometry, constants: &mut Constants) -> Self {
        let (Geometry { input, output, window }, (fold, activations)) = (geometry, pool_steps(pool));
        let factors = constants.add(1, output.h * output.w, move |factors: &mut [f32]| {
            for (at, factor) in factors.iter_mut().enumerate() {
                let rows = window.real_taps(0, at / output.w, input.h).count();
                *factor = match rows * window.real_taps(1, at % output.w, input.w).count() {
                    0 => 0.0,
                    _ if fold == fold::MAX => 1.0,
                    cells => (cells as f32).recip(),
                };
            }
        });
        Self { isa, geometry, fold, factors, activations }
    }

    pub fn tasks(&self, [input, output]: [Matrix; 2], residual: Option<Matrix>, threads: usize) -> Vec<Task> {
        let Geometry { input: from, output: to, window } = self.geometry;
        let global = self.fold == fold::MEAN && window.size == [from.h, from.w] && !self.geometry.is_padded();
        Task::share(from.c, input.count(), threads, &|channels, task| {
            for image in 0..from.n {
                let planes = image * from.c + channels.start..image * from.c + channels.end;
                let input = input.in_rows_of(from.h * from.w).rows(planes.clone());
                let part = |matrix: Matrix| matrix.in_rows_of(to.h * to.w).rows(planes.clone());
                let mark = task.scratch.mark();
                if global {
                    self.emit_means(input, part(output), task);
                } else {
                    self.emit_windows(input, part(output), residual.map(part), channels.clone(), task);
                }
                task.scratch.release(mark);
            }
        })
    }

    fn emit_means(&self, input: Matrix, out: Matrix, task: &mut Task) {
        let (isa, (bounds, _)) = (self.isa, split_activations(&self.activations, false));
        let (rows, columns) = (input.height(), input.width());
        task.push(
            Footprint::writing(Area::first(out, rows)).reading([Area::first(input, rows * columns)]),
            move |memory| {
                // SAFETY: the checked footprint has a float for each plane.
                unsafe {
                    (isa.row_means)(&RowMeans { input: memory.at(input), rows, columns, out: memory.at(out), bounds })
                }
            },
        );
    }

    /// Pads each plane, with its columns sorted by stride phase, and runs the window over it.
    fn emit_windows(
        &self,
        input: Matrix,
        out: Matrix,
        residual: Option<Matrix>,
        planes: Range<usize>,
        task: &mut Task,
    ) {
        let (geometry @ Geometry { input: from, output: to, window }, isa) = (self.geometry, self.isa);
        let (fold, factors, [stride_y, stride_x]) = (self.fold, self.factors, window.stride);
        let (bounds, activations) = split_activations(&self.activations, residual.is_some());
        let (phases, cells) = (stride_x.min(window.span(1)), to.w + (window.span(1) - 1) / stride_x);
        // Rows start on a vector, so that the loads of every first tap do too.
        let phase_width = cells.next_multiple_of(isa.lanes);
        let (height, pitch) = (geometry.padded_rows(&(0..to.h)).len(), phases * phase_width);
        let batch = (BATCH_BYTES / (height * pitch * 4)).clamp(1, planes.len());
        // The kernel loads whole vectors, so the last row needs a spare one.
        let padded = task.scratch.take(1, batch * height * pitch + isa.lanes, 4);
        let slots = padded.columns(0..batch * height * pitch).in_rows_of(height * pitch);

        let offset = |tap: usize| {
            let (y, x) = (tap / window.size[1] * window.dilation[0], tap % window.size[1] * window.dilation[1]);
            y * pitch + x % stride_x * phase_width + x / stride_x
        };
        let taps: Vec<_> = (0..window.taps()).map(offset).collect();
        let rows = window.pad_before[0]..height.min(window.pad_before[0] + from.h);
        let copies: Vec<_> = (0..phases)
            .filter_map(|phase| {
                let (cells, left) = real_cells(&geometry, 1, 0..cells, phase).filter(|_| !rows.is_empty())?;
                Some((left..from.w, phase * phase_width + cells.start..phase * phase_width + cells.end))
            })
            .collect();

        let last_row = (batch - 1) * slots.stride() + (to.h - 1) * stride_y * pitch;
        let loaded = Area::first(padded, last_row + to.w.next_multiple_of(isa.lanes) + taps.iter().max().unwrap_or(&0));
        let footprint = Footprint::writing(out).and_writing(padded).and_writing(loaded);
        task.push(footprint.reading([input, factors]).reading(residual), move |memory| {
            fill(memory, padded, if fold == fold::MAX { f32::MIN } else { 0.0 });
            for first in (0..planes.len()).step_by(batch) {
                let batch = first..planes.len().min(first + batch);
                let (sources, targets) = (input.rows(batch.clone()), slots.rows(0..batch.len()));
                for (taken, placed) in &copies {
                    let source = sources.row(0).in_rows_of(from.w).columns(taken.clone());
                    let target = targets.row(0).in_rows_of(pitch).rows(rows.clone()).columns(placed.clone());
                    pick(isa, memory, [sources, targets], [source, target], [1, stride_x]);
                }
                let (own, factor_step) = match fold {
                    fold::WEIGHTED => {
                        (factors.rows(planes.start + batch.start..planes.start + batch.end), factors.stride())
                    }
                    _ => (factors, 0),
                };
                let args = Plane {
                    input: memory.at(targets),
                    planes: batch.len(),
                    plane_steps: [targets.stride(), factor_step],
                    row_step: stride_y * pitch,
                    taps: &taps[..],
                    factors: memory.at(own),
                    out: memory.at(out.rows(batch.clone())),
                    height: to.h,
                    width: to.w,
                    bounds,
                };
                // SAFETY: the checked footprint has every vector that a tap loads.
                unsafe { (isa.planes[usize::from(fold)])(&args) };
                finish(isa, out.rows(batch.clone()), residual.map(|r| r.rows(batch)), &activations, memory);
            }
        });
    }
}
