//! Score files: one class a line, each as C's `%g` prints it.

use std::path::Path;

use anyhow::Context;
use icbench_io::atomic_file::replace_unsynced;
use icbench_io::text::general;

pub fn write(path: &Path, scores: &[f32]) -> anyhow::Result<()> {
    let text: String = scores.iter().map(|&score| general(score.into()) + "\n").collect();
    replace_unsynced(path, text.as_bytes()).with_context(|| format!("Unable to create result file {}", path.display()))
}

pub fn read(path: &Path) -> anyhow::Result<Vec<f32>> {
    let text = icbench_dataset::read_text(path)?;
    let parse = |word: &str| word.parse().with_context(|| format!("{}: `{word}` is not a score", path.display()));
    text.split_whitespace().map(parse).collect()
}
