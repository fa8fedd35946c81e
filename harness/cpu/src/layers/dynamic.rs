//! A dynamically quantized dense layer: the integer product of raw bytes, whose sums are then corrected and scaled.

use std::ops::Range;
use std::ptr::null;

use icbench_graph::quant::Quantizer;
use icbench_graph::{Activation, Conv, DType, Dims, Element, Tensor, TensorType, Window};

use super::dense::Dense;
use super::quantized::centred_weights;
use super::{Geometry, Layer, Multiply, Piece, Rows, Traits, activate};
use crate::footprint::Footprint;
use crate::isa::{Isa, Tiles};
use crate::kernels::dynamic::ScaleSums;
use crate::memory::{Constants, Matrix, Memory};
use crate::program::{Task, by_block};

/// A tensor's scales, which exist only once the model runs.
#[derive(Clone, Copy)]
pub struct Scales {
    pub data: Matrix,
    /// The units, such as elements or pixels, that share each.
    pub run: usize,
}

impl Scales {
    /// For a tensor of so many `units`.
    pub fn new(data: Matrix, units: usize) -> Self {
        Self { data, run: units / (data.count() / 2) }
    }

    /// # Safety
    /// The caller's checked footprint reads the scales.
    pub unsafe fn at(self, memory: &Memory, unit: usize) -> Quantizer {
        // SAFETY: the caller vouches for it.
        Quantizer::dynamic(unsafe { &*memory.span::<[f32; 2]>(self.data) }[unit / self.run])
    }

    /// Cuts `units` where their scale changes.
    pub fn runs(self, units: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        by_block(units, self.run).map(move |(run, own)| run * self.run + own.start..run * self.run + own.end)
    }
}

/// Where a layer's tensors lie, each as one row.
#[derive(Clone, Copy)]
pub struct Places {
    pub scales: Matrix,
    pub residual: Option<Matrix>,
    pub output: Matrix,
}

/// Turns a layer's sums into its output.
#[derive(Clone, Copy)]
pub struct Scaling {
    isa: &'static Isa,
    /// By output pixel.
    scales: Scales,
    /// The rows of [`ScaleSums::terms`].
    terms: Matrix,
    /// The whole of each, with a row for each pixel.
    residual: Option<Matrix>,
    output: Matrix,
    /// None for integer sums.
    activation: Option<Activation>,
}

impl Scaling {
    /// The pixels and channels of a part of the output.
    fn locate(&self, part: Matrix) -> (Range<usize>, Range<usize>) {
        let offset = part.distance_from(self.output);
        let pixel = offset / self.output.width();
        let channel = offset % self.output.width();
        (pixel..pixel + part.height(), channel..channel + part.width())
    }

    /// Adds the call that computes `out`: each block's sums, and its scaling while they are in cache.
    pub fn emit(self, multiply: Multiply, out: Matrix, task: &mut Task) {
        let (pixels, channels) = self.locate(out);
        let residual = self.residual.map(|residual| residual.rows(pixels).columns(channels));
        let (rows, columns) = multiply.block_shape(out.height());
        let sums = task.scratch.take(rows, columns, size_of::<i32>());
        let footprint = multiply.footprint(out, sums).reading([self.scales.data, self.terms]).reading(residual);
        task.push(footprint, move |memory| {
            multiply.run_blocks(memory, out, Some(sums), |_, sums, place| self.run(memory, sums, place));
        });
    }

    fn run(&self, memory: &Memory, sums: Matrix, out: Matrix) {
        let (pixels, channels) = self.locate(out);
        let fused = self.activation.map(|own| if ScaleSums::applies(own) { own } else { Activation::Identity });
        let terms = [0, 1, 2].map(|row| memory.at::<f32>(self.terms.row(row).columns(channels.clone())).cast_const());
        for run in self.scales.runs(pixels.clone()) {
            let part = |whole: Matrix| memory.at::<f32>(whole.rows(run.clone()).columns(channels.clone()));
            // SAFETY: the checked footprint of `emit`.
            unsafe {
                (self.isa.dynamic.scale_sums)(&ScaleSums {
                    quantizer: self.scales.at(memory, run.start),
                    sums: memory.at(sums.row(run.start - pixels.start)),
                    sums_stride: sums.stride(),
                    terms,
                    residual: self.residual.map_or(null(), |residual| part(residual)),
                    out: part(self.output),
                    out_stride: self.output.stride(),
                    rows: run.len(),
                    columns: channels.len(),
                    activation: fused,
                });
            }
        }
        if let Some(activation) = self.activation.filter(|_| fused != self.activation) {
            activate(self.isa, activation, out, memory);
        }
    }
}

/// It is the only layer of its chain, so each piece lies in the output that it was given.
pub struct DynamicDense {
    traits: Traits,
    /// The product, on an input that has its padding already.
    dense: Dense,
    scaling: Scaling,
}

impl DynamicDense {
    pub fn new(
        isa: &'static Isa,
        conv: &Conv,
        factors: &[f32],
        geometry: Geometry,
        (places, dtype): (Places, DType),
        constants: &mut Constants,
    ) -> Self {
        let channels = factors.len();
        let weights = centred_weights(conv);
        let total = |filter: &[i16]| filter.iter().fold(0i32, |total, &weight| total.wrapping_add(weight.into()));
        let totals = weights.chunks(weights.len() / channels).map(|filter| f32::from_bits(total(filter) as u32));
        let terms: Vec<f32> = totals.chain(factors.iter().copied()).chain(conv.bias.to_real()).collect();
        let scaling = Scaling {
            isa,
            scales: Scales::new(places.scales, places.output.count() / channels),
            terms: constants.add(3, channels, move |to: &mut [f32]| to.copy_from_slice(&terms)),
            residual: places.residual.map(|residual| residual.in_rows_of(channels)),
            output: places.output.in_rows_of(channels),
            activation: (dtype == DType::F32).then_some(conv.activation),
        };

        let Window { pad_before, pad_after, .. } = conv.window;
        let window = Window { pad_before: [0, 0], pad_after: [0, 0], ..conv.window };
        let h = pad_before[0] + geometry.input.h + pad_after[0];
        let w = pad_before[1] + geometry.input.w + pad_after[1];
        let padded = Geometry { input: Dims { h, w, ..geometry.input }, window, ..geometry };
        let bias = Tensor::zeros(TensorType::new([channels], DType::I32)).into();
        let bare = Conv { bias, window, activation: Activation::Identity, ..conv.clone() };
        let dense = Dense::dynamic(isa, &bare, padded, &Element::from(DType::U8), scaling, constants);
        let kind = if geometry.is_pointwise() { "dynamic-int8-pointwise" } else { "dynamic-int8-conv" };
        Self { traits: Traits { kind, geometry, ..dense.traits().clone() }, dense, scaling }
    }

    /// Adds the call that copies the input under `piece`, with its image's zero point around it.
    fn pad(&self, piece: &Piece, task: &mut Task) -> Rows {
        let geometry = self.traits.geometry;
        let Geometry { input, window, .. } = geometry;
        let rows = geometry.padded_rows(&piece.rows);
        let width = window.pad_before[1] + input.w + window.pad_after[1];
        let copy = task.scratch.take(rows.len(), width * input.c, 1);
        let real = geometry.input_rows(&piece.rows);
        let from = (!real.is_empty()).then(|| piece.input.get(real.clone()));
        let top = (real.start + window.pad_before[0]).saturating_sub(rows.start);
        let (pixels, _) = self.scaling.locate(piece.output);
        let scales = self.scaling.scales;
        task.push(Footprint::writing(copy).reading([scales.data]).reading(from), move |memory| {
            // SAFETY: the checked footprint.
            let (zero_point, to) = unsafe { (scales.at(memory, pixels.start).zero_point, &mut *memory.span(copy)) };
            to.fill(zero_point as u8);
            // SAFETY: the checked footprint.
            let from = from.map_or(&[][..], |from| unsafe { &*memory.span::<u8>(from) });
            for (to, from) in to.chunks_mut(copy.width()).skip(top).zip(from.chunks(input.w * input.c)) {
                to[window.pad_before[1] * input.c..][..from.len()].copy_from_slice(from);
            }
        });
        let origin = copy.in_rows_of(input.c);
        Rows { width, origin, runs: vec![(rows, origin)] }
    }
}

impl Layer for DynamicDense {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn tiles(&self) -> Option<&'static Tiles> {
        self.dense.tiles()
    }

    fn emit(&self, piece: &Piece, task: &mut Task) {
        let mark = task.scratch.mark();
        let padded = self.traits.geometry.is_padded().then(|| self.pad(piece, task));
        let input = padded.as_ref().unwrap_or(piece.input);
        let piece =
            Piece { rows: piece.rows.clone(), channels: piece.channels.clone(), input, residual: None, ..*piece };
        self.dense.emit(&piece, task);
        task.scratch.release(mark);
    }
}
