//! Constant data that kernels read: weights, biases and look-up tables.

use std::sync::{Arc, Mutex, PoisonError};

use icbench_engine::EngineError;

use super::Format;
use crate::device::Gpu;

/// It moves to the device when it is first needed, and stays there. Clones share it.
#[derive(Clone)]
pub struct Table {
    pub format: Format,
    pub length: usize,
    place: Arc<Mutex<Place>>,
}

enum Place {
    Host(Vec<u8>),
    Device(wgpu::Buffer),
}

impl Table {
    pub fn new(format: Format, bytes: Vec<u8>) -> Self {
        Self { format, length: bytes.len() / format.size(), place: Arc::new(Mutex::new(Place::Host(bytes))) }
    }

    pub fn floats(values: &[f32]) -> Self {
        Self::new(Format::F32, bytemuck::cast_slice(values).to_vec())
    }

    pub fn halves(values: &[f32]) -> Self {
        Self::new(Format::F16, values.iter().flat_map(|&value| half::f16::from_f32(value).to_le_bytes()).collect())
    }

    pub fn integers(values: impl IntoIterator<Item = i32>) -> Self {
        Self::new(Format::I32, values.into_iter().flat_map(i32::to_le_bytes).collect())
    }

    pub fn bytes(&self) -> usize {
        self.length * self.format.size()
    }

    pub fn buffer(&self, gpu: &Gpu) -> Result<wgpu::Buffer, EngineError> {
        let mut place = self.place.lock().unwrap_or_else(PoisonError::into_inner);
        let buffer = match &*place {
            Place::Host(bytes) => gpu.storage_with(bytes)?,
            Place::Device(buffer) => buffer.clone(),
        };
        *place = Place::Device(buffer.clone());
        Ok(buffer)
    }
}
