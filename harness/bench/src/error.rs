//! Why a benchmark gave no result.

use std::fmt;

use icbench_engine::EngineError;
use icbench_graph::GraphError;

/// Why a benchmark gave no result. The message names the setting or file, and the cause.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is malformed, or contradicts another setting or the model.
    #[error("{0}")]
    Usage(String),
    /// A file, the device or the machine could not do what was asked.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn failed(cause: impl fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }
}

impl From<EngineError> for Error {
    fn from(error: EngineError) -> Self {
        Self::failed(error)
    }
}

impl From<GraphError> for Error {
    fn from(error: GraphError) -> Self {
        Self::failed(error)
    }
}
