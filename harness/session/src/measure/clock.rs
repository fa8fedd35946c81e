//! The loop's clock, which tests replace.

use std::time::{Duration, Instant};
use std::{hint, thread};

/// A sleep overshoots by about this much at most, so the end of a wait is spent spinning.
const SPIN: Duration = Duration::from_micros(200);

/// A monotonic time since some fixed moment.
pub trait Clock: Sync {
    fn now(&self) -> Duration;

    /// Returns at `time`, or at once if that is past.
    fn wait_until(&self, time: Duration);
}

/// The real clock, counting from this instant.
impl Clock for Instant {
    fn now(&self) -> Duration {
        self.elapsed()
    }

    fn wait_until(&self, time: Duration) {
        if let Some(sleep) = time.checked_sub(self.elapsed() + SPIN) {
            thread::sleep(sleep);
        }
        while self.elapsed() < time {
            hint::spin_loop();
        }
    }
}

/// Moves only when it is told to, or waited on.
#[cfg(test)]
#[derive(Default)]
pub struct FakeClock(std::sync::Mutex<Duration>);

#[cfg(test)]
impl FakeClock {
    pub fn advance(&self, milliseconds: u64) {
        *self.0.lock().unwrap() += Duration::from_millis(milliseconds);
    }

    pub fn set(&self, time: Duration) {
        *self.0.lock().unwrap() = time;
    }
}

#[cfg(test)]
impl Clock for FakeClock {
    fn now(&self) -> Duration {
        *self.0.lock().unwrap()
    }

    fn wait_until(&self, time: Duration) {
        let mut now = self.0.lock().unwrap();
        *now = time.max(*now);
    }
}
