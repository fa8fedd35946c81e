//! A recipe as it is typed, printed and stored: its name, then any parameters that are not the default ones.

use std::fmt;
use std::str::FromStr;

use super::{Filter, Recipe, Scale};
use crate::choice::choose;

const NAMED: [(&str, Recipe); 5] = [
    ("inception", Recipe::INCEPTION),
    ("torchvision", Recipe::TORCHVISION),
    ("mlperf", Recipe::MLPERF),
    ("ck", Recipe::CK),
    ("stretch", Recipe::STRETCH),
];

impl FromStr for Recipe {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let (name, parameters) = text.strip_suffix(')').and_then(|text| text.split_once('(')).unwrap_or((&text, ""));
        let named = choose(&NAMED, name).map_err(|unknown| unknown.to_string())?;
        let mut parameters = parameters.split(',').map(str::trim).filter(|parameter| !parameter.is_empty());
        parameters.try_fold(named, with_parameter)
    }
}

fn with_parameter(recipe: Recipe, parameter: &str) -> Result<Recipe, String> {
    let unknown = || format!("`{parameter}` is not a parameter of `{recipe}`, as `crop 0.95` and `bicubic` are");
    let Some((key, value)) = parameter.rsplit_once(' ') else {
        return recipe.with_filter(parameter.parse().map_err(|_| unknown())?);
    };
    let changed = match (recipe, key.trim(), value.strip_suffix('%')) {
        (Recipe::Ck { intermediate_side, .. }, "crop", Some(percent)) => {
            percent.parse().ok().map(|crop_percent| Recipe::Ck { crop_percent, intermediate_side })
        }
        (Recipe::Ck { crop_percent, .. }, "via", _) => {
            value.parse().ok().map(|intermediate_side| Recipe::Ck { crop_percent, intermediate_side })
        }
        (Recipe::Torchvision { filter, .. }, "short side", _) => {
            value.parse().ok().map(|side| Recipe::Torchvision { scale: Scale::ShortSide(side), filter })
        }
        (Recipe::Torchvision { filter, .. }, "squash", _) => {
            value.parse().ok().map(|crop| Recipe::Torchvision { scale: Scale::Squash(crop), filter })
        }
        (_, "crop", _) => value.parse().ok().map(|crop| recipe.with_crop(crop)),
        _ => None,
    };
    changed.ok_or_else(unknown)
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, _)) = NAMED.iter().find(|(_, named)| named == self) {
            return f.write_str(name);
        }
        let mut with_crop = |name: &str, crop: f64, filter: Filter| write!(f, "{name}(crop {crop}, {filter})");
        match *self {
            Self::Inception { crop: 1.0, filter } => write!(f, "stretch({filter})"),
            Self::Inception { crop, filter } => with_crop("inception", crop, filter),
            Self::Torchvision { scale: Scale::CropFraction(crop), filter } => with_crop("torchvision", crop, filter),
            Self::Torchvision { scale: Scale::ShortSide(side), filter } => {
                write!(f, "torchvision(short side {side}, {filter})")
            }
            Self::Torchvision { scale: Scale::Squash(crop), filter } => {
                write!(f, "torchvision(squash {crop}, {filter})")
            }
            Self::Mlperf { crop, filter } => with_crop("mlperf", crop, filter),
            Self::Ck { crop_percent, intermediate_side: 0 } => write!(f, "ck(crop {crop_percent}%)"),
            Self::Ck { crop_percent, intermediate_side } => {
                write!(f, "ck(crop {crop_percent}%, via {intermediate_side})")
            }
        }
    }
}
