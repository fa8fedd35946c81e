//! Why a graph could not be built or changed.

/// A fault in a graph, naming the node or value that has it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum GraphError {
    /// The node or value contradicts itself or its inputs.
    #[error("{name}: {reason}")]
    Invalid { name: String, reason: String },
    /// The graph would exceed [`crate::MAX_NODES`].
    #[error("the graph has more than {} nodes", crate::MAX_NODES)]
    TooManyNodes,
}

impl GraphError {
    pub fn invalid(name: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Invalid { name: name.into(), reason: reason.into() }
    }
}
