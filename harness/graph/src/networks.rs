//! The built-in networks. Each asks a [`Parameters`] source for its weights, layer by layer.

mod architecture;
mod blocks;
mod builder;
mod convnext;
mod efficientnet;
mod mobilenet;
mod mobilenet_v4;
mod parameters;
mod resnet;
mod seeded;
mod vit;

pub use architecture::{Architecture, Family};
pub use parameters::{Block, Layer, Parameter, Parameters, Part};
pub use seeded::Seeded;
pub use vit::Vit;

use crate::{Graph, GraphError, Layout, passes};
use architecture::Plan;
use builder::Builder;

/// The heights and widths that a built-in network takes.
pub const RESOLUTIONS: std::ops::RangeInclusive<usize> = 32..=4096;

const MAX_CLASSES: usize = 100_000;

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
    /// Scales the channel counts. MobileNet v1 truncates them, a ViT rounds them to whole heads, and the others round
    /// to a multiple of 8. None is below 8.
    pub multiplier: f64,
    /// The height and width of the input.
    pub resolution: [usize; 2],
    /// The height and width that a ViT's position embedding is stored for. It is resampled for any other.
    pub trained_resolution: [usize; 2],
    pub layout: Layout,
    pub batch: usize,
    /// The width of the output, with the background class if there is one.
    pub classes: usize,
    pub padding: PaddingStyle,
    /// Added to the variance in batch norm and layer norm.
    pub epsilon: f32,
    /// Whether the output is probabilities rather than logits.
    pub softmax: bool,
}

impl Network {
    /// The published network at multiplier 1 and its usual resolution, NHWC and batch 1, ending in a softmax.
    ///
    /// MobileNet v1 and v2 are TensorFlow's, with a background class; the others are timm's.
    pub fn new(architecture: Architecture) -> Self {
        let has_background = matches!(architecture, Architecture::MobileNetV1 | Architecture::MobileNetV2);
        let classes = 1000 + usize::from(has_background);
        let (padding, epsilon) = match architecture.family() {
            _ if architecture.follows_tensorflow() => (PaddingStyle::Same, 1e-3),
            Family::ConvNext | Family::Vit => (PaddingStyle::Symmetric, 1e-6),
            _ => (PaddingStyle::Symmetric, 1e-5),
        };
        let layout = Layout::Nhwc;
        Self {
            architecture,
            multiplier: 1.0,
            resolution: [architecture.resolution(); 2],
            trained_resolution: [architecture.resolution(); 2],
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
        let logits = match self.architecture.plan() {
            Plan::MobileNetV1 => mobilenet::v1(&mut builder, image),
            Plan::MobileNetV2 => mobilenet::v2(&mut builder, image),
            Plan::MobileNetV3(plan) => mobilenet::v3(&mut builder, image, plan),
            Plan::MobileNetV4(plan) => mobilenet_v4::build(&mut builder, image, plan),
            Plan::EfficientNet(plan) => efficientnet::build(&mut builder, image, plan),
            Plan::ResNet(plan) => resnet::build(&mut builder, image, plan),
            Plan::ConvNext(plan) => convnext::build(&mut builder, image, plan),
            Plan::Vit(plan) => vit::build(&mut builder, image, plan),
        }?;
        builder.finish(logits)
    }

    /// The network with [`Seeded`] weights.
    pub fn seeded(&self) -> Result<Graph, GraphError> {
        self.build(&mut Seeded::new(self.architecture))
    }

    /// Refuses settings that are out of range, as [`Network::build`] does before it asks for any weights.
    pub fn check(&self) -> Result<(), GraphError> {
        let Self { multiplier, classes, epsilon, .. } = self;
        let widest = self.architecture.max_multiplier();
        let mut sides = self.resolution.iter().chain(&self.trained_resolution);
        let reason = if !(*multiplier > 0.0 && *multiplier <= widest) {
            format!("the multiplier must be above 0 and at most {widest}, not {multiplier}")
        } else if let Some(side) = sides.find(|side| !RESOLUTIONS.contains(side)) {
            format!("the resolution must be from {} to {}, not {side}", RESOLUTIONS.start(), RESOLUTIONS.end())
        } else if !(1..=MAX_CLASSES).contains(classes) {
            format!("there must be from 1 to {MAX_CLASSES} classes, not {classes}")
        } else if !(epsilon.is_finite() && *epsilon >= 0.0) {
            format!("the epsilon of the norms must be zero or more, not {epsilon}")
        } else if self.batch == 0 {
            "the batch size must be at least 1".to_owned()
        } else {
            return Ok(());
        };
        Err(GraphError::invalid(self.architecture.name(), reason))
    }
}
