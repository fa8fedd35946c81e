//! Arm NN's "cached network": the GPU's compiled pipelines, in one file that changes only on request.
//!
//! The GPU back end keeps its caches in a folder, under names for the adapter, and updates them as it compiles. So the
//! file is unpacked into a scratch folder. Each cache in it follows a line with [`MARK`], its name, size and digest.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use icbench_io::write_file;
use icbench_session::{Error, ErrorKind, sha256};

const MARK: &str = "icbench-pipelines-1";
const MAX_BYTES: u64 = 256 << 20;

pub struct CachedNetwork {
    path: PathBuf,
    scratch: TempDir,
}

impl CachedNetwork {
    /// Loads the file. One that cannot be used costs a warning, unless it is missing or empty and `will_save`.
    pub fn open(path: &Path, will_save: bool, warn: &mut dyn FnMut(String)) -> Result<Self, Error> {
        let no_room = |cause| ErrorKind::Output.error(format!("no scratch folder for the cached network: {cause}"));
        let cache = Self { path: path.to_owned(), scratch: tempfile::tempdir().map_err(no_room)? };
        let is_new = fs::metadata(path).map_or(true, |found| found.len() == 0);
        if !(is_new && will_save)
            && let Err(cause) = cache.unpack()
        {
            warn(format!("the cached network {} is not used: {cause}", path.display()));
        }
        Ok(cache)
    }

    pub(super) fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// Writes what was loaded, and what has been compiled since.
    pub fn save(&self) -> Result<(), Error> {
        let unsaved = |cause| {
            ErrorKind::Output.error(format!("the cached network {} was not saved: {cause}", self.path.display()))
        };
        let mut start = Vec::new();
        let is_read = fs::File::open(&self.path).and_then(|file| file.take(MARK.len() as u64).read_to_end(&mut start));
        if is_read.is_ok() && !MARK.as_bytes().starts_with(&start) {
            return Err(unsaved(io::Error::other("it would replace a file that is no cached network of icbench's")));
        }
        let packed = self.pack().map_err(unsaved)?;
        Ok(write_file(&self.path, |file| file.write_all(&packed))?)
    }

    fn pack(&self) -> io::Result<Vec<u8>> {
        let mut packed = Vec::new();
        for entry in fs::read_dir(self.folder())? {
            let Some(name) = entry?.file_name().into_string().ok().filter(|name| is_plain(name)) else { continue };
            let data = fs::read(self.folder().join(&name))?;
            packed.extend(format!("{MARK} {name} {} {}\n", data.len(), sha256(&data)).bytes().chain(data));
        }
        if packed.is_empty() { Err(io::Error::other("the GPU gave no compiled pipelines to keep")) } else { Ok(packed) }
    }

    fn unpack(&self) -> io::Result<()> {
        let foreign = || io::Error::other("it is damaged, or was not written by icbench");
        let found = fs::metadata(&self.path)?;
        if !found.is_file() || found.len() > MAX_BYTES {
            return Err(foreign());
        }
        let packed = fs::read(&self.path)?;
        let mut rest = &packed[..];
        loop {
            let (name, data) = take_cache(&mut rest).ok_or_else(foreign)?;
            fs::write(self.folder().join(name), data)?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }
}

/// The name and contents of the first cache in `packed`, if it is sound.
fn take_cache<'a>(packed: &mut &'a [u8]) -> Option<(&'a str, &'a [u8])> {
    let header = packed.split_off(..=packed.iter().position(|&byte| byte == b'\n')?)?;
    let words: Vec<_> = str::from_utf8(header).ok()?.split_whitespace().collect();
    let [MARK, name, size, sum] = words[..] else { return None };
    let data = packed.split_off(..size.parse().ok()?)?;
    (is_plain(name) && sum == sha256(data)).then_some((name, data))
}

/// Whether `name` is one that a cache may have, and so cannot lead out of the scratch folder.
fn is_plain(name: &str) -> bool {
    !name.starts_with('.') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}
