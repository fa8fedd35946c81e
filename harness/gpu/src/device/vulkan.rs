//! What Vulkan offers and wgpu does not ask for. Each of these has a portable path, which other interfaces take.

mod pinned;
mod program;
mod replay;
mod spirv;

use ash::vk;
use wgpu::hal;
use wgpu::hal::api::Vulkan;

pub use self::pinned::Pinned;
pub use self::program::Programs;
pub use self::replay::Replay;
pub use self::spirv::translate;

/// wgpu always takes its queue from the first family.
const QUEUE_FAMILY: u32 = 0;

/// An instance that does not ask for Wayland surfaces. Asked for those, Mesa's layer that orders the devices calls the
/// compositor, and without a desktop libwayland then prints an error about `XDG_RUNTIME_DIR`.
pub fn instance(descriptor: wgpu::InstanceDescriptor) -> wgpu::Instance {
    if !cfg!(target_os = "linux") {
        return wgpu::Instance::new(descriptor);
    }
    let without_wayland = |arguments: hal::vulkan::CreateInstanceCallbackArgs<'_, '_, '_>| {
        arguments.extensions.retain(|&name| name != ash::khr::wayland_surface::NAME);
    };
    let mut builder = wgpu::wgc::instance::InstanceBuilder::new("icbench", descriptor, None);
    // SAFETY: wgpu tells callbacks to remove nothing, since it may rely on it. This extension it drops itself where the
    // loader lacks it, and uses only to make a surface, which nothing here does.
    builder.try_add_custom_hal(Vulkan, |descriptor| unsafe {
        hal::vulkan::Instance::init_with_callback(descriptor, Some(Box::new(without_wayland)))
    });
    wgpu::Instance::from_core(builder.build())
}

/// The major and minor version of Vulkan through which the adapter is reached, if it is.
pub fn version(adapter: &wgpu::Adapter) -> Option<(u32, u32)> {
    // SAFETY: the adapter is only read, and outlives the guard.
    let hal = unsafe { adapter.as_hal::<Vulkan>() }?;
    let device = hal.physical_device_capabilities().properties().api_version;
    let version = device.min(hal.shared_instance().instance_api_version());
    Some((vk::api_version_major(version), vk::api_version_minor(version)))
}

/// `timestampValidBits` of the queue that wgpu uses.
pub fn timestamp_bits(adapter: &wgpu::Adapter) -> Option<u32> {
    // SAFETY: the adapter is only read, and outlives the guard.
    let families = unsafe {
        let hal = adapter.as_hal::<Vulkan>()?;
        hal.shared_instance().raw_instance().get_physical_device_queue_family_properties(hal.raw_physical_device())
    };
    Some(families.get(QUEUE_FAMILY as usize)?.timestamp_valid_bits)
}

/// Opens the device without robust buffer access, with which a driver compares every address with its buffer's size.
pub fn open(
    adapter: &wgpu::Adapter,
    descriptor: &wgpu::DeviceDescriptor<'_>,
) -> Result<(wgpu::Device, wgpu::Queue), String> {
    // SAFETY: the adapter is only read, and outlives the guard.
    let hal = unsafe { adapter.as_hal::<Vulkan>() }.ok_or("it is no Vulkan adapter")?;
    let instance = hal.shared_instance().raw_instance();
    let features = descriptor.required_features;
    let mut extensions = hal.required_device_extensions(features);
    extensions.retain(|&name| name != ash::ext::robustness2::NAME);
    let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
    let mut enabled = hal.physical_device_features(&extensions, features);
    let core = enabled.get_core().robust_buffer_access(false);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(QUEUE_FAMILY).queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
    let info = enabled.add_to_device_create(info).enabled_features(&core);
    // SAFETY: this is the device that wgpu would make, less robust access. wgpu needs that only to contain shaders that
    // leave their buffers, and ours index by shapes that the graph has validated.
    unsafe {
        let raw = instance.create_device(hal.raw_physical_device(), &info, None).map_err(|error| error.to_string())?;
        let wgpu::DeviceDescriptor { required_limits: limits, memory_hints: hints, .. } = descriptor;
        let open = hal.device_from_raw(raw, None, &extensions, features, limits, hints, QUEUE_FAMILY, 0);
        let open = open.map_err(|error| error.to_string())?;
        adapter.create_device_from_hal(open, descriptor).map_err(|error| error.to_string())
    }
}

/// The Vulkan side of a wgpu device, which it keeps alive.
#[derive(Clone)]
struct Handles {
    device: ash::Device,
    queue: vk::Queue,
    _owner: wgpu::Device,
}

impl Handles {
    fn of(device: &wgpu::Device) -> Option<Self> {
        // SAFETY: the handles are not destroyed here, and are used only while `_owner` lives.
        let hal = unsafe { device.as_hal::<Vulkan>() }?;
        Some(Self { device: hal.raw_device().clone(), queue: hal.raw_queue(), _owner: device.clone() })
    }
}
