//! Tile registers and their product, as AMX has them, and a software twin with which any machine can test kernels.

use super::{MAX_LANES, Simd};
use crate::kernels::gemm::{multiply_add, operand};

/// The most rows of a tile register, and the most words in a row.
pub const SIDE: usize = 16;

/// Registers 0 to 3 hold sums, 4 and 5 hold `a`, and 6 and 7 hold `b`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    /// Of the sums and of `a`.
    pub rows: usize,
    /// The words in a row of `a`, which are the rows of `b`.
    pub depth: usize,
    /// The words in a row of the sums and of `b`: a vector's lanes.
    pub columns: usize,
}

impl Shape {
    /// A register's rows, and the words in each.
    #[inline(always)]
    pub fn of(self, register: usize) -> [usize; 2] {
        match register {
            0..4 => [self.rows, self.columns],
            4..6 => [self.rows, self.depth],
            _ => [self.depth, self.columns],
        }
    }
}

/// Eight tile registers. Strides are the bytes between rows.
pub trait MatrixUnit: 'static {
    /// # Safety
    /// This process may use the unit, the thread holds no other value of it, and each side is from 1 to [`SIDE`].
    unsafe fn configure(shape: Shape) -> Self;

    fn zero<const REGISTER: usize>(&mut self);

    /// # Safety
    /// `p` is readable for the register's shape.
    unsafe fn load<const REGISTER: usize>(&mut self, p: *const u8, stride: usize);

    /// As [`MatrixUnit::load`], for data that should not displace other data from the first-level cache.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    unsafe fn stream<const REGISTER: usize>(&mut self, p: *const u8, stride: usize) {
        // SAFETY: passed on from the caller.
        unsafe { self.load::<REGISTER>(p, stride) }
    }

    /// # Safety
    /// `p` is writable for the register's shape.
    unsafe fn store<const REGISTER: usize>(&mut self, p: *mut u8, stride: usize);

    /// `SUMS += A * B`, where a word holds two bf16, or four `u8` in `A` and four `i8` in `B`.
    ///
    /// # Safety
    /// The caller's [`crate::isa::Isa`] has that operand.
    unsafe fn multiply<S: Simd, const OPERAND: u8, const SUMS: usize, const A: usize, const B: usize>(&mut self, s: S);
}

/// Touches the same bytes as AMX would, and multiplies with the dot products of the kernel's vectors.
pub struct Twin {
    shape: Shape,
    registers: [[[f32; MAX_LANES]; SIDE]; 8],
}

impl MatrixUnit for Twin {
    unsafe fn configure(shape: Shape) -> Self {
        assert!([shape.rows, shape.depth, shape.columns].iter().all(|side| (1..=SIDE).contains(side)));
        // A real unit keeps what the last kernel left, so a kernel may not count on zeros.
        Self { shape, registers: [[[f32::NAN; MAX_LANES]; SIDE]; 8] }
    }

    fn zero<const REGISTER: usize>(&mut self) {
        self.registers[REGISTER] = Default::default();
    }

    unsafe fn load<const REGISTER: usize>(&mut self, p: *const u8, stride: usize) {
        let [rows, words] = self.shape.of(REGISTER);
        for (index, row) in self.registers[REGISTER][..rows].iter_mut().enumerate() {
            // SAFETY: the caller vouches for `p`, and the shape fits a row.
            unsafe { p.add(index * stride).copy_to_nonoverlapping(row.as_mut_ptr().cast(), words * 4) };
        }
    }

    unsafe fn store<const REGISTER: usize>(&mut self, p: *mut u8, stride: usize) {
        let [rows, words] = self.shape.of(REGISTER);
        for (index, row) in self.registers[REGISTER][..rows].iter().enumerate() {
            // SAFETY: the caller vouches for `p`, and the shape fits a row.
            unsafe { p.add(index * stride).copy_from_nonoverlapping(row.as_ptr().cast(), words * 4) };
        }
    }

    #[inline(always)]
    unsafe fn multiply<S: Simd, const OPERAND: u8, const SUMS: usize, const A: usize, const B: usize>(&mut self, s: S) {
        const { assert!(OPERAND != operand::F32) };
        for row in 0..self.shape.rows {
            // SAFETY: a row holds a whole vector, and the caller vouches for the operand.
            unsafe {
                let mut sum = s.load(self.registers[SUMS][row].as_ptr());
                for (&word, weights) in self.registers[A][row].iter().zip(&self.registers[B][..self.shape.depth]) {
                    sum = multiply_add::<S, OPERAND>(s, s.splat(word), s.load(weights.as_ptr()), sum);
                }
                s.store(self.registers[SUMS][row].as_mut_ptr(), sum);
            }
        }
    }
}
