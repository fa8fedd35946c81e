//! A model's JSON settings, with errors that name the file and the key.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Fault, ImportError, Normalization, read_bytes};

pub const CONFIG: &str = "config.json";
pub const PREPROCESSOR: &str = "preprocessor_config.json";

#[derive(Deserialize)]
#[serde(untagged, expecting = "one number, or one for each of three colours, is needed")]
enum Colours {
    All(f64),
    Grey([f64; 1]),
    Each([f64; 3]),
}

pub struct Config {
    pub path: PathBuf,
    root: Value,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, ImportError> {
        let bytes = read_bytes(path)?;
        let root = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        let root = root.map_err(|error| Fault::damaged(format!("this is not JSON: {error}")).in_file(path))?;
        Ok(Self { path: path.into(), root })
    }

    /// The value at `key`, whose parts are separated by dots. Null counts as absent.
    fn value(&self, key: &str) -> Option<&Value> {
        key.split('.').try_fold(&self.root, |value, part| value.get(part)).filter(|value| !value.is_null())
    }

    pub fn has(&self, key: &str) -> bool {
        self.value(key).is_some()
    }

    pub fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.has(key))
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, ImportError> {
        let value = self.value(key).map(T::deserialize).transpose();
        value.map_err(|error| Fault::damaged(format!("{key}: {error}")).in_file(&self.path))
    }

    /// The value at the first of `keys` that has one.
    pub fn first<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<Option<T>, ImportError> {
        keys.iter().find(|key| self.has(key)).map_or(Ok(None), |key| self.get(key))
    }

    /// A number for each of red, green and blue.
    pub fn colours(&self, key: &str) -> Result<Option<[f64; 3]>, ImportError> {
        Ok(self.get(key)?.map(|colours| match colours {
            Colours::All(all) | Colours::Grey([all]) => [all; 3],
            Colours::Each(each) => each,
        }))
    }

    /// Refuses any value at `key` but the one that the built-in network has.
    pub fn require(&self, key: &str, supported: impl Into<Value>) -> Result<(), ImportError> {
        match (self.value(key), supported.into()) {
            (Some(found), supported) if *found != supported => {
                Err(self.refusal(format!("{key} is {found}, but only {supported} is supported")))
            }
            _ => Ok(()),
        }
    }

    /// `(pixel * rescale - mean) / std`, in the units of pixels.
    pub fn normalization(&self, rescale: f64, mean: [f64; 3], std: [f64; 3]) -> Result<Normalization, ImportError> {
        let [mean, std] = [mean, std].map(|colours| colours.map(|value| (value / rescale) as f32));
        Normalization { mean, std }.checked().map_err(|fault| fault.in_file(&self.path))
    }

    pub fn resolution(&self, size: [usize; 2]) -> Result<[usize; 2], ImportError> {
        super::checked_resolution(size).map_err(|fault| fault.in_file(&self.path))
    }

    pub fn refusal(&self, reason: impl Into<String>) -> ImportError {
        Fault::unsupported(reason).in_file(&self.path)
    }
}
