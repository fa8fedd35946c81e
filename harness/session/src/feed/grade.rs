//! How well one image's scores fit its label.

use super::race::lead;
use crate::scoring::top_five;

/// Scores closer than this share of their spread nearly tie, and share their ranks.
const NEAR_TIE: f32 = 0.1;
/// However wide the spread, logits this far apart do not tie.
const WIDEST_TIE: f32 = 2.0;
/// The share of the way from guessing to perfection that shows skill even on a few images.
const STRONG_AGREEMENT: f64 = 0.7;

/// An image's scores, held against its label and against the labels of other images.
#[derive(Debug, Clone, Copy, Default)]
pub struct Grade {
    pub is_hit: bool,
    /// The logarithm of the label's rank: 0 if it is clearly first.
    pub log_rank: f64,
    /// Whether the label is among the best hundredth of the classes.
    is_near_top: bool,
    /// The same figures for labels that are not this image's, which is what chance would give.
    chance_hit: f64,
    chance_log_rank: f64,
}

impl Grade {
    /// `decoys` are other images' labels. Without any, chance is an even guess among the classes.
    pub fn new(scores: &[f32], label: usize, decoys: &[usize]) -> Self {
        let ranking = Ranking::new(scores);
        let best = top_five(scores).first().map(|best| best.class);
        let classes = ranking.finite().count().max(1) as f64;
        let over_decoys = |figure: &dyn Fn(usize) -> f64| {
            (!decoys.is_empty()).then(|| decoys.iter().map(|&decoy| figure(decoy)).sum::<f64>() / decoys.len() as f64)
        };
        let even_log_rank = || (1..=classes as usize).map(|rank| (rank as f64).ln()).sum::<f64>() / classes;
        Self {
            is_hit: best == Some(label),
            log_rank: ranking.rank(label).ln(),
            is_near_top: ranking.rank(label) <= classes / 100.0,
            chance_hit: over_decoys(&|decoy| f64::from(best == Some(decoy))).unwrap_or(1.0 / classes),
            chance_log_rank: over_decoys(&|decoy| ranking.rank(decoy).ln()).unwrap_or_else(even_log_rank),
        }
    }

    /// How much better the label ranks than chance would have it.
    pub fn skill(&self) -> f64 {
        self.chance_log_rank - self.log_rank
    }
}

/// Whether the scores know something of the labels: by `needed` standard errors, or plainly.
pub fn is_above_chance(grades: &[Grade], needed: f64) -> bool {
    let mean = |figure: fn(&Grade) -> f64| grades.iter().map(figure).sum::<f64>() / grades.len() as f64;
    let skills: Vec<f64> = grades.iter().map(Grade::skill).collect();
    let chance = mean(|grade| grade.chance_hit);
    let agreement = (mean(|grade| grade.is_hit.into()) - chance) / (1.0 - chance);
    lead(&skills, &vec![0.0; skills.len()]) >= needed
        || agreement >= STRONG_AGREEMENT
        || mean(|grade| grade.is_near_top.into()) >= 0.5
}

/// One image's scores as logits, so that their differences mean the same for every kind of output.
struct Ranking {
    logits: Vec<f32>,
    tie_width: f32,
}

impl Ranking {
    fn new(scores: &[f32]) -> Self {
        let finite = || scores.iter().copied().filter(|score| score.is_finite());
        let are_probabilities = finite().all(|score| (0.0..=1.0).contains(&score));
        // A quantized or underflowed probability of 0 is somewhere below the least that is not.
        let floor = finite().filter(|&score| score > 0.0).fold(1.0, f32::min) / 2.0;
        let logit = |&score: &f32| match score {
            _ if !score.is_finite() => f32::NEG_INFINITY,
            _ if are_probabilities => score.max(floor).max(f32::MIN_POSITIVE).ln(),
            _ => score,
        };
        let mut ranking = Self { logits: scores.iter().map(logit).collect(), tie_width: 0.0 };
        let count = ranking.finite().count() as f32;
        let mean = ranking.finite().sum::<f32>() / count;
        let spread = (ranking.finite().map(|logit| (logit - mean).powi(2)).sum::<f32>() / count).sqrt();
        ranking.tie_width =
            if spread > 0.0 { (NEAR_TIE * spread).clamp(f32::MIN_POSITIVE, WIDEST_TIE) } else { f32::MIN_POSITIVE };
        ranking
    }

    fn finite(&self) -> impl Iterator<Item = f32> {
        self.logits.iter().copied().filter(|logit| logit.is_finite())
    }

    /// From 1 for the best class. One without a score is last.
    fn rank(&self, class: usize) -> f64 {
        let own = self.logits[class];
        if !own.is_finite() {
            return self.logits.len() as f64;
        }
        let ahead = |other: f32| ((other - own) / (2.0 * self.tie_width) + 0.5).clamp(0.0, 1.0);
        0.5 + f64::from(self.finite().map(ahead).sum::<f32>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_share_their_ranks_and_a_class_without_a_score_is_last() {
        let ranks =
            |scores: &[f32]| (0..scores.len()).map(|class| Ranking::new(scores).rank(class)).collect::<Vec<_>>();
        assert_eq!(ranks(&[3.0, -1.0, 9.0]), [2.0, 3.0, 1.0]);
        assert_eq!(ranks(&[0.0, 0.9, 0.0, 0.1]), [3.5, 1.0, 3.5, 2.0]);
        assert_eq!(ranks(&[f32::NAN, 2.0, 2.0]), [3.0, 1.5, 1.5]);
    }

    #[test]
    fn always_answering_the_commonest_class_is_chance() {
        let labels: Vec<usize> = (0..100).map(|image| usize::from(image % 10 == 0)).collect();
        let grades = |scores: fn(usize) -> [f32; 2]| -> Vec<Grade> {
            labels.iter().map(|&label| Grade::new(&scores(label), label, &labels[..10])).collect()
        };
        assert!(!is_above_chance(&grades(|_| [2.0, -2.0]), 2.5));
        assert!(is_above_chance(&grades(|label| [-1.5, 3.0 * label as f32 - 3.0]), 2.5));
    }
}
