//! What the validity of a scenario's runs does to the verdict on their times.

use icbench_record::Shortfall;

use super::Verdict;
use super::speed::Speed;

/// Why a side is not valid.
pub type Invalid<'a> = Option<(Shortfall, &'a str)>;

/// A side that is not valid never passes for unchanged or better.
pub fn held_to(speed: Speed, base: Invalid<'_>, new: Invalid<'_>) -> Speed {
    let [base_miss, new_miss] = [base, new].map(miss);
    let (verdict, side, (_, detail)) = match (base, new) {
        (None, None) => return speed,
        (_, Some(why)) if new_miss > base_miss => (Verdict::Regression, "the new side", why),
        (Some(why), None) if base_miss.is_some() => (Verdict::Improvement, "the base", why),
        (_, Some(why)) => (in_doubt(&speed, base_miss), "the new side", why),
        (Some(why), None) => (in_doubt(&speed, base_miss), "the base", why),
    };
    let reason = Some(format!("{side} is not valid: {detail}"));
    if [base_miss, new_miss].contains(&Some(Shortfall::Overloaded)) {
        return Speed { verdict, reason, has_change: false, ..speed };
    }
    Speed { verdict, reason, ..speed }
}

/// How a side has failed, unless it was only too short to tell.
fn miss(side: Invalid<'_>) -> Option<Shortfall> {
    side.map(|(shortfall, _)| shortfall).filter(|&shortfall| shortfall != Shortfall::Unproven)
}

/// An overloaded server's latency says only how long it ran.
fn in_doubt(speed: &Speed, base_miss: Option<Shortfall>) -> Verdict {
    let is_slower = speed.verdict == Verdict::Regression && base_miss != Some(Shortfall::Overloaded);
    if is_slower { Verdict::Regression } else { Verdict::Inconclusive }
}
