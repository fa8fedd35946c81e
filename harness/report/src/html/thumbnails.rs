//! Small copies of the images that models got wrong.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rayon::prelude::*;

use crate::point::Point;
use crate::run::Run;

/// Makes a small JPEG of the image file at a path, if it can. It is asked once for each path.
pub type MakeThumbnail<'a> = dyn Fn(&Path) -> Option<Vec<u8>> + Sync + 'a;

/// JPEGs in Base64, by the paths of their originals.
#[derive(Default)]
pub struct Thumbnails(HashMap<PathBuf, String>);

impl Thumbnails {
    pub fn of(points: &[Point], make: &MakeThumbnail) -> Self {
        let mut paths = HashSet::new();
        for run in points.iter().map(Point::newest) {
            let mistakes = run.notes.errors.iter().flat_map(|errors| &errors.mistakes);
            paths.extend(mistakes.filter_map(|mistake| path_of(run, &mistake.image)));
        }
        let encoded = |path: PathBuf| make(&path).map(|jpeg| (path, BASE64_STANDARD.encode(jpeg)));
        Self(paths.into_par_iter().filter_map(encoded).collect())
    }

    pub fn get(&self, run: &Run, image: &str) -> Option<&str> {
        if self.0.is_empty() {
            return None;
        }
        self.0.get(&path_of(run, image)?).map(String::as_str)
    }
}

/// `None` for a name that leads out of the dataset.
fn path_of(run: &Run, image: &str) -> Option<PathBuf> {
    let dataset = Path::new(run.facts.get("config.dataset")?);
    if dataset.is_file() && dataset.ends_with(image) {
        return Some(dataset.to_owned());
    }
    let below = Path::new(image);
    below.components().all(|part| matches!(part, Component::Normal(_))).then(|| dataset.join(below))
}
