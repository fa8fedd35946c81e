//! Where a model goes wrong: by class, by pair of classes, and by image.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use icbench_dataset::Classes;
use icbench_record::{ClassAccuracy, ClassScore, Confusion, Mistake, Prediction, WrongAnswer};

const CONFUSIONS: usize = 20;
const MISTAKES: usize = 12;

/// The top-1 of each class that is some image's label.
pub fn accuracies(predictions: &[Prediction], classes: &Classes) -> Vec<ClassAccuracy> {
    let mut marks: BTreeMap<usize, Vec<bool>> = BTreeMap::new();
    for prediction in predictions {
        if let Some(label) = prediction.label {
            marks.entry(label).or_default().push(prediction.top5.first().is_some_and(|best| best.class == label));
        }
    }
    let accuracy = |(class, marks): (usize, Vec<bool>)| ClassAccuracy {
        class,
        name: classes.name(class).into(),
        images: marks.len(),
        top1: marks.iter().filter(|&&is_right| is_right).count() as f64 / marks.len() as f64,
    };
    marks.into_iter().map(accuracy).collect()
}

/// The commonest wrong answers for a label. Ties are in the order of the classes.
pub fn confusions(predictions: &[Prediction], classes: &Classes) -> Vec<Confusion> {
    let mut counts: BTreeMap<(usize, usize), usize> = BTreeMap::new();
    for (_, label, best) in wrong(predictions) {
        *counts.entry((label, best.class)).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, images)| Reverse(images));
    let confusion = |((label, predicted), images)| Confusion { classes: named(label, predicted, classes), images };
    counts.into_iter().take(CONFUSIONS).map(confusion).collect()
}

/// The wrong answers with the highest scores.
pub fn mistakes(predictions: &[Prediction], classes: &Classes) -> Vec<Mistake> {
    let mut wrong = Vec::from_iter(wrong(predictions));
    wrong.sort_by(|(.., a), (.., b)| b.score.total_cmp(&a.score));
    let mistake = |(prediction, label, best): (&Prediction, usize, ClassScore)| Mistake {
        image: prediction.image.clone(),
        classes: named(label, best.class, classes),
        score: best.score,
    };
    wrong.into_iter().take(MISTAKES).map(mistake).collect()
}

/// Each wrong prediction, with its label and its best class.
fn wrong(predictions: &[Prediction]) -> impl Iterator<Item = (&Prediction, usize, ClassScore)> {
    let answers = predictions.iter().filter_map(|each| Some((each, each.label?, *each.top5.first()?)));
    answers.filter(|(_, label, best)| best.class != *label)
}

fn named(label: usize, predicted: usize, classes: &Classes) -> WrongAnswer {
    WrongAnswer {
        label,
        label_name: classes.name(label).into(),
        predicted,
        predicted_name: classes.name(predicted).into(),
    }
}
