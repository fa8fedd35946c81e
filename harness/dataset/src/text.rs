//! Text files as people save them.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::Error;

/// It stops an archive or a device that was named by mistake.
const MAX_TEXT_MIB: u64 = 256;
/// Room for the labels of ImageNet's training set. Together these limits keep the reader well within 1 GB.
const MAX_ROWS_MIB: u64 = 64;
const MAX_ROWS: usize = 2_000_000;
const MAX_ROW_BYTES: usize = 1 << 16;

/// Reads a text file: UTF-8, or what its byte-order mark says. Every line end becomes `\n`.
pub fn read_text(path: &Path) -> Result<String, Error> {
    read_up_to(path, MAX_TEXT_MIB)
}

/// Reads a text file that has a line for each image.
pub(crate) fn read_rows(path: &Path) -> Result<String, Error> {
    let text = read_up_to(path, MAX_ROWS_MIB)?;
    match (1..).zip(text.lines()).find(|&(line, row)| line > MAX_ROWS || row.len() > MAX_ROW_BYTES) {
        Some((line, _)) => Err(Error::at_line(path, line, "this is over the limit of 2,000,000 lines of 64 KiB")),
        None => Ok(text),
    }
}

pub(crate) fn read_up_to(path: &Path, mebibytes: u64) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(mebibytes << 20).read_to_end(&mut bytes));
    if read.map_err(|cause| Error::read(path, cause))? as u64 == mebibytes << 20 {
        return Err(Error::in_file(path, format!("it reaches the limit of {mebibytes} MiB for such a file")));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_foreign = |line: &str| line.contains('\0') || malformed && line.contains(char::REPLACEMENT_CHARACTER);
    match text.lines().position(is_foreign) {
        Some(index) => Err(Error::at_line(path, index + 1, "this is not UTF-8 text; save it as UTF-8")),
        None => Ok(text),
    }
}

/// A name is looked for before so many of a line's gaps. All would take hours in a large one-line JSON file.
pub(crate) const MAX_GAPS: usize = 64;

/// The characters that spreadsheets put between cells.
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// Whether a character only separates or pads cells.
pub(crate) fn is_padding(c: char) -> bool {
    c.is_whitespace() || SEPARATORS.contains(&c)
}

/// The lines that say something, numbered from 1: not blank rows, `#` comments or Excel's `sep=` line.
pub(crate) fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_blank = |line: &str| line.chars().all(|c| is_padding(c) || c == '"');
    let is_remark = |line: &str| line.starts_with("# ") || line == "#" || line.starts_with("sep=");
    (1..).zip(text.lines()).filter(move |(_, line)| !is_blank(line) && !is_remark(line.trim()))
}

/// A cell without its padding and enclosing quotes.
pub(crate) fn unquote(cell: &str) -> &str {
    let cell = cell.trim();
    let inside = |quote| cell.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
    inside('"').or_else(|| inside('\'')).map_or(cell, str::trim)
}

/// A line without the separators of empty cells, and without quotes.
pub(crate) fn tidy(text: &str) -> &str {
    unquote(text.trim_matches(is_padding))
}

/// A JSON value as the cell of a table would hold it.
pub(crate) fn json_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        Value::Array(parts) => parts.iter().map(json_text).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

/// A key by which `class2` sorts before `class10`: each number is padded with zeros.
pub(crate) fn natural_key(text: &str) -> Vec<u8> {
    let runs = text.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    let padding = |run: &[u8]| if run[0].is_ascii_digit() { 20_usize.saturating_sub(run.len()) } else { 0 };
    runs.flat_map(|run| std::iter::repeat_n(b'0', padding(run)).chain(run.iter().copied())).collect()
}

/// A name in the form in which names are compared: lower case, words separated by single spaces.
pub(crate) fn comparable(name: &str) -> String {
    let lower = fold(name);
    let words = lower.split(|c: char| c.is_whitespace() || c == '_' || c == '-').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// Text without the differences that a reader does not see or mind: letter case, composed accents, kinds of space.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.nfkc().collect::<String>().to_lowercase() }
}

/// A whole number, also as spreadsheets and NumPy write one: `65.0`, `65,00` or `6.5e+01`.
pub(crate) fn whole_number(cell: &str) -> Option<i64> {
    let cell = cell.replace(',', ".");
    // `1.000` and `1,000` are one in some countries and a thousand in others.
    let number: f64 = cell.parse().ok().filter(|_| !cell.ends_with(".000"))?;
    (number.fract() == 0.0).then_some(number as i64)
}

/// The cells of one line of a table.
pub(crate) struct Row {
    pub(crate) line: usize,
    pub(crate) cells: Vec<String>,
}

impl Row {
    pub(crate) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// The separators that occur in the text.
pub(crate) fn separators_in(text: &str) -> impl Iterator<Item = u8> {
    SEPARATORS.into_iter().filter(|&c| text.contains(c)).map(|c| c as u8)
}

pub(crate) fn separated_rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let (numbers, lines): (Vec<_>, Vec<_>) = content_lines(text).unzip();
    let content = Cursor::new(lines.join("\n"));
    let reader = csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(content);
    // Valid text in memory, read without a fixed row length, gives the reader no cause for an error.
    reader.into_records().flatten().map(move |record| Row {
        line: record.position().map_or(0, |position| numbers[position.line() as usize - 1]),
        cells: record.iter().take(MAX_ROW_BYTES).map(|cell| unquote(cell).to_owned()).collect(),
    })
}
