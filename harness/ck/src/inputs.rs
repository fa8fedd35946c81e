//! The files that `ck-classify` reads, which it must not write over.

use std::fs;
use std::path::{Path, PathBuf};

use icbench_io::{OutputError, refuse_overwrite};

use super::variables::*;
use super::{files, timer_file};

pub struct Inputs(Vec<PathBuf>);

impl Inputs {
    /// Passes over a variable that is unset or unfit, since the old timer file is removed before any is checked.
    pub fn from_environment() -> Self {
        let era = Era::of_environment();
        let path = |names| get(era.name(names)).map(|variable| variable.path());
        let mut paths = Vec::from_iter([path(MODEL), path(IMAGE_LIST)].into_iter().flatten());
        let weights = path(MODEL).and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        paths.extend(weights.map(|entry| entry.path()).filter(|file| has_extension(file, "npy")));
        let list = path(IMAGE_LIST).and_then(|list| icbench_dataset::read_image_list(&list).ok());
        if let Some((folder, list)) = path(IMAGE_DIR).zip(list) {
            paths.extend(list.names.iter().map(|name| folder.join(name)));
        }
        paths.push(get(CONVOLUTION_METHOD_FILE).path_or(DEFAULT_METHOD_FILE));
        paths.extend(get("ICBENCH_TUNING_FILE").map(|variable| variable.path()));
        paths.extend(timer_file::sensor_paths());
        Self(paths)
    }

    pub fn keep_from_timer_file(&self, timer_path: &Path) -> Result<(), OutputError> {
        refuse_overwrite("XOPENME_TIME_FILE", timer_path, &self.0)
    }

    pub fn keep_from_scores(&self, variable: &str, result_dir: &Path, names: &[String]) -> Result<(), OutputError> {
        // Few inputs could be a score file, and both lists are long.
        let resolved = self.0.iter().filter_map(|path| path.canonicalize().ok());
        let texts: Vec<_> = resolved.filter(|path| has_extension(path, "txt")).collect();
        names.iter().try_for_each(|name| refuse_overwrite(variable, &files::score_path(result_dir, name), &texts))
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
