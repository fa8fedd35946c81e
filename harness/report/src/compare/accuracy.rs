//! Whether top-1 has fallen on the same images, by McNemar's exact test.

use serde::Serialize;

use super::{RISK, common_images};
use crate::facts::FINGERPRINT;
use crate::run::{Prediction, Run};
use icbench_io::text::count;

/// A larger count of images is taken for damage.
const MOST_IMAGES: usize = 100_000_000;

/// Over the labelled images that both runs classified.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct AccuracyChange {
    images: usize,
    /// Right in the base, and wrong now.
    lost: usize,
    gained: usize,
    change_points: f64,
    /// The chance of so many of the changes being losses, if a loss were as likely as a gain.
    p_value: f64,
}

/// What accuracy has to say against the new side, and why.
pub enum Finding {
    Worse(String),
    Doubtful(String),
}

impl Finding {
    pub fn of(base: &Run, new: &Run, change: Option<AccuracyChange>, threshold_points: f64) -> Option<Self> {
        if base.accuracy.is_some() && new.accuracy.is_none() && (have_same_images(base, new) || lost_labels(base, new))
        {
            let cause = new.no_accuracy.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
            return Some(Self::Worse(format!(
                "the base has an accuracy on these images, and the new side has none{cause}"
            )));
        }
        let change = change.filter(|change| -change.change_points > threshold_points)?;
        let fall = format!("top-1 fell by {:.2} points on {}", -change.change_points, count(change.images, "image"));
        // Answers do not vary from night to night as times do, so the points need not share the risk.
        Some(if change.p_value < RISK {
            Self::Worse(fall)
        } else {
            Self::Doubtful(format!("{fall}, which may be chance: use more images"))
        })
    }
}

impl AccuracyChange {
    /// `None` unless both runs were scored on the same images.
    pub fn between(base: &Run, new: &Run) -> Option<Self> {
        if !have_same_images(base, new) && !is_one_part_of_the_other(base, new) {
            return None;
        }
        if !(lists_its_answers(base) && lists_its_answers(new)) {
            return Self::of_totals(base, new);
        }
        let marks = |[before, after]: [&Prediction; 2]| Some((is_right(before)?, is_right(after)?));
        let marks: Vec<_> = common_images(base, new).into_iter().filter_map(marks).collect();
        let lost = marks.iter().filter(|&&(before, after)| before && !after).count();
        let gained = marks.iter().filter(|&&(before, after)| !before && after).count();
        Self::new(marks.len(), lost, gained)
    }

    /// Supposes as many changed answers as the totals allow, which makes a fall hardest to show.
    fn of_totals(base: &Run, new: &Run) -> Option<Self> {
        let [before, after] = [base.accuracy?, new.accuracy?];
        let images = before.images.filter(|&images| after.images == Some(images) && images <= MOST_IMAGES)?;
        let [before, after] =
            [before, after].map(|total| (total.top1.clamp(0.0, 1.0) * images as f64).round() as usize);
        Self::new(images, before.min(images - after), after.min(images - before))
    }

    fn new(images: usize, lost: usize, gained: usize) -> Option<Self> {
        let change_points = (gained as f64 - lost as f64) * 100.0 / images as f64;
        (images > 0).then(|| Self {
            images,
            lost,
            gained,
            change_points,
            p_value: at_most_heads(gained, lost + gained),
        })
    }
}

/// The hash of the contents decides, since the sides may have read the labels differently.
fn have_same_images(base: &Run, new: &Run) -> bool {
    base.facts.has_contents_of(&new.facts).unwrap_or_else(|| match base.facts.get(FINGERPRINT) {
        Some(_) => base.facts.has_dataset_of(&new.facts),
        None => !common_images(base, new).is_empty(),
    })
}

/// Images that are added or removed change the hash too. Those that remain are then known by their names and labels.
fn is_one_part_of_the_other(base: &Run, new: &Run) -> bool {
    let [fewer, more] =
        [base.predictions.len().min(new.predictions.len()), base.predictions.len().max(new.predictions.len())];
    let common = common_images(base, new);
    0 < fewer
        && fewer < more
        && common.len() == fewer
        && common.iter().all(|[before, after]| before.label == after.label)
}

/// A fingerprint changes with the labels. Without a hash of the contents, only the names then show the same images.
fn lost_labels(base: &Run, new: &Run) -> bool {
    base.facts.has_contents_of(&new.facts).is_none()
        && new.predictions.iter().all(|prediction| prediction.label.is_none())
        && common_images(base, new).len() == new.predictions.len().min(base.predictions.len()).max(1)
}

/// Whether the run's predictions add up to its accuracy.
fn lists_its_answers(run: &Run) -> bool {
    let marks: Vec<_> = run.predictions.iter().filter_map(is_right).collect();
    let right = marks.iter().filter(|&&is_right| is_right).count();
    let adds_up = |top1: f64| (top1 * marks.len() as f64).round() == right as f64;
    !marks.is_empty() && run.accuracy.is_some_and(|accuracy| adds_up(accuracy.top1))
}

fn is_right(prediction: &Prediction) -> Option<bool> {
    Some(prediction.best == Some(prediction.label?))
}

/// The chance of at most `heads` heads in `tosses` of a fair coin. Its terms underflow unless they are logarithms.
fn at_most_heads(heads: usize, tosses: usize) -> f64 {
    let mut log_term = tosses as f64 * 0.5_f64.ln();
    let mut chance = log_term.exp();
    for count in 1..=heads {
        log_term += ((tosses - count + 1) as f64 / count as f64).ln();
        chance += log_term.exp();
    }
    chance.min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_are_those_of_the_binomial_distribution() {
        // The last is one half by symmetry, and its first terms are far below the least `f64`.
        for (heads, tosses, expected) in
            [(0, 0, 1.0), (0, 5, 1.0 / 32.0), (2, 10, 56.0 / 1024.0), (25_000, 50_001, 0.5)]
        {
            assert!((at_most_heads(heads, tosses) - expected).abs() < 1e-6, "{heads} of {tosses}");
        }
    }
}
