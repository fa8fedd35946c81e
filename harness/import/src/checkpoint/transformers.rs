//! Checkpoints as transformers' `save_pretrained` writes them.

use icbench_graph::networks::{Architecture, Block, Layer, Network, PaddingStyle, Parameter, Part};

use super::{Config, torch_name};
use crate::{ImportError, stated};

pub fn network(config: &Config) -> Result<Network, ImportError> {
    let mut network = match config.get::<String>("model_type")?.unwrap_or_default().as_str() {
        "mobilenet_v1" => mobilenet(config, Architecture::MobileNetV1)?,
        "mobilenet_v2" => mobilenet(config, Architecture::MobileNetV2)?,
        "resnet" => resnet(config)?,
        other => {
            let supported = "mobilenet_v1, mobilenet_v2 and resnet";
            return Err(
                config.refusal(format!("transformers' {other:?} is not a built-in network: those are {supported}"))
            );
        }
    };
    config.require("num_channels", 3)?;
    // transformers leaves the labels out when there are its default two.
    network.classes = stated::transformers::classes(config)?.unwrap_or(2);
    Ok(network)
}

/// Settings that change the shapes of weights need no check here.
fn mobilenet(config: &Config, architecture: Architecture) -> Result<Network, ImportError> {
    config.require("hidden_act", "relu6")?;
    config.require("output_stride", 32)?;
    Ok(Network {
        multiplier: config.get("depth_multiplier")?.unwrap_or(1.0),
        epsilon: config.get("layer_norm_eps")?.unwrap_or(1e-3),
        padding: if config.get("tf_padding")?.unwrap_or(true) { PaddingStyle::Same } else { PaddingStyle::Symmetric },
        ..Network::new(architecture)
    })
}

fn resnet(config: &Config) -> Result<Network, ImportError> {
    let is_basic = config.get::<String>("layer_type")?.is_some_and(|kind| kind == "basic");
    config.require("depths", if is_basic { [2, 2, 2, 2] } else { [3, 4, 6, 3] })?;
    config.require("hidden_act", "relu")?;
    config.require("downsample_in_first_stage", false)?;
    config.require("downsample_in_bottleneck", false)?;
    Ok(Network::new(if is_basic { Architecture::ResNet18 } else { Architecture::ResNet50 }))
}

pub fn name(network: &Network, layer: Layer, parameter: Parameter) -> String {
    use Architecture::{MobileNetV1, MobileNetV2};
    let module = match (network.architecture, layer) {
        (MobileNetV1 | MobileNetV2, Layer::Classifier) => return torch_name("classifier", "", parameter),
        (_, Layer::Classifier) => return torch_name("classifier.1", "", parameter),
        (MobileNetV1, Layer::Block(block, part)) => {
            format!("mobilenet_v1.layer.{}", 2 * block.index + usize::from(part == Part::Pointwise))
        }
        (MobileNetV1, _) => "mobilenet_v1.conv_stem".into(),
        (MobileNetV2, Layer::Block(block, part)) => {
            let unit = match part {
                Part::Expand => "expand_1x1",
                Part::Depthwise => "conv_3x3",
                _ => "reduce_1x1",
            };
            match block.index.checked_sub(1) {
                Some(index) => format!("mobilenet_v2.layer.{index}.{unit}"),
                None => format!("mobilenet_v2.conv_stem.{unit}"),
            }
        }
        (MobileNetV2, Layer::Stem) => "mobilenet_v2.conv_stem.first_conv".into(),
        (MobileNetV2, _) => "mobilenet_v2.conv_1x1".into(),
        (_, Layer::Block(Block { stage, repeat, .. }, part)) => match part {
            Part::Conv(number) => format!("resnet.encoder.stages.{stage}.layers.{repeat}.layer.{number}"),
            _ => format!("resnet.encoder.stages.{stage}.layers.{repeat}.shortcut"),
        },
        _ => "resnet.embedder.embedder".into(),
    };
    format!("{module}.{}", torch_name("convolution", "normalization", parameter))
}
