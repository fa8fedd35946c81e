//! Per-layer times, against the machine's measured limits.

use std::time::{Duration, Instant};

use icbench_engine::{LayerTime, Limits, Stream};

use crate::Error;
use icbench_record::stats::{median, milliseconds};
use icbench_record::{Layer, Profile};

/// Profiling goes on for this long, within the bounds of [`RUNS`].
const TIME: Duration = Duration::from_millis(500);
const RUNS: std::ops::Range<usize> = 3..500;

/// Profiles `stream` on the input it holds. `limits` are those of everything the stream may use.
pub fn measure(stream: &mut dyn Stream, limits: Option<Limits>) -> Result<Profile, Error> {
    let kernels = stream.profile()?;
    let mut times = vec![Vec::new(); kernels.len()];
    let (start, mut runs) = (Instant::now(), 0);
    while runs < RUNS.start || (runs < RUNS.end && start.elapsed() < TIME) {
        times.iter_mut().zip(stream.profile()?).for_each(|(times, layer)| times.push(milliseconds(layer.time)));
        runs += 1;
    }
    Ok(Profile {
        runs,
        peak_macs_per_second: limits.map(|limits| limits.macs_per_second),
        peak_bytes_per_second: limits.map(|limits| limits.bytes_per_second),
        layers: kernels.into_iter().zip(&times).map(|(kernel, times)| layer(kernel, median(times), limits)).collect(),
    })
}

fn layer(LayerTime { nodes, kernel, macs, bytes, .. }: LayerTime, median_ms: f64, limits: Option<Limits>) -> Layer {
    let share =
        |amount: u64, peak: f64| Some(amount as f64 / (median_ms / 1e3) / peak).filter(|share| share.is_finite());
    Layer {
        nodes,
        kernel,
        median_ms,
        macs,
        bytes,
        fma_share: limits.and_then(|limits| share(macs, limits.macs_per_second)),
        memory_share: limits.and_then(|limits| share(bytes, limits.bytes_per_second)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_rates_over_the_limits_and_absent_for_an_instant_layer() {
        let kernel = LayerTime { nodes: vec![], kernel: "k".into(), time: Duration::ZERO, macs: 1_000_000, bytes: 500 };
        let limits = Some(Limits { macs_per_second: 1e9, bytes_per_second: 1e6 });
        let timed = layer(kernel.clone(), 2.0, limits);
        assert_eq!((timed.fma_share, timed.memory_share), (Some(0.5), Some(0.25)));
        assert_eq!(layer(kernel, 0.0, limits).fma_share, None);
    }
}
