//! What quantized layers add to the float ones: operands in the CPU's integer form, and rescaling.
//!
//! A dense layer multiplies bytes or `i16` into `i32` sums. A depthwise layer uses the float kernel, which is exact
//! because its few products of small whole numbers stay below 2^24.

use std::sync::Arc;

use icbench_graph::quant::ConvParams;
use icbench_graph::{Conv, DType, Dims, Element, Tensor, Window};

use super::dense::Segments;
use super::{Geometry, Layer, Multiply, Piece, Traits};
use crate::isa::{IntegerKernels, Isa};
use crate::kernels::operand::{Convert, Form, RowSums};
use crate::kernels::requantize::{Epilogue, Requantize, Scaling};
use crate::memory::{Constants, Matrix, Memory};
use crate::program::Task;
use crate::simd::Dot;

/// Every whole number up to this is an `f32`.
pub const EXACT_IN_FLOAT: u64 = 1 << 24;

/// The most taps whose products of two 9-bit numbers add up exactly in `f32`.
pub const MAX_EXACT_TAPS: usize = EXACT_IN_FLOAT as usize / (255 * 255);

/// Each weight less its channel's zero point.
pub fn centred_weights(conv: &Conv) -> Vec<i16> {
    let (weights, quant) = (conv.weights.bytes(), conv.weights.ty().element.quant.as_ref());
    let signed = conv.weights.ty().dtype() == DType::I8;
    let mut centred = Vec::with_capacity(weights.len());
    for (channel, row) in weights.chunks(weights.len() / conv.weights.shape()[0]).enumerate() {
        let zero = quant.map_or(0, |quant| quant.at(channel).1) as i16;
        centred.extend(row.iter().map(|&byte| if signed { i16::from(byte as i8) } else { i16::from(byte) } - zero));
    }
    centred
}

/// The bit that makes a tensor's bytes unsigned, and its zero point after that.
fn unsigned(element: &Element) -> (u8, u8) {
    let flip = if element.dtype == DType::I8 { 0x80 } else { 0 };
    (flip, element.per_tensor().map_or(0, |(_, zero)| zero as u8) ^ flip)
}

/// How a quantized dense layer multiplies.
pub struct IntegerProduct {
    pub kernels: &'static IntegerKernels,
    pub form: Form,
    /// Each byte of an input cell that stands for real zero.
    pub padding: u8,
    /// What was taken off every weight to make it fit a byte, and a segment's worth of ones to make up for it.
    shift: Option<(i32, Matrix)>,
}

impl IntegerProduct {
    /// Also gives each channel's weights as words, and its bias as the bits of an `i32`. Sets the segments' depth.
    pub fn new(
        isa: &'static Isa,
        conv: &Conv,
        [input, _]: [&Element; 2],
        segments: &mut Segments,
        constants: &mut Constants,
    ) -> (Self, Tensor, Vec<f32>) {
        let (weights, (flip, zero)) = (centred_weights(conv), unsigned(input));
        let (low, high) = weights.iter().fold((0, 0), |(low, high), &weight| (weight.min(low), weight.max(high)));
        // Zero points that differ between channels can spread the weights too far for any shift.
        let quads = isa.quads.as_ref().filter(|_| high - low <= 255);
        let kernels = quads.unwrap_or(&isa.pairs);
        let (form, padding, input_zero) = match kernels.dot {
            Dot::Pairs => (Form::Short { flip, zero }, 0, 0),
            Dot::MixedQuads => (Form::Byte { flip }, zero, i32::from(zero)),
            Dot::SignedQuads => (Form::Byte { flip: flip ^ 0x80 }, zero ^ 0x80, i32::from(zero) - 128),
        };
        let shift = if quads.is_some() { (high - 127).max(0) + (low + 128).min(0) } else { 0 };

        let Segments { length, count, .. } = *segments;
        segments.depth = (length * form.size()).div_ceil(4);
        let mut words = vec![0f32; weights.len() / length * segments.depth];
        for (to, from) in words.chunks_mut(segments.depth).zip(weights.chunks(length)) {
            match quads {
                Some(_) => {
                    bytemuck::cast_slice_mut(to).iter_mut().zip(from).for_each(|(to, &w)| *to = (w - shift) as i8)
                }
                None => bytemuck::cast_slice_mut(to)[..length].copy_from_slice(from),
            }
        }
        let biases = conv.bias.values::<i32>().unwrap_or_default().iter().zip(weights.chunks(length * count));
        let bias = biases.map(|(&bias, row)| {
            let total = row.iter().fold(0i32, |total, &weight| total.wrapping_add(weight.into()));
            f32::from_bits(bias.wrapping_sub(total.wrapping_mul(input_zero)) as u32)
        });
        let shift = (shift != 0).then(|| {
            let bytes = segments.depth.next_multiple_of(isa.lanes) * 4;
            (shift.into(), constants.add(1, bytes, move |ones: &mut [u8]| ones[..length].fill(1)))
        });
        (Self { kernels, form, padding, shift }, Tensor::new([words.len()], words), bias.collect())
    }

    /// If the weights were shifted, adds the call that works out what each row's sums then lack.
    pub fn row_terms(
        &self,
        multiply: &Multiply,
        segments: Vec<usize>,
        depth: usize,
        rows: usize,
        task: &mut Task,
    ) -> Option<Matrix> {
        let ((factor, ones), entry) = (self.shift?, self.kernels.row_sums);
        let (a, walk, terms) = (multiply.a, multiply.walk, task.scratch.take(1, rows, 4));
        task.push(move |memory| {
            let (a, weights, out) = (memory.at(a), memory.at(ones), memory.span(terms));
            // SAFETY: the plan; these are the rows that the product reads.
            unsafe { entry(&RowSums { a, walk, segments: &segments[..], depth, weights, factor, out }) }
        });
        Some(terms)
    }
}

/// Turns a layer's sums into its output.
#[derive(Clone)]
pub struct Rescale {
    isa: &'static Isa,
    scaling: Arc<Scaling>,
    to_floats: bool,
}

impl Rescale {
    pub fn new(
        isa: &'static Isa,
        conv: &Conv,
        [input, output]: [&Element; 2],
        late_bias: Option<&[i32]>,
        to_floats: bool,
    ) -> Self {
        let params = ConvParams::new(conv, input, output);
        Self { isa, scaling: Arc::new(Scaling::new(&params.multipliers, late_bias, params.output)), to_floats }
    }

    pub fn epilogue(&self, first_channel: usize) -> Option<Epilogue> {
        self.scaling.epilogue(first_channel)
    }

    pub fn run(&self, memory: &Memory, sums: Matrix, from_floats: bool, first_channel: usize, out: Matrix) {
        let args = Requantize {
            scaling: &*self.scaling,
            first_channel,
            sums: memory.at(sums),
            sums_stride: sums.stride(),
            from_floats,
            out: memory.at(out),
            out_stride: out.stride(),
            to_floats: self.to_floats,
            rows: out.height(),
            columns: out.width(),
        };
        // SAFETY: the plan gives the caller both matrices, of one shape, for channels of this layer.
        unsafe { (self.isa.requantize)(&args) }
    }
}

/// Turns bytes into `f32` steps from the zero point, for a quantized depthwise layer at the head of a chain.
pub struct Widen {
    isa: &'static Isa,
    traits: Traits,
    form: Form,
}

impl Widen {
    pub fn new(isa: &'static Isa, dims: Dims, element: &Element) -> Self {
        let geometry = Geometry { input: dims, output: dims, window: Window::new([1, 1], [1, 1]) };
        let traits = Traits {
            kind: "widen",
            geometry,
            channelwise: true,
            channel_step: isa.lanes,
            out_size: 4,
            weight_bytes: 0,
        };
        let (flip, zero) = unsigned(element);
        Self { isa, traits, form: Form::Float { flip, zero } }
    }
}

impl Layer for Widen {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn emit(&self, piece: &Piece, task: &mut Task) {
        let (isa, form, mut both) = (self.isa, self.form, [piece.input.get(piece.rows.clone()), piece.output]);
        if both.iter().all(|matrix| matrix.is_dense()) {
            both = both.map(|matrix| matrix.in_rows_of(matrix.count()));
        }
        task.push(move |memory| {
            for (from, to) in (0..both[0].height()).map(|row| (both[0].row(row), both[1].row(row))) {
                // SAFETY: the plan; both rows have the same number of elements.
                unsafe { (isa.convert)(&Convert { form, from: memory.span(from), to: memory.at(to) }) }
            }
        });
    }
}
