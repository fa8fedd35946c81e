//! Lists the machine's adapters and picks one.

use icbench_engine::{DeviceInfo, DeviceKind, EngineError};

/// The adapter that `request` names, or the best real GPU.
pub fn select(request: Option<&str>) -> Result<wgpu::Adapter, EngineError> {
    let mut adapters = enumerate();
    let infos: Vec<_> = adapters.iter().map(device_info).collect();
    Ok(adapters.swap_remove(find(&infos, request).map_err(EngineError::Device)?))
}

pub fn device_info(adapter: &wgpu::Adapter) -> DeviceInfo {
    let info = adapter.get_info();
    let kind = match info.device_type {
        wgpu::DeviceType::DiscreteGpu => DeviceKind::DiscreteGpu,
        wgpu::DeviceType::Cpu => DeviceKind::Software,
        _ => DeviceKind::IntegratedGpu,
    };
    let driver = format!("{} {} ({:?})", info.driver, info.driver_info, info.backend).trim().to_owned();
    let pci_address = Some(info.device_pci_bus_id).filter(|address| !address.is_empty());
    DeviceInfo { backend: "gpu", name: info.name, kind, driver: Some(driver), isa: None, pci_address }
}

/// Every adapter, the best first.
pub fn enumerate() -> Vec<wgpu::Adapter> {
    // Validation layers would be timed too, so they are on only where wgpu's own variables ask for them.
    let flags = wgpu::InstanceFlags::empty();
    let descriptor = wgpu::InstanceDescriptor { flags, ..wgpu::InstanceDescriptor::new_without_display_handle() };
    let instance = crate::device::instance(descriptor.with_env());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    adapters.sort_by_key(|adapter| match device_info(adapter).kind {
        DeviceKind::DiscreteGpu => 0,
        DeviceKind::IntegratedGpu => 1,
        _ => 2,
    });
    adapters
}

fn find(adapters: &[DeviceInfo], request: Option<&str>) -> Result<usize, String> {
    if adapters.is_empty() {
        return Err(
            "no GPU adapter was found: install a Vulkan, Metal or DirectX 12 driver, or use the cpu back end".into()
        );
    }
    let listing: String =
        adapters.iter().enumerate().map(|(index, info)| format!("\n  {index}: {}", info.name)).collect();
    let is_software = |info: &DeviceInfo| info.kind == DeviceKind::Software;
    let Some(request) = request.map(str::trim).filter(|request| !request.is_empty()) else {
        return adapters.iter().position(|info| !is_software(info)).ok_or_else(|| {
            let how = "--device software, or ICBENCH_DEVICE=software";
            format!("no GPU was found, and a software adapter is used only when named ({how}):{listing}")
        });
    };
    let wanted = request.to_lowercase();
    let by_name = || adapters.iter().position(|info| info.name.to_lowercase().contains(&wanted));
    let found = match wanted.parse::<usize>() {
        Ok(index) if index < adapters.len() => Some(index),
        // A short number is a wrong index, but a long one is a model, as in "4090".
        Ok(_) if wanted.len() < 3 => None,
        _ if wanted == "software" => adapters.iter().position(is_software),
        _ => by_name(),
    };
    found.ok_or_else(|| format!("no adapter matches the device \"{request}\"; there are:{listing}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine() -> Vec<DeviceInfo> {
        let info = |name: &str, kind| DeviceInfo {
            backend: "gpu",
            name: name.into(),
            kind,
            driver: None,
            isa: None,
            pci_address: None,
        };
        vec![
            info("NVIDIA GeForce RTX 4090", DeviceKind::DiscreteGpu),
            info("Intel(R) UHD Graphics 770", DeviceKind::IntegratedGpu),
            info("llvmpipe (LLVM 15.0.6, 256 bits)", DeviceKind::Software),
        ]
    }

    #[test]
    fn adapters_are_found_by_index_name_or_kind() {
        let cases = [(None, 0), (Some("1"), 1), (Some(" intel "), 1), (Some("4090"), 0), (Some("SOFTWARE"), 2)];
        for (request, index) in cases {
            assert_eq!(find(&machine(), request), Ok(index), "{request:?}");
        }
    }

    #[test]
    fn a_software_adapter_is_used_only_when_named() {
        let software = &machine()[2..];
        assert!(find(software, None).unwrap_err().contains("--device software"));
        assert_eq!(find(software, Some("llvm")), Ok(0));
    }

    #[test]
    fn a_wrong_request_lists_the_adapters() {
        for request in ["radeon", "5"] {
            let error = find(&machine(), Some(request)).unwrap_err();
            assert!(error.contains(request) && error.contains("1: Intel"), "{error}");
        }
        assert!(find(&[], Some("software")).unwrap_err().contains("no GPU adapter"));
    }
}
