//! Internal to icbench: many runs, each in a [`process`] of its own.
//!
//! A sweep's [`file`] is expanded by [`grid`] into a [`Plan`], whose runs [`local`] or [`slurm`] leaves in a [`Folder`].
//! [`resume`] checks that what the folder holds belongs to the plan. In [`versus`], a few processes take turns.

#![forbid(unsafe_code)]

pub mod file;
mod folder;
pub mod grid;
pub mod local;
mod names;
mod plan;
pub mod process;
pub mod resume;
mod shard;
pub mod slurm;
pub mod versus;

use std::collections::BTreeSet;
use std::path::Path;

use icbench_io::refuse_overwrite;

pub use self::folder::{Folder, State};
pub use self::plan::{Plan, Run};
pub use self::shard::Shard;

/// A message names this many runs, and counts the rest.
const RUNS_NAMED: usize = 10;

/// Refuses a sweep that would write over its own file, or over one that any of its points names.
pub fn keep_inputs(file: Option<&Path>, plan: &Plan, folder: &Folder, is_for_slurm: bool) -> anyhow::Result<()> {
    let mut inputs = BTreeSet::from_iter(file.map(Path::to_owned));
    let mut traces = Vec::new();
    for point in &plan.points {
        let settings = plan::settings(&plan.arguments[point])?;
        inputs.extend(settings.sources().map(Path::to_owned));
        inputs.extend(settings.tuning_file);
        traces.extend(settings.trace);
    }
    let results = Shard::WHOLE.runs(plan).into_iter().map(|run| folder.result_path(&run));
    let script = is_for_slurm.then(|| slurm::script_path(folder));
    for output in results.chain([folder.plan_path()]).chain(script) {
        refuse_overwrite("--output", &output, &inputs)?;
    }
    inputs.insert(folder.plan_path());
    Ok(traces.iter().try_for_each(|trace| refuse_overwrite("--trace", trace, &inputs))?)
}

/// The first few of `lines`, each indented on a line of its own.
pub fn listing(lines: &[String]) -> String {
    let more = lines.len().checked_sub(RUNS_NAMED).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    lines.iter().take(RUNS_NAMED).chain(&more).map(|line| format!("\n  {line}")).collect()
}

pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
