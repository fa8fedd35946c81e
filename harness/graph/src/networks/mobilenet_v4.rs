//! MobileNetV4 (Qin et al., 2024), as timm builds it.

use super::blocks::Kind::{Fused, MultiQuery, Plain, Universal};
use super::blocks::{Stage, Style, stages};
use super::builder::{Builder, Filter, Step};
use super::{Layer, Parameters};
use crate::{Activation, ValueId};

const LAST: usize = 960;
const HIDDEN: usize = 1280;

#[derive(Clone, Copy)]
pub struct V4 {
    stem: usize,
    style: Style,
    stages: &'static [Stage],
}

#[rustfmt::skip]
pub const CONV_SMALL: V4 = V4 {
    stem: 32,
    style: Style::new(Activation::RELU),
    stages: &[
        Stage::new(32, 2, &[(1, Plain(3, 32)), (1, Plain(1, 32))]),
        Stage::new(64, 2, &[(1, Plain(3, 96)), (1, Plain(1, 64))]),
        Stage::new(96, 2, &[(1, Universal(5, 5, 3.0)), (4, Universal(0, 3, 2.0)), (1, Universal(3, 0, 4.0))]),
        Stage::new(128, 2, &[
            (1, Universal(3, 3, 6.0)), (1, Universal(5, 5, 4.0)), (1, Universal(0, 5, 4.0)), (1, Universal(0, 5, 3.0)),
            (2, Universal(0, 3, 4.0)),
        ]),
    ],
};

#[rustfmt::skip]
pub const CONV_MEDIUM: V4 = V4 {
    stem: 32,
    style: Style::new(Activation::RELU),
    stages: &[
        Stage::new(48, 2, &[(1, Fused(4.0))]),
        Stage::new(80, 2, &[(1, Universal(3, 5, 4.0)), (1, Universal(3, 3, 2.0))]),
        Stage::new(160, 2, &[
            (1, Universal(3, 5, 6.0)), (2, Universal(3, 3, 4.0)), (1, Universal(3, 5, 4.0)), (1, Universal(3, 3, 4.0)),
            (1, Universal(3, 0, 4.0)), (1, Universal(0, 0, 2.0)), (1, Universal(3, 0, 4.0)),
        ]),
        Stage::new(256, 2, &[
            (1, Universal(5, 5, 6.0)), (1, Universal(5, 5, 4.0)), (2, Universal(3, 5, 4.0)), (1, Universal(0, 0, 4.0)),
            (1, Universal(3, 0, 4.0)), (1, Universal(3, 5, 2.0)), (1, Universal(5, 5, 4.0)), (2, Universal(0, 0, 4.0)),
            (1, Universal(5, 0, 2.0)),
        ]),
    ],
};

#[rustfmt::skip]
pub const CONV_LARGE: V4 = V4 {
    stem: 24,
    style: Style::new(Activation::RELU),
    stages: &[
        Stage::new(48, 2, &[(1, Fused(4.0))]),
        Stage::new(96, 2, &[(1, Universal(3, 5, 4.0)), (1, Universal(3, 3, 4.0))]),
        Stage::new(192, 2, &[
            (1, Universal(3, 5, 4.0)), (3, Universal(3, 3, 4.0)), (1, Universal(3, 5, 4.0)), (5, Universal(5, 3, 4.0)),
            (1, Universal(3, 0, 4.0)),
        ]),
        Stage::new(512, 2, &[
            (4, Universal(5, 5, 4.0)), (1, Universal(5, 0, 4.0)), (1, Universal(5, 3, 4.0)), (2, Universal(5, 0, 4.0)),
            (1, Universal(5, 3, 4.0)), (1, Universal(5, 5, 4.0)), (3, Universal(5, 0, 4.0)),
        ]),
    ],
};

#[rustfmt::skip]
pub const HYBRID_MEDIUM: V4 = V4 {
    stem: 32,
    style: Style { layer_scale: true, ..Style::new(Activation::RELU) },
    stages: &[
        Stage::new(48, 2, &[(1, Fused(4.0))]),
        Stage::new(80, 2, &[(1, Universal(3, 5, 4.0)), (1, Universal(3, 3, 2.0))]),
        Stage::new(160, 2, &[
            (1, Universal(3, 5, 6.0)), (1, Universal(0, 0, 2.0)), (1, Universal(3, 3, 4.0)), (1, Universal(3, 5, 4.0)),
            (1, MultiQuery(4, 64, 2)), (1, Universal(3, 3, 4.0)), (1, MultiQuery(4, 64, 2)), (1, Universal(3, 0, 4.0)),
            (1, MultiQuery(4, 64, 2)), (1, Universal(3, 3, 4.0)), (1, MultiQuery(4, 64, 2)), (1, Universal(3, 0, 4.0)),
        ]),
        Stage::new(256, 2, &[
            (1, Universal(5, 5, 6.0)), (1, Universal(5, 5, 4.0)), (2, Universal(3, 5, 4.0)), (1, Universal(0, 0, 2.0)),
            (1, Universal(3, 5, 2.0)), (1, Universal(0, 0, 2.0)), (1, Universal(0, 0, 4.0)), (1, MultiQuery(4, 64, 1)),
            (1, Universal(3, 0, 4.0)), (1, MultiQuery(4, 64, 1)), (1, Universal(5, 5, 4.0)), (1, MultiQuery(4, 64, 1)),
            (1, Universal(5, 0, 4.0)), (1, MultiQuery(4, 64, 1)), (1, Universal(5, 0, 4.0)),
        ]),
    ],
};

#[rustfmt::skip]
pub const HYBRID_LARGE: V4 = V4 {
    stem: 24,
    style: Style { layer_scale: true, ..Style::new(Activation::Gelu) },
    stages: &[
        Stage::new(48, 2, &[(1, Fused(4.0))]),
        Stage::new(96, 2, &[(1, Universal(3, 5, 4.0)), (1, Universal(3, 3, 4.0))]),
        Stage::new(192, 2, &[
            (1, Universal(3, 5, 4.0)), (3, Universal(3, 3, 4.0)), (1, Universal(3, 5, 4.0)), (2, Universal(5, 3, 4.0)),
            (1, MultiQuery(8, 48, 2)), (1, Universal(5, 3, 4.0)), (1, MultiQuery(8, 48, 2)), (1, Universal(5, 3, 4.0)),
            (1, MultiQuery(8, 48, 2)), (1, Universal(5, 3, 4.0)), (1, MultiQuery(8, 48, 2)), (1, Universal(3, 0, 4.0)),
        ]),
        Stage::new(512, 2, &[
            (4, Universal(5, 5, 4.0)), (1, Universal(5, 0, 4.0)), (1, Universal(5, 3, 4.0)), (2, Universal(5, 0, 4.0)),
            (1, Universal(5, 3, 4.0)), (1, Universal(5, 5, 4.0)), (1, MultiQuery(8, 64, 1)), (1, Universal(5, 0, 4.0)),
            (1, MultiQuery(8, 64, 1)), (1, Universal(5, 0, 4.0)), (1, MultiQuery(8, 64, 1)), (1, Universal(5, 0, 4.0)),
            (1, MultiQuery(8, 64, 1)), (1, Universal(5, 0, 4.0)),
        ]),
    ],
};

/// Narrow networks keep the whole stem, and the hidden layer is never scaled.
pub fn build<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId, plan: V4) -> Step<P> {
    let activation = plan.style.activation;
    let channels = builder.scaled(plan.stem).max(plan.stem);
    let x = builder.conv(Layer::Stem, image, Filter { channels, size: 3, stride: 2 }, activation)?;
    let x = stages(builder, x, plan.stages, &plan.style)?;
    let x = builder.conv(Layer::Last, x, Filter::pointwise(builder.scaled(LAST)), activation)?;
    let x = builder.global_average("pool", x)?;
    let x = builder.conv(Layer::Hidden, x, Filter::pointwise(HIDDEN), activation)?;
    builder.classifier(x)
}
