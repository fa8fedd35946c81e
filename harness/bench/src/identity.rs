//! What a run would measure now, found without running it, to hold a stored result against.

use std::path::Path;

use icbench_dataset::Dataset;

use crate::feed::{Classifier, open_datasets};
use crate::model::Model;
use crate::monitor::Monitor;
use crate::plan::Plan;
use crate::record::Resolution;
use crate::settings::values::{ModelChoice, Named, Weights};
use crate::{Error, Settings};

/// A run's model and images, and the settings that the model decides unless they are given.
pub struct Identity {
    pub model_sha256: String,
    pub companions_sha256: Option<String>,
    pub resolution: Resolution,
    pub layout: &'static str,
    pub batch_size: usize,
    /// The dataset's, under each reading of its labels.
    pub fingerprints: Vec<String>,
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
        let classifier = Classifier::stated(model, settings)?;
        let plan = Plan::new(&classifier, settings, false)?;
        let datasets = match open_datasets(&classifier, settings) {
            Err(_) if dataset_paths(settings).any(|path| !path.exists()) => Vec::new(),
            datasets => datasets?,
        };
        let mut identity = Self {
            model_sha256: classifier.model.sha256(),
            companions_sha256: classifier.model.companions_sha256()?,
            resolution: classifier.interface.resolution(),
            layout: plan.layout.name(),
            batch_size: plan.batch_size,
            fingerprints: Vec::new(),
            dataset: None,
        };
        for (_, mut dataset) in datasets {
            identity.fingerprints.push(dataset.fingerprint());
            for reading in 1..dataset.readings().len() {
                dataset.adopt(reading);
                identity.fingerprints.push(dataset.fingerprint());
            }
            identity.dataset = Some(dataset);
        }
        Ok(Some(identity))
    }
}

/// The files and folders that the settings name for a run to read.
pub fn named_inputs(settings: &Settings) -> impl Iterator<Item = &Path> {
    named_sources(settings).chain(settings.tuning_file.as_deref())
}

/// Those of the model and the dataset.
pub fn named_sources(settings: &Settings) -> impl Iterator<Item = &Path> {
    model_path(settings).into_iter().chain(dataset_paths(settings))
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
