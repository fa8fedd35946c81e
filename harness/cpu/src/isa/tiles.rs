//! The product kernels of one operand type.

use icbench_engine::Operand;
use icbench_graph::Activation;

use crate::kernels::gemm::{Product, Tile, operand};
use crate::kernels::matrix_unit::{Blocks, step_depth};
use crate::kernels::peak::{CHAINS, MultiplyAdds, TILE_ROUND, TileProducts};
use crate::simd::matrix_unit::{MatrixUnit, SIDE};
use crate::simd::{Dot, Entry, Simd};

/// One register tile of the matrix product.
#[derive(Clone)]
pub struct TileKernel {
    pub rows: usize,
    pub entry: Entry<Product>,
}

/// A loop of nothing but multiply-adds. Its argument is the number of rounds.
#[derive(Clone)]
pub struct Peak {
    pub entry: Entry<usize>,
    pub macs_per_round: usize,
}

/// The tiles of one kind of product.
#[derive(Clone)]
pub struct Tiles {
    /// For each width from one vector up, from the tallest tile down to one row.
    kernels: Vec<Vec<TileKernel>>,
    /// The widths worth trying, in vectors, the usual best first.
    pub widths: &'static [usize],
    pub operand: Operand,
    /// Whether they run on tile registers. One kernel then takes any number of rows, but only in whole lines.
    pub on_matrix_unit: bool,
    pub peak: Peak,
    /// Tiles that take the same bf16 operands, but widen them. The tuner finds out which are quicker.
    pub widening: Option<Box<Self>>,
}

macro_rules! tiles {
    ($simd:ident, $operand:ident, $widths:expr, $($vectors:literal: [$($rows:literal)*]),*) => {
        Tiles::on_vectors::<_, $operand>($simd, &$widths, vec![$(vec![$(
            TileKernel { rows: $rows, entry: $simd.entry::<Tile<$rows, $vectors, $operand>>() },
        )*]),*])
    };
}

/// The type's name, and how many of it a word holds.
fn describe<S: Simd, const OPERAND: u8>() -> (Operand, usize) {
    match OPERAND {
        operand::F32 => (Operand::F32, 1),
        operand::BF16 => (Operand::Bf16, 2),
        operand::WIDENED_BF16 => (Operand::Bf16, 1),
        _ => (Operand::Int8, if S::DOT == Dot::Pairs { 2 } else { 4 }),
    }
}

impl Tiles {
    /// For sixteen registers: at most twelve sums, beside the weights and a broadcast.
    pub(super) fn small<const OPERAND: u8>(simd: impl Simd) -> Self {
        tiles!(simd, OPERAND, [2, 3], 1: [8 4 1], 2: [6 5 4 1], 3: [4 3 1])
    }

    /// For thirty-two registers. More than eight rows would run out of registers for addresses.
    pub(super) fn large<const OPERAND: u8>(simd: impl Simd) -> Self {
        tiles!(simd, OPERAND, [4, 3, 2], 1: [8 4 1], 2: [8 7 4 1], 3: [8 7 4 1], 4: [6 5 4 1])
    }

    fn on_vectors<S: Simd, const OPERAND: u8>(
        simd: S,
        widths: &'static [usize],
        kernels: Vec<Vec<TileKernel>>,
    ) -> Self {
        let (operand, per_word) = describe::<S, OPERAND>();
        let peak = Peak { entry: simd.entry::<MultiplyAdds<OPERAND>>(), macs_per_round: CHAINS * S::LANES * per_word };
        Self { kernels, widths, operand, on_matrix_unit: false, peak, widening: None }
    }

    /// # Safety
    /// This process may use the unit.
    pub(super) unsafe fn on_unit<S: Simd, U: MatrixUnit, const OPERAND: u8>(simd: S) -> Self {
        const WIDTHS: &[usize] = &[8, 2, 4, 32];
        let (operand, per_word) = describe::<S, OPERAND>();
        let kernels = vec![vec![TileKernel { rows: 1, entry: simd.entry::<Blocks<U, OPERAND>>() }]; 32];
        let entry = simd.entry::<TileProducts<U, OPERAND>>();
        let peak = Peak { entry, macs_per_round: TILE_ROUND * S::LANES * per_word };
        Self { kernels, widths: WIDTHS, operand, on_matrix_unit: true, peak, widening: None }
    }

    pub(super) fn or_widening(self, widening: Self) -> Self {
        Self { widening: Some(Box::new(widening)), ..self }
    }

    pub fn widest(&self) -> usize {
        self.kernels.len()
    }

    pub fn of_width(&self, vectors: usize) -> &[TileKernel] {
        &self.kernels[vectors - 1]
    }

    /// The vectors of columns that should stay together. The matrix unit takes two at a time.
    pub fn vector_step(&self) -> usize {
        if self.on_matrix_unit { 2 } else { 1 }
    }

    /// Whether a long sum may be cut into passes. Those keep their sums in the output, which bf16 would round.
    pub fn cuts_sums(&self) -> bool {
        !self.on_matrix_unit && self.operand != Operand::Bf16
    }

    /// Whether the kernels apply this themselves.
    pub fn applies(&self, activation: Activation) -> bool {
        self.on_matrix_unit || activation.bounds().is_some()
    }

    /// The words to which a segment of a sum is best padded with zero weights.
    ///
    /// The matrix unit takes a segment in equal steps, and a short one takes as long as a full one.
    pub fn padded_depth(&self, words: usize) -> usize {
        let wasteful = self.on_matrix_unit && words / step_depth(words) > words.div_ceil(SIDE) + 1;
        if wasteful { words.next_multiple_of(SIDE) } else { words }
    }
}
