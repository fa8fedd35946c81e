//! Runs layers depth first: each strip of the last layer's rows pulls just the rows that it needs through the others,
//! so the tensors between them exist only as a few rows in the thread's own cache.

use std::ops::Range;

use super::placement::first_gap;
use crate::layers::{Geometry, Layer, Piece, Rows, Tiling};
use crate::memory::Matrix;
use crate::program::Task;

/// A layer with the geometry under which it is scheduled, and its residual for one image.
pub struct Stage<'a> {
    pub layer: &'a dyn Layer,
    pub geometry: Geometry,
    pub residual: Option<Matrix>,
}

/// Some rows and channels of one image's output, to be computed strip after strip.
pub struct Band<'a> {
    pub stages: &'a [Stage<'a>],
    /// The whole image, a row per pixel, as is `output`.
    pub input: Matrix,
    pub output: Matrix,
    pub strips: Vec<Range<usize>>,
    /// A part of the last layer's channels only if all layers after the first are channelwise.
    pub channels: Range<usize>,
    pub tiling: Tiling,
}

/// Rows that a stage computes for one strip, and the row of its buffer at which they go.
#[derive(Clone)]
struct Run {
    rows: Range<usize>,
    at: usize,
}

impl Band<'_> {
    pub fn emit(&self, task: &mut Task) {
        let (mark, last) = (task.scratch.mark(), self.stages.len() - 1);
        let runs = self.runs();
        let first = &self.stages[0];
        let input = if first.layer.traits().channelwise { self.input.columns(self.channels(0)) } else { self.input };
        // What each stage reads.
        let mut sources = vec![Rows::whole(input, first.geometry.input.w)];
        for (index, stage) in self.stages[..last].iter().enumerate() {
            let height = runs[index].iter().map(|run| run.at + run.rows.len()).max().unwrap_or(0).max(1);
            let (width, size) = (stage.geometry.output.w, stage.layer.traits().out_size);
            let origin = task.scratch.take(height * width, self.channels(index).len(), size);
            sources.push(Rows { width, origin, runs: Vec::new() });
        }
        for strip in 0..self.strips.len() {
            for (index, (stage, runs)) in self.stages.iter().zip(&runs).enumerate() {
                let (Run { rows, at }, width) = (runs[strip].clone(), stage.geometry.output.w);
                if rows.is_empty() {
                    continue;
                }
                let channels = self.channels(index);
                let part = |image: Matrix| image.rows(rows.start * width..rows.end * width).columns(channels.clone());
                let output = match sources.get_mut(index + 1) {
                    Some(buffer) => {
                        let place = buffer.origin.rows(at * width..(at + rows.len()) * width);
                        buffer.runs.push((rows.clone(), place));
                        place
                    }
                    None => part(self.output),
                };
                let (input, residual, tiling) = (&sources[index], stage.residual.map(part), self.tiling);
                stage.layer.emit(&Piece { rows, channels, input, output, residual, tiling }, task);
            }
        }
        task.scratch.release(mark);
    }

    fn channels(&self, stage: usize) -> Range<usize> {
        let passed_on = self.stages[stage + 1..].iter().all(|later| later.layer.traits().channelwise);
        if passed_on { self.channels.clone() } else { 0..self.stages[stage].geometry.output.c }
    }

    /// For each stage and strip, the rows that no earlier strip has computed, placed clear of those still needed.
    fn runs(&self) -> Vec<Vec<Run>> {
        let mut runs = vec![self.strips.iter().map(|rows| Run { rows: rows.clone(), at: 0 }).collect::<Vec<_>>()];
        for reader in self.stages[1..].iter().rev() {
            let (mut done, mut kept) = (0, Vec::<Run>::new());
            let own = runs[0].iter().map(|read| {
                let needed = if read.rows.is_empty() { 0..0 } else { reader.geometry.input_rows(&read.rows) };
                let rows = needed.start.max(done)..needed.end;
                if rows.is_empty() {
                    return Run { rows: 0..0, at: 0 };
                }
                kept.retain(|run| run.rows.end > needed.start);
                for old in &mut kept {
                    let dropped = needed.start.saturating_sub(old.rows.start);
                    (old.at, old.rows.start) = (old.at + dropped, old.rows.start + dropped);
                }
                kept.sort_by_key(|run| run.at);
                let run =
                    Run { at: first_gap(kept.iter().map(|run| run.at..run.at + run.rows.len()), rows.len()), rows };
                done = needed.end;
                kept.push(run.clone());
                run
            });
            let own = own.collect();
            runs.insert(0, own);
        }
        runs
    }
}
