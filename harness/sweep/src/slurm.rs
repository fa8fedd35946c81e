//! Submitting a sweep's shards as a Slurm job array.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, bail};
use icbench_io::text::count;
use icbench_io::write_file;

use super::folder::Folder;
use super::plan::{Plan, Run};
use super::shard::dealing_order;
use icbench_io::console;

const LOG_FOLDER: &str = "slurm";

/// Paths reach the job as arguments, so that none of the user's text is ever read as shell code.
const SCRIPT: &str = r#"#!/bin/sh
shards=$1
shift
exec "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards"
"#;

pub fn script_path(folder: &Folder) -> PathBuf {
    folder.path().join(LOG_FOLDER).join("job.sh")
}

/// Submits those of up to `jobs` shards that have runs to make, and waits until all have ended.
pub fn run(plan: &Plan, folder: &Folder, jobs: usize) -> anyhow::Result<()> {
    let shards = jobs.min(plan.points.len());
    let is_done = |point| (1..=plan.repetitions).all(|repetition| folder.is_complete(&Run { point, repetition }));
    let points = dealing_order(plan).into_iter().enumerate();
    let tasks: BTreeSet<_> =
        points.filter(|&(_, point)| !is_done(point)).map(|(dealt, _)| dealt % shards + 1).collect();
    // The jobs read the stored plan, so the sweep file may be edited while they wait in the queue.
    drop(folder.claim("submission", plan)?);
    if tasks.is_empty() {
        return Ok(());
    }

    let logs = folder.path().join(LOG_FOLDER);
    let script = script_path(folder);
    write_file(&script, |file| file.write_all(SCRIPT.as_bytes()))?;
    let mut sbatch = Command::new("sbatch");
    // A node to itself, so that no other job is in its times.
    sbatch.args(["--job-name=icbench", "--exclusive", "--nodes=1", "--ntasks=1", "--wait", "--parsable"]);
    sbatch.arg(format!("--array={}", tasks.iter().map(usize::to_string).collect::<Vec<_>>().join(",")));
    sbatch.arg(format!("--output={}", log_pattern(&logs)?));
    sbatch.arg(path::absolute(&script)?).arg(shards.to_string());
    sbatch.arg(env::current_exe().context("cannot find this program")?);
    sbatch.args(["sweep", "--planned"]).arg(in_place(&folder.plan_path())).arg("--output").arg(in_place(folder.path()));

    let mut child = sbatch
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .context("--slurm: cannot start sbatch; without Slurm, run each share with --shard I/N")?;
    let mut job = String::new();
    let reply = child.stdout.as_mut().expect("it is piped");
    BufReader::new(reply).read_line(&mut job)?;
    // With several clusters, the name of one follows the number.
    let job = job.split(';').next().unwrap_or_default().trim();
    if job.is_empty() {
        bail!("--slurm: sbatch submitted nothing, and ended with {}", child.wait()?);
    }
    let (tasks, logs) = (count(tasks.len(), "shard"), logs.display());
    console::message(&format!(
        "submitted {tasks} as job {job}, with progress in {logs}\nwaiting: Ctrl-C leaves the job running, and \
         `scancel {job}` ends it\n"
    ));
    // Whatever became of the jobs, the folder says what is done.
    child.wait()?;
    Ok(())
}

/// Slurm expands `%` in a log's whole path, and drops backslashes.
fn log_pattern(logs: &Path) -> anyhow::Result<String> {
    let logs = fs::canonicalize(logs).with_context(|| format!("cannot read {}", logs.display()))?;
    match logs.to_str().filter(|path| !path.contains('\\')) {
        Some(path) => Ok(format!("{}/%A_%a.log", path.replace('%', "%%"))),
        None => bail!("--slurm: Slurm cannot write to {}; choose a plainer --output", logs.display()),
    }
}

/// `path` in a form that no program takes for a flag. Jobs start in this working folder.
fn in_place(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}
