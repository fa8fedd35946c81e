//! The list of images, and the files that are named after its lines.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};

/// The names in an image list, one a line.
pub fn read_list(path: &Path) -> anyhow::Result<Vec<String>> {
    let text = icbench_dataset::read_text(path);
    let text = text.with_context(|| format!("Unable to open image list file {}", path.display()))?;
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, name)| !name.is_empty());
    let check = |(line, name): (usize, &str)| {
        // Score files take these names, and must stay in the result folder.
        let is_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(is_inside, "{}, line {line}: `{name}` must be a name inside the image folder", path.display());
        Ok(name.to_owned())
    };
    lines.map(check).collect()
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

/// Replaces a file in one step. It does not wait for the disk: there is one such file for each image.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut staged = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    io::Write::write_all(&mut staged, content)?;
    staged.persist(path)?;
    Ok(())
}
