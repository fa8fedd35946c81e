//! Splitting a label file into cells. The dataset's own names show which separator and column the file uses.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value};

use super::columns::{is_heading, may_name_images};
use super::image_finder::ImageFinder;
use crate::listing::image_stem;
use crate::text::{MAX_GAPS, Row, content_lines, json_text, separated_rows, separators_in, unquote, whole_number};

/// The heading is looked for among so many rows.
const MAX_TITLES: usize = 20;

#[derive(Clone, Copy)]
enum Format {
    Separated(u8),
    Spaced,
    JsonLines,
}

/// A label file that names images. Its rows are parsed anew for each use, so that they take no memory.
pub(super) struct Table<'a> {
    text: &'a str,
    format: Format,
    images: &'a ImageFinder<'a>,
    pub(super) heading: Option<Row>,
    pub(super) image_column: usize,
}

impl<'a> Table<'a> {
    /// The reading of `text` under which one column names the most images; nothing if no reading names any.
    pub(super) fn parse(text: &'a str, is_json: bool, images: &'a ImageFinder<'a>) -> Option<Self> {
        let plain = separators_in(text).map(Format::Separated).chain([Format::Spaced]);
        let formats = if is_json { vec![Format::JsonLines] } else { plain.collect() };
        let scored = formats.into_iter().filter_map(|format| {
            let mut table = Self { text, format, images, heading: None, image_column: 0 };
            table.heading = table.find_heading();
            let (score, image_column) = table.best_column()?;
            Some((score, Self { image_column, ..table }))
        });
        scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, table)| table)
    }

    /// The rows below the heading; without one, those from the first that names an image.
    pub(super) fn entries(&self) -> impl Iterator<Item = Row> {
        self.rows().skip_while(|row| match &self.heading {
            Some(heading) => row.line <= heading.line,
            None => row.cells.len() < 2 || !self.is_image(row.cell(self.image_column)),
        })
    }

    fn is_image(&self, cell: &str) -> bool {
        image_stem(cell).is_some() || self.images.find(cell).is_some()
    }

    fn find_heading(&self) -> Option<Row> {
        let is_entry = |row: &Row| self.is_image(row.cell(0)) || row.cells.iter().any(|c| image_stem(c).is_some());
        self.rows().take(MAX_TITLES).take_while(|row| !is_entry(row)).filter(is_heading).last()
    }

    /// The column that names the most images, and a score for it. A name with an extension counts twice, because a
    /// label such as `7` loosely names the image `7.png`.
    fn best_column(&self) -> Option<(usize, usize)> {
        let is_open = |column: usize| self.heading.as_ref().is_none_or(|row| may_name_images(row.cell(column)));
        let mut seen = HashSet::new();
        let mut scores = BTreeMap::new();
        for row in self.rows().filter(|row| row.cells.len() > 1) {
            for (column, cell) in row.cells.iter().enumerate().take(MAX_GAPS) {
                let has_extension = image_stem(cell).is_some();
                if let Some((_, images)) = self.images.find(cell)
                    && (has_extension || is_open(column))
                    && seen.insert((column, images[0]))
                {
                    *scores.entry(column).or_default() += 1 + usize::from(has_extension);
                }
            }
        }
        scores.into_iter().rev().map(|(column, score)| (score, column)).max_by_key(|&(score, _)| score)
    }

    fn rows(&self) -> Box<dyn Iterator<Item = Row> + '_> {
        match self.format {
            Format::Separated(separator) => Box::new(separated_rows(self.text, separator)),
            Format::Spaced => Box::new(content_lines(self.text).map(|(line, content)| self.spaced_row(line, content))),
            Format::JsonLines => Box::new(json_rows(self.text)),
        }
    }

    /// Two cells with white space between them, either of which may hold spaces too; or a name, a label and a box.
    fn spaced_row(&self, line: usize, content: &str) -> Row {
        let content = unquote(content);
        let gaps = content.match_indices(char::is_whitespace).map(|(gap, _)| content.split_at(gap));
        let gaps = gaps.filter(|(left, _)| !left.ends_with(char::is_whitespace)).take(MAX_GAPS);
        let splits: Vec<_> = gaps.map(|(left, right)| [unquote(left), unquote(right)]).collect();
        let split = (splits.iter().find(|[left, _]| image_stem(left).is_some()))
            .or_else(|| splits.first().filter(|[_, right]| image_stem(right).is_some()))
            .or_else(|| splits.iter().rfind(|[left, _]| self.images.find(left).is_some()))
            .or(splits.last());
        let words: Vec<_> = content.split_whitespace().collect();
        let has_box = words.len() == 6 && words[2..].iter().all(|word| whole_number(word).is_some());
        let cells = split.filter(|_| !has_box).map_or(words, |cells| cells.to_vec());
        Row { line, cells: cells.into_iter().map(str::to_owned).collect() }
    }
}

/// The first object's keys as a heading, then each object's values under them.
fn json_rows(text: &str) -> impl Iterator<Item = Row> {
    let parse = |content: &str| serde_json::from_str::<Map<String, Value>>(content).unwrap_or_default();
    let keys: Vec<_> = content_lines(text).take(1).flat_map(|(_, first)| parse(first)).map(|(key, _)| key).collect();
    let heading = Row { line: 0, cells: keys.clone() };
    std::iter::once(heading).chain(content_lines(text).map(move |(line, content)| {
        let object = parse(content);
        Row { line, cells: keys.iter().map(|key| object.get(key).map(json_text).unwrap_or_default()).collect() }
    }))
}
