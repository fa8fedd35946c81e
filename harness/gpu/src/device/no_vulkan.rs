//! Takes the place of the Vulkan shortcuts on systems without Vulkan, where none of them can be made.

use std::path::Path;
use std::time::Duration;

use icbench_engine::EngineError;

use super::{Dispatch, Gpu, Shader};

pub fn instance(descriptor: wgpu::InstanceDescriptor) -> wgpu::Instance {
    wgpu::Instance::new(descriptor)
}

pub fn version(_: &wgpu::Adapter) -> Option<(u32, u32)> {
    None
}

pub fn timestamp_bits(_: &wgpu::Adapter) -> Option<u32> {
    None
}

pub fn open(_: &wgpu::Adapter, _: &wgpu::DeviceDescriptor<'_>) -> Result<(wgpu::Device, wgpu::Queue), String> {
    Err("this system has no Vulkan".into())
}

pub fn translate(_: &str, _: bool, _: bool) -> Result<Vec<u32>, Box<dyn std::error::Error>> {
    Err("this system has no Vulkan".into())
}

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

pub enum Programs {}

impl Programs {
    pub fn new(_: &wgpu::Adapter, _: &wgpu::Device, _: Option<&Path>, _: bool) -> Option<Self> {
        None
    }

    pub fn compile_all(&self, _: &[&Shader]) {
        match *self {}
    }

    pub fn save(&self) -> Result<(), String> {
        match *self {}
    }
}

pub enum Replay {}

impl Replay {
    pub fn new(_: &Gpu, _: &[&[Dispatch]]) -> Result<Option<Self>, EngineError> {
        Ok(None)
    }

    pub fn run(&mut self, _: &Gpu) -> Result<Option<Vec<Duration>>, EngineError> {
        match *self {}
    }
}
