//! Checkpoints as transformers' `save_pretrained` writes them.

use icbench_graph::networks::{Architecture, Block, Family, Layer, Network, PaddingStyle, Parameter, Part, Vit};

use super::{Config, torch_name};
use crate::{ImportError, stated};

pub fn network(config: &Config) -> Result<Network, ImportError> {
    let mut network = match config.get::<String>("model_type")?.unwrap_or_default().as_str() {
        "mobilenet_v1" => mobilenet(config, Architecture::MobileNetV1)?,
        "mobilenet_v2" => mobilenet(config, Architecture::MobileNetV2)?,
        "resnet" => resnet(config)?,
        "vit" => vit(config)?,
        other => {
            let supported = "mobilenet_v1, mobilenet_v2, resnet and vit";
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
    let kind = config.get("layer_type")?.unwrap_or_else(|| "bottleneck".to_owned());
    let depths: Vec<usize> = config.get("depths")?.unwrap_or_else(|| vec![3, 4, 6, 3]);
    let architecture = match (kind.as_str(), &depths[..]) {
        ("basic", [2, 2, 2, 2]) => Architecture::ResNet18,
        ("basic", [3, 4, 6, 3]) => Architecture::ResNet34,
        ("bottleneck", [3, 4, 6, 3]) => Architecture::ResNet50,
        ("bottleneck", [3, 4, 23, 3]) => Architecture::ResNet101,
        ("bottleneck", [3, 8, 36, 3]) => Architecture::ResNet152,
        _ => return Err(config.refusal(format!("no built-in ResNet has {kind} layers with depths {depths:?}"))),
    };
    config.require("hidden_act", "relu")?;
    config.require("downsample_in_first_stage", false)?;
    config.require("downsample_in_bottleneck", false)?;
    Ok(Network::new(architecture))
}

fn vit(config: &Config) -> Result<Network, ImportError> {
    let heads = config.get("num_attention_heads")?.unwrap_or(12);
    let patch = config.get("patch_size")?.unwrap_or(16);
    let found = Architecture::ALL.into_iter().find(|each| each.vit() == Some(Vit::plain(heads, patch)));
    let architecture =
        found.ok_or_else(|| config.refusal(format!("no built-in ViT has {heads} heads and patches of {patch}")))?;
    config.require("hidden_size", heads * Vit::DEPTH)?;
    config.require("intermediate_size", 4 * heads * Vit::DEPTH)?;
    config.require("num_hidden_layers", Vit::BLOCKS)?;
    config.require("hidden_act", "gelu")?;
    config.require("qkv_bias", true)?;
    Ok(Network {
        trained_resolution: stated::transformers::stated(config)?.stated.resolution.unwrap_or([224; 2]),
        epsilon: config.get("layer_norm_eps")?.unwrap_or(1e-12),
        ..Network::new(architecture)
    })
}

pub fn names(network: &Network, layer: Layer, parameter: Parameter) -> Vec<String> {
    match network.architecture.family() {
        Family::Vit => vit_names(layer, parameter),
        _ => vec![convolutional_name(network, layer, parameter)],
    }
}

fn vit_names(layer: Layer, parameter: Parameter) -> Vec<String> {
    let name = |linear: &str, norm: &str| torch_name(linear, norm, parameter);
    let Layer::Block(block, part) = layer else {
        return vec![match layer {
            Layer::Stem => name("vit.embeddings.patch_embeddings.projection", ""),
            Layer::ClassToken => "vit.embeddings.cls_token".into(),
            Layer::Positions => "vit.embeddings.position_embeddings".into(),
            _ => name("classifier", "vit.layernorm"),
        }];
    };
    let names = match (part, parameter) {
        (Part::QueryKeyValue, Parameter::Weights | Parameter::Bias) => {
            ["query", "key", "value"].map(|role| name(&format!("attention.attention.{role}"), "")).into()
        }
        (Part::QueryKeyValue, _) => vec![name("", "layernorm_before")],
        (Part::Output, _) => vec![name("attention.output.dense", "")],
        (Part::Expand, _) => vec![name("intermediate.dense", "layernorm_after")],
        _ => vec![name("output.dense", "")],
    };
    names.iter().map(|name| format!("vit.encoder.layer.{}.{name}", block.index)).collect()
}

fn convolutional_name(network: &Network, layer: Layer, parameter: Parameter) -> String {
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
