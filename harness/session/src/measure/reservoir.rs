//! A uniform random subset of a sequence of any length.

/// So many items are kept.
pub const KEPT: usize = 10_000;

#[derive(Debug)]
pub struct Reservoir<T> {
    seen: usize,
    /// Each with its number, in no order.
    kept: Vec<(usize, T)>,
    random: fastrand::Rng,
}

impl<T> Default for Reservoir<T> {
    fn default() -> Self {
        Self { seen: 0, kept: Vec::new(), random: fastrand::Rng::with_seed(0) }
    }
}

impl<T: Copy> Reservoir<T> {
    pub fn add(&mut self, item: T) {
        if self.seen < KEPT {
            self.kept.push((self.seen, item));
        } else if let Some(place) = self.kept.get_mut(self.random.usize(..=self.seen)) {
            *place = (self.seen, item);
        }
        self.seen += 1;
    }

    /// How many items were added.
    pub fn seen(&self) -> usize {
        self.seen
    }

    /// The items that were kept, in the order they were added.
    pub fn kept(&self) -> Vec<T> {
        self.kept_after(0)
    }

    /// Likewise, without the first so many that were added.
    pub fn kept_after(&self, skipped: usize) -> Vec<T> {
        let mut kept = Vec::from_iter(self.kept.iter().copied().filter(|&(number, _)| number >= skipped));
        kept.sort_unstable_by_key(|&(number, _)| number);
        kept.into_iter().map(|(_, item)| item).collect()
    }
}
