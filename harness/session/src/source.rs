//! The two sources of batches: a dataset's images, and one resident random batch.

mod cache;

use std::path::Path;

use icbench_dataset::{Classes, Dataset, Image, ImageError, Loader, OnBadImage, Packer};

use self::cache::Cache;
use crate::feed::Feed;
use crate::measure::BatchSource;
use crate::monitor::{Event, Monitor};
use crate::plan::Plan;
use crate::{Error, ErrorKind, Settings};
use icbench_record::Warning;

/// So many images have their headers checked before the tuning. All would take minutes on a network disk.
const CHECKED_AHEAD: usize = 32;
/// Verification may load this many images, even if the loop takes fewer.
const LEAST_CACHED: usize = 8;

/// The images of a run.
pub enum Source {
    Photographs {
        dataset: Box<Dataset>,
        skip: usize,
        loader: Loader,
        on_bad_image: OnBadImage,
        cache: Option<Box<Cache>>,
    },
    Synthetic {
        classes: Classes,
        packer: Packer,
        batch_size: usize,
    },
}

impl Source {
    /// Without a dataset, the source is synthetic. No image is decoded.
    pub fn open(dataset: Option<Dataset>, feed: &Feed, plan: &Plan, settings: &Settings) -> Result<Self, Error> {
        let Some(dataset) = dataset else {
            let packer = Packer::new(plan.format)?;
            return Ok(Self::Synthetic {
                classes: Classes::for_outputs(plan.outputs),
                packer,
                batch_size: plan.batch_size,
            });
        };
        let threads = (plan.options.threads * settings.streams).min(plan.batch_size);
        let loader =
            Loader::new(feed.recipe.value, settings.exif, plan.format, threads)?.with_exact_size(feed.exact_size);
        let (skip, size) = (settings.skip_images, dataset.images().len());
        if skip >= size {
            return Err(Error::Usage(format!("--skip-images {skip} leaves none of the dataset's {size} images")));
        }
        if settings.on_bad_image == OnBadImage::Fail {
            let mut first = dataset.images()[skip..].iter().take(images_used(settings, plan).min(CHECKED_AHEAD));
            first.try_for_each(Image::check_header).map_err(bad_image)?;
        }
        Ok(Self::Photographs {
            dataset: dataset.into(),
            skip,
            loader,
            on_bad_image: settings.on_bad_image,
            cache: None,
        })
    }

    /// Decodes the run's images into the cache in `folder`, unless they are there, and loads from it afterwards.
    ///
    /// A cache that cannot be written costs a warning, and the run goes on without it.
    pub fn cache_in(
        &mut self,
        folder: &Path,
        feed: &Feed,
        plan: &Plan,
        settings: &Settings,
        monitor: &Monitor,
    ) -> Result<Option<Warning>, Error> {
        let Self::Photographs { dataset, skip, cache, .. } = self else { return Ok(None) };
        let mut new = Cache::new(folder, feed, settings.exif, plan.format)?;
        let progress = |share| monitor.tell(Event::Measured { share });
        let stocked = new.stock(&dataset.images()[*skip..], images_used(settings, plan).max(LEAST_CACHED), progress);
        *cache = stocked.is_ok().then(|| Box::new(new));
        Ok(stocked.err().map(|cause| {
            let message = format!("the image cache is not used: cannot write to {}: {cause}", folder.display());
            Warning::new("image_cache_unusable", message)
        }))
    }

    /// Whether every batch so far came from the cache.
    pub fn is_cached(&self) -> bool {
        matches!(self, Self::Photographs { cache: Some(cache), .. } if cache.served_every_batch())
    }

    pub fn dataset(&self) -> Option<&Dataset> {
        if let Self::Photographs { dataset, .. } = self { Some(dataset) } else { None }
    }

    /// The photographs in use, by the numbers that batches have for them.
    pub fn images(&self) -> &[Image] {
        if let Self::Photographs { dataset, skip, .. } = self { &dataset.images()[*skip..] } else { &[] }
    }

    pub fn classes(&self) -> &Classes {
        match self {
            Self::Photographs { dataset, .. } => dataset.classes(),
            Self::Synthetic { classes, .. } => classes,
        }
    }
}

impl BatchSource for Source {
    fn image_count(&self) -> usize {
        if let Self::Synthetic { batch_size, .. } = self { *batch_size } else { self.images().len() }
    }

    fn fill(&self, images: &[usize], input: &mut [u8]) -> Result<Vec<(usize, String)>, Error> {
        match self {
            Self::Photographs { cache: Some(cache), .. } if cache.fill(images, input) => Ok(Vec::new()),
            Self::Photographs { loader, on_bad_image, cache, .. } => {
                let skipped = loader.fill(self.images(), images, input, *on_bad_image).map_err(bad_image)?;
                // A batch with a bad image is filled again, and only that attempt is timed.
                cache.iter().filter(|_| skipped.is_empty()).for_each(|cache| cache.note_bypass());
                Ok(skipped.into_iter().map(|(image, cause)| (image, cause.fault.to_string())).collect())
            }
            Self::Synthetic { packer, .. } => {
                let format = packer.format();
                let mut pixels = vec![0; format.width * format.height * 3];
                for (&image, slot) in images.iter().zip(input.chunks_exact_mut(format.image_bytes())) {
                    fastrand::Rng::with_seed(image as u64).fill(&mut pixels);
                    packer.pack(&pixels, slot);
                }
                Ok(Vec::new())
            }
        }
    }

    fn is_resident(&self) -> bool {
        matches!(self, Self::Synthetic { .. })
    }
}

/// How many good images the loop takes, if there are as many.
fn images_used(settings: &Settings, plan: &Plan) -> usize {
    settings.batch_count.map_or(usize::MAX, |count| count.saturating_mul(plan.batch_size))
}

fn bad_image(cause: ImageError) -> Error {
    ErrorKind::Dataset.error(format!("{cause} (--on-bad-image skip goes on without it)"))
}
