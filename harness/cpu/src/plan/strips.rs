//! Runs layers depth first: each strip of the last layer's rows pulls just the rows that it needs through the others,
//! so the tensors between them exist only as line buffers in the thread's own cache.

use std::ops::Range;

use icbench_graph::Dims;

use super::placement::first_gap;
use crate::isa::Tiles;
use crate::layers::{Geometry, Layer, Piece, Rows, Tiling, Traits};
use crate::memory::Matrix;
use crate::program::{Task, by_block, chunks};
use crate::simd::matrix_unit::SIDE;

/// A layer of a chain.
pub struct Stage {
    pub layer: Box<dyn Layer>,
    pub residual: Option<Matrix>,
    /// The name of its node. A conversion at the head of a chain has none.
    pub node: Option<String>,
    pub macs: u64,
}

impl Stage {
    pub fn traits(&self) -> &Traits {
        self.layer.traits()
    }
}

/// The tiles of the stage with the largest matrix product.
pub fn main_tiles(stages: &[&Stage]) -> Option<&'static Tiles> {
    let products = stages.iter().filter_map(|stage| Some((stage.macs, stage.layer.tiles()?)));
    products.max_by_key(|&(macs, _)| macs).map(|(_, tiles)| tiles)
}

/// Stages that run as one step.
pub struct Pipeline<'a> {
    pub stages: &'a [&'a Stage],
    pub input: Matrix,
    pub output: Matrix,
    pub tiling: Tiling,
}

/// Rows that a stage computes for one strip, and the row of its line buffer at which they go.
#[derive(Clone, Default)]
struct Run {
    rows: Range<usize>,
    slot: usize,
}

impl Pipeline<'_> {
    /// Pointwise dense layers alone see the whole batch as one column, to be cut anywhere.
    fn is_flat(&self) -> bool {
        self.stages.iter().map(|stage| stage.traits()).all(|layer| !layer.channelwise && layer.geometry.is_pointwise())
    }

    /// Whether its bands are the matrix unit's tiles.
    pub fn has_tile_bands(&self) -> bool {
        self.is_flat() && main_tiles(self.stages).is_some_and(|tiles| tiles.on_matrix_unit)
    }

    /// Each stage's geometry.
    pub fn geometries(&self) -> Vec<Geometry> {
        let traits = self.stages.iter().map(|stage| stage.traits());
        let flat = self.is_flat();
        let seen = |dims: Dims| if flat { Dims { n: 1, h: dims.n * dims.h * dims.w, w: 1, c: dims.c } } else { dims };
        let geometries = traits.map(|layer| layer.geometry);
        geometries.map(|layer| Geometry { input: seen(layer.input), output: seen(layer.output), ..layer }).collect()
    }

    /// The output rows of a band, the least that is cut off: those that come of the first layer's least.
    pub fn band_rows(&self) -> usize {
        if self.has_tile_bands() {
            return SIDE;
        }
        let stride: usize = self.geometries()[1..].iter().map(|layer| layer.window.stride[0]).product();
        self.stages[0].traits().row_step.div_ceil(stride)
    }

    /// Adds the calls for some `bands` of the output, counted through all images, in strips of at most `height` bands.
    ///
    /// `channels` may be a part of the last layer's only if all layers after the first are channelwise.
    pub fn emit(&self, bands: Range<usize>, channels: &Range<usize>, height: usize, task: &mut Task) {
        let geometries = self.geometries();
        let mark = task.scratch.mark();
        let band = self.band_rows();
        let rows = geometries[geometries.len() - 1].output.h;
        let strip = |bands: Range<usize>| Run { rows: bands.start * band..rows.min(bands.end * band), slot: 0 };
        for (image, bands) in by_block(bands, rows.div_ceil(band)) {
            // For each stage and strip, worked out from the last stage back.
            let mut runs: Vec<Vec<_>> = vec![chunks(bands, height).map(strip).collect()];
            for consumer in geometries[1..].iter().rev() {
                runs.insert(0, producer_runs(consumer, &runs[0]));
            }
            self.emit_image(image, &runs, channels, task);
            task.scratch.release(mark);
        }
    }

    fn emit_image(&self, image: usize, runs: &[Vec<Run>], own: &Range<usize>, task: &mut Task) {
        let geometries = self.geometries();
        let pixels = |batch: Matrix, Dims { h, w, c, .. }| batch.in_rows_of(c).rows(image * h * w..(image + 1) * h * w);
        let channels = |stage: usize| {
            let passed_on = self.stages[stage + 1..].iter().all(|later| later.traits().channelwise);
            if passed_on { own.clone() } else { 0..geometries[stage].output.c }
        };
        let dims = geometries[0].input;
        let input = pixels(self.input, dims);
        let input = if self.stages[0].traits().channelwise { input.columns(channels(0)) } else { input };
        // What each stage reads: the image, or the line buffer of the stage before.
        let mut inputs = vec![Rows { width: dims.w, origin: input, runs: vec![(0..dims.h, input)] }];
        for (index, stage) in self.stages[..self.stages.len() - 1].iter().enumerate() {
            let height = runs[index].iter().map(|run| run.slot + run.rows.len()).fold(1, usize::max);
            let width = geometries[index].output.w;
            let origin = task.scratch.take(height * width, channels(index).len(), stage.traits().out_size);
            inputs.push(Rows { width, origin, runs: Vec::new() });
        }
        for strip in 0..runs[0].len() {
            for (index, (stage, runs)) in self.stages.iter().zip(runs).enumerate() {
                let Run { rows, slot } = runs[strip].clone();
                if rows.is_empty() {
                    continue;
                }
                let dims @ Dims { w, .. } = geometries[index].output;
                let channels = channels(index);
                let part = |batch| pixels(batch, dims).rows(rows.start * w..rows.end * w).columns(channels.clone());
                let output = match inputs.get_mut(index + 1) {
                    Some(line_buffer) => line_buffer.place(rows.clone(), slot),
                    None => part(self.output),
                };
                let residual = stage.residual.map(part);
                let piece = Piece { rows, channels, input: &inputs[index], output, residual, tiling: self.tiling };
                stage.layer.emit(&piece, task);
            }
        }
    }
}

/// For each run of `consumer`, the input rows that no earlier run has needed, placed clear of those still live.
fn producer_runs(consumer: &Geometry, runs: &[Run]) -> Vec<Run> {
    let mut computed = 0;
    let mut live: Vec<Run> = Vec::new();
    let produce = |consumed: &Run| {
        let needed = if consumed.rows.is_empty() { 0..0 } else { consumer.input_rows(&consumed.rows) };
        let rows = needed.start.max(computed)..needed.end;
        if rows.is_empty() {
            return Run::default();
        }
        computed = needed.end;
        live.retain(|run| run.rows.end > needed.start);
        for run in &mut live {
            let dead = needed.start.saturating_sub(run.rows.start);
            run.slot += dead;
            run.rows.start += dead;
        }
        live.sort_by_key(|run| run.slot);
        let slot = first_gap(live.iter().map(|run| run.slot..run.slot + run.rows.len()), rows.len());
        live.push(Run { rows: rows.clone(), slot });
        Run { rows, slot }
    };
    runs.iter().map(produce).collect()
}
