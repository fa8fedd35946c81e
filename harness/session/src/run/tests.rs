//! Whole runs on a back end that is wrong on purpose.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use icbench_engine::{
    DeviceInfo, DeviceTimes, EngineError, LayerTime, ModelSource, Options, Prepared, Reference, Signature, Stream,
    Tuner,
};
use icbench_graph::{Graph, Node, Tensor};

use super::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// The last logit of the batch is off by this share of the largest.
    Logit(f32),
    /// The logits are right, but the scores that are read back are zeros.
    LostOutput,
    /// Only the first call computes anything.
    Stale,
    /// On this stream, the scores in this slot are those of the slot before.
    Slot {
        stream: usize,
        slot: usize,
    },
    /// From this call on, the last score of the batch is not a number.
    NanFrom(usize),
}

/// The reference back end's model, with a fault.
struct Faulty {
    fault: Fault,
    inner: Arc<dyn Prepared>,
    streams: AtomicUsize,
}

impl Backend for Fault {
    fn device(&self) -> DeviceInfo {
        Reference.device()
    }

    fn supports(&self, _: &Graph, _: &Node) -> Result<(), String> {
        Ok(())
    }

    fn prepare(
        &self,
        source: ModelSource<'_>,
        options: &Options,
        tuner: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError> {
        Ok(Arc::new(Faulty { fault: *self, inner: Reference.prepare(source, options, tuner)?, streams: 0.into() }))
    }
}

impl Prepared for Faulty {
    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        let scores = Tensor::zeros(self.signature().outputs[0].ty.clone());
        let number = self.streams.fetch_add(1, Ordering::Relaxed);
        Ok(Box::new(FaultyStream { fault: self.fault, inner: self.inner.clone().stream()?, number, scores, calls: 0 }))
    }
}

struct FaultyStream {
    fault: Fault,
    inner: Box<dyn Stream>,
    number: usize,
    scores: Tensor,
    calls: usize,
}

impl Stream for FaultyStream {
    fn input_mut(&mut self, index: usize) -> Result<&mut [u8], EngineError> {
        self.inner.input_mut(index)
    }

    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        self.calls += 1;
        if self.calls == 1 || self.fault != Fault::Stale {
            self.inner.run()?;
        }
        self.scores.bytes_mut().copy_from_slice(self.inner.output(0));
        let row = self.scores.shape()[1];
        let scores = self.scores.values_mut::<f32>().unwrap();
        match self.fault {
            Fault::LostOutput => scores.fill(0.0),
            Fault::Slot { stream, slot } if stream == self.number => {
                scores.copy_within((slot - 1) * row..slot * row, slot * row)
            }
            Fault::NanFrom(call) if self.calls >= call => *scores.last_mut().unwrap() = f32::NAN,
            _ => {}
        }
        Ok(None)
    }

    fn output(&self, _: usize) -> &[u8] {
        self.scores.bytes()
    }

    fn probe(&mut self, index: usize) -> Result<Tensor, EngineError> {
        let logits = self.inner.probe(index)?;
        let Fault::Logit(share) = self.fault else { return Ok(logits) };
        let mut values = logits.values::<f32>().unwrap().to_vec();
        let largest = values.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
        *values.last_mut().unwrap() += share * largest;
        Ok(Tensor::new(logits.shape(), values))
    }

    fn profile(&mut self) -> Result<Vec<LayerTime>, EngineError> {
        self.inner.profile()
    }
}

fn run_with(fault: Fault) -> Record {
    run_as(&[], fault)
}

/// The run is planned and checked as it is with these `flags`.
fn run_as(flags: &[(&str, &str)], fault: Fault) -> Record {
    let mut settings = Settings::default();
    for (name, value) in [("multiplier", "0.25"), ("resolution", "32"), ("batch-size", "2"), ("batch-count", "1")] {
        settings.set(name, value).unwrap();
    }
    for (name, value) in [("backend", "cpu"), ("tuning", "none")].iter().chain(flags) {
        settings.set(name, value).unwrap();
    }
    Run::new(&settings, &Monitor::default(), &Instant::now()).benchmark(&fault, None).unwrap().record
}

#[test]
fn right_answers_pass_with_their_error_recorded() {
    for (fault, errors) in [(Fault::None, 0.0..1e-5), (Fault::Logit(2e-5), 1e-5..1e-4)] {
        let Record { status, verification, .. } = run_with(fault);
        assert_eq!((status, verification.status, verification.images), (Status::Complete, Verdict::Passed, 4));
        assert!(errors.contains(&verification.max_error.unwrap()), "{fault:?}: {verification:?}");
    }
}

#[test]
fn every_kind_of_wrong_answer_marks_the_result() {
    for fault in [Fault::Logit(2e-4), Fault::Logit(f32::NAN), Fault::LostOutput, Fault::Stale] {
        let record = run_with(fault);
        assert_eq!((record.status, record.verification.status), (Status::Failed, Verdict::Failed), "{fault:?}");
        assert!(record.error.unwrap().starts_with("wrong answers"));
    }
}

#[test]
fn a_fault_in_any_slot_of_any_stream_is_found_and_named() {
    for (stream, slot) in [(0, 4), (0, 10), (1, 1), (1, 10)] {
        let record = run_as(&[("batch-size", "11"), ("streams", "2")], Fault::Slot { stream, slot });
        assert_eq!(record.status, Status::Failed);
        assert!(record.error.unwrap().ends_with(&format!("(stream {stream}, slot {slot})")));
    }
}

#[test]
fn scores_that_stop_being_finite_after_the_comparison_fail_the_run() {
    // Loading the images takes two calls, and comparing them two more.
    let record = run_with(Fault::NanFrom(5));
    assert_eq!((record.status, record.verification.status), (Status::Failed, Verdict::Failed));
    let second = &record.predictions[1].image;
    assert!(record.error.unwrap().ends_with(&format!("not finite numbers, first for {second}")));
}

#[test]
fn another_runtime_is_checked_by_its_scores_alone() {
    let verdicts = [Fault::None, Fault::LostOutput, Fault::Stale]
        .map(|fault| run_as(&[("backend", "litert")], fault).verification.status);
    assert_eq!(verdicts, [Verdict::Passed, Verdict::Failed, Verdict::Failed]);
}

#[test]
fn a_failed_result_goes_beside_an_earlier_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("result.json");
    fs::write(&path, "earlier").unwrap();
    let saved = Destination::open(Some(&path)).unwrap().save(&run_with(Fault::LostOutput)).unwrap();
    assert_eq!(saved, Some(folder.path().join("result.failed.json")));
    assert_eq!(fs::read_to_string(path).unwrap(), "earlier");
}

#[test]
fn every_scenario_checks_its_answers() {
    let scenarios: [&[(&str, &str)]; 4] = [
        &[("scenario", "single-stream"), ("batch-size", "1")],
        &[("scenario", "multi-stream"), ("streams", "2")],
        &[("scenario", "offline")],
        &[("scenario", "server"), ("rate", "50"), ("with-load", "true")],
    ];
    for flags in scenarios {
        for (fault, is_right) in [(Fault::None, true), (Fault::Stale, false)] {
            let record = run_as(flags, fault);
            let complete = record.scenario.unwrap().conditions.pop().unwrap();
            assert_eq!((record.status == Status::Complete, complete.met), (is_right, is_right), "{flags:?}");
        }
    }
    // Checking takes eight calls, so only the loop can see this.
    let record = run_as(scenarios[0], Fault::NanFrom(9));
    assert_eq!((record.status, record.scenario.unwrap().valid), (Status::Failed, false));
}
