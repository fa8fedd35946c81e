//! Files of class names: one a line, optionally with an index, a WordNet id or both; or a table with a heading.

use std::path::{Path, PathBuf};

use icbench_samples::{IMAGENET_CLASS_COUNT, imagenet_classes};

use super::{Class, Classes, class_count, split_wordnet_id};
use crate::Error;
use crate::text::{Row, comparable, content_lines, is_padding, read_text, separated_readings, unquote, whole_number};

const BACKGROUND_NAMES: [&str; 3] = ["background", "dummy", "???"];
const HEADING_WORDS: [&str; 11] =
    ["class", "classes", "label", "labels", "name", "names", "id", "index", "synset", "wnid", "category"];
/// The headings of a table's columns, in the order in which a plain line has their content.
const COLUMN_HEADINGS: [&[&str]; 3] = [
    &["index", "class index", "id", "class id"],
    &["wnid", "synset", "wordnet id"],
    &["name", "class name", "label name", "label", "class", "category"],
];

/// The names in a file, not yet checked against a model.
#[derive(Debug)]
pub(crate) struct NameList {
    path: PathBuf,
    entries: Vec<Class>,
}

impl NameList {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let text = read_text(path)?;
        if text.trim_start().starts_with(['{', '[']) && text.trim_end().ends_with(['}', ']']) {
            return Err(Error::in_file(path, "this looks like JSON; class names are plain text, one a line"));
        }
        let table = separated_readings(&text).find_map(|rows| table_as_lines(&rows));
        let text = table.unwrap_or(text);
        let lines: Vec<_> = content_lines(&text).map(|(_, line)| tidy(line)).collect();
        let ordered =
            [index_first, index_after_id, index_last].into_iter().find_map(|split| in_index_order(&lines, split));
        let lines = ordered.unwrap_or_else(|| lines.into_iter().map(String::from).collect());
        let mut entries: Vec<_> = lines.iter().map(|line| parse_entry(line)).collect();
        keep_entries_with_ids(&mut entries);
        Ok(Self { path: path.to_owned(), entries })
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Matches the names with a model's outputs, dropping a first line that is a heading or names the background.
    pub(crate) fn into_classes(mut self, outputs: usize) -> Result<Classes, Error> {
        let (listed, count) = (self.len(), class_count(outputs));
        let first = self.entries.first().map(|entry| entry.name.as_str()).unwrap_or_default();
        // With ImageNet's 1000 classes a spare line is the background, whatever it is called, unless it is class 0.
        let is_spare = if count == IMAGENET_CLASS_COUNT {
            is_background(first) || (listed == count + 1 && !comparable(first).starts_with("tench"))
        } else {
            listed == count + 1 && (is_background(first) || is_heading(first))
        };
        if listed - usize::from(is_spare) != count {
            let besides = if is_spare { format!(" besides `{first}`") } else { String::new() };
            let needs = if count == outputs { String::new() } else { format!(" (background and {count} classes)") };
            let names = listed - usize::from(is_spare);
            let advice = if names == outputs { "; the background's name must be the first" } else { "" };
            let problem =
                format!("it has {names} class names{besides}, but the model has {outputs} outputs{needs}{advice}");
            return Err(Error::in_file(&self.path, problem));
        }
        self.entries.drain(..usize::from(is_spare));
        Ok(Classes { classes: self.entries, background_offset: outputs - count })
    }
}

/// The known columns of a table with a heading, as plain lines.
fn table_as_lines(rows: &[Row]) -> Option<String> {
    let columns_under = |heading: &Row| -> Vec<usize> {
        let column = |name: &&str| heading.cells.iter().position(|cell| comparable(cell) == *name);
        COLUMN_HEADINGS.iter().filter_map(|names| names.iter().find_map(column)).collect()
    };
    // A line of names may hold one such word among its synonyms, but hardly two.
    let heading = rows.iter().position(|row| columns_under(row).len() > 1)?;
    let columns = columns_under(&rows[heading]);
    let plain = |cell: &str| whole_number(cell).map_or_else(|| cell.to_owned(), |index| index.to_string());
    let line = |row: &Row| columns.iter().map(|&column| plain(row.cell(column))).collect::<Vec<_>>().join(" ") + "\n";
    Some(rows[heading + 1..].iter().map(line).collect())
}

fn tidy(text: &str) -> &str {
    unquote(text.trim_matches(is_padding))
}

fn is_background(name: &str) -> bool {
    BACKGROUND_NAMES.contains(&comparable(name).as_str())
}

fn is_heading(name: &str) -> bool {
    comparable(name).split(|c: char| !c.is_alphanumeric()).all(|word| word.is_empty() || HEADING_WORDS.contains(&word))
}

/// If the lines after any title are numbered without a gap from 0 or 1, their text in that order.
fn in_index_order(lines: &[&str], split: fn(&str) -> Option<(usize, String)>) -> Option<Vec<String>> {
    let numbered = lines.iter().map(|line| split(line)).skip_while(Option::is_none);
    let mut numbered: Vec<_> = numbered.collect::<Option<_>>()?;
    numbered.sort_by_key(|&(index, _)| index);
    let first = numbered.first()?.0;
    let is_complete = first <= 1 && numbered.iter().map(|&(index, _)| index).eq(first..first + numbered.len());
    (is_complete && numbered.len() * 2 > lines.len()).then(|| numbered.into_iter().map(|(_, text)| text).collect())
}

fn numbered(index: &str, text: &str) -> Option<(usize, String)> {
    Some((whole_number(tidy(index))?.try_into().ok()?, tidy(text).to_owned()))
}

fn index_first(line: &str) -> Option<(usize, String)> {
    line.split_once(|c| is_padding(c) || c == ':').and_then(|(index, text)| numbered(index, text))
}

fn index_after_id(line: &str) -> Option<(usize, String)> {
    let (id, rest) = split_wordnet_id(line)?;
    index_first(rest.trim_start_matches(is_padding)).map(|(index, name)| (index, format!("{id} {name}")))
}

/// A space is not enough before it, since `class 1` is a name.
fn index_last(line: &str) -> Option<(usize, String)> {
    line.rsplit_once([',', ';', '\t']).and_then(|(text, index)| numbered(index, text))
}

fn parse_entry(line: &str) -> Class {
    let Some((id, rest)) = split_wordnet_id(line.trim_start_matches('"')) else {
        return Class { wordnet_id: None, name: line.to_owned() };
    };
    let name = match tidy(rest.trim_start_matches(['"', ':'])) {
        "" => imagenet_classes().find(|&(known, _)| known == id).map_or(id.as_str(), |(_, name)| name),
        name => name,
    };
    Class { name: name.replace("\"\"", "\""), wordnet_id: Some(id) }
}

/// In a whole list of WordNet ids, a line without one is a title, a note or the background.
fn keep_entries_with_ids(entries: &mut Vec<Class>) {
    let has_id = |entry: &Class| entry.wordnet_id.is_some();
    if entries.iter().filter(|entry| has_id(entry)).count() >= IMAGENET_CLASS_COUNT {
        entries.retain(has_id);
    }
}
