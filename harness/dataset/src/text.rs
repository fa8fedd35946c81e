//! Text files as people save them.

use std::path::Path;

use crate::Error;

/// Reads a text file: UTF-8, or what its byte-order mark says. Every line end becomes `\n`.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let bytes = std::fs::read(path).map_err(|cause| Error::read(path, cause))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(Error::in_file(path, "this is not UTF-8 text; save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The characters that spreadsheets put between cells.
pub(crate) const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// Whether a character only separates or pads cells.
pub(crate) fn is_padding(c: char) -> bool {
    c.is_whitespace() || SEPARATORS.contains(&c)
}

/// The trimmed lines that say something, numbered from 1: not blank rows, `#` comments or Excel's `sep=` line.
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
    let lower = name.to_lowercase();
    let words = lower.split(|c: char| c.is_whitespace() || c == '_' || c == '-').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}
