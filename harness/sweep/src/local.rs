//! Making a shard's runs on this machine, one at a time.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use chrono::{SubsecRound, Utc};
use icbench_io::text::{count, figure};
use icbench_record::{Destination, Record, ScenarioResult, Timing, Tool};
use icbench_session::settings::Scenario;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use super::folder::{Folder, State, Workspace};
use super::plan::{self, Plan, Run};
use super::process::with_path;
use super::shard::Shard;
use super::{first_line, process, resume};
use icbench_io::console;

/// Makes the runs that are missing or failed. One that fails is recorded, and is no error here.
pub fn run(plan: &Plan, folder: &Folder, shard: Shard, tool: &Tool) -> anyhow::Result<()> {
    let stop = Arc::<AtomicBool>::default();
    process::stop_on_signals(&stop);
    let workspace = folder.claim(&format!("shard-{}-of-{}", shard.number, shard.count), plan)?;
    let (done, pending): (Vec<_>, Vec<_>) = shard.runs(plan).into_iter().partition(|run| folder.is_complete(run));
    if !done.is_empty() {
        console::message(&format!("{} already complete, {} to do\n", count(done.len(), "run"), pending.len()));
    }
    let mut progress = Progress::new(pending.len());
    for (number, run) in pending.iter().enumerate() {
        progress.begin(run);
        attempt(plan, run, folder, &workspace, tool, &stop)?;
        let state = folder.state(run);
        let left = pending.len() - number - usize::from(!matches!(state, State::Missing));
        let is_stopped = left > 0 && stop.load(Ordering::Relaxed);
        ensure!(!is_stopped, "interrupted with {} left; the same command goes on", count(left, "run"));
        progress.end(run, state);
    }
    Ok(())
}

fn attempt(
    plan: &Plan,
    run: &Run<'_>,
    folder: &Folder,
    workspace: &Workspace,
    tool: &Tool,
    stop: &AtomicBool,
) -> anyhow::Result<()> {
    let (started_at, path) = (Utc::now().trunc_subsecs(3), folder.result_path(run));
    let mut command = process::run_command().context("cannot find this program")?;
    // The point's flags come after the cache, so that one of its own wins. A scenario keeps its images in memory.
    let is_closed = plan::settings(plan.arguments(run)).is_ok_and(|settings| settings.scenario == Scenario::Closed);
    command.args(is_closed.then(|| with_path("--image-cache=", &workspace.image_cache()))).args(plan.arguments(run));
    command.arg(with_path("--output=", &path)).arg(with_path("--supervised=", &workspace.staged()));
    workspace.discard_staged();
    let ending = process::supervise(&mut command, plan.timeout_s.map(Duration::from_secs_f64), stop);
    workspace.note_flags(resume::without_home(plan.arguments(run)))?;
    if !workspace.publish(&path)? && !stop.load(Ordering::Relaxed) {
        let error = ending.map_or_else(|cause| format!("cannot start the run: {cause}"), |ending| ending.cause);
        Destination::File(workspace.staged()).save_failure(started_at, tool.clone(), &error)?;
        workspace.publish(&path)?;
    }
    Ok(())
}

/// A line for each run on standard error, and on a terminal a bar, which is drawn only between runs.
struct Progress {
    bar: ProgressBar,
    start: Instant,
    done: usize,
    total: usize,
    warned: HashSet<String>,
}

impl Progress {
    fn new(total: usize) -> Self {
        let style =
            ProgressStyle::with_template("{bar:30} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(total as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, start: Instant::now(), done: 0, total, warned: HashSet::new() }
    }

    fn begin(&self, run: &Run<'_>) {
        self.bar.set_position(self.done as u64);
        self.bar.set_message(format!("running {run}"));
    }

    /// Each kind of warning is shown once. The results have them all.
    fn end(&mut self, run: &Run<'_>, state: State) {
        self.done += 1;
        let (outcome, mut warnings) = match state {
            State::Complete(record) => (describe(&record), record.warnings),
            State::Failed { cause, .. } => (format!("FAILED: {}", first_line(&cause)), Vec::new()),
            State::Missing => ("interrupted".into(), Vec::new()),
        };
        warnings.retain(|warning| !warning.is_fact() && self.warned.insert(warning.code.clone()));
        let Self { done, total, .. } = *self;
        // The runs are shuffled, so those that are done are a fair sample of the rest.
        let left = self.start.elapsed().mul_f64((total - done) as f64 / done as f64);
        let left = if done < total { format!(" ({} left)", HumanDuration(left)) } else { String::new() };
        let width = total.to_string().len();
        self.bar.suspend(|| {
            console::message(&format!("[{done:>width$}/{total}] {run}: {outcome}{left}\n"));
            warnings.iter().for_each(console::warn);
        });
    }
}

fn describe(Record { timing, accuracy, scenario, .. }: &Record) -> String {
    let predict = timing.predict.as_ref().map(|predict| format!("{} ms", figure(predict.median_ms)));
    let time = scenario.as_ref().and_then(|result| under_load(result, timing)).or(predict);
    time.unwrap_or_else(|| "complete".into())
        + &accuracy.as_ref().map(|accuracy| format!(", top-1 {:.1}%", accuracy.top1 * 100.0)).unwrap_or_default()
}

fn under_load(result: &ScenarioResult, timing: &Timing) -> Option<String> {
    Some(match (result.shortfall(), result.highest_rate, &timing.latency) {
        (Some((_, detail)), ..) => format!("NOT VALID: {detail}"),
        (None, Some(rate), _) => format!("{rate} requests/s"),
        (None, None, Some(latency)) => {
            format!("latency {} ms, p99 {}", figure(latency.median_ms), figure(latency.p99_ms))
        }
        (None, None, None) => format!("{} images/s", figure(timing.wall_images_per_second?)),
    })
}
