//! The circumstances of a run, and which of them keep runs apart.

use std::collections::{BTreeMap, BTreeSet};

use icbench_record::{CLOSED_LOOP, Fields};
use serde_json::Value;

/// Fields that differ between runs without bearing on them. Hashes stand for the paths.
const IGNORED: &[&str] = &[
    "config.class_names",
    "config.device",
    "config.image_cache",
    "config.labels",
    "config.model",
    "config.output",
    "config.profile",
    "config.sensors",
    "config.trace",
    "config.tuning_file",
    "config.weights",
    "device.precision",
    "host.memory_bytes",
    "host.throttled_ms",
];

/// Fields that may differ among the runs of a point. So may tags. The key or the fingerprint shows the first three.
const INCIDENTAL: &[&str] = &[
    "config.classes",
    "config.label_mapping",
    "config.scores",
    "config.dataset",
    "config.duration",
    "config.on_bad_image",
    "config.seed",
    "config.until_valid",
    "host.cpus",
    "host.kernel",
    "host.os",
    "host.usable_cores",
];

/// What a result without these fields ran with. They are left out, so that it has the same facts as a later one.
const AS_EVER: [(&str, &str); 3] =
    [("config.scenario", CLOSED_LOOP), ("config.with_load", "false"), ("config.until_valid", "false")];

/// Settings that the model decides unless they are given.
const FROM_THE_MODEL: &[&str] = &[
    "config.channel_order",
    "config.exact_size",
    "config.layout",
    "config.multiplier",
    "config.normalize",
    "config.normalize_in",
    "config.preprocess",
    "config.resolution",
];

/// The fields of `model` and `dataset` that count. The others follow from these.
const OF_THE_INPUTS: [&str; 5] = ["model.name", MODEL_HASH, "model.weights", FINGERPRINT, CONTENT_HASH];

pub const MODEL_HASH: &str = "model.sha256";
/// Of the images' names, sizes and labels.
pub const FINGERPRINT: &str = "dataset.fingerprint";
/// Of the images' names and contents. Earlier releases stored none, so it keeps apart only runs that both have one.
pub const CONTENT_HASH: &str = "dataset.content_sha256";

/// The software under test. A point's history spans builds, and its figures are those of the newest.
const BUILD: [&str; 3] = ["tool.version", "tool.commit", "device.driver"];

/// The start of a tag's name.
pub const TAG: &str = "tags.";

/// Values as text, under their paths in the result file, such as `host.cpu`.
#[derive(Debug, Default)]
pub struct Facts(BTreeMap<String, String>);

impl Facts {
    pub fn of(fields: &Fields) -> Self {
        let mut facts = Self::default();
        for (section, fields) in fields.sections() {
            for (field, value) in fields {
                let name = format!("{section}.{field}");
                if !["model", "dataset"].contains(&section) || OF_THE_INPUTS.contains(&name.as_str()) {
                    facts.add(name, value);
                }
            }
        }
        facts
    }

    /// Nulls, lists and objects are passed over, but for a setting's `KEY=VALUE` pairs.
    pub fn add(&mut self, name: String, value: &Value) {
        if let Some(pairs) = value.as_object().filter(|_| name.starts_with("config.")) {
            pairs.iter().for_each(|(key, value)| self.add(format!("{name}.{key}"), value));
        }
        if !IGNORED.contains(&name.as_str()) && !matches!(value, Value::Null | Value::Array(_) | Value::Object(_)) {
            let value = Fields::text(value);
            if !AS_EVER.contains(&(&name, &value)) {
                self.0.insert(name, value);
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// What runs must share to be pooled. A field that a later release adds counts, which errs on the safe side;
    /// a switch that is off does not, since earlier releases ran without it too.
    pub fn identity(&self) -> impl Iterator<Item = (&str, &str)> {
        let may_differ = |name| INCIDENTAL.contains(&name) || BUILD.contains(&name) || name.starts_with(TAG);
        let is_off = |name, value| value == "false" || (name, value) == ("config.exact_size", "whole");
        self.iter().filter(move |&(name, value)| !may_differ(name) && name != CONTENT_HASH && !is_off(name, value))
    }

    /// The machine, and the settings that outlast a change of the model or the images.
    pub fn setup(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_input = |name: &str| name.starts_with("model.") || name == FINGERPRINT || FROM_THE_MODEL.contains(&name);
        self.identity().filter(move |(name, _)| !is_input(name))
    }

    /// Whether the images and their labels are the same, as far as both runs tell.
    pub fn has_dataset_of(&self, other: &Self) -> bool {
        self.get(FINGERPRINT) == other.get(FINGERPRINT) && self.has_contents_of(other) != Some(false)
    }

    /// Whether the images are the same, whatever their labels. `None` unless both runs hashed them.
    pub fn has_contents_of(&self, other: &Self) -> Option<bool> {
        Some(self.get(CONTENT_HASH)? == other.get(CONTENT_HASH)?)
    }

    pub fn build(&self) -> [Option<&str>; 3] {
        BUILD.map(|name| self.get(name))
    }

    /// The CPU and its cores, for people.
    pub fn machine(&self) -> Option<String> {
        Some(format!("{}, {} cores", self.get("host.cpu")?, self.get("host.cores")?))
    }
}

/// The names of the identifying facts that are not the same in all of `facts`.
pub fn distinguishing<'a>(facts: &[&'a Facts]) -> Vec<&'a str> {
    let names: BTreeSet<_> = facts.iter().flat_map(|facts| facts.identity()).map(|(name, _)| name).collect();
    let differs = |name: &&str| facts.iter().any(|other| other.get(name) != facts[0].get(name));
    let mut names: Vec<_> = names.into_iter().filter(differs).collect();
    let told_apart: BTreeSet<Vec<_>> = facts.iter().map(|facts| facts.identity().collect()).collect();
    names.extend((told_apart.len() < facts.len()).then_some(CONTENT_HASH));
    names
}

/// A value for people: a hash is cut to its first digits.
pub fn brief(value: &str) -> &str {
    let is_hash = value.len() >= 32 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { &value[..12] } else { value }
}
