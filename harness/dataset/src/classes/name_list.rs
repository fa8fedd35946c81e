//! Files of class names: one a line, optionally with an index, a WordNet id or both; a table with a heading; or JSON.

use std::path::{Path, PathBuf};

use icbench_samples::IMAGENET_CLASS_COUNT;
use serde_json::Value;

use super::{Class, Classes, class_count, split_wordnet_id};
use crate::Error;
use crate::text::{
    Row, comparable, content_lines, is_padding, json_text, read_up_to, separated_rows, separators_in, tidy,
    whole_number,
};

/// Room for all of WordNet's nouns.
const MAX_MIB: u64 = 4;
/// Where a model's configuration keeps its class names.
const JSON_KEYS: [&str; 6] = ["id2label", "label_names", "label2id", "class_names", "classes", "names"];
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
        let text = read_up_to(path, MAX_MIB)?;
        let is_json = text.trim().starts_with(['{', '[']) && text.trim().ends_with(['}', ']']);
        let lines = if is_json || path.extension().is_some_and(|extension| extension == "json") {
            json_names(&text).map_err(|problem| Error::in_file(path, problem))?
        } else {
            plain_names(&text)
        };
        let mut entries: Vec<_> = lines.iter().map(|line| Class::parse(line)).collect();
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
            let needs = if count == outputs { String::new() } else { format!(" for {count} classes") };
            let names = listed - usize::from(is_spare);
            let advice =
                if names == outputs && outputs > count { "; the background's name must be the first" } else { "" };
            let problem =
                format!("it has {names} class names{besides}, but the model has {outputs} outputs{needs}{advice}");
            return Err(Error::in_file(&self.path, problem));
        }
        self.entries.drain(..usize::from(is_spare));
        Ok(Classes::named(self.entries, outputs))
    }
}

/// A list of names, or a map between indices and names in either direction. A name may be `[id, name]`.
fn json_names(text: &str) -> Result<Vec<String>, String> {
    let whole: Value = serde_json::from_str(text).map_err(|cause| format!("it is not valid JSON: {cause}"))?;
    let inner = JSON_KEYS.iter().filter_map(|key| whole.get(key)).find(|value| value.is_array() || value.is_object());
    let numbered = |(key, value): (&String, &Value)| match value.as_u64() {
        Some(index) => Some((usize::try_from(index).ok()?, key.clone())),
        None => Some((key.parse().ok()?, json_text(value))),
    };
    let names = match inner.unwrap_or(&whole) {
        Value::Array(names) if !names.iter().any(Value::is_object) => Some(names.iter().map(json_text).collect()),
        Value::Object(names) => names.iter().map(numbered).collect::<Option<_>>().and_then(in_index_order),
        _ => None,
    };
    names.ok_or("its JSON is not a list of names, nor a map between names and indices without a gap".to_owned())
}

fn plain_names(text: &str) -> Vec<String> {
    let table = separators_in(text).find_map(|separator| table_as_lines(separated_rows(text, separator)));
    let lines: Vec<_> = content_lines(table.as_deref().unwrap_or(text)).map(|(_, line)| tidy(line)).collect();
    let ordered = [index_first, index_after_id, index_last].into_iter().find_map(|split| {
        let below_titles = lines.iter().map(|line| split(line)).skip_while(Option::is_none);
        in_index_order(below_titles.collect::<Option<_>>()?).filter(|names| names.len() * 2 > lines.len())
    });
    ordered.unwrap_or_else(|| lines.into_iter().map(String::from).collect())
}

/// The known columns of a table with a heading, as plain lines.
fn table_as_lines(mut rows: impl Iterator<Item = Row>) -> Option<String> {
    let columns_under = |heading: Row| -> Vec<usize> {
        let column = |name: &&str| heading.cells.iter().position(|cell| comparable(cell) == *name);
        COLUMN_HEADINGS.iter().filter_map(|names| names.iter().find_map(column)).collect()
    };
    // A line of names may hold one such word among its synonyms, but hardly two.
    let columns = rows.by_ref().map(columns_under).find(|columns| columns.len() > 1)?;
    let plain = |cell: &str| whole_number(cell).map_or_else(|| cell.to_owned(), |index| index.to_string());
    let line = |row: Row| columns.iter().map(|&column| plain(row.cell(column))).collect::<Vec<_>>().join(" ") + "\n";
    Some(rows.map(line).collect())
}

fn is_background(name: &str) -> bool {
    BACKGROUND_NAMES.contains(&comparable(name).as_str())
}

fn is_heading(name: &str) -> bool {
    comparable(name).split(|c: char| !c.is_alphanumeric()).all(|word| word.is_empty() || HEADING_WORDS.contains(&word))
}

/// The names in order, if they are numbered without a gap from 0 or 1.
fn in_index_order(mut numbered: Vec<(usize, String)>) -> Option<Vec<String>> {
    numbered.sort_by_key(|&(index, _)| index);
    let first = numbered.first()?.0;
    let is_complete = first <= 1 && numbered.iter().map(|&(index, _)| index).eq(first..first + numbered.len());
    is_complete.then(|| numbered.into_iter().map(|(_, text)| text).collect())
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

/// In a whole list of WordNet ids, a line without one is a title, a note or the background.
fn keep_entries_with_ids(entries: &mut Vec<Class>) {
    let has_id = |entry: &Class| entry.wordnet_id.is_some();
    if entries.iter().filter(|entry| has_id(entry)).count() >= IMAGENET_CLASS_COUNT {
        entries.retain(has_id);
    }
}
