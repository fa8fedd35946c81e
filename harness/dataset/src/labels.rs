//! What a dataset says of each image, in a label file or by its folder. [`crate::mapping`] turns that into classes.

mod columns;
mod file;
mod image_finder;
mod subfolders;
mod table;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub(crate) use file::from_file;
pub(crate) use subfolders::from_subfolders;

use crate::Warning;

/// Labels as the dataset writes them.
pub(crate) struct Annotations {
    /// The label file, or the dataset's folder.
    pub(crate) path: PathBuf,
    pub(crate) origin: Origin,
    /// The distinct labels in order of appearance, also those of images that the dataset lacks.
    pub(crate) labels: Vec<Label>,
    /// For each image, its place in `labels`.
    pub(crate) of_image: Vec<Option<usize>>,
    pub(crate) warnings: Vec<Warning>,
    places: HashMap<String, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Cells,
    /// The headings of a one-hot table.
    Columns,
    Folders,
}

pub(crate) struct Label {
    pub(crate) text: String,
    /// The first line that has it.
    pub(crate) line: Option<usize>,
}

impl Annotations {
    fn new(path: &Path, origin: Origin, images: usize) -> Self {
        let path = path.to_owned();
        Self { path, origin, labels: vec![], of_image: vec![None; images], warnings: vec![], places: HashMap::new() }
    }

    /// Takes in the labels of a set that has all of these. A small split may lack a class that training had.
    pub(crate) fn complete_from(&mut self, whole: &Self) {
        if self.labels.iter().all(|label| whole.places.contains_key(&label.text)) {
            for label in &whole.labels {
                self.place(&label.text, None);
            }
        }
    }

    /// The label's place in `labels`, where it is added if it is new.
    fn place(&mut self, text: &str, line: Option<usize>) -> usize {
        *self.places.entry(text.to_owned()).or_insert_with(|| {
            self.labels.push(Label { text: text.to_owned(), line });
            self.labels.len() - 1
        })
    }
}
