//! Results under load, and their energy.

use icbench_report::export;
use icbench_report::html::Options;

use super::export::rows;
use super::page::drive;
use super::*;

/// A valid run of a server that predicts in 1 ms.
fn server(rate: f64, p99_ms: f64) -> Value {
    result("m", 1.0)
        .with("key", format!("m cpu scenario=server rate={rate}"))
        .with("config.scenario", "server")
        .with("config.rate", rate)
        .with("timing.latency", json!({"median_ms": 2.0, "p90_ms": 3.0, "p99_ms": p99_ms}))
        .with("scenario", json!({"valid": true, "rate": rate, "queries": 700}))
}

fn search(highest_rate: f64) -> Value {
    let trial =
        |rate: f64, p99_ms: f64| json!({"rate": rate, "median_ms": 2.0, "p99_ms": p99_ms, "valid": p99_ms < 9.0});
    server(highest_rate, 8.0)
        .with("key", "m cpu scenario=server latency-bound=9")
        .with("config.rate", Value::Null)
        .with("config.latency_bound", 9.0)
        .with("scenario.highest_rate", highest_rate)
        .with("scenario.trials", json!([trial(highest_rate, 8.0), trial(highest_rate * 1.04, 12.0)]))
}

fn failing(run: Value, condition: &str) -> Value {
    let conditions = json!([{"name": condition, "met": false, "detail": format!("no {condition}")}]);
    run.with("scenario.valid", false).with("scenario.conditions", conditions)
}

fn metered(run: Value, covers: &str, joules: f64) -> Value {
    run.with("energy", json!({"source": "nvml", "covers": covers, "joules_per_image": joules, "mean_watts": 100.0}))
}

/// The runs, a second apart.
fn in_order(runs: impl IntoIterator<Item = Value>) -> Folder {
    Folder::of(runs.into_iter().enumerate().map(|(second, run)| run.with("started_at", after(second))))
}

fn thrice(run: Value) -> Folder {
    in_order([run.clone(), run.clone(), run])
}

#[test]
fn an_earlier_result_pools_with_the_closed_loop_and_with_no_scenario() {
    let today = |run: Value| {
        let config = json!({"batch_size": 1, "threads": 1, "scenario": "closed", "with_load": false, "until_valid": false, "sensors": "auto"});
        run.with("config", config)
    };
    let folder = in_order([result("m", 1.0), today(result("m", 3.0)), server(10.0, 5.0), server(20.0, 7.0)]);
    let names = ["m cpu", "m cpu scenario=server rate=10", "m cpu scenario=server rate=20"].map(String::from);
    assert_eq!(folder.points(), Vec::from_iter(names.into_iter().zip([2.0, 5.0, 7.0])));
    let comparison = compare(&thrice(result("m", 1.0)), &thrice(today(result("m", 1.0))));
    assert_eq!(first_point(&comparison)["differences"], json!([]));
}

#[test]
fn other_scenarios_and_rates_are_never_paired() {
    let base = thrice(server(10.0, 5.0)).read(Detail::Predictions);
    for other in [result("m", 1.0), server(20.0, 5.0), search(10.0)] {
        assert!(Comparison::new(&base, &thrice(other).read(Detail::Predictions), RULES).is_err());
    }
}

#[test]
fn a_server_is_compared_by_its_latency_and_a_search_by_its_rate() {
    let point = first_point(&compare(&thrice(server(10.0, 5.0)), &thrice(server(10.0, 6.0))));
    assert_eq!((&point["verdict"], &point["measure"]), (&json!("regression"), &json!("server_p99")));
    assert_eq!(point["new"]["predict_ms"], 1.0);
    let comparison = compare(&thrice(search(100.0)), &thrice(search(200.0)));
    assert_has(&comparison.to_text(), &["improvement", "the highest rate went from 100 to 200 a second"]);
}

#[test]
fn a_side_that_is_not_valid_is_never_unchanged_or_better() {
    let side = |p99_ms, condition: &str| {
        thrice(if condition.is_empty() { server(10.0, p99_ms) } else { failing(server(10.0, p99_ms), condition) })
    };
    for (base, new, new_ms, verdict) in [
        ("", "rate_held", 1.0, "regression"),
        ("", "latency_bound", 5.0, "regression"),
        ("", "early_stopping", 1.0, "inconclusive"),
        ("", "early_stopping", 9.0, "regression"),
        ("early_stopping", "", 5.0, "inconclusive"),
        ("latency_bound", "latency_bound", 1.0, "inconclusive"),
        ("latency_bound", "rate_held", 1.0, "regression"),
        ("rate_held", "rate_held", 9.0, "inconclusive"),
        ("rate_held", "", 9.0, "improvement"),
    ] {
        let comparison = compare_by(LENIENT, &side(5.0, base), &side(new_ms, new));
        let point = first_point(&comparison);
        assert_eq!(
            (&point["verdict"], &point["alarm"]),
            (&json!(verdict), &json!(verdict == "regression")),
            "{base} {new}"
        );
        assert_eq!(point["change_percent"].is_null(), [base, new].contains(&"rate_held"));
        assert_has(&comparison.to_text(), &["(not valid)", "is not valid: no "]);
    }
}

#[test]
fn a_search_that_found_no_rate_has_no_change() {
    let lost = |last_rate| thrice(failing(search(last_rate), "rate_found").with("scenario.highest_rate", Value::Null));
    for (base, verdict) in [(lost(10.0), "inconclusive"), (thrice(search(10.0)), "regression")] {
        let point = first_point(&compare_by(LENIENT, &base, &lost(12.0)));
        assert_eq!((&point["verdict"], &point["change_percent"]), (&json!(verdict), &Value::Null));
    }
}

#[test]
fn a_dashboard_gets_no_point_that_is_not_valid() {
    let good = || server(10.0, 5.0);
    let overloaded = || failing(server(10.0, 900.0), "rate_held");
    let short = || failing(server(10.0, 1.0), "early_stopping");
    for (runs, expected_ms) in [
        (vec![overloaded()], None),
        (vec![short()], None),
        (vec![good(), good(), overloaded()], None),
        (vec![overloaded(), good()], None),
        (vec![overloaded(), good(), good()], Some(5.0)),
        (vec![good(), short(), short()], Some(5.0)),
    ] {
        let folder = in_order(runs);
        let results = folder.read(Detail::Neither);
        assert_eq!(folder.points().first().map(|&(_, ms)| ms), expected_ms);
        let measures = &parse(&export::bencher(&results))["m cpu scenario=server rate=10"];
        assert_eq!(measures["latency"]["value"].as_f64(), expected_ms.map(|ms| ms * 1e6));
        assert_eq!(results.invalid_points().len(), usize::from(expected_ms.is_none()));
    }
    let rows = rows(&in_order([good(), overloaded()]));
    let cells = |row: usize| ["valid", "invalid_because", "latency_p99_ms"].map(|name| &rows[row][name]);
    assert_eq!([cells(0), cells(1)], [["true", "", "5"], ["false", "no rate_held", ""]]);
}

#[test]
fn energy_is_pooled_over_one_meter_and_reaches_every_format() {
    let run = |covers, joules| metered(result("m", 1.0), covers, joules);
    let folder = in_order([run("a rail", 9.0), run("the card", 2.0), run("the card", 4.0), result("m", 1.0)]);
    assert_eq!(folder.points()[1], ("m cpu energy".into(), 3.0));
    assert_eq!(parse(&export::bencher(&folder.read(Detail::Neither)))["m cpu"]["joules-per-image"]["value"], 3.0);
    assert_eq!(["joules_per_image", "energy_covers"].map(|name| rows(&folder)[0][name].clone()), ["9", "a rail"]);
    let text = compare(&thrice(run("the card", 2.0)), &thrice(run("the card", 1.0))).to_text();
    assert_has(&text, &["energy went from 2.00 J an image at 100 W to 1.00 J an image at 100 W (nvml: the card)"]);
}

#[test]
#[ignore = "needs Python and Chromium"]
fn the_page_draws_latency_against_rate_and_heat_needs_python_needs_chromium() {
    let series = json!({"source": "nvml", "covers": "<b>die", "seconds": [0, 1, 2], "values": [40, 50, 55]});
    let folder = Folder::of([
        server(10.0, 4.0),
        failing(server(20.0, 5.0), "early_stopping"),
        failing(server(900.0, 777.0), "rate_held").with("timing.predict.median_ms", 0.5),
        metered(search(100.0), "the card", 2.0)
            .with("heat", json!({"temperature_celsius": series, "no_clock": "no cpufreq"})),
    ]);
    drive(&folder, &Options::default(), "load");
}
