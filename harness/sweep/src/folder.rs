//! A sweep's folder: the plan, a result for each run, and a hidden workspace for each shard that is at work.
//!
//! Files are written in a workspace and then moved, so that a kill leaves nothing partial among the results.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, TryLockError};
use std::io::{self};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, bail};
use icbench_io::{OutputError, write_file};
use icbench_record::{Record, Status, Stored, Verdict};
use icbench_session::Error;
use serde::Serialize;

use super::plan::{Plan, Run};

const PLAN_FILE: &str = "sweep.json";
/// A sweep that was just killed holds its lock for a moment longer.
const LOCK_ATTEMPTS: [Duration; 20] = [Duration::from_millis(50); 20];

pub struct Folder(PathBuf);

/// What the folder holds for a run.
#[derive(Debug)]
pub enum State {
    /// Nothing, a damaged file, or a run that was interrupted.
    Missing,
    Failed {
        cause: String,
        is_wrong: bool,
    },
    Complete(Box<Record>),
}

impl Folder {
    pub fn new(path: &Path) -> Result<Self, Error> {
        if path == Path::new("-") || path.exists() && !path.is_dir() {
            return Err(Error::Usage(format!("--output: a sweep needs a folder, and {} is not one", path.display())));
        }
        Ok(Self(path.to_owned()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn plan_path(&self) -> PathBuf {
        self.0.join(PLAN_FILE)
    }

    pub fn result_path(&self, run: &Run<'_>) -> PathBuf {
        self.0.join(format!("{run}.json"))
    }

    pub fn state(&self, run: &Run<'_>) -> State {
        let Ok(Stored { record, .. }) = Stored::read(&self.result_path(run)) else { return State::Missing };
        match record.status {
            Status::Incomplete => State::Missing,
            Status::Failed => State::Failed {
                cause: record.error.unwrap_or_default(),
                is_wrong: record.verification.status == Verdict::Failed,
            },
            Status::Complete => State::Complete(record.into()),
        }
    }

    pub fn is_complete(&self, run: &Run<'_>) -> bool {
        matches!(self.state(run), State::Complete(_))
    }

    /// The plan that the folder was last used with.
    pub fn stored_plan(&self) -> anyhow::Result<Option<Plan>> {
        self.plan_path().exists().then(|| Plan::read(&self.plan_path())).transpose()
    }

    /// Gives `plan` the flags of former points that have results, so that they are still known if they come back.
    pub fn keep_former_points(&self, plan: &mut Plan) -> anyhow::Result<()> {
        let Some(stored) = self.stored_plan()? else { return Ok(()) };
        let repetitions = self.repetitions_present()?;
        for (point, arguments) in stored.arguments {
            let mut runs = repetitions.get(&point).into_iter().flatten();
            let is_former = !plan.arguments.contains_key(&point);
            if is_former && runs.any(|&repetition| self.is_complete(&Run { point: &point, repetition })) {
                plan.arguments.insert(point, arguments);
            }
        }
        Ok(())
    }

    /// For each point, the repetitions that have a file.
    pub fn repetitions_present(&self) -> anyhow::Result<HashMap<String, BTreeSet<u32>>> {
        if !self.0.exists() {
            return Ok(HashMap::new());
        }
        let mut present: HashMap<_, BTreeSet<_>> = HashMap::new();
        for entry in fs::read_dir(&self.0).with_context(|| format!("cannot read {}", self.0.display()))?.flatten() {
            let name = entry.file_name();
            let stem = name.to_str().and_then(|name| name.strip_suffix(".json")?.rsplit_once('.'));
            if let Some((point, repetition)) = stem {
                present.entry(point.to_owned()).or_default().extend(repetition.parse::<u32>());
            }
        }
        Ok(present)
    }

    /// Takes the workspace `name` for this process alone, and stores the plan.
    pub fn claim(&self, name: &str, plan: &Plan) -> anyhow::Result<Workspace> {
        let path = self.0.join(format!(".{name}"));
        let lock = fs::create_dir_all(&path).and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot write to {}", self.0.display()))?;
        // Some cluster file systems have no locks. Two sweeps at once then waste time, but damage no result.
        let is_taken = || matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if LOCK_ATTEMPTS.into_iter().all(|pause| is_taken().then(|| thread::sleep(pause)).is_some()) {
            bail!("another icbench is running this sweep in {}", self.0.display());
        }
        let workspace = Workspace { path, lock: Some(lock) };
        if Plan::read(&self.plan_path()).ok().as_ref() != Some(plan) {
            workspace.stage(plan)?;
            workspace.publish(&self.plan_path())?;
        }
        Ok(workspace)
    }
}

/// It is removed when it is dropped. After a kill, the next sweep takes it over with its decoded images.
pub struct Workspace {
    path: PathBuf,
    lock: Option<File>,
}

impl Workspace {
    pub fn image_cache(&self) -> PathBuf {
        self.path.join("images")
    }

    /// Where this process and its children write the next file.
    pub fn staged(&self) -> PathBuf {
        self.path.join(format!("staged-{}", std::process::id()))
    }

    pub fn stage(&self, document: &impl Serialize) -> Result<(), OutputError> {
        write_file(&self.staged(), |file| {
            serde_json::to_writer_pretty(&mut *file, document)?;
            writeln!(file)
        })
    }

    /// Stores its point's flags in the staged result, if that is of a run that got as far as measuring.
    pub fn note_flags(&self, flags: Vec<String>) -> Result<(), OutputError> {
        match Stored::read(&self.staged()) {
            Ok(Stored { record, .. }) if !record.key.is_empty() => {
                self.stage(&Record { sweep_flags: Some(flags), ..record })
            }
            _ => Ok(()),
        }
    }

    /// Moves the staged file to `path`, and says whether there was one.
    pub fn publish(&self, path: &Path) -> anyhow::Result<bool> {
        match fs::rename(self.staged(), path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            moved => moved.map(|()| true).with_context(|| format!("cannot write to {}", path.display())),
        }
    }

    /// A killed sweep may have had the same process number, as is usual in containers.
    pub fn discard_staged(&self) {
        let _ = fs::remove_file(self.staged());
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.image_cache());
        // NFS and Windows keep a folder while a file in it is open.
        self.lock = None;
        let _ = fs::remove_dir_all(&self.path);
    }
}
