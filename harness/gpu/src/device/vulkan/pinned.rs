//! Pinned host memory.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use wgpu::BufferUsages;
use wgpu::hal::api::Vulkan;

/// Host memory that stays mapped while kernels use it.
///
/// wgpu's own mapped buffers must be unmapped for each submission, and those for writing lie in device memory where
/// the card allows it, which would move the upload out of the timed call.
pub struct Pinned {
    // Fields drop in order: the device goes last.
    buffer: wgpu::Buffer,
    _allocation: Arc<Allocation>,
    start: NonNull<u8>,
    _device: wgpu::Device,
}

// SAFETY: the mapping belongs to no thread, and is reached only through `&self` and `&mut self`.
unsafe impl Send for Pinned {}

/// Shared with wgpu, so that neither a lost device nor work in flight leaves anyone with freed memory.
struct Allocation {
    device: ash::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: both owners are done with the handles, and each keeps the device alive. Null memory is ignored.
        unsafe {
            self.device.destroy_buffer(self.buffer, None);
            self.device.free_memory(self.memory, None);
        }
    }
}

impl Pinned {
    /// `size` zeroed bytes.
    pub fn new(device: &wgpu::Device, size: u64) -> Option<Self> {
        let (allocation, start) = allocate(device, size)?;
        let allocation = Arc::new(allocation);
        let shared = allocation.clone();
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_DST | BufferUsages::QUERY_RESOLVE;
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        // SAFETY: the buffer was made on this device with this size and these uses, is initialised, and lives until
        // wgpu calls back.
        let buffer = unsafe {
            let hal = wgpu::hal::vulkan::Buffer::from_raw_externally_owned(shared.buffer, Box::new(|| drop(shared)));
            device.create_buffer_from_hal::<Vulkan>(hal, &descriptor)
        };
        Some(Self { buffer, _allocation: allocation, start, _device: device.clone() })
    }

    pub fn buffer(&self) -> &wgpu::Buffer {
        &self.buffer
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping is that long, initialised and coherent. Its owner waits for the work that it submits.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.buffer.size() as usize) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.buffer.size() as usize) }
    }
}

fn allocate(device: &wgpu::Device, size: u64) -> Option<(Allocation, NonNull<u8>)> {
    use vk::MemoryPropertyFlags as Flags;
    let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::TRANSFER_DST;
    let wanted = Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    // SAFETY: plain Vulkan calls on a live device, each with handles that the ones before it returned.
    unsafe {
        let hal = device.as_hal::<Vulkan>()?;
        let raw = hal.raw_device();
        let buffer = raw.create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None).ok()?;
        let mut allocation = Allocation { device: raw.clone(), buffer, memory: vk::DeviceMemory::null() };
        let needs = raw.get_buffer_memory_requirements(buffer);
        let memory =
            hal.shared_instance().raw_instance().get_physical_device_memory_properties(hal.raw_physical_device());
        let (index, _) = (0..)
            .zip(memory.memory_types_as_slice())
            .find(|(index, kind)| needs.memory_type_bits >> index & 1 == 1 && kind.property_flags.contains(wanted))?;
        let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        allocation.memory = raw.allocate_memory(&request, None).ok()?;
        raw.bind_buffer_memory(buffer, allocation.memory, 0).ok()?;
        let start = raw.map_memory(allocation.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty()).ok()?;
        let start = NonNull::new(start.cast::<u8>())?;
        start.write_bytes(0, size as usize);
        Some((allocation, start))
    }
}
