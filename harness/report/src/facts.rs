//! The circumstances of a run, and which of them keep runs apart.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

/// Fields that differ between runs without bearing on them. Hashes stand for the paths.
const IGNORED: &[&str] = &[
    "config.class_names",
    "config.device",
    "config.image_cache",
    "config.labels",
    "config.model",
    "config.output",
    "config.profile",
    "config.trace",
    "config.tuning_file",
    "config.weights",
    "host.memory_bytes",
    "host.throttled_ms",
];

/// Fields that may differ among the runs of a point. So may tags.
const INCIDENTAL: &[&str] =
    &["config.dataset", "config.duration", "config.on_bad_image", "host.kernel", "host.os", "host.usable_cores"];

/// The software under test. A point's history spans builds, and its figures are those of the newest.
const BUILD: [&str; 3] = ["tool.version", "tool.commit", "device.driver"];

/// The start of a tag's name.
pub const TAG: &str = "tags.";

/// Values as text, under their paths in the result file, such as `host.cpu`.
#[derive(Debug, Default)]
pub struct Facts(BTreeMap<String, String>);

impl Facts {
    /// Adds the fields of one object of the result file, other than nulls, lists and objects.
    pub fn add(&mut self, section: &str, fields: Map<String, Value>) {
        for (field, value) in fields {
            let name = format!("{section}.{field}");
            match value {
                _ if IGNORED.contains(&name.as_str()) => None,
                Value::Null | Value::Array(_) | Value::Object(_) => None,
                Value::String(text) => self.0.insert(name, text),
                other => self.0.insert(name, other.to_string()),
            };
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
        self.iter().filter(move |&(name, value)| !may_differ(name) && value != "false")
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
    names.into_iter().filter(|name| facts.iter().any(|other| other.get(name) != facts[0].get(name))).collect()
}

/// A value for people: a hash is cut to its first digits.
pub fn brief(value: &str) -> &str {
    let is_hash = value.len() >= 32 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { &value[..12] } else { value }
}
