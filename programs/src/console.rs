//! Text for people. Nothing here panics on a closed pipe, or passes a file's control characters to the terminal.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::Context;
use icbench_bench::internal::record::Warning;
pub use icbench_report::figure;

/// Writes to standard output. A reader that has gone away is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(printable(text).as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

/// Writes to standard error. If that fails there is nobody left to tell.
pub fn message(text: &str) {
    let _ = io::stderr().write_all(printable(text).as_bytes());
}

pub fn warn<'a>(warnings: impl IntoIterator<Item = &'a Warning>) {
    warnings.into_iter().for_each(|warning| message(&format!("warning: {}\n", warning.message)));
}

pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Rows in columns, indented. `alignment` has an `l` or an `r` for each column.
pub fn table<const N: usize>(alignment: &str, rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] = std::array::from_fn(|i| rows.iter().map(|row| row[i].chars().count()).max().unwrap_or(0));
    let mut text = String::new();
    for row in &rows {
        let mut line = String::new();
        for ((cell, width), side) in row.iter().zip(widths.map(|width| width.min(200))).zip(alignment.chars()) {
            let _ = if side == 'r' { write!(line, "  {cell:>width$}") } else { write!(line, "  {cell:<width$}") };
        }
        text.extend([line.trim_end(), "\n"]);
    }
    text
}

/// A count with a decimal prefix, as in `569 M`.
pub fn with_prefix(value: f64) -> String {
    let prefix = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| value >= *size);
    prefix.map_or_else(|| format!("{value:.0} "), |(size, prefix)| format!("{} {prefix}", figure(value / size)))
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    shlex::try_quote(text).unwrap_or(text.into())
}

pub fn shape(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// A layer's name, short enough for a table.
///
/// TensorFlow joins the names of merged layers with `;`, and exporters put what tells layers apart at the end.
pub fn layer_name(name: &str) -> String {
    const WIDTH: usize = 48;
    let name = name.split([';', '\n']).next().unwrap_or_default();
    let excess = name.chars().count().saturating_sub(WIDTH);
    if excess == 0 { name.to_owned() } else { std::iter::once('…').chain(name.chars().skip(excess + 1)).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([0.0, 0.012_34, 1.0, 12.345, 4321.5].map(figure), ["0", "0.0123", "1.00", "12.3", "4322"]);
        assert_eq!(with_prefix(568_741_376.0), "569 M");
    }

    #[test]
    fn escape_sequences_in_names_stay_text() {
        assert_eq!(printable("a\x1b[2J\n"), "a\u{fffd}[2J\n");
    }
}
