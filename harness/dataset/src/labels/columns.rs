//! What the columns of a label file mean.

use std::path::Path;

use super::table::Table;
use crate::classes::ClassFinder;
use crate::text::{Row, comparable, whole_number};

/// Headings of a label column, the most telling first.
const LABEL_HEADINGS: &str = "label,labels,true label,true class,y true,class,class index,class id,classid,label id,target,ground truth,category,\
                              category id,wnid,synset,class name,label name,species,breed,diagnosis";
/// Words in the heading of a column of images.
const IMAGE_WORDS: [&str; 9] = ["file", "filename", "filepath", "path", "image", "imageid", "img", "id", "name"];
const NOT_LABEL_HEADINGS: [&str; 9] = ["", "id", "index", "width", "height", "split", "fold", "caption", "text"];
/// So many rows show what a column holds.
const SAMPLE_ROWS: usize = 100;

pub(super) enum LabelColumns {
    One(usize),
    /// Each class's column and heading.
    OneHot(Vec<(usize, String)>),
}

impl LabelColumns {
    pub(super) fn labels_in<'a>(&'a self, row: &'a Row) -> Result<Vec<&'a str>, String> {
        let if_set = |(column, class): &'a (usize, String)| match whole_number(row.cell(*column)) {
            Some(0) => None,
            Some(1) => Some(Ok(class.as_str())),
            _ => Some(Err(format!("the cell under `{class}` is neither 0 nor 1"))),
        };
        match self {
            Self::One(column) => Ok(vec![row.cell(*column)]),
            Self::OneHot(columns) => columns.iter().filter_map(if_set).collect(),
        }
    }
}

pub(super) fn is_heading(row: &Row) -> bool {
    let is_known = |cell: &String| {
        label_rank(cell).is_some() || comparable(cell).split(' ').all(|word| IMAGE_WORDS.contains(&word))
    };
    row.cells.len() > 1 && row.cells.iter().any(is_known)
}

/// Not over labels, nor over the row numbers that pandas writes.
pub(super) fn may_name_images(heading: &str) -> bool {
    label_rank(heading).is_none() && !matches!(heading, "" | "index" | "Unnamed: 0")
}

pub(super) fn label_rank(heading: &str) -> Option<usize> {
    let heading = comparable(heading);
    LABEL_HEADINGS.split(',').position(|known| known == heading)
}

/// The column that says which split each image is of.
pub(super) fn split_column(table: &Table) -> Option<usize> {
    let is_split =
        |heading: &String| ["split", "set", "subset", "data set", "partition"].contains(&&*comparable(heading));
    table.heading.as_ref()?.cells.iter().position(is_split)
}

/// Where the labels are, or why that cannot be told.
pub(super) fn label_columns(path: &Path, table: &Table, classes: &ClassFinder) -> Result<LabelColumns, String> {
    let sample: Vec<_> = table.entries().filter(|row| row.cells.len() > 1).take(SAMPLE_ROWS).collect();
    let all = |column: usize, test: &dyn Fn(&str) -> bool| sample.iter().all(|row| test(row.cell(column)));
    let width = sample.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let mut columns: Vec<_> = (0..width).filter(|&c| c != table.image_column && !all(c, &str::is_empty)).collect();

    if let Some(heading) = &table.heading {
        // Words that the model has no names for leave the order of the classes to be guessed, and numbers do not.
        let is_opaque = |column| !all(column, &|cell| whole_number(cell).is_some() || !classes.find(cell).is_empty());
        let headed = columns.iter().filter_map(|&c| Some((is_opaque(c), label_rank(heading.cell(c))?, c)));
        if let Some((.., column)) = headed.min() {
            return Ok(LabelColumns::One(column));
        }
        let mut one_hot: Vec<_> = columns.iter().map(|&column| (column, heading.cell(column).to_owned())).collect();
        let is_bit = |row: &Row, column| matches!(whole_number(row.cell(column)), Some(0 | 1));
        one_hot.retain(|&(column, _)| sample.iter().filter(|row| is_bit(row, column)).count() * 4 >= sample.len() * 3);
        if one_hot.len() > 1 {
            // Roboflow gives images without a label a column of their own.
            let has_spare = one_hot.len() != classes.count;
            one_hot.retain(|(_, name)| !(has_spare && name.eq_ignore_ascii_case("unlabeled")));
            return Ok(LabelColumns::OneHot(one_hot));
        }
        columns.retain(|&column| !NOT_LABEL_HEADINGS.contains(&comparable(heading.cell(column)).as_str()));
    }

    let passing = |test: &dyn Fn(&str) -> bool| columns.iter().copied().filter(|&c| all(c, test)).collect::<Vec<_>>();
    let numeric = passing(&|cell| whole_number(cell).is_some());
    let named = passing(&|cell| classes.find(cell).len() == 1);
    // A file of metadata may hold any fact about its images.
    let is_metadata = table.heading.is_some() && path.file_stem().is_some_and(|stem| stem == "metadata");
    match (&columns[..], &named[..], &numeric[..]) {
        ([], ..) => Err("it names images but gives no labels".into()),
        // Tiny ImageNet follows the label with the four numbers of a box.
        (&[column, ref rest @ ..], ..) if table.heading.is_none() && rest.len() == 4 && numeric.ends_with(rest) => {
            Ok(LabelColumns::One(column))
        }
        (_, &[column], _) => Ok(LabelColumns::One(column)),
        (&[column], ..) if !is_metadata => Ok(LabelColumns::One(column)),
        (_, _, &[column]) if table.heading.is_none() => Ok(LabelColumns::One(column)),
        _ => Err("it is not clear which column has the labels; put the heading `label` over it".into()),
    }
}
