//! Builds the graphs and inputs of cases.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use icbench_graph::passes::Rewriter;
use icbench_graph::{
    Activation, BinaryKind, Conv, DType, Dims, Element, Graph, Layout, Op, Padding, Pool, PoolKind, Quantization,
    Rounding, Tensor, TensorType, ValueId, Window,
};

use icbench_engine::Precision;

/// A graph to check, under a name that says what is in it.
#[derive(Debug, Clone)]
pub struct Case {
    pub name: String,
    pub graph: Graph,
    /// Where float inputs lie.
    range: Range<f32>,
}

impl Case {
    /// Float inputs lie between -2 and 2, and integers anywhere in their type.
    pub fn new(name: impl Into<String>, graph: Graph) -> Self {
        Self { name: name.into(), graph, range: -2.0..2.0 }
    }

    pub fn with_range(self, range: Range<f32>) -> Self {
        Self { range, ..self }
    }

    /// A lone float convolution with weights that bf16 holds, so that its products are exact and f32's bound applies.
    pub(crate) fn with_bf16_weights(&self) -> Option<Self> {
        let [node] = self.graph.nodes() else { return None };
        let Op::Conv(conv) = &node.op else { return None };
        let weights: Vec<_> = conv.weights.values::<f32>()?.iter().copied().map(cut_to_bf16).collect();
        let conv = Conv { weights: Arc::new(Tensor::new(conv.weights.shape(), weights)), ..conv.clone() };
        let mut rewriter = Rewriter::with_same_inputs(&self.graph).expect("the same inputs");
        let output = rewriter.copy(node, Op::Conv(conv)).expect("the same shapes");
        rewriter.set(node.output, output);
        Some(Self { graph: rewriter.finish().expect("the same outputs"), ..self.clone() })
    }

    /// The inputs of run number `run`. In odd runs half of the integers are the extremes of their type.
    pub fn inputs(&self, run: u64, precision: Precision) -> Vec<Tensor> {
        let mut rng = Rng::with_seed(seed(&self.name) + run);
        let mut input = |ty: &TensorType| {
            if ty.dtype() != DType::F32 {
                return integers(&mut rng, ty, run % 2 == 1);
            }
            let mut values = floats(&mut rng, ty.count(), self.range.clone());
            for value in &mut values {
                // Some eighths, to make ties. With f16 storage, steps such as `floor` need inputs that it holds exactly.
                if rng.u8(..4) == 0 {
                    *value = (*value * 8.0).round() / 8.0;
                }
                if precision == Precision::Bf16 {
                    *value = cut_to_bf16(*value);
                }
                if precision == Precision::F16 {
                    *value = f32::from_bits(value.to_bits() & !0x1fff);
                    *value = if value.abs() < 1e-4 { 0.0 } else { *value };
                }
            }
            Tensor::new(ty.shape.clone(), values)
        };
        self.graph.inputs().iter().map(|&id| input(self.graph.ty(id))).collect()
    }
}

pub(crate) fn cut_to_bf16(x: f32) -> f32 {
    f32::from_bits(x.to_bits() & !0xffff)
}

fn seed(name: &str) -> u64 {
    name.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())).into()
}

fn floats(rng: &mut Rng, count: usize, range: Range<f32>) -> Vec<f32> {
    (0..count).map(|_| range.start + (range.end - range.start) * rng.f32()).collect()
}

/// 64-bit values stay within 32 bits, as indices do.
fn integers(rng: &mut Rng, ty: &TensorType, extremes: bool) -> Tensor {
    let (min, max) = if ty.dtype() == DType::I64 { (-1000, 1000) } else { ty.dtype().integer_range() };
    let mut value = |_| match rng.u8(..4) {
        0 if extremes => min,
        1 if extremes => max,
        _ => rng.i64(min..=max),
    };
    Tensor::from_integers(ty, (0..ty.count()).map(&mut value))
}

/// The types and rounding that a case computes with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flavor {
    pub values: DType,
    pub weights: DType,
    pub per_channel: bool,
    pub rounding: Rounding,
}

impl Flavor {
    pub const FLOAT: Self = Self::new(DType::F32, DType::F32, false, Rounding::Double);

    /// TFLite's older and newer schemes, its fully connected layers, and ONNX's three.
    pub const QUANTIZED: [Self; 6] = [
        Self::new(DType::U8, DType::U8, false, Rounding::Double),
        Self::new(DType::I8, DType::I8, true, Rounding::Double),
        Self::new(DType::U8, DType::I8, true, Rounding::Float),
        Self::new(DType::I8, DType::I8, false, Rounding::Single),
        Self::new(DType::U8, DType::U8, true, Rounding::Float),
        Self::new(DType::I8, DType::I8, true, Rounding::Float),
    ];

    const fn new(values: DType, weights: DType, per_channel: bool, rounding: Rounding) -> Self {
        Self { values, weights, per_channel, rounding }
    }

    /// The flavors and layouts in which to run entry `turn` of a table: all if `dense`, else two that rotate.
    pub fn variants(quantized: bool, dense: bool, turn: usize) -> Vec<(Self, Layout)> {
        let both = |flavor| [(flavor, Layout::Nhwc), (flavor, Layout::Nchw)];
        let rotating = |step: usize| Self::QUANTIZED[(2 * turn + step) % Self::QUANTIZED.len()];
        match (quantized, dense) {
            (false, _) => both(Self::FLOAT).to_vec(),
            (true, true) => {
                [&Self::QUANTIZED.map(|flavor| (flavor, Layout::Nhwc))[..], &[(rotating(0), Layout::Nchw)]].concat()
            }
            (true, false) => vec![(rotating(0), Layout::Nhwc), both(rotating(1))[usize::from(turn % 4 == 3)]],
        }
    }
}

/// A convolution's settings.
#[derive(Debug, Clone, Copy)]
pub struct Filters {
    pub count: usize,
    pub groups: usize,
    pub window: Window,
    /// Replaces the window's own padding.
    pub padding: Option<Padding>,
    pub activation: Activation,
}

impl Filters {
    /// A square window with TensorFlow's padding, and ReLU6.
    pub fn new(count: usize, size: usize, stride: usize) -> Self {
        let window = Window::new([size; 2], [stride; 2]);
        Self { count, groups: 1, window, padding: Some(Padding::SameUpper), activation: Activation::RELU6 }
    }

    pub fn depthwise(channels: usize, size: usize, stride: usize) -> Self {
        Self::new(channels, size, stride).groups(channels)
    }

    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    pub fn then(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    pub fn linear(self) -> Self {
        self.then(Activation::Identity)
    }

    pub fn pad(self, pad_before: [usize; 2], pad_after: [usize; 2]) -> Self {
        Self { window: Window { pad_before, pad_after, ..self.window }, padding: None, ..self }
    }

    pub fn shape(self, size: [usize; 2], stride: [usize; 2], dilation: [usize; 2]) -> Self {
        Self { window: Window { size, stride, dilation, ..self.window }, ..self }
    }

    pub fn window_on(&self, [h, w]: [usize; 2]) -> Window {
        self.padding.map_or(self.window, |padding| self.window.padded(padding, [h, w]))
    }

    pub fn describe(&self, input: [usize; 2]) -> String {
        let Window { size, stride, dilation, pad_before, pad_after } = self.window_on(input);
        format!(
            "window {size:?} stride {stride:?} dilation {dilation:?} pad {pad_before:?}{pad_after:?} {:?}",
            self.activation
        )
    }
}

/// A case being built. Every value is seeded by the name. Its methods panic on a graph that is not valid.
pub struct Net {
    name: String,
    pub graph: Graph,
    pub flavor: Flavor,
    pub layout: Layout,
    pub rng: Rng,
}

impl Net {
    pub fn new(name: &str, flavor: Flavor, layout: Layout) -> Self {
        let Flavor { values, weights, per_channel, rounding } = flavor;
        let name = match values {
            DType::F32 => format!("{name} {layout} {values}"),
            _ => {
                format!("{name} {layout} {values}*{weights}{} {rounding:?}", if per_channel { "/channel" } else { "" })
            }
        };
        Self { rng: Rng::with_seed(seed(&name)), name, graph: Graph::default(), flavor, layout }
    }

    pub fn is_float(&self) -> bool {
        self.flavor.values == DType::F32
    }

    /// A fresh element type whose values spread over a few units around zero.
    pub fn element(&mut self) -> Element {
        let Some((min, _)) = self.flavor.values.byte_range() else { return self.flavor.values.into() };
        Element::quantized(self.flavor.values, 0.02 + 0.02 * self.rng.f32(), min + self.rng.i32(70..190))
    }

    pub fn input_of(&mut self, shape: &[usize], element: Element) -> ValueId {
        let name = format!("input{}", self.graph.inputs().len());
        self.graph.add_input(&name, TensorType::new(shape, element)).expect(&self.name)
    }

    pub fn input(&mut self, shape: &[usize]) -> ValueId {
        let element = self.element();
        self.input_of(shape, element)
    }

    pub fn image(&mut self, [n, h, w, c]: [usize; 4]) -> ValueId {
        self.input(&self.layout.shape(Dims { n, h, w, c }))
    }

    pub fn floats(&mut self, count: usize, range: Range<f32>) -> Vec<f32> {
        floats(&mut self.rng, count, range)
    }

    pub fn constant(&mut self, shape: &[usize], element: Element) -> ValueId {
        let ty = TensorType::new(shape, element);
        let tensor = match ty.dtype() {
            DType::F32 => Tensor::new(shape, self.floats(ty.count(), 0.5..2.0)),
            _ => integers(&mut self.rng, &ty, false),
        };
        self.graph.add_constant("constant", tensor).expect(&self.name)
    }

    pub fn dims(&self, x: ValueId) -> Dims {
        self.layout.dims(&self.graph.ty(x).shape).expect("an image")
    }

    pub fn add(&mut self, op: Op, inputs: &[ValueId]) -> ValueId {
        self.graph.add(&format!("node{}", self.graph.nodes().len()), op, inputs).expect(&self.name)
    }

    pub fn add_as(&mut self, op: Op, inputs: &[ValueId], element: Element) -> ValueId {
        self.graph.add_as(&format!("node{}", self.graph.nodes().len()), op, inputs, element).expect(&self.name)
    }

    pub fn conv(&mut self, x: ValueId, filters: Filters) -> ValueId {
        self.conv_with(&[x], filters)
    }

    /// `inputs` may include a residual.
    pub fn conv_with(&mut self, inputs: &[ValueId], filters: Filters) -> ValueId {
        let mut element = self.element();
        if let (Some(quant), Some((min, _))) = (&mut element.quant, element.dtype.byte_range()) {
            // Converters put the zero point of a rectified tensor at the bottom of the range, but need not.
            if filters.activation == Activation::RELU6 && self.rng.bool() {
                quant.zero_points[0] = min;
            }
        }
        let conv = self.make_conv(inputs[0], filters);
        self.add_as(Op::Conv(conv), inputs, element)
    }

    /// Weights that keep the size of the values. Quantized ones fill their whole range.
    pub fn make_conv(&mut self, x: ValueId, filters: Filters) -> Conv {
        let (Dims { h, w, c, .. }, Filters { count, groups, activation, .. }) = (self.dims(x), filters);
        let window = filters.window_on([h, w]);
        let (shape, depth) = ([count, window.size[0], window.size[1], c / groups], window.taps() * c / groups);
        let reach = (4.0 / depth as f32).sqrt();
        let bias = self.floats(count, -0.5..1.0);
        let (weights, bias) = match self.graph.ty(x).element.per_tensor() {
            None => (Tensor::new(shape, self.floats(count * depth, -reach..reach)), Tensor::new([count], bias)),
            Some((input_scale, _)) => {
                let Flavor { weights: dtype, per_channel, .. } = self.flavor;
                let scales = self.floats(if per_channel { count } else { 1 }, reach / 400.0..reach / 128.0);
                let zero_points = scales.iter().map(|_| if dtype == DType::U8 { self.rng.i32(120..137) } else { 0 });
                let quant = Quantization { zero_points: zero_points.collect(), scales, axis: 0 };
                let bias =
                    (0..count).map(|channel| (bias[channel] / input_scale / quant.at(channel).0) as i32).collect();
                let ty = TensorType::new(shape, Element { dtype, quant: Some(quant) });
                let extremes = self.rng.bool();
                (integers(&mut self.rng, &ty, extremes), Tensor::new([count], bias))
            }
        };
        let (layout, rounding) = (self.layout, self.flavor.rounding);
        Conv { weights: Arc::new(weights), bias: Arc::new(bias), window, groups, layout, activation, rounding }
    }

    /// Takes the window and the activation of `filters`.
    pub fn pool(&mut self, x: ValueId, kind: PoolKind, filters: Filters) -> ValueId {
        let (Dims { h, w, .. }, layout, rounding) = (self.dims(x), self.layout, self.flavor.rounding);
        let pool = Pool { kind, window: filters.window_on([h, w]), layout, activation: filters.activation, rounding };
        self.add(Op::Pool(pool), &[x])
    }

    pub fn global_average(&mut self, x: ValueId) -> ValueId {
        let Dims { h, w, .. } = self.dims(x);
        self.pool(
            x,
            PoolKind::Average,
            Filters::new(0, 1, 1).shape([h, w], [1, 1], [1, 1]).pad([0; 2], [0; 2]).linear(),
        )
    }

    pub fn binary(&mut self, kind: BinaryKind, inputs: [ValueId; 2], activation: Activation) -> ValueId {
        let element = self.element();
        self.add_as(Op::Binary { kind, activation, rounding: self.flavor.rounding }, &inputs, element)
    }

    /// An activation of its own: a lookup, if quantized.
    pub fn activation(&mut self, x: ValueId, activation: Activation) -> ValueId {
        if self.is_float() {
            return self.add(Op::Unary(activation), &[x]);
        }
        let element = self.element();
        let table = icbench_graph::quant::activation_table(
            activation,
            &self.graph.ty(x).element,
            &element,
            self.flavor.rounding,
        );
        self.add_as(Op::Lookup { table }, &[x], element)
    }

    pub fn softmax(&mut self, x: ValueId, axis: usize, beta: f32) -> ValueId {
        let dtype = self.flavor.values;
        let element = dtype.byte_range().map_or(dtype.into(), |(min, _)| Element::quantized(dtype, 1.0 / 256.0, min));
        self.add_as(Op::Softmax { axis, beta }, &[x], element)
    }

    pub fn finish(mut self, outputs: &[ValueId]) -> Case {
        outputs.iter().for_each(|&id| self.graph.add_output(id));
        Case::new(self.name, self.graph)
    }
}
