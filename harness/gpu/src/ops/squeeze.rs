//! The mean of each channel of an NHWC image, alone or with the two layers that make squeeze-and-excite's gates from it.
//! The same kernel takes the root mean square, for a global response norm.

use std::rc::Rc;

use icbench_graph::{Activation, DType, Layout, Node, Op, PoolKind, ValueId};

use super::layer::Layer;
use super::pool;
use crate::context::Context;
use crate::kernel::{Access, Builder, Format, Granularity, Kernel};
use crate::task::{Family, Task, Tiling, WorkgroupCost};

/// The workgroups of an image, and the threads of each.
static COLUMNS: Family =
    Family { name: "columns", knobs: &[&[1, 2, 4, 8, 16, 32], &[64, 128, 256, 512, 1024]], on_matrices: false };

const PRESETS: [[usize; 2]; 7] = [[1, 256], [1, 1024], [2, 512], [4, 1024], [8, 256], [8, 1024], [32, 256]];

/// The sums of a thirty-second of these fit the workgroup memory of every adapter.
const MAX_CHANNELS: usize = 1 << 17;

pub struct Squeeze<'a> {
    ctx: &'a Context<'a>,
    x: ValueId,
    output: ValueId,
    /// Whether it takes the root mean square in place of the mean.
    squares: bool,
    /// The reducing and the expanding layer.
    layers: Option<[Rc<Layer<'a>>; 2]>,
}

/// How `node` pools all pixels of a float NHWC image whose channels are whole quads, if that is all it does.
fn pooling(ctx: &Context, node: &Node) -> Option<PoolKind> {
    let kind = match &node.op {
        Op::Mean { axes, .. } if axes == &[1, 2] && ctx.shape(node.output).len() == 4 => PoolKind::Average,
        Op::Pool(pool) if pool.layout == Layout::Nhwc && pool.activation == Activation::Identity => {
            pool::is_global(ctx, node, pool).then_some(pool.kind)?
        }
        _ => return None,
    };
    let channels = ctx.shape(node.output)[3];
    let fits = channels.is_multiple_of(4) && channels <= MAX_CHANNELS;
    (fits && ctx.graph.ty(node.output).dtype() == DType::F32).then_some(kind)
}

/// Whether `node` is a mean that squeeze-and-excite or a classifier can start from.
pub fn is_squeeze(ctx: &Context, node: &Node) -> bool {
    pooling(ctx, node) == Some(PoolKind::Average)
}

impl<'a> Squeeze<'a> {
    /// `None` unless the kernel suits `node`.
    pub fn alone(ctx: &'a Context<'a>, node: &Node) -> Option<Self> {
        let kind = pooling(ctx, node).filter(|&kind| kind != PoolKind::Max)?;
        Some(Self { ctx, x: node.inputs[0], output: node.output, squares: kind == PoolKind::L2, layers: None })
    }

    /// The gates of `x`, which may be a single pixel: a mean that another kernel has taken.
    pub fn gates(x: ValueId, layers: [Rc<Layer<'a>>; 2]) -> Self {
        Self { ctx: layers[0].ctx, x, output: layers[1].node.output, squares: false, layers: Some(layers) }
    }

    fn images(&self) -> usize {
        self.ctx.shape(self.x)[0]
    }

    fn area(&self) -> usize {
        self.ctx.shape(self.x)[1..3].iter().product()
    }

    /// The quads of channels of the input and of the output.
    fn quads(&self) -> [usize; 2] {
        [self.x, self.output].map(|id| self.ctx.shape(id)[3] / 4)
    }

    fn hidden(&self) -> usize {
        self.layers.as_ref().map_or(0, |[reduce, _]| reduce.geometry.to.c)
    }

    /// The quads of the output that a workgroup makes, and the workgroups of an image.
    fn split(&self, max_parts: usize) -> (usize, usize) {
        let [_, quads] = self.quads();
        let share = quads.div_ceil(max_parts);
        (share, quads.div_ceil(share))
    }

    /// The rows and columns of each matrix that a workgroup sums.
    fn matrices(&self, share: usize) -> Vec<[usize; 2]> {
        let [quads, _] = self.quads();
        match self.hidden() {
            0 => vec![[self.area(), share]],
            hidden => vec![[self.area(), quads], [4 * quads, hidden.div_ceil(4)], [hidden, share]],
        }
    }

    fn widest(&self, share: usize) -> usize {
        self.matrices(share).iter().map(|[_, columns]| *columns).max().unwrap_or(0)
    }
}

impl Task for Squeeze<'_> {
    fn kind(&self) -> &'static str {
        match self.layers {
            None if self.squares => "l2pool",
            None => "mean",
            Some(_) if self.area() == 1 => "excite",
            Some(_) => "squeeze+excite",
        }
    }

    fn shapes(&self) -> String {
        let [input, output] = [self.x, self.output].map(|id| self.ctx.view(id).format);
        let [_, quads] = self.quads();
        format!("{:?} by {} to {} {input:?}>{output:?}", self.ctx.shape(self.x), self.hidden(), 4 * quads)
    }

    fn presets(&self) -> Vec<Tiling> {
        PRESETS.iter().map(|knobs| Tiling::new(&COLUMNS, knobs)).collect()
    }

    fn estimate(&self, tiling: &Tiling) -> Option<f64> {
        let [max_parts, threads] = tiling.knobs();
        let (share, parts) = self.split(max_parts);
        let matrices = self.matrices(share);
        let widest = self.widest(share);
        // A load of fewer than four quads still moves a whole sector.
        let loads: usize = matrices.iter().map(|&[rows, columns]| rows * columns.max(4)).sum();
        let rounds: usize = matrices.iter().map(|[rows, columns]| (rows * columns).div_ceil(8 * threads)).sum();
        let cost = WorkgroupCost {
            groups: self.images() * parts,
            threads,
            registers: 64,
            shared_bytes: 16 * (threads.max(widest) + if self.layers.is_some() { widest } else { 0 }),
            accesses: 20 * matrices.len(),
            busy: 0.2 * loads as f64,
            waiting: (400 * (rounds + matrices.len())) as f64,
        };
        cost.cycles(self.ctx)
    }

    fn kernel(&self, tiling: &Tiling) -> Kernel {
        let [max_parts, threads] = tiling.knobs();
        let (share, parts) = self.split(max_parts);
        let [in_quads, quads] = self.quads();
        let builder = Builder::new(Format::F32)
            .read("x", self.ctx.view(self.x), Access::Quad)
            .counts([("AREA", self.area()), ("QUADS", quads), ("SHARE", share), ("PARTS", parts)])
            .counts([("SUMS_SIZE", threads.max(self.widest(share)))])
            .files(["rows/columns"]);
        let builder = match &self.layers {
            None => builder
                .write("y", self.ctx.view(self.output), Access::Quad)
                .constant("SQUARES", self.squares)
                .files(["rows/squeeze"]),
            Some([reduce, expand]) => expand
                .with_output(builder, Access::Quad)
                .read("reduction", reduce.weights.clone(), Access::Quad)
                .read("hidden_bias", reduce.bias.clone(), Access::Scalar)
                .read("expansion", expand.weights.clone(), Access::Quad)
                .activation("activate_hidden", reduce.conv.activation)
                .counts([
                    ("IN_QUADS", in_quads),
                    ("HIDDEN", self.hidden()),
                    ("HIDDEN_QUADS", self.hidden().div_ceil(4)),
                ])
                .counts([("REDUCTION_PITCH", reduce.pitch), ("EXPANSION_PITCH", expand.pitch)])
                .files(["rows/excite"]),
        };
        builder.for_groups(self.images() * parts, threads).with_granularity(Granularity::of(parts, 1))
    }
}
