//! Labels from the folders that images are in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Annotations, Origin};
use crate::classes::ClassFinder;

/// Labels each image by the innermost of its folders that names a class, else by the innermost that tells images apart.
pub(crate) fn from_subfolders(root: &Path, names: &[&str], classes: &ClassFinder) -> Annotations {
    let folders: BTreeSet<_> = names.iter().filter_map(|name| folder_of(name)).collect();
    // Every class may keep its images in a folder of one name, as in `n01443537/images`.
    let differs = |level: &usize| {
        let parts: BTreeSet<_> = folders.iter().map(|folder| folder.rsplit('/').nth(*level)).collect();
        parts.len() > 1
    };
    let depth = folders.iter().map(|folder| folder.split('/').count()).min().unwrap_or(0);
    let level = (0..depth).find(differs).unwrap_or(0);

    let mut annotations = Annotations::new(root, Origin::Folders, 0);
    let mut places = BTreeMap::new();
    for folder in folders {
        let named = folder.rsplit('/').find(|part| !classes.find(part).is_empty());
        let label = named.or(folder.rsplit('/').nth(level)).unwrap_or(folder);
        places.insert(folder, annotations.place(label, None));
    }
    annotations.of_image = names.iter().map(|name| Some(places[folder_of(name)?])).collect();
    annotations
}

fn folder_of(name: &str) -> Option<&str> {
    name.rsplit_once('/').map(|(folder, _)| folder)
}
