//! Takes the place of the Vulkan shortcuts on systems without Vulkan, where the portable paths run.

pub fn open_unchecked(_: &wgpu::Adapter, _: &wgpu::DeviceDescriptor<'_>) -> Option<(wgpu::Device, wgpu::Queue)> {
    None
}

/// Cannot be made on this system.
pub enum Pinned {}

impl Pinned {
    pub fn new(_: &wgpu::Device, _: u64) -> Option<Self> {
        None
    }

    pub fn buffer(&self) -> &wgpu::Buffer {
        match *self {}
    }

    pub fn bytes(&self) -> &[u8] {
        match *self {}
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match *self {}
    }
}
