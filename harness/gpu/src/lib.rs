//! Internal to icbench: the wgpu back end.

#![allow(unsafe_code)]

mod adapter;
mod backend;
mod clocks;
mod context;
mod device;
mod kernel;
mod memory;
mod model;
mod ops;
mod options;
mod overlap;
mod prepare;
mod shaders;
mod stream;
mod task;
mod tune;

pub use backend::{GpuBackend, adapters};
pub use options::GpuOptions;
