//! Arm NN's log, which goes to standard output whatever the severity.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use icbench_record::stats::milliseconds;

use icbench_io::console;

static FAILED: AtomicBool = AtomicBool::new(false);

/// Writes `text` as it is. A reader that has gone away is no error; another failure is told once, and remembered.
pub fn print(text: &str) {
    if let Err(cause) = io::stdout().write_all(text.as_bytes())
        && cause.kind() != io::ErrorKind::BrokenPipe
        && !FAILED.swap(true, Ordering::Relaxed)
    {
        console::message(&format!("Fatal: cannot write to standard output: {cause}\n"));
    }
}

/// Whether everything could be written.
pub fn is_intact() -> bool {
    !FAILED.load(Ordering::Relaxed)
}

pub fn line(text: impl Display) {
    print(&console::printable(&format!("{text}\n")));
}

pub fn info(text: impl Display) {
    line(format_args!("Info: {text}"));
}

pub fn warning(text: impl Display) {
    line(format_args!("Warning: {text}"));
}

pub fn error(text: impl Display) {
    line(format_args!("Error: {text}"));
}

pub fn fatal(text: impl Display) {
    line(format_args!("Fatal: {text}"));
}

/// A line with one time and no other number, as scripts need it, and a blank line.
pub fn timing(what: &str, duration: Duration) {
    info(format_args!("{what} time: {}\n", time(duration)));
}

pub fn time(duration: Duration) -> String {
    format!("{:.2} ms", milliseconds(duration))
}

/// A tensor's name, kept to one line.
pub fn name(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}
