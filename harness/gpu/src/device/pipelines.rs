//! Compiles shaders, in parallel, and keeps the results in memory and on disk.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use super::cache::CacheFile;
use super::{vulkan, with_error_scope};

/// A whole WGSL module.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shader {
    pub source: String,
    /// For each of its storage buffers, whether it is written.
    pub writes: Vec<bool>,
    /// Whether it has cooperative matrices, whose elements only our own translation reaches.
    pub on_matrices: bool,
}

type Compiled = Result<wgpu::ComputePipeline, String>;

pub struct Pipelines {
    device: wgpu::Device,
    checked: bool,
    compiled: Mutex<HashMap<Shader, Arc<OnceLock<Compiled>>>>,
    disk: Option<(wgpu::PipelineCache, CacheFile)>,
}

impl Pipelines {
    /// `checked` keeps wgpu's bounds checks in the shaders.
    pub fn new(device: &wgpu::Device, folder: Option<&Path>, checked: bool) -> Self {
        Self {
            device: device.clone(),
            checked,
            compiled: Mutex::default(),
            disk: folder.and_then(|folder| open_cache(device, folder)),
        }
    }

    pub fn get(&self, shader: &Shader) -> Compiled {
        self.entry(shader).get_or_init(|| self.compile(shader)).clone()
    }

    pub fn is_ready(&self, shader: &Shader) -> bool {
        self.entry(shader).get().is_some()
    }

    /// Compiles `shaders` in order on every core, and starts none after `deadline`. [`Self::get`] reports failures.
    pub fn compile_all(&self, shaders: &[&Shader], deadline: Option<Instant>) {
        in_parallel(shaders, |shader| {
            if deadline.is_none_or(|deadline| Instant::now() < deadline) {
                self.entry(shader).get_or_init(|| self.compile(shader));
            }
        });
    }

    /// Replaces the cache file, if there is one and something was compiled.
    pub fn save(&self) -> Result<(), String> {
        self.disk.as_ref().map_or(Ok(()), |(cache, file)| file.save(|| cache.get_data()))
    }

    fn entry(&self, shader: &Shader) -> Arc<OnceLock<Compiled>> {
        self.compiled.lock().unwrap_or_else(PoisonError::into_inner).entry(shader.clone()).or_default().clone()
    }

    fn compile(&self, shader: &Shader) -> Compiled {
        let device = &self.device;
        let entry = |(binding, &writes): (u32, &bool)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: !writes },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries: Vec<_> = (0..).zip(&shader.writes).map(entry).collect();
        self.disk.iter().for_each(|(_, file)| file.mark_outdated());
        let spirv = shader.on_matrices.then(|| vulkan::translate(&shader.source, self.checked, true));
        let spirv = spirv.transpose().map_err(|error| error.to_string())?;
        let mut messages = Vec::new();
        let pipeline = with_error_scope(device, || {
            let module = self.module(shader, spirv);
            messages = pollster::block_on(module.get_compilation_info()).messages;
            let group =
                device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
            let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&group)], ..Default::default() };
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&device.create_pipeline_layout(&layout)),
                module: &module,
                entry_point: Some("main"),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: self.disk.as_ref().map(|(cache, _)| cache),
            })
        });
        pipeline.map_err(|error| messages.first().map_or(error, |first| first.message.clone()))
    }

    /// From `spirv` if there is any, and else from the shader's source.
    fn module(&self, shader: &Shader, spirv: Option<Vec<u32>>) -> wgpu::ShaderModule {
        let Some(spirv) = spirv else {
            let source = wgpu::ShaderSource::Wgsl(shader.source.as_str().into());
            let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
            let checks = wgpu::ShaderRuntimeChecks::all(self.checked);
            // SAFETY: the shaders are this crate's own. Their loops and indices are bounded by constants that come from
            // shapes the graph has validated, and none divides by zero.
            return unsafe { self.device.create_shader_module_trusted(descriptor, checks) };
        };
        // Only Metal reads the size.
        let entry = wgpu::PassthroughShaderEntryPoint { name: "main".into(), workgroup_size: (1, 1, 1) };
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            entry_points: vec![entry].into(),
            spirv: Some(spirv.into()),
            ..Default::default()
        };
        // SAFETY: as above. The builder declares each buffer together with its entry in `writes`, from which the layout
        // is made, and `Context::allows` has held the workgroup against the device's limits.
        unsafe { self.device.create_shader_module_passthrough(descriptor) }
    }
}

/// Starts `job` once on each distinct shader, in their order, on every core.
pub fn in_parallel(shaders: &[&Shader], job: impl Fn(&Shader) + Sync) {
    let mut seen = HashSet::new();
    let distinct: Vec<_> = shaders.iter().copied().filter(|&shader| seen.insert(shader)).collect();
    let next = AtomicUsize::new(0);
    let work = || std::iter::from_fn(|| distinct.get(next.fetch_add(1, Ordering::Relaxed)).copied()).for_each(&job);
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(distinct.len());
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(work);
        }
        work();
    });
}

fn open_cache(device: &wgpu::Device, folder: &Path) -> Option<(wgpu::PipelineCache, CacheFile)> {
    let file = CacheFile::new(device, folder, "")?;
    let data = file.load();
    let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: data.as_deref(), fallback: true };
    // SAFETY: the file's checksum shows that the data came from `get_data`, and wgpu checks that it suits this driver.
    let cache = with_error_scope(device, || unsafe { device.create_pipeline_cache(&descriptor) }).ok()?;
    Some((cache, file))
}
