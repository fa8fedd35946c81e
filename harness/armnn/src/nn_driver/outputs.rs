//! Where the driver writes, so that it never does so over a file that a call reads.

use std::path::{Path, PathBuf};

use crate::driver::Options;
use icbench_io::{OutputError, refuse_overwrite};

const CACHE_FLAG: &str = "--save-cached-network";
/// How the names of dumps end.
const DUMP_ENDINGS: [&str; 3] = [".dump", "_networkgraph.dot", "_profiling.json"];

pub struct Outputs {
    cached_network: Option<PathBuf>,
    dump_folder: Option<PathBuf>,
}

impl Outputs {
    pub fn of(options: &Options) -> Result<Self, OutputError> {
        let cached_network = options.cached_network.clone().filter(|_| options.save_cached_network);
        let outputs = Self { cached_network, dump_folder: options.dump_folder.clone() };
        options.tuning_file.iter().try_for_each(|path| outputs.keep(path))?;
        Ok(outputs)
    }

    /// Refuses an `input` that the driver could write over.
    pub fn keep(&self, input: &Path) -> Result<(), OutputError> {
        self.cached_network.iter().try_for_each(|cache| refuse_overwrite(CACHE_FLAG, cache, [input]))?;
        let name = input.file_name().unwrap_or_default().to_string_lossy();
        let is_like_a_dump =
            name.starts_with(|c: char| c.is_ascii_digit()) && DUMP_ENDINGS.iter().any(|ending| name.ends_with(ending));
        match self.dump_folder.as_ref().filter(|_| is_like_a_dump) {
            Some(folder) => refuse_overwrite("--request-inputs-and-outputs-dump-dir", &folder.join(&*name), [input]),
            None => Ok(()),
        }
    }
}
