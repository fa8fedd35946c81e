//! ResNet (He et al., 2015) up to the classifier, with a bottleneck's stride in its 3x3 convolution, as PyTorch has it.

use super::builder::{Builder, Filter, Step};
use super::{Layer, Parameters, Part};
use crate::{Activation, BinaryKind, ValueId};

/// The convolutions of a block with that many inner channels and that stride.
type Branch = fn(usize, usize) -> Vec<Filter>;

pub fn basic(channels: usize, stride: usize) -> Vec<Filter> {
    vec![Filter { channels, size: 3, stride }, Filter { channels, size: 3, stride: 1 }]
}

pub fn bottleneck(channels: usize, stride: usize) -> Vec<Filter> {
    vec![Filter::pointwise(channels), Filter { channels, size: 3, stride }, Filter::pointwise(4 * channels)]
}

pub fn resnet<P: Parameters + ?Sized>(
    builder: &mut Builder<P>,
    image: ValueId,
    depths: [usize; 4],
    branch: Branch,
) -> Step<P> {
    let stem = Filter { channels: builder.scaled(64), size: 7, stride: 2 };
    let mut x = builder.conv(Layer::Stem, image, stem, Activation::RELU)?;
    x = builder.max_pool(x, 3, 2)?;
    for (stage, depth) in depths.into_iter().enumerate() {
        for repeat in 0..depth {
            let (block, stride) = (builder.next_block(stage, repeat), if stage > 0 && repeat == 0 { 2 } else { 1 });
            let filters = branch(builder.scaled(64 << stage), stride);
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
    builder.global_average("pool", x)
}
