//! The dataset crate, through its public interface.

mod classes;
mod decoding;
mod downloads;
mod folders;
mod image_lists;
mod input;
mod labels;
mod readings;
mod recipes;

use std::fs;
use std::path::{Path, PathBuf};

use icbench_dataset::*;
use image::RgbImage;

/// A temporary dataset.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Files that are listed but never decoded.
    fn with_images(names: &[&str]) -> Self {
        let folder = Self::new();
        for name in names {
            folder.write(name, "");
        }
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn options(&self, outputs: usize) -> DatasetOptions<'_> {
        DatasetOptions { path: Some(self.path()), outputs, ..DatasetOptions::default() }
    }

    fn open(&self, outputs: usize) -> Result<Dataset, Error> {
        Dataset::open(&self.options(outputs))
    }
}

fn labels_of(dataset: &Dataset) -> Vec<Option<usize>> {
    dataset.images().iter().map(Image::label).collect()
}

fn warning_codes(dataset: &Dataset) -> Vec<&str> {
    dataset.warnings().iter().map(|warning| warning.code).collect()
}

fn encode(image: impl Into<image::DynamicImage>, format: image::ImageFormat) -> Vec<u8> {
    let mut file = std::io::Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn png(image: RgbImage) -> Vec<u8> {
    encode(image, image::ImageFormat::Png)
}

fn noise(width: u32, height: u32) -> RgbImage {
    let mut random = fastrand::Rng::with_seed(u64::from(width * height));
    RgbImage::from_fn(width, height, |_, _| image::Rgb([random.u8(..), random.u8(..), random.u8(..)]))
}

/// Plain interleaved RGB bytes.
fn pixel_format(width: usize, height: usize) -> InputFormat {
    InputFormat::rgb(width, height)
}

fn load(path: &Path, recipe: Recipe, exif: Exif, format: InputFormat) -> Result<Vec<u8>, ImageError> {
    let mut slot = vec![0; format.image_bytes()];
    Loader::new(recipe, exif, format, 1).unwrap().load(&list_images(path).unwrap()[0], &mut slot)?;
    Ok(slot)
}

/// Runs a script beside these tests.
fn python(script: &str, argument: &Path) {
    let python = std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON names an interpreter");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(script);
    assert!(std::process::Command::new(python).arg(script).arg(argument).status().unwrap().success());
}

fn test_data() -> PathBuf {
    std::env::var_os("ICBENCH_TEST_DATA").expect("ICBENCH_TEST_DATA names the data folder").into()
}

#[track_caller]
fn assert_mentions(error: impl ToString, parts: &[&str]) {
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "`{message}` lacks one of {parts:?}");
}
