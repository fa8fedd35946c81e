//! The operators. Each has one output.

mod dynamic;

use std::sync::Arc;

pub use self::dynamic::Dynamic;
use crate::{Layout, Tensor, Window};

/// A function of one real number: an operator of its own, or the last step of another.
///
/// Quantized operators fuse only `Identity` and `Clamp`, whose bounds stay in real units.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activation {
    Identity,
    /// `min(max(x, min), max)`. The bounds may be infinite.
    Clamp {
        min: f32,
        max: f32,
    },
    LeakyRelu {
        alpha: f32,
    },
    Elu {
        alpha: f32,
    },
    Sigmoid,
    Tanh,
    /// `clamp(alpha * x + beta, 0, 1)`
    HardSigmoid {
        alpha: f32,
        beta: f32,
    },
    /// `x * clamp(x + 3, 0, 6) / 6`
    HardSwish,
    /// `x * sigmoid(x)`
    Silu,
    /// `ln(1 + exp(x))`
    Softplus,
    Floor,
    Abs,
    Sqrt,
    Exp,
    Ln,
    /// `ln(1 + x)`, also for tiny `x`.
    Ln1p,
    Erf,
    /// `x * (1 + erf(x / sqrt(2))) / 2`
    Gelu,
    /// `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2`
    GeluTanh,
}

impl Activation {
    pub const RELU: Self = Self::Clamp { min: 0.0, max: f32::INFINITY };
    pub const RELU6: Self = Self::Clamp { min: 0.0, max: 6.0 };

    /// The bounds, if this does nothing but clamp.
    pub fn bounds(self) -> Option<(f32, f32)> {
        match self {
            Self::Identity => Some((f32::NEG_INFINITY, f32::INFINITY)),
            Self::Clamp { min, max } => Some((min, max)),
            _ => None,
        }
    }
}

/// How a quantized operator brings its result to the output's scale. Float operators ignore it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// TFLite's reference kernels: a fixed-point multiply that rounds, then a shift with ties away from zero.
    Double,
    /// TFLite's int8 fully connected kernel: the same multiplier, rounded once.
    Single,
    /// ONNX and XNNPACK: one `f32` multiply, with ties to even.
    Float,
}

/// A two-dimensional convolution. A fully connected layer is one with a 1x1 window on a 1x1 image.
///
/// A float convolution may have a second input, of the output's type, which is added before the activation.
#[derive(Debug, Clone, PartialEq)]
pub struct Conv {
    /// `[output channels, rows, columns, input channels / groups]` in both layouts. `f32`, or 8-bit and quantized
    /// per tensor or along axis 0.
    pub weights: Arc<Tensor>,
    /// `[output channels]`: `f32`, or `i32` in units of the input scale times the weight scale.
    pub bias: Arc<Tensor>,
    pub window: Window,
    /// A depthwise convolution has one group per input channel.
    pub groups: usize,
    pub layout: Layout,
    pub activation: Activation,
    pub rounding: Rounding,
}

impl Conv {
    /// Whether each filter reads one of several input channels.
    pub fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.weights.shape().get(3) == Some(&1)
    }

    /// The same float convolution with `joined` neighbouring groups as one, and weights of zero between them.
    pub fn with_joined_groups(&self, joined: usize) -> Self {
        let weights = self.weights.values::<f32>().expect("float weights");
        let [outputs, rows, columns, inputs] = self.weights.shape().try_into().expect("filters");
        let group_taps = outputs / self.groups * rows * columns;
        let mut wider = vec![0.0; weights.len() * joined];
        for (tap, (to, from)) in wider.chunks_mut(joined * inputs).zip(weights.chunks(inputs)).enumerate() {
            to[tap / group_taps % joined * inputs..][..inputs].copy_from_slice(from);
        }
        let weights = Arc::new(Tensor::new([outputs, rows, columns, joined * inputs], wider));
        Self { weights, groups: self.groups / joined, ..self.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PoolKind {
    Max,
    /// The mean of the real cells.
    Average,
    /// The square root of the mean square of the real cells. Float only.
    L2,
}

/// Two-dimensional pooling, which keeps the element type. A window with no real cell gives real zero.
///
/// Padding is never counted: to count it, put a [`Op::Pad`] in front.
#[derive(Debug, Clone, PartialEq)]
pub struct Pool {
    pub kind: PoolKind,
    pub window: Window,
    pub layout: Layout,
    /// `Identity` or `Clamp`.
    pub activation: Activation,
    pub rounding: Rounding,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum BinaryKind {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    /// `a` where it is positive, else `a * b`.
    PRelu,
}

/// One output position of a linear resize: `input[low] * (1 - weight) + input[high] * weight`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tap {
    pub low: usize,
    pub high: usize,
    pub weight: f32,
}

/// `(x - mean) / sqrt(variance + epsilon) * scale[i] + shift[i]`, where `i` counts along `axis`, in `f32`.
///
/// The variance is the mean of `(x - mean)^2`. The operator says which elements share a mean and a variance.
#[derive(Debug, Clone, PartialEq)]
pub struct Norm {
    /// The axis of the channels. It is the last one in NHWC and for tokens, but any is valid.
    pub axis: usize,
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
    pub epsilon: f32,
}

/// Where the heads of one operand of [`Attention`] lie among its channels: head `h` starts at `offset + h * stride`.
///
/// One packed tensor can so be all three operands. With `n` heads of depth `d`, the keys of a `[3, n, d]` packing have
/// offset `n * d` and stride `d`, and those of an `[n, 3, d]` packing have offset `d` and stride `3 * d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Heads {
    pub offset: usize,
    pub stride: usize,
}

impl Heads {
    /// The first channel of `head`.
    pub fn start(self, head: usize) -> usize {
        self.offset + head * self.stride
    }
}

/// `softmax(scale * query * key^T + bias) * value` for each row of the batch and each head, in `f32`.
///
/// | Input | Shape |
/// |---|---|
/// | 0: query | `[batch, queries, channels]` |
/// | 1: key | `[batch, keys, channels]` |
/// | 2: value | `[batch, keys, channels]` |
/// | 3: bias, optional | `[windows, 1 or heads, queries, keys]` |
///
/// Each operand has its own number of channels, and several may be the same value. The output is
/// `[batch, queries, heads * value_depth]`, with the heads side by side.
///
/// `windows` divides `batch`, and row `b` of the batch takes the bias at `b % windows`. A mask is a bias with large
/// negative or negative infinite entries. Each query must keep one finite score.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Attention {
    /// The number of query heads.
    pub heads: usize,
    /// The number of key heads and of value heads, which divides `heads`. See [`Attention::key_head`].
    pub key_heads: usize,
    /// The channels of one query head and of one key head.
    pub depth: usize,
    /// The channels of one value head.
    pub value_depth: usize,
    pub scale: f32,
    pub query: Heads,
    pub key: Heads,
    pub value: Heads,
}

impl Attention {
    /// The key and value head that query head `head` reads.
    pub fn key_head(&self, head: usize) -> usize {
        head / (self.heads / self.key_heads)
    }
}

/// What a node computes. Operators that only move data take any element type and keep it.
#[derive(Debug, Clone, PartialEq)]
pub enum Op {
    Conv(Conv),
    Pool(Pool),
    /// `[.., m, k]` times `[.., k, n]` in `f32`, of equal rank, with leading axes broadcast.
    MatMul,
    /// The same on quantized operands. See [`crate::quant::ProductParams`].
    QuantizedMatMul {
        rounding: Rounding,
    },
    Dynamic(Dynamic),
    Attention(Attention),
    /// Each lane along the norm's axis has its own mean and variance.
    LayerNorm(Norm),
    /// The channels form `groups` equal runs. Each index of axis 0 and each run has one mean and variance, over the
    /// run and all other axes. The norm's axis is not 0.
    GroupNorm {
        groups: usize,
        norm: Norm,
    },
    /// The mean over `axes` (ascending), which stay with length 1. Float, or quantized with any output scale.
    Mean {
        axes: Vec<usize>,
        rounding: Rounding,
    },
    /// Two operands of equal rank, broadcast. Both `f32`; both quantized (`Add`, `Sub` and `Mul` only); or plain
    /// integers of one type, which wrap, and divide towards zero with 0 for a zero divisor.
    Binary {
        kind: BinaryKind,
        activation: Activation,
        rounding: Rounding,
    },
    /// `f32` only.
    Unary(Activation),
    /// `x * scale[i] + shift[i]` along `axis`, from `f32` or plain `u8` to `f32`: batch norm, and pixel normalisation.
    ScaleShift {
        axis: usize,
        scale: Vec<f32>,
        shift: Vec<f32>,
    },
    /// `x / (bias + alpha * sum(x[i - before ..= i + after]^2))^beta` along `axis`, in `f32`.
    Lrn {
        axis: usize,
        before: usize,
        after: usize,
        alpha: f32,
        beta: f32,
        bias: f32,
    },
    /// `x / max(norm(x), epsilon)` along `axis`, in `f32`.
    L2Normalize {
        axis: usize,
        epsilon: f32,
    },
    /// `exp(beta * x)`, normalised along `axis`. Float, or quantized with a positive `beta`.
    Softmax {
        axis: usize,
        beta: f32,
    },
    /// The index of the largest element, as `i32` or `i64`; the axis stays with length 1.
    ArgMax {
        axis: usize,
        last_on_tie: bool,
    },
    /// Pads with a constant, given as the stored value.
    Pad {
        before: Vec<usize>,
        after: Vec<usize>,
        value: f32,
    },
    /// All inputs have the same element type and quantization.
    Concat {
        axis: usize,
    },
    /// Output index `i` of axis `a` reads `starts[a] + i * steps[a]`. A split is one slice per part.
    Slice {
        starts: Vec<usize>,
        steps: Vec<isize>,
        shape: Vec<usize>,
    },
    /// Picks fixed indices of one axis: nearest resizing, and mirror or edge padding.
    Gather {
        axis: usize,
        indices: Vec<usize>,
    },
    /// Linear resizing of one axis, in `f32`.
    Interpolate {
        axis: usize,
        taps: Vec<Tap>,
    },
    /// Output axis `i` is input axis `perm[i]`.
    Transpose {
        perm: Vec<usize>,
    },
    /// The same bytes under another shape, and under another quantization if one is given.
    Reshape {
        shape: Vec<usize>,
    },
    /// Converts stored values as Rust's `as` does.
    Cast,
    /// `f32` to 8 bits: `x / scale`, with ties to even under [`Rounding::Float`] and away from zero otherwise.
    Quantize {
        rounding: Rounding,
    },
    /// A quantized tensor to `f32`.
    Dequantize,
    /// Any function from 8 bits to 8 bits, indexed by the stored byte: quantized activations and rescaling.
    Lookup {
        table: Box<[u8; 256]>,
    },
}

impl Op {
    /// The convolution that this operator computes, with fixed or with dynamic scales.
    pub fn conv(&self) -> Option<&Conv> {
        match self {
            Self::Conv(conv) | Self::Dynamic(Dynamic::Conv { conv, .. }) => Some(conv),
            _ => None,
        }
    }

    pub fn conv_mut(&mut self) -> Option<&mut Conv> {
        match self {
            Self::Conv(conv) | Self::Dynamic(Dynamic::Conv { conv, .. }) => Some(conv),
            _ => None,
        }
    }

    /// Which input is a convolution's residual, if it has one.
    pub fn residual_position(&self) -> Option<usize> {
        self.conv().map(|_| if matches!(self, Self::Conv(_)) { 1 } else { 2 })
    }

    /// Whether this is a convolution or a matrix product of 8-bit operands.
    pub fn multiplies_integers(&self) -> bool {
        matches!(self, Self::QuantizedMatMul { .. } | Self::Dynamic(Dynamic::MatMul))
            || self.conv().is_some_and(|conv| conv.weights.ty().dtype().byte_range().is_some())
    }

    /// The last step of this operator, if it has one.
    pub fn activation(&self) -> Option<Activation> {
        match self {
            Self::Conv(Conv { activation, .. })
            | Self::Dynamic(Dynamic::Conv { conv: Conv { activation, .. }, .. })
            | Self::Pool(Pool { activation, .. })
            | Self::Binary { activation, .. }
            | Self::Unary(activation) => Some(*activation),
            _ => None,
        }
    }

    /// The same operator with another last step, if it has one.
    pub fn with_activation(mut self, new: Activation) -> Self {
        if let Self::Conv(Conv { activation, .. })
        | Self::Dynamic(Dynamic::Conv { conv: Conv { activation, .. }, .. })
        | Self::Pool(Pool { activation, .. })
        | Self::Binary { activation, .. }
        | Self::Unary(activation) = &mut self
        {
            *activation = new;
        }
        self
    }

    /// The operator's name, for messages and listings.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Conv(conv) if conv.is_depthwise() => "DepthwiseConv",
            Self::Conv(_) => "Conv",
            Self::Pool(pool) => match pool.kind {
                PoolKind::Max => "MaxPool",
                PoolKind::Average => "AveragePool",
                PoolKind::L2 => "L2Pool",
            },
            Self::MatMul => "MatMul",
            Self::QuantizedMatMul { .. } => "QuantizedMatMul",
            Self::Dynamic(op) => op.name(),
            Self::Attention(_) => "Attention",
            Self::LayerNorm(_) => "LayerNorm",
            Self::GroupNorm { .. } => "GroupNorm",
            Self::Mean { .. } => "Mean",
            Self::Binary { kind, .. } => match kind {
                BinaryKind::Add => "Add",
                BinaryKind::Sub => "Sub",
                BinaryKind::Mul => "Mul",
                BinaryKind::Div => "Div",
                BinaryKind::Min => "Min",
                BinaryKind::Max => "Max",
                BinaryKind::PRelu => "PRelu",
            },
            Self::Unary(_) => "Activation",
            Self::ScaleShift { .. } => "ScaleShift",
            Self::Lrn { .. } => "Lrn",
            Self::L2Normalize { .. } => "L2Normalize",
            Self::Softmax { .. } => "Softmax",
            Self::ArgMax { .. } => "ArgMax",
            Self::Pad { .. } => "Pad",
            Self::Concat { .. } => "Concat",
            Self::Slice { .. } => "Slice",
            Self::Gather { .. } => "Gather",
            Self::Interpolate { .. } => "Interpolate",
            Self::Transpose { .. } => "Transpose",
            Self::Reshape { .. } => "Reshape",
            Self::Cast => "Cast",
            Self::Quantize { .. } => "Quantize",
            Self::Dequantize => "Dequantize",
            Self::Lookup { .. } => "Lookup",
        }
    }
}
