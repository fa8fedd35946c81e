//! `icbench run`: one benchmark, a summary for people and a result file for programs.

mod summary;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::anyhow;
use chrono::Utc;
use icbench_io::console;
use icbench_record::{Destination, Record, Status};
use icbench_session::settings::{Flag, variable};
use icbench_session::{Earlier, Error, ErrorKind, Event, Monitor, Outcome, Stage, destination, execute_in_turns};
use icbench_sweep::process::{self, FROM_VARIABLE};
use icbench_sweep::versus::turns::Follower;

use crate::flags::{self, Flags, Selection};
use crate::progress::{self, Progress};
use crate::{CheckFailed, tool};

const EXAMPLES: &str = "\
Each flag can also be set as a variable: ICBENCH_BATCH_SIZE=8 for --batch-size 8. The flag wins.

Examples:
  icbench run --multiplier 0.5 --resolution 160 --threads 1
  icbench run --backend gpu --batch-size 64 --dataset synthetic
  icbench run --model classifier.tflite --dataset imagenet/val
  icbench run --weights hf:timm/mobilenetv2_100.ra_in1k --dataset cat.jpg
  icbench run --scenario server --rate 40
  icbench run --scenario server --latency-bound 50
  icbench run --profile --trace trace.json
  icbench run --from results/runs/earlier.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Repeat the run in this result file, and say what has changed since. Other flags override its settings
    #[arg(long, value_name = "RESULT")]
    from: Option<PathBuf>,
    /// How `sweep` and `versus` start their runs: leave the result in this file, and obey standard input
    #[arg(long, hide = true)]
    supervised: Option<PathBuf>,
    /// How `versus` starts its rounds: standard input says when to measure
    #[arg(long, hide = true, requires = "supervised")]
    in_turns: bool,
    /// How the Python module starts its runs: print the result in place of the summary, wherever it is saved
    #[arg(long, hide = true)]
    print_result: bool,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Selection for Arguments {
    fn takes(_: &Flag) -> bool {
        true
    }
}

pub fn main(arguments: &Arguments) -> anyhow::Result<()> {
    flags::warn_of_unknown_variables();
    let started_at = Utc::now();
    let (destination, mut outcome, earlier) = benchmark(arguments).inspect_err(|error| {
        if let Some(destination) = arguments.place_for(error)
            && let Err(unsaved) = destination.save_failure(started_at, tool(), &error.to_string())
        {
            console::warn(format_args!("the failure is not recorded: {unsaved}"));
        }
    })?;
    outcome.record.tool = tool();
    let (changes, repeated) = earlier.map(|earlier| earlier.compare(&outcome.record)).unzip();
    outcome.record.warnings.extend(changes.into_iter().flatten().inspect(|change| console::warn(change)));

    // The summary is shown even if the result cannot be saved: it is then all that is left of the run.
    let saved = destination.save(&outcome.record);
    let summary = summary::text(&outcome, repeated, saved.as_ref().ok().and_then(Option::as_deref));
    match destination {
        Destination::StandardOutput if arguments.print_result => {}
        _ if arguments.print_result => Destination::StandardOutput.save(&outcome.record).map(drop)?,
        Destination::StandardOutput => console::message(&summary),
        _ => console::print(&summary)?,
    }
    saved?;
    verdict(&outcome.record)
}

fn benchmark(arguments: &Arguments) -> Result<(Destination, Outcome, Option<Earlier>), Error> {
    let mut turns = arguments.in_turns.then(Follower::attach);
    let from = arguments.from.clone().or_else(|| variable(FROM_VARIABLE).map(PathBuf::from));
    let earlier = from.map(Earlier::read).transpose()?;
    let settings = match &earlier {
        Some(earlier) => earlier.settings(&arguments.flags, &progress::monitor())?,
        None => arguments.flags.settings()?,
    };
    let monitor = monitor();
    let destination = match &arguments.supervised {
        Some(file) => {
            if turns.is_none() {
                process::obey(monitor.stop.clone());
            }
            Destination::File(file.clone())
        }
        None => destination(&settings)?,
    };
    earlier.iter().try_for_each(|earlier| earlier.check_is_kept(&destination))?;
    let outcome = execute_in_turns(&settings, &monitor, turns.as_mut().map(|turns| turns as _))?;
    Ok((destination, outcome, earlier))
}

impl Arguments {
    /// Where `error` is recorded, if anywhere. Where a result goes is never among the settings that are repeated.
    fn place_for(&self, error: &Error) -> Option<Destination> {
        match &self.supervised {
            Some(file) => (error.kind() != ErrorKind::Cancelled).then(|| Destination::File(file.clone())),
            None if error.is_failure() => {
                let output = self.flags.settings().ok()?.output;
                Destination::open(output.as_deref()).ok()
            }
            None => None,
        }
    }
}

fn verdict(record: &Record) -> anyhow::Result<()> {
    let cause = record.error.clone().unwrap_or_default();
    match record.status {
        Status::Complete => Ok(()),
        Status::Incomplete => Err(anyhow!(cause)),
        Status::Failed => Err(CheckFailed(cause).into()),
    }
}

/// Until the model is prepared there is nothing to keep, so Ctrl-C ends the program as usual.
fn monitor() -> Monitor {
    let (progress, stop) = (Progress::new(), Arc::<AtomicBool>::default());
    Monitor::new(stop.clone(), move |event| {
        if let Event::Stage(Stage::Verify) = event {
            process::stop_on_signals(&stop);
        }
        progress.show(event);
    })
}
