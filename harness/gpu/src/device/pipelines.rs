//! Compiles shaders, in parallel, and keeps the results in memory and on disk.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use super::catching;

/// A cache file that has outgrown this is started afresh: drivers never drop anything from one.
const MAX_CACHE_BYTES: u64 = 128 << 20;

/// A whole WGSL module.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shader {
    pub source: String,
    /// For each of its storage buffers, whether it is written.
    pub writes: Vec<bool>,
}

type Compiled = Result<wgpu::ComputePipeline, String>;

pub struct Pipelines {
    device: wgpu::Device,
    checks: wgpu::ShaderRuntimeChecks,
    compiled: Mutex<HashMap<Shader, Arc<OnceLock<Compiled>>>>,
    disk: Option<(wgpu::PipelineCache, PathBuf)>,
    unsaved: AtomicBool,
}

impl Pipelines {
    /// `checked` keeps wgpu's bounds checks in the shaders.
    pub fn new(device: &wgpu::Device, folder: Option<&Path>, checked: bool) -> Self {
        Self {
            device: device.clone(),
            checks: wgpu::ShaderRuntimeChecks::all(checked),
            compiled: Mutex::default(),
            disk: folder.and_then(|folder| open_cache(device, folder)),
            unsaved: AtomicBool::new(false),
        }
    }

    pub fn get(&self, shader: &Shader) -> Compiled {
        self.entry(shader).get_or_init(|| self.compile(shader)).clone()
    }

    pub fn is_ready(&self, shader: &Shader) -> bool {
        self.entry(shader).get().is_some()
    }

    /// Compiles `shaders` in order on every core, and starts none after `deadline`. Failures wait for [`Self::get`].
    pub fn compile_all(&self, shaders: &[&Shader], deadline: Option<Instant>) {
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(shader) = shaders.get(next.fetch_add(1, Ordering::Relaxed))
                && deadline.is_none_or(|deadline| Instant::now() < deadline)
            {
                self.entry(shader).get_or_init(|| self.compile(shader));
            }
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(shaders.len());
        std::thread::scope(|scope| {
            for _ in 1..threads {
                scope.spawn(work);
            }
            work();
        });
    }

    /// Replaces the cache file, if there is one and something was compiled.
    pub fn save(&self) -> Result<(), String> {
        let Some((cache, path)) = &self.disk else { return Ok(()) };
        let Some(data) = self.unsaved.swap(false, Ordering::Relaxed).then(|| cache.get_data()).flatten() else {
            return Ok(());
        };
        replace(path, &seal(data))
            .map_err(|error| format!("the pipeline cache {} was not saved: {error}", path.display()))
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
        self.unsaved.store(true, Ordering::Relaxed);
        let mut messages = Vec::new();
        let pipeline = catching(device, || {
            let source = wgpu::ShaderSource::Wgsl(shader.source.as_str().into());
            // SAFETY: the shaders are this crate's own. Their loops and indices are bounded by constants that come from
            // shapes the graph has validated, and none divides by zero.
            let module = unsafe {
                device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label: None, source }, self.checks)
            };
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
}

fn open_cache(device: &wgpu::Device, folder: &Path) -> Option<(wgpu::PipelineCache, PathBuf)> {
    if !device.features().contains(wgpu::Features::PIPELINE_CACHE) {
        return None;
    }
    let path = folder.join(wgpu::util::pipeline_cache_key(&device.adapter_info())?);
    let small = path.metadata().is_ok_and(|metadata| metadata.len() <= MAX_CACHE_BYTES);
    let sealed = if small { std::fs::read(&path).unwrap_or_default() } else { Vec::new() };
    let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: unseal(&sealed), fallback: true };
    // SAFETY: the checksum shows that the data came from `get_data`, and wgpu checks that it suits this driver.
    let cache = catching(device, || unsafe { device.create_pipeline_cache(&descriptor) }).ok()?;
    Some((cache, path))
}

/// Appends a checksum, since a driver trusts what it is given as a cache.
fn seal(mut data: Vec<u8>) -> Vec<u8> {
    data.extend(checksum(&data));
    data
}

fn unseal(sealed: &[u8]) -> Option<&[u8]> {
    sealed.split_last_chunk().filter(|(data, sum)| checksum(data) == **sum).map(|(data, _)| data)
}

fn checksum(data: &[u8]) -> [u8; 8] {
    let mut hasher = std::hash::DefaultHasher::new();
    std::hash::Hasher::write(&mut hasher, data);
    std::hash::Hasher::finish(&hasher).to_le_bytes()
}

fn replace(path: &Path, data: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(data)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_cache_never_reaches_the_driver() {
        let mut sealed = seal(b"compiled pipelines".to_vec());
        assert_eq!(unseal(&sealed), Some(&b"compiled pipelines"[..]));
        assert_eq!(unseal(&sealed[..sealed.len() - 1]), None);
        assert_eq!(unseal(&[]), None);
        sealed[3] ^= 1;
        assert_eq!(unseal(&sealed), None);
    }
}
