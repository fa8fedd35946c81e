//! Checks a back end's answers against the reference back end's, on the run's first images.

use std::fmt::Display;
use std::time::Duration;

use icbench_engine::{Backend, EngineError, Options, Precision, Reference, Stream, Tuner, TuningLevel};
use icbench_graph::{DType, Graph, Tensor};

use crate::Error;
use crate::plan::Plan;
use crate::record::{Verdict, Verification};
use crate::session::Session;

/// How many images are checked, if there are as many.
const IMAGES: usize = 4;

/// The error allowed in float logits, relative to the largest.
fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 1e-4,
        Precision::F16 => 2e-2,
    }
}

/// The outcome of the run's first inferences.
#[derive(Debug)]
pub struct Check {
    pub verification: Verification,
    /// Why the verdict is not `passed`.
    pub cause: Option<String>,
    /// How long the very first inference took.
    pub first_predict: Duration,
}

/// Classifies the first of the session's `images`, and compares the answers with the reference back end's.
pub fn verify(session: &mut Session<'_>, plan: &Plan, images: usize) -> Result<Check, Error> {
    let wanted = images.min(IMAGES);
    let (mut cases, mut first_predict) = (Vec::new(), None);
    session.rehearse(wanted.div_ceil(plan.batch_size), |batch, stream| {
        first_predict.get_or_insert(batch.sample.predict);
        let answers = Answer::read(stream, &plan.graph, plan.handover.is_none())?;
        let inputs = stream.input_mut(0)?.chunks(plan.format.image_bytes()).take(wanted - cases.len());
        cases.extend(inputs.enumerate().map(|(slot, input)| (input.to_vec(), answers.row(slot))));
        Ok(())
    })?;
    let (verification, cause) = match plan.handover.as_ref().and_then(|file| file.unverifiable.as_ref()) {
        Some(reason) => unverified(reason),
        None => match compare(&cases, &plan.reference, plan.options.precision) {
            Err(refusal @ (EngineError::UnsupportedNodes { .. } | EngineError::Unsupported(_))) => unverified(refusal),
            outcome => outcome?,
        },
    };
    Ok(Check { verification, cause, first_predict: first_predict.unwrap_or_default() })
}

fn unverified(reason: impl Display) -> (Verification, Option<String>) {
    let verification = Verification { status: Verdict::Unverified, max_error: None, tolerance: None, images: 0 };
    (verification, Some(format!("the answers were not checked: {reason}")))
}

/// What a model gave for a batch.
struct Answer {
    batch_size: usize,
    /// The softmax's input, or the output where there is no softmax. Another runtime does not show the former.
    logits: Option<Tensor>,
    output: Tensor,
}

/// What a model gave for one image, as stored values.
struct Row {
    logits: Option<Vec<f32>>,
    output: Vec<f32>,
}

impl Answer {
    fn read(stream: &mut dyn Stream, graph: &Graph, has_probes: bool) -> Result<Self, EngineError> {
        let output = Tensor::from_bytes(graph.ty(graph.outputs()[0]).clone(), stream.output(0));
        let output = output.map_err(EngineError::Device)?;
        let logits = match graph.probes() {
            [] => Some(output.clone()),
            _ => has_probes.then(|| stream.probe(0)).transpose()?,
        };
        Ok(Self { batch_size: graph.ty(graph.inputs()[0]).shape[0], logits, output })
    }

    fn row(&self, slot: usize) -> Row {
        let row = |values: Vec<f32>| {
            values[slot * values.len() / self.batch_size..][..values.len() / self.batch_size].to_vec()
        };
        Row { logits: self.logits.as_ref().map(stored_values).map(row), output: row(stored_values(&self.output)) }
    }
}

fn compare(
    cases: &[(Vec<u8>, Row)],
    graph: &Graph,
    precision: Precision,
) -> Result<(Verification, Option<String>), EngineError> {
    let tolerance = tolerance(precision);
    let mut stream =
        Reference.prepare(graph.into(), &Options::default(), &mut Tuner::new(TuningLevel::None))?.stream()?;
    let (mut worst, mut allowed, mut outputs_agree) = (0.0_f64, tolerance, true);
    for (input, actual) in cases {
        stream.input_mut(0)?[..input.len()].copy_from_slice(input);
        stream.run()?;
        let answer = Answer::read(stream.as_mut(), graph, true)?;
        let (expected, logits) = (answer.row(0), answer.logits.as_ref().unwrap_or(&answer.output));
        let expected_logits = expected.logits.as_ref().unwrap_or(&expected.output);
        let is_float = |tensor: &Tensor| tensor.ty().dtype() == DType::F32;
        match &actual.logits {
            Some(actual) if is_float(logits) => worst = worst.max(relative_error(actual, expected_logits)),
            Some(actual) => (worst, allowed) = (worst.max(largest_difference(actual, expected_logits)), 0.0),
            None => {
                // The scores' own rounding would swamp logits that are all far below 1.
                let error = implied_error(&actual.output, &expected.output, precision);
                worst = worst.max(error / largest(expected_logits).max(1.0));
            }
        }
        // An error of `e` in the logits changes a probability by a factor of at most `exp(2e)`.
        let spread = (2.0 * allowed * largest(&logits.to_real())).exp_m1() + tolerance;
        let rounding = if is_float(logits) && !is_float(&answer.output) { 1.0 } else { 0.0 };
        outputs_agree &=
            largest_difference(&actual.output, &expected.output) <= spread * largest(&expected.output) + rounding;
    }
    let cause = if !worst.is_finite() {
        Some("wrong answers: some scores are not finite numbers".to_owned())
    } else if worst > allowed && allowed == 0.0 {
        Some(format!(
            "wrong answers: they differ from the reference back end's by {worst} steps, and must be identical"
        ))
    } else if worst > allowed {
        Some(format!(
            "wrong answers: they differ from the reference back end's by {worst:.1e}; {allowed:.0e} is allowed"
        ))
    } else {
        (!outputs_agree)
            .then(|| "wrong answers: the logits agree with the reference's, but the scores do not".to_owned())
    };
    let status = if cause.is_some() { Verdict::Failed } else { Verdict::Passed };
    let max_error = worst.is_finite().then_some(worst);
    Ok((Verification { status, max_error, tolerance: Some(allowed), images: cases.len() }, cause))
}

fn stored_values(tensor: &Tensor) -> Vec<f32> {
    tensor.clone().with_quant(None).to_real()
}

/// The largest difference as a share of the largest expected value.
fn relative_error(actual: &[f32], expected: &[f32]) -> f64 {
    let difference = largest_difference(actual, expected);
    if difference.is_finite() { difference / largest(expected).max(f32::MIN_POSITIVE.into()) } else { difference }
}

/// The least error in the logits that explains the `actual` probabilities.
///
/// A probability's logarithm is its logit less a constant. Those near underflow say nothing, so they are left out.
fn implied_error(actual: &[f32], expected: &[f32], precision: Precision) -> f64 {
    let floor = match precision {
        Precision::F32 => 1e-30,
        Precision::F16 => 1e-4,
    };
    if !largest_difference(actual, expected).is_finite() {
        return f64::INFINITY;
    }
    let pairs = actual.iter().zip(expected).filter(|&(_, &expected)| expected > floor);
    let shifts = pairs.map(|(&a, &b)| (f64::from(a.max(f32::MIN_POSITIVE)) / f64::from(b)).ln());
    let (low, high) = shifts.fold((f64::MAX, f64::MIN), |(low, high), shift| (low.min(shift), high.max(shift)));
    (high - low).max(0.0) / 2.0
}

/// Infinite if any value is not finite, so that NaN cannot pass.
fn largest_difference(actual: &[f32], expected: &[f32]) -> f64 {
    let differences = actual.iter().zip(expected).map(|(&a, &b)| (f64::from(a) - f64::from(b)).abs());
    differences.map(|difference| if difference.is_nan() { f64::INFINITY } else { difference }).fold(0.0, f64::max)
}

fn largest(values: &[f32]) -> f64 {
    values.iter().map(|value| value.abs()).fold(0.0, f32::max).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn softmax(logits: [f32; 4]) -> [f32; 4] {
        logits.map(|logit| logit.exp() / logits.iter().map(|other| other.exp()).sum::<f32>())
    }

    #[test]
    fn an_error_in_an_unlikely_class_shows_in_the_probabilities() {
        let expected = softmax([9.0, 1.0, -20.0, -90.0]);
        let error = |actual: [f32; 4]| implied_error(&actual, &expected, Precision::F32);
        assert!(error(softmax([10.0, 2.0, -19.0, -95.0])) < 1e-6);
        assert!((error(softmax([9.0, 1.0, -20.02, -90.0])) - 0.01).abs() < 1e-5);
        assert!(error([expected[0], 0.0, 0.0, 0.0]) > 1.0);
        assert_eq!(error([expected[0], expected[1], expected[2], f32::NAN]), f64::INFINITY);
    }
}
