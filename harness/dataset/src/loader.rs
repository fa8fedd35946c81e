//! Filling a batch: reading, decoding, resizing and storing images, several at a time.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::choice::named_choices;
use crate::decode::decode;
use crate::resample::{Size, View};
use crate::{Error, Exif, Image, ImageError, InputFormat, Packer, Recipe};

/// What to do with an image that cannot be loaded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnBadImage {
    /// Stop with its error.
    #[default]
    Fail,
    /// Report it, and go on with the others.
    Skip,
}
named_choices!(OnBadImage { "fail" => Fail, "skip" => Skip });

/// What to do with an image that already has the input's size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExactSize {
    /// Use it as it is.
    Whole,
    /// Crop and resize it like any other.
    Recipe,
}
named_choices!(ExactSize { "whole" => Whole, "recipe" => Recipe });

/// Turns images into a model's input. It keeps no pixels: every call reads and decodes afresh.
#[derive(Debug)]
pub struct Loader {
    recipe: Recipe,
    exact_size: ExactSize,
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
        Ok(Self { recipe, exact_size: ExactSize::Recipe, exif, packer, pool })
    }

    pub fn with_exact_size(self, exact_size: ExactSize) -> Self {
        Self { exact_size, ..self }
    }

    /// The format that this loader writes.
    pub fn format(&self) -> &InputFormat {
        self.packer.format()
    }

    /// Loads one image into a slot of [`InputFormat::image_bytes`]. On an error the slot is unchanged.
    pub fn load(&self, image: &Image, slot: &mut [u8]) -> Result<(), ImageError> {
        let pixels = image.bytes().and_then(|bytes| decode(&bytes, self.exif)).map_err(|fault| image.error(fault))?;
        let target = target_size(self.format());
        if self.exact_size == ExactSize::Whole && View::of(&pixels).size == target {
            self.packer.pack(&pixels, slot);
        } else {
            self.packer.pack(&self.recipe.apply(&pixels, target), slot);
        }
        Ok(())
    }

    /// Loads `images[wanted[i]]` into slot `i` of `buffer`.
    ///
    /// Returns the skipped images, each with its cause; their slots are unchanged. When failing, the error is that of
    /// the first bad image in `wanted`, however the threads ran.
    pub fn fill(
        &self,
        images: &[Image],
        wanted: &[usize],
        buffer: &mut [u8],
        on_bad_image: OnBadImage,
    ) -> Result<Vec<(usize, ImageError)>, ImageError> {
        let outcomes = self.load_each(images, wanted, &mut buffer[..wanted.len() * self.format().image_bytes()]);
        let mut bad = wanted.iter().zip(outcomes).filter_map(|(&index, outcome)| Some((index, outcome.err()?)));
        match on_bad_image {
            OnBadImage::Skip => Ok(bad.collect()),
            OnBadImage::Fail => bad.next().map_or(Ok(Vec::new()), |(_, error)| Err(error)),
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

impl Image {
    /// Its height and width, unless it cannot be decoded.
    pub fn size(&self, exif: Exif) -> Option<[usize; 2]> {
        let Size { width, height } = View::of(&decode(&self.bytes().ok()?, exif).ok()?).size;
        Some([height, width])
    }
}

fn target_size(format: &InputFormat) -> Size {
    Size { width: format.width, height: format.height }
}
