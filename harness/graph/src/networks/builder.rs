//! The layers that the networks are made of.

use std::sync::Arc;

use super::{Block, Family, Layer, Network, PaddingStyle, Parameter, Parameters, Part};
use crate::{
    Activation, Attention, BinaryKind, Conv, DType, Dims, Graph, GraphError, Layout, Norm, Op, Padding, Pool, PoolKind,
    Rounding, Tensor, TensorType, ValueId, Window,
};

pub type Step<P> = Result<ValueId, <P as Parameters>::Error>;

/// The output channels, window size and stride of a convolution.
#[derive(Clone, Copy)]
pub struct Filter {
    pub channels: usize,
    pub size: usize,
    pub stride: usize,
}

impl Filter {
    pub fn pointwise(channels: usize) -> Self {
        Self { channels, size: 1, stride: 1 }
    }

    /// Reads each square of that side once.
    pub fn patches(channels: usize, side: usize) -> Self {
        Self { channels, size: side, stride: side }
    }
}

/// What is added to the sums of a convolution.
#[derive(PartialEq)]
enum Offset {
    Bias,
    BatchNorm,
    Nothing,
}

impl Offset {
    fn of(family: Family, layer: Layer) -> Self {
        match (family, layer) {
            (Family::ConvNext | Family::Vit, _) | (Family::MobileNet, Layer::Hidden) => Self::Bias,
            (_, Layer::Classifier | Layer::Block(_, Part::Squeeze | Part::Excite)) => Self::Bias,
            (_, Layer::Block(_, Part::Query | Part::Key | Part::Value | Part::Output)) => Self::Nothing,
            _ => Self::BatchNorm,
        }
    }
}

/// The nearest multiple of 8 that is at least 8.
pub fn nearest_channels(channels: f64) -> usize {
    ((channels + 4.0) as usize / 8 * 8).max(8)
}

/// The nearest multiple of 8 that is at least 8 and at least 90% of `channels`.
pub fn round_channels(channels: f64) -> usize {
    let nearest = nearest_channels(channels);
    if (nearest as f64) < 0.9 * channels { nearest + 8 } else { nearest }
}

pub struct Builder<'a, P: ?Sized> {
    pub network: &'a Network,
    parameters: &'a mut P,
    pub graph: Graph,
    blocks: usize,
}

impl<'a, P: Parameters + ?Sized> Builder<'a, P> {
    pub fn new(network: &'a Network, parameters: &'a mut P) -> Self {
        Self { network, parameters, graph: Graph::default(), blocks: 0 }
    }

    pub fn input(&mut self) -> Step<P> {
        let Network { batch, resolution: [h, w], layout, .. } = *self.network;
        let shape = layout.shape(Dims { n: batch, h, w, c: 3 });
        Ok(self.graph.add_input("input", TensorType::new(shape, DType::F32))?)
    }

    pub fn dims(&self, x: ValueId) -> Dims {
        self.network.layout.dims(&self.graph.ty(x).shape).expect("an image")
    }

    /// `channels` under the network's multiplier.
    pub fn scaled(&self, channels: usize) -> usize {
        round_channels(channels as f64 * self.network.multiplier)
    }

    pub fn next_block(&mut self, stage: usize, repeat: usize) -> Block {
        self.blocks += 1;
        Block { index: self.blocks - 1, stage, repeat }
    }

    /// A convolution, its bias or batch norm, and an activation.
    pub fn conv(&mut self, layer: Layer, x: ValueId, filter: Filter, activation: Activation) -> Step<P> {
        let (Filter { channels, size, .. }, inputs) = (filter, self.dims(x).c);
        let groups = if layer.is_depthwise() { inputs } else { 1 };
        let shape = [channels, inputs / groups, size, size];
        let weights = Tensor::new(shape, self.values(layer, Parameter::Weights, &shape)?);
        let weights = match size {
            1 => weights.reshaped([channels, 1, 1, inputs / groups]),
            _ => weights.transposed(&[0, 2, 3, 1]),
        };
        let offset = Offset::of(self.network.architecture.family(), layer);
        let bias = match offset {
            Offset::Bias => self.values(layer, Parameter::Bias, &[channels])?,
            _ => vec![0.0; channels],
        };
        let conv = Conv {
            weights: Arc::new(weights),
            bias: Arc::new(Tensor::new([channels], bias)),
            window: self.window(x, size, filter.stride),
            groups,
            layout: self.network.layout,
            activation: Activation::Identity,
            rounding: Rounding::Double,
        };
        let mut y = self.graph.add(&layer.to_string(), Op::Conv(conv), &[x])?;
        if offset == Offset::BatchNorm {
            y = self.batch_norm(layer, y)?;
        }
        Ok(self.graph.add(&format!("{layer}/activation"), Op::Unary(activation), &[y])?)
    }

    pub fn binary(&mut self, block: Block, kind: BinaryKind, inputs: [ValueId; 2], activation: Activation) -> Step<P> {
        let op = Op::Binary { kind, activation, rounding: Rounding::Double };
        Ok(self.graph.add(&format!("{block}/{}", op.name().to_lowercase()), op, &inputs)?)
    }

    pub fn add(&mut self, name: &str, inputs: [ValueId; 2]) -> Step<P> {
        let op = Op::Binary { kind: BinaryKind::Add, activation: Activation::Identity, rounding: Rounding::Double };
        Ok(self.graph.add(name, op, &inputs)?)
    }

    /// Normalises the channels of each pixel.
    pub fn layer_norm(&mut self, layer: Layer, x: ValueId) -> Step<P> {
        let channels = [self.dims(x).c];
        let norm = Norm {
            axis: self.network.layout.channel_axis(),
            scale: self.values(layer, Parameter::Gamma, &channels)?,
            shift: self.values(layer, Parameter::Beta, &channels)?,
            epsilon: self.network.epsilon,
        };
        Ok(self.graph.add(&format!("{layer}/norm"), Op::LayerNorm(norm), &[x])?)
    }

    pub fn layer_scale(&mut self, layer: Layer, x: ValueId) -> Step<P> {
        let scale = self.values(layer, Parameter::Scale, &[self.dims(x).c])?;
        let shift = vec![0.0; scale.len()];
        self.scale_shift(&format!("{layer}/scale"), x, scale, shift)
    }

    pub fn scale_shift(&mut self, name: &str, x: ValueId, scale: Vec<f32>, shift: Vec<f32>) -> Step<P> {
        Ok(self.graph.add(name, Op::ScaleShift { axis: self.network.layout.channel_axis(), scale, shift }, &[x])?)
    }

    /// Attention among pixels. The operands are images: query, key and value, or one that holds all three.
    pub fn attention(&mut self, block: Block, attention: Attention, operands: &[ValueId]) -> Step<P> {
        let name = format!("{block}/attention");
        let tokens = operands.iter().map(|&x| self.tokens(x)).collect::<Result<Vec<_>, _>>()?;
        let inputs: Vec<_> = tokens.into_iter().cycle().take(3).collect();
        let y = self.graph.add(&name, Op::Attention(attention), &inputs)?;
        let Dims { h, w, .. } = self.dims(operands[0]);
        self.image(y, [h, w])
    }

    /// An image as `[batch, pixels, channels]`.
    pub fn tokens(&mut self, x: ValueId) -> Step<P> {
        let Dims { n, h, w, c } = self.dims(x);
        let x = self.transposed(x, self.network.layout, Layout::Nhwc)?;
        let name = format!("{}/tokens", self.graph.value(x).name);
        Ok(self.graph.add(&name, Op::Reshape { shape: vec![n, h * w, c] }, &[x])?)
    }

    /// The reverse of [`Builder::tokens`].
    pub fn image(&mut self, tokens: ValueId, [h, w]: [usize; 2]) -> Step<P> {
        let value = self.graph.value(tokens);
        let name = format!("{}/image", value.name);
        let shape = vec![self.network.batch, h, w, value.ty.shape[2]];
        let x = self.graph.add(&name, Op::Reshape { shape }, &[tokens])?;
        self.transposed(x, Layout::Nhwc, self.network.layout)
    }

    pub fn max_pool(&mut self, x: ValueId, size: usize, stride: usize) -> Step<P> {
        self.pool("stem/pool", x, PoolKind::Max, self.window(x, size, stride))
    }

    pub fn global_average(&mut self, name: &str, x: ValueId) -> Step<P> {
        self.global_pool(name, x, PoolKind::Average)
    }

    pub fn global_pool(&mut self, name: &str, x: ValueId, kind: PoolKind) -> Step<P> {
        let Dims { h, w, .. } = self.dims(x);
        self.pool(name, x, kind, Window::new([h, w], [1, 1]))
    }

    /// The logits of pooled features, as an image of one pixel.
    pub fn classifier(&mut self, features: ValueId) -> Step<P> {
        self.conv(Layer::Classifier, features, Filter::pointwise(self.network.classes), Activation::Identity)
    }

    pub fn finish(mut self, logits: ValueId) -> Result<Graph, P::Error> {
        let Network { batch, classes, softmax, .. } = *self.network;
        let mut y = self.graph.add("logits", Op::Reshape { shape: vec![batch, classes] }, &[logits])?;
        if softmax {
            y = self.graph.add("scores", Op::Softmax { axis: 1, beta: 1.0 }, &[y])?;
        }
        self.graph.add_output(y);
        Ok(self.graph)
    }

    fn transposed(&mut self, x: ValueId, from: Layout, to: Layout) -> Step<P> {
        if from == to {
            return Ok(x);
        }
        let name = format!("{}/transposed", self.graph.value(x).name);
        Ok(self.graph.add(&name, Op::Transpose { perm: from.permutation_to(to).to_vec() }, &[x])?)
    }

    fn pool(&mut self, name: &str, x: ValueId, kind: PoolKind, window: Window) -> Step<P> {
        let layout = self.network.layout;
        let pool = Pool { kind, window, layout, activation: Activation::Identity, rounding: Rounding::Double };
        Ok(self.graph.add(name, Op::Pool(pool), &[x])?)
    }

    fn window(&self, x: ValueId, size: usize, stride: usize) -> Window {
        let (window, Dims { h, w, .. }) = (Window::new([size; 2], [stride; 2]), self.dims(x));
        match self.network.padding {
            _ if size == stride => window,
            PaddingStyle::Same => window.padded(Padding::SameUpper, [h, w]),
            PaddingStyle::Symmetric => Window { pad_before: [size / 2; 2], pad_after: [size / 2; 2], ..window },
        }
    }

    pub fn batch_norm(&mut self, layer: Layer, x: ValueId) -> Step<P> {
        let channels = self.dims(x).c;
        let mut term = |parameter| self.values(layer, parameter, &[channels]);
        let (gamma, beta) = (term(Parameter::Gamma)?, term(Parameter::Beta)?);
        let (mean, variance) = (term(Parameter::Mean)?, term(Parameter::Variance)?);
        let scale: Vec<f32> = (0..channels).map(|c| gamma[c] / (variance[c] + self.network.epsilon).sqrt()).collect();
        if let Some(channel) = scale.iter().position(|scale| !scale.is_finite()) {
            let reason = format!("channel {channel} of its batch norm has variance {}", variance[channel]);
            return Err(GraphError::invalid(layer.to_string(), reason).into());
        }
        let shift = (0..channels).map(|c| beta[c] - mean[c] * scale[c]).collect();
        self.scale_shift(&format!("{layer}/norm"), x, scale, shift)
    }

    pub fn values(&mut self, layer: Layer, parameter: Parameter, shape: &[usize]) -> Result<Vec<f32>, P::Error> {
        let values = self.parameters.get(layer, parameter, shape)?;
        let reason = if values.len() != shape.iter().product::<usize>() {
            format!("{} values do not fill shape {shape:?}", values.len())
        } else if let Some(value) = values.iter().find(|value| !value.is_finite()) {
            format!("one of the values is {value}")
        } else {
            return Ok(values);
        };
        Err(GraphError::invalid(format!("{layer} ({parameter:?})"), reason).into())
    }
}
