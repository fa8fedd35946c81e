//! Turns a block's sums into the product's output: biases, addend, activation or rescaling, and the stored type.

use std::mem::MaybeUninit;

use crate::kernels::gemm::{Product, add, operand, store_bf16};
use crate::simd::matrix_unit::SIDE;
use crate::simd::{MAX_LANES, Simd};

/// The sums of a block.
#[repr(C, align(64))]
pub struct Sums([[f32; 2 * MAX_LANES]; 2 * SIDE]);

impl Sums {
    /// Bytes between rows.
    pub const STRIDE: usize = 2 * MAX_LANES * size_of::<f32>();
}

/// Consecutive rows of the sums, from `slot` on, that are consecutive rows of the product.
#[derive(Clone, Copy)]
pub struct Run {
    pub slot: usize,
    pub row: usize,
    pub rows: usize,
}

/// The rows of a block that have not been finished yet.
pub struct Pending {
    sums: *mut Sums,
    column: usize,
    /// Those from `next` up to `end` are set.
    runs: [MaybeUninit<Run>; 2 * SIDE],
    next: usize,
    end: usize,
}

impl Pending {
    #[inline(always)]
    pub fn new(sums: *mut Sums) -> Self {
        Self { sums, column: 0, runs: [MaybeUninit::uninit(); 2 * SIDE], next: 0, end: 0 }
    }

    /// Starts on the block at that column of the product, once the last is finished.
    #[inline(always)]
    pub fn begin(&mut self, column: usize) {
        self.column = column;
        self.next = 0;
        self.end = 0;
    }

    #[inline(always)]
    pub fn place(&self, slot: usize, column: usize) -> *mut u8 {
        self.sums.cast::<u8>().wrapping_add(slot * Sums::STRIDE + column * size_of::<f32>())
    }

    #[inline(always)]
    pub fn push(&mut self, run: Run) {
        self.runs[self.end].write(run);
        self.end += 1;
    }

    /// Finishes up to that many rows.
    ///
    /// # Safety
    /// The runs are rows of `p` whose sums have been stored, under the kernel contract.
    #[inline(always)]
    pub unsafe fn finish<S: Simd, const OPERAND: u8>(&mut self, s: S, p: &Product, mut rows: usize) {
        while rows > 0 && self.next < self.end {
            // SAFETY: the run is set, and the caller vouches for it.
            unsafe {
                let whole = self.runs[self.next].assume_init();
                let run = Run { rows: whole.rows.min(rows), ..whole };
                let rest = Run { slot: run.slot + run.rows, row: run.row + run.rows, rows: whole.rows - run.rows };
                self.runs[self.next].write(rest);
                self.next += usize::from(rest.rows == 0);
                rows -= run.rows;
                let columns = p.columns - self.column;
                if columns >= 2 * S::LANES {
                    self.finish_run::<S, OPERAND, 2>(s, p, run, 0, S::LANES);
                    continue;
                }
                for first in (0..columns).step_by(S::LANES) {
                    self.finish_run::<S, OPERAND, 1>(s, p, run, first, S::LANES.min(columns - first));
                }
            }
        }
    }

    /// Finishes `VECTORS` vectors of `lanes` columns, from the block's `first`.
    #[inline(always)]
    unsafe fn finish_run<S: Simd, const OPERAND: u8, const VECTORS: usize>(
        &self,
        s: S,
        p: &Product,
        run: Run,
        first: usize,
        lanes: usize,
    ) {
        let column = self.column + first;
        let mut bias = [s.splat(0.0); VECTORS];
        // SAFETY: the bias has whole vectors, and only these columns of the run's rows are touched.
        unsafe {
            if !p.column_bias.is_null() {
                for v in 0..VECTORS {
                    bias[v] = s.load(p.column_bias.add(column + v * S::LANES));
                }
            }
            macro_rules! map {
                ($x:ident => $y:expr) => {
                    for r in 0..run.rows {
                        let sums = self.place(run.slot + r, first).cast();
                        let totals = total::<S, OPERAND, VECTORS>(s, p, sums, bias, [run.row + r, column], lanes);
                        let mut row = totals;
                        for v in 0..VECTORS {
                            let $x = totals[v];
                            row[v] = $y;
                        }
                        store::<S, OPERAND, VECTORS>(s, p, row, [run.row + r, column], lanes);
                    }
                };
            }
            if OPERAND == operand::BF16 { by_activation!(s, p.activation, map) } else { map!(x => x) }
        }
    }
}

/// A row's sums with the biases and the addend.
#[inline(always)]
unsafe fn total<S: Simd, const OPERAND: u8, const VECTORS: usize>(
    s: S,
    p: &Product,
    sums: *const f32,
    mut totals: [S::V; VECTORS],
    [row, column]: [usize; 2],
    lanes: usize,
) -> [S::V; VECTORS] {
    // SAFETY: passed on from the caller.
    unsafe {
        for v in 0..VECTORS {
            totals[v] = add::<S, OPERAND>(s, totals[v], s.load(sums.add(v * S::LANES)));
        }
        if !p.row_bias.is_null() {
            for v in 0..VECTORS {
                totals[v] = add::<S, OPERAND>(s, totals[v], s.splat(*p.row_bias.add(row)));
            }
        }
        if !p.addend.is_null() {
            for v in 0..VECTORS {
                let at = row * p.addend_stride + column + v * S::LANES;
                let term = match OPERAND == operand::BF16 && p.narrow_addend {
                    true => s.load_bf16_up_to(p.addend.cast::<u16>().add(at), lanes),
                    false => s.load_up_to(p.addend.add(at), lanes),
                };
                totals[v] = add::<S, OPERAND>(s, totals[v], term);
            }
        }
    }
    totals
}

#[inline(always)]
unsafe fn store<S: Simd, const OPERAND: u8, const VECTORS: usize>(
    s: S,
    p: &Product,
    mut values: [S::V; VECTORS],
    [row, column]: [usize; 2],
    lanes: usize,
) {
    let at = row * p.out_stride + column;
    // SAFETY: passed on from the caller.
    unsafe {
        if OPERAND == operand::BF16 && p.narrow_out {
            return store_bf16(s, p.out.cast::<u16>().add(at), values, lanes);
        }
        if OPERAND == operand::INTEGER
            && let Some(epilogue) = p.epilogue
        {
            for v in 0..VECTORS {
                let mut sum = [s.float(values[v])];
                if p.narrow_out {
                    epilogue.apply::<S, 1, true>(s, &mut sum, column + v * S::LANES);
                    s.store_bytes_up_to(p.out.cast::<u8>().add(at + v * S::LANES), sum[0], lanes);
                } else {
                    epilogue.apply::<S, 1, false>(s, &mut sum, column + v * S::LANES);
                }
                values[v] = sum[0];
            }
            if p.narrow_out {
                return;
            }
        }
        for v in 0..VECTORS {
            s.store_up_to(p.out.add(at + v * S::LANES), values[v], lanes);
        }
    }
}
