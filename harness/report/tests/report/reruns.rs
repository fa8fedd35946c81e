//! The documented loop, run again into the same folders.

use super::*;

/// Two folders, and the time in seconds.
struct Bench {
    base: Folder,
    new: Folder,
    clock: usize,
}

impl Bench {
    fn new() -> Self {
        Self { base: Folder::new(), new: Folder::new(), clock: 0 }
    }

    /// Rounds of one run for each side that is given, with 1% of noise.
    fn repeat(&mut self, rounds: usize, base: Option<&Value>, new: Option<&Value>) -> &mut Self {
        let mut random = fastrand::Rng::with_seed(self.clock as u64);
        for (folder, run) in [(&self.base, base), (&self.new, new)].repeat(rounds) {
            self.clock += 1;
            let Some(run) = run else { continue };
            let ms = run["timing"]["predict"]["median_ms"].as_f64().unwrap() * (1.0 + random.f64() / 100.0);
            let run = run.clone().with("started_at", after(self.clock)).with("timing.predict.median_ms", ms);
            folder.add(&format!("{}.json", self.clock), &run);
        }
        self
    }

    fn run_loop(&mut self, rounds: usize, new: &Value) -> &mut Self {
        self.repeat(rounds, Some(&model("old/net", "a", 10.0)), Some(new))
    }

    fn verdict(&self) -> String {
        let verdicts = verdicts(&compare(&self.base, &self.new));
        assert_eq!(verdicts.len(), 1, "{verdicts:?}");
        verdicts[0].split(':').next().unwrap().into()
    }
}

fn model(path: &str, hash: &str, ms: f64) -> Value {
    result(path.rsplit('/').next().unwrap(), ms).with("config.model", path).with("model.sha256", hash)
}

#[test]
fn the_newest_runs_are_the_candidate_however_the_model_came_to_be_slower() {
    let slower = [("new/net", "c"), ("other/net", "c"), ("new/renamed", "c"), ("new/net", "a")];
    for first in [model("new/net", "a", 10.0), model("new/net", "b", 10.0), model("new/copy", "a", 10.0)] {
        for (path, hash) in slower {
            for rounds in [3, 15] {
                let mut bench = Bench::new();
                assert_eq!(bench.run_loop(15, &first).verdict(), "unchanged");
                assert_eq!(bench.run_loop(rounds, &model(path, hash, 120.0)).verdict(), "regression", "{path} {hash}");
                let new = &first_point(&compare(&bench.base, &bench.new))["new"];
                assert_eq!(new["runs"], rounds);
                assert_eq!(bench.run_loop(rounds, &first).verdict(), "unchanged", "{path} {hash}, mended");
            }
        }
    }
}

#[test]
fn the_new_side_alone_may_be_run_again() {
    for path in ["new/net", "other/net"] {
        let mut bench = Bench::new();
        bench.run_loop(7, &model("new/net", "a", 10.0)).repeat(3, None, Some(&model(path, "b", 12.0)));
        assert_eq!(bench.verdict(), "regression");
    }
}

#[test]
fn a_base_that_was_replaced_is_the_newest_too() {
    let mut bench = Bench::new();
    bench.run_loop(7, &model("new/net", "b", 5.0));
    bench.repeat(7, Some(&model("old/net", "b", 5.0)), Some(&model("new/net", "a", 10.0)));
    assert_eq!(bench.verdict(), "regression");
    assert_has(&compare(&bench.base, &bench.new).to_text(), &["superseded", "round by round"]);
}

#[test]
fn a_second_loop_adds_to_the_first_unless_a_long_pause_parts_them() {
    let mut bench = Bench::new();
    bench.run_loop(30, &model("new/net", "a", 10.0)).run_loop(30, &model("new/net", "a", 10.0));
    assert_eq!(first_point(&compare(&bench.base, &bench.new))["new"]["runs"], 60);
    bench.clock += 3600;
    assert_eq!(bench.run_loop(7, &model("new/net", "a", 11.0)).verdict(), "regression");
}

#[test]
fn a_side_that_left_nothing_in_the_second_loop_is_missing() {
    let mut bench = Bench::new();
    bench.run_loop(7, &model("new/net", "a", 10.0)).repeat(7, Some(&model("old/net", "a", 10.0)), None);
    assert_eq!(bench.verdict(), "missing");
}

#[test]
fn copies_of_the_base_do_not_outvote_new_runs() {
    let mut bench = Bench::new();
    bench.repeat(30, Some(&model("net", "a", 10.0)), None).repeat(3, None, Some(&model("net", "a", 12.0)));
    for file in fs::read_dir(bench.base.path()).unwrap().flatten() {
        fs::copy(file.path(), bench.new.path().join(file.file_name())).unwrap();
    }
    assert_eq!(bench.verdict(), "regression");
}

#[test]
fn a_new_side_within_the_base_is_no_part_of_it() {
    let base = Folder::of(runs("m", &STEADY, 1.0));
    let later = result("m", 120.0).with("model.sha256", "b").with("started_at", after(9));
    base.add("new/0.json", &later);
    let inner = base.path().join("new");
    let sides = [Results::read_side(base.path(), &inner), Results::read_side(&inner, base.path())].map(Result::unwrap);
    assert_eq!(verdicts(&Comparison::new(&sides[0], &sides[1], RULES).unwrap()), ["regression: m cpu"]);
}
