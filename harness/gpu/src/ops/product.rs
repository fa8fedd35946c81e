//! Everything that is a matrix product: dense and grouped convolutions, alone or fused, and `MatMul`.

mod blocks;
mod matrices;
mod tiles;

use std::rc::Rc;

use icbench_graph::{Layout, Node};

use self::blocks::{Blocks, RUNS};
use self::matrices::Matrices;
use self::tiles::Tiles;
use super::layer::{Layer, Prologue};
use super::{broadcast_axes, depthwise, rows, with_offsets};
use crate::context::Context;
use crate::kernel::{Access, Builder, Format, Granularity, Kernel};
use crate::task::{Task, Tiling};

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

impl<'a> Product<'a> {
    /// The layer, if the product is a convolution and nothing else.
    fn convolution(&self) -> Option<&Layer<'a>> {
        if let Operands::Convolution(layer) = &self.operands { Some(layer) } else { None }
    }

    /// The convolution, if fragments can take its input in octets.
    fn octet_layer(&self) -> Option<&Layer<'a>> {
        self.convolution().filter(|layer| layer.reads_octets())
    }

    /// The convolution whose output is the product, alone or after a depthwise one.
    fn filter_layer(&self) -> Option<&Layer<'a>> {
        let (Operands::Convolution(layer) | Operands::Separable([_, layer])) = &self.operands else { return None };
        Some(layer)
    }

    /// Whether the layer has a prologue that only fragments from octets can take.
    fn needs_octets(&self) -> bool {
        self.convolution()
            .is_some_and(|layer| matches!(layer.prologue, Some(Prologue::Norm { .. } | Prologue::Shortcut { .. })))
    }

    fn normalises(&self) -> bool {
        self.convolution().is_some_and(|layer| matches!(layer.prologue, Some(Prologue::Norm { .. })))
    }

    fn reads_unnormalised(&self, node: &Node) -> bool {
        node.inputs.iter().any(|&id| self.ctx.is_unnormalised(id))
    }

    /// `None` unless the blocks go through the images in order.
    fn granularity(&self, blocks: &Blocks) -> Option<Granularity> {
        let layer = self.filter_layer()?;
        let rows = Granularity::of(layer.geometry.to.h * layer.geometry.to.w, blocks.rows());
        let in_order = layer.geometry.layout == Layout::Nhwc && self.matrices == 1;
        in_order.then(|| rows.repeated(self.columns.div_ceil(blocks.columns())))
    }

    fn groups(&self, blocks: &Blocks) -> usize {
        self.matrices * self.rows.div_ceil(blocks.rows()) * self.columns.div_ceil(blocks.columns())
    }

    /// Whether the left operand can be fetched `run` rows at a time.
    fn allows_run(&self, run: usize, block_rows: usize) -> bool {
        let Operands::Separable([layer, _]) = &self.operands else { return run == 1 };
        layer.geometry.to.w.is_multiple_of(run)
            && block_rows.is_multiple_of(run)
            && depthwise::tile_fits(layer, [1, run])
    }

    fn longest_run(&self, most: usize, block_rows: usize) -> usize {
        RUNS.iter().copied().rfind(|&run| run <= most && self.allows_run(run, block_rows)).unwrap_or(1)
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

    /// Starts a kernel, with `block_left` for `run` rows at a time.
    fn with_left(&self, run: usize) -> Builder {
        let builder = match &self.operands {
            Operands::Convolution(layer) if layer.geometry.layout == Layout::Nchw => nchw_operands(layer),
            Operands::Convolution(layer) => with_rows(layer),
            Operands::Separable([first, _]) => depthwise::with_tile(first, first.builder(), [1, run])
                .read("inner_bias", first.bias.clone(), Access::Quad)
                .activation("activate_depthwise", first.conv.activation)
                .files(["product/left_depthwise"]),
            Operands::Head { mean, classifier, .. } => classifier
                .builder()
                .read("x", self.ctx.view(mean.inputs[0]), Access::Quad)
                .counts([("AREA", self.area(mean))])
                .files(["product/left_mean"]),
            Operands::MatMul(node) => self.matmul_operands(node),
        };
        builder.files(["product/block_left"])
    }

    /// Brings in `block_right`, `block_emit` and `epilogue`.
    fn with_right_and_output(&self, builder: Builder, blocks: &Blocks) -> Builder {
        let builder = builder.files(["product/block_right", "product/block_emit"]);
        let builder = match &self.operands {
            // One file has both operands and the output.
            Operands::Convolution(layer) if layer.geometry.layout == Layout::Nchw => builder,
            Operands::MatMul(_) => builder,
            Operands::Head { classifier, softmax: Some((node, beta)), .. } => {
                return with_softmax(classifier, builder, node, *beta, blocks.threads());
            }
            Operands::Convolution(layer)
            | Operands::Separable([_, layer])
            | Operands::Head { classifier: layer, .. } => {
                layer.with_output(with_filters(layer, builder), Access::for_runs(layer.filters()))
            }
        };
        builder.files(["product/no_epilogue"])
    }

    /// The kernel, from a builder that has all but the blocks.
    fn finish(&self, builder: Builder, blocks: &Blocks) -> Kernel {
        let sizes = [("MATRICES", self.matrices), ("ROWS", self.rows), ("COLUMNS", self.columns)];
        let mut kernel = blocks.describe(builder.counts(sizes)).for_groups(self.groups(blocks), blocks.threads());
        kernel.granularity = self.granularity(blocks);
        kernel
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
    let in_quads = !layer.reads_pixels() && layer.channels().is_multiple_of(4);
    let (file, access) = match (in_quads, layer.geometry.is_pointwise()) {
        (true, true) => ("product/left_pointwise", Access::Quad),
        (true, false) => ("product/left_window", Access::Quad),
        (false, _) => ("product/left_gather", Access::Scalar),
    };
    layer.with_input(layer.geometry.describe(layer.builder()), access).files([file])
}

/// Brings in an NHWC layer's filters as the right operand.
fn with_filters(layer: &Layer, builder: Builder) -> Builder {
    builder
        .read("weights", layer.weights.clone(), Access::Quad)
        .counts([("PITCH", layer.pitch), ("FILTERS", layer.filters())])
        .files(["product/right_filters", "product/emit_nhwc"])
}

fn with_softmax(layer: &Layer, builder: Builder, softmax: &Node, beta: f32, threads: usize) -> Builder {
    let logits = layer.ctx.view(layer.node.output);
    let words = 1 + logits.length;
    let builder = with_filters(layer, builder).write("logits", logits, Access::Scalar);
    layer
        .with_finish(rows::with_lanes(layer.ctx, builder, threads, 1), Access::Scalar)
        .write("scores", layer.ctx.view(softmax.output), Access::Scalar)
        .exchange(words)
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
                Some(Prologue::Shortcut { .. }) => "shortcut+conv",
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
        tiles::presets(self).chain(matrices::presets(self)).collect()
    }

    fn estimate(&self, tiling: &Tiling) -> Option<f64> {
        match tiling.family.on_matrices {
            true => Matrices::new(self, tiling)?.estimate(),
            false => Tiles::new(self, tiling)?.estimate(),
        }
    }

    fn kernel(&self, tiling: &Tiling) -> Kernel {
        let kernel = match tiling.family.on_matrices {
            true => Matrices::new(self, tiling).map(|matrices| matrices.kernel()),
            false => Tiles::new(self, tiling).map(|tiles| tiles.kernel()),
        };
        kernel.expect("a tiling with an estimate")
    }
}
