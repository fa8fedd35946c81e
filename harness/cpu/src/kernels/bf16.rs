//! Rounds floats to bf16, in the forms that a product multiplies. Only sets that have bf16 hold these kernels.

use icbench_graph::Activation;

use super::movement::{Move, transposed};
use crate::simd::{Kernel, Simd};

/// The bits of the nearest bf16, with ties to even.
pub fn nearest(x: f32) -> u16 {
    let bits = if x.is_nan() { f32::NAN.to_bits() } else { x.to_bits() };
    ((bits + 0x7fff + (bits >> 16 & 1)) >> 16) as u16
}

/// Stores the activations of rows of floats as bf16. Strides are in elements.
#[derive(Clone, Copy)]
pub struct Narrow {
    pub activation: Activation,
    pub from: *const f32,
    pub from_stride: usize,
    pub rows: usize,
    pub columns: usize,
    pub to: *mut u16,
    pub to_stride: usize,
    /// The zeros to store after each row.
    pub padding: usize,
}

impl Kernel for Narrow {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let p = *p;
        let paired = p.columns - p.columns % (2 * S::LANES);
        macro_rules! map {
            ($x:ident => $y:expr) => {
                for row in 0..p.rows {
                    // SAFETY: only the `columns` of a row are touched.
                    unsafe {
                        let from = p.from.add(row * p.from_stride);
                        let to = p.to.add(row * p.to_stride);
                        for column in (0..paired).step_by(2 * S::LANES) {
                            let $x = s.load(from.add(column));
                            let first = $y;
                            let $x = s.load(from.add(column + S::LANES));
                            s.store_two_bf16(to.add(column), first, $y);
                        }
                        for column in (paired..p.columns).step_by(S::LANES) {
                            let $x = s.load_up_to(from.add(column), p.columns - column);
                            s.store_bf16_up_to(to.add(column), $y, p.columns - column);
                        }
                    }
                }
            };
        }
        by_activation!(s, p.activation, map);
        for column in (0..p.padding).step_by(S::LANES) {
            for row in 0..p.rows {
                // SAFETY: each row has room for its padding.
                unsafe {
                    s.store_bf16_up_to(
                        p.to.add(row * p.to_stride + p.columns + column),
                        s.splat(0.0),
                        p.padding - column,
                    )
                };
            }
        }
    }
}

/// Packs a matrix as the `b` of a product, two rows to a word. Zeros fill each vector column up to `depth` words.
#[derive(Clone, Copy)]
pub struct PairedPanels {
    pub matrix: Move,
    pub depth: usize,
}

impl Kernel for PairedPanels {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, &Self { matrix: p, depth }: &Self) {
        for word in 0..depth {
            // SAFETY: the source has `columns` in each of its rows, and the result whole vectors.
            each_vector!(p.columns, |column, lanes| unsafe {
                let mut pair = [s.splat(0.0); 2];
                for half in 0..2 {
                    if 2 * word + half < p.rows {
                        pair[half] = s.load_up_to(p.from.add((2 * word + half) * p.from_stride + column), lanes);
                    }
                }
                s.store(p.to.add(column / S::LANES * p.to_stride + word * S::LANES), s.pair_bf16(pair[0], pair[1]));
            });
        }
    }
}

/// As [`PairedPanels`], for the transpose of the matrix times `scale`.
pub struct TransposedPairedPanels {
    pub panels: PairedPanels,
    pub scale: f32,
}

impl Kernel for TransposedPairedPanels {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let scale = s.splat(p.scale);
        let PairedPanels { matrix: p, depth } = p.panels;
        for row in (0..p.rows).step_by(S::LANES) {
            // SAFETY: a square is cut off at the last row and column, and the result has whole vectors.
            unsafe {
                let panel = p.to.add(row / S::LANES * p.to_stride);
                for column in (0..p.columns).step_by(S::LANES) {
                    let from = p.from.add(row * p.from_stride + column);
                    let square = transposed(s, from, p.from_stride, p.rows - row, p.columns - column);
                    for word in 0..S::LANES / 2 {
                        if column + 2 * word < p.columns {
                            let pair = s.pair_bf16(s.mul(square[2 * word], scale), s.mul(square[2 * word + 1], scale));
                            s.store(panel.add((column / 2 + word) * S::LANES), pair);
                        }
                    }
                }
                for word in p.columns.div_ceil(2)..depth {
                    s.store(panel.add(word * S::LANES), s.splat(0.0));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::Isa;

    #[test]
    fn every_set_rounds_to_the_nearest_with_ties_to_even_and_keeps_a_nan() {
        let cases = [
            (0x3f80_7fff, 0x3f80),
            (0x3f80_8000, 0x3f80),
            (0x3f80_8001, 0x3f81),
            (0xbf81_8000, 0xbf82),
            (0x7f7f_ffff, 0x7f80),
            (0xff80_0000, 0xff80),
        ];
        let (bits, expected): (Vec<u32>, Vec<u16>) = cases.into_iter().cycle().take(41).unzip();
        let floats: Vec<_> = bits.into_iter().chain([0x7fff_ffff]).map(f32::from_bits).collect();
        let mut results = vec![floats.iter().copied().map(nearest).collect::<Vec<_>>()];
        for kernels in Isa::available().iter().chain(Isa::twins()).filter_map(|isa| isa.in_bf16().ok()?.bf16.as_ref()) {
            let mut halves = vec![1; floats.len() + 1];
            let args = Narrow {
                activation: Activation::Identity,
                from: floats.as_ptr(),
                from_stride: 0,
                rows: 1,
                columns: floats.len(),
                to: halves.as_mut_ptr(),
                to_stride: 0,
                padding: 1,
            };
            // SAFETY: both are slices, and the second has room for the padding.
            unsafe { (kernels.narrow)(&args) };
            assert_eq!(halves.pop(), Some(0));
            results.push(halves);
        }
        for halves in results {
            assert_eq!(halves[..41], expected);
            assert!(f32::from_bits(u32::from(halves[41]) << 16).is_nan());
        }
    }
}
