//! Internal to icbench: the program `icbench`, from its flags to its text. The library for other Rust code is `icbench-bench`.

#![forbid(unsafe_code)]

mod completions;
mod devices;
mod export_model;
mod flags;
mod inspect;
mod progress;
mod reports;
mod run;
mod sweep;
mod versus;
mod wording;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use icbench_ck as ck;
use icbench_io::{OutputError, console};
use icbench_record::Tool;
use icbench_session::Error;

const FAILURE: u8 = 1;
const BAD_USAGE: u8 = 2;
const CHECK_FAILED: u8 = 3;

const EXAMPLES: &str = "\
Examples:
  icbench run                 time MobileNet v1 on the CPU
  icbench run --backend gpu   and on the GPU
  icbench run --help          every setting, and more examples

Exit status: 0 success, 1 failure, 2 bad usage, 3 a check failed.";

/// How fast and how accurate an image classifier is on this machine, with every answer checked.
#[derive(Parser)]
#[command(name = "icbench", version, after_help = EXAMPLES, max_term_width = 120)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How the Python module starts the program: end when standard input does
    #[arg(long, hide = true)]
    tied: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Time a model, check its answers, and write a result file
    Run(run::Arguments),
    /// Say which of several models or settings is faster, by letting them take turns
    Versus(versus::Arguments),
    /// Run every combination of the settings in a file, on one machine or many
    Sweep(sweep::Arguments),
    /// Say whether new results are slower than earlier ones, allowing for noise
    Compare(reports::CompareArguments),
    /// Convert results for a spreadsheet or a dashboard
    Export(reports::ExportArguments),
    /// Chart results in one HTML page
    Report(reports::ReportArguments),
    /// List what models can run on
    Devices,
    /// Describe a model's inputs, outputs and layers
    Inspect(inspect::Arguments),
    /// Write a built-in network as an .onnx or .tflite file
    ExportModel(export_model::Arguments),
    /// The steps around ck-classify, for Collective Knowledge (CK)
    #[command(subcommand)]
    Ck(ck::Command),
    /// Print a script that completes icbench's flags in your shell
    Completions(completions::Arguments),
}

/// The program `icbench`.
pub fn main() -> ExitCode {
    let Arguments { command, tied } = Arguments::parse();
    if tied {
        icbench_sweep::process::obey(Default::default());
    }
    let outcome = match command {
        Command::Run(arguments) => run::main(&arguments),
        Command::Versus(arguments) => versus::main(&arguments),
        Command::Sweep(arguments) => sweep::main(&arguments),
        Command::Compare(arguments) => reports::compare(&arguments),
        Command::Export(arguments) => reports::export(&arguments),
        Command::Report(arguments) => reports::report(&arguments),
        Command::Devices => devices::main(),
        Command::Inspect(arguments) => inspect::main(&arguments),
        Command::ExportModel(arguments) => export_model::main(&arguments),
        Command::Ck(command) => ck::main(&command),
        Command::Completions(arguments) => completions::main(&arguments),
    };
    ExitCode::from(outcome.map_or_else(|error| report(&error), |()| 0))
}

/// This build.
fn tool() -> Tool {
    Tool { version: env!("CARGO_PKG_VERSION").into(), commit: option_env!("BUILT_FROM_COMMIT").map(String::from) }
}

/// A failed check, such as wrong answers: exit status 3.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct CheckFailed(String);

/// Prints `error`, and returns the exit status for it.
fn report(error: &anyhow::Error) -> u8 {
    console::message(&format!("error: {error:#}\n"));
    match error.downcast_ref() {
        Some(Error::Usage(_)) => BAD_USAGE,
        _ if matches!(error.downcast_ref(), Some(OutputError::IsAnInput { .. })) => BAD_USAGE,
        _ if error.is::<CheckFailed>() => CHECK_FAILED,
        _ => FAILURE,
    }
}
