//! What to benchmark and how: the typed form of `icbench run`'s flags.

pub(crate) mod flags;
mod given;
mod scenario;
#[cfg(test)]
mod tests;
pub(crate) mod values;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use icbench_dataset::{
    ChannelOrder, ExactSize, Exif, Filter, LabelMapping, Normalize, OnBadImage, Recipe, Rgb, Scale,
};
use icbench_engine::Options;
pub use icbench_engine::{Precision, TuningLevel};
pub use icbench_graph::Layout;
pub use icbench_graph::networks::Architecture;
pub use icbench_record::Resolution;
use icbench_runtimes::Configuration;
pub use icbench_runtimes::{Provider, RuntimeKind};

pub use self::flags::{FLAGS, Flag};
pub use self::given::{Given, variable};
pub use self::scenario::Scenario;
pub use self::values::{
    BackendChoice, ClassChoice, DatasetChoice, ModelChoice, Named, SensorChoice, Weights, without_home,
};
pub use crate::host::CpuList;
use crate::measure::Length;
use crate::{Error, host};

const DEFAULT_DURATION: Duration = Duration::from_secs(2);

/// What to benchmark and how. The default is what `icbench run` does without flags.
///
/// Each field is the flag of that name, and `None` leaves it to the model or the machine. [`Settings::set`] takes the
/// same values as text.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    pub model: Option<ModelChoice>,
    pub multiplier: Option<f64>,
    pub resolution: Option<Resolution>,
    pub weights: Weights,
    /// The commit that weights on the hub are taken from.
    pub commit: Option<String>,
    pub layout: Option<Layout>,
    pub backend: BackendChoice,
    /// Who runs the layers that `backend` cannot, in order.
    pub fallbacks: Vec<BackendChoice>,
    pub device: Option<String>,
    pub provider: Provider,
    pub runtime_options: BTreeMap<String, String>,
    pub precision: Precision,
    pub fast_math: bool,
    pub threads: Option<usize>,
    pub cpus: Option<CpuList>,
    pub streams: usize,
    pub tuning: TuningLevel,
    pub tuning_file: Option<PathBuf>,
    pub dataset: DatasetChoice,
    pub labels: Option<PathBuf>,
    pub label_mapping: Option<LabelMapping>,
    pub class_names: Option<PathBuf>,
    pub classes: ClassChoice,
    pub scores: Option<String>,
    pub preprocess: Option<Recipe>,
    pub crop: Option<f64>,
    pub interpolation: Option<Filter>,
    pub exact_size: Option<ExactSize>,
    pub channel_order: Option<ChannelOrder>,
    pub exif: Exif,
    pub normalize: Option<Normalize>,
    pub mean: Option<Rgb>,
    pub std: Option<Rgb>,
    pub image_cache: Option<PathBuf>,
    pub prefetch: bool,
    pub batch_size: Option<usize>,
    pub batch_count: Option<usize>,
    pub skip_images: usize,
    pub duration: Duration,
    pub scenario: Scenario,
    /// Requests a second.
    pub rate: Option<f64>,
    pub latency_bound: Option<Duration>,
    pub batch_delay: Option<Duration>,
    pub with_load: bool,
    /// `None` is on while `duration` is the default one.
    pub until_valid: Option<bool>,
    pub seed: Option<u64>,
    pub sensors: SensorChoice,
    pub on_bad_image: OnBadImage,
    pub tags: BTreeMap<String, String>,
    pub profile: bool,
    pub trace: Option<PathBuf>,
    pub output: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: None,
            multiplier: None,
            resolution: None,
            weights: Weights::Seeded,
            commit: None,
            layout: None,
            backend: BackendChoice::Cpu,
            fallbacks: Vec::new(),
            device: None,
            provider: Provider::default(),
            runtime_options: BTreeMap::new(),
            precision: Precision::F32,
            fast_math: false,
            threads: None,
            cpus: None,
            streams: 1,
            tuning: TuningLevel::Rapid,
            tuning_file: None,
            dataset: DatasetChoice::Embedded,
            labels: None,
            label_mapping: None,
            class_names: None,
            classes: ClassChoice::All,
            scores: None,
            preprocess: None,
            crop: None,
            interpolation: None,
            exact_size: None,
            channel_order: None,
            exif: Exif::Ignore,
            normalize: None,
            mean: None,
            std: None,
            image_cache: None,
            prefetch: false,
            batch_size: None,
            batch_count: None,
            skip_images: 0,
            duration: DEFAULT_DURATION,
            scenario: Scenario::Closed,
            rate: None,
            latency_bound: None,
            batch_delay: None,
            with_load: false,
            until_valid: None,
            seed: None,
            sensors: SensorChoice::Auto,
            on_bad_image: OnBadImage::Fail,
            tags: BTreeMap::new(),
            profile: false,
            trace: None,
            output: None,
        }
    }
}

impl Settings {
    /// Sets what the flag `name` of `icbench run` sets, from the text that a user would type.
    ///
    /// The name may have `-` or `_` between its words. A switch takes `true` or `false`, and `KEY=VALUE` adds a pair.
    ///
    /// # Errors
    /// [`Error::Usage`] for an unknown name or an unfit value. The settings are then unchanged.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> Result<&mut Self, Error> {
        let spelled = name.replace('_', "-");
        let flag = FLAGS.iter().find(|flag| flag.name.eq_ignore_ascii_case(&spelled));
        let flag = flag.ok_or_else(|| Error::Usage(format!("there is no setting called `{name}`")))?;
        flag.apply(self, value.as_ref()).map_err(|cause| Error::Usage(format!("--{}: {cause}", flag.name)))?;
        Ok(self)
    }

    /// Refuses settings that are out of range, or contradict each other.
    pub fn check(&self) -> Result<(), Error> {
        flags::check_ranges(self).map_err(Error::Usage)?;
        let is_file = matches!(self.model, Some(ModelChoice::File(_)));
        let is_synthetic = self.dataset == DatasetChoice::Synthetic;
        let conflicts = [
            (
                is_file && self.weights != Weights::Seeded,
                "--weights is for built-in networks: a model file has its own",
            ),
            (
                self.weights != Weights::Seeded && self.weights != *self.checkpoint(),
                "--model and --weights each name a checkpoint",
            ),
            (
                !self.fallbacks.is_empty() && self.backends().any(|backend| backend.runtime().is_some()),
                "--backend: another runtime runs whole models, so it cannot be in a list",
            ),
            (is_file && self.multiplier.is_some(), "--multiplier is for built-in networks: a model file has its own"),
            (self.trace.is_some() && self.trace == self.output, "--trace and --output cannot be the same"),
            (self.trace.as_deref().is_some_and(|path| path == "-"), "--trace needs a file: only --output takes -"),
            (
                self.tuning_file.is_some() && [&self.output, &self.trace].contains(&&self.tuning_file),
                "--tuning-file cannot be the same as --output or --trace",
            ),
            (self.fast_math && self.backend.runtime().is_some(), "--fast-math is for icbench's own back ends"),
            (
                !self.provider.is_cpu() && self.backend.runtime() != Some(RuntimeKind::OnnxRuntime),
                "--provider is for --backend onnxruntime",
            ),
            (
                self.precision == Precision::Bf16 && self.backends().all(BackendChoice::lacks_bf16),
                "--precision bf16 is for the back ends cpu and openvino",
            ),
            (
                self.runtime_options.keys().any(|key| Configuration::owner(key).0.is_none())
                    && self.backend.runtime().is_none(),
                "--runtime-option is for litert, onnxruntime and openvino; openvino:KEY=VALUE leaves the others alone",
            ),
            (is_synthetic && self.class_names.is_some(), "--class-names cannot be used with --dataset synthetic"),
            (is_synthetic && self.labels.is_some(), "--labels cannot be used with --dataset synthetic"),
            (is_synthetic && self.skip_images > 0, "--skip-images cannot be used with --dataset synthetic"),
            (is_synthetic && self.prefetch, "--prefetch cannot be used with --dataset synthetic"),
        ];
        self.normalization()?;
        self.preprocess.map(|recipe| self.adjust(recipe)).transpose()?;
        let conflict = conflicts.into_iter().find(|&(found, _)| found).map(|(_, message)| message);
        conflict.or(self.scenario_conflict()).map_or(Ok(()), |message| Err(Error::Usage(message.into())))
    }

    /// What `normalize`, `mean` and `std` come to.
    pub(crate) fn normalization(&self) -> Result<Option<Normalize>, Error> {
        if self.mean.is_none() && self.std.is_none() {
            return Ok(self.normalize);
        }
        let Rgb(mean) = self.mean.unwrap_or(Rgb([0.0; 3]));
        let Rgb(deviation) = self.std.unwrap_or(Rgb([1.0; 3]));
        let in_levels = Normalize::Levels { mean, deviation }.named();
        let in_shares = Normalize::Custom { mean, deviation }.named();
        let refuse = |message: String| Err(Error::Usage(message));
        match self.normalize {
            _ if deviation.contains(&0.0) => refuse("--std: a deviation cannot be 0".into()),
            // A result stores the mapping as it was resolved, beside the mean and deviation that were given.
            Some(resolved) if resolved == in_levels || resolved == in_shares && resolved != Normalize::None => {
                Ok(Some(resolved))
            }
            Some(Normalize::None) => Ok(Some(in_levels)),
            None | Some(Normalize::Unit) if mean.iter().all(|mean| mean.abs() <= 1.0) => Ok(Some(in_shares)),
            None | Some(Normalize::Unit) => {
                refuse("--mean is in units of 0 to 1; for units of 0 to 255, add --normalize none".into())
            }
            Some(other) => refuse(format!(
                "--normalize {other} has its own mean and deviation; --mean and --std go with `none` or `unit`"
            )),
        }
    }

    /// `recipe` with any `crop` and `interpolation`.
    pub(crate) fn adjust(&self, recipe: Recipe) -> Result<Recipe, Error> {
        let recipe = self.crop.map_or(recipe, |crop| recipe.with_crop(crop));
        let filtered = self.interpolation.map_or(Ok(recipe), |filter| recipe.with_filter(filter));
        filtered.map_err(|cause| Error::Usage(format!("--interpolation: {cause}")))
    }

    /// The weights of a built-in network, whichever setting names them.
    pub(crate) fn checkpoint(&self) -> &Weights {
        if let Some(ModelChoice::Checkpoint(weights)) = &self.model { weights } else { &self.weights }
    }

    /// The files and folders that name the model and the dataset.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.model_path().into_iter().chain(self.dataset_paths())
    }

    pub(crate) fn model_path(&self) -> Option<&Path> {
        match (&self.model, self.checkpoint()) {
            (Some(ModelChoice::File(path)), _) | (_, Weights::Folder(path)) => Some(path),
            _ => None,
        }
    }

    pub(crate) fn dataset_paths(&self) -> impl Iterator<Item = &Path> {
        let labels = self.labels.as_deref().filter(|word| !word.as_os_str().eq_ignore_ascii_case("none"));
        [self.dataset.path(), labels, self.class_names.as_deref()].into_iter().flatten()
    }

    /// The back end, then its fallbacks.
    pub(crate) fn backends(&self) -> impl Iterator<Item = BackendChoice> {
        [self.backend].into_iter().chain(self.fallbacks.iter().copied())
    }

    /// The threads of each stream: by default, an equal share of the cores that this process may use, less one for
    /// a thread that prefetches.
    pub fn threads(&self) -> usize {
        let share = || (host::usable_cores() / self.streams).saturating_sub(self.prefetch.into());
        self.threads.unwrap_or_else(|| share().max(1))
    }

    /// Keeps the process on the run's CPUs, until the result is dropped. [`Settings::threads`] then counts those.
    #[doc(hidden)]
    pub fn pin(&self) -> Result<Option<host::Pinned>, Error> {
        let least_threads = self.threads.unwrap_or(1).saturating_add(self.prefetch.into());
        host::pin(self.cpus.as_ref(), least_threads.saturating_mul(self.streams))
    }

    /// What a back end is prepared with.
    pub fn engine_options(&self) -> Options {
        Options { precision: self.precision, threads: self.threads() }
    }

    pub(crate) fn length(&self) -> Length {
        self.batch_count.map_or(Length::Passes(self.duration), Length::Batches)
    }

    /// The tuning file in use. Without tuning there is none unless one is named, so that the defaults are measured.
    pub fn tuning_path(&self) -> Option<PathBuf> {
        self.tuning_file.clone().or_else(|| default_tuning_file().filter(|_| self.tuning != TuningLevel::None))
    }
}

pub(crate) fn default_tuning_file() -> Option<PathBuf> {
    Some(icbench_io::folders::cache()?.join("icbench").join("tuning.json"))
}
