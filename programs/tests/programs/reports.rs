//! `compare`, `export` and `report` on what `run` really writes. Their rules are tested in `icbench-report`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, TINY, number};

/// Saves three runs that are `result` with its median scaled.
fn write_runs(sandbox: &Sandbox, folder: &str, result: &Value, slowdown: f64) {
    for (index, noise) in [0.99, 1.0, 1.01].into_iter().enumerate() {
        let mut result = result.clone();
        let median = &mut result["timing"]["predict"]["median_ms"];
        *median = json!(number(median) * slowdown * noise);
        sandbox.write(&format!("{folder}/{index}.json"), result.to_string());
    }
}

#[test]
fn real_results_are_pooled_exported_and_charted() {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c"] {
        let flags = format!("{TINY} --tuning none --duration 0 --threads 1 --tag night=1 --output runs/{name}.json");
        sandbox.icbench(&format!("run {flags} {}", if name == "c" { "--profile" } else { "" })).expect(0);
    }
    let result = sandbox.json("runs/c.json");
    let key = result["key"].as_str().unwrap();

    let csv = sandbox.icbench("export runs").expect(0);
    assert_eq!((csv.stdout.lines().count(), csv.stderr.as_str()), (4, ""));
    let [headings, cells] =
        [0, 3].map(|row| csv.stdout.lines().nth(row).unwrap().split(',').map(|c| c.trim_matches('"')));
    let optional =
        ["top1", "top5", "accuracy_images", "warnings", "commit", "peak_memory_bytes", "dataset_content_sha256"];
    // The later columns are for scenarios and sensors.
    headings
        .take_while(|&name| name != "valid")
        .zip(cells)
        .for_each(|(name, cell)| assert!(!cell.is_empty() || optional.contains(&name), "{name} is empty"));
    assert!(csv.stdout.contains(&format!(",{},", number(&result["timing"]["predict"]["median_ms"]))));

    let entries = sandbox.icbench("export runs --format GitHub-Action").expect(0).json();
    assert_eq!((entries.as_array().unwrap().len(), &entries[0]["name"]), (1, &json!(key)));

    // Lone runs on a busy machine can differ grossly.
    let change =
        &sandbox.icbench("compare runs/a.json runs/b.json --format json --threshold 1e9").expect(0).json()["points"][0];
    assert_eq!((&change["verdict"], &change["differences"]), (&json!("inconclusive"), &json!([])));
    assert_eq!(
        change["predictions"],
        json!({"compared": result["predictions"].as_array().unwrap().len(), "changed": 0})
    );

    sandbox.icbench("report runs --output out/page.html").refused(0, &["3 runs of 1 point", "page.html"]);
    let page = fs::read_to_string(sandbox.path("out/page.html")).unwrap();
    assert!(
        page.contains(result["profile"]["layers"][0]["kernel"].as_str().unwrap()) && page.contains("\"histogram\":[")
    );
}

#[test]
fn a_regression_beyond_the_threshold_exits_3() {
    let sandbox = Sandbox::new();
    let result = sandbox.result(TINY);
    write_runs(&sandbox, "base", &result, 1.0);
    write_runs(&sandbox, "new", &result, 1.2);
    assert!(sandbox.icbench("compare base new").expect(3).stdout.contains("+20.0%"));
    sandbox.icbench("compare base new --threshold 30%").expect(0);
    sandbox.icbench("compare new base").expect(0);
    sandbox.icbench("compare base new --format markdown --output summary.md").expect(3);
    assert!(fs::read_to_string(sandbox.path("summary.md")).unwrap().contains("| **regression** |"));
    sandbox.icbench("compare base new --threshold -1").refused(2, &["--threshold", "percentage"]);
}

#[test]
fn a_fall_in_accuracy_beyond_its_threshold_exits_3() {
    let sandbox = Sandbox::new();
    let result = sandbox.result(TINY);
    for (folder, top1) in [("base", 0.84), ("new", 0.0)] {
        let mut result = result.clone();
        result["accuracy"] = json!({"images": 200, "top1": top1});
        write_runs(&sandbox, folder, &result, 1.0);
    }
    assert!(sandbox.icbench("compare base new").expect(3).stdout.contains("top-1 fell by 84.00 points"));
    sandbox.icbench("compare base new --accuracy-threshold 90").expect(0);
}

#[test]
fn the_result_before_a_failed_run_is_not_taken_for_it() {
    for (output, compared) in [("new/", "new"), ("new/0.json", "new"), ("new/0.json", "new/0.json")] {
        let sandbox = Sandbox::new();
        let result = sandbox.result(TINY);
        write_runs(&sandbox, "base", &result, 1.0);
        write_runs(&sandbox, "new", &result, 1.0);
        sandbox.icbench(&format!("compare base {compared}")).expect(0);
        sandbox.icbench(&format!("run --model absent.onnx --output {output}")).expect(1);
        let comparison = sandbox.icbench(&format!("compare base {compared} --format json")).expect(3).json();
        assert_eq!(comparison["points"][0]["verdict"], "failed");
        sandbox.icbench(&format!("compare base {compared} --allow-missing")).expect(0);
    }
}

#[test]
fn no_output_replaces_a_file_that_was_read_unless_it_is_an_earlier_output() {
    let sandbox = Sandbox::new();
    write_runs(&sandbox, "runs", &sandbox.result(TINY), 1.0);
    sandbox.write("runs/cut.json", r#"{"schema_version": 1, "#);
    sandbox.write("runs/later.json", r#"{"schema_version": 2}"#);
    for command in ["compare runs runs --format json", "export runs --format bencher", "report runs"] {
        for file in ["runs/1.json", "runs/cut.json", "runs/../runs/later.json"] {
            let before = fs::read(sandbox.path(file)).unwrap();
            sandbox.icbench(&format!("{command} --output {file}")).refused(2, &[file, "overwrite"]);
            assert_eq!(fs::read(sandbox.path(file)).unwrap(), before);
        }
    }
    let export = "export runs --format";
    for command in ["compare runs runs --format json", &format!("{export} bencher"), &format!("{export} github-action")]
    {
        for _ in 0..2 {
            sandbox.icbench(&format!("{command} --output runs/out.json")).expect(0);
        }
    }
}

#[test]
fn no_result_is_overwritten_and_an_empty_folder_is_an_error() {
    let sandbox = Sandbox::new();
    write_runs(&sandbox, "runs", &sandbox.result(TINY), 1.0);
    sandbox.icbench("export runs --format bencher --output ./runs/0.json").refused(2, &["0.json", "overwrite"]);
    assert_eq!(sandbox.json("runs/0.json")["status"], "complete");
    sandbox.write("empty/notes.txt", "");
    sandbox.icbench("report empty").refused(1, &["empty holds no result"]);
    sandbox.icbench("compare runs absent").refused(1, &["cannot read absent"]);
    assert!(!sandbox.path("report.html").exists());
}
