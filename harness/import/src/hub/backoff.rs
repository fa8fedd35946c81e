//! How long to wait before asking the hub again, and when to give up.

use std::thread;
use std::time::Duration;

const RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A longer silence would pass for a hang.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Backoff {
    retries_left: u32,
    pause: Duration,
}

impl Backoff {
    pub fn new() -> Self {
        Self { retries_left: RETRIES, pause: FIRST_PAUSE }
    }

    pub fn none() -> Self {
        Self { retries_left: 0, ..Self::new() }
    }

    /// Waits as long as the server has `asked`, or else twice as long as before. Says whether to try again.
    pub fn wait(&mut self, asked: Option<Duration>) -> bool {
        let pause = asked.unwrap_or(self.pause);
        if self.retries_left == 0 || pause > LONGEST_PAUSE {
            return false;
        }
        thread::sleep(pause);
        self.retries_left -= 1;
        self.pause *= 2;
        true
    }
}
