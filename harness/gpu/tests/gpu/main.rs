//! The GPU back end against the reference, on the best adapter that there is, software included.

mod conformance;

use icbench_engine::DeviceKind;
use icbench_gpu::{GpuBackend, GpuOptions, adapters};

fn options() -> GpuOptions {
    GpuOptions { device: Some("0".into()), ..GpuOptions::default() }
}

fn open() -> GpuBackend {
    GpuBackend::open(&options()).unwrap()
}

/// wgpu's default limits, no optional feature, and bounds checks.
fn open_baseline() -> GpuBackend {
    GpuBackend::open(&GpuOptions { baseline: true, ..options() }).unwrap()
}

fn is_software() -> bool {
    adapters()[0].info.kind == DeviceKind::Software
}
