//! The queue of a server with several streams, which take turns here on one thread and one fake clock.

use super::*;
use crate::Monitor;
use crate::measure::tests::Bytes;

const SERVICE: Duration = Duration::from_millis(10);

/// Gives each batch to the stream that comes free first. Returns the queries, and each batch's start and size.
fn serve(pattern: Pattern, streams: usize, batch_size: usize, requests: usize) -> (Queries, Vec<(Duration, usize)>) {
    let source = Bytes::new([Some(1)]);
    let set = SampleSet::load(&source, 1, false, &Monitor::default()).unwrap();
    let traffic = Traffic {
        pattern,
        seed: 0,
        bound: None,
        duration: Duration::ZERO,
        least_queries: requests,
        most_queries: 0,
        ends_when_lost: false,
        batch_count: None,
    };
    let clock = &*source.clock;
    clock.set(Duration::ZERO);
    let queries = Mutex::default();
    let stop = AtomicBool::new(false);
    let mut issuer =
        Issuer::new(traffic, Server { clock, set: &set, batch_size, streams, queries: &queries, stop: &stop });
    let mut free_at = vec![Duration::ZERO; streams];
    let mut batches = Vec::new();
    loop {
        let stream = (0..streams).min_by_key(|&stream| free_at[stream]).unwrap();
        clock.wait_until(free_at[stream]);
        let Some(Job { images, askers }) = issuer.next() else { break };
        let sample = Sample {
            stream,
            images: images.len(),
            cold: false,
            predict_start: clock.now(),
            load: Duration::ZERO,
            prefetch: None,
            predict: SERVICE,
            device: None,
        };
        askers.answer(&sample, None, &queries);
        free_at[stream] = clock.now() + SERVICE;
        batches.push((clock.now(), images.len()));
    }
    (queries.into_inner().unwrap(), batches)
}

/// Crommelin's series for the mean wait in an M/D/c queue, in service times. `offered` is the arrivals in one of those.
fn crommelin_wait(offered: f64, streams: usize) -> f64 {
    let mean_excess = |periods: usize| {
        let mean = offered * periods as f64;
        let mut chance = (-mean).exp();
        let mut excess = 0.0;
        for arrivals in 1..4 * (periods * streams + 10) {
            chance *= mean / arrivals as f64;
            excess += chance * arrivals.saturating_sub(periods * streams) as f64;
        }
        excess
    };
    (1..200).map(|periods| mean_excess(periods) / periods as f64).sum::<f64>() / offered
}

#[test]
fn several_streams_wait_as_in_an_m_d_c_queue() {
    assert!((crommelin_wait(0.5, 1) - 0.5).abs() < 1e-9, "with one stream it is Pollaczek and Khinchine's");
    for (streams, rate) in [(2, 140.0), (4, 280.0)] {
        let (queries, _) = serve(Pattern::Poisson { rate, batch_delay: Duration::ZERO }, streams, 1, 200_000);
        let expected_ms = 10.0 * crommelin_wait(rate / 100.0, streams);
        let wait_ms = queries.wait.distribution().unwrap().mean_ms;
        assert!((wait_ms / expected_ms - 1.0).abs() < 0.04, "{streams} streams: {wait_ms} ms for {expected_ms}");
        assert!(!queries.fell_behind);
    }
}

#[test]
fn a_batch_that_never_fills_leaves_after_the_delay_with_all_who_came() {
    let pattern = Pattern::Poisson { rate: 100.0, batch_delay: Duration::from_millis(30) };
    let (queries, batches) = serve(pattern, 1, 64, 40_000);
    let wait = queries.wait.distribution().unwrap();
    // The first of a batch waits for the whole delay. Three more come on average, and wait for half of it.
    assert_eq!(wait.max_ms, 30.0);
    assert!((40_000.0 / batches.len() as f64 - 4.0).abs() < 0.06);
    assert!((wait.mean_ms - (30.0 + 3.0 * 15.0) / 4.0).abs() < 0.2, "{}", wait.mean_ms);
}

#[test]
fn a_full_batch_leaves_at_once() {
    let pattern = Pattern::Poisson { rate: 10.0, batch_delay: Duration::from_secs(60) };
    let (queries, batches) = serve(pattern, 2, 4, 20_000);
    assert!(batches.iter().all(|&(_, images)| images == 4));
    // The four wait for three, two, one and no further arrivals.
    let wait = queries.wait.distribution().unwrap();
    assert!((wait.mean_ms / 150.0 - 1.0).abs() < 0.03 && wait.min_ms == 0.0, "{}", wait.mean_ms);
}

#[test]
fn without_a_delay_those_who_wait_share_a_batch_and_nobody_waits_for_more() {
    let (queries, batches) = serve(Pattern::Poisson { rate: 300.0, batch_delay: Duration::ZERO }, 1, 64, 10_000);
    assert!(queries.wait.distribution().unwrap().max_ms <= 10.0);
    assert!(batches.len() < 3500 && !queries.fell_behind);
}
