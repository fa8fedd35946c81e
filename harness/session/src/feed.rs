//! How a model is fed and read. Each part comes from the first that knows it: a flag, the model, or a measurement.

mod conventions;
mod grade;
mod race;
mod runner;
mod settle;
mod trial;

use icbench_dataset::{ChannelOrder, ExactSize, LabelMapping, Normalize, Recipe};

pub use self::settle::{Settled, open_datasets, settle};
use crate::interface::{Interface, Output};
use crate::model::Model;
use crate::{Error, Monitor, Settings};
use icbench_record::{Part, Resolution, Source};

/// How an image becomes a model's input.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Preprocessing {
    pub resolution: Resolution,
    pub recipe: Recipe,
    pub normalize: Normalize,
    pub channel_order: ChannelOrder,
}

/// Each part of how a model is fed and read, and where it came from.
#[derive(Debug, Clone)]
pub struct Feed {
    pub resolution: Part<Resolution>,
    pub recipe: Part<Recipe>,
    pub exact_size: ExactSize,
    pub normalize: Part<Normalize>,
    pub channel_order: Part<ChannelOrder>,
    /// An index into [`Interface::outputs`].
    pub scores: Part<usize>,
    /// Nothing without labels.
    pub label_mapping: Option<Part<LabelMapping>>,
}

/// A model, its two ends, and how it is fed and read.
#[derive(Debug)]
pub struct Classifier {
    pub model: Model,
    pub interface: Interface,
    pub feed: Feed,
}

impl Classifier {
    /// As the flags and the model have it, without any trial.
    pub fn stated(model: Model, settings: &Settings) -> Result<Self, Error> {
        let interface = Interface::of(&model, settings)?;
        let feed = Feed::stated(&model, &interface, settings)?;
        Ok(Self { model, interface, feed })
    }

    /// The output that holds the scores.
    pub fn scores(&self) -> &Output {
        &self.interface.outputs[self.feed.scores.value]
    }
}

impl Feed {
    /// What the flags and the model say. The rest is assumed to follow the usual conventions.
    fn stated(model: &Model, interface: &Interface, settings: &Settings) -> Result<Self, Error> {
        let stated = &model.stated;
        let size = interface.resolution();
        let base = first_known(settings.preprocess, model.recipe(size)?, conventions::recipe(model));
        let is_adjusted = settings.crop.is_some() || settings.interpolation.is_some();
        let recipe = Part {
            value: settings.adjust(base.value)?,
            source: if is_adjusted && base.is_known() { Source::Flag } else { base.source },
        };
        let is_cropped = base.is_known() || settings.crop.is_some();
        let exact_size = if is_cropped { ExactSize::Recipe } else { ExactSize::Whole };

        let own_normalize = stated.normalization.map(|own| conventions::of_model(own, interface));
        let own_order = match stated.channel_order {
            _ if interface.format.channels == 1 => Some(ChannelOrder::Rgb),
            Some(icbench_import::ChannelOrder::Rgb) => Some(ChannelOrder::Rgb),
            Some(icbench_import::ChannelOrder::Bgr) => Some(ChannelOrder::Bgr),
            None => None,
        };
        let asked_scores = settings.scores.as_deref().map(|name| interface.output_named(name)).transpose()?;
        Ok(Self {
            resolution: first_known(settings.resolution, model.knows_resolution().then_some(size), size),
            recipe,
            exact_size: settings.exact_size.unwrap_or(exact_size),
            normalize: first_known(settings.normalization()?, own_normalize, conventions::normalize(interface)),
            channel_order: first_known(settings.channel_order, own_order, ChannelOrder::Rgb),
            scores: first_known(asked_scores, interface.own_scores(stated), 0),
            label_mapping: None,
        })
    }

    pub fn preprocessing(&self) -> Preprocessing {
        Preprocessing {
            resolution: self.resolution.value,
            recipe: self.recipe.value,
            normalize: self.normalize.value,
            channel_order: self.channel_order.value,
        }
    }
}

/// The model that the settings name, loaded for another size of input.
fn resized(resolution: Resolution, settings: &Settings) -> Result<(Model, Interface), Error> {
    let settings = Settings { resolution: Some(resolution), ..settings.clone() };
    let model = Model::load(&settings, &Monitor::default())?;
    let interface = Interface::of(&model, &settings)?;
    Ok((model, interface))
}

fn first_known<T>(flag: Option<T>, model: Option<T>, usual: T) -> Part<T> {
    match (flag, model) {
        (Some(value), _) => Part { value, source: Source::Flag },
        (None, Some(value)) => Part { value, source: Source::Model },
        (None, None) => Part { value: usual, source: Source::Assumed },
    }
}
