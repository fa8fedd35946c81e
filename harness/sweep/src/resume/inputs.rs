//! Holding the model and images of a stored result against the files as they are now. Each is read once.

use std::collections::HashMap;
use std::rc::Rc;

use icbench_session::Error;
use icbench_session::Identity;
use icbench_session::settings::FLAGS;
use serde_json::{Map, Value};

use crate::plan;
use icbench_record::Record;

/// The flags outside the groups `Model` and `Images` that have a say in what a point reads.
const DECISIVE: [&str; 3] = ["backend", "scores", "label-mapping"];
const MODEL_FLAGS: [&str; 3] = ["model", "weights", "multiplier"];
const IMAGE_FLAGS: [&str; 1] = ["dataset"];
/// Stands for the hash of a model that is one file.
const NO_COMPANIONS: &str = "none";

/// What a point would measure now. `None` stands for what is not on this machine.
#[derive(Default)]
pub struct Current {
    model_sha256: Option<String>,
    companions_sha256: Option<String>,
    /// Under each reading of the labels.
    fingerprints: Vec<String>,
    content_sha256: Option<String>,
    /// The settings that the model decides, as `config` has them.
    pub defaults: Map<String, Value>,
}

#[derive(Default)]
pub struct Inputs {
    /// By the flags that decide them.
    points: HashMap<Vec<String>, Rc<Current>>,
    /// By the flag that names the images.
    contents: HashMap<Vec<String>, String>,
    /// Of what is not on this machine, the digest in the first result, by its field and its flags.
    first_seen: HashMap<(&'static str, Vec<String>), String>,
}

impl Inputs {
    pub fn of(&mut self, arguments: &[String]) -> Result<Rc<Current>, Error> {
        let flags = decisive(arguments);
        if let Some(known) = self.points.get(&flags) {
            return Ok(known.clone());
        }
        let mut current = Current::default();
        if let Some(identity) = Identity::of(&plan::settings(&flags)?)? {
            current.model_sha256 = Some(identity.model_sha256);
            current.companions_sha256 = identity.companions_sha256.or(Some(NO_COMPANIONS.into()));
            current.fingerprints = identity.fingerprints;
            current.defaults.insert("resolution".into(), serde_json::json!(identity.resolution));
            current.defaults.insert("layout".into(), identity.layout.into());
            current.defaults.insert("batch_size".into(), identity.batch_size.into());
            if let Some(dataset) = identity.dataset {
                let contents = self.contents.entry(named(arguments, &IMAGE_FLAGS));
                current.content_sha256 = Some(contents.or_insert_with(|| dataset.content_sha256()).clone());
            }
        }
        Ok(self.points.entry(flags).or_insert(current.into()).clone())
    }

    /// What has changed since `result` was made. Of what is not on this machine, results must at least agree.
    pub fn difference(&mut self, result: &Record, arguments: &[String], current: &Current) -> Option<String> {
        let mut compare = |change, field, stored: Option<&str>, now: &Option<String>, flags| {
            let stored = stored?;
            let (expected, whose) = match now {
                Some(now) => (now, "it is now"),
                None => (&*self.first_seen.entry((field, flags)).or_insert(stored.into()), "another result has"),
            };
            (stored != expected).then(|| format!("{change}: {field} is {stored:.12}, and {whose} {expected:.12}"))
        };
        let Current { model_sha256, companions_sha256, fingerprints, content_sha256, .. } = current;
        let flags = named(arguments, &MODEL_FLAGS);
        let model = compare("the model has changed", "model.sha256", Some(&result.model.sha256), model_sha256, flags);
        // Files that have appeared beside the model are a change too, where the result is new enough to know of them.
        let stored = result.model.companions_sha256.as_deref().or(result.input.as_ref().map(|_| NO_COMPANIONS));
        let flags = named(arguments, &MODEL_FLAGS);
        let model = model
            .or_else(|| compare("the model has changed", "model.companions_sha256", stored, companions_sha256, flags));
        if model.is_some() || result.dataset.fingerprint == "synthetic" {
            return model;
        }
        let stored = result.dataset.content_sha256.as_deref();
        let flags = named(arguments, &IMAGE_FLAGS);
        compare("the images have changed", "dataset.content_sha256", stored, content_sha256, flags).or_else(|| {
            let stored = &result.dataset.fingerprint;
            let fingerprint = &fingerprints.iter().find(|&now| stored == now).or(fingerprints.first()).cloned();
            compare(
                "the images or labels have changed",
                "dataset.fingerprint",
                Some(stored),
                fingerprint,
                decisive(arguments),
            )
        })
    }

    pub fn doubt(&self) -> Option<String> {
        let doubt = "a model or dataset is not on this machine, so its results were only checked against each other";
        (!self.first_seen.is_empty()).then(|| doubt.into())
    }
}

fn decisive(arguments: &[String]) -> Vec<String> {
    let grouped = FLAGS.iter().filter(|flag| ["Model", "Images"].contains(&flag.group)).map(|flag| flag.name);
    named(arguments, &Vec::from_iter(grouped.chain(DECISIVE)))
}

fn named(arguments: &[String], names: &[&str]) -> Vec<String> {
    arguments.iter().filter(|argument| names.contains(&plan::split(argument).0)).cloned().collect()
}
