use std::process::Command;

use icbench_report::html;

use super::*;

/// `drive_page.py` expects this name, and the other figures here.
const MARKUP: &str = "</script><!--<img src=x onerror=alert(1)>&amp;";

/// Runs one scenario of `drive_page.py` on the folder's report.
fn drive(folder: &Folder, scenario: &str) {
    folder.write("report.html", html::page(&folder.read(Detail::Charts)).unwrap());
    let python = std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON names an interpreter");
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = Command::new(python);
    command.arg("-B").arg(package.join("tests/drive_page.py")).arg(scenario).arg(folder.path().join("report.html"));
    let output = command.env("PYTHONPATH", package.join("../../scripts")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_name_cannot_add_markup_to_the_page() {
    let page = |model| html::page(&Folder::of([result(model, 1.0)]).read(Detail::Charts)).unwrap();
    assert_eq!(page(MARKUP).matches('<').count(), page("plain").matches('<').count());
}

#[test]
#[ignore = "needs Python and Chromium"]
fn the_page_sorts_filters_and_charts_needs_python_needs_chromium() {
    let scored = |model, ms, top1| result(model, ms).with("accuracy", accuracy(top1));
    let layer = json!({"nodes": [MARKUP, "relu"], "kernel": MARKUP, "median_ms": 1.0, "fma_share": 0.5});
    let marked = |ms| scored(MARKUP, ms, 0.6).with("tags.note", MARKUP).with("profile.layers", json!([layer]));
    let folder = Folder::of([
        scored("small", 2.0, 0.5).with("tags.night", "1"),
        scored("large", 30.0, 0.7).with("tags.night", "12"),
        scored("large", 10.0, 0.7).with("key", "large gpu").with("device.backend", "gpu"),
        scored("elsewhere", 40.0, 0.9).with("dataset.fingerprint", "other"),
        marked(4.0),
        marked(5.0).with("started_at", "2026-03-09T10:00:00Z"),
        result("seeded", 100.0),
        failure().with("error", MARKUP),
    ]);
    folder.add("tmp-ck-timer.json", &ck_timers(0.25));
    drive(&folder, "mixed");
}

#[test]
#[ignore = "needs Python and Chromium"]
fn the_page_of_ten_thousand_points_stays_small_needs_python_needs_chromium() {
    let mut random = fastrand::Rng::with_seed(1);
    let point = |index: u32| {
        let (model, backend) = (format!("m{}x", index / 2), ["cpu", "gpu"][index as usize % 2]);
        let run = result(&model, 1.0 + f64::from(index)).with("key", format!("{model} {backend}"));
        run.with("device.backend", backend).with("accuracy", accuracy(0.1 + 0.8 * random.f64()))
    };
    drive(&Folder::of((0..10_000).map(point)), "large");
}
