//! Resized pixels on disk, so that runs over the same images decode them once.
//!
//! An entry is named by its image's contents, in a folder named by everything else that decides the pixels. Layout,
//! type and normalisation are applied when it is read, so runs that differ in those share it. Each entry ends in a
//! checksum, and all its writers write the same bytes: a kill or a second run at once needs no lock or rename.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use icbench_dataset::{Exif, Image, InputFormat, Loader, Packer};
use sha2::{Digest, Sha256};

use crate::feed::Feed;
use crate::pool::run_in_order;
use crate::{Error, host};

const CHECKSUM_BYTES: usize = 4;

/// The start of a SHA-256.
type Key = u128;

pub struct Cache {
    folder: PathBuf,
    /// Gives an image's interleaved RGB bytes.
    decoder: Loader,
    packer: Packer,
    /// For each of the run's first images, its entry. A bad image has none.
    keys: Vec<Option<Key>>,
    is_bypassed: AtomicBool,
}

impl Cache {
    /// A cache under `root` that holds nothing for this run yet.
    pub fn new(root: &Path, feed: &Feed, exif: Exif, format: InputFormat) -> Result<Self, Error> {
        let pixels = InputFormat::rgb(format.width, format.height);
        // Another build may decode differently.
        let program = std::env::current_exe().and_then(fs::metadata).ok();
        let build = (env!("CARGO_PKG_VERSION"), program.map(|file| (file.len(), file.modified().ok())));
        let method = key_of(format!("{:?}", (build, feed.recipe.value, feed.exact_size, exif, pixels)).as_bytes());
        Ok(Self {
            folder: root.join(format!("{}x{}-{method:032x}", format.width, format.height)),
            decoder: Loader::new(feed.recipe.value, exif, pixels, 1)?.with_exact_size(feed.exact_size),
            packer: Packer::new(format)?,
            keys: Vec::new(),
            is_bypassed: AtomicBool::new(false),
        })
    }

    /// Stores those of the first `wanted` good images that are missing or damaged, and reports the share done.
    ///
    /// After a failure this run's folder is removed, so that a disk that it filled has room for the result.
    pub fn stock(&mut self, images: &[Image], wanted: usize, progress: impl Fn(f64) + Sync) -> io::Result<()> {
        let (mut keys, mut good, wanted) = (Vec::new(), 0, wanted.min(images.len()));
        let mut outcome = fs::create_dir_all(&self.folder);
        while outcome.is_ok() && good < wanted && keys.len() < images.len() {
            let next = images[keys.len()..].iter().take(wanted - good);
            let keep = |key: Option<Key>| {
                keys.push(key);
                good += usize::from(key.is_some());
                progress(good as f64 / wanted as f64);
                Ok(())
            };
            outcome = run_in_order(&mut vec![(); host::usable_cores()], next, |(), image| self.store(image), keep);
        }
        self.keys = keys;
        outcome.inspect_err(|_| drop(fs::remove_dir_all(&self.folder)))
    }

    /// Writes `images` into the first slots of `input`, and says whether all of them were there.
    pub fn fill(&self, images: &[usize], input: &mut [u8]) -> bool {
        let slots = input.chunks_exact_mut(self.packer.format().image_bytes());
        images.iter().zip(slots).all(|(&image, slot)| {
            let pixels = self.keys.get(image).copied().flatten().and_then(|key| self.read(key));
            pixels.map(|pixels| self.packer.pack(&pixels, slot)).is_some()
        })
    }

    /// Notes that a batch was decoded after all.
    pub fn note_bypass(&self) {
        self.is_bypassed.store(true, Ordering::Relaxed);
    }

    pub fn served_every_batch(&self) -> bool {
        !self.is_bypassed.load(Ordering::Relaxed)
    }

    /// `None` for a bad image, which is left for the loop to report.
    fn store(&self, image: &Image) -> io::Result<Option<Key>> {
        let current_key = || image.bytes().ok().map(|bytes| key_of(&bytes));
        let Some(key) = current_key() else { return Ok(None) };
        if self.read(key).is_some() {
            return Ok(Some(key));
        }
        let mut entry = vec![0; self.decoder.format().image_bytes()];
        // An image that is replaced meanwhile must not be stored under the old one's key.
        if self.decoder.load(image, &mut entry).is_err() || current_key() != Some(key) {
            return Ok(None);
        }
        entry.extend(checksum(key, &entry));
        let mut file = File::options().write(true).create(true).truncate(false).open(self.path(key))?;
        file.write_all(&entry)?;
        file.set_len(entry.len() as u64)?;
        Ok(Some(key))
    }

    fn read(&self, key: Key) -> Option<Vec<u8>> {
        let mut entry = fs::read(self.path(key)).ok()?;
        let (pixels, stored) = entry.split_at_checked(self.decoder.format().image_bytes())?;
        (stored == checksum(key, pixels)).then_some(())?;
        entry.truncate(entry.len() - CHECKSUM_BYTES);
        Some(entry)
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }
}

fn key_of(bytes: &[u8]) -> Key {
    Sha256::digest(bytes).iter().take(size_of::<Key>()).fold(0, |key, &byte| key << 8 | Key::from(byte))
}

/// It covers the key, so that an entry under another's name is found out too.
fn checksum(key: Key, pixels: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new_with_initial(key as u32);
    hasher.update(pixels);
    hasher.finalize().to_le_bytes()
}
