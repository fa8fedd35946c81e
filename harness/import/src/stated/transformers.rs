//! What transformers' `config.json` and `preprocessor_config.json` say about the input and the classes.

use serde::Deserialize;

use super::config::Config;
use super::{ChannelOrder, CropScale, Exporter, Filter, Geometry, Names, Normalization, Source, Stated, timm};
use crate::ImportError;

const PROCESSOR_TYPE: [&str; 2] = ["image_processor_type", "feature_extractor_type"];

/// From this size on, ConvNeXt's processor stretches the whole image instead of cropping.
const STRETCH_SIZE: usize = 384;

/// The processors that depart from the common steps, or whose defaults matter because old files leave settings out.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    ConvNext,
    /// DeiT and BEiT, which stretch before they crop.
    Deit,
    EfficientNet,
    Levit,
    MobileNet,
    MobileVit,
    PoolFormer,
    Vit,
    Other,
}

impl Family {
    /// By the name of a processor's class, or by a `model_type`.
    fn named(name: &str) -> Self {
        let name = name.to_lowercase();
        let known = [
            ("convnext", Self::ConvNext),
            ("resnet", Self::ConvNext),
            ("deit", Self::Deit),
            ("beit", Self::Deit),
            ("efficientnet", Self::EfficientNet),
            ("levit", Self::Levit),
            ("mobilenet", Self::MobileNet),
            ("mobilevit", Self::MobileVit),
            ("poolformer", Self::PoolFormer),
            ("vit", Self::Vit),
        ];
        known.into_iter().find(|(prefix, _)| name.starts_with(prefix)).map_or(Self::Other, |(_, family)| family)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "a size in pixels is needed")]
enum Size {
    /// Old versions' form, which is a short side or a square according to the processor.
    Plain(usize),
    Pair([usize; 2]),
    Exact {
        height: usize,
        width: usize,
    },
    Short {
        shortest_edge: usize,
    },
    Long {
        longest_edge: usize,
    },
}

impl Size {
    fn height_and_width(self) -> [usize; 2] {
        match self {
            Self::Plain(side) | Self::Short { shortest_edge: side } | Self::Long { longest_edge: side } => [side; 2],
            Self::Pair(pair) => pair,
            Self::Exact { height, width } => [height, width],
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "the number or name of one of Pillow's filters is needed")]
enum Resample {
    Number(usize),
    Name(String),
}

pub fn is_config(config: &Config) -> bool {
    config.has_any(&["model_type", "id2label"])
}

pub fn is_processor(config: &Config) -> bool {
    config.has_any(&["image_processor_type", "image_mean", "do_resize", "do_rescale", "crop_size", "data_config"])
}

pub fn classes(config: &Config) -> Result<Option<usize>, ImportError> {
    let named = config.get::<Names>("id2label")?.map(|names| names.count()).filter(|&count| count > 0);
    Ok(named.or(config.get("num_labels")?))
}

/// Reads `config.json`.
pub fn stated(config: &Config) -> Result<Source, ImportError> {
    let size = config.get::<Size>("image_size")?;
    let stated = Stated {
        resolution: size.map(|size| config.resolution(size.height_and_width())).transpose()?,
        class_names: config.get::<Names>("id2label")?.and_then(|names| names.in_order()),
        ..Stated::default()
    };
    Ok(Source { stated, ..Source::default() })
}

/// Reads `preprocessor_config.json`, whose kind the model's `config` implies if it names none.
pub fn preprocessing(processor: &Config, config: Option<&Config>) -> Result<Source, ImportError> {
    if processor.has("data_config") {
        return timm::preprocessing(processor, "data_config.");
    }
    let model_type = config.and_then(|config| config.get::<String>("model_type").ok()?);
    let family = processor.first(&PROCESSOR_TYPE)?.or(model_type).map_or(Family::Other, |name| Family::named(&name));
    let is_flipped = processor.first(&["do_flip_channel_order", "do_flip_channels"])?;
    let is_bgr = is_flipped.unwrap_or(family == Family::MobileVit);
    let mut source = geometry(processor, family)?;
    source.stated.normalization = normalization(processor, family)?;
    source.stated.channel_order = Some(if is_bgr { ChannelOrder::Bgr } else { ChannelOrder::Rgb });
    source.stated.exporter = Some(Exporter::PyTorch);
    Ok(source)
}

fn normalization(processor: &Config, family: Family) -> Result<Option<Normalization>, ImportError> {
    let is_rescaled = processor.get("do_rescale")?.unwrap_or(true);
    let rescale = if is_rescaled { processor.get("rescale_factor")?.unwrap_or(1.0 / 255.0) } else { 1.0 };
    let default = (!matches!(family, Family::Levit | Family::PoolFormer | Family::Other)).then_some([0.5; 3]);
    let given_mean = processor.colours("image_mean")?.or(default);
    let given_std = processor.colours("image_std")?.or(default);
    let mut mean = [0.0; 3];
    let mut std = [1.0; 3];
    if processor.get("do_normalize")?.unwrap_or(family != Family::MobileVit) {
        let Some(given) = given_mean.zip(given_std) else { return Ok(None) };
        (mean, std) = given;
    }
    if is_rescaled && processor.get("rescale_offset")? == Some(true) {
        mean = mean.map(|mean| mean + 1.0);
    }
    // EfficientNet's processor divides by the deviation a second time.
    if processor.get("include_top")?.unwrap_or(family == Family::EfficientNet) {
        let Some(again) = given_std else { return Ok(None) };
        std = std::array::from_fn(|channel| std[channel] * again[channel]);
    }
    processor.normalization(rescale, mean, std).map(Some)
}

/// What a processor scales an image to, before any crop.
enum Scaling {
    ShortSide(usize),
    Stretch([usize; 2]),
    Other,
}

fn geometry(processor: &Config, family: Family) -> Result<Source, ImportError> {
    let (scaling, crop) = steps(processor, family)?;
    let resolution = match scaling {
        Scaling::Stretch(size) => crop.or(Some(size)),
        Scaling::ShortSide(_) | Scaling::Other => crop,
    };
    let mut source = Source::default();
    source.stated.resolution = resolution.map(|size| processor.resolution(size)).transpose()?;
    source.stated.geometry = match (scaling, resolution, filter(processor, family)?) {
        (Scaling::Stretch(size), Some(cropped), Some(filter)) if size == cropped => Some(Geometry::Stretch { filter }),
        (Scaling::ShortSide(short), Some([height, width]), Some(filter)) => {
            let is_sound = (height.max(width)..=10 * height.min(width)).contains(&short);
            is_sound.then_some(Geometry::CentreCrop { scale: CropScale::ShortSide(short as u32), filter })
        }
        _ => None,
    };
    if source.stated.geometry.is_none() && processor.has_any(&["size", "crop_size", "resample"]) {
        source.cannot_preprocess(&format!("the sizes and filter in {}", processor.path.display()));
    }
    Ok(source)
}

/// The scaling, and the size of the centre crop that follows it.
fn steps(processor: &Config, family: Family) -> Result<(Scaling, Option<[usize; 2]>), ImportError> {
    let default = |for_mobilenet| (family == Family::MobileNet).then_some(Size::Plain(for_mobilenet));
    let is_cropped = processor.get("do_center_crop")?.unwrap_or(!matches!(family, Family::Vit | Family::EfficientNet));
    let crop = processor.get("crop_size")?.or(default(224)).filter(|_| is_cropped).map(Size::height_and_width);
    let is_resized = processor.get("do_resize")?.unwrap_or(true);
    let Some(size) = processor.get("size")?.or(default(256)).filter(|_| is_resized) else {
        return Ok((Scaling::Other, crop));
    };
    let default_fraction = match family {
        Family::ConvNext => Some(0.875),
        Family::PoolFormer => Some(0.9),
        _ => None,
    };
    let fraction = processor.get::<f64>("crop_pct")?.or(default_fraction);
    let enlarged = |side: usize, fraction: f64| Scaling::ShortSide((side as f64 / fraction) as usize);
    let [side, width] = size.height_and_width();
    Ok(match (size, fraction) {
        (Size::Long { .. }, _) => (Scaling::Other, crop),
        (_, Some(fraction)) if family == Family::PoolFormer => (enlarged(side, fraction), crop.or(Some([side, width]))),
        (Size::Pair(_) | Size::Exact { .. }, _) => (Scaling::Stretch([side, width]), crop),
        (_, Some(_)) if side >= STRETCH_SIZE => (Scaling::Stretch([side; 2]), None),
        (_, Some(fraction)) => (enlarged(side, fraction), Some([side; 2])),
        _ if family == Family::Levit => (Scaling::ShortSide(side.saturating_mul(256) / 224), crop),
        (Size::Plain(_), _) if family == Family::Deit || crop.is_none() => (Scaling::Stretch([side; 2]), crop),
        _ => (Scaling::ShortSide(side), crop),
    })
}

fn filter(processor: &Config, family: Family) -> Result<Option<Filter>, ImportError> {
    const BY_NUMBER: [Filter; 5] = [Filter::Nearest, Filter::Lanczos, Filter::Bilinear, Filter::Bicubic, Filter::Box];
    Ok(match (processor.get("resample")?, family) {
        (Some(Resample::Number(number)), _) => BY_NUMBER.get(number).copied(),
        (Some(Resample::Name(name)), _) => Filter::named(&name),
        (None, Family::EfficientNet) => Some(Filter::Nearest),
        (None, Family::Deit | Family::Levit | Family::PoolFormer) => Some(Filter::Bicubic),
        (None, _) => Some(Filter::Bilinear),
    })
}
