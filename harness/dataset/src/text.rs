//! Text files as people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::Error;

/// Room for the labels of several million images. It stops an archive or a device that was named by mistake.
const MAX_TEXT_BYTES: u64 = 1 << 28;

/// Reads a text file: UTF-8, or what its byte-order mark says. Every line end becomes `\n`.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes));
    if read.map_err(|cause| Error::read(path, cause))? as u64 == MAX_TEXT_BYTES {
        return Err(Error::in_file(path, "it reaches the limit of 256 MiB for a text file"));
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

/// The text as a table, once for each separator that occurs in it.
pub(crate) fn separated_readings(text: &str) -> impl Iterator<Item = Vec<Row>> {
    SEPARATORS.into_iter().filter(|&c| text.contains(c)).map(|c| separated_rows(text, c as u8))
}

fn separated_rows(text: &str, separator: u8) -> Vec<Row> {
    let (numbers, lines): (Vec<_>, Vec<_>) = content_lines(text).unzip();
    let content = lines.join("\n");
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(content.as_bytes());
    // Valid text in memory, read without a fixed row length, gives the reader no cause for an error.
    let rows = reader.into_records().flatten().map(|record| Row {
        line: record.position().map_or(0, |position| numbers[position.line() as usize - 1]),
        cells: record.iter().map(|cell| unquote(cell).to_owned()).collect(),
    });
    rows.collect()
}
