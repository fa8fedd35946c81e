//! `icbench run`: one benchmark, a summary for people and a result file for programs.

mod repeat;
mod summary;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::anyhow;
use chrono::{DateTime, Utc};
use icbench_bench::internal::record::{Record, Status, Tool};
use icbench_bench::internal::{Destination, Event, Flag, Monitor, Stage, destination, execute};
use icbench_bench::{Error, Settings};
use signal_hook::consts::{SIGINT, SIGTERM};

use self::repeat::Earlier;
use crate::flags::{self, Flags, Selection};
use crate::progress::Progress;
use crate::{CheckFailed, console, sweep};

pub const FROM_VARIABLE: &str = "ICBENCH_FROM";

const EXAMPLES: &str = "\
Each flag can also be set as a variable: ICBENCH_BATCH_SIZE=8 for --batch-size 8. The flag wins.

Examples:
  icbench run --multiplier 0.5 --resolution 160 --threads 1
  icbench run --backend gpu --batch-size 64 --dataset synthetic
  icbench run --model classifier.tflite --dataset imagenet/val
  icbench run --weights hf:timm/resnet18.a1_in1k --dataset cat.jpg
  icbench run --profile --trace trace.json
  icbench run --from results/runs/earlier.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Repeat the run in this result file, and say what has changed since. Other flags override its settings
    #[arg(long, value_name = "RESULT")]
    from: Option<PathBuf>,
    /// How a sweep starts its runs: leave the result in this file, and obey standard input
    #[arg(long, hide = true)]
    for_sweep: Option<PathBuf>,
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
    let from = arguments.from.clone().or_else(|| flags::variable(FROM_VARIABLE).map(PathBuf::from));
    let started_at = Utc::now();
    let (earlier, settings) = read_settings(from, &arguments.flags).inspect_err(|error| {
        // A result that cannot be repeated fails the run. Where a result goes is never among the repeated settings.
        if !matches!(error.downcast_ref(), Some(Error::Usage(_)))
            && let Ok(destination) = arguments.flags.settings().and_then(|settings| destination(&settings))
        {
            leave_failure(&destination, started_at, &format!("{error:#}"));
        }
    })?;
    let monitor = monitor();
    let destination = match &arguments.for_sweep {
        Some(file) => {
            sweep::obey(monitor.stop.clone());
            Destination::File(file.clone())
        }
        None => destination(&settings)?,
    };
    earlier.iter().try_for_each(|earlier| earlier.check_is_kept(&destination))?;
    let outcome = execute(&settings, &monitor);
    drop(monitor);
    let mut outcome = outcome.inspect_err(|error| {
        if let Error::Failed(cause) = error {
            leave_failure(&destination, started_at, cause);
        }
    })?;
    outcome.record.tool = tool();
    let repeated = earlier.map(|earlier| earlier.compare(&mut outcome.record)).transpose()?;

    // The summary is shown even if the result cannot be saved: it is then all that is left of the run.
    let saved = destination.save(&outcome.record);
    let summary = summary::text(&outcome, repeated, saved.as_ref().ok().and_then(Option::as_deref));
    match destination {
        Destination::StandardOutput => console::message(&summary),
        _ => console::print(&summary)?,
    }
    saved?;
    verdict(&outcome.record)
}

fn read_settings(from: Option<PathBuf>, flags: &Flags<Arguments>) -> anyhow::Result<(Option<Earlier>, Settings)> {
    let earlier = from.map(Earlier::read).transpose()?;
    let settings = earlier.as_ref().map_or_else(|| flags.settings(), |run| run.settings(flags))?;
    Ok((earlier, settings))
}

fn leave_failure(destination: &Destination, started_at: DateTime<Utc>, cause: &str) {
    if let Err(unsaved) = destination.save_failure(started_at, tool(), cause) {
        console::message(&format!("warning: the failure is not recorded: {unsaved}\n"));
    }
}

/// This build.
pub fn tool() -> Tool {
    Tool { version: env!("CARGO_PKG_VERSION").into(), commit: option_env!("BUILT_FROM_COMMIT").map(String::from) }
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
            stop_on_signals(&stop);
        }
        progress.show(event);
    })
}

/// Sets `stop` on Ctrl-C or a request to terminate. A second Ctrl-C ends the program at once.
pub fn stop_on_signals(stop: &Arc<AtomicBool>) {
    use signal_hook::flag::{register, register_conditional_default};
    let pressed = Arc::<AtomicBool>::default();
    let registered = register_conditional_default(SIGINT, pressed.clone())
        .and_then(|_| register(SIGINT, pressed))
        .and_then(|_| register(SIGINT, stop.clone()))
        .and_then(|_| register(SIGTERM, stop.clone()));
    if let Err(cause) = registered {
        console::message(&format!("warning: Ctrl-C will not keep what was measured: {cause}\n"));
    }
}
