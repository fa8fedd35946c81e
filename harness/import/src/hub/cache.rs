//! One model's folder in the hub cache.
//!
//! `blobs/HASH` holds contents, `snapshots/COMMIT/FILE` links to them, `refs/REVISION` names a commit and
//! `.no_exist/COMMIT/FILE` records that a file is absent. A blob gets its name only after its size and hash are checked.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::{RemoteFile, Repository, SHA1_DIGITS, is_hex};

pub struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub fn new(root: &Path, repository: &Repository) -> Self {
        let name = format!("models--{}", repository.name.replace('/', "--"));
        Self { folder: root.join(&name), locks: root.join(".locks").join(name) }
    }

    /// The commit that `revision` is, or was last seen to name.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let named = || fs::read_to_string(self.folder.join("refs").join(revision)).ok();
        let commit = if is_hex(revision, SHA1_DIGITS) { revision.into() } else { named()?.trim().to_owned() };
        is_hex(&commit, SHA1_DIGITS).then_some(commit)
    }

    pub fn set_commit(&self, revision: &str, commit: &str) -> io::Result<()> {
        let path = self.folder.join("refs").join(revision);
        let draft = self.folder.join(format!("ref.{}.incomplete", std::process::id()));
        create_parent(&path)?;
        fs::write(&draft, commit)?;
        fs::rename(draft, path)
    }

    pub fn file(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(name)
    }

    pub fn is_known_absent(&self, commit: &str, name: &str) -> bool {
        self.absence(commit, name).exists()
    }

    pub fn mark_absent(&self, commit: &str, name: &str) -> io::Result<()> {
        fs::write(create_parent(&self.absence(commit, name))?, "")
    }

    fn absence(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(name)
    }

    /// Makes `path` lead to the contents of `remote`, downloading them unless another commit or process has.
    pub fn store<R: Read>(
        &self,
        remote: &RemoteFile,
        path: &Path,
        download: impl FnOnce() -> io::Result<R>,
        progress: &mut dyn FnMut(u64),
    ) -> io::Result<()> {
        let lock = File::create(create_parent(&self.locks.join(format!("{}.lock", remote.hash)))?)?;
        lock.lock()?;
        let blob = self.folder.join("blobs").join(&remote.hash);
        if !blob.metadata().is_ok_and(|metadata| metadata.len() == remote.size) {
            let draft = blob.with_extension("incomplete");
            let received = receive(download()?, File::create(create_parent(&draft)?)?, remote, progress);
            received.inspect_err(|_| drop(fs::remove_file(&draft)))?;
            fs::rename(draft, &blob)?;
        }
        if path.is_file() {
            return Ok(());
        }
        // A link whose blob was deleted may be in the way.
        let _ = fs::remove_file(create_parent(path)?);
        #[cfg(unix)]
        return std::os::unix::fs::symlink(Path::new("../../blobs").join(&remote.hash), path);
        #[cfg(not(unix))]
        return fs::hard_link(blob, path);
    }
}

impl fmt::Display for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.folder.display().fmt(f)
    }
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    path.parent().map_or(Ok(()), fs::create_dir_all).map(|()| path)
}

/// Copies `body` to `file`, and fails unless it has the size and the hash that the hub announced.
fn receive(body: impl Read, mut file: File, remote: &RemoteFile, progress: &mut dyn FnMut(u64)) -> io::Result<()> {
    let mut hasher: Box<dyn sha2::digest::DynDigest> = match remote.hash.len() {
        SHA1_DIGITS => Box::new(Sha1::new_with_prefix(format!("blob {}\0", remote.size))),
        _ => Box::new(Sha256::new()),
    };
    let (mut body, mut buffer, mut done) = (body.take(remote.size + 1), vec![0; 1 << 16], 0);
    loop {
        progress(done.min(remote.size));
        let stopped = |error| io::Error::other(format!("it stopped after {done} of {} bytes: {error}", remote.size));
        let count = body.read(&mut buffer).map_err(stopped)?;
        if count == 0 {
            break;
        }
        hasher.update(&buffer[..count]);
        file.write_all(&buffer[..count])?;
        done += count as u64;
    }
    if done != remote.size {
        return Err(io::Error::other(format!("it does not have the announced {} bytes", remote.size)));
    }
    let hash: String = hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    if hash != remote.hash {
        return Err(io::Error::other(format!("its hash is {hash}, not the announced {}", remote.hash)));
    }
    file.sync_all()
}
