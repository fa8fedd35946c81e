//! Internal to icbench: writing files safely, the cache folder, and text for the terminal.

#![forbid(unsafe_code)]

pub mod atomic_file;
pub mod console;
pub mod folders;
pub mod text;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("cannot write to {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    /// The user's mistake, and not the machine's.
    #[error("{flag} would overwrite {}, which this command reads", path.display())]
    IsAnInput { flag: String, path: PathBuf },
}

impl OutputError {
    pub fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Unwritable { path: path.into(), cause }
    }
}

/// Refuses an `output`, named by `flag`, that is one of the files that the command reads.
pub fn refuse_overwrite(
    flag: &str,
    output: &Path,
    inputs: impl IntoIterator<Item: AsRef<Path>>,
) -> Result<(), OutputError> {
    let Some(file) = fs::canonicalize(output).ok().filter(|file| file.is_file()) else { return Ok(()) };
    if inputs.into_iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == file)) {
        return Err(OutputError::IsAnInput { flag: flag.to_owned(), path: output.to_owned() });
    }
    Ok(())
}

/// Fails unless [`write_file`] could write `path`. It makes missing folders, and touches no file.
pub fn check_writable(path: &Path) -> Result<(), OutputError> {
    atomic_file::check_replaceable(path).map_err(OutputError::at(path))
}

/// Replaces the file at `path` in one step, once all of it is on disk. A device or a pipe is written to directly.
pub fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), OutputError> {
    atomic_file::replace(path, write).map_err(OutputError::at(path))
}
