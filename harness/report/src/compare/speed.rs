//! The verdict on a pair's times.

use super::Verdict;
use super::interval::Sample;
use super::runs::{ENOUGH_ROUNDS, ENOUGH_RUNS, GROSS, Runs, took_turns};

/// As [`GROSS`], where a side has a lone run, which one disturbance can slow.
const GROSS_FOR_ONE_RUN: f64 = 3.0;

pub struct Speed {
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub base_ms: f64,
    pub new_ms: f64,
    pub per_image: bool,
    pub in_rounds: bool,
    /// Whether the two times can be held against each other.
    pub has_change: bool,
    pub change_percent: f64,
    pub interval_percent: Option<[f64; 2]>,
}

impl Speed {
    pub fn between(base: &Runs, new: &Runs, threshold: f64, risk: f64) -> Self {
        let per_image = base.has_other_batch_size(new);
        let base_times = base.times(per_image);
        let new_times = new.times(per_image);
        let in_rounds = base.list.len() >= ENOUGH_ROUNDS && took_turns(&base.list, &new.list);
        let ratios = in_rounds.then(|| Sample::new(new_times.iter().zip(&base_times).map(|(new, base)| new / base)));
        Self { per_image, ..Self::of(base_times, new_times, ratios, threshold, risk) }
    }

    /// From one time for each process, and from the `ratios` within the rounds if the sides took turns.
    pub fn of(base_times: Vec<f64>, new_times: Vec<f64>, ratios: Option<Sample>, threshold: f64, risk: f64) -> Self {
        let fewest_runs = base_times.len().min(new_times.len());
        let in_rounds = ratios.is_some();
        let [before, after] = [base_times, new_times].map(|times| Sample::new(times.into_iter()));
        let (over, under) = ratios.as_ref().map_or((&after, &before), |ratios| (ratios, &Sample::ONE));
        let percent = |ratio: f64| (ratio - 1.0) * 100.0;
        let change = percent(over.centre() / under.centre());
        let interval = (fewest_runs >= ENOUGH_RUNS).then(|| over.ratio_interval(under, risk).map(percent));

        let gross = if fewest_runs == 1 { GROSS_FOR_ONE_RUN } else { GROSS };
        let beyond_noise = |word: &str| Some(format!("the runs are over {gross} times {word}, which is beyond noise"));
        let (verdict, reason) = match interval.and_then(|interval| by_interval(change, interval, threshold)) {
            Some(verdict) => (verdict, None),
            None if change > threshold && after.least_ratio(&before) > gross => {
                (Verdict::Regression, beyond_noise("slower"))
            }
            None if change < -threshold && before.least_ratio(&after) > gross => {
                (Verdict::Improvement, beyond_noise("faster"))
            }
            None => (Verdict::Inconclusive, Some(advice(interval.is_some(), in_rounds))),
        };
        Self {
            verdict,
            reason,
            base_ms: before.centre(),
            new_ms: after.centre(),
            per_image: false,
            in_rounds,
            has_change: true,
            change_percent: change,
            interval_percent: interval,
        }
    }
}

pub fn have_enough_runs(base: &Runs, new: &Runs) -> bool {
    base.list.len().min(new.list.len()) >= ENOUGH_RUNS
}

fn by_interval(change: f64, [low, high]: [f64; 2], threshold: f64) -> Option<Verdict> {
    if change > threshold && low > 0.0 {
        Some(Verdict::Regression)
    } else if change < -threshold && high < 0.0 {
        Some(Verdict::Improvement)
    } else {
        (-threshold <= low && high <= threshold).then_some(Verdict::Unchanged)
    }
}

fn advice(has_interval: bool, in_rounds: bool) -> String {
    if !has_interval {
        format!("a verdict needs {ENOUGH_RUNS} runs a side")
    } else if in_rounds {
        "the runs vary too much to tell: make more".into()
    } else {
        format!("the runs vary too much to tell: make {ENOUGH_ROUNDS} or more a side, taking turns")
    }
}
