//! `icbench sweep`: every combination of some settings, each run in a process of its own.

use std::path::PathBuf;

use anyhow::anyhow;
use icbench_io::console;
use icbench_io::text::count;
use icbench_session::settings::Flag;
use icbench_sweep::file::{self, SweepFile};
use icbench_sweep::{Folder, Plan, Run, Shard, State, first_line, grid, keep_inputs, listing, local, resume, slurm};

use crate::CheckFailed;
use crate::flags::{Flags, Selection};

const EXAMPLES: &str = "\
FILE is TOML. Its keys are the flags of `icbench run` with _, and a list is an axis:
  multiplier = [0.25, 0.5]
  batch_size = [1, 8]
  threads = 1
A flag wins over the file, and the file over a variable. Running again does only what is missing or failed.

Examples:
  icbench sweep grid.toml --dry-run
  icbench sweep grid.toml --output grid --repetitions 5
  icbench sweep grid.toml --output grid --shard 2/4
  icbench sweep grid.toml --output grid --slurm";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The sweep file
    file: PathBuf,
    /// The folder for the results, one file a run
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// Run each point this many times, in shuffled order (default: the file's, else 1)
    #[arg(long, value_name = "N", value_parser = file::repetitions)]
    repetitions: Option<u32>,
    /// Fail a run that takes longer (default: the file's, else no limit)
    #[arg(long, value_name = "SECONDS", value_parser = file::timeout)]
    timeout: Option<f64>,
    /// List the runs and their flags, and do nothing
    #[arg(long)]
    dry_run: bool,
    /// Run only share I of N, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Submit the sweep to Slurm as an array of up to JOBS shards, one to a node, and wait (default: 16)
    #[arg(long, value_name = "JOBS", num_args = 0..=1, require_equals = true, default_missing_value = "16")]
    #[arg(conflicts_with = "shard", value_parser = clap::value_parser!(u32).range(1..))]
    slurm: Option<u32>,
    /// How Slurm jobs start: FILE is the plan that was stored at submission
    #[arg(long, hide = true)]
    planned: bool,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Selection for Arguments {
    fn takes(flag: &Flag) -> bool {
        flag.name != "output"
    }
}

pub fn main(arguments: &Arguments) -> anyhow::Result<()> {
    let mut plan = plan(arguments)?;
    let folder = arguments.output.as_deref().map(Folder::new).transpose()?;
    if let Some(folder) = &folder {
        let file = Some(arguments.file.as_path()).filter(|_| !arguments.planned);
        keep_inputs(file, &plan, folder, arguments.slurm.is_some())?;
        resume::check(&plan, folder)?;
        folder.keep_former_points(&mut plan)?;
    }
    let shard = arguments.shard.unwrap_or(Shard::WHOLE);
    let runs = shard.runs(&plan);
    let Some(folder) = folder.as_ref().filter(|_| !arguments.dry_run) else {
        return list(&plan, &runs, folder.as_ref());
    };
    match arguments.slurm {
        Some(jobs) => slurm::run(&plan, folder, jobs as usize)?,
        None => local::run(&plan, folder, shard, &crate::tool())?,
    }
    // A file may have been replaced meanwhile, or another shard may have had other flags.
    resume::check(&plan, folder)?.into_iter().for_each(console::warn);
    conclude(&runs, folder)
}

fn plan(arguments: &Arguments) -> anyhow::Result<Plan> {
    if arguments.planned {
        return Plan::read(&arguments.file);
    }
    let mut file = SweepFile::read(&arguments.file)?;
    file.apply(&arguments.flags)?;
    let repetitions = arguments.repetitions.or(file.repetitions).unwrap_or(1);
    Ok(Plan::new(grid::points(&file)?, repetitions, arguments.timeout.or(file.timeout))?)
}

/// The runs in the order in which they would be made.
fn list(plan: &Plan, runs: &[Run<'_>], folder: Option<&Folder>) -> anyhow::Result<()> {
    let mut left = 0;
    for run in runs {
        let state = match folder.map_or(State::Missing, |folder| folder.state(run)) {
            State::Complete(_) => "done",
            State::Failed { .. } => "retry",
            State::Missing => "to do",
        };
        left += usize::from(state != "done");
        console::print(&format!("{state:<5}  {run}  {}\n", plan.arguments(run).join(" ")))?;
    }
    let points = runs.len() / plan.repetitions as usize;
    console::message(&format!("{} of {}, {left} to do\n", count(runs.len(), "run"), count(points, "point")));
    Ok(())
}

/// Says what the folder holds now, and fails unless that is every run.
fn conclude(runs: &[Run<'_>], folder: &Folder) -> anyhow::Result<()> {
    let (mut failures, mut has_wrong_answers) = (Vec::new(), false);
    for run in runs {
        match folder.state(run) {
            State::Complete(_) => {}
            State::Missing => failures.push(format!("{run}: not finished")),
            State::Failed { cause, is_wrong } => {
                failures.push(format!("{run}: {}", first_line(&cause)));
                has_wrong_answers |= is_wrong;
            }
        }
    }
    let (failed, total, path) = (failures.len(), count(runs.len(), "run"), folder.path());
    console::print(&format!("{} of {total} complete in {}\n", runs.len() - failed, path.display()))?;
    let message =
        format!("{} did not complete; the same command tries again:{}", count(failed, "run"), listing(&failures));
    match failed {
        0 => Ok(()),
        _ if has_wrong_answers => Err(CheckFailed(message).into()),
        _ => Err(anyhow!(message)),
    }
}
