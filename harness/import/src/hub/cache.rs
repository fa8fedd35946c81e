//! One model's folder in the hub cache.
//!
//! `blobs/HASH` holds contents, `snapshots/COMMIT/FILE` links to them, `refs/REVISION` names a commit and
//! `.no_exist/COMMIT/FILE` records that a file is absent. A blob gets its name only after its size and hash are checked.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::download::{draft, fetch};
use super::is_hex;
use super::snapshot::{RemoteFile, Repository, SHA1_DIGITS};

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
        let mut file = draft(&self.folder, "ref", |path| File::create_new(path))?;
        file.write_all(commit.as_bytes())?;
        file.persist(create_parent(&path)?)?;
        Ok(())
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
        download: impl FnMut(u64) -> io::Result<R>,
        progress: &mut dyn FnMut(u64),
    ) -> io::Result<()> {
        // The lock only saves a second download, and some file systems have none.
        let _lock = self.lock(&remote.hash);
        let blobs = self.folder.join("blobs");
        let blob = blobs.join(&remote.hash);
        if !blob.metadata().is_ok_and(|metadata| metadata.len() == remote.size) {
            fetch(remote, &blobs, download, progress)?;
        }
        if path.is_file() {
            return Ok(());
        }
        #[cfg(unix)]
        let link = |link: &Path| std::os::unix::fs::symlink(Path::new("../../blobs").join(&remote.hash), link);
        #[cfg(not(unix))]
        let link = |link: &Path| fs::hard_link(&blob, link);
        // Android's shared storage and FAT have no links.
        let copy = || draft(&self.folder, "copy", |copy| copy_whole(&blob, copy));
        // A rename, since another process's link, or one whose blob was deleted, may be in the way.
        Ok(draft(&self.folder, "link", link).or_else(|_| copy())?.persist(create_parent(path)?)?)
    }

    /// Waits for the lock that `huggingface_hub` takes too. It must be able to write to the file, whoever runs it.
    fn lock(&self, hash: &str) -> io::Result<File> {
        let path = self.locks.join(format!("{hash}.lock"));
        let file = File::options().create(true).append(true).open(create_parent(&path)?);
        let file = file.or_else(|_| File::open(&path))?;
        // Only its owner may do this.
        #[cfg(unix)]
        let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o664));
        file.lock().map(|()| file)
    }
}

impl fmt::Display for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.folder.display().fmt(f)
    }
}

fn copy_whole(from: &Path, to: &Path) -> io::Result<()> {
    let mut copy = File::create_new(to)?;
    let copied = File::open(from).and_then(|mut original| io::copy(&mut original, &mut copy));
    copied.and_then(|_| copy.sync_all()).inspect_err(|_| drop(fs::remove_file(to)))
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    path.parent().map_or(Ok(()), fs::create_dir_all).map(|()| path)
}
