//! Winograd's convolution for float 3x3 layers of stride 1 in NHWC.
//!
//! The input's tiles are transformed to points, each point has a matrix product of its own, and the sums are
//! transformed back to pixels.

use std::ops::Range;
use std::ptr::null;
use std::sync::Arc;

use icbench_graph::{Activation, Conv};

use super::dense::{interleave, pack_bias};
use super::small_product::{Operands, emit_batch};
use super::{Geometry, Layer, Piece, Traits, UNBOUNDED, activate};
use crate::footprint::{Area, Footprint};
use crate::isa::{Isa, Tiles, WinogradKernels};
use crate::kernels::winograd::{Points, TileInput, TileOutput, filter_transform};
use crate::memory::{ALIGNMENT, Constants, Matrix, Memory};
use crate::program::{Task, by_block};
use crate::simd::MAX_LANES;

/// The vectors of output channels whose sums are in cache at once.
const BLOCK_VECTORS: usize = 4;

/// Fetching a weight from memory takes as long as this many multiply-adds.
const WEIGHT_COST: f64 = 8.0;

/// Transforming one channel of one point takes as long as this many.
const TRANSFORM_COST: f64 = 10.0;

pub struct Winograd {
    isa: &'static Isa,
    kernels: &'static WinogradKernels,
    traits: Traits,
    groups: usize,
    /// A row for each vector of output channels: by group, then by block, then by point.
    weights: Matrix,
    /// A row for each group.
    bias: Matrix,
    zeros: Matrix,
    activation: Activation,
}

/// The points of some tiles, in scratch.
#[derive(Clone, Copy)]
struct Transformed {
    /// A row for each point.
    data: Matrix,
    tiles: [usize; 2],
    tile_stride: usize,
}

impl Transformed {
    fn new(side: usize, tiles: [usize; 2], tile_stride: usize, task: &mut Task) -> Self {
        let length = tiles[0] * tiles[1] * tile_stride;
        // An odd number of cache lines between the points keeps them from sharing cache sets.
        let lines = (length * 4).div_ceil(ALIGNMENT) | 1;
        let data = task.scratch.take(points(side), lines * ALIGNMENT / 4, 4).columns(0..length);
        Self { data, tiles, tile_stride }
    }

    fn points(self, memory: &Memory, channels: usize) -> Points {
        let Self { data, tiles, tile_stride } = self;
        Points { data: memory.at(data), tiles, channels, tile_stride, point_stride: data.stride() }
    }

    /// The first point's matrix.
    fn first(self) -> Matrix {
        self.data.row(0).in_rows_of(self.tile_stride)
    }
}

fn points(side: usize) -> usize {
    (side + 2) * (side + 2)
}

/// The transforms with which a layer is likely to be quickest, if any is quicker than the direct convolution.
fn best_kernels(isa: &'static Isa, conv: &Conv, geometry: &Geometry) -> Option<&'static WinogradKernels> {
    let Geometry { input, output, window } = geometry;
    let inputs = input.c / conv.groups;
    let outputs = output.c / conv.groups;
    let plain = window.size == [3, 3] && window.stride == [1, 1] && window.dilation == [1, 1];
    // Wider padding would make tiles with no input at all.
    let near = window.pad_before.iter().chain(&window.pad_after).all(|&pad| pad <= 2);
    if !plain || !near || inputs < MAX_LANES || conv.weights.values::<f32>().is_none() {
        return None;
    }
    // No saving in vector products makes up for the matrix unit.
    if isa.float_tiles().on_matrix_unit {
        return None;
    }
    // Each cost is for one pair of an input and an output channel.
    let transforms = TRANSFORM_COST * (1.0 / inputs as f64 + 1.0 / outputs as f64);
    let cost = |kernels: &WinogradKernels| {
        let tiles = output.h.div_ceil(kernels.side) * output.w.div_ceil(kernels.side);
        points(kernels.side) as f64 * (tiles as f64 * (1.0 + transforms) + WEIGHT_COST)
    };
    let direct = window.taps() as f64 * ((output.h * output.w) as f64 + WEIGHT_COST);
    isa.winograd.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).filter(|kernels| cost(kernels) < 0.9 * direct)
}

impl Winograd {
    /// Whether a layer may run so. It then reads and writes `f32`, in any precision.
    pub fn suits(isa: &'static Isa, conv: &Conv, geometry: &Geometry) -> bool {
        best_kernels(isa, conv, geometry).is_some()
    }

    /// If it suits the layer.
    pub fn new(isa: &'static Isa, conv: &Conv, geometry: Geometry, constants: &mut Constants) -> Option<Self> {
        let kernels = best_kernels(isa, conv, &geometry)?;
        let Conv { groups, activation, .. } = *conv;
        let lanes = isa.lanes;
        let inputs = geometry.input.c / groups;
        let outputs = geometry.output.c / groups;
        let zeros = constants.add(1, inputs, |_: &mut [f32]| {});
        let bias = pack_bias(isa, conv.bias.to_real(), groups, constants);
        let filters = Arc::clone(&conv.weights);
        let rows = groups * outputs.div_ceil(lanes) * points(kernels.side);
        let weights = constants.add(rows, inputs * lanes, move |mut to: &mut [f32]| {
            let groups = bytemuck::cast_slice::<_, f32>(filters.bytes()).chunks(outputs * 9 * inputs);
            for block in groups.flat_map(|group| group.chunks(BLOCK_VECTORS * lanes * 9 * inputs)) {
                let written = pack_block(block, kernels.side, inputs, lanes, to);
                to = &mut to[written..];
            }
        });
        let traits = Traits {
            kind: kernels.name,
            geometry,
            channelwise: false,
            channel_step: if groups == 1 { BLOCK_VECTORS * lanes } else { outputs },
            row_step: kernels.side,
            out_size: 4,
            weight_bytes: weights.bytes(),
        };
        Some(Self { isa, kernels, traits, groups, weights, bias, zeros, activation })
    }

    /// The multiply-adds of its products, for a layer that has `direct` of them otherwise.
    pub fn macs(&self, direct: u64) -> u64 {
        let output = self.traits.geometry.output;
        let side = self.kernels.side;
        let tiles = output.h.div_ceil(side) * output.w.div_ceil(side);
        direct / (9 * output.h * output.w) as u64 * (points(side) * tiles) as u64
    }

    /// Adds the call that transforms one group's input under `piece`.
    fn transform_input(&self, piece: &Piece, group: usize, task: &mut Task) -> Transformed {
        let geometry = self.traits.geometry;
        let WinogradKernels { side, input: entry, .. } = *self.kernels;
        let channels = geometry.input.c / self.groups;
        let rows = geometry.input_rows(&piece.rows);
        let size = [rows.len(), geometry.input.w];
        let padding = [rows.start + geometry.window.pad_before[0] - piece.rows.start, geometry.window.pad_before[1]];
        let input = piece.input.get(rows).columns(group * channels..(group + 1) * channels);
        let tiles = [piece.rows.len(), geometry.output.w].map(|length| length.div_ceil(side));
        let transformed = Transformed::new(side, tiles, channels, task);
        let zeros = self.zeros;
        let reads = [Area::of::<f32>(input, size[0] * size[1], channels), Area::first(zeros, channels)];
        task.push(Footprint::writing(transformed.data).reading(reads), move |memory| {
            let points = transformed.points(memory, channels);
            let stride = input.stride();
            // SAFETY: the checked footprint, and `best_kernels` has seen that there is a vector of channels.
            unsafe {
                entry(&TileInput { input: memory.at(input), stride, size, padding, zeros: memory.at(zeros), points })
            }
        });
        transformed
    }

    /// Adds the calls for one block of a group's `channels`.
    fn emit_block(&self, piece: &Piece, input: Transformed, group: usize, channels: Range<usize>, task: &mut Task) {
        let Self { isa, activation, .. } = *self;
        let WinogradKernels { side, output: entry, .. } = *self.kernels;
        let output = self.traits.geometry.output;
        let vectors = channels.len().div_ceil(isa.lanes);
        let first_row = group * (self.weights.height() / self.groups) + channels.start / isa.lanes * points(side);
        let weights = self.weights.rows(first_row..first_row + vectors);
        let sums = Transformed::new(side, input.tiles, vectors * isa.lanes, task);
        let first = Operands { a: input.first(), b: weights, addend: None, out: sums.first() };
        let strides = [input.data.stride(), weights.count(), sums.data.stride()];
        emit_batch(isa, piece.tiling, first, points(side), strides, task);

        let start = group * (output.c / self.groups) + channels.start - piece.channels.start;
        let own = |matrix: Matrix| matrix.columns(start..start + channels.len());
        let out = own(piece.output);
        let residual = piece.residual.map(own);
        let bias = self.bias.row(group).columns(channels.start..channels.start + vectors * isa.lanes);
        let size = [piece.rows.len(), output.w];
        let written = Area::of::<f32>(out, size[0] * size[1], out.width());
        task.push(Footprint::writing(written).reading([sums.data, bias]).reading(residual), move |memory| {
            let args = TileOutput {
                points: sums.points(memory, out.width()),
                bias: memory.at(bias),
                residual: residual.map_or(null(), |residual| memory.at(residual)),
                residual_stride: residual.map_or(0, Matrix::stride),
                out: memory.at(out),
                out_stride: out.stride(),
                size,
                bounds: activation.bounds().unwrap_or(UNBOUNDED),
            };
            // SAFETY: the checked footprint has the sums and the bias in whole vectors.
            unsafe { entry(&args) };
            if activation.bounds().is_none() {
                activate(isa, activation, out, memory);
            }
        });
    }
}

impl Layer for Winograd {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn tiles(&self) -> Option<&'static Tiles> {
        Some(&self.isa.tiles)
    }

    fn emit(&self, piece: &Piece, task: &mut Task) {
        let block = BLOCK_VECTORS * self.isa.lanes;
        let start = task.scratch.mark();
        for (group, own) in by_block(piece.channels.clone(), self.traits.geometry.output.c / self.groups) {
            let input = self.transform_input(piece, group, task);
            let mark = task.scratch.mark();
            for first in own.clone().step_by(block) {
                self.emit_block(piece, input, group, first..own.end.min(first + block), task);
                task.scratch.release(mark);
            }
            task.scratch.release(start);
        }
    }
}

/// Transforms the filters of one block of output channels into the start of `to`, and returns the floats written.
fn pack_block(filters: &[f32], side: usize, inputs: usize, lanes: usize, to: &mut [f32]) -> usize {
    let factors = filter_transform(side);
    let length = inputs * lanes;
    let vectors = filters.len().div_ceil(9 * length);
    let combine = |from: &[f32], [a, b, c]: [f32; 3], to: &mut [f32]| {
        let taps = from.iter().zip(&from[to.len()..]).zip(&from[2 * to.len()..]);
        to.iter_mut().zip(taps).for_each(|(to, ((x, y), z))| *to = a * x + b * y + c * z);
    };
    let mut halfway = vec![0.0; 3 * length];
    for (vector, filters) in filters.chunks(9 * length).enumerate() {
        let mut taps = vec![0.0; 9 * length];
        interleave(filters, 9 * inputs, &mut taps);
        for (row, &down) in factors.iter().enumerate() {
            combine(&taps, down, &mut halfway);
            for (column, &across) in factors.iter().enumerate() {
                let point = row * factors.len() + column;
                combine(&halfway, across, &mut to[(point * vectors + vector) * length..][..length]);
            }
        }
    }
    points(side) * vectors * length
}
