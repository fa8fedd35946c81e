//! `icbench ck preprocess`: raw images, their list, and the variables that lead `ck-classify` to them.

mod cache;
mod exports;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use icbench_dataset::{ChannelOrder, Exif, Filter, Image, Recipe, list_images};
use icbench_io::{refuse_overwrite, write_file};
use icbench_session::Error;

use self::cache::Cache;
pub use self::exports::EXPORTS_FILE;
use super::files::take_batches;
use super::variables::*;
use icbench_io::console;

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

/// The settings of CK's OpenCV package: as it exports them, and as it takes them.
const CROP_FACTOR: [&str; 2] = ["CK_ENV_DATASET_IMAGENET_PREPROCESSED_CROP_FACTOR", "_CROP_FACTOR"];
const INTERPOLATION: [&str; 2] = ["CK_ENV_DATASET_IMAGENET_PREPROCESSED_INTERPOLATION_METHOD", "_INTERPOLATION_METHOD"];
const USUAL_CROP_PERCENT: f64 = 87.5;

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
    ))?;
    Ok(())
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

    /// Refuses a list that would replace one of the `images`, or the model.
    fn keep_from_list(&self, images: impl Iterator<Item = PathBuf>) -> anyhow::Result<()> {
        let model = get(MODEL[1]).map(|model| model.path());
        Ok(refuse_overwrite(self.era.name(IMAGE_LIST), &self.list, images.chain(model))?)
    }

    /// Picks from a folder that CK's dataset package has already converted.
    fn select_raw(&self) -> anyhow::Result<(PathBuf, Vec<String>)> {
        let folder = get(IMAGE_DIR[1]).map_or_else(|| require(JPEG_DIR), Ok)?.path();
        let extension = format!(".{}", raw_extension());
        let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| name.ends_with(&extension) && !name.starts_with('.')).collect();
        names.sort();
        self.keep_from_list(names.iter().map(|name| folder.join(name)))?;
        let names = self.select(&names, &folder)?.to_vec();
        Ok((folder, names))
    }

    /// Converts the JPEG files that are not in the cache yet. Returns the cache's folder and the raw files' names.
    fn convert(&self) -> anyhow::Result<(PathBuf, Vec<String>)> {
        let (recipe, recipe_folder) = self.recipe()?;
        let images = self.jpeg_files()?;
        self.keep_from_list(images.iter().map(|image| image.path().to_owned()))?;
        let is_single = get(JPEG_FILE).is_some();
        let root = get("CK_IMG_CACHE_DIR").path_or("../preprocessed");
        let is_bgr = get("CK_ENV_TENSORFLOW_MODEL_CONVERT_TO_BGR").switch_or(false)?;
        let cache = Cache {
            folder: root.join(if is_single { "single-image" } else { &recipe_folder }),
            recipe,
            // OpenCV turns an image as it reads it, and the earlier era's reader does not.
            exif: if self.era == Era::Tflite { Exif::Apply } else { Exif::Ignore },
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
            return Ok(opencv_recipe(side)?);
        }
        let crop_percent = get("CK_CROP_PERCENT").map_or(Ok(USUAL_CROP_PERCENT), |percent| percent.real())?;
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

/// The recipe of CK's OpenCV package, and a name for the folder of its images.
fn opencv_recipe(side: usize) -> Result<(Recipe, String), Error> {
    let in_range = |factor: Variable| match factor.real()? {
        percent if percent > 1.0 && percent <= 100.0 => Ok(percent),
        _ => Err(factor.unfit("a percentage above 1 and up to 100, such as 87.5")),
    };
    let percent = find(&CROP_FACTOR).map_or(Ok(USUAL_CROP_PERCENT), in_range)?;
    let method = find(&INTERPOLATION).map_or(Ok(0), |method| method.choice(&["INTER_LINEAR", "INTER_AREA"]))?;
    let filter = [Filter::Bilinear, Filter::Area][method];
    // Dividing by `percent / 100` can round to one pixel less than CK's arithmetic. The half pixel rules that out.
    let short_side = (100.0 * side as f64 / percent).floor();
    let crop = side as f64 / (short_side + 0.5);
    let is_usual = percent == USUAL_CROP_PERCENT && filter == Filter::Bilinear;
    let folder = if is_usual { format!("{side}-opencv") } else { format!("{side}-opencv-{percent:?}-{filter}") };
    Ok((Recipe::Mlperf { crop, filter }, folder))
}
