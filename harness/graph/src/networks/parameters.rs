//! How a network names its weights to their source.

use std::fmt;

use crate::GraphError;

/// Where a block stands. All three count from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block {
    /// Among all blocks. MobileNet v1 has 13; block 0 of v2 and v3 is the one without an expansion.
    pub index: usize,
    /// As timm numbers them: `blocks.{stage}.{repeat}`, and `layer{stage + 1}.{repeat}` in a ResNet.
    pub stage: usize,
    pub repeat: usize,
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "block{}", self.index + 1)
    }
}

/// One layer of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    /// The 1x1 that widens an inverted residual or a perceptron. In a ViT, a layer norm comes before it.
    Expand,
    /// In a ConvNeXt, a layer norm follows it.
    Depthwise,
    /// The depthwise convolution before the expansion in MobileNetV4.
    StartDepthwise,
    /// The 3x3 that stands for an expansion and a depthwise convolution, and the 1x1 after it.
    Fused,
    FusedProject,
    /// A block's only convolution.
    Plain,
    /// The two layers of squeeze-and-excite, which have a bias and no batch norm.
    Squeeze,
    Excite,
    /// The 1x1 that ends a block of MobileNet v1.
    Pointwise,
    /// The 1x1 without an activation that ends an inverted residual or a perceptron.
    Project,
    /// A ResNet block's convolution, from 0.
    Conv(usize),
    /// The 1x1 on a ResNet block's shortcut.
    Shortcut,
    /// The layer norm and the 2x2 that open a stage of a ConvNeXt.
    Downsample,
    /// ConvNeXt V2's global response norm, which has only a gamma and a beta.
    ResponseNorm,
    /// A ViT's layer norm, and the layer that gives queries, keys and values side by side.
    QueryKeyValue,
    /// The layers of MobileNetV4's attention, without biases. The query's batch norm comes before all three.
    Query,
    Key,
    Value,
    /// The convolutions that shrink the image for the keys and for the values.
    KeyDepthwise,
    ValueDepthwise,
    /// The layer after attention.
    Output,
}

/// One convolution or fully connected layer with its norm, or one embedding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layer {
    /// In a ConvNeXt, a layer norm follows it.
    Stem,
    /// The tokens that a ViT puts before the patches, as weights of `[1, 1, channels]`.
    ClassToken,
    DistillationToken,
    /// What a ViT adds to its tokens, as weights of `[1, tokens, channels]`.
    Positions,
    Block(Block, Part),
    /// The 1x1 before the pooling in an EfficientNet, and in MobileNets from v2 on.
    Last,
    /// The layer between the pooling and the classifier in MobileNet v3, where it has a bias, and V4.
    Hidden,
    /// It has a bias. In a ConvNeXt or a ViT, a layer norm comes before it.
    Classifier,
    /// A distilled DeiT's second classifier.
    DistillationClassifier,
}

impl Layer {
    pub(super) fn is_depthwise(self) -> bool {
        use Part::{Depthwise, KeyDepthwise, StartDepthwise, ValueDepthwise};
        matches!(self, Self::Block(_, Depthwise | StartDepthwise | KeyDepthwise | ValueDepthwise))
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Block(block, Part::Conv(index)) => write!(f, "{block}/conv{}", index + 1),
            Self::Block(block, part) => write!(f, "{block}/{}", format!("{part:?}").to_lowercase()),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// One array of a layer. A batch norm has four terms, and a layer norm has the first two of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Parameter {
    Weights,
    Bias,
    Gamma,
    Beta,
    Mean,
    Variance,
    /// The layer scale: a factor for each output channel.
    Scale,
}

/// A source of weights.
pub trait Parameters {
    type Error: From<GraphError>;

    /// The values of one array, row-major, which must have `shape`. Each array is asked for once.
    ///
    /// Weights are `[output channels, input channels / groups, rows, columns]`, as PyTorch stores them, also for the
    /// classifier. Everything else is `[output channels]`.
    fn get(&mut self, layer: Layer, parameter: Parameter, shape: &[usize]) -> Result<Vec<f32>, Self::Error>;
}
