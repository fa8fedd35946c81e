//! From a model's outputs to predictions and accuracy.

mod by_class;

use icbench_dataset::Classes;

use crate::measure::Batch;
use crate::settings::values::ClassChoice;
use icbench_record::stats::proportion_interval;
use icbench_record::{Accuracy, ClassScore, Prediction, Warning};

/// The five best classes, best first. Ties go to the lower index, and what is not a finite number is left out.
pub fn top_five(scores: &[f32]) -> Vec<ClassScore> {
    let mut best: Vec<ClassScore> = Vec::with_capacity(5);
    for (class, &score) in scores.iter().enumerate().filter(|(_, score)| score.is_finite()) {
        if best.get(4).is_none_or(|fifth| score > fifth.score) {
            best.truncate(4);
            best.insert(best.partition_point(|better| better.score >= score), ClassScore { class, score });
        }
    }
    best
}

/// How the values of a model's output become the scores of the classes.
#[derive(Debug, Clone)]
pub struct Readout {
    /// The values for one image.
    outputs: usize,
    /// How many of them are background.
    background: usize,
    is_probability: bool,
    /// For each class, whether it competes.
    competes: Vec<bool>,
}

impl Readout {
    pub(crate) fn new(
        outputs: usize,
        is_probability: bool,
        classes: &Classes,
        choice: ClassChoice,
        labels: impl IntoIterator<Item = usize>,
    ) -> Self {
        let mut competes = vec![choice == ClassChoice::All; classes.count()];
        labels.into_iter().for_each(|label| competes[label] = true);
        Self { outputs, background: classes.background_offset(), is_probability, competes }
    }

    /// From one image's values. A single value is the evidence for class 1 against class 0.
    pub(crate) fn class_scores(&self, row: &[f32]) -> Vec<f32> {
        let scores = match *row {
            [probability] if self.is_probability => &[1.0 - probability, probability],
            [logit] => &[0.0, logit],
            _ => &row[self.background..],
        };
        let score = |(&score, &competes): (&f32, &bool)| if competes { score } else { f32::NEG_INFINITY };
        scores.iter().zip(&self.competes).map(score).collect()
    }
}

/// Keeps the first answer for each image.
pub(crate) struct Answers<'a> {
    readout: &'a Readout,
    best: Vec<Option<Vec<ClassScore>>>,
}

impl<'a> Answers<'a> {
    pub fn new(images: usize, readout: &'a Readout) -> Self {
        Self { readout, best: vec![None; images] }
    }

    pub fn add(&mut self, batch: &Batch) {
        if batch.images.iter().all(|&image| self.best[image].is_some()) {
            return;
        }
        for (&image, row) in batch.images.iter().zip(batch.output.to_real().chunks(self.readout.outputs)) {
            self.best[image].get_or_insert_with(|| top_five(&self.readout.class_scores(row)));
        }
    }

    /// The predictions for the images that were classified, given every image's name and label.
    pub fn into_predictions<'n>(self, images: impl Iterator<Item = (&'n str, Option<usize>)>) -> Vec<Prediction> {
        let predict = |((image, label), top5): ((&str, _), Option<_>)| {
            Some(Prediction { image: image.to_owned(), label, top5: top5? })
        };
        images.zip(self.best).filter_map(predict).collect()
    }
}

/// The accuracy over the predictions that have a label, if any has.
pub(crate) fn accuracy(predictions: &[Prediction], classes: &Classes) -> Option<Accuracy> {
    let rank = |prediction: &Prediction| {
        prediction.label.map(|label| prediction.top5.iter().position(|entry| entry.class == label))
    };
    let ranks: Vec<Option<usize>> = predictions.iter().filter_map(rank).collect();
    let images = ranks.len();
    let top1 = ranks.iter().filter(|&&rank| rank == Some(0)).count();
    let per_class = by_class::accuracies(predictions, classes);
    (images > 0).then(|| Accuracy {
        images,
        top1: top1 as f64 / images as f64,
        top5: ranks.iter().flatten().count() as f64 / images as f64,
        top1_ci95: proportion_interval(top1, images),
        balanced_top1: Some(per_class.iter().map(|class| class.top1).sum::<f64>() / per_class.len() as f64),
        per_class,
        confusions: by_class::confusions(predictions, classes),
        mistakes: by_class::mistakes(predictions, classes),
    })
}

/// A few misses prove nothing, so it takes five images.
pub(crate) fn at_chance(accuracy: &Accuracy, classes: usize) -> Option<Warning> {
    let message = "the answers are no better than guesses: check that the labels, the order of the class names and \
                   --normalize are the model's";
    let is_guessing = accuracy.images >= 5 && accuracy.top1 < 1.0 / classes as f64 + 0.02;
    is_guessing.then(|| Warning::new("accuracy_at_chance", message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_accuracy_near_that_of_guessing_is_doubted() {
        let is_doubted = |images, top1, classes| {
            at_chance(&Accuracy { images, top1, top5: top1, ..Accuracy::default() }, classes).is_some()
        };
        assert!(is_doubted(200, 0.005, 1000) && is_doubted(100, 0.5, 2));
        assert!(!is_doubted(200, 0.1, 1000) && !is_doubted(100, 0.7, 2) && !is_doubted(2, 0.0, 1000));
    }

    #[test]
    fn ties_go_to_the_lower_index_and_nan_never_ranks() {
        let classes = |scores: &[f32]| top_five(scores).iter().map(|entry| entry.class).collect::<Vec<_>>();
        assert_eq!(classes(&[0.0, 0.5, f32::NAN, 0.0, 0.5, 0.0, 0.0, 0.9]), [7, 1, 4, 0, 3]);
        assert_eq!(classes(&[-2.0, -1.0]), [1, 0]);
    }
}
