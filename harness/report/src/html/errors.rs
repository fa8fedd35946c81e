//! Where a model goes wrong, in rows for the page. Names are indices into [`Strings`].

use serde::Serialize;

use super::Strings;
use super::thumbnails::Thumbnails;
use crate::notes::{ClassAccuracy, Confusion, MatrixRow, Mistake, WrongAnswer};
use crate::run::Run;
use crate::stats::rounded;

/// The image's name, its label and the answer, the score, and a JPEG in Base64.
type MistakeRow = (usize, [usize; 2], Option<f32>, Option<usize>);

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
            (class_name(*class, name.as_deref(), strings), *images, rounded(*top1))
        };
        let worst_classes = errors.worst_classes.iter().map(class_row).collect();
        let confusion_row = |confusion: &Confusion| (class_names(&confusion.classes, strings), confusion.images);
        let confusions = errors.confusions.iter().map(confusion_row).collect();
        let mistake_row = |Mistake { image, classes, score }: &Mistake| {
            let thumbnail = thumbnails.get(run, image).map(|jpeg| strings.index(jpeg));
            (strings.index(image), class_names(classes, strings), score.map(|score| rounded(score.into())), thumbnail)
        };
        let mistakes = errors.mistakes.iter().map(mistake_row).collect();
        let matrix_row = |row: &MatrixRow| (class_name(row.class, row.name.as_deref(), strings), row.answers.clone());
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

fn class_name(class: u32, name: Option<&str>, strings: &mut Strings) -> usize {
    match name {
        Some(name) if !name.is_empty() => strings.index(name),
        _ => strings.index(&format!("class {class}")),
    }
}

fn class_names(answer: &WrongAnswer, strings: &mut Strings) -> [usize; 2] {
    let predicted = match answer.predicted {
        Some(class) => class_name(class, answer.predicted_name.as_deref(), strings),
        None => strings.index("no answer"),
    };
    [class_name(answer.label, answer.label_name.as_deref(), strings), predicted]
}
