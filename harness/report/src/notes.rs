//! What the report tells of a run beyond its figures: its warnings, its input, and where the model goes wrong.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::run::Prediction;

/// A confusion matrix of more classes cannot be read.
const MATRIX_CLASSES: usize = 25;
/// Of the worst classes, and of the commonest confusions.
const LISTED: usize = 10;

#[derive(Debug, Default)]
pub struct Notes {
    pub warnings: Vec<Warning>,
    /// How images became the model's input, by the name of each convention.
    pub input: BTreeMap<String, Convention>,
    /// The subfolder of the dataset that the images' names are relative to.
    pub split: Option<String>,
    pub errors: Option<Errors>,
}

#[derive(Debug, Deserialize)]
pub struct Warning {
    pub code: String,
    #[serde(default)]
    pub message: String,
}

#[derive(Debug, Deserialize)]
pub struct Convention {
    #[serde(default)]
    pub value: Value,
    #[serde(default)]
    pub source: Value,
}

/// The part of a result's `accuracy` that is about single classes and images. Older results have none of it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ByClass {
    pub per_class: Vec<ClassAccuracy>,
    pub balanced_top1: Option<f64>,
    pub confusions: Vec<Confusion>,
    pub mistakes: Vec<Mistake>,
}

#[derive(Debug, Deserialize)]
pub struct ClassAccuracy {
    pub class: u32,
    pub name: Option<String>,
    pub images: usize,
    pub top1: f64,
}

#[derive(Debug, Deserialize)]
pub struct Confusion {
    #[serde(flatten)]
    pub classes: WrongAnswer,
    pub images: usize,
}

#[derive(Debug, Deserialize)]
pub struct Mistake {
    pub image: String,
    #[serde(flatten)]
    pub classes: WrongAnswer,
    pub score: Option<f32>,
}

#[derive(Debug, Deserialize)]
pub struct WrongAnswer {
    pub label: u32,
    pub label_name: Option<String>,
    pub predicted: Option<u32>,
    pub predicted_name: Option<String>,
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
    pub class: u32,
    pub name: Option<String>,
    /// How many were taken for each row's class, and then for any other.
    pub answers: Vec<u32>,
}

impl Errors {
    pub fn new(by_class: ByClass, predictions: &[Prediction]) -> Self {
        let matrix = matrix(&by_class.per_class, predictions);
        let classes = by_class.per_class.len();
        let mut imperfect: Vec<_> = by_class.per_class.into_iter().filter(|class| class.top1 < 1.0).collect();
        imperfect.sort_by(|a, b| a.top1.total_cmp(&b.top1).then(b.images.cmp(&a.images)));
        Self {
            balanced_top1: by_class.balanced_top1,
            classes,
            worst_classes: first_few(imperfect),
            confusions: first_few(by_class.confusions),
            mistakes: by_class.mistakes,
            matrix,
        }
    }
}

fn first_few<T>(mut items: Vec<T>) -> Vec<T> {
    items.truncate(LISTED);
    items.shrink_to_fit();
    items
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
        class,
        name: per_class.iter().find(|listed| listed.class == class).and_then(|listed| listed.name.clone()),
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
