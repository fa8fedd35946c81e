//! Label files: `val.txt` and CSV.

use std::path::Path;

use super::Labels;
use super::image_finder::{Closeness, ImageFinder};
use super::table::Table;
use crate::classes::ClassFinder;
use crate::listing::image_stem;
use crate::text::{Row, comparable, content_lines, read_text, whole_number};
use crate::{Classes, Error, Warning};

/// Headings of a label column, the most telling first.
const LABEL_HEADINGS: [&str; 14] = [
    "label",
    "labels",
    "class",
    "class index",
    "class id",
    "label id",
    "target",
    "ground truth",
    "category",
    "category id",
    "wnid",
    "synset",
    "class name",
    "label name",
];

/// Reads the labels of the images called `names`. Rows are matched by name, so their order does not matter.
///
/// A label is a class's index from 0, its WordNet id or its name. Any other label is an error, and so is a file that
/// names none of the images.
pub fn read_labels(path: &Path, names: &[&str], classes: &Classes) -> Result<Labels, Error> {
    let text = read_text(path)?;
    let file = LabelFile { path, names, images: ImageFinder::new(names), classes: classes.finder() };
    let table = Table::parse(&text, &file.images).ok_or_else(|| file.names_no_image(&text))?;

    // Titles and the heading come before the first row that names an image, whether or not the dataset has it.
    let is_entry = |row: &Row| row.cells.len() > 1 && file.looks_like_image(row.cell(table.image_column));
    let (preamble, entries) = table.rows.split_at(table.rows.iter().position(is_entry).unwrap_or(0));
    let label_column = file.label_column(preamble.last(), entries, table.image_column)?;
    file.assign(entries, table.image_column, label_column)
}

struct LabelFile<'a> {
    path: &'a Path,
    names: &'a [&'a str],
    images: ImageFinder<'a>,
    classes: ClassFinder,
}

/// The row that labels an image.
#[derive(Clone, Copy)]
struct Claim {
    closeness: Closeness,
    class: usize,
    line: usize,
}

impl LabelFile<'_> {
    fn looks_like_image(&self, cell: &str) -> bool {
        image_stem(cell).is_some() || self.images.find(cell).is_some()
    }

    fn names_no_image(&self, text: &str) -> Error {
        let Some((_, line)) = content_lines(text).last() else {
            return Error::in_file(self.path, "it holds no labels");
        };
        let problem = format!(
            "no line gives the name of one of the dataset's images and then its label, as `{} 0` would; the last is `{}`",
            self.names.first().unwrap_or(&"image.jpg"),
            line.trim().chars().take(100).collect::<String>()
        );
        Error::in_file(self.path, problem)
    }

    /// The only other column; else the one headed as a label; else any of those that give the same classes.
    fn label_column(&self, heading: Option<&Row>, entries: &[Row], image_column: usize) -> Result<usize, Error> {
        let width = entries.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let is_used = |column: usize| entries.iter().any(|row| !row.cell(column).is_empty());
        let others: Vec<_> = (0..width).filter(|&column| column != image_column && is_used(column)).collect();
        let headed = |name: &&str| {
            others.iter().find(|&&column| heading.is_some_and(|row| comparable(row.cell(column)) == *name))
        };
        if let Some(&column) = LABEL_HEADINGS.iter().find_map(headed).or(others.first().filter(|_| others.len() == 1)) {
            return Ok(column);
        }
        let classes_in = |column: usize| -> Option<Vec<usize>> {
            let rows = entries.iter().filter(|row| self.looks_like_image(row.cell(image_column)));
            rows.map(|row| self.class(row.cell(column)).ok()).collect()
        };
        let readings: Vec<_> = others.iter().filter_map(|&column| Some((column, classes_in(column)?))).collect();
        // A column of numbers that fails may be the labels, out of range: then no other column can stand in for it.
        let is_numeric = |column: &&usize| entries.iter().all(|row| whole_number(row.cell(**column)).is_some());
        let all_numbers_read =
            others.iter().filter(is_numeric).all(|column| readings.iter().any(|(read, _)| read == column));
        match readings.first() {
            Some((column, classes)) if all_numbers_read && readings.iter().all(|(_, other)| other == classes) => {
                Ok(*column)
            }
            _ if others.is_empty() => Err(Error::in_file(self.path, "it names images but gives no labels")),
            _ => Err(Error::in_file(
                self.path,
                "it has several columns; put the heading `label` over the one with the labels",
            )),
        }
    }

    fn assign(&self, entries: &[Row], image_column: usize, label_column: usize) -> Result<Labels, Error> {
        let mut claims: Vec<Option<Claim>> = vec![None; self.names.len()];
        let mut absent = Vec::new();
        for row in entries {
            let (listed, label) = (row.cell(image_column), row.cell(label_column));
            let fail = |problem| Error::at_line(self.path, row.line, problem);
            let class = self.class(label).map_err(|problem| fail(format!("`{listed}` {problem}")))?;
            match self.images.find(listed) {
                None => absent.push(listed),
                Some((closeness, &[image])) => {
                    let claim = Claim { closeness, class, line: row.line };
                    claims[image] = Some(self.settle(image, claims[image], claim).map_err(fail)?);
                }
                Some((_, images)) => {
                    let (first, second) = (self.names[images[0]], self.names[images[1]]);
                    return Err(fail(format!(
                        "`{listed}` may be {first} or {second}; give its whole path and extension"
                    )));
                }
            }
        }
        let mut labels = Labels::new(claims.iter().map(|claim| claim.map(|claim| claim.class)).collect(), self.names);
        labels.warnings.extend(absent.first().map(|first| Warning {
            code: "missing_images",
            message: format!(
                "{} of {} labelled images are not in the dataset, such as {first}",
                absent.len(),
                entries.len()
            ),
        }));
        Ok(labels)
    }

    /// Of two rows for one image, the one that names it more closely. Equally close ones must agree.
    fn settle(&self, image: usize, earlier: Option<Claim>, later: Claim) -> Result<Claim, String> {
        match earlier {
            Some(earlier) if earlier.closeness > later.closeness => Ok(earlier),
            Some(earlier) if earlier.closeness == later.closeness && earlier.class != later.class => Err(format!(
                "{} has the label {} here but {} on line {}",
                self.names[image], later.class, earlier.class, earlier.line
            )),
            _ => Ok(later),
        }
    }

    /// The class that a label means, or the end of a sentence that says why it means none.
    fn class(&self, label: &str) -> Result<usize, String> {
        let count = self.classes.count;
        if let Some(index) = whole_number(label) {
            let hint = if index == count as i64 { "; labels count from 0, not from 1" } else { "" };
            return usize::try_from(index).ok().filter(|&class| class < count).ok_or_else(|| {
                format!(
                    "has the label {label}, out of range for the model's {count} classes (0 to {}){hint}",
                    count.saturating_sub(1)
                )
            });
        }
        match self.classes.find(label) {
            _ if label.is_empty() => Err("has no label".to_owned()),
            &[class] => Ok(class),
            [] => Err(format!("has the label `{label}`, which is not the index, WordNet id or name of a class")),
            [first, second, ..] => Err(format!(
                "has the label `{label}`, which names both class {first} and class {second}; use the index"
            )),
        }
    }
}
