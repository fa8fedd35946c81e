//! Why a benchmark gave no result.

use std::fmt::Display;
use std::ops::Deref;

use icbench_engine::EngineError;
use icbench_graph::GraphError;
use icbench_import::{Fault, ImportError};
use icbench_io::OutputError;

/// Why a benchmark gave no result. The message names the setting or file, and the cause.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is malformed, or contradicts another setting or the model.
    #[error("{0}")]
    Usage(String),
    /// A file, the device or the machine could not do what was asked. [`Error::kind`] says which.
    #[error("{0}")]
    Failed(Cause),
}

/// The message of a failure.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Cause {
    kind: ErrorKind,
    message: String,
}

/// What is at fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The settings: this is [`Error::Usage`].
    Usage,
    /// The model is missing or damaged, or is no image classifier.
    Model,
    /// The images or their labels cannot be read.
    Dataset,
    /// The back end, or this build, cannot do what the model or a setting needs. Another may.
    Unsupported,
    /// The device or the runtime is missing, or has failed.
    Device,
    /// The machine has too little memory, or too few threads. A smaller batch or fewer streams may fit.
    Memory,
    /// A file cannot be written.
    Output,
    /// The run was stopped before it had measured anything.
    Cancelled,
    /// None of the others.
    Other,
}

impl Error {
    /// What is at fault, for a program to match on.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Usage(_) => ErrorKind::Usage,
            Self::Failed(cause) => cause.kind,
        }
    }

    /// Whether a `failed` result should be stored for it.
    pub fn is_failure(&self) -> bool {
        !matches!(self.kind(), ErrorKind::Usage | ErrorKind::Cancelled)
    }
}

impl ErrorKind {
    /// An error of this kind.
    pub fn error(self, message: impl Display) -> Error {
        match self {
            Self::Usage => Error::Usage(message.to_string()),
            kind => Error::Failed(Cause { kind, message: message.to_string() }),
        }
    }
}

impl Deref for Cause {
    type Target = String;

    fn deref(&self) -> &String {
        &self.message
    }
}

impl From<EngineError> for Error {
    fn from(error: EngineError) -> Self {
        let kind = match error {
            EngineError::UnsupportedNodes { .. } | EngineError::Unsupported(_) => ErrorKind::Unsupported,
            EngineError::Device(_) => ErrorKind::Device,
            EngineError::Memory(_) => ErrorKind::Memory,
            EngineError::Graph(_) => ErrorKind::Model,
        };
        kind.error(error)
    }
}

impl From<GraphError> for Error {
    fn from(error: GraphError) -> Self {
        ErrorKind::Model.error(error)
    }
}

impl From<ImportError> for Error {
    fn from(error: ImportError) -> Self {
        let kind = match error.fault {
            Fault::Options(_) => ErrorKind::Usage,
            Fault::Unsupported(_) | Fault::UnsupportedOperations(_) => ErrorKind::Unsupported,
            _ => ErrorKind::Model,
        };
        kind.error(error)
    }
}

impl From<icbench_dataset::Error> for Error {
    fn from(error: icbench_dataset::Error) -> Self {
        match error {
            icbench_dataset::Error::Settings(message) => Self::Usage(message),
            other => ErrorKind::Dataset.error(other),
        }
    }
}

impl From<OutputError> for Error {
    fn from(error: OutputError) -> Self {
        match error {
            OutputError::IsAnInput { .. } => ErrorKind::Usage.error(error),
            OutputError::Unwritable { .. } => ErrorKind::Output.error(error),
        }
    }
}
