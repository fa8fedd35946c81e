//! Whether the results in a folder are those that the plan would give now: by its flags, of its model and images.

mod inputs;
mod settings;

use std::path::Path;

use anyhow::bail;
use icbench_io::text::count;
use icbench_record::{Status, Stored};
use icbench_session::Error;

use self::inputs::Inputs;
use super::folder::Folder;
use super::listing;
use super::plan::{self, Plan, Run};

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
            let result = Stored::read(&folder.result_path(&run)).ok();
            let Some(result) = result.filter(|result| result.record.status == Status::Complete) else { continue };
            let conflict = conflict(&result, plan.arguments(&run), planned_before, &mut inputs);
            conflicts.extend(conflict.map(|conflict| format!("{run}: {conflict}")));
        }
    }
    if conflicts.is_empty() {
        return Ok(inputs.doubt());
    }
    bail!(Error::Usage(format!(
        "{} holds {} of other settings, models or images; choose another --output, or move them away:{}",
        folder.path().display(),
        count(conflicts.len(), "result"),
        listing(&conflicts)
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

/// How `result` differs from what a point with these `arguments` would measure.
fn conflict(
    result: &Stored,
    arguments: &[String],
    planned_before: Option<&Vec<String>>,
    inputs: &mut Inputs,
) -> Option<String> {
    let flags = result.record.sweep_flags.as_ref().or(planned_before);
    if let Some(difference) = flags.and_then(|flags| settings::flag_difference(flags, arguments)) {
        return Some(difference);
    }
    let current = match inputs.of(arguments) {
        Ok(current) => current,
        Err(cause) => return Some(format!("its model or images no longer open: {cause}")),
    };
    if result.record.sweep_flags.is_none()
        && let Some(difference) = settings::config_difference(result, arguments, &current.defaults)
    {
        return Some(difference);
    }
    inputs.difference(&result.record, arguments, &current)
}
