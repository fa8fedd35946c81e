//! A product with register tiles, which every adapter can run. A lane is a thread, and its tile counts quads.

use super::blocks::{Blocks, Lane, RUNS};
use super::{Operands, Product};
use crate::kernel::Kernel;
use crate::task::{Family, Tiling, WorkgroupCost};

const LANES: &[usize] = &[1, 2, 4, 8, 16, 32, 64];
const THREAD: Lane = Lane { threads: 1, rows: 1, columns: 1, depth: 1 };

/// Knobs in the order of [`Blocks`]' fields. It is the right operand that may be `staged`.
static TILES: Family = Family {
    name: "tiles",
    knobs: &[&[1, 2, 4, 7, 8], &[1, 2, 3, 4], LANES, LANES, LANES, &[1, 2, 4, 8], &[0, 1], &[1, 2], RUNS],
    on_matrices: false,
};

const PRESETS: &[[usize; 9]] = &[
    [8, 2, 16, 16, 1, 4, 1, 2, 4],
    [8, 2, 16, 16, 1, 8, 1, 1, 4],
    [8, 2, 8, 16, 1, 4, 1, 1, 4],
    [8, 2, 16, 8, 1, 4, 1, 1, 4],
    [8, 2, 8, 32, 1, 4, 1, 1, 2],
    [8, 1, 16, 16, 1, 8, 1, 1, 4],
    [8, 1, 16, 8, 1, 8, 1, 1, 4],
    [4, 2, 32, 16, 1, 8, 1, 1, 2],
    [4, 2, 32, 4, 1, 4, 1, 1, 4],
    [4, 3, 16, 8, 1, 4, 1, 1, 2],
    [4, 1, 16, 16, 1, 8, 1, 1, 2],
    [4, 1, 16, 8, 1, 8, 1, 1, 4],
    [4, 1, 8, 32, 2, 8, 1, 1, 2],
    [4, 1, 8, 16, 2, 4, 1, 1, 2],
    [8, 1, 4, 8, 8, 2, 1, 2, 2],
    [8, 1, 2, 16, 8, 4, 0, 2, 2],
    [8, 1, 1, 16, 8, 4, 0, 2, 2],
    [7, 1, 2, 16, 8, 4, 0, 2, 2],
    [7, 1, 1, 16, 16, 4, 0, 2, 1],
    [7, 1, 1, 8, 32, 2, 0, 1, 1],
    [4, 1, 4, 8, 8, 2, 0, 2, 1],
    [4, 1, 2, 8, 16, 2, 0, 2, 2],
    [4, 1, 1, 8, 32, 2, 0, 2, 2],
    [2, 1, 16, 8, 1, 8, 1, 1, 1],
    [2, 1, 8, 8, 2, 2, 1, 1, 1],
    [4, 1, 8, 8, 1, 1, 1, 2, 1],
    [2, 1, 8, 4, 2, 1, 0, 1, 2],
    [2, 1, 1, 4, 64, 4, 0, 1, 1],
    [1, 1, 1, 4, 64, 4, 0, 1, 1],
    [1, 1, 1, 4, 16, 1, 0, 1, 1],
    [1, 1, 1, 8, 32, 2, 0, 1, 1],
];

pub fn presets(product: &Product) -> impl Iterator<Item = Tiling> {
    PRESETS.iter().map(|&(mut knobs)| {
        let blocks = Blocks::new(&Tiling::new(&TILES, &knobs), THREAD);
        knobs[8] = product.longest_run(blocks.run, blocks.rows());
        Tiling::new(&TILES, &knobs)
    })
}

/// A product under one tiling.
pub struct Tiles<'a> {
    product: &'a Product<'a>,
    blocks: Blocks,
}

impl<'a> Tiles<'a> {
    /// `None` unless the tiling suits `product`.
    pub fn new(product: &'a Product<'a>, tiling: &Tiling) -> Option<Self> {
        let blocks = Blocks::new(tiling, THREAD);
        (product.allows_run(blocks.run, blocks.rows()) && !product.needs_octets()).then_some(Self { product, blocks })
    }

    fn tile(&self) -> usize {
        self.blocks.tile_rows * self.blocks.tile_columns
    }

    fn right_rounds(&self) -> usize {
        let blocks = &self.blocks;
        match blocks.staged {
            true => (4 * blocks.chunk() * blocks.columns()).div_ceil(blocks.threads()),
            false => 4 * blocks.steps * blocks.tile_columns,
        }
    }

    /// A thread's sums and operands.
    fn registers(&self) -> usize {
        let blocks = &self.blocks;
        let fetched = blocks.left_runs() * blocks.run + self.right_rounds();
        let rights = if blocks.staged { blocks.tile_columns } else { self.right_rounds() };
        24 + 4 * (self.tile() + blocks.tile_rows + fetched + rights)
    }

    /// The sums of each thread that go through workgroup memory at once when the depth is split.
    fn fold(&self) -> usize {
        match self.blocks.depth_lanes {
            1 => 1,
            _ => self.product.ctx.folded_at_once(self.tile(), 16 * self.blocks.threads(), 0),
        }
    }

    fn shared_quads(&self) -> usize {
        let blocks = &self.blocks;
        let right = if blocks.staged { 4 * blocks.chunk() * blocks.columns() } else { 0 };
        let operands = blocks.stages * (blocks.rows() * (blocks.chunk() | 1) + right);
        operands.max(self.fold() * blocks.threads())
    }

    pub fn estimate(&self) -> Option<f64> {
        let Self { product, blocks } = self;
        let threads = blocks.threads();
        let registers = self.registers();
        let [left, right] = product.loads(blocks.run);
        // Bounds the length of the unrolled code, and so the time to compile it.
        let unrolled = left * (blocks.left_runs() * blocks.run) as f64;
        if registers > 240 || registers * threads > 65_536 || unrolled > 128.0 || threads < 32 {
            return None;
        }
        // The factors are fitted to the tuner's times for MobileNets on an H100.
        let rows = blocks.tile_rows as f64;
        let columns = blocks.tile_columns as f64;
        let multiplying = (threads * blocks.steps) as f64 * (0.11 * rows * columns + 0.04 * (rows + 4.0 * columns));
        let right_repeats = if blocks.staged { 1.0 } else { (blocks.row_lanes as f64).sqrt() };
        let quad_loads = blocks.rows() as f64 * left + 4.0 * blocks.columns() as f64 * right * right_repeats;
        let emitting = (blocks.rows() * blocks.columns()) as f64 * (0.6 + 0.4 * blocks.depth_lanes as f64);
        let chunks = product.depth.div_ceil(4 * blocks.chunk()) as f64;
        let fetches = (4.0 * unrolled + 3.0 * right * self.right_rounds() as f64) as usize;
        let reads = blocks.steps * (blocks.tile_rows + 4 * blocks.tile_columns);
        let has_softmax = matches!(product.operands, Operands::Head { softmax: Some(_), .. });
        let cost = WorkgroupCost {
            groups: product.groups(blocks),
            threads,
            registers,
            shared_bytes: 16 * self.shared_quads() + if has_softmax { 4 * threads + 16 } else { 0 },
            accesses: fetches + reads + 2 * self.tile() + blocks.depth_lanes.min(16),
            busy: chunks * (multiplying + 0.2 * blocks.chunk() as f64 * quad_loads) + emitting,
            waiting: chunks * (170.0 + 70.0 * unrolled),
        };
        cost.cycles(product.ctx)
    }

    pub fn kernel(&self) -> Kernel {
        let Self { product, blocks } = self;
        let in_words = product.convolution().is_some_and(|layer| layer.in_words);
        let fold_rounds = if blocks.depth_lanes > 1 { self.tile() / self.fold() } else { 0 };
        let builder = product
            .with_right_and_output(product.with_left(blocks.run), blocks)
            .counts([("DEPTH", product.depth), ("SHARED_SIZE", self.shared_quads())])
            .counts([("LEFT_ROUNDS", blocks.left_runs()), ("RIGHT_ROUNDS", self.right_rounds())])
            .counts([("FOLD", self.fold()), ("FOLD_ROUNDS", fold_rounds)])
            .constant("STAGED", blocks.staged)
            .files([if in_words { "product/multiply_packed" } else { "product/multiply" }, "product/tiled"]);
        product.finish(builder, blocks)
    }
}
