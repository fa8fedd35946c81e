//! Shaders as Vulkan pipelines of our own, since wgpu does not give out the handles of its.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ash::vk;

use super::{Handles, translate};
use crate::device::Shader;
use crate::device::cache::CacheFile;
use crate::device::pipelines::in_parallel;

type Compiled = Result<Arc<Program>, String>;

/// The programs that one device has compiled.
pub struct Programs {
    pub(super) handles: Handles,
    checked: bool,
    /// Whether the device has packed dot products, as all have from Vulkan 1.3 on.
    dot_products: bool,
    compiled: Mutex<HashMap<Shader, Arc<OnceLock<Compiled>>>>,
    cache: vk::PipelineCache,
    file: Option<CacheFile>,
}

impl Programs {
    /// `checked` puts bounds checks in the shaders.
    pub fn new(adapter: &wgpu::Adapter, device: &wgpu::Device, folder: Option<&Path>, checked: bool) -> Option<Self> {
        let handles = Handles::of(device)?;
        let file = folder.and_then(|folder| CacheFile::new(device, folder, "_replay"));
        let data = file.as_ref().and_then(CacheFile::load).unwrap_or_default();
        let info = vk::PipelineCacheCreateInfo::default().initial_data(&data);
        // SAFETY: the file's checksum shows that the data came from a driver, which ignores that of another version.
        let made = file.as_ref().and_then(|_| unsafe { handles.device.create_pipeline_cache(&info, None) }.ok());
        let cache = made.unwrap_or_default();
        let file = made.and(file);
        let dot_products = super::version(adapter) >= Some((1, 3));
        Some(Self { handles, checked, dot_products, compiled: Mutex::default(), cache, file })
    }

    /// wgpu must have accepted `shaders` for this device.
    pub fn compile_all(&self, shaders: &[&Shader]) {
        in_parallel(shaders, |shader| drop(self.get(shader)));
    }

    pub fn save(&self) -> Result<(), String> {
        // SAFETY: where there is a file, the cache is a live one of this device.
        let data = || unsafe { self.handles.device.get_pipeline_cache_data(self.cache) }.ok();
        self.file.as_ref().map_or(Ok(()), |file| file.save(data))
    }

    /// wgpu must have accepted `shader` for this device.
    pub(super) fn get(&self, shader: &Shader) -> Compiled {
        let entry =
            self.compiled.lock().unwrap_or_else(PoisonError::into_inner).entry(shader.clone()).or_default().clone();
        let compile = || {
            self.file.iter().for_each(CacheFile::mark_outdated);
            Program::new(self, shader).map(Arc::new).map_err(|error| error.to_string())
        };
        entry.get_or_init(compile).clone()
    }
}

impl Drop for Programs {
    fn drop(&mut self) {
        // SAFETY: nothing is being compiled, and pipelines do not need their cache. A null handle is ignored.
        unsafe { self.handles.device.destroy_pipeline_cache(self.cache, None) };
    }
}

pub(super) struct Program {
    pub pipeline: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set_layout: vk::DescriptorSetLayout,
    handles: Handles,
}

impl Program {
    fn new(programs: &Programs, shader: &Shader) -> Result<Self, Box<dyn Error>> {
        let Programs { handles, checked, dot_products, cache, .. } = programs;
        let device = &handles.device;
        let code = translate(&shader.source, *checked, *dot_products)?;
        let binding = |binding| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        let bindings: Vec<_> = (0..shader.writes.len() as u32).map(binding).collect();
        let (pipeline, layout, set_layout) = Default::default();
        let mut this = Self { pipeline, layout, set_layout, handles: handles.clone() };
        // SAFETY: plain Vulkan calls on a live device, each with handles that the ones before it returned. wgpu has
        // checked the shader against the device's features and limits, and against the same layout.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            this.set_layout = device.create_descriptor_set_layout(&info, None)?;
            let sets = [this.set_layout];
            this.layout =
                device.create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&sets), None)?;
            let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
            let info =
                vk::ComputePipelineCreateInfo::default().stage(stage.module(module).name(c"main")).layout(this.layout);
            let made = device.create_compute_pipelines(*cache, &[info], None);
            device.destroy_shader_module(module, None);
            this.pipeline = made.map_err(|(_, error)| error)?[0];
        }
        Ok(this)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let device = &self.handles.device;
        // SAFETY: each recording that uses the program keeps it alive. Null handles are ignored.
        unsafe {
            device.destroy_pipeline(self.pipeline, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
