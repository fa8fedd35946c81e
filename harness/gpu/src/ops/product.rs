//! Everything that is a matrix product: dense and grouped convolutions, alone or fused, and `MatMul`.

mod blocks;
mod dense;

use std::rc::Rc;

use icbench_graph::{Layout, Node};

use self::blocks::{Blocks, MATRICES, MATRIX_PRESETS, TILE_PRESETS, TILES};
use self::dense::{DENSE, Dense};
use super::layer::{Layer, Prologue};
use super::{broadcast_axes, depthwise, rows, with_offsets};
use crate::context::Context;
use crate::kernel::{Access, Builder, Format, Granularity, Kernel, Operand};
use crate::task::{Task, Tiling, WorkgroupCost};

/// `matrices` products of `rows` x `depth` by `depth` x `columns` quads.
pub struct Product<'a> {
    ctx: &'a Context<'a>,
    operands: Operands<'a>,
    matrices: usize,
    rows: usize,
    columns: usize,
    depth: usize,
}

enum Operands<'a> {
    Convolution(Rc<Layer<'a>>),
    /// A depthwise layer, and the pointwise layer that reads it.
    Separable([Rc<Layer<'a>>; 2]),
    /// A mean over the pixels, a classifier, and perhaps a softmax with its `beta`.
    Head {
        mean: &'a Node,
        classifier: Rc<Layer<'a>>,
        softmax: Option<(&'a Node, f32)>,
    },
    MatMul(&'a Node),
}

fn of_layer<'a>(layer: &Layer<'a>, operands: Operands<'a>) -> Product<'a> {
    let geometry = &layer.geometry;
    let matrices = layer.conv.groups;
    let to = geometry.to;
    let depth = geometry.window.taps() * geometry.from.c / matrices / if layer.in_words { 4 } else { 1 };
    let (rows, columns) = match geometry.layout {
        Layout::Nhwc => (to.n * to.h * to.w, (to.c / matrices).div_ceil(4)),
        Layout::Nchw => (to.c / matrices, to.n * (to.h * to.w).div_ceil(4)),
    };
    Product { ctx: layer.ctx, operands, matrices, rows, columns, depth }
}

pub fn convolution<'a>(layer: &Rc<Layer<'a>>) -> Product<'a> {
    of_layer(layer, Operands::Convolution(layer.clone()))
}

pub fn separable<'a>(depthwise: &Rc<Layer<'a>>, pointwise: &Rc<Layer<'a>>) -> Product<'a> {
    of_layer(pointwise, Operands::Separable([depthwise.clone(), pointwise.clone()]))
}

pub fn head<'a>(mean: &'a Node, classifier: &Rc<Layer<'a>>, softmax: Option<(&'a Node, f32)>) -> Product<'a> {
    of_layer(classifier, Operands::Head { mean, classifier: classifier.clone(), softmax })
}

pub fn matmul<'a>(ctx: &'a Context<'a>, node: &'a Node) -> Product<'a> {
    let (stack, &[rows, length]) = ctx.shape(node.output).split_last_chunk().expect("a stack of matrices");
    let depth = ctx.shape(node.inputs[0])[stack.len() + 1];
    let matrices = stack.iter().product();
    let columns = length.div_ceil(4);
    Product { ctx, operands: Operands::MatMul(node), matrices, rows, columns, depth }
}

impl Product<'_> {
    /// The layer, if the product is a convolution and nothing else.
    fn convolution(&self) -> Option<&Layer<'_>> {
        if let Operands::Convolution(layer) = &self.operands { Some(layer) } else { None }
    }

    /// `None` if the tiling needs cooperative matrices that cannot be had.
    fn blocks(&self, tiling: &Tiling) -> Option<Blocks> {
        // Only the dense kernel has this prologue.
        if self.convolution().is_some_and(|layer| matches!(layer.prologue, Some(Prologue::Norm { .. }))) {
            return None;
        }
        if tiling.family == &TILES {
            return Some(Blocks::new(tiling, None));
        }
        let suits = match &self.operands {
            Operands::Convolution(layer) => layer.is_float() && !Dense::suits(layer),
            Operands::Separable(_) => true,
            Operands::MatMul(node) => !self.reads_unnormalised(node),
            Operands::Head { .. } => false,
        };
        let lanes = self.ctx.matrix_lanes().filter(|_| suits)?;
        let blocks = Blocks::new(tiling, Some(lanes));
        let right_width = if self.has_wide_right() { blocks.variant.min(2) } else { 1 };
        (!blocks.reads_fragments() || self.has_fragments()).then_some(Blocks { right_width, ..blocks })
    }

    fn reads_unnormalised(&self, node: &Node) -> bool {
        node.inputs.iter().any(|&id| self.ctx.is_unnormalised(id))
    }

    /// Whether the right operand is weights that can be packed as whole matrices.
    fn has_fragments(&self) -> bool {
        let (Operands::Convolution(layer) | Operands::Separable([_, layer])) = &self.operands else { return false };
        layer.has_fragments()
    }

    /// Whether the right operand lies in memory as rows of `f16` that are multiples of sixteen bytes.
    fn has_wide_right(&self) -> bool {
        match &self.operands {
            Operands::Convolution(layer) => layer.geometry.layout == Layout::Nhwc,
            operands => matches!(operands, Operands::Separable(_)),
        }
    }

    /// `None` unless the blocks go through the images in order.
    fn granularity(&self, blocks: &Blocks) -> Option<Granularity> {
        let (Operands::Convolution(layer) | Operands::Separable([_, layer])) = &self.operands else { return None };
        let Granularity { images, groups } = Granularity::of(layer.geometry.to.h * layer.geometry.to.w, blocks.rows());
        let in_order = layer.geometry.layout == Layout::Nhwc && self.matrices == 1;
        in_order.then(|| Granularity { images, groups: groups * self.columns.div_ceil(blocks.columns()) })
    }

    fn groups(&self, blocks: &Blocks) -> usize {
        self.matrices * self.rows.div_ceil(blocks.rows()) * self.columns.div_ceil(blocks.columns())
    }

    fn shared_limit(&self) -> usize {
        self.ctx.caps.limits.max_compute_workgroup_storage_size as usize
    }

    /// Whether the left operand can be fetched `run` rows at a time.
    fn allows_run(&self, run: usize, block_rows: usize) -> bool {
        let Operands::Separable([layer, _]) = &self.operands else { return run == 1 };
        layer.geometry.to.w.is_multiple_of(run)
            && block_rows.is_multiple_of(run)
            && depthwise::tile_fits(layer, [1, run])
    }

    /// About how many loads a quad of the left and of the right operand takes.
    fn loads(&self, run: usize) -> [f64; 2] {
        match &self.operands {
            Operands::Convolution(layer) if layer.geometry.is_pointwise() => [1.0, 1.0],
            Operands::Convolution(layer) if layer.geometry.layout == Layout::Nchw => [1.0, 3.0],
            Operands::Convolution(layer) => [if layer.geometry.from.c.is_multiple_of(4) { 1.5 } else { 3.0 }, 1.0],
            Operands::Separable([layer, _]) => {
                let [lines, span] = layer.geometry.receptive_field([1, run]);
                [0.5 * (lines * span + layer.geometry.window.taps()) as f64 / run as f64, 1.0]
            }
            Operands::Head { mean, .. } => [self.area(mean) as f64, 1.0],
            Operands::MatMul(_) => [1.0, 1.0],
        }
    }

    fn area(&self, mean: &Node) -> usize {
        self.ctx.view(mean.inputs[0]).length / (self.rows * self.depth)
    }

    /// Brings in `left`, `right`, `emit` and `epilogue`.
    fn describe(&self, blocks: &Blocks) -> Builder {
        let builder = match &self.operands {
            Operands::Convolution(layer) if layer.geometry.layout == Layout::Nchw => nchw_operands(layer),
            Operands::Convolution(layer) => with_filters_and_output(layer, with_rows(layer), blocks),
            Operands::Separable([first, second]) => {
                let builder = depthwise::with_tile(first, first.builder(), [1, blocks.run])
                    .read("inner_bias", first.bias.clone(), Access::Quad)
                    .activation("activate_depthwise", first.conv.activation);
                with_filters_and_output(second, builder.files(["product/left_depthwise"]), blocks)
            }
            Operands::Head { mean, classifier, softmax } => {
                let builder = classifier
                    .builder()
                    .read("x", self.ctx.view(mean.inputs[0]), Access::Quad)
                    .counts([("AREA", self.area(mean))])
                    .files(["product/left_mean"]);
                match softmax {
                    Some((node, beta)) => return with_softmax(classifier, builder, node, *beta, blocks),
                    None => with_filters_and_output(classifier, builder, blocks),
                }
            }
            Operands::MatMul(node) => self.matmul_operands(node),
        };
        builder.files(["product/no_epilogue"])
    }

    fn matmul_operands(&self, node: &Node) -> Builder {
        let ctx = self.ctx;
        let (stack, &[_, length]) = ctx.shape(node.output).split_last_chunk().expect("a stack of matrices");
        let operands = [0, 1].map(|side| &ctx.shape(node.inputs[side])[..stack.len()]);
        let axes = broadcast_axes(stack, operands, [self.rows * self.depth, self.depth * length]);
        with_offsets(Builder::new(Format::F32), &axes)
            .read("a", ctx.view(node.inputs[0]), Access::for_runs(self.depth))
            .read("b", ctx.view(node.inputs[1]), Access::for_runs(length))
            .write("y", ctx.view(node.output), Access::for_runs(length))
            .counts([("LENGTH", length)])
            .files(["product/matmul"])
    }
}

/// Brings in the windows of an NHWC input as the left operand.
fn with_rows(layer: &Layer) -> Builder {
    if layer.in_words {
        return layer.with_words(layer.geometry.describe(layer.builder())).files(["product/left_packed"]);
    }
    let in_quads = !layer.reads_pixels() && (layer.geometry.from.c / layer.conv.groups).is_multiple_of(4);
    let (file, access) = match (in_quads, layer.geometry.is_pointwise()) {
        (true, true) => ("product/left_pointwise", Access::Quad),
        (true, false) => ("product/left_window", Access::Quad),
        (false, _) => ("product/left_gather", Access::Scalar),
    };
    layer.with_input(layer.geometry.describe(layer.builder()), access).files([file])
}

/// Brings in an NHWC layer's filters as the right operand.
fn with_filters(layer: &Layer, builder: Builder, blocks: &Blocks) -> Builder {
    let (weights, access) = match blocks.reads_fragments() {
        true => (layer.fragments(), Access::Quad),
        false => (layer.weights.clone(), if blocks.right_width == 2 { Access::Octet } else { Access::Quad }),
    };
    builder
        .read("weights", weights, access)
        .counts([("PITCH", layer.pitch), ("FILTERS", layer.geometry.to.c / layer.conv.groups)])
        .files(["product/nhwc"])
}

fn with_filters_and_output(layer: &Layer, builder: Builder, blocks: &Blocks) -> Builder {
    layer.with_output(with_filters(layer, builder, blocks), Access::for_runs(layer.geometry.to.c / layer.conv.groups))
}

fn with_softmax(layer: &Layer, builder: Builder, softmax: &Node, beta: f32, blocks: &Blocks) -> Builder {
    let threads = blocks.threads();
    let logits = layer.ctx.view(layer.node.output);
    let exchange = Operand::Scratch { words: 1 + logits.length };
    let builder = with_filters(layer, builder, blocks).write("logits", logits, Access::Scalar);
    layer
        .with_finish(rows::with_lanes(layer.ctx, builder, threads, 1), Access::Scalar)
        .write("scores", layer.ctx.view(softmax.output), Access::Scalar)
        .atomics("exchange", exchange)
        .float("BETA", beta)
        .counts([("SHARE", layer.geometry.to.c.div_ceil(threads))])
        .files(["product/softmax_epilogue"])
}

fn nchw_operands(layer: &Layer) -> Builder {
    let output = Access::for_runs(layer.geometry.to.h * layer.geometry.to.w);
    let (file, input) = match !layer.reads_pixels() && layer.geometry.is_pointwise() {
        true => ("product/right_planes", output),
        false => ("product/right_gather", Access::Scalar),
    };
    let builder = layer.with_input(layer.geometry.describe(layer.builder()), input);
    let builder = builder.read("weights", layer.weights.clone(), Access::Quad);
    layer.with_output(builder, output).counts([("PITCH", layer.pitch)]).files(["product/nchw", file])
}

impl Task for Product<'_> {
    fn kind(&self) -> &'static str {
        match &self.operands {
            Operands::Convolution(layer) => match layer.prologue {
                Some(Prologue::Gate { .. }) => "gate+conv",
                Some(Prologue::Norm { .. }) => "layernorm+conv",
                _ => "conv",
            },
            Operands::Separable(_) => "depthwise+pointwise",
            Operands::Head { softmax: None, .. } => "mean+classifier",
            Operands::Head { .. } => "mean+classifier+softmax",
            Operands::MatMul(_) => "matmul",
        }
    }

    fn shapes(&self) -> String {
        match &self.operands {
            Operands::Convolution(layer) => layer.to_string(),
            Operands::Separable([first, second]) => format!("{first}, {second}"),
            Operands::Head { mean, classifier, .. } => format!("{} pixels, {classifier}", self.area(mean)),
            Operands::MatMul(node) => {
                let note = if self.reads_unnormalised(node) { " unnormalised" } else { "" };
                format!("{:?} by {:?}{note}", self.ctx.shape(node.inputs[0]), self.ctx.shape(node.inputs[1]))
            }
        }
    }

    fn presets(&self) -> Vec<Tiling> {
        let tiles = TILE_PRESETS.iter().map(|knobs| (&TILES, *knobs));
        let matrices = MATRIX_PRESETS.iter().map(|knobs| (&MATRICES, *knobs));
        let with_usable_run = |(family, mut knobs): (_, [usize; 9])| {
            let blocks = self.blocks(&Tiling::new(family, &knobs))?;
            knobs[8] =
                [8, 7, 4, 2, 1].into_iter().find(|&run| run <= blocks.run && self.allows_run(run, blocks.rows()))?;
            Some(Tiling::new(family, &knobs))
        };
        let dense = dense::PRESETS.iter().map(|knobs| Tiling::new(&DENSE, knobs));
        tiles.chain(matrices).filter_map(with_usable_run).chain(dense).collect()
    }

    fn plain_tiling(&self) -> Option<Tiling> {
        Some(Tiling::new(&TILES, &[4, 1, 8, 8, 1, 1, 1, 2, 1])).filter(|tiling| self.estimate(tiling).is_some())
    }

    fn estimate(&self, tiling: &Tiling) -> Option<f64> {
        if tiling.family == &DENSE {
            return Dense::new(self.convolution()?, tiling)?.estimate();
        }
        let blocks = self.blocks(tiling).filter(|blocks| self.allows_run(blocks.run, blocks.rows()))?;
        let threads = blocks.threads();
        let registers = blocks.registers();
        let has_softmax = matches!(self.operands, Operands::Head { softmax: Some(_), .. });
        let shared_bytes = blocks.shared_bytes(self.shared_limit()) + if has_softmax { 4 * threads + 16 } else { 0 };
        let [left, right] = self.loads(blocks.run);
        // Bounds the length of the unrolled code, and so the time to compile it.
        let unrolled = left * (blocks.left_rounds() * blocks.run) as f64;
        let fits = registers <= 240 && registers * threads <= 65_536 && unrolled <= 128.0;
        if !(fits && threads >= 32) {
            return None;
        }
        let chunks = self.depth.div_ceil(4 * blocks.chunk()) as f64;
        let right_width = blocks.right_width as f64;
        let loads = blocks.chunk() as f64
            * (blocks.rows() as f64 * left
                + 4.0 * blocks.columns() as f64 * right * blocks.right_repeats() / right_width);
        // The factors here and in `chunk_cycles` are fitted to the tuner's times for MobileNets on an H100.
        let emitting = (blocks.rows() * blocks.columns()) as f64 * (0.6 + 0.4 * blocks.depth_lanes as f64);
        let cost = WorkgroupCost {
            groups: self.groups(&blocks),
            threads,
            registers,
            shared_bytes,
            accesses: (4.0 * unrolled + 3.0 * right * blocks.right_rounds() as f64) as usize + blocks.accesses(),
            busy: chunks * (blocks.chunk_cycles() + 0.2 * loads) + emitting,
            waiting: chunks * (170.0 + 70.0 * unrolled),
        };
        cost.cycles(self.ctx)
    }

    fn kernel(&self, tiling: &Tiling) -> Kernel {
        if let Some(layer) = self.convolution().filter(|_| tiling.family == &DENSE) {
            return Dense::new(layer, tiling).expect("a tiling with an estimate").kernel();
        }
        let blocks = self.blocks(tiling).expect("a tiling with an estimate");
        let sizes =
            [("MATRICES", self.matrices), ("ROWS", self.rows), ("COLUMNS", self.columns), ("DEPTH", self.depth)];
        let in_words = self.convolution().is_some_and(|layer| layer.in_words);
        let arithmetic = if in_words { "product/multiply_packed" } else { "product/multiply" };
        let builder = blocks.describe(self.describe(&blocks).counts(sizes).files([arithmetic]), self.shared_limit());
        let mut kernel = builder.for_groups(self.groups(&blocks), blocks.threads());
        kernel.granularity = self.granularity(&blocks);
        kernel
    }
}
