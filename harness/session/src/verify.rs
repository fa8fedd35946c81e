//! Checks a back end's answers: against the reference in every slot of every stream, and for finite values in the loop.

mod agreement;
mod baseline;
mod compare;
mod narrowing;
mod ranges;
mod rounding;
mod slots;
mod tensors;
#[cfg(test)]
mod tests;
pub mod widening;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use icbench_engine::{EngineError, Precision, Stream};
use icbench_graph::Tensor;

pub use self::agreement::low_agreement;
pub use self::baseline::Baseline;
use self::baseline::Expected;
use self::compare::{Answer, Tally};
use self::narrowing::Narrowing;
use self::rounding::Rounded;
pub use self::rounding::with_rounding_probes;
use self::tensors::{aligned, rows};
use crate::Error;
use crate::measure::{Batch, Session};
use crate::plan::Plan;
use icbench_record::{Verdict, Verification};

/// How many images the reference classifies, if there are as many.
const IMAGES: usize = 4;

/// What is known about a run's answers.
#[derive(Debug)]
pub struct Check {
    pub verification: Verification,
    /// Why the verdict is not `passed`.
    pub cause: Option<String>,
    /// How long the very first inference took.
    pub first_predict: Duration,
    /// The first image whose scores were seen not to be finite.
    not_finite: Option<usize>,
    precision: Precision,
}

impl Check {
    /// Looks for scores that are not finite. The rows of a short batch's padding do not count.
    pub fn watch(&mut self, batch: &Batch, plan: &Plan) {
        let rows = batch.output.values::<f32>().unwrap_or_default().chunks(plan.outputs);
        let spoilt = batch.images.iter().zip(rows).filter(|(_, row)| !row.iter().all(|score| score.is_finite()));
        self.not_finite = spoilt.map(|(&image, _)| image).chain(self.not_finite).min();
    }

    /// Fails the check if [`Check::watch`] found anything. `name` gives the name of the source's image.
    pub fn conclude(&mut self, name: impl FnOnce(usize) -> String) {
        let Some(image) = self.not_finite else { return };
        self.verification.status = Verdict::Failed;
        self.verification.max_error = None;
        let fault = format!("some scores are not finite numbers, first for {}", name(image));
        let advice = if self.precision == Precision::F16 { "; f16 overflows above 65504, so try f32" } else { "" };
        self.cause = Some(format!("wrong answers: {fault}{advice}"));
    }
}

/// Fills every slot of every stream with the first of the session's `images`, and compares the answers with the
/// reference's. Each stream is left with a batch of the source in its input.
pub fn verify(session: &mut Session<'_>, plan: &Plan, images: usize) -> Result<Check, Error> {
    let widened = plan.baseline.widened.clone();
    let verification = Verification { widened, ..Verification::default() };
    let precision = plan.baseline.precision;
    let mut check = Check { verification, cause: None, first_predict: Duration::ZERO, not_finite: None, precision };
    let wanted = images.min(IMAGES);
    let mut inputs = Vec::new();
    session.rehearse(wanted.div_ceil(plan.batch_size), |batch, stream| {
        if inputs.is_empty() {
            check.first_predict = batch.sample.predict;
        }
        check.watch(batch, plan);
        let loaded = stream.input_mut(0)?.chunks(plan.format.image_bytes());
        inputs.extend(loaded.take(wanted - inputs.len()).map(<[u8]>::to_vec));
        Ok(())
    })?;
    if let Some(reason) = plan.handover.as_ref().and_then(|file| file.unverifiable.as_ref()) {
        check.cause = Some(format!("the answers were not checked: {reason}"));
        return Ok(check);
    }

    let tally = Tally::new(precision);
    let mut examiner = Examiner { plan, inputs, known: HashMap::new(), tally, follows_rounding: false };
    let fault = examiner.examine_all(session)?;
    let is_zero = |answer: &Answer| answer.compared().to_real().iter().all(|&logit| logit == 0.0);
    if fault.is_none() && examiner.known.values().all(|expected| is_zero(&expected.answer)) {
        check.cause =
            Some("the answers check nothing: the model's logits are all zero, as an untrained head's are".into());
        return Ok(check);
    }
    let Tally { worst, allowed, .. } = examiner.tally;
    check.verification.status = if fault.is_some() { Verdict::Failed } else { Verdict::Passed };
    check.verification.max_error = worst.is_finite().then_some(worst);
    check.verification.tolerance = Some(allowed);
    check.verification.rounding_tolerance = examiner.follows_rounding.then(|| plan.baseline.rounding_tolerance());
    check.verification.images = examiner.inputs.len();
    check.cause = fault.map(|fault| format!("wrong answers: {fault}"));
    Ok(check)
}

/// Compares streams with the reference. Its methods give the first fault that they find.
struct Examiner<'a> {
    plan: &'a Plan,
    /// The images, each as the back end takes it.
    inputs: Vec<Vec<u8>>,
    /// The reference's answers, by the images and a hash of how the back end rounded on the way.
    known: HashMap<(Vec<usize>, u64), Expected>,
    tally: Tally,
    /// Whether the reference went on from integers that the back end rounded to.
    follows_rounding: bool,
}

impl Examiner<'_> {
    fn examine_all(&mut self, session: &mut Session<'_>) -> Result<Option<String>, EngineError> {
        let rehearsed = session.first_stream().input_mut(0)?.to_vec();
        let batches = slots::batches(self.inputs.len(), self.plan.batch_size);
        let mut fault = None;
        for (number, stream) in session.streams().enumerate() {
            for images in &batches {
                if fault.is_none() {
                    fault = self
                        .examine(stream, images)?
                        .map(|(slot, fault)| format!("{fault} (stream {number}, slot {slot})"));
                }
            }
            stream.input_mut(0)?.copy_from_slice(&rehearsed);
        }
        Ok(fault)
    }

    /// Runs the batch that has these `images` in its slots. A fault comes with its slot.
    fn examine(&mut self, stream: &mut dyn Stream, images: &[usize]) -> Result<Option<(usize, String)>, EngineError> {
        let Plan { baseline, batch_size, format, .. } = self.plan;
        for (slot, &image) in stream.input_mut(0)?.chunks_mut(format.image_bytes()).zip(images) {
            slot.copy_from_slice(&self.inputs[image]);
        }
        stream.run()?;
        let (answer, rounded) = read(stream, self.plan)?;
        self.follows_rounding |= !rounded.is_empty();

        let together = baseline.batch_size();
        for first in (0..*batch_size).step_by(together) {
            let slots: Vec<_> = (first..first + together).map(|slot| slot.min(batch_size - 1)).collect();
            let select = |tensor: &Tensor| rows(tensor, *batch_size, &slots);
            let rounded: Vec<_> = rounded.iter().map(|all| all.with_values(select(&all.values))).collect();
            let mut hasher = DefaultHasher::new();
            rounded.iter().for_each(|rounded| rounded.values.bytes().hash(&mut hasher));
            let chosen: Vec<_> = slots.iter().map(|&slot| images[slot]).collect();
            let input = || chosen.iter().map(|&image| &self.inputs[image][..]).collect::<Vec<_>>().concat();
            let known = self.known.entry((chosen.clone(), hasher.finish()));
            let expected = known.or_insert_with(|| baseline.run(&input(), &rounded, None));
            let logits = answer.logits.as_ref().zip(expected.answer.logits.as_ref());
            let logits = logits.and_then(|(actual, expected)| aligned(&select(actual), expected));
            let actual = Answer { output: select(&answer.output), logits };
            for (row, slot) in slots.iter().enumerate() {
                let [actual, wanted] = [&actual, &expected.answer].map(|answer| row_of(answer, together, row));
                let narrowed = |narrowing: &Narrowing| {
                    row_of(&baseline.run(&input(), &rounded, Some(narrowing)).answer, together, row)
                };
                let differs = self.tally.add(&actual, &wanted, narrowed).err();
                let misrounded = expected.misrounded.as_ref().map(|layer| {
                    format!("the input of the layer {layer} is further from the reference back end's than is allowed")
                });
                if let Some(fault) = misrounded.or(differs) {
                    return Ok(Some((*slot, fault)));
                }
            }
        }
        Ok(None)
    }
}

/// The results of the stream's last run. Another runtime shows only the output.
fn read<'a>(stream: &mut dyn Stream, plan: &'a Plan) -> Result<(Answer, Vec<Rounded<'a>>), EngineError> {
    let graph = &plan.graph;
    let output = Tensor::from_bytes(graph.ty(graph.outputs()[0]).clone(), stream.output(0));
    let mut answer = Answer { output: output.map_err(EngineError::Device)?, logits: None };
    let mut rounded = Vec::new();
    for (index, &id) in graph.probes().iter().enumerate().filter(|_| plan.handover.is_none()) {
        let values = stream.probe(index)?;
        if Some(id) == graph.logits() {
            answer.logits = Some(values.clone());
        }
        rounded.extend(Rounded::of(graph, id, values));
    }
    Ok((answer, rounded))
}

fn row_of(answer: &Answer, batch_size: usize, slot: usize) -> Answer {
    let row = |tensor: &Tensor| rows(tensor, batch_size, &[slot]);
    Answer { output: row(&answer.output), logits: answer.logits.as_ref().map(row) }
}
