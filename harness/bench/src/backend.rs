//! Opening the chosen back end, and preparing a model on it.

use std::sync::Arc;

use icbench_engine::{Backend, DeviceKind, Fallback, Prepared, Reference, Tuner, TuningStats, require_support};
use icbench_gpu::{GpuBackend, GpuOptions};
use icbench_runtimes::{Delegate, Runtime, RuntimeKind};

use crate::monitor::{Event, Monitor};
use crate::plan::Plan;
use crate::record::Warning;
use crate::settings::values::BackendChoice;
use crate::{Error, Settings, runtime};

/// The back end that the settings name, or their list as one. Each must open: only layers fall back.
pub fn open_backend(settings: &Settings) -> Result<Box<dyn Backend>, Error> {
    if settings.fallbacks.is_empty() {
        return open_one(settings.backend, settings);
    }
    let backends = settings.backends().map(|choice| open_one(choice, settings).map(Arc::from));
    Ok(Box::new(Fallback::new(backends.collect::<Result<_, _>>()?).expect("the list has a first back end")))
}

fn open_one(choice: BackendChoice, settings: &Settings) -> Result<Box<dyn Backend>, Error> {
    Ok(match choice {
        BackendChoice::Cpu => Box::new(icbench_cpu::Cpu::new()?),
        BackendChoice::Reference => Box::new(Reference),
        BackendChoice::Runtime(kind @ RuntimeKind::LiteRt) if settings.device.is_some() => {
            let adapter = open_one(BackendChoice::Gpu, settings)?.device();
            runtime::check_webgpu(&adapter, &icbench_gpu::adapters(), settings.precision)?;
            Box::new(Runtime::open(kind, &[])?.with_webgpu(adapter))
        }
        BackendChoice::Runtime(kind) => Box::new(Runtime::open(kind, &[])?),
        BackendChoice::Gpu => {
            let pipeline_cache = dirs::cache_dir().map(|cache| cache.join("icbench").join("pipelines"));
            Box::new(GpuBackend::open(&GpuOptions {
                device: settings.device.clone(),
                pipeline_cache,
                ..Default::default()
            })?)
        }
    })
}

/// The GPU that the settings name, else a real GPU if there is one, else the CPU. The `backend` setting is not read.
pub fn open_gpu_else_cpu(settings: &Settings) -> Result<Box<dyn Backend>, Error> {
    let has_gpu = || icbench_gpu::adapters().iter().any(|adapter| adapter.info.kind != DeviceKind::Software);
    let backend = if settings.device.is_some() || has_gpu() { BackendChoice::Gpu } else { BackendChoice::Cpu };
    open_one(backend, settings)
}

/// A TFLite delegate that computes on the back end that the settings name, and as they say.
pub fn open_delegate(settings: &Settings) -> Result<Delegate, Error> {
    if let Some(kind) = settings.backend.runtime() {
        return Err(Error::Usage(format!("the delegate runs on icbench's own back ends, and not on {}", kind.name())));
    }
    Ok(Delegate {
        options: settings.engine_options(),
        fast_math: settings.fast_math,
        tuning: settings.tuning,
        tuning_file: settings.tuning_path(),
        ..Delegate::new(open_backend(settings)?.into())
    })
}

/// A prepared model, and what preparing it involved.
pub struct Ready {
    pub model: Arc<dyn Prepared>,
    pub tuning: TuningStats,
    pub warnings: Vec<Warning>,
}

/// Packs and tunes the plan's graph, and stores what tuning found.
pub fn prepare(backend: &dyn Backend, plan: &Plan, settings: &Settings, monitor: &Monitor) -> Result<Ready, Error> {
    require_support(backend, &plan.graph)?;
    let level = settings.tuning;
    let mut tuner = settings.tuning_path().map_or_else(|| Tuner::new(level), |path| Tuner::open(level, path));
    let monitor = monitor.clone();
    tuner.on_progress(move |layer| monitor.tell(Event::Tuning { layer }));
    let source = plan.handover.as_ref().map_or((&plan.graph).into(), |file| file.source(Some(&plan.graph)));
    let model = backend.prepare(source, &plan.options, &mut tuner)?;
    tuner.save();
    let warnings = tuner.notices().iter().cloned().chain(model.notices()).map(Warning::from).collect();
    Ok(Ready { model, tuning: tuner.stats(), warnings })
}
