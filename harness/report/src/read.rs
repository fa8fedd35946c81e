//! Finding and reading result files.

mod ck;
mod result;
mod sweep;

use std::collections::HashSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use icbench_record::{Fields, ReadError, Record, Stored, read_json, spared_by};
use rayon::prelude::*;
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

pub(crate) use self::result::fault;
pub(crate) use self::sweep::point_of;
use crate::Error;
use crate::point::{Point, pool};
use crate::run::{LeftOut, Run};
use icbench_io::text::{count, one_line, some_of};

/// Files of one kind of trouble get a warning each up to this many, and are then counted.
const WARNINGS: usize = 10;
/// Times outside this range, in milliseconds, are taken for damage.
const PLAUSIBLE_MS: std::ops::Range<f64> = 1e-9..1e12;

/// Which of the bulky parts of each result to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Neither,
    Predictions,
    Charts,
}

/// The results in a file, or in a folder and its subfolders.
#[derive(Debug)]
pub struct Results {
    pub(crate) path: PathBuf,
    pub(crate) points: Vec<Point>,
    pub(crate) left_out: Vec<LeftOut>,
    /// What is amiss with the folder, other than the runs that are left out.
    pub(crate) notices: Vec<String>,
    /// The files that were opened, whatever they held.
    files: Vec<PathBuf>,
}

enum Content {
    Run(Box<Run>),
    LeftOut(LeftOut),
    Plan(sweep::Plan),
}

impl Results {
    /// A file in a folder that cannot be read gives a warning. One that is named itself gives an error.
    pub fn read(path: &Path, detail: Detail) -> Result<Self, Error> {
        Self::read_without(path, None, detail)
    }

    /// One side of a comparison. If the `other` side lies within its folder, that is left out. A file comes with the
    /// results that later runs left beside it, because they were not complete.
    pub fn read_side(path: &Path, other: &Path) -> Result<Self, Error> {
        let mut results = Self::read_without(path, other.canonicalize().ok().as_deref(), Detail::Predictions)?;
        if path.is_file() {
            let newest = results.points.first().and_then(|point| point.newest().started_at);
            for file in files_beside(path) {
                if let Ok((Content::LeftOut(run), _)) = read_file(&file, path, Detail::Neither)
                    && run.started_at > newest
                {
                    results.left_out.push(run);
                }
                results.files.push(file);
            }
        }
        Ok(results)
    }

    /// Results that are in memory. `name` and each result's own name stand for paths in messages.
    pub fn of(
        name: &Path,
        results: impl IntoIterator<Item = (PathBuf, Record)>,
        detail: Detail,
    ) -> Result<Self, Error> {
        let mut runs = Vec::new();
        let mut left_out = Vec::new();
        for (path, record) in results {
            let stored = Stored { fields: Fields::of(&record), record };
            let content = result::content(&path, stored, detail).and_then(plausible);
            match content.map_err(|cause| Error::Read { path, cause })? {
                Content::Run(run) => runs.push(*run),
                Content::LeftOut(run) => left_out.push(run),
                Content::Plan(_) => {}
            }
        }
        Ok(Self { path: name.to_owned(), points: pool(runs), left_out, notices: Vec::new(), files: Vec::new() })
    }

    fn read_without(path: &Path, excluded: Option<&Path>, detail: Detail) -> Result<Self, Error> {
        let cannot_read = |cause: String| Error::Read { path: path.to_owned(), cause };
        let is_folder = fs::metadata(path).map_err(|cause| cannot_read(cause.to_string()))?.is_dir();
        let (files, mut unread) = if is_folder { list(path, excluded) } else { (vec![path.to_owned()], Vec::new()) };
        let contents: Vec<_> = files.par_iter().map(|file| read_file(file, path, detail)).collect();

        let (mut runs, mut left_out, mut plans) = (Vec::new(), Vec::new(), Vec::new());
        let (mut seen, mut copies) = (HashSet::new(), Vec::new());
        for (file, content) in files.iter().zip(contents) {
            match content {
                Ok((Content::Run(run), hash)) if !seen.insert((run.key.clone(), hash)) => copies.push(file.display()),
                Ok((Content::Run(run), _)) => runs.push(*run),
                Ok((Content::LeftOut(run), _)) => left_out.push(run),
                Ok((Content::Plan(plan), _)) => plans.push((file.as_path(), plan)),
                Err(cause) if is_folder => unread.push(format!("{} is skipped: {cause}", file.display())),
                Err(cause) => return Err(cannot_read(cause)),
            }
        }
        let points = pool(runs);
        let mut notices = capped(unread, "skipped");
        if !copies.is_empty() {
            notices.push(format!("duplicate copies of a run count once: {}", some_of(copies)));
        }
        notices.extend(sweep::audit(&plans, &files, &points));
        notices.extend(kept_apart(&points));
        // Charts show the older runs as history.
        notices.extend(superseded(&points).filter(|_| detail != Detail::Charts));
        Ok(Self { path: path.to_owned(), points, left_out, notices, files })
    }

    /// Everything that the user should hear about these files, one line each.
    pub fn warnings(&self) -> Vec<String> {
        let left_out = self.left_out.iter().map(|run| format!("{} is left out: {}", run.path.display(), run.reason));
        capped(left_out.collect(), "left out").iter().chain(&self.notices).map(|line| one_line(line)).collect()
    }

    /// Fails if there is no run whose times can be used.
    pub fn require_runs(&self) -> Result<(), Error> {
        if self.points.is_empty() { Err(Error::NoResults(self.path.clone())) } else { Ok(()) }
    }

    /// A warning for each point that a dashboard does not get, since it is not valid.
    pub fn invalid_points(&self) -> Vec<String> {
        let line = |point: &Point| Some(one_line(&format!("{} is left out: {}", point.name, point.shortfall()?.1)));
        self.points.iter().filter_map(line).collect()
    }

    /// Fails if there is no point for a dashboard.
    pub fn require_valid_points(&self) -> Result<(), Error> {
        self.valid_points().next().map(drop).ok_or_else(|| Error::NoValidResults(self.path.clone()))
    }

    pub(crate) fn valid_points(&self) -> impl Iterator<Item = &Point> {
        self.points.iter().filter(|point| point.shortfall().is_none())
    }

    /// The files that were opened, damaged results and other JSON too.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Such as `6 runs of 2 points`.
    pub fn summary(&self) -> String {
        let runs = self.points.iter().map(|point| point.history.len()).sum();
        format!("{} of {}", count(runs, "run"), count(self.points.len(), "point"))
    }
}

/// Whether `file` is empty, or holds the JSON of `compare` or `export`. Nothing is lost if a new output replaces it.
pub fn is_earlier_output(file: &Path) -> bool {
    let is_output = |text: String| match serde_json::from_str(&text) {
        Ok(Value::Object(fields)) if fields.contains_key("threshold_percent") => true,
        Ok(Value::Object(benchmarks)) => benchmarks.values().all(|measures| measures.get("latency").is_some()),
        Ok(Value::Array(entries)) => {
            entries.iter().all(|entry| entry.get("unit").or(entry.get("predict_ms")).is_some())
        }
        _ => text.is_empty(),
    };
    file.is_file() && fs::read_to_string(file).is_ok_and(is_output)
}

/// The results that were put beside `file`, so as not to replace it.
fn files_beside(file: &Path) -> Vec<PathBuf> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.map(|entry| file.with_file_name(entry.file_name()));
    files.filter(|other| spared_by(other) == Some(file.with_extension(""))).collect()
}

/// The `.json` files under `folder` that are not hidden, in order, and messages about what could not be listed.
fn list(folder: &Path, excluded: Option<&Path>) -> (Vec<PathBuf>, Vec<String>) {
    let is_hidden = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_excluded =
        |entry: &DirEntry| excluded.is_some_and(|other| entry.path().canonicalize().is_ok_and(|own| own == other));
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !(is_hidden(entry) || is_excluded(entry));
    let is_json = |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let (mut files, mut unread) = (Vec::new(), Vec::new());
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_json(entry.path()) => files.push(entry.into_path()),
            Ok(_) => {}
            Err(cause) => unread.push(cause.to_string()),
        }
    }
    (files, unread)
}

/// What a file under `root` holds, and a hash of its text.
fn read_file(path: &Path, root: &Path, detail: Detail) -> Result<(Content, u64), String> {
    let text = read_json(path).map_err(|cause| cause.to_string())?;
    let content = match sweep::parse(path, &text) {
        Some(plan) => Content::Plan(plan),
        None => match Stored::parse(&text) {
            Ok(stored) => result::content(path, stored, detail)?,
            Err(ReadError::NotAResult) => Content::Run(Box::new(ck::parse(path, root, &text, detail)?)),
            Err(cause) => return Err(cause.to_string()),
        },
    };
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    Ok((plausible(content)?, hasher.finish()))
}

fn plausible(content: Content) -> Result<Content, String> {
    match content {
        Content::Run(run) if !PLAUSIBLE_MS.contains(&run.predict_ms) => {
            Err(format!("its predict time, {:?} ms, cannot be right", run.predict_ms))
        }
        Content::Run(run) if !PLAUSIBLE_MS.contains(&run.time_ms()) => {
            Err(format!("its {}, {:?} ms, cannot be right", run.measure().describe(), run.time_ms()))
        }
        content => Ok(content),
    }
}

fn capped(mut lines: Vec<String>, what: &str) -> Vec<String> {
    if lines.len() > WARNINGS + 1 {
        let more = lines.split_off(WARNINGS).len();
        lines.push(format!("{more} more files are {what}"));
    }
    lines
}

fn kept_apart(points: &[Point]) -> Option<String> {
    let same_key = points.chunk_by(|a, b| a.newest().key == b.newest().key);
    let split: Vec<_> = same_key.filter(|points| points.len() > 1).map(|points| &points[0].newest().key).collect();
    (!split.is_empty())
        .then(|| format!("runs with unlike hardware, models, data or settings are kept apart: {}", some_of(split)))
}

fn superseded(points: &[Point]) -> Option<String> {
    let older: usize = points.iter().map(|point| point.history.len() - point.runs_of_build().count()).sum();
    (older > 0).then(|| format!("a point's figures are its newest build's, without {}", count(older, "older run")))
}
