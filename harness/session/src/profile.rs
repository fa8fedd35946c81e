//! Per-layer times, against the machine's measured limits.

use std::time::{Duration, Instant};

use icbench_engine::{LayerTime, Limits, Operand, Stream};

use crate::Error;
use icbench_record::stats::{median, milliseconds};
use icbench_record::{Layer, Profile};

/// Profiling goes on for this long, within the bounds of [`RUNS`].
const TIME: Duration = Duration::from_millis(500);
const RUNS: std::ops::Range<usize> = 3..500;

/// The limits of several `units` that each have these.
pub fn scaled(mut limits: Limits, units: f64) -> Limits {
    limits.macs_per_second.values_mut().for_each(|rate| *rate *= units);
    limits.bytes_per_second *= units;
    limits
}

/// Profiles `stream` on the input it holds. `limits` are those of everything the stream may use.
pub fn measure(stream: &mut dyn Stream, limits: Option<&Limits>) -> Result<Profile, Error> {
    // The first run warms up whatever profiling needs, and does not count.
    let mut start = None;
    let mut finished = 0..;
    let mut runs = stream.profile_while(&mut || {
        let counted = finished.next().unwrap_or_default();
        let elapsed = start.get_or_insert_with(Instant::now).elapsed();
        counted < RUNS.start || (counted < RUNS.end && elapsed < TIME)
    })?;
    let kernels = runs.remove(0);
    let mut times = vec![Vec::new(); kernels.len()];
    for run in &runs {
        times.iter_mut().zip(run).for_each(|(times, layer)| times.push(milliseconds(layer.time)));
    }
    Ok(Profile {
        runs: runs.len(),
        peak_macs_per_second: main_operand(&kernels).and_then(|operand| peak(limits, operand)),
        peak_bytes_per_second: limits.map(|limits| limits.bytes_per_second),
        layers: kernels.into_iter().zip(&times).map(|(kernel, times)| layer(kernel, median(times), limits)).collect(),
    })
}

/// The type of most of the multiplications.
fn main_operand(kernels: &[LayerTime]) -> Option<Operand> {
    let macs =
        |operand| kernels.iter().filter(|kernel| kernel.operand == operand).map(|kernel| kernel.macs).sum::<u64>();
    kernels.iter().map(|kernel| kernel.operand).max_by_key(|&operand| macs(operand))
}

fn peak(limits: Option<&Limits>, operand: Operand) -> Option<f64> {
    limits?.macs_per_second.get(&operand).copied()
}

fn layer(kernel: LayerTime, median_ms: f64, limits: Option<&Limits>) -> Layer {
    let LayerTime { nodes, kernel, macs, operand, bytes, .. } = kernel;
    let share =
        |amount: u64, peak: f64| Some(amount as f64 / (median_ms / 1e3) / peak).filter(|share| share.is_finite());
    let peak = peak(limits, operand);
    Layer {
        nodes,
        kernel,
        median_ms,
        macs,
        operand: peak.filter(|_| macs > 0).map(|_| operand.to_string()),
        bytes,
        fma_share: peak.and_then(|peak| share(macs, peak)),
        memory_share: limits.and_then(|limits| share(bytes, limits.bytes_per_second)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(operand: Operand, macs: u64) -> LayerTime {
        LayerTime { macs, operand, bytes: 500, ..LayerTime::default() }
    }

    fn limits() -> Limits {
        Limits { macs_per_second: [(Operand::F32, 1e9), (Operand::Int8, 4e9)].into(), bytes_per_second: 1e6 }
    }

    #[test]
    fn shares_are_rates_over_the_limits_and_absent_for_an_instant_layer() {
        let timed = layer(kernel(Operand::F32, 1_000_000), 2.0, Some(&limits()));
        assert_eq!((timed.fma_share, timed.memory_share), (Some(0.5), Some(0.25)));
        assert_eq!(layer(kernel(Operand::F32, 1_000_000), 0.0, Some(&limits())).fma_share, None);
    }

    #[test]
    fn the_limit_follows_the_operand_type() {
        let share = |operand| layer(kernel(operand, 1_000_000), 2.0, Some(&limits())).fma_share;
        assert_eq!(share(Operand::Int8), Some(0.125));
        assert_eq!(share(Operand::Bf16), None);
        let kernels = [kernel(Operand::Int8, 2), kernel(Operand::F32, 3), kernel(Operand::Int8, 2)];
        assert_eq!(main_operand(&kernels), Some(Operand::Int8));
    }
}
