//! The GPU back end against the reference, on the best adapter that there is, software included.

mod cases;
mod conformance;
mod faults;
mod features;
mod large;
mod tuning;

use std::sync::Arc;

use icbench_conformance::{Case, Group};
use icbench_engine::{Backend, DeviceKind, EngineError, Options, Prepared, Tuner};
use icbench_gpu::{GpuBackend, GpuOptions, adapters};
use icbench_graph::Graph;

fn options() -> GpuOptions {
    GpuOptions { device: Some("0".into()), without: Some(String::new()), ..GpuOptions::default() }
}

fn open() -> GpuBackend {
    GpuBackend::open(&options()).unwrap()
}

fn open_without(features: &str) -> GpuBackend {
    GpuBackend::open(&GpuOptions { without: Some(features.into()), ..options() }).unwrap()
}

/// wgpu's default limits, no optional feature, and bounds checks.
fn open_baseline() -> GpuBackend {
    GpuBackend::open(&GpuOptions { baseline: true, ..options() }).unwrap()
}

fn is_software() -> bool {
    adapters()[0].info.kind == DeviceKind::Software
}

/// The first float chain with that in its name, which is in NHWC.
fn chain(name: &str) -> Case {
    Group::Chains.cases(false).into_iter().find(|case| case.name.contains(name)).unwrap()
}

fn prepare(backend: &GpuBackend, graph: &Graph, tuner: &mut Tuner) -> Result<Arc<dyn Prepared>, EngineError> {
    backend.prepare(graph.into(), &Options::default(), tuner)
}

fn has_notice(model: &dyn Prepared, code: &str) -> bool {
    model.notices().iter().any(|notice| notice.code == code)
}
