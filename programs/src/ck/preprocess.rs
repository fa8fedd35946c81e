//! `icbench ck preprocess`: raw images, their list, and the variables that lead `ck-classify` to them.

mod cache;
mod exports;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use icbench_bench::internal::write_file;
use icbench_dataset::{ChannelOrder, Image, Recipe, list_images};

use self::cache::Cache;
pub use self::exports::EXPORTS_FILE;
use super::files::take_batches;
use super::variables::*;
use crate::console;

pub const HELP: &str = "\
It is driven by CK's variables. The main ones:
  CK_ENV_DATASET_IMAGENET_VAL    the folder of JPEG files, or CK_IMAGE_FILE for one image
  CK_ENV_MOBILENET               the folder of weights, or CK_ENV_TENSORFLOW_MODEL_TFLITE_FILEPATH
  CK_ENV_MOBILENET_RESOLUTION    the side of the images (default: 224); for a .tflite file,
                                 CK_ENV_DATASET_IMAGENET_PREPROCESSED_INPUT_SQUARE_SIDE
  CK_ENV_MOBILENET_MULTIPLIER    the network's width (default: 1.0)
  CK_BATCH_COUNT, CK_BATCH_SIZE  how many images (default: 1 and 1), after CK_SKIP_IMAGES

It writes the raw images under ../preprocessed, image_list.txt, and tmp-ck-env.sh, which sets ck-classify's variables:
  icbench ck preprocess && . ./tmp-ck-env.sh && ck-classify && icbench ck postprocess";

/// Which images to convert, and to what.
struct Request {
    era: Era,
    side: usize,
    batch_count: usize,
    batch_size: usize,
    skip: usize,
    list: PathBuf,
}

pub fn main() -> anyhow::Result<()> {
    let request = Request::from_environment()?;
    let mut exports = exports::for_request(&request)?;
    let is_converted_already = request.era == Era::Tflite && find(&[JPEG_DIR, JPEG_FILE]).is_none();
    let (folder, names) = if is_converted_already { request.select_raw()? } else { request.convert()? };

    write_file(&request.list, |file| names.iter().try_for_each(|name| writeln!(file, "{name}")))?;
    exports.set(request.era.name(IMAGE_DIR), &folder);
    exports.write()?;
    let (count, folder, list) = (names.len(), folder.display(), request.list.display());
    console::print(&format!(
        "Raw images: {count} in {folder}, listed in {list}\nVariables for ck-classify: {EXPORTS_FILE}\n"
    ))
}

impl Request {
    /// CK's own variables come first, since the `RUN_OPT_*` ones may be left over from an earlier call.
    fn from_environment() -> anyhow::Result<Self> {
        let era = Era::of_request()?;
        let sides = ["CK_ENV_TENSORFLOW_MODEL_IMAGE_WIDTH", "CK_ENV_MOBILENET_RESOLUTION", RESOLUTION, IMAGE_SIZE[0]];
        let side = get(IMAGE_SIZE[1]).filter(|_| era == Era::Tflite).or_else(|| find(&sides));
        let is_single = get(JPEG_FILE).is_some();
        let count = |names| Era::Tflite.prefer(names).filter(|_| !is_single).whole_or(COUNTS, 1);
        Ok(Self {
            era,
            side: side.whole_or(SIDES, 224)?,
            batch_count: count(BATCH_COUNT)?,
            batch_size: count(BATCH_SIZE)?,
            skip: get("CK_SKIP_IMAGES").filter(|_| !is_single).whole_or(OFFSETS, 0)?,
            list: era.prefer(IMAGE_LIST).path_or(DEFAULT_IMAGE_LIST),
        })
    }

    fn select<'a, T>(&self, sorted: &'a [T], folder: &Path) -> anyhow::Result<&'a [T]> {
        let selected = take_batches(sorted.get(self.skip..).unwrap_or_default(), self.batch_count, self.batch_size);
        selected.with_context(|| format!("{}, after skipping {}", folder.display(), self.skip))
    }

    /// Picks from a folder that CK's dataset package has already converted.
    fn select_raw(&self) -> anyhow::Result<(PathBuf, Vec<String>)> {
        let folder = get(IMAGE_DIR[1]).map_or_else(|| require(JPEG_DIR), Ok)?.path();
        let extension = format!(".{}", raw_extension());
        let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| name.ends_with(&extension) && !name.starts_with('.')).collect();
        names.sort();
        let names = self.select(&names, &folder)?.to_vec();
        Ok((folder, names))
    }

    /// Converts the JPEG files that are not in the cache yet. Returns the cache's folder and the raw files' names.
    fn convert(&self) -> anyhow::Result<(PathBuf, Vec<String>)> {
        let (recipe, recipe_folder) = self.recipe()?;
        let images = self.jpeg_files()?;
        let is_single = get(JPEG_FILE).is_some();
        let root = get("CK_IMG_CACHE_DIR").path_or("../preprocessed");
        let is_bgr = get("CK_ENV_TENSORFLOW_MODEL_CONVERT_TO_BGR").switch_or(false)?;
        let cache = Cache {
            folder: root.join(if is_single { "single-image" } else { &recipe_folder }),
            recipe,
            side: self.side,
            channel_order: if is_bgr { ChannelOrder::Bgr } else { ChannelOrder::Rgb },
            rebuild: get("CK_RECREATE_CACHE").switch_or(false)? || is_single,
        };
        let names: Vec<_> = images.iter().map(|image| self.raw_name(image.name())).collect();
        cache.update(&images, &names)?;
        Ok((cache.folder, names))
    }

    /// The recipe, and CK's name for the folder of its images.
    fn recipe(&self) -> anyhow::Result<(Recipe, String)> {
        let side = self.side;
        if self.era == Era::Tflite {
            get(RAW_TYPE)
                .map(|name| name.choice(&["uint8"]))
                .transpose()
                .context("JPEG files are converted to bytes")?;
            return Ok((Recipe::MLPERF, format!("{side}-opencv")));
        }
        let crop_percent = get("CK_CROP_PERCENT").map_or(Ok(87.5), |percent| percent.real())?;
        let intermediate_side = get("CK_TMP_IMAGE_SIZE").whole_or(OFFSETS, 0)?;
        // To CK, 0% means no crop.
        let kept = if crop_percent == 0.0 { 100.0 } else { crop_percent };
        ensure!(kept > 0.0, "CK_CROP_PERCENT is {crop_percent}, but must not be negative");
        Ok((
            Recipe::Ck { crop_percent: kept, intermediate_side },
            format!("{side}-{intermediate_side}-{crop_percent:?}"),
        ))
    }

    fn jpeg_files(&self) -> anyhow::Result<Vec<Image>> {
        if let Some(file) = get(JPEG_FILE).map(|file| file.path()) {
            let is_bare = file.parent() == Some(Path::new(""));
            let in_dataset =
                get(JPEG_DIR).map(|folder| folder.path().join(&file)).filter(|path| is_bare && path.exists());
            let file = in_dataset.unwrap_or(file);
            ensure!(!file.is_dir(), "{JPEG_FILE} is {}, which is a folder", file.display());
            return Ok(list_images(&file)?);
        }
        let folder = require(JPEG_DIR)?.path();
        let mut images = list_images(&folder)?;
        images.retain(|image| [".jpg", ".jpeg"].iter().any(|ending| image.name().to_lowercase().ends_with(ending)));
        Ok(self.select(&images, &folder)?.to_vec())
    }

    /// The earlier era keeps the JPEG's name for the raw file; the later one changes its extension.
    fn raw_name(&self, jpeg: &str) -> String {
        match self.era {
            Era::RunOpt => jpeg.to_owned(),
            Era::Tflite => format!("{}.{}", jpeg.rsplit_once('.').map_or(jpeg, |(stem, _)| stem), raw_extension()),
        }
    }
}
