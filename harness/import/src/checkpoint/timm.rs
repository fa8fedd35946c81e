//! Checkpoints as timm's `save_for_hf` writes them.

use std::collections::BTreeMap;

use icbench_graph::networks::{Architecture, Block, Layer, Network, PaddingStyle, Parameter, Part};
use serde::de::IgnoredAny;

use super::{Config, torch_name};
use crate::{ImportError, stated};

const SUPPORTED: &str =
    "mobilenetv2_NNN, [tf_]mobilenetv3_small_NNN, [tf_]mobilenetv3_large_NNN, resnet18 and resnet50";

/// Arguments of `create_model` that are checked below or only matter in training.
const HARMLESS_ARGUMENTS: [&str; 5] = ["num_classes", "in_chans", "global_pool", "drop_rate", "drop_path_rate"];

pub fn network(config: &Config) -> Result<Network, ImportError> {
    let name: String =
        config.get("architecture")?.ok_or_else(|| config.refusal("it names no architecture or model_type"))?;
    let unknown = || config.refusal(format!("timm's {name:?} is not a built-in network: those are {SUPPORTED}"));
    let mut network = named(&name).ok_or_else(unknown)?;
    let arguments: BTreeMap<String, IgnoredAny> = config.get("model_args")?.unwrap_or_default();
    if let Some(argument) = arguments.keys().find(|key| !HARMLESS_ARGUMENTS.contains(&key.as_str())) {
        return Err(config.refusal(format!("the model argument {argument:?} is not supported")));
    }
    config.require("global_pool", "avg")?;
    config.require("model_args.global_pool", "avg")?;
    network.classes = stated::timm::classes(config)?.unwrap_or(1000);
    match config.first::<[usize; 3]>(&["pretrained_cfg.input_size", "input_size"])? {
        Some(size @ [channels, height, width]) if channels != 3 || height != width => {
            Err(config.refusal(format!("the input size {size:?} is not that of a square RGB image")))
        }
        _ => Ok(network),
    }
}

fn named(name: &str) -> Option<Network> {
    let (name, padding, epsilon) = match name.strip_prefix("tf_") {
        Some(name) => (name, PaddingStyle::Same, 1e-3),
        None => (name, PaddingStyle::Symmetric, 1e-5),
    };
    let (family, percent) = name.rsplit_once('_').unwrap_or((name, "100"));
    let architecture = match family {
        "mobilenetv2" => Architecture::MobileNetV2,
        "mobilenetv3_small" => Architecture::MobileNetV3Small,
        "mobilenetv3_large" => Architecture::MobileNetV3Large,
        "resnet18" => Architecture::ResNet18,
        "resnet50" => Architecture::ResNet50,
        _ => return None,
    };
    let multiplier = f64::from(percent.parse::<u16>().ok()?) / 100.0;
    Some(Network { multiplier, padding, epsilon, ..Network::new(architecture) })
}

pub fn name(network: &Network, layer: Layer, parameter: Parameter) -> String {
    use Architecture::{MobileNetV2, MobileNetV3Small, ResNet18, ResNet50};
    let (conv, norm) = match (layer, network.architecture) {
        (Layer::Block(block, part), _) => return block_name(block, part, parameter),
        (Layer::Stem, ResNet18 | ResNet50) => ("conv1", "bn1"),
        (Layer::Stem, _) => ("conv_stem", "bn1"),
        (Layer::Last, MobileNetV2) | (Layer::Hidden, _) => ("conv_head", "bn2"),
        (Layer::Last, MobileNetV3Small) => ("blocks.5.0.conv", "blocks.5.0.bn1"),
        (Layer::Last, _) => ("blocks.6.0.conv", "blocks.6.0.bn1"),
        (Layer::Classifier, ResNet18 | ResNet50) => ("fc", ""),
        (Layer::Classifier, _) => ("classifier", ""),
    };
    torch_name(conv, norm, parameter)
}

fn block_name(Block { index, stage, repeat }: Block, part: Part, parameter: Parameter) -> String {
    let (residual, inverted) = (format!("layer{}.{repeat}", stage + 1), format!("blocks.{stage}.{repeat}"));
    let within = |block: &str, conv: &str, norm: &str| format!("{block}.{}", torch_name(conv, norm, parameter));
    match part {
        Part::Conv(number) => within(&residual, &format!("conv{}", number + 1), &format!("bn{}", number + 1)),
        Part::Shortcut => within(&residual, "downsample.0", "downsample.1"),
        // The first block has no expansion, so its modules are numbered from the depthwise one.
        Part::Depthwise if index == 0 => within(&inverted, "conv_dw", "bn1"),
        Part::Project | Part::Pointwise if index == 0 => within(&inverted, "conv_pw", "bn2"),
        Part::Expand => within(&inverted, "conv_pw", "bn1"),
        Part::Depthwise => within(&inverted, "conv_dw", "bn2"),
        Part::Project | Part::Pointwise => within(&inverted, "conv_pwl", "bn3"),
        Part::Squeeze => within(&inverted, "se.conv_reduce", ""),
        Part::Excite => within(&inverted, "se.conv_expand", ""),
    }
}
