//! Checks a back end's answers against the reference back end's, on the run's first images.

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
        let answers = Answer::read(stream, &plan.graph)?;
        let inputs = stream.input_mut(0)?.chunks(plan.format.image_bytes()).take(wanted - cases.len());
        cases.extend(inputs.enumerate().map(|(slot, input)| (input.to_vec(), answers.row(slot))));
        Ok(())
    })?;
    let (verification, cause) = match compare(&cases, &plan.reference, tolerance(plan.options.precision)) {
        Err(refusal @ (EngineError::UnsupportedNodes { .. } | EngineError::Unsupported(_))) => {
            let unverified = Verification { status: Verdict::Unverified, max_error: None, tolerance: None, images: 0 };
            (unverified, Some(format!("the answers were not checked: {refusal}")))
        }
        outcome => outcome?,
    };
    Ok(Check { verification, cause, first_predict: first_predict.unwrap_or_default() })
}

/// What a model gave for a batch.
struct Answer {
    batch_size: usize,
    /// The softmax's input, or the output where there is no softmax.
    logits: Tensor,
    output: Tensor,
}

/// What a model gave for one image, as stored values.
struct Row {
    logits: Vec<f32>,
    output: Vec<f32>,
}

impl Answer {
    fn read(stream: &mut dyn Stream, graph: &Graph) -> Result<Self, EngineError> {
        let output = Tensor::from_bytes(graph.ty(graph.outputs()[0]).clone(), stream.output(0));
        let output = output.map_err(EngineError::Device)?;
        let logits = if graph.probes().is_empty() { output.clone() } else { stream.probe(0)? };
        Ok(Self { batch_size: graph.ty(graph.inputs()[0]).shape[0], logits, output })
    }

    fn row(&self, slot: usize) -> Row {
        let row = |values: Vec<f32>| {
            values[slot * values.len() / self.batch_size..][..values.len() / self.batch_size].to_vec()
        };
        Row { logits: row(stored_values(&self.logits)), output: row(stored_values(&self.output)) }
    }
}

fn compare(
    cases: &[(Vec<u8>, Row)],
    graph: &Graph,
    tolerance: f64,
) -> Result<(Verification, Option<String>), EngineError> {
    let mut stream =
        Reference.prepare(graph.into(), &Options::default(), &mut Tuner::new(TuningLevel::None))?.stream()?;
    let (mut worst, mut allowed, mut outputs_agree) = (0.0_f64, tolerance, true);
    for (input, actual) in cases {
        stream.input_mut(0)?[..input.len()].copy_from_slice(input);
        stream.run()?;
        let answer = Answer::read(stream.as_mut(), graph)?;
        let expected = answer.row(0);
        let is_float = |tensor: &Tensor| tensor.ty().dtype() == DType::F32;
        if is_float(&answer.logits) {
            worst = worst.max(relative_error(&actual.logits, &expected.logits));
        } else {
            (worst, allowed) = (worst.max(largest_difference(&actual.logits, &expected.logits)), 0.0);
        }
        // An error of `e` in the logits changes a probability by a factor of at most `exp(2e)`.
        let spread = (2.0 * allowed * largest(&answer.logits.to_real())).exp_m1() + tolerance;
        let rounding = if is_float(&answer.logits) && !is_float(&answer.output) { 1.0 } else { 0.0 };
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

/// Infinite if any value is not finite, so that NaN cannot pass.
fn largest_difference(actual: &[f32], expected: &[f32]) -> f64 {
    let differences = actual.iter().zip(expected).map(|(&a, &b)| (f64::from(a) - f64::from(b)).abs());
    differences.map(|difference| if difference.is_nan() { f64::INFINITY } else { difference }).fold(0.0, f64::max)
}

fn largest(values: &[f32]) -> f64 {
    values.iter().map(|value| value.abs()).fold(0.0, f32::max).into()
}
