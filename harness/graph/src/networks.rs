//! The built-in networks. Each asks a [`Parameters`] source for its weights, layer by layer.

mod builder;
mod mobilenet;
mod resnet;
mod seeded;

use std::fmt;

pub use seeded::Seeded;

use crate::{Graph, GraphError, Layout, passes};
use builder::Builder;

/// The heights and widths that a built-in network takes.
pub const RESOLUTIONS: std::ops::RangeInclusive<usize> = 32..=4096;

const MAX_CLASSES: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Architecture {
    MobileNetV1,
    MobileNetV2,
    MobileNetV3Small,
    MobileNetV3Large,
    ResNet18,
    ResNet50,
}

impl Architecture {
    pub const ALL: [Self; 6] = [
        Self::MobileNetV1,
        Self::MobileNetV2,
        Self::MobileNetV3Small,
        Self::MobileNetV3Large,
        Self::ResNet18,
        Self::ResNet50,
    ];

    /// The name that users type.
    pub fn name(self) -> &'static str {
        match self {
            Self::MobileNetV1 => "mobilenet-v1",
            Self::MobileNetV2 => "mobilenet-v2",
            Self::MobileNetV3Small => "mobilenet-v3-small",
            Self::MobileNetV3Large => "mobilenet-v3-large",
            Self::ResNet18 => "resnet18",
            Self::ResNet50 => "resnet50",
        }
    }

    /// Keeps the weights below the size of the largest model file.
    fn max_multiplier(self) -> f64 {
        if matches!(self, Self::ResNet18 | Self::ResNet50) { 4.0 } else { 8.0 }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How the framework that trained a network pads its windows. The two differ only where the stride is 2.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PaddingStyle {
    /// TensorFlow's `SAME`.
    Same,
    /// PyTorch's half a window on every side.
    Symmetric,
}

/// A built-in network with all its settings.
#[derive(Debug, Clone, PartialEq)]
pub struct Network {
    pub architecture: Architecture,
    /// Scales the channel counts. MobileNet v1 truncates them; the others round to a multiple of 8. None is below 8.
    pub multiplier: f64,
    /// The height and width of the input.
    pub resolution: [usize; 2],
    pub layout: Layout,
    pub batch: usize,
    /// The width of the output, with the background class if there is one.
    pub classes: usize,
    pub padding: PaddingStyle,
    /// Added to the variance in batch norm.
    pub epsilon: f32,
    /// Whether the output is probabilities rather than logits.
    pub softmax: bool,
}

impl Network {
    /// The published network at multiplier 1 and 224 pixels, NHWC and batch 1, ending in a softmax.
    ///
    /// MobileNet v1 and v2 are TensorFlow's, with a background class; the others are timm's.
    pub fn new(architecture: Architecture) -> Self {
        let (classes, padding, epsilon) = match architecture {
            Architecture::MobileNetV1 | Architecture::MobileNetV2 => (1001, PaddingStyle::Same, 1e-3),
            _ => (1000, PaddingStyle::Symmetric, 1e-5),
        };
        let layout = Layout::Nhwc;
        Self {
            architecture,
            multiplier: 1.0,
            resolution: [224; 2],
            layout,
            batch: 1,
            classes,
            padding,
            epsilon,
            softmax: true,
        }
    }

    /// The optimized graph, from the `f32` image `input` to `[batch, classes]` `scores` or `logits`.
    pub fn build<P: Parameters + ?Sized>(&self, parameters: &mut P) -> Result<Graph, P::Error> {
        Ok(passes::optimize(&self.build_unoptimized(parameters)?)?)
    }

    /// The graph before any pass, with each batch norm and activation as a node of its own.
    pub fn build_unoptimized<P: Parameters + ?Sized>(&self, parameters: &mut P) -> Result<Graph, P::Error> {
        self.check()?;
        let mut builder = Builder::new(self, parameters);
        let image = builder.input()?;
        let features = match self.architecture {
            Architecture::MobileNetV1 => mobilenet::v1(&mut builder, image),
            Architecture::MobileNetV2 => mobilenet::v2(&mut builder, image),
            Architecture::MobileNetV3Small => mobilenet::v3(&mut builder, image, &mobilenet::V3_SMALL),
            Architecture::MobileNetV3Large => mobilenet::v3(&mut builder, image, &mobilenet::V3_LARGE),
            Architecture::ResNet18 => resnet::resnet(&mut builder, image, [2, 2, 2, 2], resnet::basic),
            Architecture::ResNet50 => resnet::resnet(&mut builder, image, [3, 4, 6, 3], resnet::bottleneck),
        }?;
        builder.classify(features)
    }

    /// The network with [`Seeded`] weights.
    pub fn seeded(&self) -> Result<Graph, GraphError> {
        self.build(&mut Seeded::new(self.architecture))
    }

    /// Refuses settings that are out of range, as [`Network::build`] does before it asks for any weights.
    pub fn check(&self) -> Result<(), GraphError> {
        let (Self { multiplier, resolution, classes, epsilon, .. }, widest) =
            (self, self.architecture.max_multiplier());
        let reason = if !(*multiplier > 0.0 && *multiplier <= widest) {
            format!("the multiplier must be above 0 and at most {widest}, not {multiplier}")
        } else if let Some(side) = resolution.iter().find(|side| !RESOLUTIONS.contains(side)) {
            format!("the resolution must be from {} to {}, not {side}", RESOLUTIONS.start(), RESOLUTIONS.end())
        } else if !(1..=MAX_CLASSES).contains(classes) {
            format!("there must be from 1 to {MAX_CLASSES} classes, not {classes}")
        } else if !(epsilon.is_finite() && *epsilon >= 0.0) {
            format!("the batch-norm epsilon must be zero or more, not {epsilon}")
        } else if self.batch == 0 {
            "the batch size must be at least 1".to_owned()
        } else {
            return Ok(());
        };
        Err(GraphError::invalid(self.architecture.name(), reason))
    }
}

/// Where a block stands. All three count from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block {
    /// Among all blocks. MobileNet v1 has 13; block 0 of v2 and v3 is the one without an expansion.
    pub index: usize,
    /// As timm numbers them: `blocks.{stage}.{repeat}`, and `layer{stage + 1}.{repeat}` in a ResNet.
    pub stage: usize,
    pub repeat: usize,
}

/// One convolution of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    /// The 1x1 that opens an inverted residual.
    Expand,
    Depthwise,
    /// The two layers of squeeze-and-excite, which have a bias and no batch norm.
    Squeeze,
    Excite,
    /// The 1x1 that ends a block of MobileNet v1.
    Pointwise,
    /// The 1x1 without an activation that ends a block of MobileNet v2 or v3.
    Project,
    /// A ResNet block's convolution, from 0.
    Conv(usize),
    /// The 1x1 on a ResNet block's shortcut.
    Shortcut,
}

/// One convolution or fully connected layer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layer {
    Stem,
    Block(Block, Part),
    /// The 1x1 before the pooling in MobileNet v2 and v3.
    Last,
    /// The layer between MobileNet v3's pooling and its classifier, with a bias and no batch norm.
    Hidden,
    /// It has a bias and no batch norm.
    Classifier,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Block(block, Part::Conv(index)) => write!(f, "block{}/conv{}", block.index + 1, index + 1),
            Self::Block(block, part) => write!(f, "block{}/{}", block.index + 1, format!("{part:?}").to_lowercase()),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// One array of a layer. A layer has weights, and either a bias or the four terms of a batch norm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Parameter {
    Weights,
    Bias,
    Gamma,
    Beta,
    Mean,
    Variance,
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
