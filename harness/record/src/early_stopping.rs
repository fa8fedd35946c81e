//! LoadGen's early-stopping rule: how many queries it takes to vouch for a percentile of their latency.

/// The chance, at most, of vouching for a percentile that the system does not keep.
const RISK: f64 = 0.01;

/// The rule for one percentile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EarlyStopping {
    pub percentile: u8,
}

impl EarlyStopping {
    /// The fewest queries among which `slow` slow ones still show that the percentile is kept.
    pub fn queries_needed(self, slow: usize) -> usize {
        let is_enough = |queries| self.vouches(queries, slow);
        let mut enough = slow + 1;
        while !is_enough(enough) {
            enough *= 2;
        }
        first_where(enough, is_enough)
    }

    /// The most slow queries that `queries` allow. `None` if they are too few even without a slow one.
    pub fn slow_allowed(self, queries: usize) -> Option<usize> {
        first_where(queries, |slow| !self.vouches(queries, slow)).checked_sub(1)
    }

    /// The rank, from 0 and ascending, of the latency that estimates the percentile from above.
    pub fn estimate_rank(self, queries: usize) -> Option<usize> {
        self.slow_allowed(queries).filter(|&slow| slow > 0).map(|slow| queries - slow)
    }

    /// Whether a system that only just misses the percentile would seldom have as few as `slow` slow queries.
    fn vouches(self, queries: usize, slow: usize) -> bool {
        let share = f64::from(100 - self.percentile) / 100.0;
        let is_below_mean = (slow as f64) < queries as f64 * share;
        is_below_mean && binomial_lower_tail(queries, slow, share) <= RISK
    }
}

/// The chance of at most `hits` in `trials`, for `hits` below the mean.
fn binomial_lower_tail(trials: usize, hits: usize, chance: f64) -> f64 {
    let log_factorial = |number: usize| libm::lgamma(number as f64 + 1.0);
    let misses = trials - hits;
    let log_ways = log_factorial(trials) - log_factorial(hits) - log_factorial(misses);
    let mut term = (log_ways + hits as f64 * chance.ln() + misses as f64 * (-chance).ln_1p()).exp();
    let mut sum = term;
    for count in (1..=hits).rev() {
        term *= count as f64 / (trials - count + 1) as f64 * (1.0 - chance) / chance;
        sum += term;
        // The terms only shrink from here.
        if term <= sum * f64::EPSILON {
            break;
        }
    }
    sum
}

/// The least number that `holds`, which `last` and all in between do.
fn first_where(last: usize, holds: impl Fn(usize) -> bool) -> usize {
    let mut low = 0;
    let mut high = last;
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle + 1 }
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    const P90: EarlyStopping = EarlyStopping { percentile: 90 };
    const P99: EarlyStopping = EarlyStopping { percentile: 99 };

    #[test]
    fn the_queries_needed_are_loadgens() {
        assert_eq!([0, 1, 2, 3, 10].map(|slow| P90.queries_needed(slow)), [44, 64, 81, 97, 197]);
        assert_eq!([0, 1, 2, 3, 10].map(|slow| P99.queries_needed(slow)), [459, 662, 838, 1001, 2010]);
    }

    #[test]
    fn the_estimate_of_latencies_1_to_q_is_loadgens() {
        for (rule, queries, slow, estimate) in
            [(P90, 64, 1, 64), (P90, 100, 3, 98), (P90, 1024, 80, 945), (P99, 662, 1, 662), (P99, 10_000, 77, 9924)]
        {
            assert_eq!(rule.slow_allowed(queries), Some(slow));
            assert_eq!(rule.estimate_rank(queries).map(|rank| rank + 1), Some(estimate));
        }
    }

    #[test]
    fn too_few_queries_vouch_for_nothing() {
        assert_eq!([0, 458, 459, 661].map(|queries| P99.slow_allowed(queries)), [None, None, Some(0), Some(0)]);
        assert_eq!([0, 63].map(|queries| P90.estimate_rank(queries)), [None; 2]);
    }

    #[test]
    fn a_billion_queries_allow_what_the_normal_approximation_says() {
        let expected = 1e7 - 2.326_348 * (1e7_f64 * 0.99).sqrt();
        assert!((P99.slow_allowed(1_000_000_000).unwrap() as f64 - expected).abs() < 3.0);
    }
}
