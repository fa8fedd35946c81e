//! Where a model goes wrong, in rows for the page. Names are indices into [`Strings`].

use serde::Serialize;

use super::Strings;
use super::thumbnails::Thumbnails;
use crate::notes::MatrixRow;
use crate::run::Run;
use crate::stats::rounded;
use icbench_record::{ClassAccuracy, Confusion, Mistake, WrongAnswer};

/// The image's name, its label and the answer, the score, and a JPEG in Base64.
type MistakeRow = (usize, [usize; 2], f32, Option<usize>);

#[derive(Serialize)]
pub struct ErrorTables {
    balanced_top1: Option<f32>,
    classes: usize,
    /// The class, its images and its top-1.
    worst_classes: Vec<(usize, usize, f32)>,
    /// The label and the answer, and the images.
    confusions: Vec<([usize; 2], usize)>,
    mistakes: Vec<MistakeRow>,
    /// The label, and its answers.
    matrix: Vec<(usize, Vec<u32>)>,
}

impl ErrorTables {
    pub fn of(run: &Run, strings: &mut Strings, thumbnails: &Thumbnails) -> Option<Self> {
        let errors = run.notes.errors.as_ref()?;
        let class_row = |ClassAccuracy { class, name, images, top1 }: &ClassAccuracy| {
            (class_name(*class, name, strings), *images, rounded(*top1))
        };
        let worst_classes = errors.worst_classes.iter().map(class_row).collect();
        let confusion_row = |confusion: &Confusion| (class_names(&confusion.classes, strings), confusion.images);
        let confusions = errors.confusions.iter().map(confusion_row).collect();
        let mistake_row = |Mistake { image, classes, score }: &Mistake| {
            let thumbnail = thumbnails.get(run, image).map(|jpeg| strings.index(jpeg));
            (strings.index(image), class_names(classes, strings), rounded(f64::from(*score)), thumbnail)
        };
        let mistakes = errors.mistakes.iter().map(mistake_row).collect();
        let matrix_row = |row: &MatrixRow| (class_name(row.class, &row.name, strings), row.answers.clone());
        Some(Self {
            balanced_top1: errors.balanced_top1.map(rounded),
            classes: errors.classes,
            worst_classes,
            confusions,
            mistakes,
            matrix: errors.matrix.iter().map(matrix_row).collect(),
        })
    }
}

fn class_name(class: usize, name: &str, strings: &mut Strings) -> usize {
    if name.is_empty() { strings.index(&format!("class {class}")) } else { strings.index(name) }
}

fn class_names(answer: &WrongAnswer, strings: &mut Strings) -> [usize; 2] {
    [
        class_name(answer.label, &answer.label_name, strings),
        class_name(answer.predicted, &answer.predicted_name, strings),
    ]
}
