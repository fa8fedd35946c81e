//! Sensors that are files with one number, as in Linux's sysfs.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Found, Read};

/// The number that a sensor's file starts with, or why there is none.
pub fn read_number(path: &Path) -> Result<f64, String> {
    let text = icbench_dataset::read_text(path).map_err(|cause| cause.to_string())?;
    let number = text.split_whitespace().next().and_then(|word| word.parse().ok());
    number.filter(|number: &f64| number.is_finite()).ok_or_else(|| format!("{} holds no number", path.display()))
}

/// Reads a file that counts `steps` to the unit.
pub fn sensor(path: PathBuf, steps: f64) -> Read {
    Box::new(move || Ok(read_number(&path)? / steps))
}

/// Reads the highest of such files.
pub fn highest(paths: Vec<PathBuf>, steps: f64) -> Read {
    Box::new(move || {
        let readings = paths.iter().map(|path| read_number(path));
        // A core that is offline has no reading.
        let higher = |one: Found<f64>, other: Found<f64>| match (one, other) {
            (Ok(one), Ok(other)) => Ok(one.max(other)),
            (one, other) => one.or(other),
        };
        Ok(readings.reduce(higher).ok_or("there is no such sensor")?? / steps)
    })
}

/// The text of a file that names something.
pub fn name(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// What is in `folder`, by name and in order. Nothing if there is no such folder.
pub fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> = entries.map(|entry| (entry.file_name().display().to_string(), entry.path())).collect();
    // So that `temp2` comes before `temp10`.
    entries.sort_by_key(|(name, _)| (name.len(), name.clone()));
    entries
}
