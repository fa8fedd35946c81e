//! The vision transformer (Dosovitskiy et al., 2021) and DeiT (Touvron et al., 2021).
//!
//! The tokens are an image of one row, so that each linear layer is a 1x1 convolution.

use ndarray::{Array2, ArrayView2, ArrayView3, Axis};

use super::builder::{Builder, Filter, Step};
use super::{Layer, Parameter, Parameters, Part};
use crate::{Activation, Attention, Dims, Heads, Op, Tensor, ValueId};

const LINEAR: Activation = Activation::Identity;

/// The sizes of a vision transformer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vit {
    pub heads: usize,
    /// The side of a patch, in pixels.
    pub patch: usize,
    /// Whether it has a second token and classifier, whose logits are averaged with the first's.
    pub distilled: bool,
}

impl Vit {
    pub const BLOCKS: usize = 12;
    /// The channels of one head.
    pub const DEPTH: usize = 64;

    pub fn plain(heads: usize, patch: usize) -> Self {
        Self { heads, patch, distilled: false }
    }

    pub fn distilled(heads: usize, patch: usize) -> Self {
        Self { heads, patch, distilled: true }
    }
}

pub fn build<P: Parameters + ?Sized>(builder: &mut Builder<P>, image: ValueId, plan: Vit) -> Step<P> {
    let heads = ((plan.heads as f64 * builder.network.multiplier).round() as usize).max(1);
    let channels = heads * Vit::DEPTH;
    let third = |index: usize| Heads { offset: index * channels, stride: Vit::DEPTH };
    let attention = Attention {
        heads,
        key_heads: heads,
        depth: Vit::DEPTH,
        value_depth: Vit::DEPTH,
        scale: (Vit::DEPTH as f32).sqrt().recip(),
        query: third(0),
        key: third(1),
        value: third(2),
    };
    let patches = builder.conv(Layer::Stem, image, Filter::patches(channels, plan.patch), LINEAR)?;
    let mut x = embed(builder, patches, plan)?;
    for repeat in 0..Vit::BLOCKS {
        let block = builder.next_block(0, repeat);
        let layer = |part| Layer::Block(block, part);
        let mut y = builder.layer_norm(layer(Part::QueryKeyValue), x)?;
        y = builder.conv(layer(Part::QueryKeyValue), y, Filter::pointwise(3 * channels), LINEAR)?;
        y = builder.attention(block, attention, &[y])?;
        y = builder.conv(layer(Part::Output), y, Filter::pointwise(channels), LINEAR)?;
        x = builder.add(&format!("{block}/attended"), [y, x])?;
        y = builder.layer_norm(layer(Part::Expand), x)?;
        y = builder.conv(layer(Part::Expand), y, Filter::pointwise(4 * channels), Activation::Gelu)?;
        y = builder.conv(layer(Part::Project), y, Filter::pointwise(channels), LINEAR)?;
        x = builder.add(&format!("{block}/add"), [y, x])?;
    }
    classify(builder, x, plan)
}

/// Puts the learnt tokens before the patches, and adds the positions.
///
/// Zeros stand in for the learnt tokens, which come with the positions, so that no constant depends on the batch size.
fn embed<P: Parameters + ?Sized>(builder: &mut Builder<P>, patches: ValueId, plan: Vit) -> Step<P> {
    let Dims { h, w, c, .. } = builder.dims(patches);
    let mut embedding = builder.values(Layer::ClassToken, Parameter::Weights, &[1, 1, c])?;
    if plan.distilled {
        embedding.extend(builder.values(Layer::DistillationToken, Parameter::Weights, &[1, 1, c])?);
    }
    let learnt = embedding.len() / c;
    let [rows, columns] = builder.network.trained_resolution.map(|side| side / plan.patch);
    let positions = builder.values(Layer::Positions, Parameter::Weights, &[1, learnt + rows * columns, c])?;
    embedding.iter_mut().zip(&positions).for_each(|(token, position)| *token += position);
    let grid = ArrayView3::from_shape((rows, columns, c), &positions[learnt * c..]).expect("the shape asked for");
    embedding.extend(resampled(grid, [h, w]));

    let count = learnt + h * w;
    let tokens = builder.tokens(patches)?;
    let room = Op::Pad { before: vec![0, learnt, 0], after: vec![0; 3], value: 0.0 };
    let tokens = builder.graph.add("embedding/pad", room, &[tokens])?;
    let embedding = builder.graph.add_constant("positions", Tensor::new([1, count, c], embedding))?;
    let tokens = builder.add("embedding", [tokens, embedding])?;
    builder.image(tokens, [1, count])
}

/// `[rows, columns, channels]` at another height and width, row-major.
fn resampled(grid: ArrayView3<f32>, [height, width]: [usize; 2]) -> Vec<f32> {
    let (rows, columns, channels) = grid.dim();
    let flat: ArrayView2<f32> = grid.into_shape_with_order((rows, columns * channels)).expect("row-major");
    let tall = bicubic(rows, height).dot(&flat);
    let across = bicubic(columns, width);
    let row = |row: ndarray::ArrayView1<f32>| across.dot(&row.to_shape((columns, channels)).expect("one row"));
    tall.rows().into_iter().map(row).flat_map(|row| row.iter().copied().collect::<Vec<_>>()).collect()
}

/// The `[to, from]` matrix of PyTorch's antialiased bicubic resizing, which timm applies to positions.
fn bicubic(from: usize, to: usize) -> Array2<f32> {
    let step = from as f32 / to as f32;
    let weights = Array2::from_shape_fn((to, from), |(output, input)| {
        let distance = (input as f32 + 0.5 - (output as f32 + 0.5) * step).abs() / step.max(1.0);
        match distance {
            ..1.0 => (1.5 * distance - 2.5) * distance * distance + 1.0,
            1.0..2.0 => ((2.5 - 0.5 * distance) * distance - 4.0) * distance + 2.0,
            _ => 0.0,
        }
    });
    &weights / &weights.sum_axis(Axis(1)).insert_axis(Axis(1))
}

/// The logits, which only the learnt tokens enter.
fn classify<P: Parameters + ?Sized>(builder: &mut Builder<P>, x: ValueId, plan: Vit) -> Step<P> {
    let learnt = some_tokens(builder, "learnt", x, 0..1 + usize::from(plan.distilled))?;
    let learnt = builder.layer_norm(Layer::Classifier, learnt)?;
    if !plan.distilled {
        return builder.classifier(learnt);
    }
    let classes = builder.network.classes;
    let first = some_tokens(builder, "class", learnt, 0..1)?;
    let first = builder.classifier(first)?;
    let second = some_tokens(builder, "distillation", learnt, 1..2)?;
    let second = builder.conv(Layer::DistillationClassifier, second, Filter::pointwise(classes), LINEAR)?;
    let sum = builder.add("classifier/sum", [first, second])?;
    builder.scale_shift("classifier/mean", sum, vec![0.5; classes], vec![0.0; classes])
}

fn some_tokens<P: Parameters + ?Sized>(
    builder: &mut Builder<P>,
    name: &str,
    x: ValueId,
    range: std::ops::Range<usize>,
) -> Step<P> {
    let layout = builder.network.layout;
    let slice = Op::Slice {
        starts: layout.shape(Dims { n: 0, h: 0, w: range.start, c: 0 }),
        steps: vec![1; 4],
        shape: layout.shape(Dims { w: range.len(), ..builder.dims(x) }),
    };
    Ok(builder.graph.add(&format!("tokens/{name}"), slice, &[x])?)
}
