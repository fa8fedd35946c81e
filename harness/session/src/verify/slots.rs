//! Which image goes into which slot.

/// Batches in which `images` different images, at least one, fill every slot, so that all can be compared for the
/// price of a few.
///
/// Neighbours differ in the first batch, and each slot's image changes from batch to batch, so a stale answer shows.
/// It changes by a random step, so answers from another part of the batch show too.
pub fn batches(images: usize, batch_size: usize) -> Vec<Vec<usize>> {
    let count = if images == 1 { 1 } else { images.div_ceil(batch_size).max(2) };
    let mut random = fastrand::Rng::with_seed(0);
    let mut batches: Vec<Vec<_>> = vec![(0..batch_size).map(|slot| slot % images).collect()];
    for previous in 0..count - 1 {
        let mut step = || if batch_size < images { batch_size } else { random.usize(1..images) };
        batches.push(batches[previous].iter().map(|image| (image + step()) % images).collect());
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_image_is_used_and_no_slot_keeps_its_own() {
        for (images, batch_size) in (2..=4).flat_map(|images| (1..=9).map(move |size| (images, size))) {
            let batches = batches(images, batch_size);
            assert!((0..images).all(|image| batches.concat().contains(&image)));
            assert!(batches[0].iter().zip(&batches[1]).all(|(before, after)| before != after));
        }
    }

    #[test]
    fn no_two_slices_of_a_large_batch_hold_the_same_images() {
        let batches = batches(4, 64);
        let slices: std::collections::HashSet<_> = batches[1].chunks(8).collect();
        assert_eq!(slices.len(), 8);
    }
}
