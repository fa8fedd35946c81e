//! Operators from one element to one element.

use bytemuck::Pod;
use icbench_graph::quant::{self, Quantizer};
use icbench_graph::{Activation, Quantization, Rounding};

use super::{PlacedNode, with_type};
use crate::kernels::elementwise::Activate;
use crate::kernels::quantize::Quantize;
use crate::program::Task;

pub fn unary(node: &PlacedNode, activation: Activation) -> Vec<Task> {
    let isa = node.isa;
    node.fill_rows(node.output.ty.count(), node.output.ty.count(), move |run, x: &[f32], y: &mut [f32]| {
        let args =
            Activate { activation, input: x[run].as_ptr(), out: y.as_mut_ptr(), rows: 1, columns: y.len(), stride: 0 };
        // SAFETY: both are slices of one length.
        unsafe { (isa.activate)(&args) }
    })
}

pub fn lookup(node: &PlacedNode, table: [u8; 256]) -> Vec<Task> {
    // A change between `u8` and `i8` alone, as at the ends of many files, needs no table.
    let flip = table[0];
    if (0..=255).zip(table).all(|(byte, entry)| entry == byte ^ flip) {
        return map(node, move |byte: u8| byte ^ flip);
    }
    map(node, move |byte: u8| table[usize::from(byte)])
}

#[allow(clippy::unnecessary_cast, reason = "a type is also cast to itself")]
pub fn cast(node: &PlacedNode) -> Vec<Task> {
    with_type!(node.input().ty.dtype(), T => with_type!(node.output.ty.dtype(), U => map(node, |x: T| x as U)))
}

pub fn scale_bytes(node: &PlacedNode, axis: usize, scale: Vec<f32>, shift: Vec<f32>) -> Vec<Task> {
    map_along(node, axis, scale.into_iter().zip(shift).collect(), |x: u8, (scale, shift)| f32::from(x) * scale + shift)
}

pub fn quantize(node: &PlacedNode, rounding: Rounding) -> Vec<Task> {
    let element = &node.output.ty.element;
    let (axis, count) = element.quant.as_ref().map_or((0, 1), |quant| (quant.axis, quant.scales.len()));
    let quantizers: Vec<_> = (0..count).map(|index| Quantizer::of(element, index, rounding)).collect();
    if let [quantizer] = quantizers[..] {
        let isa = node.isa;
        return node.fill_rows(node.output.ty.count(), node.output.ty.count(), move |run, x: &[f32], y: &mut [u8]| {
            // SAFETY: both are slices of one length.
            unsafe { (isa.quantize)(&Quantize { quantizer, from: &x[run], to: y.as_mut_ptr() }) }
        });
    }
    map_along(node, axis, quantizers, |x: f32, quantizer| quantizer.apply(x) as u8)
}

#[allow(clippy::unnecessary_cast, reason = "one of the types is `i32`")]
pub fn dequantize(node: &PlacedNode) -> Vec<Task> {
    let quant = node.input().ty.element.quant.clone().unwrap_or(Quantization::per_tensor(1.0, 0));
    let terms: Vec<_> = quant.scales.into_iter().zip(quant.zero_points).collect();
    with_type!(node.input().ty.dtype(), T => {
        map_along(node, quant.axis, terms, |x: T, (scale, zero)| quant::dequantize(x as i32, scale, zero))
    })
}

fn map<T: Pod, U: Pod>(node: &PlacedNode, function: impl Fn(T) -> U + Send + Sync + 'static) -> Vec<Task> {
    node.fill_rows(node.output.ty.count(), node.output.ty.count(), move |run, x: &[T], y: &mut [U]| {
        y.iter_mut().zip(&x[run]).for_each(|(y, &x)| *y = function(x));
    })
}

/// Maps each element with the term of its index along `axis`, or with the only term.
fn map_along<T: Pod, U: Pod, Term: Copy + Send + Sync + 'static>(
    node: &PlacedNode,
    axis: usize,
    terms: Vec<Term>,
    function: impl Fn(T, Term) -> U + Send + Sync + 'static,
) -> Vec<Task> {
    if let [term] = terms[..] {
        return map(node, move |x| function(x, term));
    }
    let [outer, _, inner] = node.around(axis);
    node.map_rows(outer, move |x: &[T], y: &mut [U]| {
        if inner == 1 {
            return y.iter_mut().zip(x).zip(&terms).for_each(|((y, &x), &term)| *y = function(x, term));
        }
        for ((y, x), &term) in y.chunks_mut(inner).zip(x.chunks(inner)).zip(&terms) {
            y.iter_mut().zip(x).for_each(|(y, &x)| *y = function(x, term));
        }
    })
}
