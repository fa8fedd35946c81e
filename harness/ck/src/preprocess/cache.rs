//! A folder of raw images that are converted only when their source or their settings have changed.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use icbench_dataset::{ChannelOrder, Element, Exif, Image, InputFormat, Layout, Loader, Normalize, OnBadImage, Recipe};
use icbench_io::atomic_file::replace_unsynced;
use icbench_io::refuse_overwrite;
use icbench_session::host::usable_cores;
use sha2::{Digest, Sha256};

/// Beside each raw image, a file of the same name in this folder says what it was made from.
const STAMP_FOLDER: &str = ".sources";
/// Enough images at a time to keep a thread busy.
const IMAGES_PER_THREAD: usize = 4;

type Checksum = sha2::digest::Output<Sha256>;

pub struct Cache {
    pub folder: PathBuf,
    pub recipe: Recipe,
    pub exif: Exif,
    pub side: usize,
    pub channel_order: ChannelOrder,
    /// Whether to convert even the images that are up to date.
    pub rebuild: bool,
}

impl Cache {
    /// Makes sure that the file `names[i]` holds the raw form of `images[i]`.
    pub fn update(&self, images: &[Image], names: &[String]) -> anyhow::Result<()> {
        let mut seen = HashSet::new();
        for (image, name) in images.iter().zip(names) {
            let path = image.path().display();
            ensure!(seen.insert(name), "{path} and another image would both be converted to {name}");
            ensure!(
                name.trim() == name && !name.contains(['\n', '\r']),
                "the name of {path} cannot be a line of a list"
            );
            self.check_replaceable(name)?;
            refuse_overwrite("CK_IMG_CACHE_DIR", &self.folder.join(name), [image.path()])?;
        }
        // Taken before the conversion, so that an image that changes meanwhile is converted again next time.
        let sources: Vec<_> = images.iter().map(|image| Sha256::digest(image.bytes().unwrap_or_default())).collect();
        let is_stale = |&index: &usize| self.rebuild || !self.is_current(&sources[index], &names[index]);
        let stale: Vec<_> = (0..images.len()).filter(is_stale).collect();

        let (format, threads) = (self.format(), usable_cores());
        let loader = Loader::new(self.recipe, self.exif, format, threads)?;
        for group in stale.chunks(threads * IMAGES_PER_THREAD) {
            let mut pixels = vec![0; group.len() * format.image_bytes()];
            loader.fill(images, group, &mut pixels, OnBadImage::Fail)?;
            for (&index, raw) in group.iter().zip(pixels.chunks_exact(format.image_bytes())) {
                self.store(&sources[index], &names[index], raw)?;
            }
        }
        Ok(())
    }

    fn format(&self) -> InputFormat {
        InputFormat {
            width: self.side,
            height: self.side,
            channels: 3,
            quantization: None,
            element: Element::U8,
            layout: Layout::Nhwc,
            channel_order: self.channel_order,
            normalize: Normalize::None,
        }
    }

    fn stamp_path(&self, name: &str) -> PathBuf {
        self.folder.join(STAMP_FOLDER).join(name)
    }

    /// Everything that the raw image depends on, and a checksum of it.
    fn stamp(&self, source: &Checksum, raw: &[u8]) -> String {
        let method = (env!("CARGO_PKG_VERSION"), self.recipe, self.exif, self.format());
        format!("{method:?} {source:x} {:x}\n", Sha256::digest(raw))
    }

    fn has_raw_length(&self, name: &str) -> bool {
        fs::metadata(self.folder.join(name)).is_ok_and(|file| file.len() == self.format().image_bytes() as u64)
    }

    fn is_current(&self, source: &Checksum, name: &str) -> bool {
        let Ok(stored) = fs::read_to_string(self.stamp_path(name)) else { return false };
        fs::read(self.folder.join(name)).is_ok_and(|raw| stored == self.stamp(source, &raw))
    }

    /// Raw images keep their JPEG's name, so a cache in the wrong place would overwrite photographs.
    fn check_replaceable(&self, name: &str) -> anyhow::Result<()> {
        let path = self.folder.join(name);
        let is_ours = !path.exists() || self.stamp_path(name).exists() || self.has_raw_length(name);
        ensure!(
            is_ours,
            "{} is in the way and is not a raw image; move it, or change CK_IMG_CACHE_DIR",
            path.display()
        );
        Ok(())
    }

    /// An interruption leaves a stamp whose checksum does not fit, and the image is then converted again.
    fn store(&self, source: &Checksum, name: &str, raw: &[u8]) -> anyhow::Result<()> {
        let (path, stamp_path) = (self.folder.join(name), self.stamp_path(name));
        let store = || {
            replace_unsynced(&stamp_path, self.stamp(source, raw).as_bytes())?;
            replace_unsynced(&path, raw)
        };
        store().with_context(|| format!("cannot write to {}", path.display()))
    }
}
