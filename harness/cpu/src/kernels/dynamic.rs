//! Dynamic quantization: ranges, and floats from bytes and from integer sums.

use icbench_graph::Activation;
use icbench_graph::quant::{Quantizer, Range};

use super::math;
use crate::simd::{Entry, Kernel, Simd};

/// The kernels of this module for one instruction set.
#[derive(Clone)]
pub struct DynamicKernels {
    pub range: Entry<FindRange>,
    pub dequantize: Entry<Dequantize>,
    pub scale_sums: Entry<ScaleSums>,
    pub pair_panels: Entry<PairPanels>,
}

impl DynamicKernels {
    pub fn new(simd: impl Simd) -> Self {
        Self {
            range: simd.entry::<FindRange>(),
            dequantize: simd.entry::<Dequantize>(),
            scale_sums: simd.entry::<ScaleSums>(),
            pair_panels: simd.entry::<PairPanels>(),
        }
    }
}

pub struct FindRange {
    pub values: *const [f32],
    pub out: *mut Range,
}

impl Kernel for FindRange {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        /// Comparisons that do not wait for each other.
        const CHAINS: usize = 4;
        let zero = s.splat(0.0);
        let mut low = [zero; CHAINS];
        let mut high = [zero; CHAINS];
        let values = p.values.cast::<f32>();
        let whole = p.values.len() - p.values.len() % (CHAINS * S::LANES);
        // SAFETY: only the values are read, under the kernel contract. Spare lanes are zero, which any range has.
        unsafe {
            for at in (0..whole).step_by(CHAINS * S::LANES) {
                for chain in 0..CHAINS {
                    let x = s.load(values.add(at + chain * S::LANES));
                    low[chain] = s.min(x, low[chain]);
                    high[chain] = s.max(x, high[chain]);
                }
            }
            each_vector!(p.values.len() - whole, |at, lanes| {
                let x = s.load_up_to(values.add(whole + at), lanes);
                low[0] = s.min(x, low[0]);
                high[0] = s.max(x, high[0]);
            });
            for chain in 1..CHAINS {
                low[0] = s.min(low[chain], low[0]);
                high[0] = s.max(high[chain], high[0]);
            }
            *p.out = Range { min: -s.largest(s.sub(zero, low[0])), max: s.largest(high[0]) };
        }
    }
}

/// Turns unsigned bytes into floats.
#[derive(Clone, Copy)]
pub struct Dequantize {
    pub quantizer: Quantizer,
    pub from: *const [u8],
    pub to: *mut f32,
}

impl Kernel for Dequantize {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let Self { quantizer, from, to } = *p;
        // SAFETY: there is a float for each byte, under the kernel contract.
        each_vector!(from.len(), |at, lanes| unsafe {
            let stored = s.load_bytes_up_to(from.cast::<u8>().add(at), lanes);
            let steps = s.float(s.int_sub(stored, s.splat_int(quantizer.zero_point)));
            s.store_up_to(to.add(at), s.mul(steps, s.splat(quantizer.scale)), lanes);
        });
    }
}

/// `out = activation((sum - zero_point * total) * (scale * factor) + bias + residual)` for rows that share a scale.
#[derive(Clone, Copy)]
pub struct ScaleSums {
    pub quantizer: Quantizer,
    pub sums: *const f32,
    pub sums_stride: usize,
    /// For each column: the sum of its weights as an `i32`, its factor and its bias.
    pub terms: [*const f32; 3],
    /// With the output's stride, or null.
    pub residual: *const f32,
    pub out: *mut f32,
    pub out_stride: usize,
    pub rows: usize,
    pub columns: usize,
    /// One that [`ScaleSums::applies`]. With none, the output is the integer `sum - zero_point * total`.
    pub activation: Option<Activation>,
}

impl ScaleSums {
    /// The rows for which a vector's terms are worked out once.
    const BAND: usize = 8;

    pub fn applies(activation: Activation) -> bool {
        matches!(activation, Activation::Identity | Activation::Clamp { .. } | Activation::Gelu)
    }
}

impl Kernel for ScaleSums {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let p = *p;
        let [totals, factors, biases] = p.terms;
        macro_rules! map {
            ($sum:ident, $real:ident => $y:expr) => {
                for first in (0..p.rows).step_by(Self::BAND) {
                    // SAFETY: only the `columns` of the `rows` are touched, and the terms of those.
                    each_vector!(p.columns, |column, lanes| unsafe {
                        let total = s.load_up_to(totals.add(column), lanes);
                        let offset = s.int_mul(total, s.splat_int(p.quantizer.zero_point));
                        let factor = s.mul(s.load_up_to(factors.add(column), lanes), s.splat(p.quantizer.scale));
                        let bias = s.load_up_to(biases.add(column), lanes);
                        for row in first..p.rows.min(first + Self::BAND) {
                            let at = row * p.out_stride + column;
                            let $sum = s.int_sub(s.load_up_to(p.sums.add(row * p.sums_stride + column), lanes), offset);
                            let own = s.mul_add(s.float($sum), factor, bias);
                            let $real = match p.residual.is_null() {
                                true => own,
                                false => s.add(own, s.load_up_to(p.residual.add(at), lanes)),
                            };
                            s.store_up_to(p.out.add(at), $y, lanes);
                        }
                    });
                }
            };
        }
        match p.activation {
            None => map!(sum, _x => sum),
            Some(Activation::Clamp { min, max }) => map!(sum, x => s.clamp(x, s.splat(min), s.splat(max))),
            Some(Activation::Gelu) => map!(sum, x => math::gelu(s, x)),
            Some(_) => map!(sum, x => x),
        }
    }
}

/// Packs a dense matrix of bytes as the `b` of a product of `i16` pairs: two rows to a word, less their zero point.
#[derive(Clone, Copy)]
pub struct PairPanels {
    pub from: *const u8,
    pub rows: usize,
    pub columns: usize,
    /// 0x80 or 0, which makes a byte unsigned, and the zero point after that.
    pub flip: u8,
    pub zero: u8,
    pub to: *mut f32,
    /// Words between the vector columns.
    pub to_stride: usize,
}

impl Kernel for PairPanels {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let p = *p;
        for pair in 0..p.rows.div_ceil(2) {
            // SAFETY: only the `columns` of the `rows` are read, and each vector column has a vector for each pair.
            each_vector!(p.columns, |column, lanes| unsafe {
                let mut word = s.splat(0.0);
                for row in 2 * pair..p.rows.min(2 * pair + 2) {
                    let bytes = s.load_bytes_up_to(p.from.add(row * p.columns + column), lanes);
                    let steps = s.int_sub(s.xor(bytes, s.splat_int(p.flip.into())), s.splat_int(p.zero.into()));
                    let half = s.shift_left(s.and(steps, s.splat_int(0xffff)), s.splat_int(row as i32 % 2 * 16));
                    word = s.xor(word, half);
                }
                s.store(p.to.add(column / S::LANES * p.to_stride + pair * S::LANES), word);
            });
        }
    }
}
