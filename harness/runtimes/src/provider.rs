//! ONNX Runtime's execution providers, by name.

use std::fmt;
use std::str::FromStr;

const SUFFIX: &str = "executionprovider";

/// An execution provider's name, in lower case and without `ExecutionProvider`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Provider(String);

impl Provider {
    pub fn name(&self) -> &str {
        &self.0
    }

    /// Whether it is ONNX Runtime's own, which needs no asking for.
    pub fn is_cpu(&self) -> bool {
        *self == Self::default()
    }
}

impl Default for Provider {
    fn default() -> Self {
        Self("cpu".into())
    }
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase();
        let name = name.strip_suffix(SUFFIX).unwrap_or(&name);
        if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric()) {
            return Err(format!("`{text}` is not the name of one execution provider, such as openvino"));
        }
        Ok(Self(name.to_owned()))
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
