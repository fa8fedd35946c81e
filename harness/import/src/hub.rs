//! Downloads from the Hugging Face hub into the cache that Python's `huggingface_hub` also uses.

#[cfg(feature = "hub")]
mod backoff;
#[cfg(feature = "hub")]
mod cache;
#[cfg(feature = "hub")]
mod client;
#[cfg(feature = "hub")]
mod download;
#[cfg(feature = "hub")]
mod roots;
#[cfg(feature = "hub")]
pub(crate) mod snapshot;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Fault;

/// How far the download of one file has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress<'a> {
    pub file: &'a str,
    pub done_bytes: u64,
    pub total_bytes: u64,
}

/// Where models come from and where they are kept.
#[derive(Clone)]
#[cfg_attr(not(feature = "hub"), allow(dead_code))]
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
#[cfg_attr(not(feature = "hub"), allow(dead_code))]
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
        let user_cache = || path("XDG_CACHE_HOME").or_else(icbench_io::folders::dot_cache);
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

const SHA256_DIGITS: usize = 64;

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
