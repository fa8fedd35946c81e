//! Opening back ends. Every program does it here.

use std::path::PathBuf;
use std::sync::Arc;

use icbench_engine::{Adapter, Backend, DeviceInfo, DeviceKind, Fallback, Precision, Reference};
use icbench_record::Device;
use icbench_runtimes::{Configuration, Runtime, RuntimeKind};

use crate::settings::BackendChoice;
use crate::{Error, ErrorKind, Settings, host};

/// The back end that the settings name, or their list as one. Each must open: only layers fall back.
pub fn open(settings: &Settings) -> Result<Box<dyn Backend>, Error> {
    let open =
        |choice| open_one(choice, settings, icbench_io::folders::cache().map(|cache| cache.join("icbench/pipelines")));
    if settings.fallbacks.is_empty() {
        return open(settings.backend);
    }
    let backends = settings.backends().map(|choice| open(choice).map(Arc::from));
    Ok(Box::new(Fallback::new(backends.collect::<Result<_, _>>()?).expect("the list has a first back end")))
}

/// Opens `choice` on the settings' device. A GPU keeps its compiled pipelines in the folder `pipeline_cache`.
pub fn open_one(
    choice: BackendChoice,
    settings: &Settings,
    pipeline_cache: Option<PathBuf>,
) -> Result<Box<dyn Backend>, Error> {
    Ok(match choice {
        BackendChoice::Cpu => Box::new(icbench_cpu::Cpu::new()?.with_name(host::cpu_name())),
        BackendChoice::Gpu => open_gpu(settings.device.clone(), pipeline_cache)?,
        BackendChoice::Reference => Box::new(Reference),
        BackendChoice::Runtime(kind @ RuntimeKind::LiteRt) if settings.device.is_some() => {
            let adapter = open_gpu(settings.device.clone(), pipeline_cache)?.device();
            check_webgpu(&adapter, &adapters()?, settings.precision)?;
            Box::new(open_runtime(kind, settings)?.with_webgpu(adapter))
        }
        BackendChoice::Runtime(kind) => Box::new(open_runtime(kind, settings)?),
    })
}

/// What the settings tell another runtime.
pub(crate) fn configuration(settings: &Settings) -> Configuration {
    Configuration::new(settings.backend.runtime(), settings.provider.clone(), &settings.runtime_options)
}

fn open_runtime(kind: RuntimeKind, settings: &Settings) -> Result<Runtime, Error> {
    let configuration = configuration(settings);
    configuration.check(kind).map_err(Error::Usage)?;
    Ok(Runtime::open(kind, &[])?.configured(configuration))
}

/// Every GPU and software adapter, the best first.
#[cfg(feature = "gpu")]
pub fn adapters() -> Result<Vec<Adapter>, Error> {
    Ok(icbench_gpu::adapters())
}

#[cfg(feature = "gpu")]
fn open_gpu(device: Option<String>, pipeline_cache: Option<PathBuf>) -> Result<Box<dyn Backend>, Error> {
    let options = icbench_gpu::GpuOptions { device, pipeline_cache, ..Default::default() };
    Ok(Box::new(icbench_gpu::GpuBackend::open(&options)?))
}

#[cfg(not(feature = "gpu"))]
const NO_GPU: &str = "no GPU can be used: this icbench was built without the feature `gpu`";

#[cfg(not(feature = "gpu"))]
pub fn adapters() -> Result<Vec<Adapter>, Error> {
    Err(ErrorKind::Unsupported.error(NO_GPU))
}

#[cfg(not(feature = "gpu"))]
fn open_gpu(_: Option<String>, _: Option<PathBuf>) -> Result<Box<dyn Backend>, Error> {
    Err(ErrorKind::Unsupported.error(NO_GPU))
}

/// A device as a result names it.
pub fn describe(info: &DeviceInfo) -> Device {
    let kind = match info.kind {
        DeviceKind::Cpu => "cpu",
        DeviceKind::DiscreteGpu => "discrete-gpu",
        DeviceKind::IntegratedGpu => "integrated-gpu",
        DeviceKind::Software => "software",
    };
    Device {
        backend: info.backend.into(),
        name: info.name.clone(),
        kind: kind.into(),
        driver: info.driver.clone(),
        precision: None,
        partitions: Vec::new(),
    }
}

/// Refuses `named` unless LiteRT's WebGPU accelerator, which cannot be given an adapter, would take it by itself.
fn check_webgpu(named: &DeviceInfo, adapters: &[Adapter], precision: Precision) -> Result<(), Error> {
    let best = adapters.iter().filter(|adapter| adapter.info.kind == adapters[0].info.kind);
    if let Some(other) = best.clone().find(|adapter| adapter.info.name != named.name) {
        return Err(Error::Usage(format!(
            "--device: LiteRT chooses its adapter itself, and may take {} instead of {}; with Vulkan, \
             VK_DRIVER_FILES can hide the other's driver",
            other.info.name, named.name
        )));
    }
    if precision == Precision::F16 && !best.clone().any(|adapter| adapter.features.contains(&"f16")) {
        return Err(ErrorKind::Unsupported.error(format!("--precision f16: {} does not have it", named.name)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapter(name: &str, kind: DeviceKind) -> Adapter {
        let info = DeviceInfo { backend: "gpu", name: name.into(), kind, driver: None, isa: None, pci_address: None };
        Adapter { index: 0, info, api: "Vulkan".into(), features: Vec::new(), max_binding_bytes: 0 }
    }

    #[test]
    fn webgpu_is_refused_unless_the_named_adapter_is_the_one_that_litert_will_take() {
        let [first, second] = ["first", "second"].map(|name| adapter(name, DeviceKind::DiscreteGpu));
        let software = adapter("software", DeviceKind::Software);
        let is_taken = |named: &Adapter, all: [&Adapter; 2], precision| {
            check_webgpu(&named.info, &all.map(Clone::clone), precision).is_ok()
        };
        assert!(is_taken(&first, [&first, &software], Precision::F32));
        assert!(!is_taken(&software, [&first, &software], Precision::F32));
        assert!(!is_taken(&first, [&first, &second], Precision::F32));
        assert!(!is_taken(&first, [&first, &software], Precision::F16));
    }
}
