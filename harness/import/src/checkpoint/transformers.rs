//! Checkpoints as transformers' `save_pretrained` writes them.

use std::collections::BTreeMap;

use icbench_graph::networks::{Architecture, Block, Layer, Network, PaddingStyle, Parameter, Part};

use super::{CentreCrop, Config, CropScale, Description, torch_name};
use crate::ImportError;

/// Pillow's numbers for its filters.
const BILINEAR: u32 = 2;
const BICUBIC: u32 = 3;

/// From this size on, the processor that ResNets use stretches the whole image instead of cropping.
const STRETCH_SIZE: u32 = 384;

pub fn describe(config: &Config) -> Result<Description, ImportError> {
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
    let labels: BTreeMap<usize, String> = config.get("id2label")?.unwrap_or_default();
    network.classes = if labels.is_empty() { config.get("num_labels")?.unwrap_or(2) } else { labels.len() };
    let mut description = Description::of(network);
    description.set_resolution(config.get("image_size")?);
    let is_placeholder = |(index, name): (&usize, &String)| *name == format!("LABEL_{index}");
    if !labels.iter().all(is_placeholder) && labels.keys().copied().eq(0..labels.len()) {
        description.class_names = Some(labels.into_values().collect());
    }
    Ok(description)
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

/// Reads `preprocessor_config.json`, in which old versions give sizes as plain numbers.
pub fn add_preprocessing(description: &mut Description, config: &Config) -> Result<(), ImportError> {
    let is_on = |key| config.get(key).map(|switch| switch.unwrap_or(true));
    let rescale = if is_on("do_rescale")? { config.get("rescale_factor")?.unwrap_or(1.0 / 255.0) } else { 1.0 };
    let (mean, std) = if is_on("do_normalize")? {
        (config.get("image_mean")?.unwrap_or([0.5; 3]), config.get("image_std")?.unwrap_or([0.5; 3]))
    } else {
        ([0.0; 3], [1.0; 3])
    };
    description.normalization = Some(config.normalization(rescale, mean, std)?);

    if config.has("size.height") || !is_on("do_resize")? || !is_on("do_center_crop")? {
        description.set_resolution(config.get("size.height")?.or(description.resolution));
        description.cannot_preprocess("no crop of a scaled short side");
        return Ok(());
    }
    let size: Option<u32> = config.first(&["size.shortest_edge", "size"])?;
    let (short_side, side) = match config.get::<f64>("crop_pct")? {
        Some(fraction) => {
            let side = size.unwrap_or(STRETCH_SIZE);
            (Some((f64::from(side) / fraction) as u32).filter(|_| side < STRETCH_SIZE), side)
        }
        None => (size.or(Some(256)), config.first(&["crop_size.height", "crop_size"])?.unwrap_or(224)),
    };
    description.set_resolution(Some(side as usize));
    let short_side = short_side.filter(|short_side| (side..=side.saturating_mul(10)).contains(short_side));
    match (short_side, config.get("resample")?.unwrap_or(BILINEAR)) {
        (Some(short_side), filter @ (BILINEAR | BICUBIC)) => {
            description.crop = Some(CentreCrop { scale: CropScale::ShortSide(short_side), bicubic: filter == BICUBIC });
        }
        (_, filter) => description.cannot_preprocess(&format!("its sizes and filter {filter}")),
    }
    Ok(())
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
