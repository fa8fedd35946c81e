//! The loop, on a model and a source whose times and answers are known.

use icbench_dataset::Classes;
use icbench_engine::{EngineError, LayerTime, Port, Signature};
use icbench_graph::{DType, Tensor, TensorType};

use super::*;
use crate::scoring::{Answers, Readout, accuracy};
use crate::settings::values::ClassChoice;
use crate::timing::{Prelude, summarize};
use icbench_record::Timing;

const ONE_PASS: Length = Length::Passes(Duration::ZERO);
const LOAD_MS: u64 = 3;

/// An image is one byte, and the output peaks at that index. A stream takes 1000 ms at first, then 10.
struct Echo {
    signature: Signature,
    clock: Arc<FakeClock>,
}

struct EchoStream {
    model: Arc<Echo>,
    input: Vec<u8>,
    output: Vec<u8>,
    runs: usize,
}

impl Prepared for Echo {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        let input = vec![0; self.signature.inputs[0].ty.count()];
        Ok(Box::new(EchoStream { model: self, input, output: Vec::new(), runs: 0 }))
    }
}

impl Stream for EchoStream {
    fn input_mut(&mut self, _: usize) -> Result<&mut [u8], EngineError> {
        Ok(&mut self.input)
    }

    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        self.model.clock.advance(if self.runs == 0 { 1000 } else { 10 });
        self.runs += 1;
        let width = self.model.signature.outputs[0].ty.shape[1];
        let row = |&peak: &u8| (0..width).map(move |index| u8::from(index == usize::from(peak)));
        self.output = self.input.iter().flat_map(row).collect();
        Ok(None)
    }

    fn output(&self, _: usize) -> &[u8] {
        &self.output
    }

    fn probe(&mut self, _: usize) -> Result<Tensor, EngineError> {
        Err(EngineError::Unsupported("no probes".into()))
    }

    fn profile(&mut self) -> Result<Vec<LayerTime>, EngineError> {
        Ok(Vec::new())
    }
}

/// Images that are one byte each, or bad.
pub struct Bytes {
    images: Vec<Option<u8>>,
    pub clock: Arc<FakeClock>,
}

impl Bytes {
    pub fn new(images: impl IntoIterator<Item = Option<u8>>) -> Self {
        Self { images: images.into_iter().collect(), clock: Arc::default() }
    }

    pub fn session(&self, batch_size: usize, outputs: usize, streams: usize) -> Session<'_> {
        let ports = |width| vec![Port { name: "x".into(), ty: TensorType::new([batch_size, width], DType::U8) }];
        let signature = Signature { inputs: ports(1), outputs: ports(outputs), probes: Vec::new() };
        Session::new(Arc::new(Echo { signature, clock: self.clock.clone() }), self, &*self.clock, streams).unwrap()
    }

    /// Warms up and measures, scoring every image against `label`. Gives the hits and the images scored.
    fn score(&self, shape: [usize; 3], label: usize, length: Length) -> ((usize, usize), Timing) {
        let [batch_size, outputs, streams] = shape;
        let mut session = self.session(batch_size, outputs, streams);
        session.warm_up().unwrap();
        let readout = Readout::new(outputs, false, &Classes::for_outputs(outputs), ClassChoice::All, []);
        let mut answers = Answers::new(self.images.len(), &readout);
        let observe = |batch: &Batch| {
            answers.add(batch);
            Ok(())
        };
        let measured = session.measure(length, &AtomicBool::new(false), observe).unwrap();
        let accuracy =
            accuracy(&answers.into_predictions(iter::repeat(("image", Some(label)))), &Classes::for_outputs(outputs))
                .unwrap();
        let hits = (accuracy.top1 * accuracy.images as f64).round() as usize;
        ((hits, accuracy.images), summarize(Prelude::default(), &measured, streams))
    }
}

impl BatchSource for Bytes {
    fn image_count(&self) -> usize {
        self.images.len()
    }

    fn fill(&self, images: &[usize], input: &mut [u8]) -> Result<Vec<(usize, String)>, Error> {
        self.clock.advance(LOAD_MS);
        images.iter().zip(input).for_each(|(&image, slot)| *slot = self.images[image].unwrap_or(0));
        Ok(images.iter().filter(|&&image| self.images[image].is_none()).map(|&image| (image, "bad".into())).collect())
    }
}

fn measure(session: &mut Session<'_>, length: Length) -> Result<Measurements, Error> {
    session.measure(length, &AtomicBool::new(false), |_| Ok(()))
}

/// Ten images, of which only the last two are of class 7.
fn two_of_ten() -> Bytes {
    Bytes::new((0..10).map(|image| Some(if image < 8 { 1 } else { 7 })))
}

#[test]
fn the_first_inference_is_in_no_predict_sample() {
    let source = two_of_ten();
    let mut session = source.session(1, 10, 1);
    let mut first = Duration::ZERO;
    let note = |batch: &Batch, _: &mut dyn Stream| {
        first = batch.sample.predict;
        Ok(())
    };
    session.rehearse(1, note).unwrap();
    assert_eq!((first, session.warm_up().unwrap()), (Duration::from_secs(1), WARM_UP_TIME));
    let timing = summarize(Prelude::default(), &measure(&mut session, Length::Batches(3)).unwrap(), 1);
    assert_eq!(timing.predict.unwrap().samples_ms, [10.0; 3]);
    assert_eq!((timing.load.unwrap().samples_ms, timing.loop_ms), (vec![3.0; 3], 39.0));
}

#[test]
fn without_a_warm_up_the_first_sample_is_labelled_cold_and_kept_out_of_the_mean() {
    let source = two_of_ten();
    let measured = measure(&mut source.session(1, 10, 1), Length::Batches(4)).unwrap();
    assert_eq!(
        measured.samples.kept().iter().map(|sample| sample.cold).collect::<Vec<_>>(),
        [true, false, false, false]
    );
    assert_eq!(summarize(Prelude::default(), &measured, 1).predict.unwrap().mean_ms, 10.0);
}

#[test]
fn each_image_counts_once_whatever_the_batch_size_streams_and_length() {
    for batch_size in [1, 4, 16] {
        for streams in [1, 3] {
            for length in [ONE_PASS, Length::Passes(Duration::from_secs(1)), Length::Batches(25)] {
                let (score, _) = two_of_ten().score([batch_size, 10, streams], 7, length);
                assert_eq!(score, (2, 10), "batch {batch_size}, {streams} streams, {length:?}");
            }
        }
    }
}

#[test]
fn a_short_last_batch_is_in_neither_the_percentiles_nor_the_throughput() {
    let (_, timing) = two_of_ten().score([4, 10, 1], 7, ONE_PASS);
    assert_eq!((timing.predict.unwrap().count, timing.images_per_second), (2, Some(400.0)));
}

#[test]
fn several_streams_count_real_images_over_wall_time() {
    let (_, timing) = two_of_ten().score([4, 10, 2], 7, ONE_PASS);
    assert_eq!((timing.loop_ms, timing.images_per_second), (39.0, Some(10.0 / 0.039)));
}

#[test]
fn outputs_with_and_without_background_name_the_same_class() {
    assert_eq!(Bytes::new([Some(66)]).score([1, 1001, 1], 65, ONE_PASS).0, (1, 1));
    assert_eq!(Bytes::new([Some(65)]).score([1, 1000, 1], 65, ONE_PASS).0, (1, 1));
    assert_eq!(Bytes::new([Some(65)]).score([1, 1001, 1], 65, ONE_PASS).0, (0, 1));
}

#[test]
fn bad_images_give_their_places_to_good_ones() {
    let source = Bytes::new((0..10).map(|image| (image != 2 && image != 9).then_some(7)));
    for (batch_size, full_batches) in [(1, 8), (4, 2), (9, 1), (16, 1)] {
        let (score, timing) = source.score([batch_size, 10, 1], 7, ONE_PASS);
        assert_eq!((score, timing.load.unwrap().samples_ms), ((8, 8), vec![3.0; full_batches]), "batch {batch_size}");
    }
    let measured = measure(&mut source.session(4, 10, 1), Length::Batches(5)).unwrap();
    assert_eq!((measured.samples.count(), measured.skipped.into_keys().collect()), (5, vec![2, 9]));
}

#[test]
fn a_dataset_of_only_bad_images_is_an_error() {
    let error = measure(&mut Bytes::new([None; 3]).session(2, 10, 1), Length::Batches(5)).unwrap_err();
    assert!(error.to_string().contains("none of the images"), "{error}");
}

#[test]
fn prefetching_gives_each_image_its_own_answer_and_skips_the_same_ones() {
    let source = Bytes::new((0..10).map(|image| (image != 2 && image != 9).then_some(image)));
    for [batch_size, streams] in [[1, 1], [4, 1], [3, 2], [16, 1]] {
        for length in [ONE_PASS, Length::Batches(25)] {
            let mut answers = BTreeMap::new();
            let observe = |batch: &Batch| {
                let peak = |row: &[u8]| row.iter().position(|&score| score == 1).unwrap();
                answers.extend(batch.images.iter().copied().zip(batch.output.bytes().chunks(10).map(peak)));
                Ok(())
            };
            let mut session = source.session(batch_size, 10, streams).with_prefetch(true);
            let measured = session.measure(length, &AtomicBool::new(false), observe).unwrap();
            assert_eq!(answers, [0, 1, 3, 4, 5, 6, 7, 8].map(|image| (image, image)).into());
            assert_eq!(measured.skipped.into_keys().collect::<Vec<_>>(), [2, 9]);
            assert!(length == ONE_PASS || measured.samples.count() == 25);
        }
    }
    let error = measure(&mut Bytes::new([None; 3]).session(2, 10, 1).with_prefetch(true), ONE_PASS).unwrap_err();
    assert!(error.to_string().contains("none of the images"), "{error}");
}

#[test]
fn prefetching_loads_while_the_stream_is_busy_but_not_far_ahead() {
    let (source, stop) = (two_of_ten(), AtomicBool::new(false));
    let loads = || (source.clock.now().as_millis() as u64 - 1000) / LOAD_MS;
    let hold_the_first_batch = |_: &Batch| {
        (0..10_000).take_while(|_| loads() < 3).for_each(|_| thread::sleep(Duration::from_millis(1)));
        assert_eq!(loads(), 3);
        stop.store(true, Ordering::Relaxed);
        Ok(())
    };
    let mut session = source.session(1, 10, 1).with_prefetch(true);
    let measured = session.measure(Length::Batches(usize::MAX), &stop, hold_the_first_batch).unwrap();
    assert_eq!((measured.samples.count(), measured.interrupted), (1, true));
    assert!(loads() <= 4);
}

#[test]
fn stopping_keeps_what_was_measured() {
    let (source, stop) = (two_of_ten(), AtomicBool::new(false));
    let stop_at_third = |batch: &Batch| {
        stop.store(batch.images == [2], Ordering::Relaxed);
        Ok(())
    };
    let measured = source.session(1, 10, 1).measure(ONE_PASS, &stop, stop_at_third).unwrap();
    assert_eq!((measured.samples.count(), measured.interrupted), (3, true));
}

/// Gives so many turns of 40 ms, with a second's wait before each, and keeps what it hears.
pub struct Referee<'a> {
    pub clock: &'a FakeClock,
    pub turns: usize,
    pub heard: Vec<Option<f64>>,
}

impl Turns for Referee<'_> {
    fn next(&mut self, median_ms: Option<f64>) -> Option<Duration> {
        self.heard.push(median_ms);
        self.clock.advance(1000);
        (self.heard.len() <= self.turns).then_some(Duration::from_millis(40))
    }
}

#[test]
fn neither_the_wait_for_a_turn_nor_its_warm_up_is_timed() {
    let source = two_of_ten();
    let mut referee = Referee { clock: &source.clock, turns: 2, heard: Vec::new() };
    let measured = source.session(1, 10, 1).measure_in_turns(&mut referee, None, |_| Ok(())).unwrap();
    assert_eq!(referee.heard, [None, Some(10.0), Some(10.0)]);
    let timing = summarize(Prelude::default(), &measured, 1);
    assert_eq!((timing.predict.unwrap().samples_ms, timing.loop_ms), (vec![10.0; 8], 104.0));
}
