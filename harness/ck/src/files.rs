//! The list of images, and the files that are named after its lines.

use std::path::{Path, PathBuf};

use anyhow::Context;

/// The names in an image list, one a line.
pub fn read_list(path: &Path) -> anyhow::Result<Vec<String>> {
    let list = icbench_dataset::read_image_list(path);
    let list = list.with_context(|| format!("Unable to open image list file {}", path.display()))?;
    if let [first, ..] = &list.titles[..] {
        let (path, count) = (path.display(), list.titles.len());
        super::warn(format!(
            "{path} starts with {count} line(s) without a file's extension, taken as a title: {first}"
        ));
    }
    Ok(list.names)
}

/// The first `count` batches of `size` items. A shortage is an error: no item is used twice.
pub fn take_batches<T>(items: &[T], count: usize, size: usize) -> anyhow::Result<&[T]> {
    items.get(..count * size).with_context(|| {
        format!(
            "Not enough images to populate batch {}: there are {}, and {count} batches of {size} need {}",
            items.len() / size,
            items.len(),
            count * size
        )
    })
}

/// Where the scores of the listed image `name` are.
pub fn score_path(result_dir: &Path, name: &str) -> PathBuf {
    result_dir.join(format!("{name}.txt"))
}
