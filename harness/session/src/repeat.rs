//! `icbench run --from`: the settings of a stored result, and what has changed since it was made.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::path::PathBuf;

use icbench_io::text::figure;
use icbench_record::{Destination, Fields, Input, Record, Source, Stored, Warning};
use icbench_runtimes::RuntimeKind;
use serde_json::Value;

use crate::settings::{Flag, Given, default_tuning_file, without_home};
use crate::{Error, ErrorKind, Model, Monitor, Settings};

/// Where the earlier run wrote to, which a repetition leaves alone.
const NOT_REPEATED: [&str; 3] = ["output", "trace", "image-cache"];
/// What a result's `config` holds besides settings.
const DERIVED: [&str; 1] = ["normalize_in"];

/// The stored settings that were resolved for one model, and so do not outlast it.
const OF_THE_MODEL: [&str; 13] = [
    "weights",
    "multiplier",
    "resolution",
    "layout",
    "preprocess",
    "crop",
    "interpolation",
    "exact_size",
    "normalize",
    "mean",
    "std",
    "scores",
    "label_mapping",
];

/// Settings, and the stored ones that do not outlast a new value.
const DEPENDENTS: [(&str, &[&str]); 14] = [
    ("backend", &["provider", "runtime_option"]),
    ("provider", &["runtime_option"]),
    ("model", &OF_THE_MODEL),
    ("weights", OF_THE_MODEL.split_at(1).1),
    ("dataset", &["labels", "label_mapping"]),
    ("labels", &["label_mapping"]),
    ("class-names", &["label_mapping"]),
    ("preprocess", &["crop", "interpolation", "exact_size"]),
    ("crop", &["exact_size"]),
    ("normalize", &["mean", "std"]),
    ("mean", &["normalize"]),
    ("std", &["normalize"]),
    ("scenario", &["rate", "latency_bound", "batch_delay", "with_load", "until_valid", "seed", "duration", "prefetch"]),
    ("duration", &["until_valid"]),
];

/// What may change while the settings stay, and the fields of a result that show it.
const CIRCUMSTANCES: [(&str, &[&str]); 4] = [
    ("model", &["model.sha256", "model.companions_sha256"]),
    ("dataset", &["dataset.fingerprint", "dataset.content_sha256", "dataset.size"]),
    (
        "machine",
        &[
            "host.cpu",
            "host.arch",
            "host.isa",
            "host.cores",
            "host.usable_cores",
            "host.core_types",
            "host.os",
            "host.kernel",
            "device.name",
            "device.driver",
        ],
    ),
    ("tool", &["tool.version", "tool.commit"]),
];

/// A stored result that a run repeats.
pub struct Earlier {
    path: PathBuf,
    record: Record,
    fields: Fields,
}

impl Earlier {
    pub fn read(path: PathBuf) -> Result<Self, Error> {
        let unfit = |cause: &dyn Display| ErrorKind::Other.error(format!("--from: {}: {cause}", path.display()));
        let Stored { record, fields } = Stored::read(&path).map_err(|cause| unfit(&cause))?;
        if fields.config.is_empty() && record.status == icbench_record::Status::Failed {
            return Err(unfit(&"it holds no settings: its run failed before it began"));
        }
        Ok(Self { path, record, fields })
    }

    /// The stored settings and tags, with the typed flags over them. Variables set only what is not repeated.
    pub fn settings(&self, flags: &Given, monitor: &Monitor) -> Result<Settings, Error> {
        let has_changed = |name: &&str| self.new_value(name, flags).is_some();
        let mut changed: Vec<&str> = DEPENDENTS.iter().map(|&(name, _)| name).filter(has_changed).collect();
        let settings = self.settings_after(&changed, flags)?;
        if changed.iter().any(is_of_model) && self.record.model.sha256 == Model::load(&settings, monitor)?.sha256() {
            // The model has only moved.
            changed.retain(|name| !is_of_model(name));
            return self.settings_after(&changed, flags);
        }
        Ok(settings)
    }

    /// The settings without what depends on the flags that have `changed`.
    fn settings_after(&self, changed: &[&str], flags: &Given) -> Result<Settings, Error> {
        let left_out = self.left_out(changed, flags);
        let mut settings = Settings { tags: self.record.tags.clone(), ..Settings::default() };
        let unfit = |key, cause| ErrorKind::Other.error(format!("--from: {}: {key}: {cause}", self.path.display()));
        for (key, value) in self.fields.config.iter().filter(|(key, _)| !left_out.contains(&key.as_str())) {
            match Flag::of_key(key) {
                _ if matches!(value, Value::Null | Value::Bool(false)) => {}
                Some(flag) if !is_repeated(flag) => {}
                Some(flag) => {
                    for typed in Fields::typed(value) {
                        flag.apply(&mut settings, typed.as_ref()).map_err(|cause| unfit(key, cause))?;
                    }
                }
                None => return Err(unfit(key, "this icbench has no such setting".into())),
            }
        }
        if ["model", "weights"].iter().all(|name| self.new_value(name, flags).is_none()) {
            settings.commit.clone_from(&self.record.model.commit);
        }
        flags.applied_to(settings, |flag| !is_repeated(flag))
    }

    /// The keys of `config` that are not repeated.
    fn left_out(&self, changed: &[&str], flags: &Given) -> Vec<&'static str> {
        let outdated = DEPENDENTS.iter().filter(|(name, _)| changed.contains(name));
        let mut keys: Vec<_> = outdated.flat_map(|(_, keys)| keys.iter().copied()).chain(DERIVED).collect();
        // Another runtime takes the layout of its file format.
        let is_runtime = |name: &OsString| RuntimeKind::ALL.iter().any(|kind| name.eq_ignore_ascii_case(kind.name()));
        keys.extend(self.new_value("backend", flags).is_some_and(is_runtime).then_some("layout"));
        keys.extend(self.new_value("model", flags).map(|_| "weights"));

        let input = self.record.input.as_ref();
        let has_own_order = input.is_some_and(|input| input.channel_order.source == Source::Flag);
        keys.extend((changed.iter().any(is_of_model) && !has_own_order).then_some("channel_order"));
        // Given as a flag, an assumption would pass for knowledge.
        keys.extend(input.into_iter().flat_map(Input::parts).filter(|(_, part)| !part.is_known()).map(|(key, _)| key));
        let usual_tuning_file = default_tuning_file().map(|path| without_home(&path));
        keys.extend((self.record.config.tuning_file == usual_tuning_file).then_some("tuning_file"));
        keys
    }

    /// What is typed for a flag, if that is not the stored value.
    fn new_value<'a>(&self, name: &str, flags: &'a Given) -> Option<&'a OsString> {
        let stored = self.fields.config.get(&name.replace('-', "_")).map(Fields::text);
        flags.values(name).last().filter(|typed| typed.to_str() != stored.as_deref())
    }

    pub fn check_is_kept(&self, destination: &Destination) -> Result<(), Error> {
        let Destination::File(output) = destination else { return Ok(()) };
        match (fs::canonicalize(output), fs::canonicalize(&self.path)) {
            (Ok(file), Ok(own)) if file == own => {
                Err(Error::Usage(format!("--output would overwrite {}, which this run repeats", output.display())))
            }
            _ => Ok(()),
        }
    }

    /// A warning for each thing that is different in `record`, and a line for the summary.
    pub fn compare(&self, record: &Record) -> (Vec<Warning>, String) {
        let now = Fields::of(record);
        let repeated = self.fields.config.keys().filter(|key| Flag::of_key(key).is_some_and(is_repeated));
        let settings: Vec<_> = repeated.map(|key| format!("config.{key}")).collect();
        let settings: Vec<_> = settings.iter().map(String::as_str).collect();
        let mut warnings = Vec::new();
        let mut changed = Vec::new();
        for (what, fields) in CIRCUMSTANCES.into_iter().chain([("configuration", &settings[..])]) {
            let changes: Vec<_> = fields.iter().filter_map(|field| self.change(field, &now)).collect();
            if !changes.is_empty() {
                let message = format!("the {what} has changed: {}", changes.join("; "));
                warnings.push(Warning::new(&format!("{what}_changed"), message));
                changed.push(what);
            }
        }
        let time = self.record.timing.predict.as_ref().map(|predict| figure(predict.median_ms));
        let time = time.map(|time| format!(" (predict {time} ms)")).unwrap_or_default();
        let changed = if changed.is_empty() { "nothing".into() } else { changed.join(", ") };
        (warnings, format!("{}{time}; changed since: {changed}", self.path.display()))
    }

    /// Nothing is said of a field that the earlier result lacks.
    fn change(&self, field: &str, now: &Fields) -> Option<String> {
        let was = self.fields.get(field)?;
        let is = now.get(field)?;
        // An input that is not square was stored without its size.
        let is_same = was == is
            || was.is_null() && field == "config.resolution"
            || was.is_number() && was.as_f64() == is.as_f64();
        (!is_same).then(|| format!("{field} was {}, and is {}", Fields::text(was), Fields::text(is)))
    }
}

fn is_repeated(flag: &Flag) -> bool {
    !NOT_REPEATED.contains(&flag.name)
}

fn is_of_model(flag: &&str) -> bool {
    ["model", "weights"].contains(flag)
}
