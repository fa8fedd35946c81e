//! A convolution's shapes and packed weights, and the parts of a prelude that all its kernels share.

use std::cell::OnceCell;
use std::fmt;

use icbench_engine::Precision;
use icbench_graph::quant::ConvParams;
use icbench_graph::{Conv, DType, Dims, Layout, Node, Op, ValueId, Window};

use crate::context::Context;
use crate::device::MATRIX_SIDE;
use crate::kernel::{Access, Builder, Format, Table, literal};

/// Depthwise kernels hold a whole filter in registers.
const MAX_DEPTHWISE_TAPS: usize = 49;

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
            .files(["conv/window"])
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { layout, from, to, window: Window { size, stride, dilation, .. } } = self;
        write!(f, "{layout} {}x{}x{}x{} to {}x{}x{}", from.n, from.h, from.w, from.c, to.h, to.w, to.c)?;
        write!(f, " k{}x{} s{}x{} d{}x{}", size[0], size[1], stride[0], stride[1], dilation[0], dilation[1])
    }
}

pub struct Layer<'a> {
    pub ctx: &'a Context<'a>,
    pub node: &'a Node,
    pub conv: &'a Conv,
    /// The node that normalises this layer's pixels, which its kernel takes over.
    pub pixels: Option<&'a Node>,
    pub geometry: Geometry,
    /// Rows of `pitch`: one for each tap if depthwise, for each group and step of the depth in NHWC, and for each
    /// filter in NCHW. Quantized weights are stored less their zero points.
    pub weights: Table,
    pub pitch: usize,
    /// Floats; or for each channel a quad of its bias and its multiplier's mantissa, shift and real value.
    pub bias: Table,
    quantized: Option<ConvParams>,
    fragments: OnceCell<Table>,
}

impl<'a> Layer<'a> {
    pub fn new(ctx: &'a Context<'a>, node: &'a Node, conv: &'a Conv, pixels: Option<&'a Node>) -> Self {
        let mut geometry = Geometry::of(ctx, node, conv.layout, conv.window);
        // A single pixel is stored the same in both layouts, and the NHWC kernel does not pad it to four.
        if [geometry.from, geometry.to].iter().all(|dims| dims.h * dims.w == 1) {
            geometry.layout = Layout::Nhwc;
        }
        let [input, output] = [node.inputs[0], node.output].map(|id| &ctx.graph.ty(id).element);
        let quantized = (input.dtype != DType::F32).then(|| ConvParams::new(conv, input, output));
        let packing = Packing::of(conv, geometry.layout);
        let (weights, bias) = match &quantized {
            Some(params) => pack_quantized(conv, params, &packing),
            None => {
                let values = packing.apply(conv.weights.values().expect("float weights"));
                // Depthwise filters stay in `f32`: they are too small for `f16` to save time.
                let halved = ctx.precision == Precision::F16 && !is_depthwise(conv);
                let weights = if halved { Table::halves(&values) } else { Table::floats(&values) };
                (weights, Table::floats(&conv.bias.to_real()))
            }
        };
        let pitch = packing.pitch;
        Self { ctx, node, conv, pixels, geometry, weights, pitch, bias, quantized, fragments: OnceCell::new() }
    }

    /// How many matrices of [`Self::fragments`] there are for each group, down its depth and across its filters.
    pub fn fragment_counts(&self) -> [usize; 2] {
        let filters = self.conv.weights.shape()[0];
        [self.conv.weights.ty().count() / filters, filters / self.conv.groups].map(|n| n.div_ceil(MATRIX_SIDE as usize))
    }

    /// Float weights as whole cooperative matrices of `f16`, each of which holds its filters one after another.
    pub fn fragments(&self) -> Table {
        let pack = || {
            let [down, across] = self.fragment_counts();
            let side = MATRIX_SIDE as usize;
            let weights = self.conv.weights.values().expect("float weights");
            let filters = self.conv.weights.shape()[0];
            let mut packed = vec![0.0; self.conv.groups * down * across * side * side];
            let filters_per_row = filters / self.conv.groups;
            for (filter, values) in weights.chunks(weights.len() / filters).enumerate() {
                let group = filter / filters_per_row;
                let column = filter % filters_per_row;
                for (step, values) in values.chunks(side).enumerate() {
                    let start = ((group * down + step) * across * side + column) * side;
                    packed[start..start + values.len()].copy_from_slice(values);
                }
            }
            Table::halves(&packed)
        };
        self.fragments.get_or_init(pack).clone()
    }

    pub fn nodes(&self) -> Vec<&'a Node> {
        self.pixels.into_iter().chain([self.node]).collect()
    }

    pub fn is_float(&self) -> bool {
        self.quantized.is_none()
    }

    pub fn input(&self) -> ValueId {
        self.pixels.unwrap_or(self.node).inputs[0]
    }

    pub fn builder(&self) -> Builder {
        Builder::new(if self.is_float() { Format::F32 } else { Format::I32 })
    }

    /// Binds the input as `x`, and brings in `cell` and `cells`.
    pub fn with_input(&self, builder: Builder, access: Access) -> Builder {
        let builder = builder.read("x", self.ctx.view(self.input()), access);
        if let Some(Op::ScaleShift { scale, shift, .. }) = self.pixels.map(|node| &node.op) {
            let quad = |values: &[f32]| {
                format!("vec4f({})", [0, 1, 2, 3].map(|lane| literal(values[lane % values.len()])).join(", "))
            };
            return builder
                .constant("PIXEL_SCALE", quad(scale))
                .constant("PIXEL_SHIFT", quad(shift))
                .files(["conv/input_pixels"]);
        }
        let zero = self.quantized.as_ref().map_or(0, |params| params.input_zero_point);
        builder.constant("INPUT_ZERO", format_args!("Num({zero})")).files(["conv/input"])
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
            return builder.requantizing(self.conv.rounding, params.output).files(["conv/finish_quantized"]);
        }
        let (builder, sum) = match self.node.inputs.get(1) {
            Some(&id) => (builder.read("residual", self.ctx.view(id), access), "sums + residual4(index)"),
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
        self.geometry.describe(builder).read("taps", self.weights.clone(), access).counts([("TAP_PITCH", self.pitch)])
    }
}

impl fmt::Display for Layer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [input, output] = [self.input(), self.node.output].map(|id| self.ctx.view(id).format);
        let residual = if self.node.inputs.len() > 1 { " residual" } else { "" };
        write!(f, "{} g{} {input:?}>{output:?}{residual}", self.geometry, self.conv.groups)
    }
}

/// Whether the depthwise kernels suit `conv`. Other grouped convolutions are matrix products.
pub fn is_depthwise(conv: &Conv) -> bool {
    let shape = conv.weights.shape();
    shape[0] == conv.groups && shape[3] == 1 && conv.window.taps() <= MAX_DEPTHWISE_TAPS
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

fn pack_quantized(conv: &Conv, params: &ConvParams, packing: &Packing) -> (Table, Table) {
    let stored = conv.weights.to_integers();
    let filters = stored.chunks(packing.depth).zip(&params.weight_zero_points);
    let centred: Vec<i32> = filters.flat_map(|(filter, zero)| filter.iter().map(move |&w| w as i32 - zero)).collect();
    let channels = conv.bias.to_integers().into_iter().zip(&params.multipliers);
    let rows = channels.flat_map(|(bias, by)| [bias as i32, by.mantissa, by.shift, by.real.to_bits() as i32]);
    // The last quad of channels may reach three past the end.
    (Table::integers(packing.apply(&centred)), Table::integers(rows.chain([0; 12])))
}
