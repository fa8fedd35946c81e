//! The bounded set of images that a scenario draws its queries from, loaded beforehand.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use super::BatchSource;
use crate::monitor::{Event, Monitor};
use crate::pool::run_in_order;
use crate::{Error, ErrorKind, host};

/// As in LoadGen's set for image classification.
const MOST_IMAGES: usize = 1024;
const MOST_BYTES: u64 = 1 << 30;
/// The set takes at most one part in this many of the available memory.
const MEMORY_SHARE: u64 = 4;

pub struct SampleSet {
    /// The source's numbers for the images, ascending.
    images: Vec<usize>,
    /// For each of them, whether a query has drawn it.
    drawn: Vec<AtomicBool>,
    /// Each image as the model takes it. Empty where every request loads its own.
    inputs: BTreeMap<usize, Vec<u8>>,
    /// The images that were passed over, each with the cause.
    pub skipped: BTreeMap<usize, String>,
}

impl SampleSet {
    /// Loads the good images, or a random choice of them that is the same in every run.
    ///
    /// `with_load`, they are loaded only to find the bad ones, and not kept.
    pub fn load(
        source: &dyn BatchSource,
        image_bytes: usize,
        with_load: bool,
        monitor: &Monitor,
    ) -> Result<Self, Error> {
        let room = host::available_memory().map_or(MOST_BYTES, |bytes| MOST_BYTES.min(bytes / MEMORY_SHARE));
        let wanted = ((room / image_bytes as u64) as usize).clamp(1, MOST_IMAGES).min(source.image_count());
        // A folder's first images may all be of a few classes.
        let mut order = Vec::from_iter(0..source.image_count());
        fastrand::Rng::with_seed(0).shuffle(&mut order);
        let mut untried = order.into_iter();

        let mut set = Self { images: Vec::new(), drawn: Vec::new(), inputs: BTreeMap::new(), skipped: BTreeMap::new() };
        let load = |(): &mut (), image: usize| {
            monitor.check_cancelled()?;
            let mut input = vec![0; image_bytes];
            let bad = source.fill(&[image], &mut input)?;
            Ok::<_, Error>((image, input, bad))
        };
        while set.images.len() < wanted && untried.len() > 0 {
            let next = untried.by_ref().take(wanted - set.images.len());
            run_in_order(&mut vec![(); host::usable_cores()], next, load, |(image, input, bad)| {
                if bad.is_empty() {
                    set.images.push(image);
                    set.inputs.extend((!with_load).then_some((image, input)));
                }
                set.skipped.extend(bad);
                monitor.tell(Event::Measured { share: set.images.len() as f64 / wanted as f64 });
                Ok(())
            })?;
        }
        set.images.sort_unstable();
        set.drawn.resize_with(set.images.len(), AtomicBool::default);
        match set.skipped.last_key_value() {
            Some((_, cause)) if set.images.is_empty() => Err(super::all_images_bad(cause)),
            _ => Ok(set),
        }
    }

    pub fn image_count(&self) -> usize {
        self.images.len()
    }

    /// The images that have never been drawn.
    pub(super) fn undrawn(&self) -> Vec<usize> {
        let images = self.images.iter().zip(&self.drawn);
        images.filter(|(_, drawn)| !drawn.load(Ordering::Relaxed)).map(|(&image, _)| image).collect()
    }

    /// `count` images, drawn with replacement.
    pub(super) fn draw(&self, count: usize, random: &mut fastrand::Rng) -> Vec<usize> {
        let draw = |_| {
            let place = random.usize(..self.images.len());
            self.drawn[place].store(true, Ordering::Relaxed);
            self.images[place]
        };
        (0..count).map(draw).collect()
    }

    /// Writes `images` into the first slots of `input`.
    pub(super) fn fill(&self, source: &dyn BatchSource, images: &[usize], input: &mut [u8]) -> Result<(), Error> {
        let Some((_, first)) = self.inputs.first_key_value() else {
            let spoilt = |(_, cause)| ErrorKind::Dataset.error(format!("an image can no longer be read: {cause}"));
            return source.fill(images, input)?.pop().map(spoilt).map_or(Ok(()), Err);
        };
        for (image, slot) in images.iter().zip(input.chunks_exact_mut(first.len())) {
            slot.copy_from_slice(&self.inputs[image]);
        }
        Ok(())
    }
}
