use super::*;

#[test]
fn the_verdict_needs_both_size_and_certainty() {
    let cases: [(&[f64], f64, &str); 14] = [
        (&STEADY, 1.1, "regression"),
        (&STEADY, 0.9, "improvement"),
        (&STEADY, 1.0, "unchanged"),
        (&STEADY, 1.03, "unchanged"),
        (&[8.0, 10.0, 12.5], 1.1, "inconclusive"),
        (&[9.95, 10.0], 2.0, "inconclusive"),
        (&[9.95, 10.0], 27.0, "regression"),
        (&[9.95, 10.0], 0.1, "improvement"),
        (&[10.0, 270.0], 1.0, "inconclusive"),
        (&[10.0], 2.5, "inconclusive"),
        (&[10.0], 27.0, "regression"),
        (&[30.0, 100.0, 900.0], 1.0, "regression"),
        (&[9.95, 10.0, 10.02, 10.05, 30.0], 1.0, "unchanged"),
        (&[9.95, 10.0, 10.02, 10.05, 30.0], 1.1, "regression"),
    ];
    for (times, scale, verdict) in cases {
        let comparison = compare(&Folder::of(runs("m", &STEADY, 1.0)), &Folder::of(runs("m", times, scale)));
        assert_eq!(first_point(&comparison)["verdict"], verdict, "{times:?} times {scale}");
        assert_eq!(comparison.alarms(), usize::from(verdict == "regression"));
    }
}

#[test]
fn sides_that_take_turns_are_compared_round_by_round() {
    const MACHINE: [f64; 7] = [10.0, 14.0, 9.0, 17.0, 12.0, 20.0, 8.0];
    let side = |scale: f64, minute_of: fn(usize) -> usize| {
        let started = |round| format!("2026-03-01T10:{:02}:00Z", minute_of(round));
        Folder::of((0..7).map(|round| result("m", MACHINE[round] * scale).with("started_at", started(round))))
    };
    let base = side(1.0, |round| 3 * round + 1);
    let cases = [
        (side(1.1, |round| 3 * round + 2 * (round % 2)), "regression", true),
        (side(1.01, |round| 3 * round + 2), "unchanged", true),
        (side(1.1, |round| 30 + round), "inconclusive", false),
    ];
    for (new, verdict, in_rounds) in cases {
        let point = first_point(&compare(&base, &new));
        assert_eq!((&point["verdict"], &point["in_rounds"]), (&json!(verdict), &json!(in_rounds)));
    }
}

#[test]
fn a_noisy_sweep_of_many_points_seldom_raises_an_alarm() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut sweep = || Folder::of((0..96).map(|run| result(&format!("m{}", run / 3), 9.0 + 2.0 * random.f64())));
    let alarmed = (0..20).filter(|_| compare(&sweep(), &sweep()).alarms() > 0).count();
    assert!(alarmed <= 2, "{alarmed} of 20");
}

#[test]
fn text_has_the_worst_point_first_and_names_what_else_changed() {
    let before = |run: Value| run.with("accuracy", accuracy(0.5));
    let after = |run: Value| {
        let predictions =
            json!([{"image": "b.jpg", "top5": [{"class": 7}]}, {"image": "a.jpg", "top5": [{"class": 1}]}]);
        run.with("accuracy", accuracy(0.25)).with("predictions", predictions)
    };
    let base =
        [runs("a", &STEADY, 1.0), runs("b", &STEADY, 1.0).into_iter().map(before).collect(), runs("gone", &[1.0], 1.0)];
    let new = [runs("a", &STEADY, 1.0), runs("b", &STEADY, 1.2).into_iter().map(after).collect()];
    let new = new.concat().into_iter().map(|run| run.with("tool.commit", "bbb"));
    let expected = "\
VERDICT     CHANGE          INTERVAL  BASE MS  NEW MS  RUNS  POINT
regression  +20.0%  +18.3% to +21.7%     10.0    12.0  3, 3  b cpu
missing          -                 -     1.00       -  1, 0  gone cpu
unchanged    +0.0%    -1.4% to +1.4%     10.0    10.0  3, 3  a cpu

- b cpu: top-1 fell by 25.00 points on 200 images
- b cpu: top-1 went from 50.00% to 25.00%
- b cpu: the best class changed for 1 of 2 images
- tool.commit differs: aaa -> bbb (2 points, such as b cpu)
- only in the base: gone cpu

1 regression, 1 missing, 1 unchanged, at a threshold of 5%
";
    assert_eq!(compare(&Folder::of(base.concat()), &Folder::of(new)).to_text(), expected);
}

#[test]
fn two_lone_configurations_are_compared_by_the_image() {
    let new = Folder::of([result("m8", 40.0).with("config.batch_size", 8)]);
    let comparison = compare(&Folder::of([result("m", 10.0)]), &new);
    assert_has(&comparison.to_text(), &["m cpu -> m8 cpu", "-50.0%", "per image", "config.batch_size differs: 1 -> 8"]);
}

#[test]
fn sides_that_differ_throughout_are_paired_by_their_sweep_points_or_their_models() {
    let on_gpu = |model: &str, ms| result(model, ms).with("key", format!("{model} gpu")).with("device.backend", "gpu");
    let by_model = [Folder::of([result("a", 4.0), result("b", 8.0)]), Folder::of([on_gpu("b", 2.0), on_gpu("a", 2.0)])];
    let by_point = [Folder::new(), Folder::new()];
    for (name, model, ms) in [("x=1.1.json", "a", 4.0), ("x=2.1.json", "b", 8.0)] {
        by_point[0].add(name, &result(model, ms).with("model.name", "same"));
        by_point[1].add(name, &on_gpu(model, 2.0).with("model.name", "same"));
    }
    for [base, new] in [by_model, by_point] {
        let parts = ["a cpu -> a gpu", "b cpu -> b gpu", "-50.0%", "-75.0%", "- device.backend differs: cpu -> gpu"];
        assert_has(&compare(&base, &new).to_text(), &parts);
    }
}

#[test]
fn each_machine_is_compared_with_itself() {
    let on = |cpu: &'static str, scale| runs("m", &STEADY, scale).into_iter().map(move |run| run.with("host.cpu", cpu));
    let comparison = compare(&Folder::of(on("a", 1.0).chain(on("b", 2.0))), &Folder::of(on("b", 2.0)));
    assert_has(&comparison.to_text(), &["1 unchanged", "only in the base: m cpu [host.cpu=a]"]);
}

#[test]
fn a_point_that_stops_working_is_an_alarm() {
    let base = Folder::new();
    base.add("p.1.json", &result("m", 1.0));
    let wrong = result("m", 0.5).with("status", "failed").with("verification.status", "failed");
    let cases = [
        (vec![("p.1.json", failure())], 1),
        (vec![("p.1.json", failure()), ("q.1.json", result("other", 1.0))], 1),
        (vec![("a.json", wrong), ("b.json", result("m", 1.0))], 1),
        (vec![("p.1.json", failure()), ("p.2.json", result("m", 1.0))], 0),
    ];
    for (files, alarms) in cases {
        let new = Folder::new();
        files.iter().for_each(|(name, document)| new.add(name, document));
        let comparison = compare(&base, &new);
        assert_eq!((comparison.alarms(), first_point(&comparison)["verdict"] == "failed"), (alarms, alarms == 1));
    }
}

#[test]
fn sides_with_nothing_in_common_are_an_error() {
    let [base, new] = [["a", "b"], ["c", "d"]].map(|models| Folder::of(models.map(|model| result(model, 1.0))));
    let error = Comparison::new(&base.read(Detail::Neither), &new.read(Detail::Neither), RULES).unwrap_err();
    assert_has(&error.to_string(), &["no configuration in common", "a cpu, b cpu", "c cpu, d cpu"]);
}

#[test]
fn results_in_memory_get_the_verdicts_of_their_files() {
    let sides = [runs("m", &STEADY, 1.0), runs("m", &STEADY, 1.2)];
    let [base, new] = sides.each_ref().map(|runs| {
        let named = runs.iter().map(|run| ("run".into(), serde_json::from_value(run.clone()).unwrap()));
        Results::of(Path::new("side"), named, Detail::Predictions).unwrap()
    });
    let [base_files, new_files] = sides.map(Folder::of);
    assert_eq!(Comparison::new(&base, &new, RULES).unwrap().to_json(), compare(&base_files, &new_files).to_json());
}

#[test]
fn names_stay_text_in_markdown() {
    let run = |note: &str| Folder::of([result("<b>a|b\n`@x", 1.0).with("tags.note", note)]);
    let parts = [r"| 1, 1 | `` <b>a\|b `@x cpu `` |", "\n    tags.note differs: a -> b # [c](d)\n"];
    assert_has(&compare(&run("a"), &run("b\n# [c](d)")).to_markdown(), &parts);
}

#[test]
fn ck_files_of_both_scorers_are_compared() {
    let scored = |top1: f64, frames: Value| {
        let folder = Folder::new();
        let timers = ck_timers(0.25)["run_time_state"].clone();
        folder.add("tmp-ck-timer.json", &timers.with("accuracy_top1", top1).with("frame_predictions", frames));
        folder
    };
    let base = scored(1.0, json!([{"file_name": "a.JPEG", "class_topmost": 3}, {}]));
    let new = scored(0.0, json!({"a.JPEG": {"class_topmost": 4}}));
    assert_has(&compare(&base, &new).to_text(), &["inconclusive", "250", "100.00% to 0.00%", "1 of 1 image"]);
}
