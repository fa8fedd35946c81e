//! A file in which a driver's compiled pipelines wait for the next run.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use icbench_engine::atomic_file::replace_unsynced;

/// A file that has outgrown this is started afresh: drivers never drop anything from one.
const MAX_BYTES: u64 = 128 << 20;

pub struct CacheFile {
    path: PathBuf,
    outdated: AtomicBool,
}

impl CacheFile {
    /// `None` where the device has no pipeline cache.
    pub fn new(device: &wgpu::Device, folder: &Path, suffix: &str) -> Option<Self> {
        let name = wgpu::util::pipeline_cache_key(&device.adapter_info())?;
        let file = Self { path: folder.join(name + suffix), outdated: AtomicBool::new(false) };
        device.features().contains(wgpu::Features::PIPELINE_CACHE).then_some(file)
    }

    /// What was last saved, unless it is missing or damaged.
    pub fn load(&self) -> Option<Vec<u8>> {
        self.path.metadata().ok().filter(|metadata| metadata.len() <= MAX_BYTES)?;
        unseal(&std::fs::read(&self.path).ok()?).map(<[u8]>::to_vec)
    }

    /// Notes that something has been compiled.
    pub fn outdate(&self) {
        self.outdated.store(true, Ordering::Relaxed);
    }

    /// Replaces the file, if it is outdated.
    pub fn save(&self, data: impl FnOnce() -> Option<Vec<u8>>) -> Result<(), String> {
        let Some(data) = self.outdated.swap(false, Ordering::Relaxed).then(data).flatten() else { return Ok(()) };
        replace_unsynced(&self.path, &seal(data))
            .map_err(|error| format!("the pipeline cache {} was not saved: {error}", self.path.display()))
    }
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
