//! The stages and blocks that MobileNets from v2 on and EfficientNets are made of.

use super::builder::{Builder, Filter, Step, round_channels};
use super::{Block, Layer, Parameters, Part};
use crate::{Activation, Attention, BinaryKind, Heads, ValueId};

const LINEAR: Activation = Activation::Identity;

/// A kind of block. An expansion is its inner channels over its input channels.
#[derive(Clone, Copy)]
pub enum Kind {
    /// One convolution: its size, and its channels, which replace the stage's.
    Plain(usize, usize),
    /// One 3x3 convolution with a shortcut.
    Residual,
    /// An inverted residual: the size of its depthwise convolution, and its expansion.
    Inverted(usize, f64),
    /// An inverted residual whose first two convolutions are one 3x3: its expansion.
    Fused(f64),
    /// MobileNetV4's universal inverted bottleneck: the sizes of the depthwise convolutions before and after the
    /// expansion, with 0 for none, and the expansion.
    Universal(usize, usize, f64),
    /// Attention whose heads share their keys and values: the heads, their depth, and the stride of the keys.
    MultiQuery(usize, usize, usize),
}

/// Blocks with the same output channels. Only the first has the stride.
#[derive(Clone, Copy)]
pub struct Stage {
    channels: usize,
    stride: usize,
    /// Each kind of block in turn, after how often it is repeated.
    runs: &'static [(usize, Kind)],
    rectified: bool,
    excited: bool,
    shortcuts: bool,
}

impl Stage {
    pub const fn new(channels: usize, stride: usize, runs: &'static [(usize, Kind)]) -> Self {
        Self { channels, stride, runs, rectified: false, excited: false, shortcuts: true }
    }

    /// With ReLU in place of the network's activation.
    pub const fn rectified(self) -> Self {
        Self { rectified: true, ..self }
    }

    /// With squeeze-and-excite, if the network has it.
    pub const fn excited(self) -> Self {
        Self { excited: true, ..self }
    }

    pub const fn without_shortcuts(self) -> Self {
        Self { shortcuts: false, ..self }
    }
}

/// The two forms of squeeze-and-excite.
#[derive(Clone, Copy)]
pub enum Gate {
    /// MobileNet v3's: a quarter of the inner channels, ReLU and a hard sigmoid.
    Hard,
    /// EfficientNet's: a quarter of the block's input channels, SiLU and a sigmoid.
    Smooth,
}

/// What all the stages of a network share.
#[derive(Clone, Copy)]
pub struct Style {
    pub activation: Activation,
    pub gate: Option<Gate>,
    /// Whether universal and attention blocks end in a layer scale.
    pub layer_scale: bool,
    /// Scales the channel counts, as the network's multiplier also does.
    pub width: f64,
    pub round: fn(f64) -> usize,
    /// Scales the repeats, which are rounded up.
    pub depth: f64,
    /// Whether the first and last stages keep their repeats.
    pub fixed_ends: bool,
}

impl Style {
    pub const fn new(activation: Activation) -> Self {
        let round = round_channels;
        Self { activation, gate: None, layer_scale: false, width: 1.0, round, depth: 1.0, fixed_ends: false }
    }

    pub fn scaled<P: Parameters + ?Sized>(&self, builder: &Builder<P>, channels: usize) -> usize {
        (self.round)(channels as f64 * self.width * builder.network.multiplier)
    }
}

pub fn stages<P: Parameters + ?Sized>(
    builder: &mut Builder<P>,
    mut x: ValueId,
    stages: &[Stage],
    style: &Style,
) -> Step<P> {
    for (index, stage) in stages.iter().enumerate() {
        let is_end = index == 0 || index == stages.len() - 1;
        let depth = if style.fixed_ends && is_end { 1.0 } else { style.depth };
        let repeated = |&(repeats, kind)| std::iter::repeat_n(kind, (repeats as f64 * depth).ceil() as usize);
        for (repeat, kind) in stage.runs.iter().flat_map(repeated).enumerate() {
            let channels = if let Kind::Plain(_, channels) = kind { channels } else { stage.channels };
            let branch = Branch {
                block: builder.next_block(index, repeat),
                inputs: builder.dims(x).c,
                outputs: style.scaled(builder, channels),
                stride: if repeat == 0 { stage.stride } else { 1 },
                activation: if stage.rectified { Activation::RELU } else { style.activation },
                gate: style.gate.filter(|_| stage.excited),
                layer_scale: style.layer_scale,
            };
            let y = branch.build(builder, x, kind)?;
            let keeps_shape = branch.stride == 1 && branch.inputs == branch.outputs;
            let has_shortcut = keeps_shape && stage.shortcuts && !matches!(kind, Kind::Plain(..));
            x = if has_shortcut { builder.binary(branch.block, BinaryKind::Add, [y, x], LINEAR)? } else { y };
        }
    }
    Ok(x)
}

/// A block without its shortcut.
struct Branch {
    block: Block,
    inputs: usize,
    outputs: usize,
    stride: usize,
    activation: Activation,
    gate: Option<Gate>,
    layer_scale: bool,
}

impl Branch {
    fn layer(&self, part: Part) -> Layer {
        Layer::Block(self.block, part)
    }

    fn inner(&self, expansion: f64) -> usize {
        round_channels(self.inputs as f64 * expansion)
    }

    fn build<P: Parameters + ?Sized>(&self, builder: &mut Builder<P>, mut x: ValueId, kind: Kind) -> Step<P> {
        let Self { outputs, stride, activation, .. } = *self;
        let strided = |channels, size| Filter { channels, size, stride };
        match kind {
            Kind::Plain(size, _) => builder.conv(self.layer(Part::Plain), x, strided(outputs, size), activation),
            Kind::Residual => builder.conv(self.layer(Part::Plain), x, strided(outputs, 3), activation),
            Kind::Inverted(size, expansion) => {
                let inner = self.inner(expansion);
                if inner != self.inputs {
                    x = builder.conv(self.layer(Part::Expand), x, Filter::pointwise(inner), activation)?;
                }
                x = builder.conv(self.layer(Part::Depthwise), x, strided(inner, size), activation)?;
                if let Some(gate) = self.gate {
                    x = self.excite(builder, x, gate)?;
                }
                self.project(builder, x, Part::Project)
            }
            Kind::Fused(expansion) => {
                x = builder.conv(self.layer(Part::Fused), x, strided(self.inner(expansion), 3), activation)?;
                builder.conv(self.layer(Part::FusedProject), x, Filter::pointwise(outputs), LINEAR)
            }
            Kind::Universal(start, middle, expansion) => {
                let inner = self.inner(expansion);
                if start > 0 {
                    let stride = if middle > 0 { 1 } else { stride };
                    let filter = Filter { channels: self.inputs, size: start, stride };
                    x = builder.conv(self.layer(Part::StartDepthwise), x, filter, LINEAR)?;
                }
                x = builder.conv(self.layer(Part::Expand), x, Filter::pointwise(inner), activation)?;
                if middle > 0 {
                    x = builder.conv(self.layer(Part::Depthwise), x, strided(inner, middle), activation)?;
                }
                self.project(builder, x, Part::Project)
            }
            Kind::MultiQuery(heads, depth, key_stride) => {
                x = self.attend(builder, x, heads, depth, key_stride)?;
                self.project(builder, x, Part::Output)
            }
        }
    }

    fn project<P: Parameters + ?Sized>(&self, builder: &mut Builder<P>, x: ValueId, part: Part) -> Step<P> {
        let y = builder.conv(self.layer(part), x, Filter::pointwise(self.outputs), LINEAR)?;
        if self.layer_scale { builder.layer_scale(self.layer(part), y) } else { Ok(y) }
    }

    fn excite<P: Parameters + ?Sized>(&self, builder: &mut Builder<P>, x: ValueId, gate: Gate) -> Step<P> {
        let inner = builder.dims(x).c;
        let hard_sigmoid = Activation::HardSigmoid { alpha: 1.0 / 6.0, beta: 0.5 };
        let (narrow, activation, gate) = match gate {
            Gate::Hard => (round_channels(inner as f64 / 4.0), Activation::RELU, hard_sigmoid),
            Gate::Smooth => (self.inputs / 4, Activation::Silu, Activation::Sigmoid),
        };
        let means = builder.global_average(&format!("{}/pool", self.block), x)?;
        let squeezed = builder.conv(self.layer(Part::Squeeze), means, Filter::pointwise(narrow), activation)?;
        let gates = builder.conv(self.layer(Part::Excite), squeezed, Filter::pointwise(inner), gate)?;
        builder.binary(self.block, BinaryKind::Mul, [x, gates], LINEAR)
    }

    fn attend<P: Parameters + ?Sized>(
        &self,
        builder: &mut Builder<P>,
        x: ValueId,
        heads: usize,
        depth: usize,
        key_stride: usize,
    ) -> Step<P> {
        let x = builder.batch_norm(self.layer(Part::Query), x)?;
        let query = builder.conv(self.layer(Part::Query), x, Filter::pointwise(heads * depth), LINEAR)?;
        let mut shared = |reduction, projection| {
            let filter = Filter { channels: self.inputs, size: 3, stride: key_stride };
            let x = if key_stride > 1 { builder.conv(self.layer(reduction), x, filter, LINEAR)? } else { x };
            builder.conv(self.layer(projection), x, Filter::pointwise(depth), LINEAR)
        };
        let key = shared(Part::KeyDepthwise, Part::Key)?;
        let value = shared(Part::ValueDepthwise, Part::Value)?;
        let packed = Heads { offset: 0, stride: depth };
        let attention = Attention {
            heads,
            key_heads: 1,
            depth,
            value_depth: depth,
            scale: (depth as f32).sqrt().recip(),
            query: packed,
            key: packed,
            value: packed,
        };
        builder.attention(self.block, attention, &[query, key, value])
    }
}
