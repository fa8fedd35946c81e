//! Downloads from the Hugging Face hub into the cache that Python's `huggingface_hub` also uses.

mod backoff;
mod cache;
mod client;
mod download;

use std::ffi::OsString;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Fault, Notice};
use backoff::Backoff;
use cache::Cache;
use client::{Client, Lookup};

/// How far the download of one file has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress<'a> {
    pub file: &'a str,
    pub done_bytes: u64,
    pub total_bytes: u64,
}

/// Where models come from and where they are kept.
#[derive(Clone)]
pub struct Hub {
    endpoint: String,
    cache: Option<PathBuf>,
    token: Option<Token>,
    offline: bool,
    /// The longest silence to put up with.
    timeout: Duration,
}

/// Where the access token is.
#[derive(Clone)]
enum Token {
    Variable {
        name: &'static str,
        value: String,
    },
    /// The file that `hf auth login` writes. It may not exist.
    File(PathBuf),
}

impl Hub {
    /// The settings in this process's `HF_*` variables.
    pub fn from_env() -> Self {
        Self::from_variables(|name| std::env::var_os(name))
    }

    /// Reads the variables as `huggingface_hub` does. An empty one counts as unset.
    pub fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let text = |name| variable(name).map(|value| value.to_string_lossy().trim().to_owned());
        let path = |name| {
            let path = PathBuf::from(variable(name)?);
            path.strip_prefix("~").map_or(Some(path.clone()), |rest| Some(dirs::home_dir()?.join(rest)))
        };
        let user_cache = || path("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(user_cache()?.join("huggingface")));
        let is_on = |value: String| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
        let seconds = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|value| value.parse::<u32>().ok());
        let in_variable = |name| Some(Token::Variable { name, value: text(name)? });
        let in_file = || path("HF_TOKEN_PATH").or_else(|| Some(home.as_ref()?.join("token"))).map(Token::File);
        let token = in_variable("HF_TOKEN").or_else(|| in_variable("HUGGING_FACE_HUB_TOKEN")).or_else(in_file);
        Self {
            endpoint: text("HF_ENDPOINT").as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').into(),
            cache: path("HF_HUB_CACHE").or(home.map(|home| home.join("hub"))),
            token: token.filter(|_| !text("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_some_and(is_on)),
            offline: text("HF_HUB_OFFLINE").is_some_and(is_on),
            timeout: Duration::from_secs(seconds.unwrap_or(30).into()),
        }
    }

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

/// Fails if `path` leads to a file of the cache that no longer has the SHA-256 that it is named after.
pub(crate) fn check_download(path: &Path, sha256: &str) -> Result<(), Fault> {
    let Ok(blob) = path.canonicalize() else { return Ok(()) };
    let name = blob.file_name().unwrap_or_default().to_string_lossy();
    if blob.ends_with(Path::new("blobs").join(&*name)) && is_hex(&name, SHA256_DIGITS) && name != sha256 {
        let blob = blob.display();
        return Err(Fault::damaged(format!("it has changed since its download; delete {blob} to fetch it again")));
    }
    Ok(())
}

fn failure(message: impl Into<String>) -> Fault {
    io::Error::other(message.into()).into()
}

/// `OWNER/NAME[@REVISION]`. Every part is safe to put in a path and in a URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Repository {
    name: String,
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
struct RemoteFile {
    commit: String,
    /// SHA-256 for a large file, Git's SHA-1 of the blob for a small one.
    hash: String,
    size: u64,
}

const SHA1_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
