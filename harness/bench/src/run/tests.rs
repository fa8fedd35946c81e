//! Whole runs on a back end that is wrong on purpose.

use std::sync::Arc;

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
}

/// The reference back end's model or stream, with a fault.
struct Faulty<T>(Fault, T);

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
        Ok(Arc::new(Faulty(*self, Reference.prepare(source, options, tuner)?)))
    }
}

impl Prepared for Faulty<Arc<dyn Prepared>> {
    fn signature(&self) -> &Signature {
        self.1.signature()
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        let zeros = vec![0; self.signature().outputs[0].ty.bytes()];
        Ok(Box::new(FaultyStream { fault: self.0, inner: self.1.clone().stream()?, zeros, has_run: false }))
    }
}

struct FaultyStream {
    fault: Fault,
    inner: Box<dyn Stream>,
    zeros: Vec<u8>,
    has_run: bool,
}

impl Stream for FaultyStream {
    fn input_mut(&mut self, index: usize) -> Result<&mut [u8], EngineError> {
        self.inner.input_mut(index)
    }

    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        let has_run = std::mem::replace(&mut self.has_run, true);
        if has_run && self.fault == Fault::Stale { Ok(None) } else { self.inner.run() }
    }

    fn output(&self, index: usize) -> &[u8] {
        if self.fault == Fault::LostOutput { &self.zeros } else { self.inner.output(index) }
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
    run_as("cpu", fault)
}

/// The run is planned and checked as it is for `backend`.
fn run_as(backend: &str, fault: Fault) -> Record {
    let mut settings = Settings::default();
    settings.set("backend", backend).unwrap();
    for (name, value) in [("multiplier", "0.25"), ("resolution", "32"), ("batch-size", "2"), ("batch-count", "1")] {
        settings.set(name, value).unwrap();
    }
    settings.set("tuning", "none").unwrap();
    Run::new(&settings, &Monitor::default(), &Instant::now()).benchmark(&fault).unwrap().record
}

#[test]
fn right_answers_pass_with_their_error_recorded() {
    for (fault, errors) in [(Fault::None, 0.0..1e-6), (Fault::Logit(2e-5), 1e-5..1e-4)] {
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
fn another_runtime_is_checked_by_its_scores_alone() {
    let verdicts =
        [Fault::None, Fault::LostOutput, Fault::Stale].map(|fault| run_as("litert", fault).verification.status);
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
