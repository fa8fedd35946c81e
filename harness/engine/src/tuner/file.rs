//! The tuning file: JSON, replaced atomically under a lock so that concurrent runs keep each other's choices.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Choice, Choices, Scope};

const FORMAT_VERSION: u32 = 1;

/// Every tuning file starts with these bytes, which tells a damaged one from a file that is not ours to replace.
const OPENING: &[u8] = b"{\n  \"icbench_tuning_version\": 1,";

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

/// Adds `new` to the file. A damaged tuning file is replaced; any other file is left alone.
pub fn merge(path: &Path, new: Choices) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let lock = File::create(path.with_added_extension("lock"))?;
    lock.lock()?;

    let bytes = bytes_of(path)?.unwrap_or_default();
    let mut choices = match parse(&bytes) {
        Ok(choices) => choices,
        Err(_) if bytes.starts_with(OPENING) || OPENING.starts_with(&bytes) => Choices::new(),
        Err(_) => return Err(io::Error::other("it is no tuning file of this version, so remove it or name another")),
    };
    for (scope, layers) in new {
        choices.entry(scope).or_default().extend(layers);
    }
    let scopes = choices.into_iter().map(|(scope, layers)| Section { scope, layers }).collect();
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.write_all(&serde_json::to_vec_pretty(&Document { icbench_tuning_version: FORMAT_VERSION, scopes })?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

fn bytes_of(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn parse(bytes: &[u8]) -> io::Result<Choices> {
    let document: Document = serde_json::from_slice(bytes)?;
    if document.icbench_tuning_version != FORMAT_VERSION {
        return Err(io::Error::other(format!("it has format version {}", document.icbench_tuning_version)));
    }
    Ok(document.scopes.into_iter().map(|section| (section.scope, section.layers)).collect())
}
