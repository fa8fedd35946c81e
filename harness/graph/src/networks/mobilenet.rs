//! MobileNet v1 (Howard et al., 2017), v2 (Sandler et al., 2018) and v3 (Howard et al., 2019).

use super::blocks::Kind::Inverted;
use super::blocks::{Gate, Stage, Style, stages};
use super::builder::{Builder, Filter, Step};
use super::{Layer, Parameters, Part};
use crate::{Activation, ValueId};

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
    let x = builder.global_average("pool", x)?;
    builder.classifier(x)
}

pub fn v2<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId) -> Step<P> {
    const STAGES: &[Stage] = &[
        Stage::new(16, 1, &[(1, Inverted(3, 1.0))]).without_shortcuts(),
        Stage::new(24, 2, &[(2, Inverted(3, 6.0))]),
        Stage::new(32, 2, &[(3, Inverted(3, 6.0))]),
        Stage::new(64, 2, &[(4, Inverted(3, 6.0))]),
        Stage::new(96, 1, &[(3, Inverted(3, 6.0))]),
        Stage::new(160, 2, &[(3, Inverted(3, 6.0))]),
        Stage::new(320, 1, &[(1, Inverted(3, 6.0))]),
    ];
    let x = builder.conv(Layer::Stem, image, Filter { channels: builder.scaled(32), size: 3, stride: 2 }, RELU6)?;
    let x = stages(builder, x, STAGES, &Style::new(RELU6))?;
    let x = builder.conv(Layer::Last, x, Filter::pointwise(builder.scaled(1280).max(1280)), RELU6)?;
    let x = builder.global_average("pool", x)?;
    builder.classifier(x)
}

#[derive(Clone, Copy)]
pub struct V3 {
    stages: &'static [Stage],
    last: usize,
    hidden: usize,
}

pub const V3_SMALL: V3 = V3 {
    stages: &[
        Stage::new(16, 2, &[(1, Inverted(3, 1.0))]).rectified().excited(),
        Stage::new(24, 2, &[(1, Inverted(3, 4.5)), (1, Inverted(3, 3.67))]).rectified(),
        Stage::new(40, 2, &[(1, Inverted(5, 4.0)), (2, Inverted(5, 6.0))]).excited(),
        Stage::new(48, 1, &[(2, Inverted(5, 3.0))]).excited(),
        Stage::new(96, 2, &[(3, Inverted(5, 6.0))]).excited(),
    ],
    last: 576,
    hidden: 1024,
};

pub const V3_LARGE: V3 = V3 {
    stages: &[
        Stage::new(16, 1, &[(1, Inverted(3, 1.0))]).rectified(),
        Stage::new(24, 2, &[(1, Inverted(3, 4.0)), (1, Inverted(3, 3.0))]).rectified(),
        Stage::new(40, 2, &[(3, Inverted(5, 3.0))]).rectified().excited(),
        Stage::new(80, 2, &[(1, Inverted(3, 6.0)), (1, Inverted(3, 2.5)), (2, Inverted(3, 2.3))]),
        Stage::new(112, 1, &[(2, Inverted(3, 6.0))]).excited(),
        Stage::new(160, 2, &[(3, Inverted(5, 6.0))]).excited(),
    ],
    last: 960,
    hidden: 1280,
};

/// As timm builds it: narrow networks keep the whole stem, and the hidden layer is never scaled.
pub fn v3<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId, plan: V3) -> Step<P> {
    let channels = if builder.network.multiplier < 0.75 { 16 } else { builder.scaled(16) };
    let x = builder.conv(Layer::Stem, image, Filter { channels, size: 3, stride: 2 }, SWISH)?;
    let x = stages(builder, x, plan.stages, &Style { gate: Some(Gate::Hard), ..Style::new(SWISH) })?;
    let x = builder.conv(Layer::Last, x, Filter::pointwise(builder.scaled(plan.last)), SWISH)?;
    let x = builder.global_average("pool", x)?;
    let x = builder.conv(Layer::Hidden, x, Filter::pointwise(plan.hidden), SWISH)?;
    builder.classifier(x)
}
