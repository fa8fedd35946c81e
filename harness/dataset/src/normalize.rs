//! How a pixel becomes the value that a model takes.

use std::fmt;
use std::str::FromStr;

use crate::choice::{choose, named_choices};

/// The order of the colours in the input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ChannelOrder {
    #[default]
    Rgb,
    Bgr,
}
named_choices!(ChannelOrder { "rgb" => Rgb, "bgr" => Bgr });

impl ChannelOrder {
    /// The colour in each channel, red being 0.
    pub(crate) fn colours(self) -> [usize; 3] {
        match self {
            Self::Rgb => [0, 1, 2],
            Self::Bgr => [2, 1, 0],
        }
    }
}

/// A number each for red, green and blue, whatever the channel order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rgb(pub [f32; 3]);

/// Three numbers, or one for all colours. They may be in brackets, as Python prints them.
impl FromStr for Rgb {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.split(|c: char| c.is_whitespace() || ",;[]()".contains(c)).filter(|word| !word.is_empty());
        let numbers = words.map(|word| word.parse().ok().filter(|number: &f32| number.is_finite()));
        match numbers.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[all]) => Ok(Self([all; 3])),
            Some(&[red, green, blue]) => Ok(Self([red, green, blue])),
            _ => Err(format!("`{text}` is not three numbers, for red, green and blue, as in 0.485,0.456,0.406")),
        }
    }
}

impl fmt::Display for Rgb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "{red},{green},{blue}")
    }
}

/// The value of a pixel `p`, from 0 to 255. Means and deviations are for red, green and blue.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Normalize {
    /// `p`
    None,
    /// `p - 128`
    Minus128,
    /// `p / 255`
    Unit,
    /// `p / 127.5 - 1`
    Symmetric,
    /// `Custom` with ImageNet's mean and deviation.
    Imagenet,
    /// `(p / 255 - mean) / deviation`
    Custom { mean: [f32; 3], deviation: [f32; 3] },
    /// `(p - mean) / deviation`
    Levels { mean: [f32; 3], deviation: [f32; 3] },
}

const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
/// Mappings that differ by less at black and at white are one.
const SAME: f32 = 1e-4;

impl Normalize {
    pub const CAFFE: Self = Self::Levels { mean: [123.68, 116.779, 103.939], deviation: [1.0; 3] };
    pub const CIFAR10: Self = Self::Custom { mean: [0.4914, 0.4822, 0.4465], deviation: [0.2023, 0.1994, 0.201] };
    pub const MNIST: Self = Self::Custom { mean: [0.1307; 3], deviation: [0.3081; 3] };

    const NAMED: [(&str, Self); 8] = [
        ("none", Self::None),
        ("minus128", Self::Minus128),
        ("unit", Self::Unit),
        ("symmetric", Self::Symmetric),
        ("imagenet", Self::Imagenet),
        ("caffe", Self::CAFFE),
        ("cifar10", Self::CIFAR10),
        ("mnist", Self::MNIST),
    ];

    /// `(p / 255 - mean) / deviation`, under its name if it has one.
    pub fn from_mean_and_deviation(mean: [f32; 3], deviation: [f32; 3]) -> Self {
        Self::Custom { mean, deviation }.named()
    }

    /// The same mapping, under its name if it has one.
    pub fn named(self) -> Self {
        let is_same = |other: &Self| other.extremes().zip(self.extremes()).all(|(a, b)| (a - b).abs() < SAME);
        Self::NAMED.into_iter().map(|(_, named)| named).find(is_same).unwrap_or(self)
    }

    /// What black and white become, in each colour.
    pub fn extremes(self) -> impl Iterator<Item = f32> {
        (0..3).flat_map(move |colour| [self.apply(0, colour), self.apply(255, colour)])
    }

    /// The same mapping as `p * scale + bias` for each channel of the input, for a back end that normalises.
    pub fn scale_and_bias(self, order: ChannelOrder) -> ([f32; 3], [f32; 3]) {
        let terms = order.colours().map(|colour| self.terms(colour));
        (
            terms.map(|[range, _, deviation]| 1.0 / (range * deviation)),
            terms.map(|[_, mean, deviation]| -mean / deviation),
        )
    }

    pub(crate) fn apply(self, pixel: u8, colour: usize) -> f32 {
        let [range, mean, deviation] = self.terms(colour);
        (f32::from(pixel) / range - mean) / deviation
    }

    /// The terms of `(p / range - mean) / deviation`.
    fn terms(self, colour: usize) -> [f32; 3] {
        match self {
            Self::None => [1.0, 0.0, 1.0],
            Self::Minus128 => [1.0, 128.0, 1.0],
            Self::Unit => [255.0, 0.0, 1.0],
            Self::Symmetric => [127.5, 1.0, 1.0],
            Self::Imagenet => [255.0, IMAGENET_MEAN[colour], IMAGENET_DEVIATION[colour]],
            Self::Custom { mean, deviation } => [255.0, mean[colour], deviation[colour]],
            Self::Levels { mean, deviation } => [1.0, mean[colour], deviation[colour]],
        }
    }
}

impl FromStr for Normalize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let Some(terms) = lower.strip_prefix("custom(mean").and_then(|rest| rest.strip_suffix(')')) else {
            return choose(&Self::NAMED, text).map_err(|unknown| format!("{unknown}; --mean and --std give any other"));
        };
        let in_levels = terms.strip_suffix("of 255");
        let parts = in_levels.unwrap_or(terms).split_once("deviation");
        let (mean, deviation) = parts.ok_or_else(|| format!("`{text}` has no deviation"))?;
        let Rgb(mean) = mean.parse()?;
        let Rgb(deviation) = deviation.parse()?;
        Ok(if in_levels.is_some() { Self::Levels { mean, deviation } } else { Self::Custom { mean, deviation } })
    }
}

impl fmt::Display for Normalize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (Self::NAMED.iter().find(|(_, named)| named == self), self) {
            (None, Self::Custom { mean, deviation }) => write!(f, "custom(mean {mean:?}, deviation {deviation:?})"),
            (None, Self::Levels { mean, deviation }) => {
                write!(f, "custom(mean {mean:?}, deviation {deviation:?}, of 255)")
            }
            (named, _) => f.write_str(named.map_or("", |(name, _)| name)),
        }
    }
}
