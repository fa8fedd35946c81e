use serde_json::json;

use super::*;

/// Scores of 0.5 for the `best` classes and 0 for the rest.
fn score_text(best: &[usize]) -> String {
    (0..1000).map(|class| if best.contains(&class) { "0.5\n" } else { "0\n" }).collect()
}

/// What a run leaves for three images: one right, one right at the second place of a tie, and one without a label.
fn after_a_run(extension: &str) -> Place {
    let mut place = Place::new();
    let state = json!({
        "setup_time_s": 1.0, "test_time_s": 0.5, "images_load_time_s": 0.125,
        "prediction_time_total_s": 0.25, "prediction_time_avg_s": 0.0625,
    });
    place.write(TIMER_FILE, json!({"execution_time": 1.0, "run_time_state": state}).to_string());
    let images: [(&str, &[usize]); 3] = [("a", &[2]), ("b", &[8, 9]), ("c", &[1])];
    place.write("image_list.txt", images.map(|(name, _)| format!("{name}.{extension}\n")).concat());
    images
        .iter()
        .for_each(|(name, best)| place.write(&format!("predictions/{name}.{extension}.txt"), score_text(best)));
    place.write("predictions/stray.JPEG.txt", score_text(&[3]));
    place.write("aux/val.txt", "stray.JPEG 3\r\nb.JPEG 9\r\nother.JPEG 5\r\na.JPEG 2\r\n");
    place.set("CK_ENV_DATASET_IMAGENET_AUX", "aux");
    place
}

#[test]
fn the_listed_images_are_scored_by_name() {
    let place = after_a_run("JPEG");
    let outcome = place.step("postprocess").succeeds();
    let frame = |name, top1, correct, topmost| json!({"accuracy_top1": top1, "accuracy_top5": "yes", "class_correct": correct, "class_topmost": topmost, "file_name": name});
    let expected = json!({
        "accuracy_top1": 0.5, "accuracy_top5": 1.0, "execution_time": 0.25, "execution_time_sum": 1.5,
        "frame_predictions": [frame("a.JPEG", "yes", 2, 2), frame("b.JPEG", "no", 9, 8), {}],
        "images_load_time_s": 0.125, "prediction_time_avg_s": 0.0625, "prediction_time_total_s": 0.25,
        "setup_time_s": 1.0, "test_time_s": 0.5,
    });
    assert_eq!(place.read(TIMER_FILE), format!("{expected:#}\n"));
    let shark = "(2) n01484850 great white shark, white shark, man-eate...";
    assert!(
        outcome.stdout.starts_with(&format!("a.JPEG - {shark}\n0.50 - {shark}\n0.00 - (0) n01440764")),
        "{outcome:?}"
    );
    assert!(outcome.stdout.ends_with(
        "Summary:\nGraph loaded in 1.000000s\nAll images loaded in 0.125000s\nAll images classified in 0.250000s\n\
         Average classification time: 0.062500s\nAccuracy top 1: 0.5 (1 of 2)\nAccuracy top 5: 1.0 (2 of 2)\n"
    ));
    assert!(outcome.stderr.contains("1 of 3 images have no label"));

    place.step("postprocess").succeeds();
    assert_eq!(place.timers(), expected);
}

#[test]
fn the_later_era_keys_predictions_by_jpeg_name() {
    let mut place = after_a_run("rgb8");
    let outcome =
        place.set_all("CK_ENV_DATASET_IMAGENET_PREPROCESSED_NEW_EXTENSION=rgb8 CK_SILENT_MODE=on").step("postprocess");
    assert!(outcome.succeeds().stdout.starts_with("Summary:"));
    let frame = &place.timers()["frame_predictions"]["b.JPEG"];
    assert_eq!(frame["accuracy_topn"], "yes");
    assert_eq!(frame["topn"][1], json!({"index": 9, "prob": 0.5, "name": "n01518878 ostrich, Struthio camelus"}));
}

#[test]
fn the_programs_own_variables_are_honoured() {
    let mut place = after_a_run("JPEG");
    for (old, new) in [("predictions", "out"), (TIMER_FILE, "times.json"), ("image_list.txt", "list")] {
        fs::rename(place.path(old), place.path(new)).unwrap();
    }
    place.set_all("RUN_OPT_RESULT_DIR=out XOPENME_TIME_FILE=times.json RUN_OPT_IMAGE_LIST=list RUN_OPT_BATCH_COUNT=1");
    assert!(place.step("postprocess").succeeds().stdout.contains("Accuracy top 1: 1.0 (1 of 1)"));
    assert!(place.read("times.json").contains("accuracy_top1"));
}

#[test]
fn a_short_score_file_is_skipped_with_a_warning() {
    let place = after_a_run("JPEG");
    place.write("predictions/b.JPEG.txt", "0.5\n");
    assert!(place.step("postprocess").succeeds().stderr.contains("b.JPEG.txt is skipped"));
    assert_eq!(place.timers()["accuracy_top1"], 1.0);
}

#[test]
fn without_labels_there_are_times_and_no_accuracy() {
    let mut place = after_a_run("JPEG");
    place.set("CK_ENV_DATASET_IMAGENET_AUX", "").step("postprocess").succeeds();
    assert_eq!((&place.timers()["execution_time"], place.timers().get("accuracy_top1")), (&json!(0.25), None));
}

#[test]
fn a_failure_leaves_the_timer_file_alone() {
    for (name, content, cause) in
        [("aux/val.txt", "a.JPEG 1000", "out of range"), ("predictions/a.JPEG.txt", "x", "not a score")]
    {
        let place = after_a_run("JPEG");
        let before = place.read(TIMER_FILE);
        place.write(name, content);
        place.step("postprocess").fails(1, &[name, cause]);
        assert_eq!(place.read(TIMER_FILE), before);
    }
    Place::new().step("postprocess").fails(1, &["no timer file"]);
}
