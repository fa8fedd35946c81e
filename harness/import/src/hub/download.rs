//! Downloading one blob, in as many pieces as it takes.
//!
//! A lock cannot be relied on, so each download writes to a draft of its own, `HASH.RANDOM.incomplete`. To resume, it
//! starts with a copy of the longest draft that it finds.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use sha1::Sha1;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::backoff::Backoff;
use super::snapshot::{RemoteFile, SHA1_DIGITS};

const DRAFT_SUFFIX: &str = ".incomplete";
const CHUNK_BYTES: u64 = 1 << 16;

/// What `create` makes in `folder`, under a name that no other process has.
pub fn draft<T>(folder: &Path, name: &str, create: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().prefix(&format!("{name}.")).suffix(DRAFT_SUFFIX).make_in(folder, create)
}

/// Puts `remote` into the folder `blobs`, under its hash. `open` gives its contents from an offset on.
pub fn fetch<R: Read>(
    remote: &RemoteFile,
    blobs: &Path,
    mut open: impl FnMut(u64) -> io::Result<R>,
    progress: &mut dyn FnMut(u64),
) -> io::Result<()> {
    let leftovers = leftovers(blobs, &remote.hash);
    let mut draft = draft(blobs, &remote.hash, |path| File::create_new(path))?;
    let longest = leftovers.iter().max_by_key(|(_, length)| length);
    if let Some(leftover) = longest.and_then(|(path, _)| File::open(path).ok()) {
        io::copy(&mut leftover.take(remote.size), draft.as_file_mut())?;
    }
    let mut is_resumed = draft.stream_position()? > 0;
    let outcome = loop {
        if let Err(cause) = receive(draft.as_file_mut(), remote.size, &mut open, progress) {
            let has_bytes = draft.stream_position().is_ok_and(|length| length > 0);
            draft.disable_cleanup(has_bytes && cause.kind() != io::ErrorKind::StorageFull);
            break Err(cause);
        }
        match check(draft.as_file_mut(), remote) {
            Ok(()) => break Ok(()),
            Err(cause) if !is_resumed => break Err(cause),
            // The leftover may have been damaged.
            Err(_) => is_resumed = false,
        }
        draft.as_file().set_len(0)?;
        draft.rewind()?;
    };
    let outcome = outcome.and_then(|()| publish(draft, &blobs.join(&remote.hash)));
    // One that has grown meanwhile belongs to a download that is still running.
    for (path, length) in leftovers {
        if path.metadata().is_ok_and(|found| found.len() == length) {
            let _ = fs::remove_file(path);
        }
    }
    outcome
}

fn publish(draft: NamedTempFile, blob: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    match draft.persist(blob) {
        // A download that has finished took this draft for a leftover.
        Err(gone) if gone.error.kind() == io::ErrorKind::NotFound && blob.is_file() => Ok(()),
        persisted => Ok(persisted.map(drop)?),
    }
}

/// The drafts of a blob, with their lengths.
fn leftovers(blobs: &Path, hash: &str) -> Vec<(PathBuf, u64)> {
    let is_draft = |name: &str| name.starts_with(hash) && name.ends_with(DRAFT_SUFFIX);
    let entries = fs::read_dir(blobs).into_iter().flatten().flatten();
    let drafts = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_draft));
    drafts.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.len()))).collect()
}

/// Appends to `file` until it has `size` bytes. It gives up only on a server that makes no more headway.
fn receive<R: Read>(
    file: &mut File,
    size: u64,
    open: &mut impl FnMut(u64) -> io::Result<R>,
    progress: &mut dyn FnMut(u64),
) -> io::Result<()> {
    let mut done = file.stream_position()?;
    let mut backoff = Backoff::new();
    let mut chunk = Vec::new();
    progress(done);
    while done < size {
        let mut body = open(done)?;
        let cause = loop {
            chunk.clear();
            let read = body.by_ref().take(CHUNK_BYTES.min(size - done)).read_to_end(&mut chunk);
            if !chunk.is_empty() {
                done += io::copy(&mut &chunk[..], file)?;
                progress(done);
                backoff = Backoff::new();
            }
            match read {
                _ if done == size => return Ok(()),
                Ok(0) => break io::ErrorKind::UnexpectedEof.into(),
                Ok(_) => {}
                Err(cause) => break cause,
            }
        };
        if !backoff.wait(None) {
            return Err(io::Error::other(format!("it stopped after {done} of {size} bytes: {cause}")));
        }
    }
    Ok(())
}

/// Fails unless `file` has the hash that the hub announced.
fn check(file: &mut File, remote: &RemoteFile) -> io::Result<()> {
    file.rewind()?;
    let hash = if remote.hash.len() == SHA1_DIGITS {
        let mut hasher = Sha1::new_with_prefix(format!("blob {}\0", remote.size));
        io::copy(file, &mut hasher)?;
        format!("{:x}", hasher.finalize())
    } else {
        let mut hasher = Sha256::new();
        io::copy(file, &mut hasher)?;
        format!("{:x}", hasher.finalize())
    };
    if hash != remote.hash {
        return Err(io::Error::other(format!("its hash is {hash}, not the announced {}", remote.hash)));
    }
    Ok(())
}
