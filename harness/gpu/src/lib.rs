//! Internal to icbench: the wgpu back end.

#![allow(unsafe_code)]

mod adapter;
mod backend;
mod clocks;
mod device;
mod kernel;
mod memory;
mod model;
mod ops;
mod overlap;
mod shaders;
mod site;
mod stream;
mod task;
mod tune;

pub use adapter::{Adapter, adapters};
pub use backend::{GpuBackend, GpuOptions};
