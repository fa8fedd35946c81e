//! Attention in one kernel, with register tiles or on cooperative matrices.

use icbench_graph::{Attention, Heads, Node};

use crate::context::Context;
use crate::kernel::fragments::{self, Fold, SIDE, STEP, SUBGROUP};
use crate::kernel::{Access, Builder, Format, Kernel};
use crate::task::{Family, Task, Tiling, WorkgroupCost};

/// The queries of a thread, and the threads of a workgroup.
static TILES: Family = Family { name: "tiles", knobs: &[&[1, 2, 4, 7], &[64, 128, 256]], on_matrices: false };

/// The subgroups across the queries and across the keys, the matrices of queries and of a block's keys that each has,
/// and whether the keys and values are staged in workgroup memory.
static MATRICES: Family = Family {
    name: "matrices",
    knobs: &[&[1, 2, 4, 5, 7], &[1, 2, 4, 7], &[1, 2], &[1, 2, 4, 5, 7], &[0, 1]],
    on_matrices: true,
};

const TILE_PRESETS: [[usize; 2]; 4] = [[1, 64], [1, 128], [4, 128], [7, 128]];

const MATRIX_PRESETS: [[usize; 5]; 14] = [
    [1, 7, 1, 2, 0],
    [1, 4, 1, 2, 0],
    [1, 4, 1, 1, 0],
    [2, 2, 1, 2, 0],
    [4, 1, 1, 2, 0],
    [4, 1, 1, 1, 0],
    [1, 1, 2, 2, 0],
    [7, 1, 2, 2, 0],
    [7, 1, 2, 1, 0],
    [4, 1, 1, 4, 1],
    [4, 1, 2, 4, 1],
    [5, 1, 1, 5, 1],
    [7, 1, 1, 2, 1],
    [7, 1, 1, 7, 1],
];

/// With register tiles: the threads that share a query, the keys of a block, and the most quads of each held at once.
const LANES: usize = 16;
const TILE_KEYS: usize = 2 * LANES;
const MAX_CHUNK: usize = 16;

pub struct Attend<'a> {
    pub ctx: &'a Context<'a>,
    pub node: &'a Node,
    pub attention: &'a Attention,
}

/// A workgroup's share of the work, and the constants of its shader.
struct Plan {
    block_queries: usize,
    block_keys: usize,
    threads: usize,
    registers: usize,
    shared_bytes: usize,
    /// The cycles of a compute unit that a block of keys takes.
    block_cycles: f64,
    counts: Vec<(&'static str, usize)>,
    /// Only for a kernel on cooperative matrices.
    sharing: Option<Sharing>,
}

/// How the subgroups of a kernel on cooperative matrices use workgroup memory.
struct Sharing {
    fold: Fold,
    /// Those in use before the fold.
    octets: usize,
    staged: bool,
}

impl Attend<'_> {
    /// The batch, tokens and channels of an input.
    fn shape(&self, input: usize) -> [usize; 3] {
        self.ctx.shape(self.node.inputs[input]).try_into().expect("tokens")
    }

    fn operands(&self) -> [(Heads, usize); 3] {
        let Attention { query, key, value, depth, value_depth, .. } = *self.attention;
        [(query, depth), (key, depth), (value, value_depth)]
    }

    /// A number that has every power of two as a factor that the starts and ends of all of an input's heads have.
    fn alignment(&self, input: usize) -> usize {
        let (heads, depth) = self.operands()[input];
        heads.offset | heads.stride | depth | self.shape(input)[2]
    }

    fn is_in_octets(&self) -> bool {
        let is_half = |input: usize| self.ctx.view(self.node.inputs[input]).format == Format::F16;
        (0..3).all(|input| is_half(input) && self.alignment(input).is_multiple_of(8))
    }

    fn groups(&self, plan: &Plan) -> usize {
        let [batch, queries, _] = self.shape(0);
        batch * self.attention.heads * queries.div_ceil(plan.block_queries)
    }

    fn plan(&self, tiling: &Tiling) -> Option<Plan> {
        if tiling.family == &TILES { self.tiles(tiling.knobs()) } else { self.matrices(tiling.knobs()) }
    }

    fn tiles(&self, [run, threads]: [usize; 2]) -> Option<Plan> {
        let Attention { depth, value_depth, .. } = *self.attention;
        let block_queries = threads / LANES * run;
        let chunk = depth.div_ceil(4).min(MAX_CHUNK);
        let share = value_depth.div_ceil(4 * LANES);
        let loads = depth.div_ceil(4) * (2 + run) + TILE_KEYS * (share + run);
        (run == 1 || run * share <= 16).then(|| Plan {
            block_queries,
            block_keys: TILE_KEYS,
            threads,
            registers: 40 + run * (4 * share + 4),
            shared_bytes: 16 * TILE_KEYS * (chunk | 1) + 4 * block_queries * (TILE_KEYS + 1),
            block_cycles: (threads * loads) as f64 / 16.0,
            counts: vec![("RUN", run), ("CHUNK", chunk), ("SHARE", share)],
            sharing: None,
        })
    }

    fn matrices(&self, [query_lanes, key_lanes, query_tile, key_tile, staged]: [usize; 5]) -> Option<Plan> {
        let staged = staged == 1;
        let depth_steps = self.attention.depth.div_ceil(STEP);
        let strips = self.attention.value_depth.div_ceil(2 * SIDE);
        let lanes = query_lanes * key_lanes;
        let threads = lanes * SUBGROUP;
        let steps = depth_steps + strips;
        let fetched_tiles = if staged { 1 } else { key_tile };
        let fetched_ahead = if staged { 0 } else { key_tile * steps };
        let registers = 32 + 8 * query_tile * (depth_steps + 2 * strips + key_tile) + 8 * fetched_ahead;
        let can_stage = key_lanes == 1 && key_tile <= query_lanes;
        let fits = registers <= 255 && registers * threads <= 65_536 && (can_stage || !staged);
        let fold = Fold::new(self.ctx, 2 * query_tile * strips, 2, key_lanes, threads);
        let octets = if staged { key_tile * steps * 2 * SUBGROUP } else { threads };
        let fetching = 20 * steps * fetched_tiles;
        let multiplying = key_tile * query_tile * (6 * steps + 20);
        (fits && self.ctx.has_matrices()).then(|| Plan {
            block_queries: query_lanes * query_tile * SIDE,
            block_keys: key_lanes * key_tile * SIDE,
            threads,
            registers,
            shared_bytes: fold.shared_bytes(octets),
            block_cycles: (lanes * (fetching + multiplying)) as f64,
            counts: vec![
                ("QUERY_TILE", query_tile),
                ("KEY_TILE", key_tile),
                ("FETCHED_TILES", fetched_tiles),
                ("DEPTH_STEPS", depth_steps),
                ("STRIPS", strips),
            ],
            sharing: Some(Sharing { fold, octets, staged }),
        })
    }

    /// Binds the operands and the output, and brings in where their heads lie.
    fn describe(&self, in_octets: bool) -> Builder {
        const NAMES: [(&str, [&str; 3]); 3] = [
            ("query", ["QUERY_PITCH", "QUERY_OFFSET", "QUERY_STRIDE"]),
            ("key", ["KEY_PITCH", "KEY_OFFSET", "KEY_STRIDE"]),
            ("value", ["VALUE_PITCH", "VALUE_OFFSET", "VALUE_STRIDE"]),
        ];
        let Self { ctx, node, attention } = *self;
        let mut builder = Builder::new(Format::F32);
        for (input, (name, constants)) in NAMES.into_iter().enumerate() {
            let (heads, _) = self.operands()[input];
            let access =
                if in_octets && name != "value" { Access::Octet } else { Access::for_runs(self.alignment(input)) };
            builder = builder.read(name, ctx.view(node.inputs[input]), access).counts(constants.into_iter().zip([
                self.shape(input)[2],
                heads.offset,
                heads.stride,
            ]));
        }
        let bias = node.inputs.get(3).copied();
        let (builder, sum) = match bias {
            Some(id) => (builder.read("bias", ctx.view(id), Access::Scalar), "score + bias(index)"),
            None => (builder, "score"),
        };
        let bias_shape = bias.map_or(&[1, 1][..], |id| ctx.shape(id));
        builder
            .line(format_args!("fn add_bias(score: f32, index: u32) -> f32 {{ return {sum}; }}"))
            .write("y", ctx.view(node.output), Access::for_runs(attention.value_depth))
            .counts([("BIAS_WINDOWS", bias_shape[0]), ("BIAS_HEADS", bias_shape[1])])
            .counts([("QUERIES", self.shape(0)[1]), ("KEYS", self.shape(1)[1])])
            .counts([("HEADS", attention.heads), ("HEADS_PER_KEY", attention.heads / attention.key_heads)])
            .counts([("DEPTH", attention.depth), ("VALUE_DEPTH", attention.value_depth)])
            .float("SCALE", attention.scale)
            .files(["attention/heads"])
    }
}

impl Task for Attend<'_> {
    fn kind(&self) -> &'static str {
        "attention"
    }

    fn shapes(&self) -> String {
        let Attention { heads, key_heads, depth, value_depth, .. } = *self.attention;
        let [batch, queries, _] = self.shape(0);
        let keys = self.shape(1)[1];
        let bias = if self.node.inputs.len() > 3 { " bias" } else { "" };
        let octets = if self.is_in_octets() { " octets" } else { "" };
        format!("{batch}x{queries}x{heads} on {keys}x{key_heads} depth {depth}>{value_depth}{bias}{octets}")
    }

    fn presets(&self) -> Vec<Tiling> {
        let tiles = TILE_PRESETS.iter().map(|knobs| Tiling::new(&TILES, knobs));
        tiles.chain(MATRIX_PRESETS.iter().map(|knobs| Tiling::new(&MATRICES, knobs))).collect()
    }

    fn estimate(&self, tiling: &Tiling) -> Option<f64> {
        let plan = self.plan(tiling)?;
        let blocks = self.shape(1)[1].div_ceil(plan.block_keys) as f64;
        let cost = WorkgroupCost {
            groups: self.groups(&plan),
            threads: plan.threads,
            registers: plan.registers.min(255),
            shared_bytes: plan.shared_bytes,
            accesses: plan.registers,
            busy: blocks * plan.block_cycles,
            waiting: 1000.0 + blocks * if plan.sharing.is_some() { 700.0 } else { 1500.0 },
        };
        cost.cycles(self.ctx)
    }

    fn kernel(&self, tiling: &Tiling) -> Kernel {
        let plan = self.plan(tiling).expect("a tiling with an estimate");
        let builder = match &plan.sharing {
            None => self.describe(false).files(["attention/tiled"]),
            Some(Sharing { fold, octets, staged }) => {
                let in_octets = self.is_in_octets();
                let source = if in_octets { "attention/octets_stored" } else { "attention/octets_gathered" };
                let route = if *staged { "attention/keys_staged" } else { "attention/keys_direct" };
                let builder = fragments::with_fragments(self.describe(in_octets), self.ctx.caps);
                fold.describe(builder, *octets).files(["attention/matrices", "attention/keys", route, source])
            }
        };
        builder
            .counts([("BLOCK_QUERIES", plan.block_queries), ("BLOCK_KEYS", plan.block_keys)])
            .counts(plan.counts.iter().copied())
            .for_groups(self.groups(&plan), plan.threads)
    }
}
