//! The options that a device is opened with.

use std::path::PathBuf;
use std::time::Duration;

/// Which adapter to open, and how.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GpuOptions {
    /// An index or part of a name from [`adapters`](crate::adapters), or `software`. The default is the best real GPU.
    pub device: Option<String>,
    /// A folder in which compiled pipelines are kept from run to run.
    pub pipeline_cache: Option<PathBuf>,
    /// Keeps to what every adapter has: default limits, no optional feature, and shaders with bounds checks.
    pub baseline: bool,
    /// The optional features to leave alone, as a list of their names. The default is `ICBENCH_GPU_WITHOUT`.
    pub without: Option<String>,
    /// For tests: runs the kernels for cooperative matrices on plain shader code, which needs `f16` and `subgroups`.
    pub emulate_matrices: bool,
    /// The longest wait for the device. The default is a minute, and half an hour for a software adapter.
    pub timeout: Option<Duration>,
}
