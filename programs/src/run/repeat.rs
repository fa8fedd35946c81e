//! `icbench run --from`: the settings of a stored result, and what has changed since it was made.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use icbench_bench::internal::record::{Record, SCHEMA_VERSION, Warning};
use icbench_bench::internal::{Destination, Flag, Model, default_tuning_file, pin_commit, without_home};
use icbench_bench::{Error, Settings};
use icbench_runtimes::RuntimeKind;
use serde_json::Value;

use crate::console::{self, figure};
use crate::flags::{Flags, flag_of_key};
use crate::progress;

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
const DEPENDENTS: [(&str, &[&str]); 10] = [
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
            "host.os",
            "host.kernel",
            "device.name",
            "device.driver",
        ],
    ),
    ("tool", &["tool.version", "tool.commit"]),
];

/// A stored result. It is not read into a [`Record`], since other releases have other fields.
pub struct Earlier {
    path: PathBuf,
    result: Value,
}

impl Earlier {
    pub fn read(path: PathBuf) -> anyhow::Result<Self> {
        let (text, name) = (icbench_dataset::read_text(&path).context("--from")?, path.display());
        let result: Value = serde_json::from_str(&text).with_context(|| format!("--from: {name} is not valid JSON"))?;
        let version = result["schema_version"].as_u64();
        let version = version.with_context(|| format!("--from: {name} is not a result of `icbench run`"))?;
        ensure!(
            version == u64::from(SCHEMA_VERSION),
            "--from: {name} has schema version {version}, and this icbench reads version {SCHEMA_VERSION}"
        );
        ensure!(result["config"].is_object(), "--from: {name} holds no settings: its run failed before it began");
        Ok(Self { path, result })
    }

    /// The stored settings and tags, with the typed flags over them. Variables set only what is not repeated.
    pub fn settings<S>(&self, flags: &Flags<S>) -> Result<Settings, Error> {
        let changed = |name: &&str| self.new_value(name, flags).is_some();
        let changed: Vec<&str> = DEPENDENTS.iter().map(|&(name, _)| name).filter(changed).collect();
        let settings = self.settings_after(&changed, flags)?;
        let is_of_model = |name: &&str| ["model", "weights"].contains(name);
        let is_same_model = || Model::load(&settings, &progress::monitor()).map(|model| model.sha256());
        if changed.iter().any(is_of_model) && self.result["model"]["sha256"] == is_same_model()? {
            // The model has only moved.
            return self.settings_after(&Vec::from_iter(changed.into_iter().filter(|name| !is_of_model(name))), flags);
        }
        Ok(settings)
    }

    /// The settings without what depends on the flags that have `changed`.
    fn settings_after<S>(&self, changed: &[&str], flags: &Flags<S>) -> Result<Settings, Error> {
        let outdated = DEPENDENTS.iter().filter(|(name, _)| changed.contains(name));
        let mut left_out: Vec<&str> = outdated.flat_map(|(_, keys)| keys.iter().copied()).chain(DERIVED).collect();
        // Another runtime takes the layout of its file format.
        let is_runtime = |name: &OsString| RuntimeKind::ALL.iter().any(|kind| name.eq_ignore_ascii_case(kind.name()));
        left_out.extend(self.new_value("backend", flags).is_some_and(is_runtime).then_some("layout"));
        let is_other_model = changed.contains(&"model") || changed.contains(&"weights");
        left_out.extend((is_other_model && self.source("channel_order") != Some("flag")).then_some("channel_order"));
        // Given as a flag, an assumption would pass for knowledge.
        left_out.extend(
            self.fields("input").map(|(key, _)| key.as_str()).filter(|key| self.source(key) == Some("assumed")),
        );
        let default_tuning_file = default_tuning_file().map(|path| without_home(&path));
        left_out.extend(
            (self.result["config"]["tuning_file"].as_str() == default_tuning_file.as_deref()).then_some("tuning_file"),
        );

        let mut settings = Settings::default();
        let unfit = |key, cause| Error::Failed(format!("--from: {}: {key}: {cause}", self.path.display()));
        for (key, value) in self.fields("config").filter(|(key, _)| !left_out.contains(&key.as_str())) {
            let is_unset = matches!(value, Value::Null | Value::Bool(false));
            match flag_of_key(key) {
                Some(flag) if is_unset || !is_repeated(flag) => {}
                Some(flag) => flag.apply(&mut settings, text(value).as_ref()).map_err(|cause| unfit(key, cause))?,
                None if is_unset => {}
                None => return Err(unfit(key, "this icbench has no such setting".into())),
            }
        }
        if let Some(commit) =
            self.result["model"]["commit"].as_str().filter(|_| self.new_value("weights", flags).is_none())
        {
            pin_commit(&mut settings, commit);
        }
        for (key, value) in self.fields("tags") {
            settings.set("tag", format!("{key}={}", text(value)))?;
        }
        flags.applied_to(settings, |flag| !is_repeated(flag))
    }

    /// What is typed for a flag, if that is not the stored value.
    fn new_value<'a, S>(&self, name: &str, flags: &'a Flags<S>) -> Option<&'a OsString> {
        let typed = flags.typed().iter().find(|(flag, _)| flag.name == name)?.1.last()?;
        (*typed != *text(&self.result["config"][name.replace('-', "_")])).then_some(typed)
    }

    fn source(&self, part: &str) -> Option<&str> {
        self.result["input"][part]["source"].as_str()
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

    /// Warns of each change, also in `record`, and returns a line for the summary.
    pub fn compare(&self, record: &mut Record) -> anyhow::Result<String> {
        // These are long, and of no use here.
        let predictions = std::mem::take(&mut record.predictions);
        let now = serde_json::to_value(&*record)?;
        record.predictions = predictions;

        let repeated = self.fields("config").filter(|(key, _)| flag_of_key(key).is_some_and(is_repeated));
        let settings: Vec<_> = repeated.map(|(key, _)| format!("config.{key}")).collect();
        let settings: Vec<_> = settings.iter().map(String::as_str).collect();
        let mut changed = Vec::new();
        for (what, fields) in CIRCUMSTANCES.into_iter().chain([("configuration", &settings[..])]) {
            let changes: Vec<_> = fields.iter().filter_map(|field| self.change(field, &now)).collect();
            if !changes.is_empty() {
                let message = format!("the {what} has changed: {}", changes.join("; "));
                let warning = Warning::new(&format!("{what}_changed"), message);
                console::warn([&warning]);
                record.warnings.push(warning);
                changed.push(what);
            }
        }
        let time = self.result["timing"]["predict"]["median_ms"].as_f64();
        let time = time.map(|time| format!(" (predict {} ms)", figure(time))).unwrap_or_default();
        let changed = if changed.is_empty() { "nothing".into() } else { changed.join(", ") };
        Ok(format!("{}{time}; changed since: {changed}", self.path.display()))
    }

    fn fields(&self, section: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.result[section].as_object().into_iter().flatten()
    }

    /// Nothing is said of a field that the earlier result lacks.
    fn change(&self, field: &str, now: &Value) -> Option<String> {
        let pointer = format!("/{}", field.replace('.', "/"));
        let (was, is) = (self.result.pointer(&pointer)?, now.pointer(&pointer)?);
        // An input that is not square was stored without its size.
        let is_same = was == is
            || was.is_null() && field == "config.resolution"
            || was.is_number() && was.as_f64() == is.as_f64();
        (!is_same).then(|| format!("{field} was {}, and is {}", text(was), text(is)))
    }
}

fn is_repeated(flag: &Flag) -> bool {
    !NOT_REPEATED.contains(&flag.name)
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
