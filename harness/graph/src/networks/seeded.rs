//! Weights made from a seed.

use super::{Architecture, Family, Layer, Parameter, Parameters, Part};
use crate::GraphError;

/// Weights that give a true time and a checkable answer, but no accuracy. They are the same on every machine.
///
/// Each layer is scaled to keep its activations at one size, so that none becomes subnormal or is always clamped, and the
/// output depends on the input.
#[derive(Debug, Clone)]
pub struct Seeded {
    state: u64,
    architecture: Architecture,
    /// The size of the activations.
    level: f32,
}

impl Seeded {
    pub fn new(architecture: Architecture) -> Self {
        // Hard-swish and SiLU halve small values, so they would fade from layer to layer. On large ones they act as
        // rectifiers. In the deeper networks, the shortcuts make up for part of that.
        let level = match architecture {
            Architecture::MobileNetV3Small | Architecture::MobileNetV3Large => 8.0,
            Architecture::EfficientNetV2M | Architecture::EfficientNetV2L => 2.0,
            Architecture::EfficientNetV2S | Architecture::EfficientNetV2RwT | Architecture::EfficientNetV2RwS => 4.0,
            _ if architecture.has_silu() => 8.0,
            _ => 1.0,
        };
        Self { state: 1, architecture, level }
    }

    /// Uniform in `centre ± radius`. The generator (SplitMix64) is written out so that the weights never change.
    fn uniform(&mut self, count: usize, centre: f32, radius: f32) -> Vec<f32> {
        let mut next = || {
            self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let bits = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            (bits >> 32) as i32 as f32 / 2_147_483_648.0
        };
        (0..count).map(|_| centre + radius * next()).collect()
    }

    fn weights(&mut self, layer: Layer, count: usize, fan_in: usize) -> Vec<f32> {
        // The mean square of the output over that of the input. A rectifier halves it again.
        let gain = match layer {
            _ if layer.is_depthwise() => return self.depthwise(count, fan_in),
            Layer::Block(block, part) if self.is_damped(part) => self.branch_gain(block.repeat),
            Layer::Block(_, Part::Shortcut | Part::Downsample | Part::Value | Part::QueryKeyValue) => 1.0,
            Layer::Block(_, Part::Excite | Part::Query | Part::Key) => 1.0 / self.level / self.level,
            Layer::Stem => 4.0 * self.level * self.level,
            Layer::Classifier | Layer::DistillationClassifier => 4.0 / self.level / self.level,
            _ => 2.0,
        };
        self.uniform(count, 0.0, (3.0 * gain / fan_in as f32).sqrt())
    }

    /// Whether `part` is damped, because a shortcut may be added after it.
    fn is_damped(&self, part: Part) -> bool {
        match part {
            Part::Plain => self.architecture.family() == Family::EfficientNet,
            Part::Conv(1) => !matches!(self.architecture, Architecture::ResNet101 | Architecture::ResNet152),
            _ => matches!(part, Part::Project | Part::FusedProject | Part::Output | Part::Conv(2)),
        }
    }

    /// The gain at the end of a stage's block `repeat`. Shortcuts add up, so in long stages it falls block by block.
    fn branch_gain(&self, repeat: usize) -> f32 {
        match (self.architecture.family(), self.architecture) {
            (Family::ConvNext | Family::Vit, _) => 0.25,
            _ if repeat == 0 => 1.0,
            (Family::MobileNet, _) | (_, Architecture::ResNet18 | Architecture::ResNet50) => 0.25,
            _ => 0.25 / repeat as f32,
        }
    }

    /// Mostly the centre tap. With random signs, half of the channels would be negative everywhere, and die.
    fn depthwise(&mut self, count: usize, taps: usize) -> Vec<f32> {
        let mut weights = self.uniform(count, 0.0, 0.5 / (taps as f32).sqrt());
        for filter in weights.chunks_mut(taps) {
            filter[taps / 2] += 1.0 - filter.iter().sum::<f32>();
        }
        weights
    }
}

impl Parameters for Seeded {
    type Error = GraphError;

    fn get(&mut self, layer: Layer, parameter: Parameter, shape: &[usize]) -> Result<Vec<f32>, GraphError> {
        let count = shape.iter().product();
        Ok(match (parameter, layer) {
            (_, Layer::ClassToken | Layer::DistillationToken | Layer::Positions) => self.uniform(count, 0.0, 0.5),
            (Parameter::Weights, _) => self.weights(layer, count, count / shape[0]),
            (Parameter::Bias, Layer::Block(_, Part::Excite)) => self.uniform(count, 2.0, 0.5),
            (Parameter::Bias | Parameter::Beta | Parameter::Mean, _) => self.uniform(count, 0.0, 0.05),
            (Parameter::Gamma | Parameter::Variance | Parameter::Scale, _) => self.uniform(count, 1.0, 0.1),
        })
    }
}
