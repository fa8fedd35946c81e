//! Filling a batch: reading, decoding, resizing and storing images, several at a time.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::choice::named_choices;
use crate::decode::decode;
use crate::resample::Size;
use crate::{Error, Exif, Image, ImageError, InputFormat, Packer, Recipe};

/// What to do with an image that cannot be loaded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnBadImage {
    /// Stop with its error.
    #[default]
    Fail,
    /// Give its place to the next image.
    Skip,
}
named_choices!(OnBadImage { "fail" => Fail, "skip" => Skip });

/// What went into a batch.
#[derive(Debug, Default)]
pub struct Batch {
    /// The image in each slot, from the first slot on. The slots after these hold nothing of use.
    pub loaded: Vec<usize>,
    /// The images that were passed over, and why.
    pub skipped: Vec<(usize, ImageError)>,
}

/// Turns images into a model's input. It keeps no pixels: every call reads and decodes afresh.
#[derive(Debug)]
pub struct Loader {
    recipe: Recipe,
    exif: Exif,
    packer: Packer,
    pool: Option<ThreadPool>,
}

impl Loader {
    /// A loader that decodes up to `threads` images of a batch at once.
    pub fn new(recipe: Recipe, exif: Exif, format: InputFormat, threads: usize) -> Result<Self, Error> {
        let packer = Packer::new(format)?;
        recipe.check(target_size(&format))?;
        let build =
            || ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("load-{index}")).build();
        let pool = (threads > 1).then(build).transpose();
        let pool =
            pool.map_err(|cause| Error::Settings(format!("cannot start {threads} threads to load images: {cause}")))?;
        Ok(Self { recipe, exif, packer, pool })
    }

    /// The format that this loader writes.
    pub fn format(&self) -> &InputFormat {
        self.packer.format()
    }

    /// Loads one image into a slot of [`InputFormat::image_bytes`]. On an error the slot is unchanged.
    pub fn load(&self, image: &Image, slot: &mut [u8]) -> Result<(), ImageError> {
        let pixels = image.bytes().and_then(|bytes| decode(&bytes, self.exif)).map_err(|fault| image.error(fault))?;
        self.packer.pack(&self.recipe.apply(&pixels, target_size(self.format())), slot);
        Ok(())
    }

    /// Fills the slots of `buffer` with the `images` whose indices `order` gives, until it is full or `order` ends.
    ///
    /// Only the indices that were needed are taken. When skipping, `order` must end, or else reach a good image.
    pub fn fill(
        &self,
        images: &[Image],
        order: &mut dyn Iterator<Item = usize>,
        buffer: &mut [u8],
        on_bad_image: OnBadImage,
    ) -> Result<Batch, ImageError> {
        let slot_bytes = self.format().image_bytes();
        let mut batch = Batch::default();
        loop {
            let first_free = batch.loaded.len();
            let wanted: Vec<_> = (&mut *order).take(buffer.len() / slot_bytes - first_free).collect();
            if wanted.is_empty() {
                return Ok(batch);
            }
            let outcomes = self.load_each(images, &wanted, &mut buffer[first_free * slot_bytes..]);
            for (slot, (index, outcome)) in (first_free..).zip(wanted.into_iter().zip(outcomes)) {
                match outcome {
                    Ok(()) => {
                        if slot != batch.loaded.len() {
                            buffer.copy_within(
                                slot * slot_bytes..(slot + 1) * slot_bytes,
                                batch.loaded.len() * slot_bytes,
                            );
                        }
                        batch.loaded.push(index);
                    }
                    Err(error) if on_bad_image == OnBadImage::Skip => batch.skipped.push((index, error)),
                    Err(error) => return Err(error),
                }
            }
        }
    }

    fn load_each(&self, images: &[Image], wanted: &[usize], slots: &mut [u8]) -> Vec<Result<(), ImageError>> {
        let slot_bytes = self.format().image_bytes();
        let load = |(&index, slot): (&usize, &mut [u8])| self.load(&images[index], slot);
        match &self.pool {
            // Images differ widely in cost, so each is a task of its own.
            Some(pool) if wanted.len() > 1 => pool.install(|| {
                wanted.par_iter().zip(slots.par_chunks_exact_mut(slot_bytes)).with_max_len(1).map(load).collect()
            }),
            _ => wanted.iter().zip(slots.chunks_exact_mut(slot_bytes)).map(load).collect(),
        }
    }
}

fn target_size(format: &InputFormat) -> Size {
    Size { width: format.width, height: format.height }
}
