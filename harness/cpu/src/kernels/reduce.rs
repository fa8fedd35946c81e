//! Means, normalisation and softmax of floats.

use super::math::exp_in_range;
use crate::simd::{Kernel, Simd};

/// Rows or vectors that are summed side by side, so that no sum waits for the last addition.
const CHAINS: usize = 4;

/// For each of the contiguous `out`, the mean of the matching float of the runs that begin at `cells`.
pub struct ColumnMeans {
    pub input: *const f32,
    pub cells: *const [usize],
    pub out: *mut [f32],
}

impl Kernel for ColumnMeans {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        // Runs that are read side by side. Summing in two levels also keeps the rounding error small.
        const BLOCK: usize = 32;
        let share = s.splat((p.cells.len() as f32).recip());
        // SAFETY: each run is as long as the output, under the kernel contract.
        unsafe {
            (*p.out).fill(0.0);
            for cells in (*p.cells).chunks(BLOCK) {
                each_vector!(p.out.len(), |column, lanes| {
                    let mut total = s.splat(0.0);
                    for &cell in cells {
                        total = s.add(total, s.load_up_to(p.input.add(cell + column), lanes));
                    }
                    let out = p.out.cast::<f32>().add(column);
                    s.store_up_to(out, s.mul_add(total, share, s.load_up_to(out, lanes)), lanes);
                });
            }
        }
    }
}

/// The mean of `x - centre` over rows of floats, and the mean of its square.
#[derive(Clone, Copy)]
pub struct Moments {
    pub input: *const f32,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
    pub centre: f32,
    pub out: *mut [f32; 2],
}

impl Kernel for Moments {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        // Floats that are summed apart, which keeps the rounding error small and lets the sums overlap.
        let block = 16 * S::LANES;
        let p = *p;
        let mut totals = [s.splat(0.0); 2];
        for row in 0..p.rows {
            for first in (0..p.columns).step_by(block) {
                let mut sums = [s.splat(0.0); 2];
                each_vector!(block.min(p.columns - first), |column, lanes| {
                    // SAFETY: only the `columns` of a row are read.
                    let x = unsafe { s.load_up_to(p.input.add(row * p.stride + first + column), lanes) };
                    let deviation = s.keep_first(s.sub(x, s.splat(p.centre)), lanes);
                    sums = [s.add(sums[0], deviation), s.mul_add(deviation, deviation, sums[1])];
                });
                totals = [s.add(totals[0], sums[0]), s.add(totals[1], sums[1])];
            }
        }
        let count = (p.rows * p.columns) as f32;
        // SAFETY: the kernel contract.
        unsafe { *p.out = [s.sum(totals[0]) / count, s.sum(totals[1]) / count] };
    }
}

/// Layer normalisation of dense rows, into other memory.
#[derive(Clone, Copy)]
pub struct Normalize {
    pub input: *const f32,
    pub out: *mut f32,
    pub rows: usize,
    pub columns: usize,
    pub scale: *const f32,
    pub shift: *const f32,
    pub epsilon: f32,
}

/// Each row has its own mean and variance, and each column its scale and shift.
pub struct NormalizeRows;

impl Kernel for NormalizeRows {
    type Args = Normalize;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Normalize) {
        let p = *p;
        let share = (p.columns as f32).recip();
        for first in (0..p.rows).step_by(CHAINS) {
            // The last row is repeated to fill the last group.
            let starts: [usize; CHAINS] = std::array::from_fn(|row| (first + row).min(p.rows - 1) * p.columns);
            let mut means = [s.splat(0.0); CHAINS];
            let mut factors = [s.splat(0.0); CHAINS];
            // SAFETY: only the `columns` of a row are touched.
            unsafe {
                each_vector!(p.columns, |column, lanes| {
                    for r in 0..CHAINS {
                        means[r] = s.add(means[r], s.load_up_to(p.input.add(starts[r] + column), lanes));
                    }
                });
                for r in 0..CHAINS {
                    means[r] = s.splat(s.sum(means[r]) / p.columns as f32);
                }
                each_vector!(p.columns, |column, lanes| {
                    for r in 0..CHAINS {
                        let x = s.load_up_to(p.input.add(starts[r] + column), lanes);
                        let deviation = s.keep_first(s.sub(x, means[r]), lanes);
                        factors[r] = s.mul_add(deviation, deviation, factors[r]);
                    }
                });
                for r in 0..CHAINS {
                    factors[r] = s.splat((s.sum(factors[r]) * share + p.epsilon).sqrt().recip());
                }
                each_vector!(p.columns, |column, lanes| {
                    let scale = s.load_up_to(p.scale.add(column), lanes);
                    let shift = s.load_up_to(p.shift.add(column), lanes);
                    for r in 0..CHAINS {
                        let x = s.load_up_to(p.input.add(starts[r] + column), lanes);
                        let standard = s.mul(s.sub(x, means[r]), factors[r]);
                        s.store_up_to(p.out.add(starts[r] + column), s.mul_add(standard, scale, shift), lanes);
                    }
                });
            }
        }
    }
}

/// Each column has its own mean and variance, and each row its scale and shift.
pub struct NormalizeColumns;

impl Kernel for NormalizeColumns {
    type Args = Normalize;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Normalize) {
        let p = *p;
        let count = s.splat(p.rows as f32);
        for column in (0..p.columns).step_by(S::LANES) {
            let lanes = p.columns - column;
            // SAFETY: only the `columns` of a row are touched.
            unsafe {
                let input = p.input.add(column);
                let mut total = s.splat(0.0);
                for row in 0..p.rows {
                    total = s.add(total, s.load_up_to(input.add(row * p.columns), lanes));
                }
                let mean = s.div(total, count);
                let mut squares = s.splat(0.0);
                for row in 0..p.rows {
                    let deviation = s.sub(s.load_up_to(input.add(row * p.columns), lanes), mean);
                    squares = s.mul_add(deviation, deviation, squares);
                }
                let factor = s.div(s.splat(1.0), s.sqrt(s.add(s.div(squares, count), s.splat(p.epsilon))));
                for row in 0..p.rows {
                    let standard = s.mul(s.sub(s.load_up_to(input.add(row * p.columns), lanes), mean), factor);
                    let y = s.mul_add(standard, s.splat(*p.scale.add(row)), s.splat(*p.shift.add(row)));
                    s.store_up_to(p.out.add(row * p.columns + column), y, lanes);
                }
            }
        }
    }
}

/// Softmax of each row, in place if both pointers are the same.
#[derive(Clone, Copy)]
pub struct Softmax {
    pub input: *const f32,
    pub out: *mut f32,
    pub rows: usize,
    pub columns: usize,
    /// Floats between rows, in both.
    pub stride: usize,
    pub beta: f32,
    /// Exponents further below a row's greatest are raised to this.
    pub least_exponent: f32,
}

impl Kernel for Softmax {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        // SAFETY: the kernel contract, passed on.
        unsafe { if p.beta == 1.0 { p.rows::<S, false>(s) } else { p.rows::<S, true>(s) } }
    }
}

impl Softmax {
    #[inline(always)]
    unsafe fn rows<S: Simd, const SCALED: bool>(self, s: S) {
        let sign = if SCALED { self.beta.signum() } else { 1.0 };
        let lowest = s.splat(f32::NEG_INFINITY);
        for first in (0..self.rows).step_by(CHAINS) {
            // The last row is repeated to fill the last group. So all of a group's loads come before its stores.
            let starts: [usize; CHAINS] = std::array::from_fn(|row| (first + row).min(self.rows - 1) * self.stride);
            let mut peaks = [lowest; CHAINS];
            let mut totals = [s.splat(0.0); CHAINS];
            // The last vector stays in registers until it is final, since loading a partial store is slow.
            let mut terms = [s.splat(0.0); CHAINS];
            let last = (self.columns - 1) / S::LANES * S::LANES;
            // SAFETY: only the `columns` of a row are touched.
            unsafe {
                each_vector!(self.columns, |column, lanes| {
                    for r in 0..CHAINS {
                        let x = s.load_up_to(self.input.add(starts[r] + column), lanes);
                        let x = if SCALED { s.mul(x, s.splat(sign)) } else { x };
                        peaks[r] = s.max(peaks[r], s.xor(s.keep_first(s.xor(x, lowest), lanes), lowest));
                    }
                });
                for r in 0..CHAINS {
                    peaks[r] = s.splat(s.largest(peaks[r]) * sign);
                }
                each_vector!(self.columns, |column, lanes| {
                    for r in 0..CHAINS {
                        let below = s.sub(s.load_up_to(self.input.add(starts[r] + column), lanes), peaks[r]);
                        let exponent = if SCALED { s.mul(below, s.splat(self.beta)) } else { below };
                        terms[r] = exp_in_range(s, s.max(s.splat(self.least_exponent), s.keep_first(exponent, lanes)));
                        totals[r] = s.add(totals[r], s.keep_first(terms[r], lanes));
                    }
                    if column < last {
                        for r in 0..CHAINS {
                            s.store(self.out.add(starts[r] + column), terms[r]);
                        }
                    }
                });
                let mut shares = totals;
                for r in 0..CHAINS {
                    shares[r] = s.splat(s.sum(totals[r]).recip());
                    s.store_up_to(self.out.add(starts[r] + last), s.mul(terms[r], shares[r]), self.columns - last);
                }
                for column in (0..last).step_by(S::LANES) {
                    for r in 0..CHAINS {
                        terms[r] = s.load(self.out.add(starts[r] + column));
                    }
                    for r in 0..CHAINS {
                        s.store(self.out.add(starts[r] + column), s.mul(terms[r], shares[r]));
                    }
                }
            }
        }
    }
}

/// Softmax of each column, into other memory.
pub struct SoftmaxColumns;

impl Kernel for SoftmaxColumns {
    type Args = Softmax;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Softmax) {
        let p = *p;
        let sign = s.splat(p.beta.signum());
        // SAFETY: only the `columns` of a row are touched.
        each_vector!(p.columns, |column, lanes| unsafe {
            let places = (0..p.rows).map(|row| row * p.stride + column);
            let mut peak = s.splat(f32::NEG_INFINITY);
            for at in places.clone() {
                peak = s.max(peak, s.mul(s.load_up_to(p.input.add(at), lanes), sign));
            }
            let peak = s.mul(peak, sign);
            let mut total = s.splat(0.0);
            for at in places.clone() {
                let exponent = s.mul(s.sub(s.load_up_to(p.input.add(at), lanes), peak), s.splat(p.beta));
                let term = exp_in_range(s, s.max(s.splat(p.least_exponent), exponent));
                s.store_up_to(p.out.add(at), term, lanes);
                total = s.add(total, term);
            }
            let share = s.div(s.splat(1.0), total);
            for at in places {
                s.store_up_to(p.out.add(at), s.mul(s.load_up_to(p.out.add(at), lanes), share), lanes);
            }
        });
    }
}

/// Divides each column of dense rows by its length, or by `epsilon` if that is more, into other memory.
#[derive(Clone, Copy)]
pub struct UnitColumns {
    pub input: *const f32,
    pub out: *mut f32,
    pub rows: usize,
    pub columns: usize,
    pub epsilon: f32,
}

impl Kernel for UnitColumns {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        let p = *p;
        // SAFETY: only the `columns` of a row are touched.
        each_vector!(p.columns, |column, lanes| unsafe {
            let places = (0..p.rows).map(|row| row * p.columns + column);
            let mut squares = s.splat(0.0);
            for at in places.clone() {
                let x = s.load_up_to(p.input.add(at), lanes);
                squares = s.mul_add(x, x, squares);
            }
            let length = s.max(s.splat(p.epsilon), s.sqrt(squares));
            for at in places {
                s.store_up_to(p.out.add(at), s.div(s.load_up_to(p.input.add(at), lanes), length), lanes);
            }
        });
    }
}
