//! What timm's `config.json` says about its input and classes.

use super::config::Config;
use super::{ChannelOrder, CropScale, Exporter, Filter, Geometry, Names, Source, Stated};
use crate::ImportError;

/// Early versions kept the settings of `pretrained_cfg` at the top.
pub fn is_config(config: &Config) -> bool {
    config.has("pretrained_cfg") || (config.has("architecture") && config.has_any(&["crop_pct", "interpolation"]))
}

pub fn classes(config: &Config) -> Result<Option<usize>, ImportError> {
    config.first(&["num_classes", "pretrained_cfg.num_classes"])
}

pub fn stated(config: &Config) -> Result<Source, ImportError> {
    let mut source = preprocessing(config, if config.has("pretrained_cfg") { "pretrained_cfg." } else { "" })?;
    let names: Option<Names> = config.first(&["label_names", "pretrained_cfg.label_names"])?;
    source.stated.class_names = names.and_then(|names| names.in_order());
    Ok(source)
}

/// The settings under `prefix` that the model was trained with, which `resolve_data_config` also gives by default.
pub fn preprocessing(config: &Config, prefix: &str) -> Result<Source, ImportError> {
    let key = |name: &str| format!("{prefix}{name}");
    let stated =
        Stated { channel_order: Some(ChannelOrder::Rgb), exporter: Some(Exporter::PyTorch), ..Stated::default() };
    let mut source = Source { stated, ..Source::default() };
    if let Some([_, height, width]) = config.get::<[usize; 3]>(&key("input_size"))? {
        source.stated.resolution = Some(config.resolution([height, width])?);
    }
    if let (Some(mean), Some(std)) = (config.colours(&key("mean"))?, config.colours(&key("std"))?) {
        source.stated.normalization = Some(config.normalization(1.0 / 255.0, mean, std)?);
    }
    let fraction = config.get(&key("crop_pct"))?.unwrap_or(0.875);
    let mode = config.get(&key("crop_mode"))?.unwrap_or_else(|| "center".to_owned());
    let interpolation = config.get(&key("interpolation"))?.unwrap_or_else(|| "bicubic".to_owned());
    match (mode.as_str(), Filter::named(&interpolation)) {
        ("center", Some(filter)) if (0.1..=1.0).contains(&fraction) => {
            source.stated.geometry = Some(Geometry::CentreCrop { scale: CropScale::Fraction(fraction), filter });
        }
        ("squash", Some(filter)) if fraction == 1.0 => source.stated.geometry = Some(Geometry::Stretch { filter }),
        _ => source.cannot_preprocess(&format!("a {mode:?} crop of {fraction} and {interpolation:?} resizing")),
    }
    Ok(source)
}
