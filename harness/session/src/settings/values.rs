//! The values that settings take, and reading them from text.

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use icbench_engine::{Precision, TuningLevel};
use icbench_graph::Layout;
use icbench_graph::networks::Architecture;
use icbench_import::Format;
use icbench_runtimes::RuntimeKind;

use icbench_record::Resolution;

pub const MAX_RESOLUTION: usize = 4096;

/// A value that is chosen by name, in any letter case.
pub trait Named: Copy + PartialEq + 'static {
    /// Each value's first entry is its name; later ones are aliases.
    const NAMES: &[(&str, Self)];
    /// Follows the list of names in an error.
    const ADVICE: &str = "";

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, value)| *value == self).map_or("", |(name, _)| name)
    }

    fn parse(given: &OsStr) -> Result<Self, String> {
        let found = Self::NAMES.iter().find(|(name, _)| is_word(given, name));
        found.map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = Self::NAMES.iter().map(|&(name, _)| name).collect();
            format!("`{}` is not one of {}{}", given.display(), names.join(", "), Self::ADVICE)
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BackendChoice {
    Cpu,
    Gpu,
    Reference,
    Runtime(RuntimeKind),
}

impl BackendChoice {
    pub fn runtime(self) -> Option<RuntimeKind> {
        if let Self::Runtime(kind) = self { Some(kind) } else { None }
    }

    pub(crate) fn lacks_bf16(self) -> bool {
        !matches!(self, Self::Cpu | Self::Runtime(RuntimeKind::OpenVino))
    }

    /// Whether `--device` means anything to it.
    pub fn takes_device(self) -> bool {
        matches!(self, Self::Gpu | Self::Runtime(RuntimeKind::LiteRt))
    }
}

impl Named for BackendChoice {
    const NAMES: &[(&str, Self)] = &[
        ("cpu", Self::Cpu),
        ("gpu", Self::Gpu),
        ("reference", Self::Reference),
        ("litert", Self::Runtime(RuntimeKind::LiteRt)),
        ("onnxruntime", Self::Runtime(RuntimeKind::OnnxRuntime)),
        ("openvino", Self::Runtime(RuntimeKind::OpenVino)),
        ("CpuAcc", Self::Cpu),
        ("GpuAcc", Self::Gpu),
        ("CpuRef", Self::Reference),
    ];
}

/// The first back end of a comma list, and the others without repeats. Only icbench's own can share a model.
pub fn backend_list(given: &OsStr) -> Result<(BackendChoice, Vec<BackendChoice>), String> {
    let text = given.to_string_lossy();
    let mut choices = Vec::new();
    for name in text.split(',').filter(|name| !name.trim().is_empty()) {
        let choice = BackendChoice::parse(name.as_ref())?;
        if !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    let own = [BackendChoice::Cpu, BackendChoice::Gpu, BackendChoice::Reference];
    if let Some(other) = choices.iter().find(|choice| choices.len() > 1 && !own.contains(choice)) {
        return Err(format!("{} runs whole models, so it cannot be in a list", other.name()));
    }
    choices.split_first().map(|(first, rest)| (*first, rest.to_vec())).ok_or_else(|| "the list is empty".into())
}

/// The classes that compete for an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClassChoice {
    All,
    /// Those that some image of the dataset is labelled with, as ImageNet-A and ImageNet-R are scored.
    Present,
}

impl Named for ClassChoice {
    const NAMES: &[(&str, Self)] = &[("all", Self::All), ("present", Self::Present)];
}

impl Named for Layout {
    const NAMES: &[(&str, Self)] = &[("nhwc", Self::Nhwc), ("nchw", Self::Nchw)];
}

impl Named for Precision {
    const NAMES: &[(&str, Self)] = &[("f32", Self::F32), ("f16", Self::F16), ("bf16", Self::Bf16)];
    const ADVICE: &str = "; for int8, give --model a quantized file";
}

impl Named for TuningLevel {
    const NAMES: &[(&str, Self)] =
        &[("rapid", Self::Rapid), ("none", Self::None), ("normal", Self::Normal), ("exhaustive", Self::Exhaustive)];
}

impl Named for bool {
    const NAMES: &[(&str, Self)] = &[
        ("true", true),
        ("false", false),
        ("yes", true),
        ("no", false),
        ("on", true),
        ("off", false),
        ("1", true),
        ("0", false),
    ];
}

#[derive(Debug, Clone, PartialEq)]
pub enum ModelChoice {
    BuiltIn(Architecture),
    File(PathBuf),
    /// Whichever built-in network these weights are for.
    Checkpoint(Weights),
}

impl ModelChoice {
    pub fn parse(given: &OsStr) -> Result<Self, String> {
        if Format::of(Path::new(given)).is_some() {
            return Ok(Self::File(path(given)));
        }
        let is_checkpoint = path(given).is_dir() || matches!(Weights::parse(given), Weights::Hub(_));
        match given.to_string_lossy().parse::<Architecture>() {
            // timm saves a checkpoint in a folder that has its own name for the network.
            Ok(architecture) if given != architecture.name() && path(given).join("config.json").is_file() => {
                Ok(Self::Checkpoint(Weights::parse(given)))
            }
            Ok(architecture) => Ok(Self::BuiltIn(architecture)),
            Err(_) if is_checkpoint => Ok(Self::Checkpoint(Weights::parse(given))),
            Err(cause) => {
                Err(format!("{cause}, a .tflite, .onnx or .armnn file, a checkpoint's folder, or hf:OWNER/NAME"))
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Weights {
    Seeded,
    Folder(PathBuf),
    /// `OWNER/NAME[@REVISION]` on the Hugging Face hub.
    Hub(String),
}

impl Weights {
    pub fn parse(given: &OsStr) -> Self {
        match given.to_str().and_then(|text| text.split_once(':')) {
            Some((scheme, name)) if scheme.eq_ignore_ascii_case("hf") => Self::Hub(name.to_owned()),
            _ if is_word(given, "seeded") => Self::Seeded,
            _ => Self::Folder(path(given)),
        }
    }
}

impl Display for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seeded => f.write_str("seeded"),
            Self::Folder(path) => path.display().fmt(f),
            Self::Hub(name) => write!(f, "hf:{name}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DatasetChoice {
    Embedded,
    Synthetic,
    /// A folder or one image.
    Path(PathBuf),
}

impl DatasetChoice {
    pub fn parse(given: &OsStr) -> Self {
        let word = [Self::Embedded, Self::Synthetic].into_iter().find(|word| is_word(given, &word.to_string()));
        word.unwrap_or_else(|| Self::Path(path(given)))
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

impl Display for DatasetChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Embedded => f.write_str("embedded"),
            Self::Synthetic => f.write_str("synthetic"),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

/// Where energy, temperature and clock are read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SensorChoice {
    Auto,
    None,
    /// A folder in the place of Linux's `/sys`, as a container may have its host's.
    Folder(PathBuf),
}

impl SensorChoice {
    pub fn parse(given: &OsStr) -> Self {
        let word = [Self::Auto, Self::None].into_iter().find(|word| is_word(given, &word.to_string()));
        word.unwrap_or_else(|| Self::Folder(path(given)))
    }
}

impl Display for SensorChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::None => f.write_str("none"),
            Self::Folder(path) => path.display().fmt(f),
        }
    }
}

/// A path, with a leading `~` standing for the home folder: no shell expands it in a variable or a file.
pub fn path(given: &OsStr) -> PathBuf {
    match (Path::new(given).strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => given.into(),
    }
}

/// The inverse of [`path`], which keeps the user's name out of a result.
pub fn without_home(path: &Path) -> String {
    let rest = dirs::home_dir().and_then(|home| path.strip_prefix(home).ok());
    rest.map_or_else(|| path.to_owned(), |rest| Path::new("~").join(rest)).display().to_string()
}

pub fn parsed<T: FromStr<Err: Display>>(given: &OsStr) -> Result<T, String> {
    given.to_string_lossy().parse().map_err(|cause: T::Err| cause.to_string())
}

pub fn whole(given: &OsStr, range: RangeInclusive<usize>) -> Result<usize, String> {
    within(given, range, "whole number")
}

pub fn resolution(given: &OsStr) -> Result<Resolution, String> {
    let size: Resolution = parsed(given)?;
    if size.height.max(size.width) > MAX_RESOLUTION {
        return Err(format!("{size} is over the limit of {MAX_RESOLUTION}"));
    }
    Ok(size)
}

pub fn real(given: &OsStr, range: RangeInclusive<f64>) -> Result<f64, String> {
    within(given, range, "number")
}

/// A number, or the word `none`.
pub fn optional_real(given: &OsStr, units: Units, range: RangeInclusive<f64>) -> Result<Option<f64>, String> {
    (!is_word(given, "none")).then(|| quantity(given, units, range)).transpose()
}

/// What may follow a number, each with its worth in the flag's own unit.
pub type Units = &'static [(&'static str, f64)];

/// A number, bare or with one of `units`.
pub fn quantity(given: &OsStr, units: Units, range: RangeInclusive<f64>) -> Result<f64, String> {
    let text = given.to_string_lossy().trim().to_lowercase();
    let scaled = |&(unit, worth): &(&str, f64)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * worth);
    units.iter().find_map(scaled).filter(|value| range.contains(value)).map_or_else(|| real(given, range), Ok)
}

pub fn pair(given: &OsStr) -> Result<(String, String), String> {
    let text = given.to_string_lossy();
    let pair = text.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.to_owned()));
    pair.filter(|(key, _)| !key.is_empty()).ok_or_else(|| format!("`{text}` is not of the form KEY=VALUE"))
}

fn within<T: FromStr + PartialOrd + Display>(given: &OsStr, range: RangeInclusive<T>, kind: &str) -> Result<T, String> {
    let text = given.to_string_lossy();
    match text.trim().parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        Ok(number) if number > *range.end() => Err(format!("{text} is over the limit of {}", range.end())),
        _ => Err(format!("`{text}` is not a {kind} from {} up", range.start())),
    }
}

fn is_word(given: &OsStr, word: &str) -> bool {
    given.to_str().is_some_and(|text| text.trim().replace('_', "-").eq_ignore_ascii_case(word))
}
