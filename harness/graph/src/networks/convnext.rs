//! ConvNeXt (Liu et al., 2022) and ConvNeXt V2 (Woo et al., 2023).

use super::builder::{Builder, Filter, Step};
use super::{Block, Layer, Parameter, Parameters, Part};
use crate::{Activation, BinaryKind, Dims, Op, PoolKind, Rounding, Tensor, ValueId};

const LINEAR: Activation = Activation::Identity;
const RESPONSE_EPSILON: f32 = 1e-6;

#[derive(Clone, Copy)]
pub struct ConvNext {
    /// Of the first stage. Each later one has twice as many.
    channels: usize,
    depths: [usize; 4],
    /// Whether a block has a global response norm, in place of a layer scale.
    response_norm: bool,
}

impl ConvNext {
    pub fn v1(channels: usize, depths: [usize; 4]) -> Self {
        Self { channels, depths, response_norm: false }
    }

    pub fn v2(channels: usize, depths: [usize; 4]) -> Self {
        Self { channels, depths, response_norm: true }
    }
}

pub fn build<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId, plan: ConvNext) -> Step<P> {
    let first = builder.scaled(plan.channels);
    let mut x = builder.conv(Layer::Stem, image, Filter::patches(first, 4), LINEAR)?;
    x = builder.layer_norm(Layer::Stem, x)?;
    for (stage, depth) in plan.depths.into_iter().enumerate() {
        let channels = first << stage;
        for repeat in 0..depth {
            let block = builder.next_block(stage, repeat);
            let layer = |part| Layer::Block(block, part);
            if stage > 0 && repeat == 0 {
                x = builder.layer_norm(layer(Part::Downsample), x)?;
                x = builder.conv(layer(Part::Downsample), x, Filter::patches(channels, 2), LINEAR)?;
            }
            let mut y = builder.conv(layer(Part::Depthwise), x, Filter { channels, size: 7, stride: 1 }, LINEAR)?;
            y = builder.layer_norm(layer(Part::Depthwise), y)?;
            y = builder.conv(layer(Part::Expand), y, Filter::pointwise(4 * channels), Activation::Gelu)?;
            if plan.response_norm {
                y = response_norm(builder, block, y)?;
            }
            y = builder.conv(layer(Part::Project), y, Filter::pointwise(channels), LINEAR)?;
            if !plan.response_norm {
                y = builder.layer_scale(layer(Part::Project), y)?;
            }
            x = builder.binary(block, BinaryKind::Add, [y, x], LINEAR)?;
        }
    }
    x = builder.global_average("pool", x)?;
    x = builder.layer_norm(Layer::Classifier, x)?;
    builder.classifier(x)
}

/// `x * (1 + gamma * share) + beta`, where a channel's share is its L2 norm over the mean of all channels' norms.
fn response_norm<P: Parameters + ?Sized>(builder: &mut Builder<P>, block: Block, x: ValueId) -> Step<P> {
    let layer = Layer::Block(block, Part::ResponseNorm);
    let layout = builder.network.layout;
    let Dims { h, w, c, .. } = builder.dims(x);
    let gamma = builder.values(layer, Parameter::Gamma, &[c])?;
    let beta = builder.values(layer, Parameter::Beta, &[c])?;
    let sizes = builder.global_pool(&format!("{layer}/sizes"), x, PoolKind::L2)?;
    let mean = Op::Mean { axes: vec![layout.channel_axis()], rounding: Rounding::Double };
    let mean = builder.graph.add(&format!("{layer}/mean"), mean, &[sizes])?;
    // The pool gives each norm over the root of the number of pixels, so epsilon shrinks alike.
    let epsilon = RESPONSE_EPSILON / ((h * w) as f32).sqrt();
    let mean = builder.scale_shift(&format!("{layer}/epsilon"), mean, vec![1.0], vec![epsilon])?;
    let shares = builder.binary(block, BinaryKind::Div, [sizes, mean], LINEAR)?;
    let factors = builder.scale_shift(&format!("{layer}/factors"), shares, gamma, vec![1.0; c])?;
    let y = builder.binary(block, BinaryKind::Mul, [x, factors], LINEAR)?;
    let beta = Tensor::new(layout.shape(Dims { n: 1, h: 1, w: 1, c }), beta);
    let beta = builder.graph.add_constant(&format!("{layer}/beta"), beta)?;
    builder.add(&layer.to_string(), [y, beta])
}
