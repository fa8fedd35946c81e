//! Checkpoints as timm's `save_for_hf` writes them.

use std::collections::BTreeMap;

use icbench_graph::networks::{Architecture, Block, Family, Layer, Network, PaddingStyle, Parameter, Part};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Config, torch_name};
use crate::{ImportError, stated};

/// Arguments of `create_model` that are checked below or leave the answers alone.
const HARMLESS_ARGUMENTS: [&str; 7] =
    ["num_classes", "in_chans", "global_pool", "img_size", "dynamic_img_size", "drop_rate", "drop_path_rate"];

#[derive(Deserialize)]
#[serde(untagged, expecting = "a side, or a height and a width, is needed")]
enum ImageSize {
    Square(usize),
    Oblong([usize; 2]),
}

pub fn network(config: &Config) -> Result<Network, ImportError> {
    let name: String =
        config.get("architecture")?.ok_or_else(|| config.refusal("it names no architecture or model_type"))?;
    let mut network = named(&name).ok_or_else(|| {
        let known = Architecture::ALL.map(Architecture::timm_name).join(", ");
        config.refusal(format!("timm's {name:?} is not a built-in network: those are {known}"))
    })?;
    let arguments: BTreeMap<String, IgnoredAny> = config.get("model_args")?.unwrap_or_default();
    let is_harmless = |key: &str| HARMLESS_ARGUMENTS.contains(&key) || key.ends_with("_drop_rate");
    if let Some(argument) = arguments.keys().find(|key| !is_harmless(key)) {
        return Err(config.refusal(format!("the model argument {argument:?} is not supported")));
    }
    let is_vit = network.architecture.family() == Family::Vit;
    for key in ["global_pool", "model_args.global_pool"] {
        config.require(key, if is_vit { "token" } else { "avg" })?;
    }
    network.classes = stated::timm::classes(config)?.unwrap_or(1000);
    let input_size: Option<[usize; 3]> = config.first(&["pretrained_cfg.input_size", "input_size"])?;
    if let Some(size @ [channels, height, width]) = input_size {
        if channels != 3 || height != width {
            return Err(config.refusal(format!("the input size {size:?} is not that of a square RGB image")));
        }
        network.resolution = [height, width];
    }
    if is_vit {
        network.trained_resolution = match config.get("model_args.img_size")? {
            Some(ImageSize::Square(side)) => [side; 2],
            Some(ImageSize::Oblong(sides)) => sides,
            None => network.resolution,
        };
    }
    Ok(network)
}

/// A number at the end of a name is a MobileNet's width in percent, or a ViT's resolution.
fn named(name: &str) -> Option<Network> {
    let stem = name.strip_prefix("tf_").unwrap_or(name);
    let numbered = stem.rsplit_once('_').and_then(|(stem, number)| Some((stem, number.parse::<u16>().ok()?)));
    let stem = numbered.map_or(stem, |(stem, _)| stem);
    let architecture = Architecture::ALL.into_iter().find(|architecture| architecture.timm_name() == stem)?;
    let mut network = Network::new(architecture);
    match (architecture.family(), numbered) {
        (Family::MobileNet | Family::MobileNetV4, Some((_, percent))) => {
            network.multiplier = f64::from(percent) / 100.0
        }
        (Family::Vit, Some((_, side))) => network.resolution = [side.into(); 2],
        (_, Some(_)) => return None,
        (_, None) => {}
    }
    match (architecture.family(), name.starts_with("tf_")) {
        (Family::MobileNet | Family::EfficientNet, true) => {
            Some(Network { padding: PaddingStyle::Same, epsilon: 1e-3, ..network })
        }
        (Family::MobileNet, false) => Some(Network { padding: PaddingStyle::Symmetric, epsilon: 1e-5, ..network }),
        (_, true) => None,
        (_, false) => Some(network),
    }
}

pub fn names(network: &Network, layer: Layer, parameter: Parameter) -> Vec<String> {
    vec![match network.architecture.family() {
        Family::MobileNet | Family::MobileNetV4 | Family::EfficientNet => {
            mobile(network.architecture, layer, parameter)
        }
        Family::ResNet => resnet(layer, parameter),
        Family::ConvNext => convnext(layer, parameter),
        Family::Vit => vit(layer, parameter),
    }]
}

fn mobile(architecture: Architecture, layer: Layer, parameter: Parameter) -> String {
    let (conv, norm) = match (layer, architecture) {
        (Layer::Block(block, part), _) => {
            return format!(
                "blocks.{}.{}.{}",
                block.stage,
                block.repeat,
                in_block(architecture, block, part, parameter)
            );
        }
        (Layer::Stem, _) => ("conv_stem", "bn1"),
        (Layer::Last, Architecture::MobileNetV3Small) => ("blocks.5.0.conv", "blocks.5.0.bn1"),
        (Layer::Last, Architecture::MobileNetV3Large) => ("blocks.6.0.conv", "blocks.6.0.bn1"),
        (Layer::Last, _) if architecture.family() == Family::MobileNetV4 => ("blocks.4.0.conv", "blocks.4.0.bn1"),
        (Layer::Last, _) => ("conv_head", "bn2"),
        (Layer::Hidden, _) => ("conv_head", "norm_head"),
        _ => ("classifier", ""),
    };
    torch_name(conv, norm, parameter)
}

fn in_block(architecture: Architecture, block: Block, part: Part, parameter: Parameter) -> String {
    let is_universal = architecture.family() == Family::MobileNetV4;
    // Blocks without an expansion number their modules from the depthwise one.
    let is_separable = block.stage == 0 || architecture == Architecture::MobileNetV1;
    let (conv, norm) = match part {
        _ if parameter == Parameter::Scale => return "layer_scale.gamma".into(),
        Part::Plain => ("conv", "bn1"),
        Part::Fused => ("conv_exp", "bn1"),
        Part::FusedProject => ("conv_pwl", "bn2"),
        Part::Squeeze => ("se.conv_reduce", ""),
        Part::Excite => ("se.conv_expand", ""),
        Part::Query => ("attn.query.proj", "norm"),
        Part::KeyDepthwise => ("attn.key.down_conv", "attn.key.norm"),
        Part::Key => ("attn.key.proj", ""),
        Part::ValueDepthwise => ("attn.value.down_conv", "attn.value.norm"),
        Part::Value => ("attn.value.proj", ""),
        Part::Output => ("attn.output.proj", ""),
        Part::StartDepthwise => ("dw_start.conv", "dw_start.bn"),
        Part::Expand if is_universal => ("pw_exp.conv", "pw_exp.bn"),
        Part::Expand => ("conv_pw", "bn1"),
        Part::Depthwise if is_universal => ("dw_mid.conv", "dw_mid.bn"),
        Part::Depthwise if is_separable => ("conv_dw", "bn1"),
        Part::Depthwise => ("conv_dw", "bn2"),
        _ if is_universal => ("pw_proj.conv", "pw_proj.bn"),
        _ if is_separable => ("conv_pw", "bn2"),
        _ => ("conv_pwl", "bn3"),
    };
    torch_name(conv, norm, parameter)
}

fn resnet(layer: Layer, parameter: Parameter) -> String {
    let numbered = |index: usize| torch_name(&format!("conv{}", index + 1), &format!("bn{}", index + 1), parameter);
    match layer {
        Layer::Stem => numbered(0),
        Layer::Block(Block { stage, repeat, .. }, part) => {
            let name = match part {
                Part::Conv(index) => numbered(index),
                _ => torch_name("downsample.0", "downsample.1", parameter),
            };
            format!("layer{}.{repeat}.{name}", stage + 1)
        }
        _ => torch_name("fc", "", parameter),
    }
}

fn convnext(layer: Layer, parameter: Parameter) -> String {
    let name = |conv, norm| torch_name(conv, norm, parameter);
    match layer {
        Layer::Stem => name("stem.0", "stem.1"),
        Layer::Block(block, Part::Downsample) => format!("stages.{}.downsample.{}", block.stage, name("1", "0")),
        Layer::Block(Block { stage, repeat, .. }, part) => {
            let name = match part {
                _ if parameter == Parameter::Scale => "gamma".into(),
                Part::Depthwise => name("conv_dw", "norm"),
                Part::Expand => name("mlp.fc1", ""),
                Part::ResponseNorm => name("", "mlp.grn"),
                _ => name("mlp.fc2", ""),
            };
            format!("stages.{stage}.blocks.{repeat}.{name}")
        }
        _ => name("head.fc", "head.norm"),
    }
}

fn vit(layer: Layer, parameter: Parameter) -> String {
    let name = |linear, norm| torch_name(linear, norm, parameter);
    match layer {
        Layer::Stem => name("patch_embed.proj", ""),
        Layer::ClassToken => "cls_token".into(),
        Layer::DistillationToken => "dist_token".into(),
        Layer::Positions => "pos_embed".into(),
        Layer::Block(block, part) => {
            let name = match part {
                Part::QueryKeyValue => name("attn.qkv", "norm1"),
                Part::Output => name("attn.proj", ""),
                Part::Expand => name("mlp.fc1", "norm2"),
                _ => name("mlp.fc2", ""),
            };
            format!("blocks.{}.{name}", block.index)
        }
        Layer::DistillationClassifier => name("head_dist", ""),
        _ => name("head", "norm"),
    }
}
