//! Depthwise convolution and pooling in NHWC.

use std::ptr::null;

use icbench_graph::{Activation, BinaryKind, Conv, DType, Element, Pool, PoolKind};

use super::operands::{BF16_SIZE, narrow};
use super::quantized::{EXACT_IN_FLOAT, Rescale, centred_weights};
use super::{Geometry, Layer, Piece, Traits, UNBOUNDED, activate};
use crate::footprint::{Area, Footprint};
use crate::isa::Isa;
use crate::kernels::elementwise::{Arithmetic, Pairing, Side};
use crate::kernels::window::{Line, Source, Sweep, fold};
use crate::memory::{Constants, Matrix, Memory};
use crate::program::{Task, divide};
use crate::simd::Entry;

/// Output that needs a second pass is made this much at a time, so that the pass finds it in the first-level cache.
const REVISITED_BYTES: usize = 16 << 10;

pub struct Sweeper {
    isa: &'static Isa,
    traits: Traits,
    entry: Entry<Sweep>,
    /// A row for each vector of channels.
    weights: Option<Matrix>,
    /// Applied in turn. The kernel does a first one that only clamps.
    activations: Vec<Activation>,
    rescale: Option<Rescale>,
    /// Whether the kernel can make bytes or bf16 of its own sums.
    fused: bool,
}

impl Sweeper {
    pub fn depthwise(
        isa: &'static Isa,
        conv: &Conv,
        geometry: Geometry,
        elements: [&Element; 2],
        out_size: usize,
        constants: &mut Constants,
    ) -> Self {
        let (taps, lanes, float) = (conv.window.taps(), isa.lanes, elements[0].dtype == DType::F32);
        let (weights, bias, rescale) = if float {
            (conv.weights.to_real(), conv.bias.to_real(), None)
        } else {
            let bias = conv.bias.values::<i32>().unwrap_or_default();
            let exact =
                bias.iter().all(|bias| u64::from(bias.unsigned_abs()) + taps as u64 * 255 * 255 <= EXACT_IN_FLOAT);
            let early = bias.iter().map(|&bias| if exact { bias as f32 } else { 0.0 }).collect();
            let rescale = Rescale::new(isa, conv, elements, (!exact).then_some(bias), out_size == 4);
            (centred_weights(conv).into_iter().map(f32::from).collect(), early, Some(rescale))
        };
        let weights = constants.add(bias.len().div_ceil(lanes), (1 + taps) * lanes, move |to: &mut [f32]| {
            for (channel, (bias, weights)) in bias.iter().zip(weights.chunks(taps)).enumerate() {
                let places = to[channel / lanes * (1 + taps) * lanes + channel % lanes..].iter_mut().step_by(lanes);
                places.zip([bias].into_iter().chain(weights)).for_each(|(place, &value)| *place = value);
            }
        });
        let traits = Traits {
            kind: if float { "depthwise" } else { "int8-depthwise" },
            geometry,
            channelwise: true,
            channel_step: lanes,
            row_step: 1,
            out_size,
            weight_bytes: weights.bytes(),
        };
        let activations = if float { vec![conv.activation] } else { Vec::new() };
        let slide = slide_entry(isa, &geometry);
        let fused = slide.is_some()
            && out_size < 4
            && geometry.output.c.is_multiple_of(lanes)
            && rescale.as_ref().is_none_or(|rescale| rescale.epilogue(0).is_some());
        let entry = slide.unwrap_or(isa.windows[usize::from(fold::WEIGHTED)]);
        Self { isa, traits, entry, weights: Some(weights), activations, rescale, fused }
    }

    pub fn pool(isa: &'static Isa, pool: &Pool, geometry: Geometry, out_size: usize) -> Self {
        let (fold, activations) = pool_steps(pool);
        let traits = Traits { out_size, ..Traits::weightless("pool", geometry, isa.lanes) };
        Self {
            isa,
            traits,
            entry: isa.windows[usize::from(fold)],
            weights: None,
            activations,
            rescale: None,
            fused: false,
        }
    }

    fn lines(&self, piece: &Piece) -> Vec<Line> {
        let Geometry { input, window, .. } = self.traits.geometry;
        let line = |y: usize| {
            let source =
                |(tap, row)| Source { offset: piece.input.get(row..row + 1).distance_from(piece.input.origin), tap };
            Line { sources: window.real_taps(0, y, input.h).map(source).collect() }
        };
        piece.rows.clone().map(line).collect()
    }
}

/// How a pool combines cells, and what is then applied to the result.
pub fn pool_steps(pool: &Pool) -> (u8, Vec<Activation>) {
    match pool.kind {
        PoolKind::Max => (fold::MAX, vec![pool.activation]),
        PoolKind::Average => (fold::MEAN, vec![pool.activation]),
        PoolKind::L2 => (fold::MEAN_SQUARE, vec![Activation::Sqrt, pool.activation]),
    }
}

/// The bounds that a kernel can apply itself, and the activations that remain.
pub fn split_activations(activations: &[Activation], has_residual: bool) -> ((f32, f32), Vec<Activation>) {
    match activations.first().and_then(|first| first.bounds()).filter(|_| !has_residual) {
        Some(bounds) => (bounds, activations[1..].to_vec()),
        None => (UNBOUNDED, activations.to_vec()),
    }
}

/// Adds the residual to a sweep's output, and applies the activations that its kernel could not.
pub fn finish(isa: &Isa, out: Matrix, residual: Option<Matrix>, activations: &[Activation], memory: &Memory) {
    if let Some(residual) = residual {
        // The kernel's output is dense.
        let rows = if out.is_dense() { out.height() } else { 1 };
        for first in (0..out.height()).step_by(rows) {
            let side = |all: Matrix| Side { data: memory.at(all.row(first)), row_stride: all.stride(), repeats: false };
            let pairing = Pairing {
                sides: [out, residual].map(side),
                out: memory.at(out.row(first)),
                rows,
                columns: out.width(),
            };
            // SAFETY: the caller's checked footprint; both matrices have the same shape.
            unsafe { (isa.arithmetic)(&Arithmetic { kind: BinaryKind::Add, pairing, bounds: UNBOUNDED }) }
        }
    }
    activations.iter().for_each(|&activation| activate(isa, activation, out, memory));
}

/// The sliding kernel that wastes least on this width, if there is one for the window.
fn slide_entry(isa: &Isa, Geometry { output, window, .. }: &Geometry) -> Option<Entry<Sweep>> {
    let plain = window.dilation[1] == 1 && window.pad_before[1].max(window.pad_after[1]) <= window.size[1] / 2;
    let fitting = isa.slides.iter().filter(|slide| {
        plain && slide.size == window.size[1] && slide.stride == window.stride[1] && slide.pixels <= output.w
    });
    fitting.min_by_key(|slide| output.w.div_ceil(slide.pixels) * (slide.pixels + 2)).map(|slide| slide.entry)
}

impl Layer for Sweeper {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn emit(&self, piece: &Piece, task: &mut Task) {
        let width = self.traits.geometry.output.w;
        let revisited = (REVISITED_BYTES / (width * piece.channels.len() * 4)).max(1);
        let rows = if self.takes_one_pass(piece) { usize::MAX } else { revisited };
        for rows in divide(piece.rows.clone(), piece.rows.len().div_ceil(rows)) {
            let part = |matrix: Matrix| {
                matrix.rows((rows.start - piece.rows.start) * width..(rows.end - piece.rows.start) * width)
            };
            let (output, residual) = (part(piece.output), piece.residual.map(part));
            self.emit_rows(&Piece { rows, channels: piece.channels.clone(), output, residual, ..*piece }, task);
        }
    }
}

impl Sweeper {
    fn takes_one_pass(&self, piece: &Piece) -> bool {
        let converts = self.rescale.is_some() || self.traits.out_size < 4;
        (self.fused || !converts) && split_activations(&self.activations, piece.residual.is_some()).1.is_empty()
    }

    fn emit_rows(&self, piece: &Piece, task: &mut Task) {
        let (Geometry { input, output, window }, isa, entry) = (self.traits.geometry, self.isa, self.entry);
        let (lines, origin, channels) = (self.lines(piece), piece.input.origin, piece.channels.clone());
        let vectors = channels.start / isa.lanes..channels.end.div_ceil(isa.lanes);
        let weights = self.weights.map(|weights| weights.rows(vectors));
        let Piece { output: out, residual, .. } = *piece;
        let rescale = self.rescale.clone();
        let fused = self.fused && self.takes_one_pass(piece);
        let (bounds, mut activations) = split_activations(&self.activations, residual.is_some());
        // The pass that rounds to bf16 applies the last activation.
        let rounding = (out.size() == BF16_SIZE && !fused).then(|| activations.pop().unwrap_or(Activation::Identity));
        let mark = task.scratch.mark();
        let sums = if out.size() == 4 || fused { out } else { task.scratch.take(out.height(), out.width(), 4) };
        task.scratch.release(mark);
        let footprint = Footprint::writing(out)
            .and_writing(Area::new(sums, lines.len() * output.w, channels.len(), sums.size()))
            .reading(Area::swept(origin, &lines, input.w, channels.len()))
            .reading(weights.map(|weights| Area::first(weights, weights.height() * (1 + window.taps()) * isa.lanes)))
            .reading(residual);
        task.push(footprint, move |memory| {
            let sweep = Sweep {
                input: memory.at(origin),
                in_stride: origin.stride(),
                in_width: input.w,
                lines: &lines[..],
                window,
                channels: channels.len(),
                weights: weights.map_or(null(), |weights| memory.at(weights)),
                out: memory.at(sums),
                out_stride: sums.stride(),
                out_width: output.w,
                bounds,
                epilogue: rescale.as_ref().filter(|_| fused).and_then(|rescale| rescale.epilogue(channels.start)),
                narrow: sums.size() == BF16_SIZE,
            };
            // SAFETY: the checked footprint has every source row, and the kernel was chosen for this window.
            unsafe { entry(&sweep) };
            finish(isa, sums, residual, &activations, memory);
            if let Some(activation) = rounding {
                narrow(isa, activation, sums, out, memory);
            }
            if let Some(rescale) = rescale.as_ref().filter(|_| !fused) {
                rescale.run(memory, sums, true, channels.start, out);
            }
        });
    }
}
