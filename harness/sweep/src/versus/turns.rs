//! A rival's process, which computes only during its turns.
//!
//! A line on its standard input gives it a turn, and it answers on its standard output. Between turns it is suspended,
//! since the idle threads of every engine spin for a while.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use icbench_record::{Record, Stored};
use icbench_session::Turns;
use serde::{Deserialize, Serialize};

use crate::process::{self, Ending, with_path};

#[derive(Serialize, Deserialize)]
enum Order {
    Turn(Duration),
    Finish,
}

/// A runtime may print other lines between these.
#[derive(Serialize, Deserialize)]
enum Reply {
    /// With the time of the turn that has just ended, if one has.
    Ready(Option<f64>),
}

/// The rival's side.
pub struct Follower(());

impl Follower {
    /// On Linux, the process then dies with the one that started it, even while it is suspended.
    pub fn attach() -> Self {
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
        Self(())
    }
}

impl Turns for Follower {
    fn next(&mut self, median_ms: Option<f64>) -> Option<Duration> {
        writeln!(io::stdout(), "\n{}", serde_json::json!(Reply::Ready(median_ms))).ok()?;
        match serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()? {
            Order::Turn(length) => Some(length),
            Order::Finish => None,
        }
    }
}

/// The side that gives the turns. A process that has died takes none, and [`Player::finish`] says why.
pub struct Player {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
    result: PathBuf,
    messages: PathBuf,
    times: Vec<f64>,
}

impl Player {
    /// Repeats the run whose result is `scored`, with files beside that one.
    pub fn start(scored: &Path) -> io::Result<Self> {
        let result = scored.with_extension("round");
        let messages = scored.with_extension("log");
        File::create(&result)?;
        let mut command = process::run_command()?;
        command.args(["--in-turns", "--profile=false"]);
        command.arg(with_path("--from=", scored)).arg(with_path("--supervised=", &result));
        // Ctrl-C is for the contest, which ends the round first.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&messages)?).spawn()?;
        let replies = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        Ok(Self { child, replies, result, messages, times: Vec::new() })
    }

    pub fn wait_until_ready(&mut self) {
        let mut lines = self.replies.by_ref().map_while(Result::ok);
        if let Some(Reply::Ready(median_ms)) = lines.find_map(|line| serde_json::from_str(&line).ok()) {
            self.times.extend(median_ms);
            self.set_suspended(true);
        }
    }

    pub fn take_turn(&mut self, length: Duration) {
        self.order(&Order::Turn(length));
        self.wait_until_ready();
    }

    /// The median of each turn, and the process's result or why it has none.
    pub fn finish(mut self) -> (Vec<f64>, Result<Record, String>) {
        self.order(&Order::Finish);
        self.replies.by_ref().map_while(Result::ok).for_each(drop);
        let record = self.child.wait().map_err(|cause| cause.to_string()).and_then(|status| {
            let ending = || Ending::of(status, &fs::read_to_string(&self.messages).unwrap_or_default());
            Stored::read(&self.result).map(|stored| stored.record).map_err(|_| ending().cause)
        });
        (std::mem::take(&mut self.times), record)
    }

    fn order(&mut self, order: &Order) {
        self.set_suspended(false);
        let input = self.child.stdin.as_mut().expect("it is piped");
        let _ = input.write_all(format!("{}\n", serde_json::json!(order)).as_bytes());
    }

    #[cfg(unix)]
    fn set_suspended(&self, is_suspended: bool) {
        use rustix::process::{Pid, Signal, kill_process};
        let _ = kill_process(Pid::from_child(&self.child), if is_suspended { Signal::STOP } else { Signal::CONT });
    }

    /// Without signals, the threads are given the time to fall asleep.
    #[cfg(not(unix))]
    fn set_suspended(&self, is_suspended: bool) {
        if is_suspended {
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
