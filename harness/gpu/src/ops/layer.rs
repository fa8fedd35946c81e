//! A convolution's shapes and packed weights, and the parts of a prelude that all its kernels share.

mod panels;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;

use icbench_engine::Precision;
use icbench_graph::quant::ConvParams;
use icbench_graph::{Conv, DType, Dims, Layout, Node, Norm, ValueId, Window};

use crate::context::Context;
use crate::kernel::{Access, Builder, Format, Table, View, literal};

/// The most taps that a depthwise kernel unrolls: those of a filter, or in NHWC those of one of its lines.
pub const MAX_UNROLLED_TAPS: usize = 49;

#[derive(Debug, Clone, Copy)]
pub struct Geometry {
    pub layout: Layout,
    pub from: Dims,
    pub to: Dims,
    pub window: Window,
}

impl Geometry {
    pub fn of(ctx: &Context, node: &Node, layout: Layout, window: Window) -> Self {
        let [from, to] = [node.inputs[0], node.output].map(|id| layout.dims(ctx.shape(id)).expect("an image"));
        Self { layout, from, to, window }
    }

    /// Whether each output pixel reads just the input pixel under it.
    pub fn is_pointwise(&self) -> bool {
        self.window.size == [1, 1]
            && self.window.pad_before == [0, 0]
            && self.window.pad_after == [0, 0]
            && (self.from.h, self.from.w) == (self.to.h, self.to.w)
    }

    /// How many rows and columns of the input a tile of outputs reads.
    pub fn receptive_field(&self, tile: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| (tile[axis] - 1) * self.window.stride[axis] + self.window.size[axis])
    }

    /// Whether neighbouring outputs along `axis` can share their loads.
    pub fn windows_overlap(&self, axis: usize) -> bool {
        self.window.dilation[axis] == 1 && self.window.stride[axis] <= self.window.size[axis]
    }

    /// Brings in the window's constants and functions.
    pub fn describe(&self, builder: Builder) -> Builder {
        let Self { from, to, window, .. } = self;
        builder
            .counts([("IN_H", from.h), ("IN_W", from.w), ("IN_C", from.c)])
            .counts([("OUT_H", to.h), ("OUT_W", to.w), ("OUT_C", to.c), ("TAPS", window.taps())])
            .counts(["WINDOW_H", "WINDOW_W"].into_iter().zip(window.size))
            .counts(["STRIDE_H", "STRIDE_W"].into_iter().zip(window.stride))
            .counts(["DILATION_H", "DILATION_W"].into_iter().zip(window.dilation))
            .counts(["PAD_H", "PAD_W"].into_iter().zip(window.pad_before))
            .constant("POINTWISE", self.is_pointwise())
            .files(["conv/window"])
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { layout, from, to, window: Window { size, stride, dilation, pad_before, pad_after } } = self;
        write!(f, "{layout} {}x{}x{}x{} to {}x{}x{}", from.n, from.h, from.w, from.c, to.h, to.w, to.c)?;
        write!(f, " k{}x{} s{}x{} d{}x{}", size[0], size[1], stride[0], stride[1], dilation[0], dilation[1])?;
        write!(f, " p{}x{}+{}x{}", pad_before[0], pad_before[1], pad_after[0], pad_after[1])
    }
}

/// What a node before a convolution does to one of its inputs, where the convolution's kernel takes that over.
#[derive(Clone, Copy)]
pub enum Prologue<'a> {
    /// Normalises the at most four channels of pixels.
    Pixels { node: &'a Node, scale: &'a [f32], shift: &'a [f32] },
    /// Multiplies the channels of each image of `x` by those of `gate`.
    Gate { node: &'a Node, x: ValueId, gate: ValueId },
    /// A layer norm over the channels, before a pointwise convolution.
    Norm { node: &'a Node, norm: &'a Norm },
    /// A 1x1 convolution that makes the residual of another. One product takes both inputs as its depth.
    Shortcut { node: &'a Node, conv: &'a Conv },
}

impl<'a> Prologue<'a> {
    fn node(self) -> &'a Node {
        let (Self::Pixels { node, .. }
        | Self::Gate { node, .. }
        | Self::Norm { node, .. }
        | Self::Shortcut { node, .. }) = self;
        node
    }
}

pub struct Layer<'a> {
    pub ctx: &'a Context<'a>,
    pub node: &'a Node,
    /// The node's, perhaps with its groups joined.
    pub conv: Cow<'a, Conv>,
    pub prologue: Option<Prologue<'a>>,
    pub geometry: Geometry,
    /// Rows of `pitch`: one for each tap if depthwise, for each group and step of the depth in NHWC, and for each
    /// filter in NCHW. Quantized weights are stored less their zero points, unless `in_words`.
    pub weights: Table,
    /// Whether each item of `weights` is four signed bytes, for four steps of the depth.
    pub in_words: bool,
    pub pitch: usize,
    /// Floats; or for each channel a quad of its bias and its multiplier's mantissa, shift and real value.
    pub bias: Table,
    quantized: Option<ConvParams>,
    panels: OnceCell<Table>,
}

impl<'a> Layer<'a> {
    pub fn new(ctx: &'a Context<'a>, node: &'a Node, conv: &'a Conv, prologue: Option<Prologue<'a>>) -> Self {
        let joined = panels::with_wider_groups(ctx, conv);
        let conv = joined.as_ref();
        let mut geometry = Geometry::of(ctx, node, conv.layout, conv.window);
        // A single pixel is stored the same in both layouts, and the NHWC kernel does not pad it to four.
        if [geometry.from, geometry.to].iter().all(|dims| dims.h * dims.w == 1) {
            geometry.layout = Layout::Nhwc;
        }
        let [input, output] = [node.inputs[0], node.output].map(|id| &ctx.graph.ty(id).element);
        let quantized = (input.dtype != DType::F32).then(|| ConvParams::new(conv, input, output));
        let packing = Packing::of(conv, geometry.layout);
        let in_words = quantized.as_ref().is_some_and(|params| {
            let has_one_zero = params.weight_zero_points.windows(2).all(|pair| pair[0] == pair[1]);
            has_one_zero && conv.groups == 1 && geometry.layout == Layout::Nhwc && geometry.from.c.is_multiple_of(4)
        });
        let (weights, bias) = match &quantized {
            Some(params) if in_words => pack_words(conv, params, input.dtype, &packing),
            Some(params) => pack_quantized(conv, params, &packing),
            None => {
                let values = packing.apply(conv.weights.values().expect("float weights"));
                // Depthwise filters stay in `f32`: they are too small for `f16` to save time.
                let halved = ctx.precision == Precision::F16 && !is_depthwise(conv);
                let weights = if halved { Table::halves(&values) } else { Table::floats(&values) };
                (weights, Table::floats(&float_bias(conv, prologue)))
            }
        };
        let pitch = packing.pitch;
        Self {
            ctx,
            node,
            conv: joined,
            prologue,
            geometry,
            weights,
            in_words,
            pitch,
            bias,
            quantized,
            panels: OnceCell::new(),
        }
    }

    /// Those of each group.
    pub fn filters(&self) -> usize {
        self.geometry.to.c / self.conv.groups
    }

    /// Those of the input that each group reads.
    pub fn channels(&self) -> usize {
        self.geometry.from.c / self.conv.groups
    }

    pub fn nodes(&self) -> Vec<&'a Node> {
        self.prologue.map(Prologue::node).into_iter().chain([self.node]).collect()
    }

    pub fn is_float(&self) -> bool {
        self.quantized.is_none()
    }

    pub fn input(&self) -> ValueId {
        match self.prologue {
            Some(Prologue::Gate { x, .. }) => x,
            Some(Prologue::Shortcut { .. }) => self.node.inputs[0],
            prologue => prologue.map_or(self.node, Prologue::node).inputs[0],
        }
    }

    /// The value that is added to the sums, unless the kernel computes that too.
    pub fn residual(&self) -> Option<ValueId> {
        self.node.inputs.get(1).copied().filter(|_| !matches!(self.prologue, Some(Prologue::Shortcut { .. })))
    }

    pub fn reads_pixels(&self) -> bool {
        matches!(self.prologue, Some(Prologue::Pixels { .. }))
    }

    pub fn builder(&self) -> Builder {
        Builder::new(if self.is_float() { Format::F32 } else { Format::I32 })
    }

    /// Binds the input as `x`, and brings in `cell` and `cells`.
    pub fn with_input(&self, builder: Builder, access: Access) -> Builder {
        let builder = builder.read("x", self.ctx.view(self.input()), access);
        if let Some(Prologue::Gate { gate, .. }) = self.prologue {
            return builder.read("gate", self.ctx.view(gate), access).files(["conv/input_gated"]);
        }
        if let Some(Prologue::Pixels { scale, shift, .. }) = self.prologue {
            return with_normalisation(builder, scale, shift).files(["conv/input_pixels"]);
        }
        let zero = self.quantized.as_ref().map_or(0, |params| params.input_zero_point);
        builder.constant("INPUT_ZERO", format_args!("Num({zero})")).files(["conv/input"])
    }

    /// Binds the input of a layer that is `in_words` as `x`, and brings in the constants of its zero points.
    pub fn with_words(&self, builder: Builder) -> Builder {
        let params = self.quantized.as_ref().expect("a quantized layer");
        let bytes = self.ctx.view(self.input());
        let input_shift = signing_shift(self.ctx.graph.ty(self.input()).dtype());
        let weight_shift = signing_shift(self.conv.weights.ty().dtype());
        let words = View { format: Format::I32, length: bytes.length / 4, ..bytes };
        builder
            .read("x", words, Access::for_runs(self.geometry.from.c / 4))
            .integer("SIGN_FLIPS", word([input_shift; 4]))
            .integer("INPUT_ZEROS", word([params.input_zero_point - input_shift; 4]))
            .integer("WEIGHT_ZEROS", word([params.weight_zero_points[0] - weight_shift; 4]))
    }

    /// Binds the output as `y`, and brings in `finish`.
    pub fn with_output(&self, builder: Builder, access: Access) -> Builder {
        self.with_finish(builder.write("y", self.ctx.view(self.node.output), access), access)
    }

    /// Brings in `finish`, for an output that is already bound.
    pub fn with_finish(&self, builder: Builder, access: Access) -> Builder {
        let builder = builder.constant("CHANNELS_LAST", self.geometry.layout == Layout::Nhwc);
        if let Some(params) = &self.quantized {
            let builder = builder.read("bias", self.bias.clone(), Access::Quad);
            return builder
                .requantizing(self.ctx.caps, self.conv.rounding, params.output)
                .files(["conv/finish_quantized"]);
        }
        let (builder, sum) = match self.residual() {
            Some(id) => (builder.read("residual", self.ctx.view(id), access), "sums + residual4(index)"),
            None => (builder, "sums"),
        };
        builder
            .read("bias", self.bias.clone(), if self.geometry.layout == Layout::Nhwc { access } else { Access::Scalar })
            .line(format_args!("fn add_residual(sums: vec4f, index: u32) -> vec4f {{ return {sum}; }}"))
            .activation("activate", self.conv.activation)
            .files(["conv/finish"])
    }

    /// Binds a depthwise layer's filters as `taps`, and brings in its window.
    pub fn with_taps(&self, builder: Builder) -> Builder {
        let access = if self.geometry.layout == Layout::Nhwc { Access::Quad } else { Access::Scalar };
        let counts = [("TAP_PITCH", self.pitch), ("CHANNEL_FILTERS", self.filters())];
        self.geometry.describe(builder).read("taps", self.weights.clone(), access).counts(counts)
    }
}

impl fmt::Display for Layer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [input, output] = [self.input(), self.node.output].map(|id| self.ctx.view(id).format);
        write!(f, "{} g{} {input:?}>{output:?}", self.geometry, self.conv.groups)?;
        match self.prologue {
            Some(Prologue::Pixels { .. }) => write!(f, " pixels")?,
            Some(Prologue::Gate { gate, .. }) => write!(f, " gate {:?}", self.ctx.view(gate).format)?,
            Some(Prologue::Shortcut { node, conv }) => {
                let geometry = Geometry::of(self.ctx, node, conv.layout, conv.window);
                write!(f, " with {geometry} {:?}", self.ctx.view(node.inputs[0]).format)?;
            }
            Some(Prologue::Norm { .. }) | None => {}
        }
        if let Some(residual) = self.residual() {
            write!(f, " residual {:?}", self.ctx.view(residual).format)?;
        }
        f.write_str(if self.in_words { " words" } else { "" })
    }
}

/// Brings in the constants of [`Prologue::Pixels`].
pub fn with_normalisation(builder: Builder, scale: &[f32], shift: &[f32]) -> Builder {
    let quad =
        |values: &[f32]| format!("vec4f({})", [0, 1, 2, 3].map(|lane| literal(values[lane % values.len()])).join(", "));
    builder.constant("PIXEL_SCALE", quad(scale)).constant("PIXEL_SHIFT", quad(shift))
}

/// Whether the depthwise kernels suit `conv`. Other grouped convolutions are matrix products.
pub fn is_depthwise(conv: &Conv) -> bool {
    let unrolled = if conv.layout == Layout::Nhwc { conv.window.size[1] } else { conv.window.taps() };
    conv.is_depthwise() && unrolled <= MAX_UNROLLED_TAPS
}

/// Where each weight goes.
pub struct Packing {
    depth: usize,
    /// The filters that lie side by side in a row; `None` if each filter is a row.
    filters_per_row: Option<usize>,
    pitch: usize,
    pub length: usize,
}

impl Packing {
    pub fn of(conv: &Conv, layout: Layout) -> Self {
        let filters = conv.weights.shape()[0];
        let depth = conv.weights.ty().count() / filters;
        let filters_per_row = match layout {
            _ if is_depthwise(conv) => Some(filters),
            Layout::Nhwc => Some(filters / conv.groups),
            Layout::Nchw => None,
        };
        let row = filters_per_row.unwrap_or(depth);
        let pitch = row.next_multiple_of(8);
        Self { depth, filters_per_row, pitch, length: filters * depth / row * pitch }
    }

    fn apply<T: Copy + Default>(&self, weights: &[T]) -> Vec<T> {
        let mut packed = vec![T::default(); self.length];
        for (filter, values) in weights.chunks(self.depth).enumerate() {
            let (start, step) = match self.filters_per_row {
                Some(filters_per_row) => {
                    (filter / filters_per_row * self.depth * self.pitch + filter % filters_per_row, self.pitch)
                }
                None => (filter * self.pitch, 1),
            };
            packed[start..].iter_mut().step_by(step).zip(values).for_each(|(slot, &value)| *slot = value);
        }
        packed
    }
}

/// The biases, with what a shortcut or the shifts of a layer norm add to them.
fn float_bias(conv: &Conv, prologue: Option<Prologue>) -> Vec<f32> {
    let mut bias = conv.bias.to_real();
    if let Some(Prologue::Shortcut { conv: shortcut, .. }) = prologue {
        bias.iter_mut().zip(shortcut.bias.to_real()).for_each(|(bias, other)| *bias += other);
    }
    if let Some(Prologue::Norm { norm, .. }) = prologue {
        let filters = conv.weights.values::<f32>().expect("float weights").chunks(norm.shift.len());
        for (bias, filter) in bias.iter_mut().zip(filters) {
            *bias += filter.iter().zip(&norm.shift).map(|(weight, shift)| weight * shift).sum::<f32>();
        }
    }
    bias
}

/// What is taken from the stored numbers of `dtype` to make them signed bytes.
fn signing_shift(dtype: DType) -> i32 {
    if dtype == DType::U8 { 128 } else { 0 }
}

fn word(bytes: [i32; 4]) -> i32 {
    i32::from_le_bytes(bytes.map(|byte| byte as u8))
}

fn pack_quantized(conv: &Conv, params: &ConvParams, packing: &Packing) -> (Table, Table) {
    let stored = conv.weights.to_integers();
    let filters = stored.chunks(packing.depth).zip(&params.weight_zero_points);
    let centred: Vec<i32> = filters.flat_map(|(filter, zero)| filter.iter().map(move |&w| w as i32 - zero)).collect();
    (Table::integers(packing.apply(&centred)), channel_table(conv.bias.to_integers(), params))
}

/// The kernel leaves the input's zero point in, so the biases take it out.
fn pack_words(conv: &Conv, params: &ConvParams, input: DType, packing: &Packing) -> (Table, Table) {
    let stored = conv.weights.to_integers();
    let shift = signing_shift(conv.weights.ty().dtype());
    let words: Vec<_> = stored.as_chunks().0.iter().map(|four| word(four.map(|w| w as i32 - shift))).collect();
    let input_zero = i64::from(params.input_zero_point - signing_shift(input));
    let weight_zero = i64::from(params.weight_zero_points[0]);
    let sums = stored.chunks(packing.depth).map(|filter| filter.iter().map(|w| w - weight_zero).sum::<i64>());
    let biases = conv.bias.to_integers().into_iter().zip(sums).map(|(bias, sum)| bias - input_zero * sum);
    let packing = Packing { depth: packing.depth / 4, length: packing.length / 4, ..*packing };
    (Table::integers(packing.apply(&words)), channel_table(biases, params))
}

fn channel_table(biases: impl IntoIterator<Item = i64>, params: &ConvParams) -> Table {
    let channels = biases.into_iter().zip(&params.multipliers);
    let rows = channels.flat_map(|(bias, by)| [bias as i32, by.mantissa, by.shift, by.real.to_bits() as i32]);
    // The last quad of channels may reach three past the end.
    Table::integers(rows.chain([0; 12]))
}
