//! How a matrix product is cut into blocks, for threads or for cooperative matrices.

use crate::device::MATRIX_SIDE;
use crate::kernel::Builder;
use crate::task::{Family, Tiling};

const LANES: &[usize] = &[1, 2, 4, 8, 16, 32, 64];
const RUNS: &[usize] = &[1, 2, 4, 7, 8];

/// Knobs in the order of [`Blocks`]' fields. Its `variant` is 1 to stage the right operand in workgroup memory.
pub static TILES: Family = Family {
    name: "tiles",
    knobs: &[&[1, 2, 4, 7, 8], &[1, 2, 3, 4], LANES, LANES, LANES, &[1, 2, 4, 8], &[0, 1], &[1, 2], RUNS],
    experimental: false,
};

/// Lanes are subgroups and tiles count matrices. Its `variant` is 2 to move the weights two quads at a time,
/// and 3 to also load the weights straight into matrices.
pub static MATRICES: Family = Family {
    name: "matrices",
    knobs: &[
        &[1, 2, 4, 7],
        &[1, 2, 3, 4],
        &[1, 2, 4, 7, 8],
        &[1, 2, 4, 8],
        &[1, 2, 4, 8],
        &[1, 2, 4, 8],
        &[1, 2, 3],
        &[1, 2],
        RUNS,
    ],
    experimental: true,
};

pub const TILE_PRESETS: &[[usize; 9]] = &[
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

pub const MATRIX_PRESETS: &[[usize; 9]] = &[
    [4, 4, 2, 2, 1, 4, 2, 1, 4],
    [4, 4, 2, 2, 1, 2, 2, 2, 4],
    [4, 4, 4, 2, 1, 2, 2, 1, 4],
    [4, 2, 2, 4, 1, 2, 2, 2, 2],
    [7, 1, 1, 8, 1, 4, 2, 1, 7],
    [7, 2, 1, 4, 1, 2, 2, 1, 7],
    [7, 1, 1, 4, 1, 2, 2, 1, 7],
    [2, 4, 4, 2, 1, 2, 2, 1, 4],
    [2, 4, 2, 4, 1, 2, 1, 1, 2],
    [2, 4, 4, 1, 1, 2, 2, 1, 4],
    [2, 2, 4, 2, 1, 2, 1, 1, 4],
    [2, 2, 2, 2, 1, 4, 2, 2, 2],
    [2, 2, 4, 1, 1, 2, 1, 1, 4],
    [2, 1, 2, 4, 1, 4, 2, 2, 4],
    [2, 2, 1, 4, 2, 2, 2, 1, 2],
    [1, 2, 4, 1, 1, 2, 1, 1, 2],
    [1, 1, 4, 2, 1, 2, 1, 1, 1],
    [1, 2, 2, 2, 2, 4, 2, 1, 4],
    [1, 2, 1, 2, 4, 2, 2, 1, 2],
    [1, 1, 2, 1, 4, 4, 2, 1, 1],
    [1, 1, 1, 2, 4, 4, 2, 1, 1],
    [1, 1, 1, 2, 8, 1, 2, 1, 1],
    [7, 2, 1, 4, 1, 4, 3, 1, 7],
    [7, 2, 1, 4, 1, 2, 3, 2, 7],
    [7, 2, 1, 8, 1, 4, 3, 2, 7],
    [7, 1, 1, 8, 1, 4, 3, 2, 7],
    [7, 1, 1, 4, 1, 2, 3, 1, 7],
    [4, 2, 1, 4, 1, 4, 3, 2, 4],
    [4, 4, 1, 4, 1, 2, 3, 2, 4],
    [4, 2, 1, 8, 1, 4, 3, 2, 4],
    [4, 2, 1, 2, 1, 2, 3, 1, 8],
    [2, 2, 1, 4, 1, 4, 3, 1, 4],
    [2, 1, 1, 4, 2, 4, 3, 1, 2],
    [1, 2, 1, 2, 4, 4, 3, 1, 2],
    [1, 1, 1, 4, 4, 4, 3, 1, 2],
    [1, 1, 1, 2, 8, 4, 3, 1, 1],
    [1, 2, 1, 1, 8, 4, 3, 1, 1],
];

/// A tiling's knobs by name. A lane is a thread, or with cooperative matrices a subgroup.
#[derive(Debug, Clone, Copy)]
pub struct Blocks {
    /// A lane's share of the block.
    pub tile_rows: usize,
    pub tile_columns: usize,
    pub row_lanes: usize,
    pub column_lanes: usize,
    /// The lanes between which the depth is split.
    pub depth_lanes: usize,
    /// A lane's steps through each chunk of the depth.
    pub steps: usize,
    pub variant: usize,
    /// The chunks that workgroup memory holds.
    pub stages: usize,
    /// The neighbouring rows that a thread fetches together.
    pub run: usize,
    /// The threads of a subgroup, if the blocks are for cooperative matrices.
    pub subgroup: Option<usize>,
    /// The neighbouring quads of the right operand that a thread moves at a time.
    pub right_width: usize,
}

impl Blocks {
    pub fn new(tiling: &Tiling, subgroup: Option<usize>) -> Self {
        let [tile_rows, tile_columns, row_lanes, column_lanes, depth_lanes, steps, variant, stages, run] =
            tiling.knobs();
        Self {
            tile_rows,
            tile_columns,
            row_lanes,
            column_lanes,
            depth_lanes,
            steps,
            variant,
            stages,
            run,
            subgroup,
            right_width: 1,
        }
    }

    /// The rows, and the quads of columns or depth, that one step of one lane covers.
    fn unit(&self) -> (usize, usize) {
        let side = MATRIX_SIDE as usize;
        if self.subgroup.is_some() { (side, side / 4) } else { (1, 1) }
    }

    pub fn rows(&self) -> usize {
        self.tile_rows * self.row_lanes * self.unit().0
    }

    /// In quads.
    pub fn columns(&self) -> usize {
        self.tile_columns * self.column_lanes * self.unit().1
    }

    /// In quads.
    pub fn chunk(&self) -> usize {
        self.steps * self.depth_lanes * self.unit().1
    }

    pub fn threads(&self) -> usize {
        self.row_lanes * self.column_lanes * self.depth_lanes * self.subgroup.unwrap_or(1)
    }

    /// Whether the right operand goes through workgroup memory.
    fn is_staged(&self) -> bool {
        if self.subgroup.is_some() { !self.reads_fragments() } else { self.variant == 1 }
    }

    pub fn reads_fragments(&self) -> bool {
        self.subgroup.is_some() && self.variant == 3
    }

    /// What fetching the right operand costs, where fetching it once into workgroup memory costs 1.
    pub fn right_repeats(&self) -> f64 {
        match self.is_staged() {
            true => 1.0,
            false if self.reads_fragments() => 0.6 * self.row_lanes as f64,
            false => (self.row_lanes as f64).sqrt(),
        }
    }

    pub fn left_rounds(&self) -> usize {
        (self.rows() / self.run * self.chunk()).div_ceil(self.threads())
    }

    pub fn right_rounds(&self) -> usize {
        match self.is_staged() {
            true => (4 * self.chunk() * self.columns() / self.right_width).div_ceil(self.threads()),
            false if self.reads_fragments() => self.steps * self.tile_columns,
            false => 4 * self.steps * self.tile_columns,
        }
    }

    /// A thread's sums and operands.
    pub fn registers(&self) -> usize {
        let tile = self.tile_rows * self.tile_columns;
        let fetched = self.left_rounds() * self.run + self.right_rounds() * self.right_width;
        24 + match self.subgroup {
            Some(threads) => (256 * tile + 128 * (self.tile_columns + 1)) / threads + 2 * fetched,
            None if self.is_staged() => 4 * (tile + self.tile_rows + self.tile_columns + fetched),
            None => 4 * (tile + self.tile_rows + fetched + self.right_rounds()),
        }
    }

    /// The quads of workgroup memory that hold operands.
    fn operand_quads(&self) -> usize {
        let rows = self.rows();
        let chunk = self.chunk();
        let columns = self.columns();
        self.stages
            * match self.subgroup {
                Some(_) => rows * (chunk + 2) + usize::from(self.is_staged()) * 4 * chunk * (columns + 2),
                None => rows * (chunk | 1) + self.variant * 4 * chunk * columns,
            }
    }

    /// The sums of each thread that go through workgroup memory at once when the depth is split.
    fn fold(&self, limit_bytes: usize) -> usize {
        let tile = self.tile_rows * self.tile_columns;
        let fits = |fold: &usize| tile.is_multiple_of(*fold) && 16 * fold * self.threads() <= limit_bytes.min(32 << 10);
        (1..=tile).rev().find(fits).filter(|_| self.depth_lanes > 1).unwrap_or(1)
    }

    /// The matrices of each subgroup that go through workgroup memory at once. Two fill whole cache lines of output.
    fn strip(&self, limit_bytes: usize) -> usize {
        if self.tile_columns.is_multiple_of(2) && self.matrix_bytes(2) <= limit_bytes { 2 } else { 1 }
    }

    fn matrix_bytes(&self, strip: usize) -> usize {
        8 * self.operand_quads() + self.row_lanes * self.column_lanes * self.depth_lanes * 256 * (4 * strip + 2)
    }

    pub fn shared_bytes(&self, limit_bytes: usize) -> usize {
        match self.subgroup {
            Some(_) => self.matrix_bytes(self.strip(limit_bytes)),
            None => 16 * self.operand_quads().max(self.fold(limit_bytes) * self.threads()),
        }
    }

    /// The cycles of a compute unit that multiplying one chunk takes: arithmetic, and reading workgroup memory.
    pub fn chunk_cycles(&self) -> f64 {
        let rows = self.tile_rows as f64;
        let columns = self.tile_columns as f64;
        let steps = (self.row_lanes * self.column_lanes * self.depth_lanes * self.steps) as f64;
        match self.subgroup {
            Some(_) => steps * (4.75 * rows * columns + 1.5 * (rows + columns)),
            None => steps * (0.11 * rows * columns + 0.04 * (rows + 4.0 * columns)),
        }
    }

    /// About how many loads and stores multiplying and emitting take in the unrolled code.
    pub fn accesses(&self) -> usize {
        self.steps * (self.tile_rows + 4 * self.tile_columns)
            + 2 * self.tile_rows * self.tile_columns
            + self.depth_lanes.min(16)
    }

    /// Brings in the shader and its constants.
    pub fn describe(&self, builder: Builder, limit_bytes: usize) -> Builder {
        let builder = builder
            .counts([("TILE_ROWS", self.tile_rows), ("TILE_COLUMNS", self.tile_columns), ("STEPS", self.steps)])
            .counts([
                ("ROW_LANES", self.row_lanes),
                ("COLUMN_LANES", self.column_lanes),
                ("DEPTH_LANES", self.depth_lanes),
            ])
            .counts([("BLOCK_ROWS", self.rows()), ("BLOCK_COLUMNS", self.columns()), ("CHUNK", self.chunk())])
            .counts([("LEFT_ROUNDS", self.left_rounds()), ("RIGHT_ROUNDS", self.right_rounds())])
            .counts([("STAGES", self.stages), ("RUN", self.run)])
            .files(["product/block"]);
        if let Some(threads) = self.subgroup {
            let strip = self.strip(limit_bytes);
            let strip_rounds = (64 * strip).div_ceil(threads * self.depth_lanes);
            let right: &[_] = match (self.reads_fragments(), self.right_width) {
                (true, _) => &["product/right_fragments"],
                (false, 2) => &["product/right_shared", "product/right_pairs"],
                (false, _) => &["product/right_shared", "product/right_halves"],
            };
            return builder
                .enable("f16")
                .enable("wgpu_cooperative_matrix")
                .counts([("SUBGROUP", threads), ("STRIP_ROUNDS", strip_rounds)])
                .counts([("STRIP", strip), ("STRIPS", self.tile_columns / strip)])
                .counts([("RIGHT_WIDTH", self.right_width)])
                .files(right.iter().copied())
                .files(["product/matrices"]);
        }
        let fold = self.fold(limit_bytes);
        let fold_rounds = if self.depth_lanes > 1 { self.tile_rows * self.tile_columns / fold } else { 0 };
        builder
            .constant("STAGED", self.is_staged())
            .counts([
                ("SHARED_SIZE", self.shared_bytes(limit_bytes) / 16),
                ("FOLD", fold),
                ("FOLD_ROUNDS", fold_rounds),
            ])
            .files(["product/tiled"])
    }
}
