//! EfficientNet (Tan and Le, 2019), its Lite form and V2 (Tan and Le, 2021), as timm builds them.

use super::blocks::Kind::{Fused, Inverted, Residual};
use super::blocks::{Gate, Stage, Style, stages};
use super::builder::{Builder, Filter, Step, nearest_channels};
use super::{Layer, Parameters};
use crate::{Activation, ValueId};

#[derive(Clone, Copy)]
pub struct EfficientNet {
    stem: usize,
    last: usize,
    pub style: Style,
    stages: &'static [Stage],
}

impl EfficientNet {
    pub fn scaled(self, width: f64, depth: f64) -> Self {
        Self { style: Style { width, depth, ..self.style }, ..self }
    }
}

pub const B: EfficientNet = EfficientNet {
    stem: 32,
    last: 1280,
    style: Style { gate: Some(Gate::Smooth), ..Style::new(Activation::Silu) },
    stages: &[
        Stage::new(16, 1, &[(1, Inverted(3, 1.0))]).excited(),
        Stage::new(24, 2, &[(2, Inverted(3, 6.0))]).excited(),
        Stage::new(40, 2, &[(2, Inverted(5, 6.0))]).excited(),
        Stage::new(80, 2, &[(3, Inverted(3, 6.0))]).excited(),
        Stage::new(112, 1, &[(3, Inverted(5, 6.0))]).excited(),
        Stage::new(192, 2, &[(4, Inverted(5, 6.0))]).excited(),
        Stage::new(320, 1, &[(1, Inverted(3, 6.0))]).excited(),
    ],
};

pub const LITE: EfficientNet = EfficientNet { style: Style { fixed_ends: true, ..Style::new(Activation::RELU6) }, ..B };

pub const V2_B: EfficientNet = EfficientNet {
    style: Style { round: nearest_channels, ..B.style },
    stages: &[
        Stage::new(16, 1, &[(1, Residual)]),
        Stage::new(32, 2, &[(2, Fused(4.0))]),
        Stage::new(48, 2, &[(2, Fused(4.0))]),
        Stage::new(96, 2, &[(3, Inverted(3, 4.0))]).excited(),
        Stage::new(112, 1, &[(5, Inverted(3, 6.0))]).excited(),
        Stage::new(192, 2, &[(8, Inverted(3, 6.0))]).excited(),
    ],
    ..B
};

pub const V2_S: EfficientNet = EfficientNet {
    stem: 24,
    stages: &[
        Stage::new(24, 1, &[(2, Residual)]),
        Stage::new(48, 2, &[(4, Fused(4.0))]),
        Stage::new(64, 2, &[(4, Fused(4.0))]),
        Stage::new(128, 2, &[(6, Inverted(3, 4.0))]).excited(),
        Stage::new(160, 1, &[(9, Inverted(3, 6.0))]).excited(),
        Stage::new(256, 2, &[(15, Inverted(3, 6.0))]).excited(),
    ],
    ..B
};

pub const V2_RW_S: EfficientNet = EfficientNet {
    stem: 24,
    last: 1792,
    stages: &[
        Stage::new(24, 1, &[(2, Fused(1.0))]),
        Stage::new(48, 2, &[(4, Fused(4.0))]),
        Stage::new(64, 2, &[(4, Fused(4.0))]),
        Stage::new(128, 2, &[(6, Inverted(3, 4.0))]).excited(),
        Stage::new(160, 1, &[(9, Inverted(3, 6.0))]).excited(),
        Stage::new(272, 2, &[(15, Inverted(3, 6.0))]).excited(),
    ],
    ..B
};

pub const V2_M: EfficientNet = EfficientNet {
    stem: 24,
    stages: &[
        Stage::new(24, 1, &[(3, Residual)]),
        Stage::new(48, 2, &[(5, Fused(4.0))]),
        Stage::new(80, 2, &[(5, Fused(4.0))]),
        Stage::new(160, 2, &[(7, Inverted(3, 4.0))]).excited(),
        Stage::new(176, 1, &[(14, Inverted(3, 6.0))]).excited(),
        Stage::new(304, 2, &[(18, Inverted(3, 6.0))]).excited(),
        Stage::new(512, 1, &[(5, Inverted(3, 6.0))]).excited(),
    ],
    ..B
};

pub const V2_L: EfficientNet = EfficientNet {
    stages: &[
        Stage::new(32, 1, &[(4, Residual)]),
        Stage::new(64, 2, &[(7, Fused(4.0))]),
        Stage::new(96, 2, &[(7, Fused(4.0))]),
        Stage::new(192, 2, &[(10, Inverted(3, 4.0))]).excited(),
        Stage::new(224, 1, &[(19, Inverted(3, 6.0))]).excited(),
        Stage::new(384, 2, &[(25, Inverted(3, 6.0))]).excited(),
        Stage::new(640, 1, &[(7, Inverted(3, 6.0))]).excited(),
    ],
    ..B
};

/// Where the end stages keep their depth, the stem and the last convolution keep their width.
pub fn build<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId, plan: EfficientNet) -> Step<P> {
    let style = &plan.style;
    let scaled = |channels| if style.fixed_ends { channels } else { style.scaled(builder, channels) };
    let stem = Filter { channels: scaled(plan.stem), size: 3, stride: 2 };
    let last = Filter::pointwise(scaled(plan.last));
    let x = builder.conv(Layer::Stem, image, stem, style.activation)?;
    let x = stages(builder, x, plan.stages, style)?;
    let x = builder.conv(Layer::Last, x, last, style.activation)?;
    let x = builder.global_average("pool", x)?;
    builder.classifier(x)
}
