//! The ways of cropping and resizing a photograph to a model's input.

use std::fmt;
use std::str::FromStr;

use image::RgbImage;

use crate::choice::{choose, named_choices};
use crate::resample::{Region, Size, View, opencv, pillow, scipy};
use crate::{Error, UnknownChoice};

/// The longest side that a recipe's parameters may ask for before the crop.
const MAX_SCALED_SIDE: usize = 16_384;
/// The central share of each side that the recipes keep by default.
const CROP_FRACTION: f64 = 0.875;

/// How a photograph is cropped and resized. Each recipe follows the arithmetic of the library that defined it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Recipe {
    /// Removes a sixteenth from each edge, then stretches with Pillow's antialiased bilinear filter.
    #[default]
    Inception,
    /// Scales with Pillow, keeping the aspect ratio, then crops the centre: torchvision, timm and transformers.
    Torchvision { scale: Scale, filter: Filter },
    /// Scales the short side to the input's over 0.875 with OpenCV's bilinear filter, then crops the centre.
    Mlperf,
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
}

/// One of Pillow's antialiased filters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    Bilinear,
    Bicubic,
}
named_choices!(Filter { "bilinear" => Bilinear, "bicubic" => Bicubic });

const NAMED_RECIPES: [(&str, Recipe); 4] = [
    ("inception", Recipe::Inception),
    ("torchvision", Recipe::Torchvision { scale: Scale::CropFraction(CROP_FRACTION), filter: Filter::Bilinear }),
    ("mlperf", Recipe::Mlperf),
    ("ck", Recipe::Ck { crop_percent: CROP_FRACTION * 100.0, intermediate_side: 0 }),
];

impl Recipe {
    /// Refuses parameters that would not cover the input, or that no real model has.
    pub(crate) fn check(&self, target: Size) -> Result<(), Error> {
        let is_sound = |scaled: Size| scaled.covers(target) && scaled.width.max(scaled.height) <= MAX_SCALED_SIDE;
        let is_usable = match *self {
            Self::Torchvision { scale, .. } => is_sound(scale.least_size(target)),
            Self::Ck { crop_percent, intermediate_side } => {
                intermediate_side <= MAX_SCALED_SIDE
                    && (crop_percent > 0.0 || stretched_size(intermediate_side, target).is_some())
            }
            Self::Inception | Self::Mlperf => true,
        };
        let Size { width, height } = target;
        is_usable
            .then_some(())
            .ok_or_else(|| Error::Settings(format!("the preprocessing `{self}` cannot give a {width}x{height} input")))
    }

    /// The interleaved RGB pixels of `image` at the `target` size, which has passed [`check`](Self::check).
    pub(crate) fn apply(&self, image: &RgbImage, target: Size) -> Vec<u8> {
        let whole = View::of(image);
        match *self {
            Self::Inception => {
                let kept = whole.size.map(|side| side - side / 16 * 2);
                pillow::resize(whole.crop(centred(kept, whole.size)), target, Region::whole(target), Filter::Bilinear)
            }
            Self::Torchvision { scale, filter } => {
                let scaled = cover(whole.size, scale.least_size(target));
                let region = match scale {
                    Scale::CropFraction(_) => centred_to_even(target, scaled),
                    Scale::ShortSide(_) => centred(target, scaled),
                };
                pillow::resize(whole, scaled, region, filter)
            }
            Self::Mlperf => {
                let scaled = cover(whole.size, Scale::CropFraction(CROP_FRACTION).least_size(target));
                opencv::resize(whole, scaled, centred(target, scaled))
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
            Self::CropFraction(fraction) => target.map(|side| (side as f64 / fraction) as usize),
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

impl FromStr for Recipe {
    type Err = UnknownChoice;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        choose(&NAMED_RECIPES, name)
    }
}

/// The recipe's name, followed by its parameters where they are not the default ones.
impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, _)) = NAMED_RECIPES.iter().find(|(_, named)| named == self) {
            return f.write_str(name);
        }
        match self {
            Self::Torchvision { scale: Scale::CropFraction(crop), filter } => {
                write!(f, "torchvision(crop {crop}, {filter})")
            }
            Self::Torchvision { scale: Scale::ShortSide(side), filter } => {
                write!(f, "torchvision(short side {side}, {filter})")
            }
            Self::Ck { crop_percent, intermediate_side: 0 } => write!(f, "ck(crop {crop_percent}%)"),
            Self::Ck { crop_percent, intermediate_side } => {
                write!(f, "ck(crop {crop_percent}%, via {intermediate_side})")
            }
            Self::Inception | Self::Mlperf => Ok(()),
        }
    }
}
