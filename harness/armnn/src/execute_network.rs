//! The program `execute-network`: the flags, files and log lines of Arm NN's ExecuteNetwork, over our engine.
//!
//! `flags` become a checked `job`. An `executor` loads the model, `ports` ties its tensors to files, `iterations`
//! runs it, and `compare` holds the outputs against other ones.

mod compare;
mod executor;
mod flags;
mod idle;
mod iterations;
mod job;
mod layers;
mod log;
mod ports;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;

use self::executor::{Engines, Role};
use self::flags::{Flags, Parsed};
use self::job::{Job, Runner};
use self::ports::Ports;

/// The release whose ExecuteNetwork this follows. Scripts read it from the first line.
const FOLLOWED_VERSION: &str = "v33.0.0";

pub fn main() -> ExitCode {
    let outcome = match Flags::parse_words(std::env::args_os()) {
        Ok(Parsed::Flags(flags)) => Job::new(*flags).and_then(|job| execute(&job)),
        Ok(Parsed::Help(text)) => {
            log::print(&text);
            Ok(true)
        }
        Err(error) => Err(error),
    };
    let succeeded = outcome.unwrap_or_else(|error| {
        log::fatal(format_args!("{error:#}"));
        false
    });
    if succeeded && log::is_intact() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns whether every inference met the threshold.
fn execute(job: &Job) -> Result<bool> {
    if job.flags.input_tensor_data.is_empty() {
        log::warning("No input files provided, input tensors will be filled with 0s.");
    }
    log::info(format_args!("ArmNN {FOLLOWED_VERSION}"));
    log::info(format_args!("The engine is icbench {}", env!("CARGO_PKG_VERSION")));
    let _pinned = job.pin()?;
    let start = Instant::now();
    let engines = Engines::open(job)?;
    log::info(format_args!("Initialization time: {}.", log::time(start.elapsed())));

    let model = executor::Model::read(job)?;
    let executor = engines.load(job, &model, job.runner, Role::Subject)?;
    let ports = Ports::bind(job, &executor)?;
    announce(job);
    if job.runner == Runner::Parser {
        log::print(&ports.network_info());
    }
    let ending = iterations::run(job, &executor, &ports)?;
    drop(executor);
    compare::run(job, &engines, &model, &ports, &ending.outputs)?;

    let start = Instant::now();
    drop(engines);
    log::info(format_args!("Shutdown time: {}", log::time(start.elapsed())));
    Ok(ending.met_threshold)
}

fn announce(job: &Job) {
    if job.iterations > 1 {
        let manner = if job.pool.is_some() { "in an asynchronous manner" } else { "successively" };
        log::info(format_args!("Network will be executed {} times {manner}. Files are used in turn.", job.iterations));
    }
    if job.flags.input_tensor_data.is_empty() {
        log::warning("The input data was generated, note that the output will not be useful");
    }
    if job.flags.do_not_print_output {
        log::info("Printing outputs to console is disabled.");
    }
}
