//! The gate on top-1.

use std::ops::Range;

use super::*;

/// A run on `images` labelled images, of which those in `right` are classified rightly.
fn scored(images: usize, right: Range<usize>) -> Value {
    let prediction = |image| {
        let class = usize::from(right.contains(&image));
        json!({"image": format!("{image}.jpg"), "label": 1, "top5": [{"class": class}]})
    };
    result("m", 10.0)
        .with("dataset.content_sha256", "same")
        .with("accuracy", json!({"images": images, "top1": right.len() as f64 / images as f64}))
        .with("predictions", (0..images).map(prediction).collect::<Value>())
}

fn unlabelled(mut run: Value) -> Value {
    run["predictions"].as_array_mut().unwrap().iter_mut().for_each(|image| image["label"] = Value::Null);
    run.with("accuracy", Value::Null).with("dataset.fingerprint", "no labels")
}

fn thrice(run: &Value) -> Folder {
    Folder::of(STEADY.map(|ms| run.clone().with("timing.predict.median_ms", ms)))
}

fn verdict(base: &Value, new: &Value) -> Value {
    let comparison = compare_by(LENIENT, &thrice(base), &thrice(new));
    let verdict = first_point(&comparison)["verdict"].clone();
    assert_eq!(comparison.alarms(), usize::from(verdict == "regression"));
    verdict
}

#[test]
fn a_fall_must_be_beyond_the_threshold_and_beyond_chance() {
    let base = scored(1000, 0..840);
    let cases = [
        (0..0, "regression"),
        (0..840, "unchanged"),
        (0..900, "unchanged"),
        (0..830, "unchanged"),
        // Only pairing the images shows this fall. The next is as large, among 100 gains and 115 losses.
        (0..825, "regression"),
        (115..940, "inconclusive"),
    ];
    for (right, expected) in cases {
        assert_eq!(verdict(&base, &scored(1000, right.clone())), expected, "{right:?}");
    }
    assert_eq!(verdict(&scored(6, 0..5), &scored(6, 0..0)), "regression");
    assert_eq!(verdict(&scored(6, 0..5), &scored(6, 0..4)), "inconclusive");
    let rules = Rules { accuracy_threshold_points: 2.0, ..RULES };
    assert_eq!(compare_by(rules, &thrice(&base), &thrice(&scored(1000, 0..825))).alarms(), 0);
}

#[test]
fn one_run_shows_a_fall_whatever_its_speed_and_its_place_among_good_runs() {
    let base = Folder::of([scored(50, 0..42)]);
    let fast = scored(50, 0..0).with("timing.predict.median_ms", 1.0);
    for new in [vec![fast.clone()], vec![fast, scored(50, 0..42).with("started_at", after(1))]] {
        let point = first_point(&compare(&base, &Folder::of(new)));
        assert_eq!([&point["verdict"], &point["accuracy"]["lost"]], [&json!("regression"), &json!(42)]);
    }
}

#[test]
fn only_the_same_images_are_judged_however_their_labels_were_read() {
    let base = scored(50, 0..42);
    let new = scored(50, 0..0);
    let unhashed = |run: &Value| run.clone().with("dataset.content_sha256", Value::Null);
    assert_eq!(verdict(&base, &new.clone().with("dataset.fingerprint", "other labels")), "regression");
    assert_eq!(verdict(&unhashed(&base), &new), "regression");
    assert_eq!(verdict(&base, &scored(20, 0..0)), "regression");
    assert_eq!(verdict(&base, &scored(49, 0..0).with("dataset.content_sha256", "one is gone")), "regression");
    assert_eq!(verdict(&base, &new.clone().with("predictions", json!([]))), "regression");
    for other in [new.clone().with("dataset.content_sha256", "b"), unhashed(&new).with("dataset.fingerprint", "b")] {
        assert_has(&compare(&thrice(&base), &thrice(&other)).to_text(), &["1 unchanged", "accuracy is not judged"]);
    }
}

#[test]
fn an_accuracy_that_is_gone_is_a_regression() {
    let base = scored(50, 0..42);
    let withheld = base.clone().with("accuracy", Value::Null).with("no_accuracy", "the classes are unknown");
    assert_has(&compare(&thrice(&base), &thrice(&withheld)).to_text(), &["1 regression", "the classes are unknown"]);
    let new = unlabelled(base.clone());
    assert_eq!(verdict(&base, &new), "regression");
    assert_eq!(verdict(&base, &new.clone().with("dataset.content_sha256", Value::Null)), "regression");
    assert_eq!(verdict(&base, &new.clone().with("dataset.content_sha256", "other")), "unchanged");
    assert_eq!(verdict(&new, &base), "unchanged");
}
