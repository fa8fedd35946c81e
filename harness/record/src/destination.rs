//! Where a result goes, and writing it there.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use chrono::{DateTime, SubsecRound, Utc};
use icbench_io::{OutputError, atomic_file, check_writable, console, write_file};
use serde::Serialize;

use crate::{Record, SCHEMA_VERSION, Status, Tool};

/// Where results go unless told otherwise, under the working folder.
const RUNS_FOLDER: &str = "results/runs";
/// How the name of a result in a folder starts.
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
/// What a result that is not complete has in its name, if it is put beside an earlier file.
const FAILED: &str = "failed";
const INCOMPLETE: &str = "incomplete";

/// What is stored for a run that left no result of its own.
#[derive(Serialize)]
struct Failure<'a> {
    schema_version: u32,
    started_at: DateTime<Utc>,
    tool: Tool,
    status: Status,
    error: &'a str,
}

/// A place for one result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Destination {
    StandardOutput,
    File(PathBuf),
    /// A new file in this folder.
    Folder(PathBuf),
}

impl Destination {
    /// Reads the `output` setting, and checks that a result could be written there.
    pub fn open(output: Option<&Path>) -> Result<Self, OutputError> {
        let folder = match output {
            None => Path::new(RUNS_FOLDER),
            Some(path) if path == Path::new("-") || path == Path::new("/dev/stdout") => {
                return Ok(Self::StandardOutput);
            }
            Some(path) if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) => path,
            Some(path) => return check_writable(path).map(|()| Self::File(path.to_owned())),
        };
        atomic_file::check_replaceable(&folder.join(".result")).map_err(OutputError::at(folder))?;
        Ok(Self::Folder(folder.to_owned()))
    }

    /// Writes `record`, and returns the file's path if there is one.
    ///
    /// Only a complete result replaces an earlier file; any other is put beside it under a new name.
    pub fn save(&self, record: &Record) -> Result<Option<PathBuf>, OutputError> {
        self.store(record, record.status, &file_name(record))
    }

    /// Writes a `failed` result for a run that ended without one, so that no earlier result is taken for that run's.
    pub fn save_failure(
        &self,
        started_at: DateTime<Utc>,
        tool: Tool,
        error: &str,
    ) -> Result<Option<PathBuf>, OutputError> {
        let started_at = started_at.trunc_subsecs(3);
        let failure = Failure { schema_version: SCHEMA_VERSION, started_at, tool, status: Status::Failed, error };
        self.store(&failure, failure.status, &format!("{}-{FAILED}.json", started_at.format(TIME_FORMAT)))
    }

    fn store(
        &self,
        result: &impl Serialize,
        status: Status,
        name_in_folder: &str,
    ) -> Result<Option<PathBuf>, OutputError> {
        let path = match self {
            Self::StandardOutput => return console::print_with(|out| write_json(out, result)).map(|()| None),
            Self::File(path) if status == Status::Complete || !holds_data(path) => {
                return write_file(path, |file| write_json(file, result)).map(|()| Some(path.clone()));
            }
            Self::File(path) => {
                path.with_extension(if status == Status::Failed { FAILED } else { INCOMPLETE }.to_owned() + ".json")
            }
            Self::Folder(folder) => folder.join(name_in_folder),
        };
        write_new(&path, |file| write_json(file, result)).map(Some).map_err(OutputError::at(&path))
    }
}

/// The file, without its extension, that the result at `path` did not replace because it was not complete.
pub fn spared_by(path: &Path) -> Option<PathBuf> {
    let mut stem = path.with_extension("");
    if stem.extension()?.to_str()?.parse::<u32>().is_ok() {
        stem.set_extension("");
    }
    [FAILED, INCOMPLETE].contains(&stem.extension()?.to_str()?).then(|| stem.with_extension(""))
}

/// Whether `path` is named as a result is that was sent to a folder.
pub fn is_named_by_time(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    chrono::NaiveDateTime::parse_and_remainder(&name, TIME_FORMAT).is_ok()
}

/// Writes a file that did not exist before: `wanted`, or that name with a number.
fn write_new(wanted: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<PathBuf> {
    let mut file = atomic_file::stage_beside(wanted, write)?;
    let (mut path, mut number) = (wanted.to_owned(), 1);
    loop {
        match atomic_file::persist_new(file, &path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => file = taken.file,
            Err(other) => return Err(other.error),
        }
        number += 1;
        path = wanted.with_extension(format!("{number}.json"));
    }
}

fn write_json(writer: &mut dyn Write, result: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *writer, result)?;
    writeln!(writer)?;
    writer.flush()
}

fn file_name(record: &Record) -> String {
    let plain = |c: char| if c.is_alphanumeric() || "-_.".contains(c) { c } else { '-' };
    let model: String = record.model.name.chars().take(48).map(plain).collect();
    format!("{}-{model}-{}.json", record.started_at.format(TIME_FORMAT), record.device.backend)
}

fn holds_data(path: &Path) -> bool {
    !atomic_file::is_stream(path) && fs::metadata(path).is_ok_and(|found| found.len() > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_file_never_takes_the_name_of_an_old_one() {
        let folder = tempfile::tempdir().unwrap();
        let wanted = folder.path().join("run.json");
        let paths = ["a", "b"].map(|text| write_new(&wanted, |file| file.write_all(text.as_bytes())).unwrap());
        assert_eq!(paths, [wanted, folder.path().join("run.2.json")]);
        assert_eq!(paths.map(|path| fs::read_to_string(path).unwrap()), ["a", "b"]);
    }

    #[test]
    fn a_failure_is_put_beside_an_earlier_file_and_says_which() {
        let folder = tempfile::tempdir().unwrap();
        let fail = |destination: Destination| {
            let tool = Tool { version: "1".into(), commit: None };
            destination.save_failure(Utc::now(), tool, "no device").unwrap().unwrap()
        };
        let wanted = folder.path().join("run.1.json");
        let spared = [(); 3].map(|()| spared_by(&fail(Destination::File(wanted.clone()))));
        assert_eq!(spared, [None, Some(folder.path().join("run.1")), Some(folder.path().join("run.1"))]);
        assert!(is_named_by_time(&fail(Destination::Folder(folder.path().into()))) && !is_named_by_time(&wanted));
    }
}
