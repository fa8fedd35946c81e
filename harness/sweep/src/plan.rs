//! What a whole sweep is to run. It is stored with the results, where reports find out what is missing.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, ensure};
use icbench_session::{Error, Settings};
use serde::{Deserialize, Serialize};

use super::grid::Point;
use super::{file, names};

const FORMAT_VERSION: u32 = 1;
const MAX_RUNS: usize = 1_000_000;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    icbench_sweep_version: u32,
    pub repetitions: u32,
    pub timeout_s: Option<f64>,
    pub points: Vec<String>,
    /// The flags of each point, and of any former point that still has results.
    pub arguments: BTreeMap<String, Vec<String>>,
}

/// One repetition of a point, counting from 1. It displays as its file's stem.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run<'a> {
    pub point: &'a str,
    pub repetition: u32,
}

impl fmt::Display for Run<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.point, self.repetition)
    }
}

impl Plan {
    pub fn new(points: Vec<Point>, repetitions: u32, timeout_s: Option<f64>) -> Result<Self, Error> {
        if points.len() * repetitions as usize > MAX_RUNS {
            let runs = format!("{repetitions} repetitions of {} points", points.len());
            return Err(Error::Usage(format!("{runs} are over the limit of 1,000,000 runs")));
        }
        Ok(Self {
            icbench_sweep_version: FORMAT_VERSION,
            repetitions,
            timeout_s,
            points: points.iter().map(|point| point.name.clone()).collect(),
            arguments: points.into_iter().map(|point| (point.name, point.arguments)).collect(),
        })
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = icbench_dataset::read_text(path)?;
        let plan = serde_json::from_str(&text).map_err(anyhow::Error::from).and_then(Self::checked);
        plan.with_context(|| format!("{} is no plan that this icbench can read; move it away", path.display()))
    }

    fn checked(self) -> anyhow::Result<Self> {
        ensure!(self.icbench_sweep_version == FORMAT_VERSION, "it has version {}", self.icbench_sweep_version);
        ensure!(file::REPETITIONS.contains(&self.repetitions), "it has {} repetitions", self.repetitions);
        ensure!(self.timeout_s.is_none_or(file::is_timeout), "its timeout is out of range");
        let is_whole = self.points.iter().all(|point| self.arguments.contains_key(point));
        ensure!(is_whole && self.arguments.keys().all(|point| names::is_point(point)), "its points are damaged");
        Ok(self)
    }

    pub fn arguments(&self, run: &Run<'_>) -> &[String] {
        &self.arguments[run.point]
    }
}

/// The name and the value in `--name=value`.
pub fn split(argument: &str) -> (&str, &str) {
    argument.trim_start_matches('-').split_once('=').unwrap_or((argument, ""))
}

/// What `icbench run` makes of a point's flags.
pub fn settings(arguments: impl IntoIterator<Item: AsRef<str>>) -> Result<Settings, Error> {
    let mut settings = Settings::default();
    for argument in arguments {
        let (name, value) = split(argument.as_ref());
        settings.set(name, value)?;
    }
    Ok(settings)
}
