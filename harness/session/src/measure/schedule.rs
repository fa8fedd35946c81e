//! Which images go into which batch.

use std::collections::BTreeMap;
use std::time::Duration;

/// When the loop ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Length {
    /// After this many full batches, cycling through the images if need be.
    Batches(usize),
    /// After the first whole pass over the images that ends this long, or longer, after the start.
    Passes(Duration),
}

/// Deals out image numbers in order, leaving out those found to be bad.
pub(super) struct Schedule {
    images: usize,
    batch_size: usize,
    length: Length,
    cursor: usize,
    batches: usize,
    pub bad: BTreeMap<usize, String>,
}

impl Schedule {
    pub fn new(images: usize, batch_size: usize, length: Length) -> Self {
        Self { images, batch_size, length, cursor: 0, batches: 0, bad: BTreeMap::new() }
    }

    /// The images of the next batch, `elapsed` after the start.
    pub fn next(&mut self, elapsed: Duration) -> Option<Vec<usize>> {
        self.pass_bad_images();
        let pass_ended = self.cursor == self.images;
        match self.length {
            Length::Batches(count) if self.batches == count => return None,
            Length::Passes(duration) if pass_ended && elapsed >= duration => return None,
            _ if pass_ended => self.cursor = 0,
            _ => {}
        }
        self.batches += 1;
        let mut batch = Vec::with_capacity(self.batch_size);
        self.top_up(&mut batch);
        (!batch.is_empty()).then_some(batch)
    }

    /// Drops the bad images from `batch` and adds the next ones. Only the end of a pass leaves it short.
    pub fn top_up(&mut self, batch: &mut Vec<usize>) {
        batch.retain(|image| !self.bad.contains_key(image));
        let good = self.images - self.bad.len();
        let in_passes = matches!(self.length, Length::Passes(_));
        if in_passes && good < self.batch_size {
            *batch = (0..self.images).filter(|image| !self.bad.contains_key(image)).collect();
            *batch = batch.iter().copied().cycle().take(self.batch_size).collect();
            self.cursor = self.images;
        }
        while good > 0 && batch.len() < self.batch_size {
            self.pass_bad_images();
            if self.cursor < self.images {
                batch.push(self.cursor);
                self.cursor += 1;
            } else if in_passes {
                break;
            } else {
                self.cursor = 0;
            }
        }
    }

    fn pass_bad_images(&mut self) {
        while self.bad.contains_key(&self.cursor) {
            self.cursor += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The batches dealt when each takes a second.
    fn deal(images: usize, batch_size: usize, length: Length) -> Vec<Vec<usize>> {
        let mut schedule = Schedule::new(images, batch_size, length);
        (0..).map_while(|second| schedule.next(Duration::from_secs(second))).collect()
    }

    #[test]
    fn passes_are_whole_and_end_in_a_short_batch() {
        assert_eq!(deal(3, 2, Length::Passes(Duration::ZERO)), [vec![0, 1], vec![2]]);
        assert_eq!(deal(3, 2, Length::Passes(Duration::from_secs(3))), [vec![0, 1], vec![2], vec![0, 1], vec![2]]);
    }

    #[test]
    fn a_dataset_smaller_than_a_batch_or_the_count_is_cycled() {
        assert_eq!(deal(2, 5, Length::Passes(Duration::ZERO)), [[0, 1, 0, 1, 0]]);
        assert_eq!(deal(3, 2, Length::Batches(3)), [[0, 1], [2, 0], [1, 2]]);
    }
}
