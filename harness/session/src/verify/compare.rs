//! How far a back end's answer for one image may be from the reference's.

use icbench_engine::Precision;
use icbench_graph::{DType, Tensor};

use super::narrowing::{self, Narrowing, WIDEST};
use super::tensors::stored_values;

/// The error allowed in any model's floats, relative to the largest of them. A narrow type may explain more.
pub fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 1e-4,
        Precision::F16 | Precision::Bf16 => 2e-2,
    }
}

/// What a model gave for some images.
pub struct Answer {
    pub output: Tensor,
    /// The softmax's input, if there is one. Another runtime does not show it.
    pub logits: Option<Tensor>,
}

impl Answer {
    /// What is compared: the logits, or the output of a model without a softmax.
    pub fn compared(&self) -> &Tensor {
        self.logits.as_ref().unwrap_or(&self.output)
    }
}

/// The comparisons so far.
pub struct Tally {
    precision: Precision,
    /// Relative to the largest logit; in steps for integers.
    pub worst: f64,
    pub allowed: f64,
}

impl Tally {
    pub fn new(precision: Precision) -> Self {
        Self { precision, worst: 0.0, allowed: tolerance(precision) }
    }

    /// Compares the answers for one image, and says what is wrong with the `actual` one.
    ///
    /// `narrowed` gives the reference's answer if it rounds as it is told.
    pub fn add(
        &mut self,
        actual: &Answer,
        expected: &Answer,
        mut narrowed: impl FnMut(&Narrowing) -> Answer,
    ) -> Result<(), String> {
        let logits = expected.compared();
        let has_float_logits = logits.ty().dtype() == DType::F32;
        let expected_scores = stored_values(&expected.output);
        let scores = stored_values(&actual.output);
        let error = self.error(actual, expected);
        self.worst = self.worst.max(error);
        if !has_float_logits && (actual.logits.is_some() || expected.logits.is_none()) {
            self.allowed = 0.0;
        } else if self.precision != Precision::F32 && error > self.allowed && error.is_finite() {
            let own_error = |narrowing: &Narrowing| self.error(&narrowed(narrowing), expected);
            let explained = narrowing::explained(self.precision, error, own_error);
            self.allowed = explained.clamp(self.allowed, WIDEST);
            if error > WIDEST && explained >= error {
                let precision = self.precision;
                return Err(format!(
                    "rounding to {precision} changes this model's logits by {error:.1e}: it needs f32"
                ));
            }
        }

        let allowed = self.allowed;
        // An error of `e` in the logits changes a probability by a factor of at most `exp(2e)`.
        let spread = (2.0 * allowed * largest(&logits.to_real())).exp_m1() + tolerance(self.precision);
        let rounding = if has_float_logits && expected.output.ty().dtype() != DType::F32 { 1.0 } else { 0.0 };
        let scores_agree =
            largest_difference(&scores, &expected_scores) <= spread * largest(&expected_scores) + rounding;
        if !error.is_finite() {
            Err("some scores are not finite numbers".into())
        } else if error > allowed && allowed == 0.0 {
            Err(format!("they differ from the reference back end's by {error} steps, and must be identical"))
        } else if error > allowed {
            Err(format!("they differ from the reference back end's by {error:.1e}; {allowed:.1e} is allowed"))
        } else if !scores_agree {
            Err("the logits agree with the reference's, but the scores do not".into())
        } else {
            Ok(())
        }
    }

    /// Relative to the largest logit; in steps for integers.
    fn error(&self, actual: &Answer, expected: &Answer) -> f64 {
        let logits = expected.compared();
        let expected_logits = stored_values(logits);
        let actual_logits = if expected.logits.is_some() { actual.logits.as_ref() } else { Some(&actual.output) };
        match actual_logits.map(stored_values) {
            Some(actual) if logits.ty().dtype() == DType::F32 => relative_error(&actual, &expected_logits),
            Some(actual) => largest_difference(&actual, &expected_logits),
            None => {
                let [actual, expected] = [actual, expected].map(|answer| stored_values(&answer.output));
                // The scores' own rounding would swamp logits that are all far below 1.
                implied_error(&actual, &expected, self.precision) / largest(&expected_logits).max(1.0)
            }
        }
    }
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
        Precision::F16 | Precision::Bf16 => 1e-4,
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
