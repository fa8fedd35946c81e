//! From the loop's samples to the result's times, and the doubts that they raise.

use std::time::Duration;

use crate::host::Contention;
use crate::measure::{Measurements, Time};
use icbench_record::stats::{median, milliseconds};
use icbench_record::{Timing, Warning};

/// Fewer samples than this say little about the median.
const ENOUGH_SAMPLES: usize = 10;
/// Drift is judged only on this many samples or more.
const DRIFT_SAMPLES: usize = 30;
/// The change in the median, from the first third of the samples to the last, that counts as drift.
const DRIFT: f64 = 0.1;
/// The share of the machine that other processes may use before it counts as busy.
const BUSY: f64 = 0.2;
/// The share of the loop's time that throttling may take unremarked.
const THROTTLED: f64 = 0.01;

/// What happened before the loop, in this order. No time is in two parts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Prelude {
    pub setup: Duration,
    pub tuning: Duration,
    pub first_predict: Duration,
    pub warm_up: Duration,
}

/// Summarises the warm batches that count, or the cold ones if there is nothing else.
pub fn summarize(prelude: Prelude, measured: &Measurements, streams: usize) -> Timing {
    let samples = &measured.samples;
    let predict = samples.distribution(Time::Predict);
    let rate = |images: f64, time_ms: f64| (images > 0.0 && time_ms > 0.0).then(|| images / (time_ms / 1e3));
    let wall_rate = rate(samples.images() as f64, milliseconds(measured.wall));
    let predict_rate =
        predict.as_ref().and_then(|predict| rate(predict.count as f64 * samples.images_per_batch(), predict.total_ms));
    Timing {
        setup_ms: milliseconds(prelude.setup),
        tuning_ms: milliseconds(prelude.tuning),
        first_predict_ms: milliseconds(prelude.first_predict),
        warmup_ms: milliseconds(prelude.warm_up),
        loop_ms: milliseconds(measured.wall),
        images_per_second: if streams == 1 { predict_rate } else { wall_rate },
        wall_images_per_second: wall_rate,
        load: samples.distribution(Time::Load),
        predict,
        device: samples.distribution(Time::Device),
        upload: samples.distribution(Time::Upload),
        compute: samples.distribution(Time::Compute),
        readback: samples.distribution(Time::Readback),
        latency: measured.queries.latency.distribution(),
        queue: measured.queries.wait.distribution(),
    }
}

/// Reasons not to trust these times.
pub fn doubts(timing: &Timing, contention: Contention) -> Vec<Warning> {
    let samples = timing.predict.as_ref().map_or(&[][..], |predict| &predict.samples_ms);
    let few = (samples.len() < ENOUGH_SAMPLES).then(|| {
        let message = format!("too few batches were timed ({}): raise --duration or --batch-count", samples.len());
        Warning::new("few_samples", message)
    });
    let throttled = contention.throttled.map(milliseconds).filter(|&time| time > timing.loop_ms * THROTTLED);
    let throttled = throttled.map(|time| {
        Warning::new("throttled", format!("the CPU quota held this run back for {time:.0} ms: try fewer --threads"))
    });
    let busy = contention.others.filter(|&share| share > BUSY).map(|share| {
        Warning::new("busy_machine", format!("other processes used {:.0}% of the machine's CPU time", share * 100.0))
    });
    [few, drift(samples), throttled, busy].into_iter().flatten().collect()
}

fn drift(samples: &[f64]) -> Option<Warning> {
    if samples.len() < DRIFT_SAMPLES {
        return None;
    }
    let third = samples.len() / 3;
    let (early, late) = (median(&samples[..third]), median(&samples[samples.len() - third..]));
    ((late - early).abs() > DRIFT * early).then(|| {
        Warning::new("drift", format!("the median went from {early:.3} ms early in the run to {late:.3} ms late in it"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use icbench_record::stats::Distribution;

    fn codes(predict_ms: impl IntoIterator<Item = u64>, contention: Contention) -> Vec<String> {
        let mut timing = summarize(Prelude::default(), &Measurements::new(1), 1);
        timing.predict = Distribution::of(predict_ms.into_iter().map(Duration::from_millis));
        timing.loop_ms = 1000.0;
        doubts(&timing, contention).into_iter().map(|warning| warning.code).collect()
    }

    #[test]
    fn steady_times_with_an_outlier_raise_no_doubt() {
        let calm = Contention { throttled: Some(Duration::ZERO), others: Some(0.02) };
        assert_eq!(codes((0..60).map(|index| if index == 55 { 500 } else { 10 }), calm), [""; 0]);
    }

    #[test]
    fn each_doubt_has_its_warning() {
        assert_eq!(codes([10; 3], Contention::default()), ["few_samples"]);
        assert_eq!(codes(100..160, Contention::default()), ["drift"]);
        let contended = Contention { throttled: Some(Duration::from_millis(200)), others: Some(0.5) };
        assert_eq!(codes([10; 20], contended), ["throttled", "busy_machine"]);
    }
}
