use std::collections::HashMap;

use icbench_report::export;

use super::*;

pub fn rows(folder: &Folder) -> Vec<HashMap<String, String>> {
    let text = export::csv(&folder.read(Detail::Neither)).unwrap();
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn dashboards_get_the_median_run_in_their_own_units() {
    let results = Folder::of([2.0, 4.0, 5.0].map(|ms| result("m", ms).with("accuracy", accuracy(0.5))));
    let results = results.read(Detail::Neither);
    let measures = json!({
        "latency": {"value": 4e6, "lower_value": 2e6, "upper_value": 5e6},
        "throughput": {"value": 250.0}, "top-1": {"value": 50.0}, "top-5": {"value": 87.5},
    });
    assert_eq!(parse(&export::bencher(&results)), json!({"m cpu": measures}));
    let extra = "3 runs\ntop-1 50.00%\nExample, 4 cores";
    let entry = json!({"name": "m cpu", "unit": "ms", "value": 4.0, "range": "± 1.50", "extra": extra});
    assert_eq!(parse(&export::github_action(&results)), json!([entry]));
}

#[test]
fn failed_unfinished_and_wrong_runs_are_left_out() {
    let unverified = |model| result(model, 1.0).with("verification.status", "unverified");
    let folder = Folder::of([
        unverified("kept"),
        failure(),
        result("wrong", 1.0).with("verification.status", "failed"),
        result("stopped", 1.0).with("status", "incomplete"),
        result("untimed", 1.0).with("timing.predict", Value::Null),
        unverified("disagrees").with("warnings", json!([{"code": "low_agreement"}])),
    ]);
    assert_eq!(folder.points(), [("kept cpu".into(), 1.0)]);
    assert_eq!(rows(&folder).iter().map(|row| &row["verification"]).collect::<Vec<_>>(), ["unverified"]);
    assert_eq!(folder.warnings().matches("is left out").count(), 5);
}

#[test]
fn each_rate_has_a_column_of_its_own() {
    // Nine images in batches of two, less one that is skipped and one that is unreadable: 3 full batches a pass.
    let stored = result("m", 4.0)
        .with("config", json!({"batch_size": 2, "skip_images": 1, "streams": 1}))
        .with("dataset", json!({"size": 9, "skipped": [{}]}))
        .with("timing.predict.count", 6)
        .with("timing.loop_ms", 100.0);
    let cases = [
        (stored.clone(), ["250", "140"]),
        (stored.clone().with("config.batch_count", 6), ["250", "120"]),
        (stored.clone().with("config.batch_size", 10), ["250", "600"]),
        (stored.clone().with("timing.wall_images_per_second", 90.0), ["250", "90"]),
        (stored.with("config.streams", 2), ["", "250"]),
        (result("m", 4.0), ["250", ""]),
    ];
    for (run, expected) in cases {
        let folder = Folder::of([run]);
        let row = &rows(&folder)[0];
        assert_eq!(["images_per_second", "wall_images_per_second"].map(|name| &row[name]), expected);
        let expected = expected.map(|rate| rate.parse::<f64>().ok());
        let measures = &parse(&export::bencher(&folder.read(Detail::Neither)))["m cpu"];
        assert_eq!(["throughput", "wall-throughput"].map(|name| measures[name]["value"].as_f64()), expected);
        let page = icbench_report::html::page(&folder.read(Detail::Charts), &Default::default()).unwrap();
        assert_has(&page, &[&format!(r#""rate":{},"wall_rate":{}"#, json!(expected[0]), json!(expected[1]))]);
    }
}

#[test]
fn text_cells_cannot_become_formulas() {
    for name in ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t=1", "\r=1"] {
        let row = &rows(&Folder::of([result(name, 1.5).with("tags.=x", name)]))[0];
        assert!(["key", "model", "tags.=x"].iter().all(|column| row[*column].starts_with('\'')), "{row:?}");
        assert_eq!(row["predict_ms"], "1.5");
    }
    let folder = Folder::of([result("a;=1,\"b\"", 1.0)]);
    assert_has(&export::csv(&folder.read(Detail::Neither)).unwrap(), &["\n\"a;=1,\"\"b\"\" cpu\","]);
}

#[test]
fn ck_seconds_become_milliseconds() {
    let folder = Folder::new();
    folder.add("tmp-ck-timer.json", &ck_timers(0.25));
    let row = &rows(&folder)[0];
    assert_eq!(
        ["key", "setup_ms", "load_ms", "predict_ms", "top1"].map(|name| &row[name]),
        ["ck", "500", "2", "250", ""]
    );
    assert_eq!(parse(&export::bencher(&folder.read(Detail::Neither))), json!({"ck": {"latency": {"value": 250e6}}}));
}

#[test]
fn the_averages_of_cks_python_programs_are_an_images() {
    let timers = ck_timers(0.25)["run_time_state"].clone().with("avg_time_ms", 250.0).with("batch_size", 4);
    let row = &rows(&Folder::of([timers]))[0];
    assert_eq!(["batch_size", "setup_ms", "load_ms", "predict_ms"].map(|name| &row[name]), ["4", "500", "8", "1000"]);
}
