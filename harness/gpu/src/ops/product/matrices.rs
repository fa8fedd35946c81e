//! A product on fragments of cooperative matrices. A lane is a subgroup, and its tile counts matrices.

use super::blocks::{Blocks, Lane, RUNS};
use super::{Operands, Product};
use crate::kernel::fragments::{self, Fold, SIDE, STEP, SUBGROUP};
use crate::kernel::{Access, Builder, Kernel};
use crate::ops::layer::{Geometry, Layer, Prologue, with_normalisation};
use crate::task::{Family, Tiling, WorkgroupCost};

const LANE: Lane = Lane { threads: SUBGROUP, rows: SIDE, columns: SIDE / 4, depth: STEP / 4 };

/// Knobs in the order of [`Blocks`]' fields. It is the left operand that may be `staged`, in two stages where they fit.
static MATRICES: Family = Family {
    name: "matrices",
    knobs: &[
        &[1, 2, 3, 4, 6, 7],
        &[1, 2, 3, 4, 5, 6],
        &[1, 2, 4, 8],
        &[1, 2, 3, 4, 6, 8],
        &[1, 2, 4, 8, 16],
        &[1, 2, 3, 4, 6],
        &[0, 1],
        &[2],
        RUNS,
    ],
    on_matrices: true,
};

/// The knobs up to `staged`.
const PRESETS: &[[usize; 7]] = &[
    [4, 4, 2, 4, 1, 1, 1],
    [3, 4, 2, 2, 1, 1, 1],
    [3, 4, 2, 2, 2, 1, 1],
    [4, 2, 1, 8, 1, 2, 1],
    [3, 2, 1, 8, 1, 2, 1],
    [4, 4, 2, 2, 1, 1, 1],
    [6, 2, 1, 8, 1, 2, 1],
    [6, 2, 1, 4, 1, 2, 1],
    [6, 2, 1, 4, 2, 2, 1],
    [4, 2, 2, 4, 1, 2, 1],
    [4, 2, 1, 4, 1, 2, 1],
    [4, 4, 1, 4, 1, 2, 1],
    [7, 2, 1, 4, 1, 2, 1],
    [6, 2, 1, 6, 1, 2, 1],
    [4, 2, 1, 6, 1, 2, 1],
    [4, 3, 1, 4, 1, 2, 1],
    [6, 2, 1, 8, 1, 4, 1],
    [2, 4, 1, 4, 1, 2, 1],
    [4, 2, 1, 4, 1, 1, 1],
    [7, 1, 1, 8, 1, 2, 1],
    [7, 1, 1, 4, 1, 1, 1],
    [2, 2, 1, 4, 1, 2, 1],
    [4, 2, 1, 2, 1, 1, 1],
    [3, 2, 1, 3, 1, 3, 1],
    [3, 2, 1, 4, 1, 2, 1],
    [1, 2, 1, 1, 2, 2, 0],
    [3, 2, 1, 4, 2, 2, 1],
    [2, 2, 1, 2, 4, 2, 1],
    [2, 1, 1, 4, 2, 2, 1],
    [1, 2, 1, 4, 1, 3, 1],
    [1, 1, 1, 4, 2, 3, 1],
    [1, 1, 1, 2, 4, 2, 1],
    [1, 1, 1, 4, 4, 2, 1],
    [3, 4, 4, 1, 1, 2, 0],
    [2, 4, 4, 1, 1, 2, 0],
    [2, 4, 4, 1, 1, 1, 0],
    [2, 6, 4, 1, 1, 1, 0],
    [1, 4, 4, 1, 1, 2, 0],
    [1, 6, 4, 1, 1, 1, 0],
    [2, 2, 4, 1, 1, 1, 0],
    [2, 2, 4, 1, 1, 3, 0],
    [4, 2, 4, 1, 1, 1, 0],
    [1, 2, 4, 1, 1, 2, 0],
    [2, 1, 4, 1, 1, 1, 0],
    [2, 3, 4, 1, 1, 2, 0],
    [2, 5, 4, 1, 1, 1, 0],
    [2, 2, 1, 4, 1, 2, 0],
    [2, 2, 1, 3, 1, 3, 0],
    [1, 2, 2, 2, 1, 4, 0],
    [2, 4, 1, 1, 4, 2, 0],
    [2, 2, 1, 1, 4, 2, 0],
    [2, 2, 1, 1, 8, 2, 0],
    [2, 2, 1, 1, 8, 3, 0],
    [2, 2, 1, 1, 4, 4, 0],
    [1, 2, 1, 2, 2, 3, 0],
    [1, 2, 1, 1, 4, 2, 0],
    [1, 2, 1, 1, 8, 2, 0],
    [1, 2, 1, 1, 8, 4, 0],
    [1, 2, 1, 1, 16, 3, 0],
    [2, 1, 1, 1, 8, 3, 0],
    [1, 1, 1, 1, 4, 2, 0],
    [1, 1, 1, 1, 8, 4, 0],
    [1, 1, 1, 1, 16, 3, 0],
];

pub fn presets(product: &Product) -> impl Iterator<Item = Tiling> {
    let must_stage = product.octet_layer().is_none() || product.normalises();
    PRESETS.iter().map(move |preset| {
        let mut knobs = [1; 9];
        knobs[..7].copy_from_slice(preset);
        knobs[6] |= usize::from(must_stage);
        knobs[7] = 2;
        // A longer run would leave threads with nothing to fetch.
        let blocks = Blocks::new(&Tiling::new(&MATRICES, &knobs), LANE);
        knobs[8] = product.longest_run(blocks.left_runs().min(7), blocks.rows());
        Tiling::new(&MATRICES, &knobs)
    })
}

/// A product under one tiling.
pub struct Matrices<'a> {
    product: &'a Product<'a>,
    blocks: Blocks,
    /// The layer, if the left operand is its input and comes in octets.
    octets: Option<&'a Layer<'a>>,
    depth: usize,
}

impl<'a> Matrices<'a> {
    /// `None` unless the tiling suits `product`.
    pub fn new(product: &'a Product<'a>, tiling: &Tiling) -> Option<Self> {
        let in_range = match &product.operands {
            Operands::Convolution(layer) => layer.is_float(),
            Operands::Separable(_) => true,
            Operands::MatMul(node) => !product.reads_unnormalised(node),
            Operands::Head { .. } => false,
        };
        let blocks = Blocks::new(tiling, LANE);
        let octets = product.octet_layer();
        let has_left = match octets {
            Some(_) => blocks.staged || !product.normalises(),
            None => blocks.staged && !product.needs_octets(),
        };
        if !(product.ctx.has_matrices() && in_range && has_left && product.allows_run(blocks.run, blocks.rows())) {
            return None;
        }
        let mut this = Self { product, blocks, octets, depth: octets.map_or(product.depth, Layer::panel_depth) };
        if this.chunks() == 1 || !product.ctx.allows(blocks.threads(), this.shared_bytes()) {
            this.blocks.stages = 1;
        }
        Some(this)
    }

    fn chunks(&self) -> usize {
        self.depth.div_ceil(4 * self.blocks.chunk())
    }

    /// The matrices of a strip. With two, a thread's piece of the output is a whole octet.
    fn width(&self) -> usize {
        if self.blocks.tile_columns.is_multiple_of(2) { 2 } else { 1 }
    }

    fn strips(&self) -> usize {
        self.blocks.tile_columns / self.width()
    }

    fn fold(&self) -> Fold {
        let blocks = &self.blocks;
        let pieces = 2 * blocks.tile_rows * self.strips();
        Fold::new(self.product.ctx, pieces, self.width(), blocks.depth_lanes, blocks.threads())
    }

    /// The octets of workgroup memory that hold the left operand.
    fn staged_octets(&self) -> usize {
        let blocks = &self.blocks;
        usize::from(blocks.staged) * blocks.stages * (blocks.rows() + 1) * blocks.chunk() / 2
    }

    fn shared_bytes(&self) -> usize {
        let row_scales = if self.product.normalises() { 4 * self.blocks.rows() } else { 0 };
        self.fold().shared_bytes(self.staged_octets()) + row_scales
    }

    /// The octets, or else the runs of quads, that a thread fetches of each chunk of the left operand.
    fn left_rounds(&self) -> usize {
        let blocks = &self.blocks;
        match (self.octets, blocks.staged) {
            (None, _) => blocks.left_runs(),
            (Some(_), true) => (blocks.rows() * blocks.chunk() / 2).div_ceil(blocks.threads()),
            (Some(_), false) => 2 * blocks.tile_rows * blocks.steps,
        }
    }

    /// The layer, if its weights are the right operand and can be packed in panels.
    fn packed_layer(&self) -> Option<&'a Layer<'a>> {
        self.product.filter_layer().filter(|layer| layer.has_panels())
    }

    fn registers(&self) -> usize {
        let blocks = &self.blocks;
        let per_round = match self.octets {
            None => 2 * blocks.run,
            Some(Layer { prologue: Some(Prologue::Gate { .. }), .. }) => 8,
            Some(Layer { prologue: Some(Prologue::Norm { .. }), .. }) => 6,
            Some(layer) if layer.geometry.is_pointwise() => 4,
            Some(_) => 6,
        };
        32 + 8 * blocks.tile_columns * (blocks.tile_rows + blocks.steps) + per_round * self.left_rounds()
    }

    pub fn estimate(&self) -> Option<f64> {
        let Self { product, blocks, .. } = self;
        let threads = blocks.threads();
        let registers = self.registers();
        let [left, right] = product.loads(blocks.run);
        let left = match self.octets {
            Some(layer) if layer.reads_pixels() => 3.0,
            Some(layer) if layer.geometry.is_pointwise() => 1.0,
            Some(_) => 1.5,
            None => left * blocks.run as f64,
        };
        let right = if self.packed_layer().is_some() { 2.0 } else { 8.0 * right };
        // A thread's loads for a chunk. They bound the length of the unrolled code, and so the time to compile it.
        let left_loads = left * self.left_rounds() as f64;
        let right_loads = right * (blocks.steps * blocks.tile_columns) as f64;
        if registers > 256 || registers.min(255) * threads > 65_536 || left_loads.max(right_loads) > 128.0 {
            return None;
        }
        // The factors are fitted to the tuner's times for ResNet-50 and MobileNet v4 on an H200.
        let tile = (blocks.tile_rows * blocks.tile_columns) as f64;
        let products = tile * blocks.steps as f64;
        let staging = if blocks.staged { 2 * blocks.steps * blocks.tile_rows + self.left_rounds() } else { 0 };
        let lane_chunk = 1.8 * products + 6.2 * left_loads + 3.5 * right_loads + 1.5 * staging as f64;
        let fetching = 0.035 * ((blocks.rows() + 4 * blocks.columns()) * blocks.chunk()) as f64;
        let emitting = tile * if self.width() == 2 { 2.0 } else { 4.8 };
        let lanes = blocks.lanes() as f64;
        let chunks = self.chunks() as f64;
        let spilling = 1.0 + 0.037 * registers.saturating_sub(216) as f64;
        let cost = WorkgroupCost {
            groups: product.groups(blocks),
            threads,
            registers: registers.min(255),
            shared_bytes: self.shared_bytes(),
            accesses: 2 * (left_loads + right_loads + 4.0 * products) as usize,
            busy: (chunks * (lanes * lane_chunk + fetching) + lanes * emitting) * spilling,
            waiting: 700.0 + chunks * (240.0 + 16.0 * products) + 220.0 * tile,
        };
        // The code itself comes from memory, once.
        Some(cost.cycles(product.ctx)? + 25.0 * (left_loads + right_loads + 2.0 * products))
    }

    pub fn kernel(&self) -> Kernel {
        let Self { product, blocks, .. } = self;
        let builder = fragments::with_fragments(self.with_right_and_output(self.with_left()), product.ctx.caps)
            .counts([("DEPTH", self.depth), ("LEFT_ROUNDS", self.left_rounds()), ("BANDS", 2 * blocks.tile_rows)])
            .counts([("STRIPS", self.strips()), ("ALL_STRIPS", blocks.tile_rows * self.strips())])
            .counts([("STRIP_OCTETS", 2 * self.width()), ("RIGHT_HALVES", 2 * blocks.tile_columns)])
            .files([if product.normalises() { "matrices/norm" } else { "matrices/unscaled" }, "matrices/product"]);
        product.finish(self.fold().describe(builder, self.staged_octets()), blocks)
    }

    fn with_left(&self) -> Builder {
        let Some(layer) = self.octets else {
            return self.product.with_left(self.blocks.run).files(["matrices/left_staged", "matrices/stage_quads"]);
        };
        let input = layer.ctx.view(layer.input());
        let last_word = (input.length - 1) / 4;
        let builder = layer.geometry.describe(layer.builder()).read("x", input, Access::Octet);
        let windows =
            |builder: Builder| builder.counts([("TAP_OCTETS", layer.tap_channels() / 8)]).files(["matrices/window"]);
        let builder = match layer.prologue {
            Some(Prologue::Pixels { scale, shift, .. }) => {
                with_normalisation(builder, scale, shift).counts([("LAST_WORD", last_word)]).files(["matrices/pixels"])
            }
            Some(Prologue::Gate { gate, .. }) => {
                windows(builder).read("gate", layer.ctx.view(gate), Access::Octet).files(["matrices/gate"])
            }
            Some(Prologue::Norm { norm, .. }) => windows(builder).float("EPSILON", norm.epsilon),
            Some(Prologue::Shortcut { node, conv }) => {
                let from = Geometry::of(layer.ctx, node, conv.layout, conv.window).from;
                builder
                    .read("shortcut", layer.ctx.view(node.inputs[0]), Access::Octet)
                    .counts([("SHORTCUT_H", from.h), ("SHORTCUT_W", from.w)])
                    .counts(["SHORTCUT_STRIDE_H", "SHORTCUT_STRIDE_W"].into_iter().zip(conv.window.stride))
                    .files(["matrices/shortcut", "matrices/no_prologue"])
            }
            None => windows(builder).files(["matrices/no_prologue"]),
        };
        match self.blocks.staged {
            true => builder.files(["matrices/octets", "matrices/left_staged", "matrices/stage_octets"]),
            false => builder.files(["matrices/octets", "matrices/left_direct"]),
        }
    }

    fn with_right_and_output(&self, builder: Builder) -> Builder {
        let Some(layer) = self.packed_layer() else {
            let files = ["matrices/right_gathered", "matrices/output_quads"];
            return self.product.with_right_and_output(builder, &self.blocks).files(files);
        };
        let [down, across] = layer.panel_counts();
        let builder = builder
            .read("weights", layer.panels(), Access::Octet)
            .counts([("PANELS_DOWN", down), ("PANELS_ACROSS", across), ("FILTERS", layer.filters())])
            .files(["matrices/right_packed"]);
        if !layer.filters().is_multiple_of(4 * self.width()) {
            let files = ["product/emit_nhwc", "product/block_emit", "matrices/output_quads"];
            return layer.with_output(builder, Access::for_runs(layer.filters())).files(files);
        }
        let builder = builder.files(["matrices/output_layer"]);
        if self.width() == 1 {
            return layer.with_output(builder, Access::Quad).files(["matrices/piece_quad"]);
        }
        let sum = if layer.residual().is_some() { "sums + residual8(index)" } else { "sums" };
        layer
            .with_output(builder, Access::Octet)
            .line(format_args!("fn add_residual8(sums: mat2x4f, index: u32) -> mat2x4f {{ return {sum}; }}"))
            .files(["matrices/piece_octet"])
    }
}
