//! The tuning file: JSON, replaced atomically under a lock so that concurrent runs keep each other's choices.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use icbench_io::atomic_file;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Choice, Choices, Scope};

const FORMAT_VERSION: u32 = 1;

/// Every tuning file starts with these bytes.
const OPENING: &[u8] = b"{\n  \"icbench_tuning_version\": 1,";

/// What the files of every version have.
#[derive(Deserialize)]
struct Header {
    icbench_tuning_version: u32,
}

#[derive(Serialize, Deserialize)]
struct Document {
    icbench_tuning_version: u32,
    scopes: Vec<Section>,
}

#[derive(Serialize, Deserialize)]
struct Section {
    #[serde(flatten)]
    scope: Scope,
    layers: BTreeMap<String, Choice>,
}

/// The stored choices; none if there is no file yet.
pub fn read(path: &Path) -> io::Result<Choices> {
    bytes_of(path)?.map_or(Ok(Choices::new()), |bytes| parse(&bytes))
}

/// Adds `new` to the file. A damaged tuning file is set aside; any other file is left alone.
pub fn merge(path: &Path, new: Choices) -> io::Result<()> {
    if atomic_file::is_stream(path) {
        return Ok(());
    }
    let path = &atomic_file::followed(path);
    let lock_path = path.with_added_extension("lock");
    // Only a tuning file gets an empty lock file, which therefore vouches for one that is damaged beyond recognition.
    // It is looked for second, since another run makes it before it makes the tuning file.
    let has_lock = || fs::metadata(&lock_path).is_ok_and(|lock| lock.len() == 0);
    if !(bytes_of(path)?.is_none_or(|bytes| looks_like_ours(&bytes)) || has_lock()) {
        return Err(io::Error::other("it is no tuning file, so remove it or name another"));
    }
    atomic_file::check_replaceable(path)?;
    // Another user's lock file may be read-only to us, and still be locked. Another program's keeps its contents.
    let lock = File::options().create(true).append(true).open(&lock_path);
    let lock = lock.or_else(|cause| File::open(&lock_path).map_err(|_| cause))?;
    // Some file systems have no locks. The file is then still whole, but may lack the choices of a concurrent run.
    let _ = lock.lock();

    let bytes = bytes_of(path)?.unwrap_or_default();
    check_version(&bytes)?;
    let stored = parse(&bytes);
    if stored.is_err() && !bytes.is_empty() {
        fs::rename(path, path.with_added_extension("damaged"))?;
    }
    let mut choices = stored.unwrap_or_default();
    for (scope, layers) in new {
        choices.entry(scope).or_default().extend(layers);
    }
    let scopes = choices.into_iter().map(|(scope, layers)| Section { scope, layers }).collect();
    let document = Document { icbench_tuning_version: FORMAT_VERSION, scopes };
    atomic_file::replace(path, |file| Ok(serde_json::to_writer_pretty(file, &document)?))
}

/// Nothing for a device such as `/dev/null`, which stands for no tuning file.
fn bytes_of(path: &Path) -> io::Result<Option<Vec<u8>>> {
    if atomic_file::is_stream(path) {
        return Ok(None);
    }
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Whether this is a tuning file, a part of one, or the zeros that a power cut can leave.
fn looks_like_ours(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains("\"icbench_tuning_version\"")
        || OPENING.starts_with(bytes)
        || bytes.iter().all(|&byte| byte == 0)
}

fn check_version(bytes: &[u8]) -> io::Result<()> {
    match from_json::<Header>(bytes).map(|header| header.icbench_tuning_version) {
        Ok(version) if version != FORMAT_VERSION => Err(io::Error::other(format!("it has format version {version}"))),
        _ => Ok(()),
    }
}

fn parse(bytes: &[u8]) -> io::Result<Choices> {
    check_version(bytes)?;
    let document: Document = from_json(bytes)?;
    Ok(document.scopes.into_iter().map(|section| (section.scope, section.layers)).collect())
}

/// An editor may have added a byte-order mark.
fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}
