//! ResNet (He et al., 2015), with a bottleneck's stride in its 3x3 convolution, as PyTorch has it.

use super::builder::{Builder, Filter, Step};
use super::{Layer, Parameters, Part};
use crate::{Activation, BinaryKind, ValueId};

#[derive(Clone, Copy)]
pub struct ResNet {
    depths: [usize; 4],
    /// The convolutions of a block with that many inner channels and that stride.
    branch: fn(usize, usize) -> Vec<Filter>,
}

impl ResNet {
    pub fn basic(depths: [usize; 4]) -> Self {
        Self { depths, branch: basic }
    }

    pub fn bottleneck(depths: [usize; 4]) -> Self {
        Self { depths, branch: bottleneck }
    }
}

fn basic(channels: usize, stride: usize) -> Vec<Filter> {
    vec![Filter { channels, size: 3, stride }, Filter { channels, size: 3, stride: 1 }]
}

fn bottleneck(channels: usize, stride: usize) -> Vec<Filter> {
    vec![Filter::pointwise(channels), Filter { channels, size: 3, stride }, Filter::pointwise(4 * channels)]
}

pub fn build<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId, plan: ResNet) -> Step<P> {
    let stem = Filter { channels: builder.scaled(64), size: 7, stride: 2 };
    let mut x = builder.conv(Layer::Stem, image, stem, Activation::RELU)?;
    x = builder.max_pool(x, 3, 2)?;
    for (stage, depth) in plan.depths.into_iter().enumerate() {
        for repeat in 0..depth {
            let (block, stride) = (builder.next_block(stage, repeat), if stage > 0 && repeat == 0 { 2 } else { 1 });
            let filters = (plan.branch)(builder.scaled(64 << stage), stride);
            let (last, mut y) = (filters.len() - 1, x);
            let shortcut = Filter { channels: filters[last].channels, size: 1, stride };
            if stride > 1 || builder.dims(x).c != shortcut.channels {
                x = builder.conv(Layer::Block(block, Part::Shortcut), x, shortcut, Activation::Identity)?;
            }
            for (index, filter) in filters.into_iter().enumerate() {
                let activation = if index == last { Activation::Identity } else { Activation::RELU };
                y = builder.conv(Layer::Block(block, Part::Conv(index)), y, filter, activation)?;
            }
            x = builder.binary(block, BinaryKind::Add, [y, x], Activation::RELU)?;
        }
    }
    let x = builder.global_average("pool", x)?;
    builder.classifier(x)
}
