//! What to benchmark and how: the typed form of `icbench run`'s flags.

pub mod flags;
#[cfg(test)]
mod tests;
pub mod values;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use icbench_dataset::{ChannelOrder, ExactSize, Exif, Filter, LabelMapping, Normalize, OnBadImage, Recipe, Rgb};
use icbench_engine::{Options, Precision, TuningLevel};
use icbench_graph::Layout;

use self::flags::FLAGS;
use self::values::{BackendChoice, ClassChoice, DatasetChoice, ModelChoice, Weights};
use crate::record::Resolution;
use crate::session::Length;
use crate::{Error, host};

/// What to benchmark and how. The default is what `icbench run` does without flags.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    pub(crate) model: Option<ModelChoice>,
    pub(crate) multiplier: Option<f64>,
    pub(crate) resolution: Option<Resolution>,
    pub(crate) weights: Weights,
    /// The commit that weights on the hub are taken from.
    pub(crate) commit: Option<String>,
    pub(crate) layout: Option<Layout>,
    pub(crate) backend: BackendChoice,
    /// Who runs the layers that `backend` cannot, in order.
    pub(crate) fallbacks: Vec<BackendChoice>,
    pub(crate) device: Option<String>,
    pub(crate) precision: Precision,
    pub(crate) fast_math: bool,
    pub(crate) threads: Option<usize>,
    pub(crate) streams: usize,
    pub(crate) tuning: TuningLevel,
    pub(crate) tuning_file: Option<PathBuf>,
    pub(crate) dataset: DatasetChoice,
    pub(crate) labels: Option<PathBuf>,
    pub(crate) label_mapping: Option<LabelMapping>,
    pub(crate) class_names: Option<PathBuf>,
    pub(crate) classes: ClassChoice,
    pub(crate) scores: Option<String>,
    pub(crate) preprocess: Option<Recipe>,
    pub(crate) crop: Option<f64>,
    pub(crate) interpolation: Option<Filter>,
    pub(crate) exact_size: Option<ExactSize>,
    pub(crate) channel_order: Option<ChannelOrder>,
    pub(crate) exif: Exif,
    pub(crate) normalize: Option<Normalize>,
    pub(crate) mean: Option<Rgb>,
    pub(crate) std: Option<Rgb>,
    pub(crate) image_cache: Option<PathBuf>,
    pub(crate) prefetch: bool,
    pub(crate) batch_size: Option<usize>,
    pub(crate) batch_count: Option<usize>,
    pub(crate) skip_images: usize,
    pub(crate) duration: Duration,
    pub(crate) on_bad_image: OnBadImage,
    pub(crate) tags: BTreeMap<String, String>,
    pub(crate) profile: bool,
    pub(crate) trace: Option<PathBuf>,
    pub(crate) output: Option<PathBuf>,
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
            precision: Precision::F32,
            fast_math: false,
            threads: None,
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
            duration: Duration::from_secs(2),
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
    /// The name may have `-` or `_` between its words. A switch takes `true` or `false`, and `tag` adds a tag.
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

    /// Refuses settings that contradict each other.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_file = matches!(self.model, Some(ModelChoice::File(_)));
        let is_synthetic = self.dataset == DatasetChoice::Synthetic;
        let conflicts = [
            (
                is_file && self.weights != Weights::Seeded,
                "--weights is for built-in networks: a model file has its own",
            ),
            (is_file && self.multiplier.is_some(), "--multiplier is for built-in networks: a model file has its own"),
            (self.trace.is_some() && self.trace == self.output, "--trace and --output cannot be the same"),
            (self.trace.as_deref().is_some_and(|path| path == "-"), "--trace needs a file: only --output takes -"),
            (
                self.tuning_file.is_some() && [&self.output, &self.trace].contains(&&self.tuning_file),
                "--tuning-file cannot be the same as --output or --trace",
            ),
            (self.fast_math && self.backend.runtime().is_some(), "--fast-math is for icbench's own back ends"),
            (is_synthetic && self.class_names.is_some(), "--class-names cannot be used with --dataset synthetic"),
            (is_synthetic && self.labels.is_some(), "--labels cannot be used with --dataset synthetic"),
            (is_synthetic && self.skip_images > 0, "--skip-images cannot be used with --dataset synthetic"),
            (is_synthetic && self.prefetch, "--prefetch cannot be used with --dataset synthetic"),
        ];
        self.normalization()?;
        self.preprocess.map(|recipe| self.adjust(recipe)).transpose()?;
        conflicts.iter().find(|(found, _)| *found).map_or(Ok(()), |(_, message)| Err(Error::Usage((*message).into())))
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

    /// The back end, then its fallbacks.
    pub(crate) fn backends(&self) -> impl Iterator<Item = BackendChoice> {
        [self.backend].into_iter().chain(self.fallbacks.iter().copied())
    }

    /// The threads of each stream: by default, an equal share of the cores that this process may use, less one for
    /// a thread that prefetches.
    pub(crate) fn threads(&self) -> usize {
        let share = || (host::usable_cores() / self.streams).saturating_sub(self.prefetch.into());
        self.threads.unwrap_or_else(|| share().max(1))
    }

    pub(crate) fn engine_options(&self) -> Options {
        Options { precision: self.precision, threads: self.threads() }
    }

    pub(crate) fn length(&self) -> Length {
        self.batch_count.map_or(Length::Passes(self.duration), Length::Batches)
    }

    /// The tuning file in use. Without tuning there is none unless one is named, so that the defaults are measured.
    pub(crate) fn tuning_path(&self) -> Option<PathBuf> {
        self.tuning_file.clone().or_else(|| default_tuning_file().filter(|_| self.tuning != TuningLevel::None))
    }
}

pub fn default_tuning_file() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("icbench").join("tuning.json"))
}

/// Makes weights on the hub come from `commit`, whatever their revision names by now.
pub fn pin_commit(settings: &mut Settings, commit: &str) {
    settings.commit = Some(commit.to_owned());
}
