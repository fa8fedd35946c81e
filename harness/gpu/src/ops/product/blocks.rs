//! How a matrix product is cut into blocks, for threads or for subgroups.

use crate::kernel::Builder;
use crate::task::Tiling;

/// The values of the knob `run`.
pub const RUNS: &[usize] = &[1, 2, 4, 7, 8];

/// What sums a tile: a thread, or a subgroup with fragments of matrices.
#[derive(Debug, Clone, Copy)]
pub struct Lane {
    pub threads: usize,
    /// What one unit of its tile covers in one step: rows, and quads of the columns and of the depth.
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

/// A tiling's knobs by name, in their order.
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
    /// Whether the operand that need not go through workgroup memory does so.
    pub staged: bool,
    /// The chunks that workgroup memory holds.
    pub stages: usize,
    /// The neighbouring rows that a thread fetches together.
    pub run: usize,
    lane: Lane,
}

impl Blocks {
    pub fn new(tiling: &Tiling, lane: Lane) -> Self {
        let [tile_rows, tile_columns, row_lanes, column_lanes, depth_lanes, steps, staged, stages, run] =
            tiling.knobs();
        let staged = staged == 1;
        Self { tile_rows, tile_columns, row_lanes, column_lanes, depth_lanes, steps, staged, stages, run, lane }
    }

    pub fn rows(&self) -> usize {
        self.tile_rows * self.row_lanes * self.lane.rows
    }

    /// In quads.
    pub fn columns(&self) -> usize {
        self.tile_columns * self.column_lanes * self.lane.columns
    }

    /// In quads.
    pub fn chunk(&self) -> usize {
        self.steps * self.depth_lanes * self.lane.depth
    }

    pub fn lanes(&self) -> usize {
        self.row_lanes * self.column_lanes * self.depth_lanes
    }

    pub fn threads(&self) -> usize {
        self.lanes() * self.lane.threads
    }

    /// How many runs of quads each thread moves to stage a chunk of the left operand.
    pub fn left_runs(&self) -> usize {
        (self.rows() / self.run * self.chunk()).div_ceil(self.threads())
    }

    /// Brings in the block and its constants.
    pub fn describe(&self, builder: Builder) -> Builder {
        builder
            .counts([("TILE_ROWS", self.tile_rows), ("TILE_COLUMNS", self.tile_columns), ("STEPS", self.steps)])
            .counts([("ROW_LANES", self.row_lanes), ("COLUMN_LANES", self.column_lanes)])
            .counts([("DEPTH_LANES", self.depth_lanes), ("STAGES", self.stages), ("RUN", self.run)])
            .counts([("BLOCK_ROWS", self.rows()), ("BLOCK_COLUMNS", self.columns()), ("CHUNK", self.chunk())])
            .files(["product/block"])
    }
}
