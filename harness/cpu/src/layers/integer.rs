//! The product of a quantized dense layer: bytes or `i16`, whichever the CPU multiplies, into `i32` sums.

use icbench_graph::{Conv, Element, Tensor};

use super::multiply::{Multiply, Segments};
use super::quantized::{centred_weights, unsigned};
use crate::footprint::{Area, Footprint};
use crate::isa::{IntegerKernels, Isa};
use crate::kernels::operand::{Form, RowSums};
use crate::memory::{Constants, Matrix};
use crate::program::Task;
use crate::simd::Dot;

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
        segments.depth = kernels.tiles.padded_depth((length * form.size()).div_ceil(4));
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
        let ones_read = Area::of::<f32>(ones, 1, depth.next_multiple_of(multiply.lanes));
        let reads = [Area::walked(a, walk, rows, &segments, depth), ones_read];
        task.push(Footprint::writing(terms).reading(reads), move |memory| {
            let (a, weights, out) = (memory.at(a), memory.at(ones), memory.span(terms));
            // SAFETY: the checked footprint has these rows, and the ones in whole vectors.
            unsafe { entry(&RowSums { a, walk, segments: &segments[..], depth, weights, factor, out }) }
        });
        Some(terms)
    }
}
