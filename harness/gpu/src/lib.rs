//! Internal to icbench: the wgpu back end.

#![allow(unsafe_code)]
#![allow(dead_code, unused_imports)]

mod adapter;
mod backend;
mod device;

pub use adapter::{Adapter, adapters};
pub use backend::{GpuBackend, GpuOptions};
