//! The on-disk cache of a driver's compiled pipelines.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use icbench_io::atomic_file::replace_unsynced;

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
        strip_checksum(&std::fs::read(&self.path).ok()?).map(<[u8]>::to_vec)
    }

    /// Notes that something has been compiled.
    pub fn mark_outdated(&self) {
        self.outdated.store(true, Ordering::Relaxed);
    }

    /// Replaces the file, if it is outdated.
    pub fn save(&self, data: impl FnOnce() -> Option<Vec<u8>>) -> Result<(), String> {
        let Some(data) = self.outdated.swap(false, Ordering::Relaxed).then(data).flatten() else { return Ok(()) };
        replace_unsynced(&self.path, &append_checksum(data))
            .map_err(|error| format!("the pipeline cache {} was not saved: {error}", self.path.display()))
    }
}

/// Appends a checksum, since a driver trusts what it is given as a cache.
fn append_checksum(mut data: Vec<u8>) -> Vec<u8> {
    data.extend(checksum(&data));
    data
}

fn strip_checksum(stored: &[u8]) -> Option<&[u8]> {
    stored.split_last_chunk().filter(|(data, sum)| checksum(data) == **sum).map(|(data, _)| data)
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
        let mut stored = append_checksum(b"compiled pipelines".to_vec());
        assert_eq!(strip_checksum(&stored), Some(&b"compiled pipelines"[..]));
        assert_eq!(strip_checksum(&stored[..stored.len() - 1]), None);
        assert_eq!(strip_checksum(&[]), None);
        stored[3] ^= 1;
        assert_eq!(strip_checksum(&stored), None);
    }
}
