//! Whether a scenario's run is valid, condition by condition.

use icbench_io::text::figure;
use icbench_record::stats::milliseconds;
use icbench_record::{Condition, ScenarioResult};

use super::Rules;
use crate::measure::{Measurements, Queries, SERVER_RULE, SampleSet};
use crate::settings::Scenario;

/// What `measured` comes to. A server was offered `rate`.
pub fn judge(rules: &Rules<'_>, rate: Option<f64>, measured: &Measurements, set: &SampleSet) -> ScenarioResult {
    let Measurements { queries, samples, wall, .. } = measured;
    let settings = rules.settings;
    let is_offline = settings.scenario == Scenario::Offline;
    let count = queries.latency.count();
    let rule = rules.early_stopping();
    let estimating = rule.filter(|_| settings.latency_bound.is_none());
    let estimate = estimating.and_then(|rule| queries.latency.at_rank(rule.estimate_rank(count)?));
    // Where the queue grew although the streams had room, the limit was elsewhere.
    let is_limit = |&capacity: &f64| rate.is_some_and(|rate| rate > capacity || !queries.fell_behind);
    let mut result = ScenarioResult {
        sample_set: set.image_count(),
        queries: if is_offline { 1 } else { count },
        percentile: rule.map(|rule| rule.percentile),
        latency_estimate_ms: estimate.map(milliseconds),
        rate,
        capacity: queries.capacity(rules.batch_size * settings.streams).filter(is_limit),
        slow_queries: settings.latency_bound.map(|_| queries.slow),
        ..ScenarioResult::default()
    };

    if settings.batch_count.is_none() {
        let [ran, asked] = [wall, &settings.duration].map(|time| figure(time.as_secs_f64()));
        result.require(Condition::new(
            "duration",
            *wall >= settings.duration,
            format!("it ran {ran} s, and needs {asked}"),
        ));
    }
    let held = rate.map(|rate| rate_held(rate, result.capacity, queries));
    let advice = match settings.batch_count {
        _ if held.as_ref().is_some_and(|held| !held.met) => "lower the rate",
        Some(_) => "raise --batch-count",
        None if settings.runs_until_valid() => "raise --duration",
        None => "raise --duration, or add --until-valid",
    };
    let needed = rules.least_queries();
    match (rule, settings.latency_bound.map(milliseconds)) {
        (None, _) => {
            let detail = format!("it has {} images, and needs {needed}", samples.images());
            result.require(advised("images", samples.images() >= needed, detail, advice));
        }
        (Some(rule), None) => {
            let detail = format!("it has {}, and an estimate of p{} needs {needed}", so_many(count), rule.percentile);
            result.require(advised("early_stopping", count >= needed, detail, advice));
        }
        (Some(_), Some(bound_ms)) => {
            result.require(within_bound(queries, bound_ms));
            result.require(vouched_for(queries, advice));
        }
    }
    if let Some(held) = held {
        result.require(held);
    }
    result
}

fn so_many(queries: usize) -> String {
    if queries == 1 { "1 query".into() } else { format!("{queries} queries") }
}

fn advised(name: &str, is_met: bool, detail: String, advice: &str) -> Condition {
    Condition::new(name, is_met, if is_met { detail } else { format!("{detail}: {advice}") })
}

/// By LoadGen's plain percentile, which does not interpolate.
fn within_bound(queries: &Queries, bound_ms: f64) -> Condition {
    let count = queries.latency.count();
    let rank = count * usize::from(SERVER_RULE.percentile) / 100;
    let is_met = rank < count - queries.slow;
    let p99 = figure(queries.latency.at_rank(rank).map_or(0.0, milliseconds));
    let side = if is_met { "within" } else { "over" };
    Condition::new(
        Condition::LATENCY_BOUND,
        is_met,
        format!("the request at p99 took {p99} ms, {side} the bound of {bound_ms} ms"),
    )
}

fn vouched_for(queries: &Queries, advice: &str) -> Condition {
    let count = queries.latency.count();
    let slow = queries.slow;
    let needed = SERVER_RULE.queries_needed(slow);
    let detail = format!("it has {}, and with {slow} over the bound needs {needed}", so_many(count));
    let advice = if slow * 100 <= count { advice } else { "lower the rate" };
    advised("early_stopping", count >= needed, detail, advice)
}

fn rate_held(rate: f64, capacity: Option<f64>, queries: &Queries) -> Condition {
    let cause = match capacity {
        Some(capacity) if rate > capacity => format!("about {} can be served", figure(capacity)),
        _ if queries.fell_behind => "the queue kept growing".to_owned(),
        _ => return Condition::new(Condition::RATE_HELD, true, format!("it kept up with {rate} requests a second")),
    };
    Condition::new(Condition::RATE_HELD, false, format!("{rate} requests a second cannot be held: {cause}"))
}
