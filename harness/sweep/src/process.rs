//! A run's process, and the tie that ends it when its sweep ends.
//!
//! The sweep holds the child's standard input. A byte there asks it to stop and keep what it has measured; the end of
//! the input means that the sweep was killed, and that nobody is waiting for the result.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use icbench_session::settings::FLAGS;

use icbench_io::console;
use signal_hook::consts::{SIGINT, SIGTERM};

/// The one variable of `icbench run` that is no setting.
pub const FROM_VARIABLE: &str = "ICBENCH_FROM";

/// How often the sweep wakes to look at the time: seldom enough not to disturb a measurement.
const GLANCE: Duration = Duration::from_millis(250);
/// How long a run that was asked to stop has to write its result.
const GRACE: Duration = Duration::from_secs(5);
/// How many of a crashed run's last lines are kept.
const LAST_LINES: usize = 5;

/// Sets `stop` on Ctrl-C or a request to terminate. A second Ctrl-C ends the program at once.
pub fn stop_on_signals(stop: &Arc<AtomicBool>) {
    use signal_hook::flag::{register, register_conditional_default};
    let pressed = Arc::<AtomicBool>::default();
    let registered = register_conditional_default(SIGINT, pressed.clone())
        .and_then(|_| register(SIGINT, pressed))
        .and_then(|_| register(SIGINT, stop.clone()))
        .and_then(|_| register(SIGTERM, stop.clone()));
    if let Err(cause) = registered {
        console::warn(format_args!("Ctrl-C will not keep what was measured: {cause}"));
    }
}

/// The child's side of the tie.
pub fn obey(stop: Arc<AtomicBool>) {
    thread::spawn(move || {
        while io::stdin().read_exact(&mut [0]).is_ok() {
            stop.store(true, Ordering::Relaxed);
        }
        process::exit(1);
    });
}

/// `icbench run`, without the variables that set its flags: a plan already has their values.
pub fn run_command() -> io::Result<Command> {
    // Linux keeps the running build within reach after its file is replaced, so that a sweep never mixes two.
    let program = env::current_exe()?;
    let mut command = Command::new(if program.exists() { program } else { "/proc/self/exe".into() });
    for variable in FLAGS.iter().map(|flag| flag.variable()).chain([FROM_VARIABLE.into()]) {
        command.env_remove(variable);
    }
    command.arg("run");
    Ok(command)
}

pub(crate) fn with_path(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

/// Runs `command` to its end, or until `timeout` or `stop`.
pub fn supervise(command: &mut Command, timeout: Option<Duration>, stop: &AtomicBool) -> io::Result<Ending> {
    let start = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let (mut tie, mut stderr) = child.stdin.take().zip(child.stderr.take()).expect("both are piped");
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = stderr.read_to_end(&mut bytes);
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });

    let mut asked_to_stop = None;
    loop {
        let left = timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(start.elapsed()));
        match ended.recv_timeout(GLANCE.min(left)) {
            Err(RecvTimeoutError::Timeout) => {}
            messages => return Ok(Ending::of(child.wait()?, &messages.unwrap_or_default())),
        }
        if asked_to_stop.is_none() && stop.load(Ordering::Relaxed) {
            let _ = tie.write_all(b"\n");
            asked_to_stop = Some(Instant::now());
        }
        if left.is_zero() || asked_to_stop.is_some_and(|asked| asked.elapsed() > GRACE) {
            child.kill()?;
            // A process that is stuck in a driver outlives a kill, and must not hold up the sweep.
            if ended.recv_timeout(GRACE).is_ok() {
                child.wait()?;
            }
            let cause = format!("timed out after {} s", timeout.unwrap_or(GRACE).as_secs_f64());
            return Ok(Ending { code: None, cause });
        }
    }
}

/// How a run's process ended.
pub struct Ending {
    pub code: Option<i32>,
    /// What to say if it left no result.
    pub cause: String,
}

impl Ending {
    pub(crate) fn of(status: ExitStatus, messages: &str) -> Self {
        let lines: Vec<_> = messages.lines().filter(|line| !line.is_empty()).collect();
        let last_words = lines[lines.len().saturating_sub(LAST_LINES)..].join("\n");
        let last_words = if lines.is_empty() { last_words } else { format!("\n(its last words: {last_words})") };
        let cause = format!("the run ended without a result, by {status}{last_words}");
        Self { code: status.code(), cause }
    }
}
