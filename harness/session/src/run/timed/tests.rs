//! Whole scenarios on a fake clock. A batch takes 10 ms, and loading it 3 ms.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use icbench_record::{Distribution, Shortfall};

use super::*;
use crate::Settings;
use crate::measure::BatchSource;
use crate::measure::tests::{Bytes, Referee};
use crate::settings::SensorChoice;

fn settings(typed: &str) -> Settings {
    let mut settings = Settings { sensors: SensorChoice::None, ..Settings::default() };
    for (name, value) in typed.split(' ').map(|pair| pair.split_once('=').unwrap()) {
        settings.set(name, value).unwrap();
    }
    settings.check().unwrap();
    settings
}

fn ten_images() -> Bytes {
    Bytes::new((0..10).map(Some))
}

fn play_on(
    source: &Bytes,
    typed: &str,
    monitor: &Monitor,
    turns: Option<&mut dyn Turns>,
    mut observe: impl FnMut(&Batch) + Send,
) -> Timed {
    let settings = &settings(typed);
    let batch_size = settings.batch_size.unwrap_or(1);
    let set = SampleSet::load(source, 1, settings.with_load, monitor).unwrap();
    let mut session = source.session(batch_size, 10, settings.streams);
    session.warm_up().unwrap();
    let sensors = &Sensors::none("a test");
    let mut timer =
        Timer { session: &mut session, sensors, clock: &*source.clock, monitor, threads: 1, observe: &mut observe };
    let rules = Rules { settings, batch_size, dataset_size: source.image_count() };
    match turns {
        Some(turns) => timer.in_turns(turns, Some((rules, &set))),
        None => timer.scenario(rules, &set),
    }
    .unwrap()
}

fn play(typed: &str) -> (ScenarioResult, Measurements) {
    let timed = play_on(&ten_images(), typed, &Monitor::default(), None, |_| {});
    (timed.scenario.unwrap(), timed.measured)
}

fn latency(measured: &Measurements) -> Distribution {
    measured.queries.latency.distribution().unwrap()
}

fn unmet(result: &ScenarioResult) -> Vec<&str> {
    result.conditions.iter().filter(|condition| !condition.met).map(|condition| condition.name.as_str()).collect()
}

/// Erlang's formula for the share of an M/D/1 queue's requests that wait no longer than `wait` service times.
fn erlang_share(load: f64, wait: f64) -> f64 {
    let term = |count: i32| {
        let arrivals = load * (f64::from(count) - wait);
        arrivals.powi(count) / (1..=count).map(f64::from).product::<f64>() * (-arrivals).exp()
    };
    (1.0 - load) * (0..=wait as i32).map(term).sum::<f64>()
}

#[test]
fn a_server_with_a_fixed_service_time_is_an_m_d_1_queue() {
    for load in [0.3, 0.5, 0.8] {
        let (result, measured) = play(&format!("scenario=server rate={} batch-count=300000", load * 100.0));
        let latency = latency(&measured);
        let wait = measured.queries.wait.distribution().unwrap();
        let pollaczek_khinchine_ms = 10.0 * load / (2.0 * (1.0 - load));
        assert!((wait.mean_ms / pollaczek_khinchine_ms - 1.0).abs() < 0.03, "at {load}: {}", wait.mean_ms);
        assert!((latency.mean_ms - wait.mean_ms - 10.0).abs() < 1e-6);
        for (latency_ms, share, error) in [(latency.p90_ms, 0.9, 0.005), (latency.p99_ms, 0.99, 0.002)] {
            let expected = erlang_share(load, latency_ms / 10.0 - 1.0);
            assert!((expected - share).abs() < error, "at {load}: {latency_ms} ms is the quantile {expected}");
        }
        let idle = wait.samples_ms.iter().filter(|&&wait| wait == 0.0).count() as f64 / wait.samples_ms.len() as f64;
        assert!((idle - (1.0 - load)).abs() < 0.02);
        assert_eq!((result.valid, result.capacity), (true, Some(100.0)));
    }
}

#[test]
fn the_seed_decides_the_arrivals() {
    let samples = |seed| latency(&play(&format!("scenario=server rate=70 duration=2 seed={seed}")).1).samples_ms;
    assert_eq!(samples(1), samples(1));
    assert_ne!(samples(1), samples(2));
}

#[test]
fn decoding_is_in_the_latency_only_with_load() {
    for (flags, expected_ms) in
        [("single-stream", 10.0), ("single-stream with-load=on", 13.0), ("server rate=1 with-load=on", 13.0)]
    {
        assert_eq!(latency(&play(&format!("scenario={flags}")).1).median_ms, expected_ms, "{flags}");
    }
}

#[test]
fn a_multi_stream_query_ends_with_its_last_batch() {
    for (batch_size, expected_ms) in [(1, 80.0), (3, 30.0), (8, 10.0)] {
        let (result, measured) = play(&format!("scenario=multi-stream batch-size={batch_size}"));
        assert_eq!((result.queries, measured.samples.images()), (662, 662 * 8));
        assert_eq!((latency(&measured).max_ms, result.latency_estimate_ms), (expected_ms, Some(expected_ms)));
    }
}

#[test]
fn streams_share_a_query_and_do_not_begin_the_next_before_it_ends() {
    // Every batch moves the one clock, so a batch of another query would lengthen this one.
    let (result, measured) = play("scenario=multi-stream batch-size=2 streams=3");
    assert_eq!((result.queries, latency(&measured).max_ms), (662, 40.0));
}

#[test]
fn a_run_goes_on_until_it_is_valid_unless_its_duration_is_given() {
    for (flags, queries, failed) in [
        ("single-stream", 200, &[][..]),
        ("single-stream duration=0.63", 63, &["early_stopping"]),
        ("single-stream duration=0.64", 64, &[]),
        ("single-stream duration=0 until-valid=true", 64, &[]),
        ("single-stream batch-count=5", 5, &["early_stopping"]),
        ("multi-stream duration=2", 25, &["early_stopping"]),
        ("offline duration=0", 1, &["images"]),
        ("offline duration=0 until-valid=true", 1, &[]),
        ("server rate=10", 662, &[]),
        ("server rate=10 latency-bound=100", 459, &[]),
        ("server rate=10 latency-bound=9", 459, &["latency_bound", "early_stopping"]),
        ("server rate=10 latency-bound=100 batch-count=458", 458, &["early_stopping"]),
        ("server rate=0.001 duration=5 seed=1", 1, &["early_stopping"]),
    ] {
        let (result, _) = play(&format!("scenario={flags}"));
        assert_eq!(
            (result.queries, &unmet(&result)[..], result.valid),
            (queries, failed, failed.is_empty()),
            "{flags}"
        );
    }
}

#[test]
fn a_server_makes_up_for_a_slow_request_with_more() {
    let source = ten_images();
    let mut batches = 0;
    let stall_once = |_: &Batch| {
        batches += 1;
        source.clock.advance(if batches == 100 { 150 } else { 0 });
    };
    let typed = "scenario=server rate=60 latency-bound=140";
    let result = play_on(&source, typed, &Monitor::default(), None, stall_once).scenario.unwrap();
    let slow = result.slow_queries.unwrap();
    assert!(slow > 0 && result.valid, "{result:?}");
    assert_eq!(result.queries, crate::measure::SERVER_RULE.queries_needed(slow));
}

#[test]
fn an_overload_ends_soon_and_says_so() {
    for (rate, duration, most_seconds) in
        [(1e9, 31_536_000, 1.1), (200.0, 600, 3.0), (103.0, 2, 3.0), (103.0, 3600, 200.0)]
    {
        let (result, measured) = play(&format!("scenario=server rate={rate} duration={duration}"));
        let detail = format!("{rate} requests a second cannot be held: about 100 can be served");
        assert_eq!(result.shortfall(), Some((Shortfall::Overloaded, &*detail)));
        assert!(measured.wall.as_secs_f64() < most_seconds, "{rate}: {:?}", measured.wall);
    }
    assert!(play("scenario=server rate=97 duration=3600").0.valid, "a long queue that empties again is no overload");
}

#[test]
fn an_overload_by_the_work_between_batches_is_found_too() {
    let source = ten_images();
    let typed = "scenario=server rate=80 duration=600";
    let timed = play_on(&source, typed, &Monitor::default(), None, |_| source.clock.advance(10));
    assert!(timed.scenario.unwrap().is_overloaded() && timed.measured.wall < Duration::from_secs(5));
}

#[test]
fn the_search_finds_the_rate_at_which_theory_puts_p99_on_the_bound() {
    let (result, measured) = play("scenario=server latency-bound=50 duration=600");
    let in_theory = (1..100).map(f64::from).rfind(|rate| erlang_share(rate / 100.0, 4.0) >= 0.99).unwrap();
    let found = result.highest_rate.unwrap();
    assert!((0.9..1.02).contains(&(found / in_theory)), "{found} for {in_theory}");
    assert!(result.valid && result.rate == Some(found) && latency(&measured).p99_ms <= 50.0);
    assert!(result.trials.iter().all(|trial| trial.valid == (trial.rate <= found)));
    assert!(result.trials.iter().any(|trial| !trial.valid && trial.rate <= found * 1.05));
}

#[test]
fn a_search_ends_only_at_a_rate_that_failed() {
    let (result, _) = play("scenario=server latency-bound=5000 duration=1");
    let found = result.highest_rate.unwrap();
    assert!(result.trials.iter().any(|trial| !trial.valid && trial.rate <= found * 1.06), "{:?}", result.trials);
}

#[test]
fn one_stall_does_not_cap_a_search() {
    let highest_rate = |stalled_batch| {
        let source = ten_images();
        let mut batches = 0;
        let stall = |_: &Batch| {
            batches += 1;
            source.clock.advance(if batches == stalled_batch { 900 } else { 0 });
        };
        let timed = play_on(&source, "scenario=server latency-bound=100", &Monitor::default(), None, stall);
        timed.scenario.unwrap().highest_rate.unwrap()
    };
    let undisturbed = highest_rate(0);
    assert!(undisturbed > 60.0);
    // The first is in the run that finds the capacity, and the second in the first trial.
    for stalled_batch in [10, 100] {
        assert!((highest_rate(stalled_batch) / undisturbed - 1.0).abs() < 0.06, "{stalled_batch}");
    }
}

#[test]
fn a_search_for_a_bound_that_no_batch_keeps_gives_up_at_once() {
    let (result, measured) = play("scenario=server latency-bound=9");
    assert_eq!((result.highest_rate, result.trials.len(), result.valid), (None, 1, false));
    assert_eq!(result.shortfall().unwrap().1, "no rate keeps p99 within 9 ms: one batch takes longer than that");
    assert!(measured.wall < Duration::from_secs(1));
}

#[test]
fn a_stop_ends_a_search_and_a_long_wait() {
    for typed in ["scenario=server latency-bound=50", "scenario=server rate=0.001 duration=1000000"] {
        let monitor = Monitor::default();
        let stop = |_: &Batch| monitor.stop.store(true, Ordering::Relaxed);
        let Timed { measured, scenario, .. } = play_on(&ten_images(), typed, &monitor, None, stop);
        let result = scenario.unwrap();
        assert!(measured.interrupted && measured.wall < Duration::from_secs(1) && !result.valid);
        assert!(result.trials.is_empty() && result.conditions.iter().all(|own| own.name != "rate_found"));
    }
}

#[test]
fn every_good_image_of_a_bounded_set_gets_its_own_answer() {
    let source = Bytes::new((0..3000).map(|image| (image % 7 != 0).then_some((image % 10) as u8)));
    let mut answered = BTreeSet::new();
    let check = |batch: &Batch| {
        for (&image, row) in batch.images.iter().zip(batch.output.bytes().chunks(10)) {
            assert!(image % 7 != 0 && row[image % 10] == 1);
            answered.insert(image);
        }
    };
    let timed = play_on(&source, "scenario=server rate=150 batch-size=4 duration=1", &Monitor::default(), None, check);
    assert_eq!((timed.scenario.unwrap().sample_set, answered.len()), (1024, 1024));
    assert!(answered.last() > Some(&2900) && timed.measured.skipped.keys().all(|image| image % 7 == 0));
    assert!(timed.measured.samples.images() < 200, "the images that no request drew are not timed");
}

#[test]
fn a_turn_is_heard_by_the_figure_of_its_scenario() {
    for (flags, expected_ms) in
        [("multi-stream batch-size=4", 20.0), ("offline batch-size=4", 2.5), ("server rate=1", 10.0)]
    {
        let source = ten_images();
        let mut referee = Referee { clock: &source.clock, turns: 2, heard: Vec::new() };
        play_on(&source, &format!("scenario={flags}"), &Monitor::default(), Some(&mut referee), |_| {});
        assert_eq!(referee.heard, [None, Some(expected_ms), Some(expected_ms)], "{flags}");
    }
}
