//! The program `nn-driver`: a [`Driver`] that answers one JSON object a line.

mod calls;
mod options;
mod outputs;

use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;

use crate::driver::Driver;
use anyhow::{Context, Result};
use clap::Parser;

use self::calls::Service;
use self::options::Arguments;
use self::outputs::Outputs;
use icbench_io::console::{self, warn};

/// A longer line is refused without being held in memory.
const MAX_LINE_BYTES: u64 = 64 << 20;

pub fn main() -> ExitCode {
    let outcome = match Arguments::try_parse() {
        Ok(arguments) => serve(&arguments),
        Err(help) if !help.use_stderr() => console::print(&help.to_string()).map_err(Into::into),
        Err(error) => {
            console::message(&error.to_string());
            return ExitCode::FAILURE;
        }
    };
    outcome
        .inspect_err(|error| console::message(&format!("error: {error:#}\n")))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Serves until the client closes either end.
fn serve(arguments: &Arguments) -> Result<()> {
    let options = arguments.options(&mut warn)?;
    let outputs = Outputs::of(&options)?;
    let mut service = Service::new(Driver::new(options), arguments.service_name.clone(), outputs);
    service.take_warnings().into_iter().for_each(warn);
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).context("cannot read standard input")? == 0
        {
            return Ok(());
        }
        let answer = if line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n').context("cannot read standard input")?;
            calls::refusal(&format!("the line is over {} MiB: name a file for each large input", MAX_LINE_BYTES >> 20))
        } else {
            service.answer(&line)
        };
        service.take_warnings().into_iter().for_each(warn);
        if arguments.verbose_logging {
            let start = String::from_utf8_lossy(&line[..line.len().min(120)]);
            console::message(&format!("verbose: {} -> {}\n", start.trim_end(), answer["status"]));
        }
        match output.write_all(format!("{answer}\n").as_bytes()).and_then(|()| output.flush()) {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            written => written.context("cannot write to standard output")?,
        }
    }
}
