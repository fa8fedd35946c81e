//! CK's environment variables. An empty one counts as unset, and junk is refused by name.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use icbench_session::Error;

/// A thing that both generations of CK's benchmark set: the `RUN_OPT_*` name, then the later `CK_*` one.
pub type Names = [&'static str; 2];

pub const WEIGHTS_DIR: &str = "CK_ENV_MOBILENET";
pub const MODEL: Names = ["RUN_OPT_GRAPH_FILE", "CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH"];
pub const IMAGE_DIR: Names = ["RUN_OPT_IMAGE_DIR", "CK_ENV_DATASET_IMAGENET_PREPROCESSED_DIR"];
pub const IMAGE_LIST: Names = ["RUN_OPT_IMAGE_LIST", "CK_ENV_DATASET_IMAGENET_PREPROCESSED_SUBSET_FOF"];
pub const RESULT_DIR: Names = ["RUN_OPT_RESULT_DIR", "CK_RESULTS_DIR"];
pub const BATCH_COUNT: Names = ["RUN_OPT_BATCH_COUNT", "CK_BATCH_COUNT"];
pub const BATCH_SIZE: Names = ["RUN_OPT_BATCH_SIZE", "CK_BATCH_SIZE"];
pub const IMAGE_SIZE: Names = ["RUN_OPT_IMAGE_SIZE", "CK_ENV_DATASET_IMAGENET_PREPROCESSED_INPUT_SQUARE_SIDE"];
pub const NORMALIZE: Names = ["RUN_OPT_NORMALIZE_DATA", "CK_ENV_TENSORFLOW_MODEL_NORMALIZE_DATA"];
pub const SUBTRACT_MEAN: Names = ["RUN_OPT_SUBTRACT_MEAN", "CK_ENV_TENSORFLOW_MODEL_SUBTRACT_MEAN"];
pub const SILENT: Names = ["RUN_OPT_SILENT_MODE", "CK_SILENT_MODE"];
pub const RESOLUTION: &str = "RUN_OPT_RESOLUTION";
pub const MULTIPLIER: &str = "RUN_OPT_MULTIPLIER";
pub const LAYOUT: &str = "RUN_OPT_DATA_LAYOUT";
pub const CONVOLUTION_METHOD_FILE: &str = "RUN_OPT_CONVOLUTION_METHOD_FILE";
pub const LAYER_NAMES: [&str; 2] =
    ["CK_ENV_TENSORFLOW_MODEL_INPUT_LAYER_NAME", "CK_ENV_TENSORFLOW_MODEL_OUTPUT_LAYER_NAME"];
pub const RAW_TYPE: &str = "CK_ENV_DATASET_IMAGENET_PREPROCESSED_DATA_TYPE";
pub const RAW_EXTENSION: &str = "CK_ENV_DATASET_IMAGENET_PREPROCESSED_NEW_EXTENSION";
pub const JPEG_DIR: &str = "CK_ENV_DATASET_IMAGENET_VAL";
pub const JPEG_FILE: &str = "CK_IMAGE_FILE";
pub const LABEL_DIR: &str = "CK_ENV_DATASET_IMAGENET_AUX";

pub const DEFAULT_IMAGE_LIST: &str = "image_list.txt";
pub const DEFAULT_METHOD_FILE: &str = "conv_methods.txt";
pub const DEFAULT_RESULT_DIR: &str = "predictions";

/// Small enough that the product of two never overflows.
const MAX_COUNT: usize = 1 << 30;
pub const COUNTS: RangeInclusive<usize> = 1..=MAX_COUNT;
pub const OFFSETS: RangeInclusive<usize> = 0..=MAX_COUNT;
pub const SIDES: RangeInclusive<usize> = 1..=4096;

/// A generation of CK's benchmark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// `RUN_OPT_*` variables, and MobileNet v1 from a folder of `.npy` weights.
    RunOpt,
    /// `CK_*` variables, and a `.tflite` file.
    Tflite,
}

impl Era {
    /// The later era if only its model is named.
    pub fn of_environment() -> Self {
        if find(&MODEL).is_some_and(|model| model.name == MODEL[1]) { Self::Tflite } else { Self::RunOpt }
    }

    /// As the user's own variables have it. `RUN_OPT_GRAPH_FILE` may be left over from an earlier preprocessing.
    pub fn of_request() -> Result<Self, Error> {
        match (get(WEIGHTS_DIR), get(MODEL[1])) {
            (Some(_), Some(_)) => {
                Err(Error::Usage(format!("{WEIGHTS_DIR} and {} each name a model: unset one", MODEL[1])))
            }
            (_, Some(_)) => Ok(Self::Tflite),
            (_, None) => Ok(Self::RunOpt),
        }
    }

    pub fn name(self, names: Names) -> &'static str {
        names[usize::from(self == Self::Tflite)]
    }

    pub fn require(self, names: Names) -> Result<Variable, Error> {
        require(self.name(names))
    }

    /// This era's variable, else the other's.
    pub fn prefer(self, names: Names) -> Option<Variable> {
        get(self.name(names)).or_else(|| find(&names))
    }
}

/// A variable that is set.
#[derive(Debug, Clone)]
pub struct Variable {
    pub name: &'static str,
    pub value: OsString,
}

pub fn get(name: &'static str) -> Option<Variable> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| Variable { name, value })
}

/// The first of `names` that is set.
pub fn find(names: &[&'static str]) -> Option<Variable> {
    names.iter().find_map(|name| get(name))
}

pub fn require(name: &'static str) -> Result<Variable, Error> {
    get(name).ok_or_else(|| Error::Usage(format!("Required environment variable {name} is not set")))
}

/// Reading a variable that may be unset.
pub trait Optional {
    fn switch_or(self, default: bool) -> Result<bool, Error>;
    fn whole_or(self, range: RangeInclusive<usize>, default: usize) -> Result<usize, Error>;
    fn path_or(self, default: &str) -> PathBuf;
}

impl Optional for Option<Variable> {
    fn switch_or(self, default: bool) -> Result<bool, Error> {
        self.map_or(Ok(default), |variable| variable.switch())
    }

    fn whole_or(self, range: RangeInclusive<usize>, default: usize) -> Result<usize, Error> {
        self.map_or(Ok(default), |variable| variable.whole(range))
    }

    fn path_or(self, default: &str) -> PathBuf {
        self.map_or_else(|| default.into(), |variable| variable.path())
    }
}

impl Variable {
    pub fn text(&self) -> String {
        self.value.to_string_lossy().trim().to_owned()
    }

    pub fn path(&self) -> PathBuf {
        self.value.clone().into()
    }

    /// CK writes switches as numbers in some places and as words in others. Both work in all.
    pub fn switch(&self) -> Result<bool, Error> {
        match self.text().to_ascii_lowercase().as_str() {
            "yes" | "true" | "on" => Ok(true),
            "no" | "false" | "off" => Ok(false),
            number => number.parse().map(|number: i64| number != 0).map_err(|_| self.unfit("YES, NO, 1 or 0")),
        }
    }

    pub fn whole(&self, range: RangeInclusive<usize>) -> Result<usize, Error> {
        let number = self.text().parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| self.unfit(&format!("a whole number from {} to {}", range.start(), range.end())))
    }

    pub fn real(&self) -> Result<f64, Error> {
        self.text().parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| self.unfit("a number"))
    }

    /// The position of the value among `words`, in any letter case.
    pub fn choice(&self, words: &[&str]) -> Result<usize, Error> {
        let position = words.iter().position(|word| word.eq_ignore_ascii_case(&self.text()));
        position.ok_or_else(|| self.unfit(&format!("one of {}", words.join(", "))))
    }

    pub fn unfit(&self, expected: &str) -> Error {
        Error::Usage(format!("{} is `{}`, but must be {expected}", self.name, self.text()))
    }
}

/// The extension of the later era's raw images.
pub fn raw_extension() -> String {
    let usual = if get(RAW_TYPE).is_some_and(|name| name.choice(&["float32"]).is_ok()) { "rgbf32" } else { "rgb8" };
    get(RAW_EXTENSION).map_or_else(|| usual.to_owned(), |extension| extension.text())
}
