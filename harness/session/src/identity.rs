//! What a run would measure now, found without running it, to hold a stored result against.

use icbench_dataset::Dataset;

use crate::feed::{Classifier, open_datasets};
use crate::model::Model;
use crate::monitor::Monitor;
use crate::plan::Plan;
use crate::settings::values::{Named, Weights};
use crate::{Error, Settings};
use icbench_record::Resolution;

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
            Err(_) if matches!(settings.checkpoint(), Weights::Hub(_)) => return Ok(None),
            Err(_) if settings.model_path().is_some_and(|path| !path.exists()) => return Ok(None),
            Err(cause) => return Err(cause),
        };
        let classifier = Classifier::stated(model, settings)?;
        let plan = Plan::new(&classifier, settings, false)?;
        let datasets = match open_datasets(&classifier, settings) {
            Err(_) if settings.dataset_paths().any(|path| !path.exists()) => Vec::new(),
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
