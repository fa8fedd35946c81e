//! The runtimes that there are.

use std::path::Path;

use icbench_import::Format;

use crate::instance::{Fallible, Library};

/// Checks an opened library, found at the path, and readies it for use.
type Start = fn(libloading::Library, &Path) -> Fallible<Box<dyn Library>>;

/// How a runtime is named, installed and started.
pub struct Package {
    pub backend: &'static str,
    pub title: &'static str,
    pub formats: &'static [Format],
    /// The package on PyPI that carries the library, from the oldest version that will do.
    pub requirement: &'static str,
    /// The library's folder within `site-packages`.
    pub folder: &'static str,
    /// The library's name without prefix, suffix or version.
    pub stem: &'static str,
    /// What must hold before any of the library's code runs.
    #[cfg(feature = "engines")]
    pub check_environment: fn() -> Result<(), String>,
    #[cfg(feature = "engines")]
    pub start: Start,
}

pub const LITERT: Package = Package {
    backend: "litert",
    title: "LiteRT",
    formats: &[Format::Tflite],
    requirement: "ai-edge-litert>=2.4",
    folder: "ai_edge_litert",
    stem: "LiteRt",
    #[cfg(feature = "engines")]
    check_environment: || Ok(()),
    #[cfg(feature = "engines")]
    start: crate::litert::start,
};

pub const ONNX_RUNTIME: Package = Package {
    backend: "onnxruntime",
    title: "ONNX Runtime",
    formats: &[Format::Onnx],
    requirement: "onnxruntime>=1.21",
    folder: "onnxruntime/capi",
    stem: "onnxruntime",
    #[cfg(feature = "engines")]
    check_environment: crate::telemetry::require_off,
    #[cfg(feature = "engines")]
    start: crate::onnxruntime::start,
};

/// Only OpenVINO's Python tools have telemetry, and they are never loaded.
pub const OPENVINO: Package = Package {
    backend: "openvino",
    title: "OpenVINO",
    formats: &[Format::Onnx, Format::Tflite],
    requirement: "openvino>=2025.1",
    folder: "openvino/libs",
    stem: "openvino_c",
    #[cfg(feature = "engines")]
    check_environment: || Ok(()),
    #[cfg(feature = "engines")]
    start: crate::openvino::start,
};

#[cfg(not(feature = "engines"))]
impl Package {
    pub fn load(&self, _: &[std::path::PathBuf]) -> Result<(std::path::PathBuf, Box<dyn Library>), String> {
        Err(format!("{} cannot be used: this icbench was built without the feature `runtimes`", self.title))
    }
}
