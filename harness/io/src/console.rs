//! The terminal. Nothing here panics on a closed pipe, or passes on a file's control characters.

use std::fmt::Display;
use std::io::{self, Write};

use crate::OutputError;

/// Writes to standard output. A reader that has gone away is no error.
pub fn print(text: &str) -> Result<(), OutputError> {
    print_with(|out| out.write_all(printable(text).as_bytes()))
}

/// As [`print`], for output that is no text for people.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), OutputError> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(OutputError::at("standard output")),
    }
}

/// Writes to standard error. If that fails there is nobody left to tell.
pub fn message(text: &str) {
    let _ = io::stderr().write_all(printable(text).as_bytes());
}

pub fn warn(warning: impl Display) {
    message(&format!("warning: {warning}\n"));
}

pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_in_names_stay_text() {
        assert_eq!(printable("a\x1b[2J\n"), "a\u{fffd}[2J\n");
    }
}
