//! Holding the settings of a stored result against a point's flags.

use std::path::Path;

use icbench_session::Settings;
use icbench_session::settings::FLAGS;
use serde_json::{Map, Value};

use crate::plan;
use icbench_record::{Fields, Record, Stored};

/// A result stores these as they were resolved, and not as they were given.
const RESOLVED: [&str; 13] = [
    "model",
    "multiplier",
    "resolution",
    "layout",
    "threads",
    "batch-size",
    "preprocess",
    "exact-size",
    "normalize",
    "channel-order",
    "scores",
    "label-mapping",
    "tuning-file",
];
/// The sweep sets these itself.
const NOT_COMPARED: [&str; 2] = ["output", "image-cache"];

/// How the flags that a run `had` differ from those that its point `has`, in any order.
pub fn flag_difference(had: &[String], has: &[String]) -> Option<String> {
    let only_in = |these: &[String], others: &[String]| {
        let own: Vec<_> = these.iter().filter(|one| !others.iter().any(|other| is_same(one, other))).cloned().collect();
        (!own.is_empty()).then(|| own.join(" "))
    };
    match (only_in(had, has), only_in(has, had)) {
        (None, None) => None,
        (Some(had), None) => Some(format!("it ran with {had}, which the point does not have")),
        (None, Some(has)) => Some(format!("it ran without {has}")),
        (Some(had), Some(has)) => Some(format!("it ran with {had}, and the point has {has}")),
    }
}

/// A stored `~` is the home folder of whoever made the run, so it stands for any.
fn is_same(one: &str, other: &str) -> bool {
    let [(name, one), (other_name, other)] = [one, other].map(plan::split);
    let abbreviates = |short: &str, long: &str| {
        Path::new(short)
            .strip_prefix("~")
            .is_ok_and(|rest| Path::new(long).has_root() && Path::new(long).ends_with(rest))
    };
    name == other_name && (one == other || abbreviates(one, other) || abbreviates(other, one))
}

/// How the `config` of a result without flags differs from a point's. Its model decides the `defaults`.
pub fn config_difference(result: &Stored, arguments: &[String], defaults: &Map<String, Value>) -> Option<String> {
    let stated = |name| arguments.iter().map(|argument| plan::split(argument)).filter(move |flag| flag.0 == name);
    let compared =
        FLAGS.iter().filter(|flag| !flag.adds_up()).map(|flag| flag.name).filter(|name| !NOT_COMPARED.contains(name));
    for name in compared {
        let key = name.replace('-', "_");
        let stored = result.fields.config.get(&key).and_then(text);
        let expected = match stated(name).next() {
            // A result leaves out a device that its back end has no use for.
            Some(_) if name == "device" && stored.is_none() => continue,
            Some((_, value)) => Some(value.to_owned()),
            None if name == "threads" => default_threads(&result.record).map(|threads| threads.to_string()),
            None if defaults.contains_key(&key) => text(&defaults[&key]),
            None if RESOLVED.contains(&name) => continue,
            None => None,
        };
        if stored != expected && with_only(name, stored.as_deref()) != with_only(name, expected.as_deref()) {
            let [stored, expected] = [stored, expected].map(|value| value.unwrap_or_else(|| "the default".into()));
            return Some(format!("its {key} is {stored}, and the point's is {expected}"));
        }
    }
    let options = result.record.config.runtime_option.clone().unwrap_or_default();
    let pairs = [("tag", &result.record.tags), ("runtime-option", &options)];
    pairs.into_iter().find_map(|(name, stored)| {
        let stored: Vec<_> = stored.iter().map(|(key, value)| format!("--{name}={key}={value}")).collect();
        let stated: Vec<_> = stated(name).map(|(_, pair)| format!("--{name}={pair}")).collect();
        let is_same = plan::settings(&stored).is_ok_and(|stored| plan::settings(&stated).ok() == Some(stored));
        flag_difference(&stored, &stated).filter(|_| !is_same)
    })
}

/// The default settings with one value, so that two ways to write it compare equal. `None` if it cannot be typed.
fn with_only(name: &str, value: Option<&str>) -> Option<Settings> {
    let mut settings = Settings::default();
    // Giving the default duration would otherwise change this too.
    settings.until_valid = Some(false);
    value.map_or(Ok(()), |value| settings.set(name, value).map(drop)).ok()?;
    Some(settings)
}

/// What the result's own machine gave a stream, unless told otherwise.
fn default_threads(Record { host, config, .. }: &Record) -> Option<usize> {
    Some(host.usable_cores.checked_div(config.streams)?.saturating_sub(config.prefetch.into()).max(1))
}

fn text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| Fields::text(value))
}
