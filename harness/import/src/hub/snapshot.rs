//! The files of one commit of a repository, from the cache or else from the hub.

use std::path::PathBuf;
use std::{fmt, io};

use super::backoff::Backoff;
use super::cache::Cache;
use super::client::{Client, Lookup};
use super::{Hub, Progress};
use crate::{Fault, Notice};

impl Hub {
    /// Finds the commit that `repository` names now, by asking about `probe`, a file that it must have.
    pub(crate) fn open(&self, repository: Repository, probe: &str) -> Result<Snapshot, Fault> {
        let root = self.cache.as_ref().ok_or_else(|| failure("there is no home folder for the cache: set HF_HOME"))?;
        let cache = Cache::new(root, &repository);
        let cached = cache.commit(&repository.revision);
        if self.offline {
            let commit = cached.ok_or_else(|| failure(format!("HF_HUB_OFFLINE is set, and it is not in {cache}")))?;
            return Ok(Snapshot { repository, commit, cache, client: None, notice: None });
        }
        let client = Client::new(self)?;
        let (commit, notice) = resolve(&client, &repository, probe, cached)?;
        Ok(Snapshot { repository, commit, cache, client: Some(client), notice })
    }
}

/// The commit that the hub names. If it gives no verdict, the `cached` one, with a notice.
fn resolve(
    client: &Client,
    repository: &Repository,
    probe: &str,
    cached: Option<String>,
) -> Result<(String, Option<Notice>), Fault> {
    let Repository { name, revision } = repository;
    if cached.as_ref() == Some(revision) {
        return Ok((revision.clone(), None));
    }
    // With a commit to fall back on, nobody need wait for the hub.
    let backoff = if cached.is_some() { Backoff::none() } else { Backoff::new() };
    let missing = format!("the hub has no such model or revision with a {probe}");
    let cause = match client.describe(name, revision, probe, backoff) {
        Ok(Lookup::Found(file)) => return Ok((file.commit, None)),
        Ok(Lookup::NoEntry | Lookup::NoRevision) => return Err(failure(missing)),
        Ok(Lookup::NotFound) => missing,
        Err(error) => error.to_string(),
    };
    let Some(commit) = cached else { return Err(failure(cause)) };
    let message = format!("using the cached commit {commit} of {repository}: {cause}");
    Ok((commit, Some(Notice { code: "hub_unreachable", message })))
}

fn failure(message: impl Into<String>) -> Fault {
    io::Error::other(message.into()).into()
}

/// `OWNER/NAME[@REVISION]`. Every part is safe to put in a path and in a URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Repository {
    pub name: String,
    revision: String,
}

impl Repository {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let (name, revision) = text.trim().split_once('@').unwrap_or((text.trim(), "main"));
        let is_plain = |part: &str| {
            let characters = part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            characters && !part.is_empty() && !part.starts_with('.')
        };
        let is_name = name.split('/').count() == 2 && !name.contains("--");
        if is_name && name.split('/').chain(revision.split('/')).all(is_plain) {
            Ok(Self { name: name.into(), revision: revision.into() })
        } else {
            Err(Fault::Options("a hub model is written hf:OWNER/NAME or hf:OWNER/NAME@REVISION".into()))
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.revision)
    }
}

/// The files of one commit.
pub(crate) struct Snapshot {
    repository: Repository,
    commit: String,
    cache: Cache,
    /// `None` when the cache alone may be used.
    client: Option<Client>,
    notice: Option<Notice>,
}

impl Snapshot {
    /// The path of a file in the cache, downloaded if need be, or `None` if the commit has no such file.
    pub fn file(&self, name: &str, progress: &mut dyn FnMut(Progress<'_>)) -> Result<Option<PathBuf>, Fault> {
        let path = self.cache.file(&self.commit, name);
        if path.is_file() {
            return Ok(Some(path));
        }
        if self.cache.is_known_absent(&self.commit, name) {
            return Ok(None);
        }
        let Some(client) = &self.client else {
            return Err(failure(format!("{name} is not in {}, and the hub is offline", self.cache)));
        };
        let model = &self.repository.name;
        let remote = match client.describe(model, &self.commit, name, Backoff::new())? {
            Lookup::Found(remote) => remote,
            Lookup::NoEntry => {
                // A cache that is read-only costs a request on each run, and no more.
                let _ = self.cache.mark_absent(&self.commit, name);
                return Ok(None);
            }
            Lookup::NoRevision => return Err(failure(format!("the hub has no commit {}", self.commit))),
            Lookup::NotFound => return Ok(None),
        };
        let download = |offset| client.download(model, &self.commit, name, offset);
        let mut report = |done_bytes| progress(Progress { file: name, done_bytes, total_bytes: remote.size });
        let stored = self.cache.store(&remote, &path, download, &mut report);
        stored.map_err(|error| failure(format!("cannot download {name} into {}: {error}", self.cache)))?;
        Ok(Some(path))
    }

    /// Points the revision at this commit. It comes last, so that an earlier whole snapshot stays in use offline
    /// until this one is whole too.
    pub fn finish(self) -> Result<Option<Notice>, Fault> {
        if self.cache.commit(&self.repository.revision).as_ref() != Some(&self.commit) {
            self.cache.set_commit(&self.repository.revision, &self.commit)?;
        }
        Ok(self.notice)
    }
}

/// What the hub says about a file. The commit and the hash are hexadecimal, so they are safe in paths.
pub struct RemoteFile {
    pub commit: String,
    /// SHA-256 for a large file, Git's SHA-1 of the blob for a small one.
    pub hash: String,
    pub size: u64,
}

pub const SHA1_DIGITS: usize = 40;
