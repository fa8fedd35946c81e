//! Dense and grouped convolution in NCHW: the weights are broadcast, and pixels fill the vectors.

use std::ops::Range;
use std::sync::Arc;

use icbench_graph::{Activation, Conv};

use super::{fill, pick, real_cells};
use crate::footprint::Footprint;
use crate::isa::Isa;
use crate::kernels::peak::Read;
use crate::layers::operands::{float_depth, to_bf16_words};
use crate::layers::{Geometry, Multiply, Tiling, activate, pack_panels};
use crate::memory::{Constants, Matrix};
use crate::program::{Task, chunks, divide};

pub struct PlanarDense {
    isa: &'static Isa,
    geometry: Geometry,
    groups: usize,
    /// The terms of each output's sum.
    length: usize,
    /// A row of words for each output channel.
    weights: Matrix,
    bias: Matrix,
    activation: Activation,
}

impl PlanarDense {
    pub fn new(isa: &'static Isa, conv: &Conv, geometry: Geometry, constants: &mut Constants) -> Self {
        let bias = constants.add_tensor(Arc::clone(&conv.bias));
        let filters = Arc::clone(&conv.weights);
        let length = filters.ty().count() / geometry.output.c;
        let depth = float_depth(isa, length);
        let weights = match isa.bf16 {
            Some(_) => constants.add(geometry.output.c, depth, move |to: &mut [f32]| {
                to.copy_from_slice(&to_bf16_words(bytemuck::cast_slice(filters.bytes()), length, depth));
            }),
            None => constants.add_tensor(filters).in_rows_of(length),
        };
        Self { isa, geometry, groups: conv.groups, length, weights, bias, activation: conv.activation }
    }

    /// Shares the layer between threads by pixels or by output channels. `block` is the bytes of input packed at once.
    pub fn tasks(
        &self,
        [input, output]: [Matrix; 2],
        residual: Option<Matrix>,
        (threads, by_channel): (usize, bool),
        block: usize,
        tiling: Tiling,
    ) -> Vec<Task> {
        let Geometry { input: from, output: to, .. } = self.geometry;
        // A pointwise layer can be cut at any whole tile; others between rows.
        let unit = if self.geometry.is_pointwise() { self.isa.lanes * tiling.width.min(4) } else { to.w };
        let (plane, per_group) = (to.h * to.w, to.c / self.groups);
        let (units, block_units) = (plane.div_ceil(unit), (block / (self.length * 4 * unit)).max(1));
        let (input, output) = (input.in_rows_of(from.h * from.w), output.in_rows_of(plane));
        let task = |part: Range<usize>| {
            let (units, channels) = if by_channel { (0..units, part) } else { (part, 0..per_group) };
            let mut task = Task::default();
            for (index, group) in (0..self.groups).cycle().take(to.n * self.groups).enumerate() {
                let planes = input.rows(index * (from.c / self.groups)..(index + 1) * (from.c / self.groups));
                let within = |first: usize| first * per_group + channels.start..first * per_group + channels.end;
                for units in chunks(units.clone(), block_units) {
                    let pixels = units.start * unit..plane.min(units.end * unit);
                    let part = |matrix: Matrix| matrix.in_rows_of(plane).rows(within(index)).columns(pixels.clone());
                    let mark = task.scratch.mark();
                    let unfolded = self.unfold(planes, pixels.clone(), &mut task);
                    self.multiply(unfolded, within(group), part(output), residual.map(part), tiling, &mut task);
                    task.scratch.release(mark);
                }
            }
            task
        };
        divide(0..if by_channel { per_group } else { units }, threads).map(task).collect()
    }

    /// A row for each tap and input channel, with the cell that it meets at each of the output's `pixels`.
    fn unfold(&self, planes: Matrix, pixels: Range<usize>, task: &mut Task) -> Matrix {
        let (geometry, isa) = (self.geometry, self.isa);
        if geometry.is_pointwise() {
            return planes.columns(pixels);
        }
        let Geometry { input, output, window } = geometry;
        let unfolded = task.scratch.take(self.length, pixels.len(), 4);
        let rows = pixels.start / output.w..pixels.end / output.w;
        task.push(Footprint::writing(unfolded).reading([planes]), move |memory| {
            for tap in 0..window.taps() {
                let ys = real_cells(&geometry, 0, rows.clone(), tap / window.size[1] * window.dilation[0]);
                let xs = real_cells(&geometry, 1, 0..output.w, tap % window.size[1] * window.dilation[1]);
                let own = unfolded.rows(tap * planes.height()..(tap + 1) * planes.height());
                let cells = ys.zip(xs);
                if cells.as_ref().is_none_or(|((ys, _), (xs, _))| ys.len() * xs.len() < own.width()) {
                    fill(memory, own, 0.0);
                }
                let Some(((ys, top), (xs, left))) = cells else { continue };
                let from = planes.row(0).in_rows_of(input.w).rows(top..input.h).columns(left..input.w);
                let to = own.row(0).in_rows_of(output.w).rows(ys.start - rows.start..ys.end - rows.start).columns(xs);
                pick(isa, memory, [planes, own], [from, to], window.stride);
            }
        });
        unfolded
    }

    fn multiply(
        &self,
        unfolded: Matrix,
        channels: Range<usize>,
        out: Matrix,
        residual: Option<Matrix>,
        tiling: Tiling,
        task: &mut Task,
    ) {
        let (isa, activation) = (self.isa, self.activation);
        let panels = pack_panels(isa, unfolded, task);
        let multiply = Multiply {
            row_bias: Some(self.bias.columns(channels.clone())),
            addend: residual,
            activation,
            ..Multiply::plain(isa, tiling, self.weights.rows(channels), panels)
        };
        task.push(multiply.footprint(out, out), move |memory| {
            // Tiles store to many planes at once, which no prefetcher follows. Reading the rows first brings them in.
            for row in (0..out.height()).filter(|_| !out.is_dense()) {
                // SAFETY: the checked footprint has all of `out`.
                unsafe { (isa.read)(&Read { data: memory.span(out.row(row)) }) };
            }
            multiply.run_by_rows(memory, out);
            if !multiply.tiles.applies(activation) {
                activate(isa, activation, out, memory);
            }
        });
    }
}
