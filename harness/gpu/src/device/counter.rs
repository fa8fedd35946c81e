//! Turns a device's timestamps into times.

use std::time::Duration;

pub struct TimestampCounter {
    pub nanoseconds_per_tick: f64,
    /// The counter wraps around at this width, which Vulkan lets be as low as 36 bits: about a minute.
    pub valid_bits: u32,
}

impl TimestampCounter {
    /// The times between neighbouring timestamps.
    pub fn intervals(&self, timestamps: &[u64]) -> Vec<Duration> {
        timestamps.windows(2).map(|pair| self.elapsed(pair[0], pair[1])).collect()
    }

    fn elapsed(&self, start: u64, end: u64) -> Duration {
        let ticks = match 1u64.checked_shl(self.valid_bits) {
            Some(period) => end.wrapping_sub(start) % period,
            // A full-width counter never wraps, so an end before the start is a driver's inexactness.
            None => end.saturating_sub(start),
        };
        Duration::from_nanos((ticks as f64 * self.nanoseconds_per_tick) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_counter_may_wrap_around() {
        let counter = |valid_bits| TimestampCounter { nanoseconds_per_tick: 2.0, valid_bits };
        let timestamps = [(1 << 36) - 10, 5, 25];
        assert_eq!(counter(36).intervals(&timestamps), [30, 40].map(Duration::from_nanos));
        assert_eq!(counter(64).intervals(&timestamps), [0, 40].map(Duration::from_nanos));
    }
}
