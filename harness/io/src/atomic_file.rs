//! Writing a file so that a kill or a full disk leaves the old contents or the new, and never a part of either.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, PersistError};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Replaces the file at `path` in one step, once all of it is on disk. The file keeps its permissions, links to it
/// survive, and missing folders are made. A [stream](is_stream) is appended to instead.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    if is_stream(path) {
        return write_all(&File::options().append(true).open(path)?, write);
    }
    let path = followed(path);
    let old = old_file(&path)?;
    let file = stage_in(folder_of(&path))?;
    if let Some(old) = old {
        // Some file systems have no permissions to set.
        let _ = file.as_file().set_permissions(old.permissions());
    }
    fill(file, write)?.persist(&path)?;
    Ok(())
}

/// Replaces the file at `path` in one step without waiting for the disk, for files that are many and can be made again.
/// A kill leaves it whole, but a power cut may not.
pub fn replace_unsynced(path: &Path, contents: &[u8]) -> io::Result<()> {
    let file = stage_in(folder_of(path))?;
    file.as_file().write_all(contents)?;
    file.persist(path)?;
    Ok(())
}

/// Fails unless [`replace`] could write `path`. It makes missing folders, and touches no file.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    if is_stream(path) {
        return Ok(());
    }
    old_file(path)?;
    // A full disk still makes empty files.
    stage_in(folder_of(&followed(path)))?.as_file().write_all(b" ")
}

/// A whole hidden file in the folder of `path`, which is removed unless it is persisted.
pub fn stage_beside(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<NamedTempFile> {
    fill(stage_in(folder_of(path))?, write)
}

/// Moves a staged file to `path`, unless something is there.
pub fn persist_new(file: NamedTempFile, path: &Path) -> Result<File, PersistError> {
    file.persist_noclobber(path).or_else(|refused| match refused.error.kind() {
        io::ErrorKind::AlreadyExists => Err(refused),
        _ => reserve_and_persist(refused.file, path),
    })
}

/// For a file system without hard links or an exclusive rename, such as Android's shared storage.
fn reserve_and_persist(file: NamedTempFile, path: &Path) -> Result<File, PersistError> {
    match File::create_new(path).map(drop) {
        Ok(()) => file.persist(path).inspect_err(|_| drop(fs::remove_file(path))),
        Err(error) => Err(PersistError { error, file }),
    }
}

/// Whether `path` is a device, a pipe or an open descriptor. A file behind `/dev/stdout` is not ours to replace.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor = |step: PathBuf| step.starts_with("/dev/fd") || step.starts_with("/proc/self/fd");
    fs::metadata(path).is_ok_and(|found| !found.is_dir() && (!found.is_file() || links(path).any(is_descriptor)))
}

/// Where `path` leads after any symbolic links, even if nothing is there yet.
pub fn followed(path: &Path) -> PathBuf {
    links(path).last().unwrap_or_default()
}

fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let next = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS + 1)
}

/// The file that is about to be replaced, if there is one and it may be.
fn old_file(path: &Path) -> io::Result<Option<fs::Metadata>> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(found) if found.permissions().readonly() => Err(io::Error::other("the file is read-only")),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// An empty hidden file, with the permissions of any new file and not those of a temporary one.
fn stage_in(folder: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().make_in(folder, |path| File::create_new(path))
}

fn fill(file: NamedTempFile, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<NamedTempFile> {
    write_all(file.as_file(), write)?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn write_all(file: &File, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::new(file);
    write(&mut writer)?;
    writer.flush()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_name_gets_the_file_and_a_taken_one_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result.json");
        let staged = |text: &str| stage_beside(&path, |file| file.write_all(text.as_bytes())).unwrap();
        reserve_and_persist(staged("first"), &path).unwrap();
        let refused = reserve_and_persist(staged("second"), &path).unwrap_err();
        assert_eq!(refused.error.kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(fs::read_to_string(&path).unwrap(), "first");
        assert_eq!(fs::read_to_string(refused.file.path()).unwrap(), "second");
    }
}
