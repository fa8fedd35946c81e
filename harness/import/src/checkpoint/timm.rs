//! Checkpoints as timm's `save_for_hf` writes them.

use std::collections::BTreeMap;

use icbench_graph::networks::{Architecture, Block, Layer, Network, PaddingStyle, Parameter, Part};
use serde::de::IgnoredAny;

use super::{CentreCrop, Config, CropScale, Description, torch_name};
use crate::ImportError;

const SUPPORTED: &str =
    "mobilenetv2_NNN, [tf_]mobilenetv3_small_NNN, [tf_]mobilenetv3_large_NNN, resnet18 and resnet50";

/// Arguments of `create_model` that are checked below or only matter in training.
const HARMLESS_ARGUMENTS: [&str; 5] = ["num_classes", "in_chans", "global_pool", "drop_rate", "drop_path_rate"];

pub fn describe(config: &Config) -> Result<Description, ImportError> {
    let name: String =
        config.get("architecture")?.ok_or_else(|| config.refusal("it names no architecture or model_type"))?;
    let unknown = || config.refusal(format!("timm's {name:?} is not a built-in network: those are {SUPPORTED}"));
    let mut network = network(&name).ok_or_else(unknown)?;
    let arguments: BTreeMap<String, IgnoredAny> = config.get("model_args")?.unwrap_or_default();
    if let Some(argument) = arguments.keys().find(|key| !HARMLESS_ARGUMENTS.contains(&key.as_str())) {
        return Err(config.refusal(format!("the model argument {argument:?} is not supported")));
    }
    config.require("global_pool", "avg")?;
    config.require("model_args.global_pool", "avg")?;
    network.classes = config.first(&["num_classes", "pretrained_cfg.num_classes"])?.unwrap_or(1000);

    let mut description = Description::of(network);
    let names: Option<Vec<String>> = config.get("label_names")?;
    description.class_names = names.filter(|names| names.len() == description.network.classes);
    add_preprocessing(&mut description, config)?;
    Ok(description)
}

fn network(name: &str) -> Option<Network> {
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

/// The settings that the model was trained with, which timm's `resolve_data_config` also gives by default.
fn add_preprocessing(description: &mut Description, config: &Config) -> Result<(), ImportError> {
    // Early versions kept these settings at the top.
    let prefix = if config.has("pretrained_cfg") { "pretrained_cfg." } else { "" };
    let key = |name: &str| format!("{prefix}{name}");
    match config.get::<[usize; 3]>(&key("input_size"))? {
        Some([3, height, width]) if height == width => description.set_resolution(Some(height)),
        Some(size) => return Err(config.refusal(format!("the input size {size:?} is not that of a square RGB image"))),
        None => {}
    }
    if let (Some(mean), Some(std)) = (config.get(&key("mean"))?, config.get(&key("std"))?) {
        description.normalization = Some(config.normalization(1.0 / 255.0, mean, std)?);
    }
    let fraction = config.get(&key("crop_pct"))?.unwrap_or(0.875);
    let mode = config.get(&key("crop_mode"))?.unwrap_or_else(|| "center".to_owned());
    let filter = config.get(&key("interpolation"))?.unwrap_or_else(|| "bicubic".to_owned());
    if mode == "center" && ["bicubic", "bilinear"].contains(&filter.as_str()) && (0.1..=1.0).contains(&fraction) {
        description.crop = Some(CentreCrop { scale: CropScale::Fraction(fraction), bicubic: filter == "bicubic" });
    } else {
        description.cannot_preprocess(&format!("a {mode:?} crop of {fraction} and {filter:?} resizing"));
    }
    Ok(())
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
