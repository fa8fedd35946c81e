//! The flags of `icbench report`. The page itself is tested in `icbench-report`.

use std::fs;

use serde_json::json;

use crate::support::Sandbox;

/// How every JPEG file starts, in Base64.
const JPEG: &str = "\"/9j/";

/// Holds `run.json`, with a mistake on a photograph, on a damaged one and on one that is gone.
fn with_mistakes() -> Sandbox {
    let sandbox = Sandbox::new();
    let mistakes =
        ["0.jpg", "damaged.jpg", "gone.jpg"].map(|image| json!({"image": image, "label": 0, "predicted": 1}));
    let result = json!({
        "schema_version": 1, "status": "complete", "key": "net cpu",
        "config": {"dataset": "photographs"},
        "timing": {"predict": {"median_ms": 1.0}},
        "accuracy": {"top1": 0.0, "mistakes": mistakes},
    });
    sandbox.write("run.json", result.to_string());
    sandbox.photographs("photographs", 1);
    sandbox.write("photographs/damaged.jpg", "not a picture");
    sandbox
}

fn page(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.path("report.html")).unwrap()
}

#[test]
fn a_report_holds_images_only_when_asked_to() {
    let sandbox = with_mistakes();
    sandbox.icbench("report run.json").expect(0);
    assert_eq!(page(&sandbox).matches(JPEG).count(), 0);
    sandbox.icbench("report run.json --thumbnails").refused(0, &["no thumbnail of 2 images"]);
    assert_eq!(page(&sandbox).matches(JPEG).count(), 1);
}

#[test]
fn a_report_takes_a_title_and_a_budget() {
    let sandbox = with_mistakes();
    sandbox.icbench("report run.json --title Nightly --latency-budget 2.5ms").expect(0);
    assert!(page(&sandbox).contains(r#""title":"Nightly","latency_budget":2.5"#));
    for budget in ["0", "-1", "inf", "2s"] {
        let command = format!("report run.json --latency-budget {budget}");
        sandbox.icbench(&command).refused(2, &["--latency-budget", "give milliseconds"]);
    }
}
