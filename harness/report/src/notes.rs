//! What the report tells of a run beyond its figures: its warnings, its input, its heat, and where the model goes wrong.

use icbench_record::{Accuracy, ClassAccuracy, Confusion, Energy, Heat, Mistake, Part, Warning};

use crate::run::Prediction;

/// A confusion matrix of more classes cannot be read.
const MATRIX_CLASSES: usize = 25;
/// Of the worst classes, and of the commonest confusions.
const LISTED: usize = 10;

#[derive(Debug, Default)]
pub struct Notes {
    pub warnings: Vec<Warning>,
    /// How images became the model's input, by the name of each convention.
    pub input: Vec<(&'static str, Part<String>)>,
    pub errors: Option<Errors>,
    pub other_energy: Vec<Energy>,
    pub heat: Heat,
}

/// Where a model goes wrong. Its size does not grow with the classes or the images.
#[derive(Debug)]
pub struct Errors {
    pub balanced_top1: Option<f64>,
    /// How many classes have images, if the result lists them.
    pub classes: usize,
    pub worst_classes: Vec<ClassAccuracy>,
    pub confusions: Vec<Confusion>,
    pub mistakes: Vec<Mistake>,
    /// Empty if there are too many classes.
    pub matrix: Vec<MatrixRow>,
}

/// The images of one label.
#[derive(Debug)]
pub struct MatrixRow {
    pub class: usize,
    pub name: String,
    /// How many were taken for each row's class, and then for any other.
    pub answers: Vec<u32>,
}

impl Errors {
    pub fn new(accuracy: Accuracy, predictions: &[Prediction]) -> Self {
        Self {
            balanced_top1: accuracy.balanced_top1,
            classes: accuracy.per_class.len(),
            worst_classes: accuracy.worst_classes().into_iter().take(LISTED).cloned().collect(),
            confusions: accuracy.confusions.iter().take(LISTED).cloned().collect(),
            matrix: matrix(&accuracy.per_class, predictions),
            mistakes: accuracy.mistakes,
        }
    }
}

fn matrix(per_class: &[ClassAccuracy], predictions: &[Prediction]) -> Vec<MatrixRow> {
    let mut labels: Vec<_> = predictions.iter().filter_map(|prediction| prediction.label).collect();
    labels.sort_unstable();
    labels.dedup();
    if labels.len() > MATRIX_CLASSES {
        return Vec::new();
    }
    let position = |class: Option<u32>| labels.binary_search(&class?).ok();
    let empty_row = |&class: &u32| MatrixRow {
        class: class as usize,
        name: per_class.iter().find(|own| own.class == class as usize).map(|own| own.name.clone()).unwrap_or_default(),
        answers: vec![0; labels.len() + 1],
    };
    let mut rows: Vec<_> = labels.iter().map(empty_row).collect();
    for prediction in predictions {
        if let Some(row) = position(prediction.label) {
            rows[row].answers[position(prediction.best).unwrap_or(labels.len())] += 1;
        }
    }
    rows
}
