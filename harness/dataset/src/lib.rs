//! Internal to icbench: image folders, labels, decoding and preprocessing.
//!
//! A [`Dataset`] lists images with their labels and [`Classes`], without decoding any. A [`Loader`] turns images into a
//! model's input: it decodes them, resizes them by a [`Recipe`], and stores them in an [`InputFormat`].

mod choice;
mod classes;
mod dataset;
mod decode;
mod error;
mod image_list;
mod input;
mod labels;
mod layout;
mod listing;
mod loader;
mod mapping;
mod normalize;
mod recipe;
mod resample;
mod text;

pub use choice::UnknownChoice;
pub use classes::Classes;
pub use dataset::{Dataset, DatasetOptions};
pub use decode::{Exif, MAX_PIXELS};
pub use error::{Error, ImageError, ImageFault, Warning};
pub use image_list::{ImageList, read_image_list};
pub use input::{Element, InputFormat, Layout, Packer};
pub use listing::{Image, content_sha256, list_images};
pub use loader::{ExactSize, Loader, OnBadImage};
pub use mapping::{LabelMapping, Labels, Reading, read_labels};
pub use normalize::{ChannelOrder, Normalize, Rgb};
pub use recipe::{Filter, Recipe, Scale};
pub use text::read_text;
