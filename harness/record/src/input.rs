//! The part of a result that says how the model was fed and read.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Each value can be given to the flag of the same name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    pub resolution: Part<Resolution>,
    pub preprocess: Part<String>,
    pub normalize: Part<String>,
    pub channel_order: Part<String>,
    pub scores: Part<String>,
    /// Null without labels.
    pub label_mapping: Option<Part<String>>,
    /// How long it took to list the images and to try the candidates.
    pub elapsed_ms: f64,
    pub candidates: Vec<Candidate>,
}

impl Input {
    /// The parts that there are, as text, under their keys.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, Part<String>)> + use<> {
        let parts = [
            ("resolution", self.resolution.map(|size| size.to_string())),
            ("preprocess", self.preprocess.clone()),
            ("normalize", self.normalize.clone()),
            ("channel_order", self.channel_order.clone()),
            ("scores", self.scores.clone()),
            ("label_mapping", self.label_mapping.clone().unwrap_or_default()),
        ];
        parts.into_iter().filter(|(_, part)| !part.value.is_empty())
    }
}

/// A value, and who says so.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Part<T> {
    pub value: T,
    pub source: Source,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Flag,
    Model,
    Measured,
    /// The usual convention, where nothing could be tested.
    #[default]
    Assumed,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Flag => "flag",
            Self::Model => "model",
            Self::Measured => "measured",
            Self::Assumed => "assumed",
        }
    }
}

impl<T> Part<T> {
    pub fn is_known(&self) -> bool {
        self.source != Source::Assumed
    }

    /// Replaces an assumption.
    pub fn measure(&mut self, value: T) {
        if !self.is_known() {
            *self = Self { value, source: Source::Measured };
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Part<U> {
        Part { value: convert(self.value), source: self.source }
    }
}

/// One way of feeding and reading the model, and how it did on the first `images` of the sample.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Candidate {
    pub resolution: Resolution,
    pub preprocess: String,
    pub normalize: String,
    pub channel_order: String,
    pub scores: String,
    pub label_mapping: String,
    pub images: usize,
    pub top1: f64,
    /// The mean natural logarithm of the true class's rank. Less is better.
    pub mean_log_rank: f64,
}

/// The size of an input. It is written as one side if it is square, else as `HxW`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub struct Resolution {
    pub height: usize,
    pub width: usize,
}

impl Resolution {
    pub const fn square(side: usize) -> Self {
        Self { height: side, width: side }
    }

    pub fn sides(self) -> [usize; 2] {
        [self.height, self.width]
    }
}

impl fmt::Display for Resolution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { height, width } = self;
        if height == width { write!(f, "{height}") } else { write!(f, "{height}x{width}") }
    }
}

impl FromStr for Resolution {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (height, width) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
        let side = |side: &str| side.trim().parse().ok().filter(|&side| side > 0);
        let sides = side(height).zip(side(width));
        let (height, width) =
            sides.ok_or_else(|| format!("`{text}` is not a whole number from 1 up, or two as HxW"))?;
        Ok(Self { height, width })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Written {
    Square(usize),
    Oblong(String),
}

impl From<Resolution> for Written {
    fn from(size: Resolution) -> Self {
        if size.height == size.width { Self::Square(size.height) } else { Self::Oblong(size.to_string()) }
    }
}

impl TryFrom<Written> for Resolution {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Square(side) => Ok(Self::square(side)),
            Written::Oblong(text) => text.parse(),
        }
    }
}
