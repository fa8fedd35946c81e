//! What a model says about how it is fed and read: in its metadata, by its first nodes, and in configs beside it.

mod beside;
pub(crate) mod config;
mod names;
pub(crate) mod own;
mod ports;
pub(crate) mod python;
mod rescaling;
pub(crate) mod timm;
pub(crate) mod transformers;
pub(crate) mod ultralytics;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Fault, ImportError, Model, Notice, ReadOptions};
use beside::Configs;
use names::Names;
pub(crate) use ports::Ports;

/// `None` stands for what is not said.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stated {
    /// How pixels become the real values of the first input.
    pub normalization: Option<Normalization>,
    pub channel_order: Option<ChannelOrder>,
    pub geometry: Option<Geometry>,
    /// Height and width.
    pub resolution: Option<[usize; 2]>,
    /// One for each score, the background included. A single score may have two.
    pub class_names: Option<Vec<String>>,
    /// The name of the output that holds the scores, among several.
    pub scores: Option<String>,
    pub exporter: Option<Exporter>,
}

/// `real = (pixel - mean) / std` for red, green and blue pixels from 0 to 255. A quantized input then stores `real`
/// under its own scale and zero point.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Normalization {
    pub mean: [f32; 3],
    pub std: [f32; 3],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChannelOrder {
    Rgb,
    Bgr,
}

/// How an image is brought to the input's size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Geometry {
    /// Scales the short side, then cuts out the middle.
    CentreCrop { scale: CropScale, filter: Filter },
    /// Resizes the whole image.
    Stretch { filter: Filter },
    /// A value of `--preprocess`.
    Recipe(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CropScale {
    /// timm's: the resolution is this share of the short side.
    Fraction(f64),
    /// transformers': the short side has this many pixels, at [`Stated::resolution`] or else at the input's size.
    ShortSide(u32),
}

/// Pillow's filters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    Nearest,
    Bilinear,
    Bicubic,
    Lanczos,
    Box,
}

/// The framework that a model came from, whose conventions it is likely to follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Exporter {
    PyTorch,
    TensorFlow,
}

impl Normalization {
    /// Pixels as they are.
    pub const RAW: Self = Self::uniform(0.0, 1.0);
    /// From 0 to 1.
    pub const UNIT: Self = Self::uniform(0.0, 255.0);
    /// From -1 to 1.
    pub const SYMMETRIC: Self = Self::uniform(127.5, 127.5);

    pub(crate) const fn uniform(mean: f32, std: f32) -> Self {
        Self { mean: [mean; 3], std: [std; 3] }
    }

    /// Itself, unless it would give values that are not finite.
    pub(crate) fn checked(self) -> Result<Self, Fault> {
        let Self { mean, std } = self;
        if mean.iter().all(|mean| mean.is_finite()) && std.iter().all(|std| std.is_normal()) {
            Ok(self)
        } else {
            Err(Fault::damaged(format!("mean {mean:?} and deviation {std:?} are no normalisation")))
        }
    }
}

/// A height and width from a file, unless no image can have them.
fn checked_resolution([height, width]: [usize; 2]) -> Result<[usize; 2], Fault> {
    const SIDES: std::ops::RangeInclusive<usize> = 1..=1 << 16;
    if SIDES.contains(&height) && SIDES.contains(&width) {
        Ok([height, width])
    } else {
        Err(Fault::damaged(format!("{height}x{width} is not the size of an image")))
    }
}

impl Filter {
    fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.to_lowercase().into()).ok()
    }
}

impl Stated {
    /// Each part from `self`, or else from `later`.
    pub(crate) fn or(self, later: Self) -> Self {
        // A short side in pixels holds only at the resolution that it was stated with.
        let is_in_pixels = matches!(later.geometry, Some(Geometry::CentreCrop { scale: CropScale::ShortSide(_), .. }));
        let carries_over = !is_in_pixels || self.resolution.is_none() || self.resolution == later.resolution;
        Self {
            normalization: self.normalization.or(later.normalization),
            channel_order: self.channel_order.or(later.channel_order),
            geometry: self.geometry.or(later.geometry.filter(|_| carries_over)),
            resolution: self.resolution.or(later.resolution),
            class_names: self.class_names.or(later.class_names),
            scores: self.scores.or(later.scores),
            exporter: self.exporter.or(later.exporter),
        }
    }
}

/// What one source says, and what came up while it was read.
#[derive(Default)]
pub(crate) struct Source {
    pub stated: Stated,
    pub notices: Vec<Notice>,
    /// The other files that it refers to or consists of.
    pub files: Vec<PathBuf>,
}

impl Source {
    /// Adds a part of a file's metadata. The model runs without it, so a fault in it is only a notice.
    pub fn add(&mut self, part: Result<Stated, Fault>) {
        match part {
            Ok(part) => self.stated = std::mem::take(&mut self.stated).or(part),
            Err(Fault::Damaged(reason)) => self.ignore(&reason),
            Err(fault) => self.ignore(&fault.to_string()),
        }
    }

    fn ignore(&mut self, reason: &str) {
        let message = format!("part of the model's metadata is not used: {reason}");
        self.notices.push(Notice { code: "metadata_ignored", message });
    }

    fn cannot_preprocess(&mut self, what: &str) {
        let message = format!("the model's preprocessing, with {what}, is not one that icbench has");
        self.notices.push(Notice { code: "unknown_preprocessing", message });
    }

    pub fn or(self, later: Self) -> Self {
        Self {
            stated: self.stated.or(later.stated),
            notices: [self.notices, later.notices].concat(),
            files: [self.files, later.files].concat(),
        }
    }

    /// Drops class names that fit no output, and names the output that they single out.
    fn fit(&mut self, ports: &Ports) {
        let Some(count) = self.stated.class_names.as_ref().map(Vec::len) else { return };
        if ports.may_score(count) {
            self.stated.scores = self.stated.scores.take().or_else(|| ports.singled_out(count));
        } else {
            self.stated.class_names = None;
            self.ignore(&format!("it has {count} class names, but no output has as many scores"));
        }
    }
}

/// Reads the graph of the file at `path` with `read`, and adds all that is stated about it.
pub(crate) fn describe(
    mut metadata: Source,
    path: &Path,
    options: &ReadOptions,
    read: impl Fn(&ReadOptions) -> Result<Model, ImportError>,
) -> Result<Model, ImportError> {
    let configs = Configs::beside(path)?;
    let read_at = |resolution| read(&ReadOptions { resolution, ..options.clone() });
    let own_resolution = options.resolution.or(metadata.stated.resolution);
    let resolution = own_resolution.or(configs.resolution());
    let mut model = read_at(resolution)?;
    let ports = Ports::of(&model.graph);
    let configured = configs.fitting(&ports, own_resolution.is_some());
    // Only the graph shows that a config is another model's, and its resolution must then be taken back.
    if resolution != own_resolution.or(configured.stated.resolution) {
        model = read_at(own_resolution)?;
    }
    metadata.fit(&ports);
    metadata.add(Ok(rescaling::stated_by(&model.graph)));
    let all = metadata.or(configured);
    model.stated = all.stated;
    model.files = all.files;
    model.notices.extend(all.notices);
    Ok(model)
}

/// All that is stated about the file at `path`, whose graph is not read.
pub(crate) fn without_graph(mut metadata: Source, ports: &Ports, path: &Path) -> Result<Source, ImportError> {
    metadata.fit(ports);
    Ok(metadata.or(Configs::beside(path)?.fitting(ports, false)))
}
