//! Points of the base that the new side lacks, or could not run.

use super::*;

fn folder(files: &[(&str, Value)]) -> Folder {
    let folder = Folder::new();
    files.iter().for_each(|(name, document)| folder.add(name, document));
    folder
}

/// The alarms by default, and where missing points are allowed.
fn alarms(base: &Folder, new: &Folder) -> [usize; 2] {
    [RULES, LENIENT].map(|rules| compare_by(rules, base, new).alarms())
}

fn failed_at(seconds: usize) -> Value {
    failure().with("started_at", after(seconds))
}

fn wrong(model: &str) -> Value {
    result(model, 1.0).with("status", "failed").with("verification.status", "failed")
}

fn interrupted(model: &str) -> Value {
    result(model, 1.0).with("status", "incomplete").with("started_at", after(9))
}

#[test]
fn a_point_without_a_result_is_an_alarm_that_only_wrong_answers_keep_from_being_waived() {
    let base = Folder::of([result("a", 1.0), result("b", 1.0)]);
    let cases = [
        (None, "missing: b cpu", [1, 0]),
        (Some(interrupted("b")), "missing: b cpu", [1, 0]),
        (Some(failed_at(9)), "failed: b cpu", [1, 0]),
        (Some(wrong("b")), "failed: b cpu", [1, 1]),
    ];
    for (instead, verdict, expected) in cases {
        let new = Folder::of([result("a", 1.0)].into_iter().chain(instead));
        assert_eq!(verdicts(&compare(&base, &new))[0], verdict);
        assert_eq!(alarms(&base, &new), expected, "{verdict}");
    }
}

#[test]
fn a_side_without_any_result_fails_under_whatever_name() {
    let base = Folder::of([result("m", 1.0)]);
    for (run, expected) in [(failure(), [1, 0]), (interrupted("m"), [1, 0]), (wrong("renamed"), [1, 1])] {
        assert_eq!(alarms(&base, &folder(&[("other.json", run)])), expected);
    }
}

#[test]
fn a_file_is_stale_while_a_later_run_lies_beside_it() {
    let points = [("a.json", result("a", 1.0)), ("b.json", result("b", 1.0))];
    let base = folder(&points);
    let cases = [
        ("b.failed.json", failed_at(9), "failed: b cpu"),
        ("b.failed.2.json", wrong("b").with("started_at", after(9)), "failed: b cpu"),
        ("b.incomplete.json", interrupted("b"), "missing: b cpu"),
    ];
    for (name, run, verdict) in cases {
        let new = folder(&points);
        new.add(name, &run);
        assert_eq!(verdicts(&compare(&base, &new)), [verdict, "inconclusive: a cpu"]);
        let alone = || {
            let [base, new] = [&base, &new].map(|side| side.path().join("b.json"));
            let sides = [Results::read_side(&base, &new), Results::read_side(&new, &base)].map(Result::unwrap);
            Comparison::new(&sides[0], &sides[1], RULES).unwrap()
        };
        assert_eq!(verdicts(&alone()), [verdict]);
        new.add("b.json", &result("b", 1.0).with("started_at", after(20)));
        assert_eq!([compare(&base, &new).alarms(), alone().alarms()], [0, 0]);
    }
}

#[test]
fn a_failure_of_no_known_point_stands_until_every_point_has_run_again() {
    let both = |seconds| ["a", "b"].map(|model| result(model, 1.0).with("started_at", after(seconds)));
    let base = Folder::of(both(0));
    let new = Folder::of(both(1));
    new.add("20260301T100005Z-failed.2.json", &failed_at(5));
    assert_eq!(alarms(&base, &new), [1, 0]);
    assert_has(&compare(&base, &new).to_text(), &["failed.2.json: it failed: the device was lost", "1 failed run"]);

    let failing_base = Folder::of(both(0).into_iter().chain([failed_at(4)]));
    assert_eq!(alarms(&failing_base, &new), [0, 0]);
    let [a, b] = both(9);
    new.add("a.json", &a);
    assert_eq!(alarms(&base, &new), [1, 0]);
    new.add("b.json", &b);
    assert_eq!(alarms(&base, &new), [0, 0]);
}

#[test]
fn a_loop_that_was_cut_short_stands_unless_it_had_another_model() {
    let base = Folder::of(runs("m", &STEADY, 1.0));
    let new = Folder::of(runs("m", &STEADY, 1.0));
    new.add("last.json", &interrupted("m"));
    assert_eq!(alarms(&base, &new), [0, 0]);
    new.add("last.json", &interrupted("m").with("model.sha256", "next"));
    assert_eq!(alarms(&base, &new), [1, 0]);
}

#[test]
fn a_waived_failure_hides_neither_a_slowdown_nor_wrong_answers() {
    let base = Folder::of(runs("m", &STEADY, 1.0));
    let slower = Folder::of(runs("m", &STEADY, 1.5).into_iter().chain([failed_at(9)]));
    assert_eq!(verdicts(&compare_by(LENIENT, &base, &slower)), ["regression: m cpu"]);
    assert_eq!(alarms(&base, &Folder::of([result("m", 10.0), wrong("added")])), [1, 1]);
}

#[test]
fn wrong_answers_of_a_model_that_was_replaced_are_past() {
    let mended = result("m", 1.0).with("model.sha256", "mended").with("started_at", after(9));
    assert_eq!(alarms(&Folder::of([result("m", 1.0)]), &Folder::of([wrong("m"), mended])), [0, 0]);
}
