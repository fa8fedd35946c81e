//! Reading a result file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Record, SCHEMA_VERSION};

/// It stops an archive or a device that was named by mistake.
const MAX_BYTES: u64 = 256 << 20;

/// Why a file is no result. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is not valid JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("it is not a result of `icbench run`")]
    NotAResult,
    #[error("it has schema version {0}, and this icbench reads version {SCHEMA_VERSION}")]
    OtherVersion(u64),
    #[error("it is a damaged result: {0}")]
    Damaged(serde_json::Error),
}

/// A result as it was stored.
#[derive(Debug)]
pub struct Stored {
    pub record: Record,
    pub fields: Fields,
}

/// The sections of a result that say what was run and where, for holding one result against another name by name.
///
/// Unlike a [`Record`], they keep the fields of a later release, and lack those that an earlier one did not have.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    schema_version: Option<u64>,
    pub tool: Map<String, Value>,
    pub tags: Map<String, Value>,
    pub host: Map<String, Value>,
    pub device: Map<String, Value>,
    pub model: Map<String, Value>,
    pub config: Map<String, Value>,
    pub dataset: Map<String, Value>,
}

impl Stored {
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        Self::parse(&read_json(path)?)
    }

    pub fn parse(text: &str) -> Result<Self, ReadError> {
        // Serde would also fill a struct from a list.
        if text.trim_start().starts_with('[') {
            return Err(ReadError::NotAResult);
        }
        let fields: Fields = serde_json::from_str(text).map_err(|cause| explain(text, cause))?;
        check_version(fields.schema_version)?;
        Ok(Self { record: serde_json::from_str(text).map_err(ReadError::Damaged)?, fields })
    }
}

impl Fields {
    pub fn of(record: &Record) -> Self {
        let Record { tool, tags, host, device, model, config, dataset, .. } = record;
        let sections = serde_json::json!({
            "tool": tool, "tags": tags, "host": host, "device": device,
            "model": model, "config": config, "dataset": dataset,
        });
        Self::deserialize(sections).expect("each section is an object")
    }

    pub fn sections(&self) -> [(&'static str, &Map<String, Value>); 7] {
        [
            ("tool", &self.tool),
            ("tags", &self.tags),
            ("host", &self.host),
            ("device", &self.device),
            ("model", &self.model),
            ("config", &self.config),
            ("dataset", &self.dataset),
        ]
    }

    /// The field at a path such as `host.cpu`.
    pub fn get(&self, path: &str) -> Option<&Value> {
        let (section, name) = path.split_once('.')?;
        self.sections().into_iter().find(|(own, _)| *own == section)?.1.get(name)
    }

    /// What would be typed after a flag, once or once for each pair, to give a setting this `value`.
    pub fn typed(value: &Value) -> Vec<String> {
        match value {
            Value::Null => Vec::new(),
            Value::Object(pairs) => pairs.iter().map(|(key, value)| format!("{key}={}", Self::text(value))).collect(),
            _ => vec![Self::text(value)],
        }
    }

    /// A value as it would be typed.
    pub fn text(value: &Value) -> String {
        value.as_str().map_or_else(|| value.to_string(), str::to_owned)
    }
}

/// The text of a JSON file: UTF-8, or what its byte-order mark says.
pub fn read_json(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)? as u64 == MAX_BYTES {
        return Err(io::Error::other("it reaches the limit of 256 MiB for such a file"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn check_version(version: Option<u64>) -> Result<(), ReadError> {
    match version.ok_or(ReadError::NotAResult)? {
        version if version == u64::from(SCHEMA_VERSION) => Ok(()),
        version => Err(ReadError::OtherVersion(version)),
    }
}

/// Why `text` could not be read, where `cause` is only the first symptom.
fn explain(text: &str, cause: serde_json::Error) -> ReadError {
    match serde_json::from_str::<Value>(text) {
        Err(cause) => ReadError::NotJson(cause),
        Ok(value) => check_version(value["schema_version"].as_u64()).err().unwrap_or(ReadError::Damaged(cause)),
    }
}
