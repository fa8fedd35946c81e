//! Each input is read as class names, as labels and as a list of images.

#![no_main]

use std::sync::LazyLock;

use icbench_dataset::{Classes, Dataset, DatasetOptions, read_image_list, read_labels};
use tempfile::NamedTempFile;

const IMAGES: [&str; 4] = ["a.jpg", "café, au lait.JPEG", "sub/c d.png", "sub/1.png"];
const CLASSES: usize = 3;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).unwrap();
    let classes = Classes::from_file(FILE.path(), CLASSES).unwrap_or_else(|_| Classes::for_outputs(CLASSES));
    assert_eq!(classes.count(), CLASSES);
    if let Ok(labels) = read_labels(FILE.path(), &IMAGES, &classes) {
        assert_eq!(labels.classes.len(), IMAGES.len());
        assert!(labels.classes.iter().flatten().all(|&class| class < CLASSES));
    }
    let options = DatasetOptions { labels: Some(FILE.path()), outputs: CLASSES, ..DatasetOptions::default() };
    if let Ok(dataset) = Dataset::open(&options) {
        for reading in dataset.readings() {
            assert_eq!(reading.classes.len(), dataset.images().len());
            assert!(reading.classes.iter().flatten().all(|&class| class < CLASSES));
        }
    }
    if let Ok(list) = read_image_list(FILE.path()) {
        assert!(list.names.iter().all(|name| !name.is_empty()));
    }
});
