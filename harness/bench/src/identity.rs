//! What a run would measure now, found without running it, to hold a stored result against.

use std::path::Path;

use icbench_dataset::{Dataset, OnBadImage};

use crate::model::Model;
use crate::monitor::Monitor;
use crate::plan::Plan;
use crate::settings::values::{ModelChoice, Named, Weights};
use crate::source::Source;
use crate::{Error, Settings};

/// A run's model and images, and the settings that the model decides unless they are given.
pub struct Identity {
    pub model_sha256: String,
    pub resolution: Option<usize>,
    pub layout: &'static str,
    pub batch_size: usize,
    /// `None` for synthetic images, and for images or labels that are not on this machine.
    pub dataset: Option<Dataset>,
}

impl Identity {
    /// `None` if the model is not on this machine, and cannot be fetched.
    pub fn of(settings: &Settings) -> Result<Option<Self>, Error> {
        let model = match Model::load(settings, &Monitor::default()) {
            Ok(model) => model,
            Err(_) if matches!(settings.weights, Weights::Hub(_)) => return Ok(None),
            Err(_) if model_path(settings).is_some_and(|path| !path.exists()) => return Ok(None),
            Err(cause) => return Err(cause),
        };
        let plan = Plan::new(&model, settings, false)?;
        let lenient = Settings { on_bad_image: OnBadImage::Skip, ..settings.clone() };
        let dataset = match Source::open(&lenient, &model, &plan) {
            Ok(Source::Photographs { dataset, .. }) => Some(dataset),
            Ok(Source::Synthetic { .. }) => None,
            Err(_) if dataset_paths(settings).any(|path| !path.exists()) => None,
            Err(cause) => return Err(cause),
        };
        Ok(Some(Self {
            model_sha256: model.sha256(),
            resolution: (plan.format.width == plan.format.height).then_some(plan.format.width),
            layout: plan.layout.name(),
            batch_size: plan.batch_size,
            dataset,
        }))
    }
}

/// The files and folders that the settings name for a run to read.
pub fn named_inputs(settings: &Settings) -> impl Iterator<Item = &Path> {
    model_path(settings).into_iter().chain(dataset_paths(settings)).chain(settings.tuning_file.as_deref())
}

pub fn trace_path(settings: &Settings) -> Option<&Path> {
    settings.trace.as_deref()
}

fn model_path(settings: &Settings) -> Option<&Path> {
    match (&settings.model, &settings.weights) {
        (Some(ModelChoice::File(path)), _) | (_, Weights::Folder(path)) => Some(path),
        _ => None,
    }
}

fn dataset_paths(settings: &Settings) -> impl Iterator<Item = &Path> {
    let labels = settings.labels.as_deref().filter(|word| !word.as_os_str().eq_ignore_ascii_case("none"));
    [settings.dataset.path(), labels, settings.class_names.as_deref()].into_iter().flatten()
}
