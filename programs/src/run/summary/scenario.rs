//! The lines of a summary that tell of a scenario.

use icbench_io::text::{count, figure, table};
use icbench_record::{Distribution, RateTrial, Record, ScenarioResult};

pub fn lines(record: &Record) -> Vec<(&'static str, Option<String>)> {
    let Some(result) = &record.scenario else { return Vec::new() };
    let verdict = if result.valid { "yes" } else { "NO" };
    let conditions = result.conditions.iter().map(|condition| {
        let mark = if condition.met { "met" } else { "NOT MET" };
        ("", Some(format!("{}, {mark}: {}", condition.name.replace('_', " "), condition.detail)))
    });
    let lines = [
        ("scenario", Some(traffic(record, result))),
        ("highest rate", result.highest_rate.map(|rate| format!("{rate} requests/s"))),
        ("latency", record.timing.latency.as_ref().map(|latency| self::latency(latency, result))),
        ("of it, queue", record.timing.queue.as_ref().map(percentiles)),
        ("valid", Some(format!("{verdict}, by LoadGen's rules; it is not an MLPerf result"))),
    ];
    lines.into_iter().chain(conditions).collect()
}

fn traffic(Record { config, dataset, .. }: &Record, result: &ScenarioResult) -> String {
    let of_dataset = if result.sample_set < dataset.size { format!(" of {}", dataset.size) } else { String::new() };
    let parts = [
        config.scenario.clone(),
        result.rate.map(|rate| format!("{rate} requests/s")),
        result.capacity.map(|capacity| format!("capacity about {}", figure(capacity))),
        config.batch_delay.map(|delay| format!("batches wait up to {delay} ms")),
        Some(format!("drawn from {}{of_dataset}", count(result.sample_set, "image"))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn latency(times: &Distribution, result: &ScenarioResult) -> String {
    let remark = match result.percentile.zip(result.latency_estimate_ms) {
        _ if result.is_overloaded() => "; OVERLOADED, so these grow with the run".into(),
        Some((percentile, estimate)) => format!("; early-stopping p{percentile} {}", figure(estimate)),
        None => String::new(),
    };
    percentiles(times) + &remark
}

fn percentiles(times: &Distribution) -> String {
    let [median, p90, p99] = [times.median_ms, times.p90_ms, times.p99_ms].map(figure);
    format!("median {median} ms, p90 {p90}, p99 {p99}")
}

/// A table of the rates that a search tried, from the lowest up.
pub fn trials(record: &Record) -> String {
    let mut trials: Vec<_> = record.scenario.iter().flat_map(|result| &result.trials).collect();
    trials.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    let row = |trial: &&RateTrial| {
        let verdict = match trial {
            RateTrial { valid: true, .. } => "valid",
            RateTrial { overloaded: true, .. } => "overloaded",
            _ => "not valid",
        };
        let [median, p90, p99] = [trial.median_ms, trial.p90_ms, trial.p99_ms].map(figure);
        [trial.rate.to_string(), trial.queries.to_string(), median, p90, p99, verdict.into()]
    };
    let header = ["RATE", "REQUESTS", "MEDIAN MS", "P90", "P99", "VERDICT"].map(String::from);
    if trials.is_empty() {
        return String::new();
    }
    table("  rrrrrl", [header].into_iter().chain(trials.iter().map(row))) + "\n"
}
