//! What quantized layers add to the float ones: operands in the CPU's integer form, and rescaling.
//!
//! A depthwise layer uses the float kernel, which is exact because its few products of whole numbers stay below 2^24.

use std::sync::Arc;

use icbench_graph::quant::{ConvParams, Multiplier, Output};
use icbench_graph::{Conv, DType, Dims, Element, Window};

use super::{Geometry, Layer, Piece, Traits};
use crate::footprint::Footprint;
use crate::isa::Isa;
use crate::kernels::operand::{Convert, Form};
use crate::kernels::requantize::{Epilogue, Lines, Requantize, Scaling};
use crate::memory::{Matrix, Memory};
use crate::program::Task;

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

/// Bounds on each channel's sum, whatever the input.
fn sum_ranges(conv: &Conv) -> Vec<[i32; 2]> {
    let biases = conv.bias.values::<i32>().unwrap_or_default();
    let weights = centred_weights(conv);
    let range = |(&bias, weights): (&i32, &[i16])| {
        let reach = 255 * weights.iter().map(|weight| i64::from(weight.abs())).sum::<i64>();
        match [-reach, reach].map(|end| i32::try_from(i64::from(bias) + end)) {
            [Ok(least), Ok(greatest)] => [least, greatest],
            // The sum may wrap around.
            _ => [i32::MIN, i32::MAX],
        }
    };
    biases.iter().zip(weights.chunks(weights.len() / biases.len())).map(range).collect()
}

/// The bit that makes a tensor's bytes unsigned, and its zero point after that.
pub fn unsigned(element: &Element) -> (u8, u8) {
    let flip = if element.dtype == DType::I8 { 0x80 } else { 0 };
    (flip, element.per_tensor().map_or(0, |(_, zero)| zero as u8) ^ flip)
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
        let ConvParams { multipliers, output, .. } = ConvParams::new(conv, input, output);
        let lines = Lines::new(&multipliers, &sum_ranges(conv), output, isa.fused);
        Self { isa, scaling: Arc::new(Scaling::new(&multipliers, lines, late_bias, output)), to_floats }
    }

    /// With one multiplier for so many columns.
    pub fn uniform(isa: &'static Isa, multiplier: Multiplier, output: Output, columns: usize) -> Self {
        let multipliers = vec![multiplier; columns];
        let lines = Lines::new(&multipliers, &vec![[i32::MIN, i32::MAX]; columns], output, isa.fused);
        Self { isa, scaling: Arc::new(Scaling::new(&multipliers, lines, None, output)), to_floats: false }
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
        // SAFETY: the caller's checked footprint has both matrices, of one shape, for channels of this layer.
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
        let traits = Traits::weightless("widen", geometry, isa.lanes);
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
        task.push(Footprint::writing(both[1]).reading([both[0]]), move |memory| {
            for (from, to) in (0..both[0].height()).map(|row| (both[0].row(row), both[1].row(row))) {
                // SAFETY: the checked footprint; both rows have the same number of elements.
                unsafe { (isa.convert)(&Convert { form, from: memory.span(from), to: memory.at(to) }) }
            }
        });
    }
}
