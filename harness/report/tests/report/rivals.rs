use icbench_report::compare::{Ranking, Rival};

use super::*;

fn rival(name: &str, result: Value) -> Rival {
    Rival { name: name.into(), record: serde_json::from_value(result).unwrap(), rounds: Vec::new() }
}

/// Plays up to 40 rounds as `versus` does. The machine's speed swings by half, and processes differ by `noise`.
fn play(ratio: f64, noise: f64, random: &mut fastrand::Rng) -> Value {
    let mut rivals = [rival("base", result("m", 1.0)), rival("new", result("m", 1.0))];
    while rivals[0].rounds.len() < 40 && !Ranking::is_clear(&rivals, RULES) {
        let spells: Vec<_> = (0..8).map(|_| 1.0 + random.f64() / 2.0).collect();
        for (rival, time) in rivals.iter_mut().zip([1.0, ratio]) {
            let process = (noise * (0..12).map(|_| random.f64() - 0.5).sum::<f64>()).exp();
            rival.rounds.push(spells.iter().map(|spell| time * process * spell).collect());
        }
    }
    parse(&Ranking::new(&rivals, RULES).unwrap().to_json())
}

#[test]
fn stopping_when_it_is_clear_keeps_the_confidence() {
    let mut random = fastrand::Rng::with_seed(1);
    for (ratio, verdict) in [(1.0, "unchanged"), (1.1, "regression"), (0.5, "improvement")] {
        let points: Vec<_> = (0..100).map(|_| play(ratio, 0.02, &mut random)["points"][0].clone()).collect();
        let bound = |point: &Value, side: usize| 1.0 + point["interval_percent"][side].as_f64().unwrap() / 100.0;
        let covered = points.iter().filter(|point| (bound(point, 0)..bound(point, 1)).contains(&ratio)).count();
        assert!(covered >= 95, "{covered} of 100 intervals hold {ratio}");
        assert!(points.iter().all(|point| point["verdict"] == verdict), "{ratio}");
    }
}

#[test]
fn a_clear_case_ends_at_the_first_look_and_a_close_one_goes_on() {
    let mut random = fastrand::Rng::with_seed(2);
    assert_eq!(play(1.0, 0.001, &mut random)["rounds"], 6);
    assert_eq!(play(1.05, 0.02, &mut random)["rounds"], 40);
}

#[test]
fn rivals_are_ranked_by_an_images_time_and_failures_come_last() {
    let timed = |name, batch: usize, ms: f64| Rival {
        rounds: vec![vec![ms; 2]; 3],
        ..rival(name, result("m", ms).with("config.batch_size", batch).with("accuracy", accuracy(0.5)))
    };
    let rivals = [timed("one", 1, 2.0), rival("broken", failure()), timed("slow", 1, 3.0), timed("<four>", 4, 4.0)];
    let ranking = Ranking::new(&rivals, RULES).unwrap();
    let expected = "\
RIVAL     MS  CHANGE          INTERVAL  TOP-1  ANSWERS CHANGED  VERDICT
<four>  1.00  -50.0%  -50.0% to -50.0%  50.0%           0 of 2  improvement
one     2.00       -                 -  50.0%                -  base
slow    3.00  +50.0%  +50.0% to +50.0%  50.0%           0 of 2  regression
broken     -       -                 -      -                -  failed

<four> ran
  2.00 (2.00 to 2.00) times as fast as one
  3.00 (3.00 to 3.00) times as fast as slow

- broken: the device was lost
- the batch sizes differ, so the times are per image

1 regression, 1 failed, 1 improvement, at a threshold of 5%, after 3 rounds
";
    assert_eq!(ranking.to_text(), expected);
    assert_has(&ranking.to_markdown(), &["| ` <four> ` | 1.00 |", "\n    <four> ran"]);
    assert_eq!(ranking.complaint().unwrap(), "the comparison has 1 regression, 1 failed");
}

#[test]
fn a_strict_gate_fails_what_is_inconclusive() {
    let rivals = ["a", "b"].map(|name| Rival { rounds: vec![vec![1.0]], ..rival(name, result("m", 1.0)) });
    let complaint =
        |fail_on_inconclusive| Ranking::new(&rivals, Rules { fail_on_inconclusive, ..RULES }).unwrap().complaint();
    assert_eq!([complaint(false), complaint(true)], [None, Some("the comparison has 1 inconclusive".into())]);
}

#[test]
fn changed_answers_without_an_accuracy_and_another_input_are_told_and_fail_a_strict_gate() {
    let timed = |name, result| Rival { rounds: vec![vec![1.0]; 6], ..rival(name, result) };
    let other = result("m", 1.0)
        .with("config.channel_order", "bgr")
        .with("predictions", json!([{"image": "a.jpg", "top5": [{"class": 9}]}]));
    let rivals = [timed("old", result("m", 1.0).with("config.channel_order", "rgb")), timed("new", other)];
    let ranking = Ranking::new(&rivals, RULES).unwrap();
    assert_has(
        &ranking.to_markdown(),
        &["1 unchanged", "that is not judged", "new: config.channel_order differs: rgb -> bgr"],
    );
    let strict = Ranking::new(&rivals, Rules { fail_on_inconclusive: true, ..RULES }).unwrap();
    assert_eq!([ranking.complaint(), strict.complaint()], [None, Some("the comparison has 1 inconclusive".into())]);
}
