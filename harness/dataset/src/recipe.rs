//! The ways of cropping and resizing a photograph to a model's input.

mod text;

use image::RgbImage;

use crate::Error;
use crate::choice::named_choices;
use crate::resample::{Region, Size, View, opencv, pillow, scipy};

/// The longest side that a recipe's parameters may ask for before the crop.
const MAX_SCALED_SIDE: usize = 16_384;
/// The central share of each side that the recipes keep by default.
const CROP_FRACTION: f64 = 0.875;

/// How a photograph is cropped and resized. Each recipe follows the arithmetic of the library that defined it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Recipe {
    /// Keeps the central `crop` of each side, then stretches with Pillow.
    Inception { crop: f64, filter: Filter },
    /// Scales with Pillow, keeping the aspect ratio, then crops the centre: torchvision, timm and transformers.
    Torchvision { scale: Scale, filter: Filter },
    /// Scales the short side to the input's over `crop` with OpenCV, then crops the centre.
    Mlperf { crop: f64, filter: Filter },
    /// Keeps `crop_percent` of each side, then stretches with SciPy's cubic spline. An `intermediate_side` larger than
    /// the input replaces that: stretch to a square of that side, then crop the centre.
    Ck { crop_percent: f64, intermediate_side: usize },
}

/// The size that [`Recipe::Torchvision`] scales to before it crops.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scale {
    /// The input's side over this fraction, rounded down, as in timm; the crop is centred as in torchvision.
    CropFraction(f64),
    /// This many pixels on the short side; the crop is centred as in transformers, which rounds its offset down.
    ShortSide(u32),
    /// As `CropFraction`, but each side is stretched by itself: timm's crop mode `squash`.
    Squash(f64),
}

/// An interpolation filter, as the recipe's library defines it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    Nearest,
    Bilinear,
    Bicubic,
    Lanczos,
    /// Pillow's `BOX`, and OpenCV's `INTER_AREA`.
    Area,
}
named_choices!(Filter {
    "bilinear" => Bilinear, "bicubic" => Bicubic, "nearest" => Nearest, "lanczos" => Lanczos, "area" => Area
});

impl Default for Recipe {
    fn default() -> Self {
        Self::INCEPTION
    }
}

impl Recipe {
    pub const INCEPTION: Self = Self::Inception { crop: CROP_FRACTION, filter: Filter::Bilinear };
    pub const STRETCH: Self = Self::Inception { crop: 1.0, filter: Filter::Bilinear };
    pub const TORCHVISION: Self =
        Self::Torchvision { scale: Scale::CropFraction(CROP_FRACTION), filter: Filter::Bilinear };
    pub const MLPERF: Self = Self::Mlperf { crop: CROP_FRACTION, filter: Filter::Bilinear };
    pub const CK: Self = Self::Ck { crop_percent: CROP_FRACTION * 100.0, intermediate_side: 0 };

    /// This recipe, keeping the share `crop` of the image.
    pub fn with_crop(self, crop: f64) -> Self {
        match self {
            Self::Inception { filter, .. } => Self::Inception { crop, filter },
            Self::Torchvision { scale: Scale::Squash(_), filter } => {
                Self::Torchvision { scale: Scale::Squash(crop), filter }
            }
            Self::Torchvision { filter, .. } => Self::Torchvision { scale: Scale::CropFraction(crop), filter },
            Self::Mlperf { filter, .. } => Self::Mlperf { crop, filter },
            Self::Ck { .. } => Self::Ck { crop_percent: (crop * 1e8).round() / 1e6, intermediate_side: 0 },
        }
    }

    /// This recipe with another filter, unless it has no such filter.
    pub fn with_filter(self, filter: Filter) -> Result<Self, String> {
        match (self, filter) {
            (Self::Inception { crop, .. }, _) => Ok(Self::Inception { crop, filter }),
            (Self::Torchvision { scale, .. }, _) => Ok(Self::Torchvision { scale, filter }),
            (Self::Mlperf { crop, .. }, Filter::Bilinear | Filter::Area) => Ok(Self::Mlperf { crop, filter }),
            (Self::Mlperf { .. }, _) => Err(format!("the recipe `mlperf` is bilinear or area, and not {filter}")),
            (Self::Ck { .. }, Filter::Bicubic) => Ok(self),
            (Self::Ck { .. }, _) => Err(format!("the recipe `ck` is always a cubic spline, and not {filter}")),
        }
    }

    /// Refuses parameters that would not cover the input, or that no real model has.
    pub(crate) fn check(&self, target: Size) -> Result<(), Error> {
        let is_sound = |scale: Scale| {
            let scaled = scale.least_size(target);
            scaled.covers(target) && scaled.width.max(scaled.height) <= MAX_SCALED_SIDE
        };
        let is_usable = match *self {
            Self::Inception { crop, .. } => crop > 0.0 && crop <= 1.0,
            Self::Torchvision { scale, .. } => is_sound(scale),
            Self::Mlperf { crop, .. } => is_sound(Scale::CropFraction(crop)),
            Self::Ck { crop_percent, intermediate_side } => {
                intermediate_side <= MAX_SCALED_SIDE
                    && (crop_percent > 0.0 || stretched_size(intermediate_side, target).is_some())
            }
        };
        let Size { width, height } = target;
        is_usable
            .then_some(())
            .ok_or_else(|| Error::Settings(format!("the preprocessing `{self}` cannot give a {height}x{width} input")))
    }

    /// The interleaved RGB pixels of `image` at the `target` size, which has passed [`check`](Self::check).
    pub(crate) fn apply(&self, image: &RgbImage, target: Size) -> Vec<u8> {
        let whole = View::of(image);
        match *self {
            Self::Inception { crop, filter } => {
                let margin = |side: usize| ((side as f64 * (1.0 - crop) / 2.0) as usize).min((side - 1) / 2);
                let kept = whole.size.map(|side| side - 2 * margin(side));
                pillow::resize(whole.crop(centred(kept, whole.size)), target, Region::whole(target), filter)
            }
            Self::Torchvision { scale, filter } => {
                let least = scale.least_size(target);
                let scaled = if let Scale::Squash(_) = scale { least } else { cover(whole.size, least) };
                let region = match scale {
                    Scale::CropFraction(_) | Scale::Squash(_) => centred_to_even(target, scaled),
                    Scale::ShortSide(_) => centred(target, scaled),
                };
                pillow::resize(whole, scaled, region, filter)
            }
            Self::Mlperf { crop, filter } => {
                let scaled = cover(whole.size, Scale::CropFraction(crop).least_size(target));
                let resize = if filter == Filter::Area { opencv::resize_by_area } else { opencv::resize };
                resize(whole, scaled, centred(target, scaled))
            }
            Self::Ck { crop_percent, intermediate_side } => match stretched_size(intermediate_side, target) {
                Some(scaled) => scipy::resize(whole, scaled, centred(target, scaled)),
                None => {
                    let kept = whole.size.map(|side| ((side as f64 * (crop_percent / 100.0)) as usize).clamp(1, side));
                    scipy::resize(whole.crop(centred(kept, whole.size)), target, Region::whole(target))
                }
            },
        }
    }
}

impl Scale {
    /// The size that the scaled image must cover.
    fn least_size(self, target: Size) -> Size {
        match self {
            Self::CropFraction(fraction) | Self::Squash(fraction) => {
                target.map(|side| (side as f64 / fraction) as usize)
            }
            Self::ShortSide(short) => target.map(|side| side * short as usize / target.width.min(target.height)),
        }
    }
}

/// CK's intermediate square, if it is in use.
fn stretched_size(side: usize, target: Size) -> Option<Size> {
    (side > target.width.max(target.height)).then_some(Size { width: side, height: side })
}

/// The smallest size with the aspect ratio of `source` that covers `least`, its long side rounded down.
fn cover(source: Size, least: Size) -> Size {
    if source.width * least.height >= source.height * least.width {
        Size { width: source.width * least.height / source.height, height: least.height }
    } else {
        Size { width: least.width, height: source.height * least.width / source.width }
    }
}

/// A region of `size` in the middle of `outer`; an odd margin leaves its spare pixel on the right or below.
fn centred(size: Size, outer: Size) -> Region {
    Region { left: (outer.width - size.width) / 2, top: (outer.height - size.height) / 2, size }
}

/// As [`centred`], but half pixels round to the even offset, as Python's `round` does in torchvision.
fn centred_to_even(size: Size, outer: Size) -> Region {
    let offset = |margin: usize| (margin as f64 / 2.0).round_ties_even() as usize;
    Region { left: offset(outer.width - size.width), top: offset(outer.height - size.height), size }
}
