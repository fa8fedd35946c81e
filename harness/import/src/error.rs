//! Why a model could not be read or written.

use std::fmt;
use std::path::PathBuf;

use icbench_graph::GraphError;

use crate::Operation;

/// A fault, and the file or folder that has it.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct ImportError {
    pub path: PathBuf,
    pub fault: Fault,
}

/// What is wrong with a model, wherever it came from.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    /// The file breaks its format's rules or contradicts itself.
    #[error("the model is damaged: {0}")]
    Damaged(String),
    /// The file may be sound, but it needs something that icbench lacks or exceeds a limit.
    #[error("{0}")]
    Unsupported(String),
    /// Some operations are refused. This holds all of the file's operations, in its order.
    #[error("{}", Refusals(.0))]
    UnsupportedOperations(Vec<Operation>),
    /// The [`crate::ReadOptions`] do not fit this model.
    #[error("{0}")]
    Options(String),
}

impl Fault {
    pub(crate) fn damaged(reason: impl Into<String>) -> Self {
        Self::Damaged(reason.into())
    }

    pub(crate) fn unsupported(reason: impl Into<String>) -> Self {
        Self::Unsupported(reason.into())
    }

    /// The same fault, as that of the file at `path`.
    pub fn in_file(self, path: impl Into<PathBuf>) -> ImportError {
        ImportError { path: path.into(), fault: self }
    }
}

impl From<GraphError> for Fault {
    fn from(error: GraphError) -> Self {
        match error {
            GraphError::TooManyNodes => Self::Unsupported(error.to_string()),
            _ => Self::Damaged(error.to_string()),
        }
    }
}

/// One line for each refused operation.
struct Refusals<'a>(&'a [Operation]);

impl fmt::Display for Refusals<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let refused = self.0.iter().filter(|operation| !operation.is_supported()).count();
        write!(f, "icbench cannot run {refused} of the model's {} operations:", self.0.len())?;
        for Operation { name, kind, refusal, .. } in self.0 {
            if let Some(reason) = refusal {
                write!(f, "\n  {} ({}): {reason}", name.escape_debug(), kind.escape_debug())?;
            }
        }
        Ok(())
    }
}
