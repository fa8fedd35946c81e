//! Whether the results in a folder are those that the plan would give now: by its flags, of its model and images.

mod inputs;
mod settings;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::bail;
use icbench_bench::Error;
use icbench_report::count;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::inputs::Inputs;
use super::FAILURES_NAMED;
use super::folder::Folder;
use super::plan::{self, Plan, Run};

/// What a result says about how it came to be. It is no `Record`, since other releases have other fields.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Provenance {
    status: Value,
    /// The flags of its point. `config` cannot stand in for them: it does not say which values were given.
    sweep_flags: Option<Vec<String>>,
    config: Map<String, Value>,
    tags: BTreeMap<String, String>,
    host: Value,
    model: Value,
    dataset: Value,
}

/// Refuses a folder in which a point of `plan` has a complete result that is not its own. It changes no file.
///
/// Returns a doubt if some model or images are not on this machine.
pub fn check(plan: &Plan, folder: &Folder) -> anyhow::Result<Option<String>> {
    let stored_plan = folder.stored_plan()?;
    let repetitions = folder.repetitions_present()?;
    let mut inputs = Inputs::default();
    let mut conflicts = Vec::new();
    for point in &plan.points {
        let planned_before = stored_plan.as_ref().and_then(|stored| stored.arguments.get(point));
        for &repetition in repetitions.get(point).into_iter().flatten() {
            let run = Run { point, repetition };
            let Some(result) = read_complete(&folder.result_path(&run)) else { continue };
            let conflict = conflict(&result, plan.arguments(&run), planned_before, &mut inputs);
            conflicts.extend(conflict.map(|conflict| format!("\n  {run}: {conflict}")));
        }
    }
    if conflicts.is_empty() {
        return Ok(inputs.doubt());
    }
    let found = conflicts.len();
    if found > FAILURES_NAMED {
        conflicts.splice(FAILURES_NAMED.., [format!("\n  and {} more", found - FAILURES_NAMED)]);
    }
    bail!(Error::Usage(format!(
        "{} holds {} of other settings, models or images; choose another --output, or move them away:{}",
        folder.path().display(),
        count(found, "result"),
        conflicts.concat()
    )))
}

/// Flags as a result stores them: without the user's name in a path.
pub fn without_home(arguments: &[String]) -> Vec<String> {
    let home = std::env::home_dir();
    let shorten = |argument: &String| {
        let (name, value) = plan::split(argument);
        let rest = home.as_ref().and_then(|home| Path::new(value).strip_prefix(home).ok());
        rest.map_or_else(|| argument.clone(), |rest| format!("--{name}={}", Path::new("~").join(rest).display()))
    };
    arguments.iter().map(shorten).collect()
}

fn read_complete(path: &Path) -> Option<Provenance> {
    let result: Provenance = serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()?;
    (result.status == "complete").then_some(result)
}

/// How `result` differs from what a point with these `arguments` would measure.
fn conflict(
    result: &Provenance,
    arguments: &[String],
    planned_before: Option<&Vec<String>>,
    inputs: &mut Inputs,
) -> Option<String> {
    let flags = result.sweep_flags.as_ref().or(planned_before);
    if let Some(difference) = flags.and_then(|flags| settings::flag_difference(flags, arguments)) {
        return Some(difference);
    }
    let current = match inputs.of(arguments) {
        Ok(current) => current,
        Err(cause) => return Some(format!("its model or images no longer open: {cause}")),
    };
    if result.sweep_flags.is_none()
        && let Some(difference) = settings::config_difference(result, arguments, &current.defaults)
    {
        return Some(difference);
    }
    inputs.difference(result, arguments, &current)
}
