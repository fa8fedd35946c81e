//! MobileNet v1 (Howard et al., 2017), v2 (Sandler et al., 2018) and v3 (Howard et al., 2019), up to the classifier.

use super::builder::{Builder, Filter, Step, round_channels};
use super::{Block, Layer, Parameters, Part};
use crate::{Activation, BinaryKind, ValueId};

const RELU: Activation = Activation::RELU;
const RELU6: Activation = Activation::RELU6;
const SWISH: Activation = Activation::HardSwish;

pub fn v1<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId) -> Step<P> {
    let multiplier = builder.network.multiplier;
    let scaled = |channels: usize| ((channels as f64 * multiplier) as usize).max(8);
    let mut x = builder.conv(Layer::Stem, image, Filter { channels: scaled(32), size: 3, stride: 2 }, RELU6)?;
    for (stage, (channels, repeats)) in [(64, 1), (128, 2), (256, 2), (512, 6), (1024, 2)].into_iter().enumerate() {
        for repeat in 0..repeats {
            let (block, stride) = (builder.next_block(stage, repeat), if stage > 0 && repeat == 0 { 2 } else { 1 });
            let depthwise = Filter { channels: builder.dims(x).c, size: 3, stride };
            x = builder.conv(Layer::Block(block, Part::Depthwise), x, depthwise, RELU6)?;
            x = builder.conv(Layer::Block(block, Part::Pointwise), x, Filter::pointwise(scaled(channels)), RELU6)?;
        }
    }
    builder.global_average("pool", x)
}

pub fn v2<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId) -> Step<P> {
    const STAGES: [Stage; 7] = [
        Stage::new(&[1.0], 16, 3, 1, RELU6).without_shortcuts(),
        Stage::new(&[6.0; 2], 24, 3, 2, RELU6),
        Stage::new(&[6.0; 3], 32, 3, 2, RELU6),
        Stage::new(&[6.0; 4], 64, 3, 2, RELU6),
        Stage::new(&[6.0; 3], 96, 3, 1, RELU6),
        Stage::new(&[6.0; 3], 160, 3, 2, RELU6),
        Stage::new(&[6.0], 320, 3, 1, RELU6),
    ];
    let x = builder.conv(Layer::Stem, image, Filter { channels: builder.scaled(32), size: 3, stride: 2 }, RELU6)?;
    let x = stages(builder, x, &STAGES)?;
    let x = builder.conv(Layer::Last, x, Filter::pointwise(builder.scaled(1280).max(1280)), RELU6)?;
    builder.global_average("pool", x)
}

pub struct V3 {
    stages: &'static [Stage],
    last: usize,
    hidden: usize,
}

pub const V3_SMALL: V3 = V3 {
    stages: &[
        Stage::new(&[1.0], 16, 3, 2, RELU).excited(),
        Stage::new(&[4.5, 3.67], 24, 3, 2, RELU),
        Stage::new(&[4.0, 6.0, 6.0], 40, 5, 2, SWISH).excited(),
        Stage::new(&[3.0; 2], 48, 5, 1, SWISH).excited(),
        Stage::new(&[6.0; 3], 96, 5, 2, SWISH).excited(),
    ],
    last: 576,
    hidden: 1024,
};

pub const V3_LARGE: V3 = V3 {
    stages: &[
        Stage::new(&[1.0], 16, 3, 1, RELU),
        Stage::new(&[4.0, 3.0], 24, 3, 2, RELU),
        Stage::new(&[3.0; 3], 40, 5, 2, RELU).excited(),
        Stage::new(&[6.0, 2.5, 2.3, 2.3], 80, 3, 2, SWISH),
        Stage::new(&[6.0; 2], 112, 3, 1, SWISH).excited(),
        Stage::new(&[6.0; 3], 160, 5, 2, SWISH).excited(),
    ],
    last: 960,
    hidden: 1280,
};

/// As timm builds it: narrow networks keep the whole stem, and the hidden layer is never scaled.
pub fn v3<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId, plan: &V3) -> Step<P> {
    let channels = if builder.network.multiplier < 0.75 { 16 } else { builder.scaled(16) };
    let x = builder.conv(Layer::Stem, image, Filter { channels, size: 3, stride: 2 }, SWISH)?;
    let x = stages(builder, x, plan.stages)?;
    let x = builder.conv(Layer::Last, x, Filter::pointwise(builder.scaled(plan.last)), SWISH)?;
    let x = builder.global_average("pool", x)?;
    builder.conv(Layer::Hidden, x, Filter::pointwise(plan.hidden), SWISH)
}

/// Inverted residuals with the same output channels. Only the first has the stride.
struct Stage {
    /// For each block, its inner channels over its input channels.
    expansions: &'static [f64],
    filter: Filter,
    activation: Activation,
    excited: bool,
    shortcuts: bool,
}

impl Stage {
    const fn new(
        expansions: &'static [f64],
        channels: usize,
        size: usize,
        stride: usize,
        activation: Activation,
    ) -> Self {
        Self { expansions, filter: Filter { channels, size, stride }, activation, excited: false, shortcuts: true }
    }

    const fn excited(self) -> Self {
        Self { excited: true, ..self }
    }

    const fn without_shortcuts(self) -> Self {
        Self { shortcuts: false, ..self }
    }
}

fn stages<P: Parameters + ?Sized>(builder: &mut Builder<P>, mut x: ValueId, stages: &[Stage]) -> Step<P> {
    for (index, stage) in stages.iter().enumerate() {
        for repeat in 0..stage.expansions.len() {
            let block = builder.next_block(index, repeat);
            x = inverted_residual(builder, x, block, stage)?;
        }
    }
    Ok(x)
}

fn inverted_residual<P: Parameters + ?Sized>(
    builder: &mut Builder<P>,
    x: ValueId,
    block: Block,
    stage: &Stage,
) -> Step<P> {
    let layer = |part| Layer::Block(block, part);
    let (inputs, outputs) = (builder.dims(x).c, builder.scaled(stage.filter.channels));
    let inner = round_channels(inputs as f64 * stage.expansions[block.repeat]);
    let stride = if block.repeat == 0 { stage.filter.stride } else { 1 };
    let mut y = x;
    if inner != inputs {
        y = builder.conv(layer(Part::Expand), y, Filter::pointwise(inner), stage.activation)?;
    }
    y = builder.conv(
        layer(Part::Depthwise),
        y,
        Filter { channels: inner, stride, ..stage.filter },
        stage.activation,
    )?;
    if stage.excited {
        let (narrow, gate) =
            (round_channels(inner as f64 / 4.0), Activation::HardSigmoid { alpha: 1.0 / 6.0, beta: 0.5 });
        let means = builder.global_average(&format!("block{}/pool", block.index + 1), y)?;
        let squeezed = builder.conv(layer(Part::Squeeze), means, Filter::pointwise(narrow), RELU)?;
        let gates = builder.conv(layer(Part::Excite), squeezed, Filter::pointwise(inner), gate)?;
        y = builder.binary(block, BinaryKind::Mul, [y, gates], Activation::Identity)?;
    }
    y = builder.conv(layer(Part::Project), y, Filter::pointwise(outputs), Activation::Identity)?;
    if stage.shortcuts && stride == 1 && inputs == outputs {
        y = builder.binary(block, BinaryKind::Add, [y, x], Activation::Identity)?;
    }
    Ok(y)
}
