//! The verdicts on rivals that took turns, and when those are clear enough to stop.
//!
//! A round is one process of each rival, and counts as one observation: the median ratio of its turns. Looking at the
//! rounds again and again would raise the chance of a miss, so the looks share [`RISK`] among themselves.

mod render;

use std::path::Path;

use icbench_record::stats::median;
use icbench_record::{Record, Shortfall};
use serde::Serialize;

use super::interval::Sample;
use super::runs::Runs;
use super::speed::Speed;
use super::validity::{Invalid, held_to};
use super::{Change, Comparison, RISK, Rules, Verdict};
use crate::scenario::Measure;
use crate::{Detail, Error, Results};

/// The first look comes after this many rounds, and each further one after half as many again.
const FIRST_LOOK: usize = 6;
/// Half of the risk is kept for the verdicts at the end of the budget.
const LAST_RISK: f64 = RISK / 2.0;
/// A change that is clearly beyond the threshold is still measured until it is known to within this share.
const PRECISION: f64 = 0.25;

#[derive(Debug)]
pub struct Rival {
    pub name: String,
    /// Its run over the dataset, or else its failure.
    pub record: Record,
    /// For each round, the time of each of its turns, in milliseconds: the median predict time, or the scenario's.
    pub rounds: Vec<Vec<f64>>,
}

/// Serializes to the document of `--format json`: that of a comparison with the first rival, and more.
#[derive(Debug, Serialize)]
pub struct Ranking {
    #[serde(flatten)]
    comparison: Comparison,
    rounds: usize,
    /// Those that ran, the fastest first, and any that did not keep up last.
    ranking: Vec<Place>,
}

#[derive(Debug, Serialize)]
struct Place {
    name: String,
    key: String,
    is_base: bool,
    /// The time that is compared: an image's, where the batch sizes of a closed loop differ.
    time_ms: f64,
    predict_ms: f64,
    /// Whether its scenario's run held the rate and any bound.
    kept_up: bool,
    ratio_to_base: f64,
    ratio_to_fastest: f64,
    /// Of the ratio to the fastest.
    interval: Option<[f64; 2]>,
    top1: Option<f64>,
}

/// The rivals that have run in every round, the base first.
struct Field<'a> {
    rivals: Vec<&'a Rival>,
    per_image: bool,
    threshold: f64,
}

impl<'a> Field<'a> {
    fn new(rivals: &'a [Rival], threshold: f64) -> Self {
        let rivals: Vec<_> = rivals.iter().filter(|rival| rival.is_running()).collect();
        let has_other_batch = |rival: &&Rival| rival.record.config.batch_size != rivals[0].record.config.batch_size;
        let per_image = rivals.iter().any(|rival| rival.record.scenario.is_none() && has_other_batch(rival));
        Self { rivals, per_image, threshold }
    }

    /// The intervals of all rivals together miss with probability `risk`.
    fn speed(&self, base: &Rival, new: &Rival, risk: f64) -> Speed {
        let images = |rival: &Rival| if self.per_image { rival.record.config.batch_size as f64 } else { 1.0 };
        let times = |rival: &Rival| rival.rounds.iter().map(|turns| median(turns) / images(rival)).collect();
        let ratio = |(before, after): (&Vec<f64>, &Vec<f64>)| {
            let ratios: Vec<_> = before.iter().zip(after).map(|(before, after)| after / before).collect();
            median(&ratios) * images(base) / images(new)
        };
        let ratios = Sample::new(base.rounds.iter().zip(&new.rounds).map(ratio));
        let risk = risk / (self.rivals.len() - 1).max(1) as f64;
        Speed { per_image: self.per_image, ..Speed::of(times(base), times(new), Some(ratios), self.threshold, risk) }
    }

    /// The risk of this look, if one is due and finds every verdict clear.
    fn clear_at(&self) -> Option<f64> {
        let (base, others) = self.rivals.split_first()?;
        let looks = std::iter::successors(Some(FIRST_LOOK), |rounds| Some(rounds + rounds.div_ceil(2)));
        let number =
            looks.take_while(|&rounds| rounds <= base.rounds.len()).position(|rounds| rounds == base.rounds.len())?;
        // The shares 1/2, 1/6, 1/12 and so on add up to one.
        let risk = (RISK - LAST_RISK) / ((number + 1) * (number + 2)) as f64;
        others.iter().all(|rival| self.is_clear(&self.speed(base, rival, risk))).then_some(risk)
    }

    fn is_clear(&self, speed: &Speed) -> bool {
        let Some([low, high]) = speed.interval_percent else { return false };
        let is_beyond = low > self.threshold || high < -self.threshold;
        let is_precise = (high - low) / 2.0 <= self.threshold.max(speed.change_percent.abs() * PRECISION);
        speed.verdict == Verdict::Unchanged || is_beyond && is_precise
    }

    fn places(&self, risk: f64) -> Vec<Place> {
        let ratio = |percent: f64| 1.0 + percent / 100.0;
        let base = self.rivals[0];
        let mut speeds: Vec<_> = self.rivals.iter().map(|&rival| (rival, self.speed(base, rival, risk))).collect();
        speeds.sort_by(|(_, a), (_, b)| a.change_percent.total_cmp(&b.change_percent));
        speeds.sort_by_key(|(rival, _)| rival.miss().is_some());
        let place = |(rival, to_base): &(&Rival, Speed)| {
            let to_fastest = self.speed(speeds[0].0, rival, risk);
            let scenario_predict = rival.record.scenario.as_ref().and(rival.record.timing.predict.as_ref());
            Place {
                name: rival.name.clone(),
                key: rival.record.key.clone(),
                is_base: std::ptr::eq(*rival, base),
                time_ms: to_base.new_ms,
                predict_ms: scenario_predict.map_or(to_base.new_ms, |predict| predict.median_ms),
                kept_up: rival.miss().is_none(),
                ratio_to_base: ratio(to_base.change_percent),
                ratio_to_fastest: ratio(to_fastest.change_percent),
                interval: to_fastest.interval_percent.map(|interval| interval.map(ratio)),
                top1: rival.record.accuracy.as_ref().map(|accuracy| accuracy.top1),
            }
        };
        speeds.iter().map(place).collect()
    }
}

impl Rival {
    /// Whether its times can be used.
    pub fn is_running(&self) -> bool {
        crate::read::fault(&self.record).is_none()
    }

    /// How the run that scored it fell short. That run is not meant to be long enough to be valid.
    fn miss(&self) -> Invalid<'_> {
        self.record.scenario.as_ref()?.shortfall().filter(|&(shortfall, _)| shortfall != Shortfall::Unproven)
    }

    fn results(&self) -> Result<Results, Error> {
        Results::of(Path::new(&self.name), [(self.name.clone().into(), self.record.clone())], Detail::Predictions)
    }
}

impl Change {
    /// Says so where answers have changed and accuracy cannot be judged. A strict gate does not pass that.
    fn doubting_changed_answers(mut self, rules: Rules) -> Self {
        let has_other_answers = self.predictions.as_ref().is_some_and(|images| images.changed > 0);
        if has_other_answers && self.accuracy.is_none() && !self.alarm {
            let doubt = "its answers differ from the base's, and without an accuracy on both sides that is not judged";
            self.reason = Some(self.reason.map_or(doubt.into(), |reason| format!("{reason}; {doubt}")));
            if rules.fail_on_inconclusive {
                self.verdict = Verdict::Inconclusive;
                self.alarm = true;
            }
        }
        self
    }
}

impl Ranking {
    /// Whether more rounds are not needed. Ask after each round.
    pub fn is_clear(rivals: &[Rival], rules: Rules) -> bool {
        Field::new(rivals, rules.threshold_percent).clear_at().is_some()
    }

    /// The first of `rivals` is the base, and must be running. Those that are running have had at least one round.
    pub fn new(rivals: &[Rival], rules: Rules) -> Result<Self, Error> {
        let field = Field::new(rivals, rules.threshold_percent);
        let risk = field.clear_at().unwrap_or(LAST_RISK);
        let rounds = rivals[0].rounds.len();
        let base_results = rivals[0].results()?;
        base_results.require_runs()?;
        let base = &base_results.points[0];
        let mut points = Vec::new();
        for rival in &rivals[1..] {
            let results = rival.results()?;
            let mut change = match results.points.first() {
                Some(point) => {
                    let mut speed = field.speed(&rivals[0], rival, risk);
                    if speed.verdict == Verdict::Inconclusive {
                        speed.reason = Some("the times vary too much to tell: raise --budget".into());
                    }
                    let speed = held_to(speed, rivals[0].miss(), rival.miss());
                    Change::between(&Runs::of(base), &Runs::of(point), speed, rules).doubting_changed_answers(rules)
                }
                None => {
                    let lost = Change::lost(base, results.left_out.first(), rules);
                    Change { reason: rival.record.error.clone().or(lost.reason), ..lost }
                }
            };
            change.key.clone_from(&rival.name);
            if change.measure.is_latency() {
                change.measure = Measure::MedianLatency;
            }
            for (side, own) in change.new.iter_mut().map(|new| (new, rival)).chain([(&mut change.base, &rivals[0])]) {
                side.runs = rounds;
                side.valid = own.miss().map(|_| false);
            }
            points.push(change);
        }
        points.sort_by_key(|change| change.verdict);
        let comparison = Comparison { schema_version: 1, rules, points, ..Comparison::default() };
        let ranking = if rounds == 0 { Vec::new() } else { field.places(risk) };
        Ok(Self { comparison, rounds, ranking })
    }

    pub fn complaint(&self) -> Option<String> {
        self.comparison.complaint()
    }
}
