//! Why a back end could not prepare or run a model.

use icbench_graph::GraphError;

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// One line for each node that cannot run, with its name, type and the reason.
    #[error("the {backend} back end cannot run these nodes:\n  {}", nodes.join("\n  "))]
    UnsupportedNodes { backend: &'static str, nodes: Vec<String> },
    /// A setting that this back end or device cannot honour.
    #[error("{0}")]
    Unsupported(String),
    /// No such device, or one that failed or was lost.
    #[error("{0}")]
    Device(String),
    /// The model's tensors do not fit.
    #[error("{0}")]
    Memory(String),
    #[error(transparent)]
    Graph(#[from] GraphError),
}
