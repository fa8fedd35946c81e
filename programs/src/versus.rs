//! `icbench versus`: which of several models or settings is faster, and whether a change hurt.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::ensure;
use icbench_io::console;
use icbench_record::{Record, Verdict};
use icbench_report::compare::Ranking;
use icbench_session::Error;
use icbench_session::settings::Flag;
use icbench_sweep::versus::Contest;
use icbench_sweep::versus::lineup::Lineup;
use icbench_sweep::{file, process};

use crate::CheckFailed;
use crate::flags::{self, Flags, Selection};
use crate::reports::{Format, VerdictArguments};

const EXAMPLES: &str = "\
Give a flag of `icbench run` several times: its values are the rivals, and the first is the base.
The exit status is 3 if a rival is slower or less accurate than the base, or does not work.

Examples:
  icbench versus --model old.onnx --model new.onnx --dataset val
  icbench versus --backend cpu --backend onnxruntime --backend openvino
  icbench versus --backend gpu --precision f32 --precision f16
  icbench versus --model main.tflite --model branch.tflite --format markdown --fail-on-inconclusive";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The longest that the rivals take turns, after each has been scored on the images
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = file::timeout, allow_negative_numbers = true)]
    budget: f64,
    #[command(flatten)]
    verdicts: VerdictArguments,
    /// A folder in which to keep each rival's result files
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Selection for Arguments {
    fn takes(flag: &Flag) -> bool {
        flag.name != "output"
    }
}

pub fn main(Arguments { budget, verdicts, output, flags }: &Arguments) -> anyhow::Result<()> {
    flags::warn_of_unknown_variables();
    output.as_deref().map(require_folder).transpose()?;
    let lineup = Lineup::new(flags, flags.is_typed_before("weights", "model"))?;
    let stop = Arc::<AtomicBool>::default();
    process::stop_on_signals(&stop);
    let rules = verdicts.rules();
    let contest = Contest { rules, budget: Duration::from_secs_f64(*budget), output: output.as_deref(), stop: &stop };
    let rivals = contest.run(&lineup)?;
    if !rivals[0].is_running() {
        return Err(base_failure(&rivals[0].name, &rivals[0].record));
    }

    let ranking = Ranking::new(&rivals, rules)?;
    console::print(&match verdicts.format {
        Format::Text => ranking.to_text(),
        Format::Markdown => ranking.to_markdown(),
        Format::Json => ranking.to_json(),
    })?;
    ensure!(!stop.load(Ordering::Relaxed), "interrupted");
    ranking.complaint().map_or(Ok(()), |complaint| Err(CheckFailed(complaint).into()))
}

fn require_folder(output: &Path) -> Result<(), Error> {
    let is_like_a_file =
        output.extension().is_some_and(|ending| ["json", "md", "txt"].iter().any(|own| ending == *own));
    if output.is_dir() || !(output == "-" || output.exists() || is_like_a_file) {
        return Ok(());
    }
    let advice = "the ranking goes to standard output, which > sends to a file";
    Err(Error::Usage(format!("--output is a folder for result files, and {} is not one; {advice}", output.display())))
}

fn base_failure(name: &str, record: &Record) -> anyhow::Error {
    let cause = record.error.as_deref().unwrap_or("its answers often disagree with the reference");
    let message = format!("the base, {name}, cannot be timed: {cause}");
    let is_wrong = record.error.is_none() || record.verification.status == Verdict::Failed;
    if is_wrong { CheckFailed(message).into() } else { anyhow::Error::msg(message) }
}
