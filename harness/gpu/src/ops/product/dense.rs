//! The product of a dense NHWC convolution whose input is pixels or whole octets of `f16`, on cooperative matrices.

use crate::device::MATRIX_SIDE;
use crate::kernel::{Access, Format, Granularity, Kernel};
use crate::ops::layer::{Layer, Prologue, with_normalisation};
use crate::task::{Family, Tiling, WorkgroupCost};

const SIDE: usize = MATRIX_SIDE as usize;

/// Knobs in the order of [`Dense`]'s fields.
pub static DENSE: Family = Family {
    name: "dense",
    knobs: &[
        &[1, 2, 3, 4, 7],
        &[1, 2, 3, 4, 5],
        &[1, 2, 4, 8],
        &[1, 2, 3, 4, 8],
        &[1, 2, 4, 8, 16],
        &[1, 2, 3, 4, 6, 8],
        &[0, 1],
        &[1, 2],
    ],
    experimental: true,
};

pub const PRESETS: &[[usize; 8]] = &[
    [4, 4, 2, 4, 1, 2, 1, 1],
    [4, 2, 2, 4, 1, 4, 1, 1],
    [4, 2, 2, 4, 1, 2, 1, 1],
    [4, 2, 2, 8, 1, 2, 1, 1],
    [4, 2, 4, 2, 1, 2, 1, 1],
    [4, 3, 1, 4, 1, 4, 0, 2],
    [4, 2, 1, 4, 1, 4, 0, 2],
    [4, 2, 1, 8, 1, 4, 0, 2],
    [4, 1, 1, 8, 1, 4, 0, 2],
    [7, 2, 1, 8, 1, 4, 0, 2],
    [7, 2, 1, 8, 1, 4, 0, 1],
    [4, 3, 1, 8, 1, 4, 0, 2],
    [3, 4, 2, 4, 1, 3, 1, 1],
    [7, 1, 1, 8, 1, 4, 0, 2],
    [7, 1, 1, 4, 1, 4, 0, 2],
    [2, 3, 4, 2, 1, 2, 1, 2],
    [2, 3, 4, 1, 1, 2, 1, 1],
    [2, 5, 4, 1, 1, 3, 1, 1],
    [2, 2, 4, 2, 1, 4, 1, 1],
    [2, 2, 2, 4, 1, 4, 1, 1],
    [2, 2, 2, 2, 1, 4, 1, 2],
    [2, 2, 2, 2, 1, 2, 1, 1],
    [2, 2, 4, 1, 1, 3, 0, 1],
    [2, 1, 4, 1, 1, 2, 0, 1],
    [2, 2, 1, 3, 1, 1, 0, 1],
    [2, 2, 1, 4, 1, 4, 0, 2],
    [2, 2, 1, 2, 2, 4, 0, 2],
    [2, 2, 1, 1, 4, 4, 0, 2],
    [2, 2, 1, 1, 8, 3, 0, 1],
    [2, 1, 1, 2, 4, 3, 0, 1],
    [2, 1, 1, 1, 8, 4, 0, 1],
    [1, 2, 4, 1, 1, 2, 0, 1],
    [1, 1, 2, 4, 1, 4, 0, 1],
    [1, 1, 2, 2, 2, 4, 0, 1],
    [1, 2, 1, 2, 4, 3, 0, 1],
    [1, 1, 1, 4, 2, 6, 0, 1],
    [1, 1, 1, 2, 4, 4, 0, 2],
    [1, 1, 1, 2, 8, 4, 0, 1],
    [1, 1, 1, 1, 4, 2, 0, 1],
    [1, 1, 1, 1, 8, 4, 0, 2],
    [1, 1, 1, 1, 8, 8, 0, 1],
    [1, 1, 1, 1, 16, 3, 0, 1],
];

/// In quads. Padding spreads the rows of a wide strip over the banks.
fn strip_pitch(strip: usize) -> usize {
    4 * strip + if strip > 1 { 2 } else { 0 }
}

/// A layer under one tiling. A lane is a subgroup.
pub struct Dense<'a> {
    layer: &'a Layer<'a>,
    subgroup: usize,
    /// A lane's share of the block, in matrices.
    tile_rows: usize,
    tile_columns: usize,
    row_lanes: usize,
    column_lanes: usize,
    /// The lanes between which the depth is split.
    depth_lanes: usize,
    /// A lane's matrices in each chunk of the depth.
    steps: usize,
    /// Whether the weights go through workgroup memory.
    staged: bool,
    /// The chunks that workgroup memory holds.
    stages: usize,
}

impl<'a> Dense<'a> {
    /// `None` unless the kernel suits `layer`.
    pub fn new(layer: &'a Layer<'a>, tiling: &Tiling) -> Option<Self> {
        let [tile_rows, tile_columns, row_lanes, column_lanes, depth_lanes, steps, staged, stages] = tiling.knobs();
        let subgroup = layer.ctx.matrix_lanes().filter(|_| Self::suits(layer))?;
        let staged = staged == 1;
        Some(Self {
            layer,
            subgroup,
            tile_rows,
            tile_columns,
            row_lanes,
            column_lanes,
            depth_lanes,
            steps,
            staged,
            stages,
        })
    }

    pub fn suits(layer: &Layer) -> bool {
        let is_half = |id| layer.ctx.view(id).format == Format::F16;
        let has_half_gate = if let Some(Prologue::Gate { gate, .. }) = layer.prologue { is_half(gate) } else { true };
        let in_octets = layer.geometry.from.c.is_multiple_of(8) && is_half(layer.input()) && has_half_gate;
        let in_quads = layer.geometry.to.c.is_multiple_of(4);
        layer.ctx.matrix_lanes().is_some()
            && layer.conv.groups == 1
            && layer.has_fragments()
            && (in_octets || layer.reads_pixel_pairs())
            && in_quads
    }

    fn lanes(&self) -> usize {
        self.row_lanes * self.column_lanes * self.depth_lanes
    }

    fn threads(&self) -> usize {
        self.lanes() * self.subgroup
    }

    fn block_rows(&self) -> usize {
        self.tile_rows * self.row_lanes * SIDE
    }

    fn block_columns(&self) -> usize {
        self.tile_columns * self.column_lanes * SIDE
    }

    /// In octets.
    fn chunk(&self) -> usize {
        2 * self.steps * self.depth_lanes
    }

    fn chunks(&self) -> usize {
        self.layer.fragment_counts()[0].div_ceil(self.steps * self.depth_lanes)
    }

    fn rows(&self) -> usize {
        let to = self.layer.geometry.to;
        to.n * to.h * to.w
    }

    fn blocks_across(&self) -> usize {
        self.layer.geometry.to.c.div_ceil(self.block_columns())
    }

    fn groups(&self) -> usize {
        self.rows().div_ceil(self.block_rows()) * self.blocks_across()
    }

    fn left_rounds(&self) -> usize {
        (self.block_rows() * self.chunk()).div_ceil(self.threads())
    }

    fn right_rounds(&self) -> usize {
        match self.staged {
            true => (self.block_columns() * self.chunk()).div_ceil(self.threads()),
            false => self.steps * self.tile_columns,
        }
    }

    fn strip_rounds(&self) -> usize {
        (SIDE * SIDE / 4 * self.strip()).div_ceil(self.subgroup * self.depth_lanes)
    }

    /// In octets, as is `shared_octets`.
    fn stage_size(&self) -> usize {
        (self.block_rows() + usize::from(self.staged) * self.block_columns()) * (self.chunk() + 1)
    }

    fn shared_octets(&self) -> usize {
        self.stages.min(self.chunks()) * self.stage_size()
    }

    /// With strips of that many matrices, and a factor for each row.
    fn shared_bytes(&self, strip: usize) -> usize {
        16 * (self.shared_octets() + self.lanes() * SIDE * strip_pitch(strip)) + 4 * self.block_rows()
    }

    /// The widest that fits, since a wide strip fills whole cache lines of output.
    fn strip(&self) -> usize {
        let fits = |&strip: &usize| self.layer.ctx.allows(self.threads(), self.shared_bytes(strip));
        (1..=self.tile_columns).rev().filter(|&strip| self.tile_columns.is_multiple_of(strip)).find(fits).unwrap_or(1)
    }

    /// The rows of a lane's matrices whose residuals are on their way at once.
    fn rows_ahead(&self) -> usize {
        (8 / self.tile_columns).clamp(1, self.tile_rows)
    }

    fn registers(&self) -> usize {
        let per_left_round = match self.layer.prologue {
            Some(Prologue::Gate { .. }) => 8,
            Some(Prologue::Norm { .. }) => 6,
            _ if self.layer.geometry.is_pointwise() => 4,
            _ => 6,
        };
        let matrices = 256 * self.tile_rows * self.tile_columns + 128 * (self.tile_columns + 1);
        24 + matrices / self.subgroup + per_left_round * self.left_rounds() + 4 * self.right_rounds()
    }

    pub fn estimate(&self) -> Option<f64> {
        let registers = self.registers();
        let threads = self.threads();
        if registers > 264 || registers.min(255) * threads > 65_536 {
            return None;
        }
        let lane_steps = (self.lanes() * self.steps) as f64;
        let rows = self.tile_rows as f64;
        let columns = self.tile_columns as f64;
        let fetched = ((self.block_rows() + self.block_columns()) * self.chunk()) as f64 / 32.0;
        let loads = 4.0 * rows + if self.staged { 4.0 } else { 8.0 } * columns;
        let chunk_cycles = lane_steps * (3.0 * rows * columns + 0.5 * loads) + 6.0 * fetched;
        let emitting = (self.block_rows() * self.block_columns()) as f64 / 16.0 * (1 + self.depth_lanes) as f64;
        let chunks = self.chunks() as f64;
        let cost = WorkgroupCost {
            groups: self.groups(),
            threads,
            registers: registers.min(255),
            shared_bytes: self.shared_bytes(self.strip()),
            accesses: 2 * (self.left_rounds() + self.right_rounds()) + 6 * self.tile_rows * self.tile_columns,
            busy: chunks * chunk_cycles + emitting,
            waiting: 2000.0 + 800.0 * chunks + 300.0 * rows * columns / self.depth_lanes as f64,
        };
        cost.cycles(self.layer.ctx)
    }

    pub fn kernel(&self) -> Kernel {
        let layer = self.layer;
        let ctx = layer.ctx;
        let strip = self.strip();
        let [down, across] = layer.fragment_counts();
        let builder = layer
            .geometry
            .describe(layer.builder())
            .enable("wgpu_cooperative_matrix")
            .read("x", ctx.view(layer.input()), Access::Octet)
            .read("weights", layer.fragments(), if self.staged { Access::Octet } else { Access::Quad })
            .read("bias", layer.bias.clone(), Access::Quad)
            .write("y", ctx.view(layer.node.output), Access::Quad)
            .activation("activate", layer.conv.activation)
            .counts([("ROWS", self.rows()), ("FRAGMENTS_DOWN", down), ("FRAGMENTS_ACROSS", across)])
            .counts([("TILE_ROWS", self.tile_rows), ("TILE_COLUMNS", self.tile_columns), ("STEPS", self.steps)])
            .counts([("ROW_LANES", self.row_lanes), ("COLUMN_LANES", self.column_lanes)])
            .counts([("DEPTH_LANES", self.depth_lanes), ("SUBGROUP", self.subgroup), ("CHUNK", self.chunk())])
            .counts([("BLOCK_ROWS", self.block_rows()), ("BLOCK_COLUMNS", self.block_columns())])
            .counts([("LEFT_ROUNDS", self.left_rounds()), ("RIGHT_ROUNDS", self.right_rounds())])
            .counts([("STRIP_ROUNDS", self.strip_rounds()), ("STAGES", self.stages.min(self.chunks()))])
            .counts([("STAGE_SIZE", self.stage_size()), ("SHARED_OCTETS", self.shared_octets())])
            .counts([("STRIP", strip), ("STRIPS", self.tile_columns / strip), ("STRIP_PITCH", strip_pitch(strip))])
            .counts([("DEPTH_OCTETS", layer.fragment_depth() / 8), ("ROWS_AHEAD", self.rows_ahead())])
            .constant("HAS_RESIDUAL", layer.node.inputs.len() > 1)
            .files(["lib/octets", "dense/dense", "dense/epilogue"])
            .files([if self.staged { "dense/right_staged" } else { "dense/right_direct" }]);
        let builder = match layer.prologue {
            Some(Prologue::Pixels { scale, shift, .. }) => with_normalisation(builder, scale, shift)
                .counts([("LAST_WORD", (ctx.view(layer.input()).length - 1) / 4)])
                .files(["dense/left_pixels"]),
            Some(Prologue::Gate { gate, .. }) => {
                builder.read("gate", ctx.view(gate), Access::Octet).files(["dense/left_window", "dense/gate"])
            }
            Some(Prologue::Norm { norm, .. }) => {
                builder.float("EPSILON", norm.epsilon).files(["dense/left_window", "dense/norm"])
            }
            None => builder.files(["dense/left_window", "dense/no_prologue"]),
        };
        let (builder, stored) = match layer.node.inputs.get(1).map(|&id| ctx.view(id)) {
            Some(view) => {
                let alias = format!("alias Residual = vec4<{}>;", view.format.stored());
                (builder.read("residual", view, Access::Quad).line(alias), "residual_data[index / 4u]")
            }
            None => (builder.line("alias Residual = vec4f;"), "Residual()"),
        };
        let Granularity { images, groups } = Granularity::of(self.rows() / layer.geometry.to.n, self.block_rows());
        builder
            .line(format_args!("fn stored_residual(index: u32) -> Residual {{ return {stored}; }}"))
            .for_groups(self.groups(), self.threads())
            .with_granularity(Granularity { images, groups: groups * self.blocks_across() })
    }
}
