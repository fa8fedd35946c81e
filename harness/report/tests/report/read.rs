use super::*;

fn named(points: &[(&str, f64)]) -> Vec<(String, f64)> {
    points.iter().map(|&(name, ms)| (name.into(), ms)).collect()
}

#[test]
fn runs_of_a_point_are_pooled_whatever_their_tags_and_paths() {
    let run = |ms: f64| result("m", ms).with("tags.run", ms.to_string()).with("config.output", format!("{ms}.json"));
    let folder = Folder::of([1.0, 2.0, 9.0].map(run));
    assert_eq!((folder.points(), folder.warnings()), (named(&[("m cpu", 2.0)]), String::new()));
}

#[test]
fn unlike_hardware_models_and_data_are_never_pooled() {
    let folder = Folder::of([result("m", 1.0).with("host.cores", 4), result("m", 3.0).with("host.cores", 8)]);
    assert_eq!(folder.points(), named(&[("m cpu [host.cores=4]", 1.0), ("m cpu [host.cores=8]", 3.0)]));
    for field in ["host.cpu", "device.name", "model.sha256", "dataset.fingerprint", "config.future"] {
        let folder = Folder::of([result("m", 1.0).with(field, "a"), result("m", 3.0).with(field, "b")]);
        assert_eq!(folder.points(), [(format!("m cpu [{field}=a]"), 1.0), (format!("m cpu [{field}=b]"), 3.0)]);
        assert_has(&folder.warnings(), &["kept apart: m cpu"]);
    }
}

#[test]
fn images_with_other_contents_are_never_pooled_and_a_run_without_their_hash_joins_only_one_kind() {
    let run = |ms: f64, hash: Value| result("m", ms).with("dataset.content_sha256", hash);
    let folder = Folder::of([run(1.0, Value::Null), run(3.0, "a".into())]);
    assert_eq!(folder.points(), named(&[("m cpu", 2.0)]));
    folder.add("other.json", &run(9.0, "b".into()));
    let point = |(hash, ms)| (format!("m cpu [dataset.content_sha256={hash}]"), ms);
    assert_eq!(folder.points(), [("none", 1.0), ("a", 3.0), ("b", 9.0)].map(point));
}

#[test]
fn a_switch_that_is_off_matches_a_release_without_it() {
    let run = |ms: f64, switch: Value| result("m", ms).with("config.future", switch);
    let folder = Folder::of([run(1.0, Value::Null), run(3.0, false.into()), run(9.0, true.into())]);
    assert_eq!(folder.points().iter().map(|(_, ms)| *ms).sum::<f64>(), 2.0 + 9.0);
}

#[test]
fn figures_are_the_newest_builds() {
    let newer = result("m", 5.0).with("tool.commit", "bbb").with("started_at", "2026-03-02T10:00:00Z");
    let folder = Folder::of([newer, result("m", 1.0), result("m", 2.0)]);
    assert_eq!(folder.points(), named(&[("m cpu", 5.0)]));
    assert_has(&folder.warnings(), &["without 2 older runs"]);
}

#[test]
fn bad_files_are_named_and_the_rest_are_read() {
    let good = result("m", 1.0).to_string();
    let cases = [
        (good[..100].to_owned(), "not valid JSON"),
        (String::new(), "not valid JSON"),
        ("[1]".into(), "neither a result nor a CK timer file"),
        (r#"{"status": 200}"#.into(), "neither a result nor a CK timer file"),
        (result("m", 1.0).with("schema_version", 2).with("timing", 7).to_string(), "schema version 2"),
        (result("m", 1.0).with("timing.predict.median_ms", "fast").to_string(), "damaged result"),
        (result("m", 1.0).with("verification.status", "FAILED").to_string(), "unknown variant `FAILED`"),
        (result("m", 1.0).with("status", "done").to_string(), "unknown variant `done`"),
        (r#"{"prediction_time_avg_s": "0,5"}"#.into(), r#""0,5", is not a number"#),
        (result("m", 1.0).with("timing.predict.median_ms", 0).to_string(), "cannot be right"),
    ];
    for (contents, cause) in cases {
        let folder = Folder::of([result("m", 2.0)]);
        folder.write("bad.json", contents);
        assert_eq!(folder.points(), named(&[("m cpu", 2.0)]));
        assert_has(&folder.warnings(), &["bad.json is skipped", cause]);
        let error = Results::read(&folder.path().join("bad.json"), Detail::Charts).unwrap_err();
        assert_has(&error.to_string(), &["bad.json", cause]);
    }
}

#[test]
fn files_saved_by_other_shells_are_read_and_hidden_ones_are_not() {
    let folder = Folder::new();
    folder.write("a.JSON", format!("\u{feff}{:#}", result("a", 1.0)).replace('\n', "\r\n"));
    let wide: Vec<_> = format!("\u{feff}{}", result("b", 2.0)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write("deep/er/b.json", wide);
    folder.write(".cache/c.json", "{");
    assert_eq!((folder.points(), folder.warnings()), (named(&[("a cpu", 1.0), ("b cpu", 2.0)]), String::new()));
}

#[test]
fn a_copied_run_counts_once() {
    let folder = Folder::of([1.0, 1.0, 3.0].map(|ms| result("m", ms)));
    assert_eq!(folder.points(), named(&[("m cpu", 2.0)]));
    assert_has(&folder.warnings(), &["duplicate copies", "1.json"]);
}

#[test]
fn shards_are_checked_together_against_their_plan() {
    let folder = Folder::new();
    let plan = json!({"schema_version": 1, "repetitions": 2, "points": ["m=0.25", "m=0.5"]});
    folder.add("one/sweep.json", &plan);
    folder.add("two/sweep.json", &plan);
    folder.add("one/m=0.25.1.json", &result("a", 1.0));
    folder.add("two/m=0.25.2.json", &result("a", 2.0));
    folder.add("two/m=0.5.2.json", &result("b", 3.0));
    assert_eq!(folder.warnings(), "the sweep is missing 1 of its 4 runs: m=0.5.1");
    folder.add("one/m=0.5.1.json", &failure());
    folder.add("one/m=0.5.2.json", &result("b", 4.0));
    let warnings = folder.warnings();
    assert_has(&warnings, &["m=0.5.1.json is left out: it failed: the device was lost", "repetitions: m=0.5.2"]);
    assert!(!warnings.contains("missing"), "{warnings}");
}

#[test]
fn ck_timer_files_are_named_by_their_folders() {
    let folder = Folder::new();
    let files = [("v1/run1/tmp/", 0.25), ("v1/run-2/tmp/", 0.5), ("v1/128/", 1.0), ("v1/224/", 2.0), ("", 4.0)];
    files.iter().for_each(|(place, seconds)| folder.add(&format!("{place}tmp-ck-timer.json"), &ck_timers(*seconds)));
    assert_eq!(folder.points(), named(&[("ck", 4e3), ("ck v1", 375.0), ("ck v1/128", 1e3), ("ck v1/224", 2e3)]));
}
