//! Finding the image that a label file means.

use std::collections::HashMap;

use crate::listing::image_stem;
use crate::text::fold;

/// Linux's limit. Looking a text up takes time in proportion to its length times its folders.
const MAX_PATH_BYTES: usize = 4096;

/// How closely a listed name matches an image's. Greater is closer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Closeness {
    /// The listed path has more leading folders than the image's.
    Longer,
    /// The listed path lacks leading folders, or differs in letter case, encoding of accents or extension.
    Loose,
    Exact,
}

/// An index of a dataset's image names.
pub(super) struct ImageFinder<'a> {
    exact: HashMap<&'a str, usize>,
    /// Keyed by [`loose_key`].
    whole: HashMap<String, Vec<usize>>,
    /// Keyed by the loose key without one or more leading folders.
    tails: HashMap<String, Vec<usize>>,
}

impl<'a> ImageFinder<'a> {
    pub(super) fn new(names: &[&'a str]) -> Self {
        let mut finder =
            Self { exact: names.iter().copied().zip(0..).collect(), whole: HashMap::new(), tails: HashMap::new() };
        for (image, name) in names.iter().enumerate() {
            let key = loose_key(name);
            for tail in tails(&key) {
                finder.tails.entry(tail.to_owned()).or_default().push(image);
            }
            finder.whole.entry(key).or_default().push(image);
        }
        finder
    }

    /// The images that `listed` may mean: at least one.
    pub(super) fn find(&self, listed: &str) -> Option<(Closeness, &[usize])> {
        if listed.len() > MAX_PATH_BYTES {
            return None;
        }
        if let Some(image) = self.exact.get(listed.replace('\\', "/").trim_start_matches("./")) {
            return Some((Closeness::Exact, std::slice::from_ref(image)));
        }
        let key = loose_key(listed);
        match self.whole.get(&key).or_else(|| self.tails.get(&key)) {
            Some(images) => Some((Closeness::Loose, images)),
            None => tails(&key).find_map(|tail| Some((Closeness::Longer, self.whole.get(tail)?.as_slice()))),
        }
    }
}

fn loose_key(name: &str) -> String {
    fold(image_stem(name).unwrap_or(name).replace('\\', "/").trim_start_matches("./"))
}

/// The path without its first folder, then without its first two, and so on.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[slash + 1..])
}
