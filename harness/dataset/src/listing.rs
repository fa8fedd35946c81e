//! Finding the images of a dataset.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::decode::check_head;
use crate::{Error, ImageError, ImageFault, Warning};

const EXTENSIONS: [&str; 7] = ["jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp"];
const UNSUPPORTED_EXTENSIONS: [&str; 8] = ["gif", "tif", "tiff", "heic", "heif", "avif", "jxl", "ppm"];
const ARCHIVE_EXTENSIONS: [&str; 9] = ["zip", "tar", "gz", "tgz", "bz2", "xz", "zst", "7z", "rar"];
/// Formats that keep many images as the rows of one file.
const RECORD_EXTENSIONS: [&str; 7] = ["parquet", "arrow", "tfrecord", "tfrecords", "h5", "hdf5", "npz"];
/// Where systems keep thumbnails, deleted files and their own data.
const SYSTEM_FOLDERS: [&str; 5] = ["__MACOSX", "lost+found", "@eaDir", "$RECYCLE.BIN", "System Volume Information"];
/// A longer file is read only if its start gives no cause for refusal.
const LARGE_BYTES: u64 = 1 << 24;
/// Enough to reach an image's size behind its thumbnail and colour profile.
const HEAD_BYTES: u64 = 1 << 20;

/// One image of a dataset, not yet read.
#[derive(Debug, Clone)]
pub struct Image {
    name: String,
    content: Content,
    pub(crate) file_size: u64,
    pub(crate) label: Option<usize>,
}

#[derive(Debug, Clone)]
enum Content {
    File(PathBuf),
    Embedded(&'static [u8]),
}

impl Image {
    /// The path below the dataset's folder, with `/` between its parts.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The right class, if it is known.
    pub fn label(&self) -> Option<usize> {
        self.label
    }

    /// Where the file is; for an embedded photograph, its name.
    pub fn path(&self) -> &Path {
        match &self.content {
            Content::File(path) => path,
            Content::Embedded(_) => Path::new(&self.name),
        }
    }

    /// Fails if the start of the file shows that it is no image, or one over the limit. Nothing is decoded.
    pub fn check_header(&self) -> Result<(), ImageError> {
        let Content::File(path) = &self.content else { return Ok(()) };
        check_start(path).map_err(|fault| self.error(fault))
    }

    /// The file's contents.
    pub fn bytes(&self) -> Result<Cow<'static, [u8]>, ImageFault> {
        match &self.content {
            Content::File(path) => {
                if self.file_size > LARGE_BYTES {
                    check_start(path)?;
                }
                fs::read(path).map(Cow::Owned).map_err(ImageFault::Unreadable)
            }
            Content::Embedded(bytes) => Ok(Cow::Borrowed(bytes)),
        }
    }

    pub(crate) fn error(&self, fault: ImageFault) -> ImageError {
        ImageError { path: self.path().to_owned(), fault }
    }

    pub(crate) fn is_on_disk(&self) -> bool {
        matches!(self.content, Content::File(_))
    }

    fn sha256(&self) -> io::Result<String> {
        let mut hash = Sha256::new();
        match &self.content {
            Content::File(path) => _ = io::copy(&mut fs::File::open(path)?, &mut hash)?,
            Content::Embedded(bytes) => hash.update(bytes),
        }
        Ok(format!("{:x}", hash.finalize()))
    }

    fn on_disk(path: &Path, root: &Path) -> Self {
        let parts: Vec<_> = path.strip_prefix(root).unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
        Self { name: parts.join("/"), content: Content::File(path.to_owned()), file_size: 0, label: None }
    }
}

/// A SHA-256 of every image's name and whole contents, without labels. A file that cannot be read counts as such.
pub fn content_sha256(images: &[Image]) -> String {
    let digests: Vec<_> = images.par_iter().map(|image| image.sha256().ok()).collect();
    let mut hash = Sha256::new();
    for (image, digest) in images.iter().zip(digests) {
        hash.update(format!("{}\0{}\0", image.name, digest.as_deref().unwrap_or("unreadable")));
    }
    format!("{:x}", hash.finalize())
}

pub(crate) fn embedded() -> Vec<Image> {
    let image = |photograph: &icbench_samples::Photograph| Image {
        name: photograph.name.to_owned(),
        content: Content::Embedded(photograph.bytes),
        file_size: photograph.bytes.len() as u64,
        label: None,
    };
    icbench_samples::PHOTOGRAPHS.iter().map(image).collect()
}

/// The image at `path`, or the images below that folder, sorted by name and without labels. Never empty.
pub fn list_images(path: &Path) -> Result<Vec<Image>, Error> {
    let mut images = list(path, &mut Vec::new())?;
    read_sizes(&mut images);
    Ok(images)
}

/// A step of its own, so that the images of an unused split are not examined.
pub(crate) fn read_sizes(images: &mut [Image]) {
    for image in images {
        if let Content::File(path) = &image.content {
            // A file that cannot be examined fails when it is loaded, where the user may choose to skip it.
            image.file_size = fs::metadata(path).map_or(0, |metadata| metadata.len());
        }
    }
}

/// Fails for a file that has images packed in it.
fn refuse_packed(file: &Path) -> Result<(), Error> {
    let name = file.to_string_lossy();
    if strip_extension(&name, &ARCHIVE_EXTENSIONS).is_some() {
        return Err(Error::in_file(file, "this is an archive; unpack it, and give the folder"));
    }
    if strip_extension(&name, &RECORD_EXTENSIONS).is_some() {
        return Err(Error::in_file(
            file,
            "this is a packed dataset; unpack it into image files, and give their folder",
        ));
    }
    Ok(())
}

/// As [`list_images`], but without [`read_sizes`].
pub(crate) fn list(path: &Path, warnings: &mut Vec<Warning>) -> Result<Vec<Image>, Error> {
    let found = fs::metadata(path).map_err(|cause| Error::read(path, cause))?;
    if found.is_file() {
        refuse_packed(path)?;
        return Ok(vec![Image::on_disk(path, path.parent().unwrap_or(Path::new("")))]);
    }
    if !found.is_dir() {
        return Err(Error::in_file(path, "images are read more than once, so this must be a file or a folder"));
    }
    let files = files_below(path)?;
    let with_extension = |extensions: &'static [&str]| {
        files.iter().filter(move |file| strip_extension(&file.to_string_lossy(), extensions).is_some())
    };
    let mut images: Vec<_> = with_extension(&EXTENSIONS).map(|file| Image::on_disk(file, path)).collect();
    if images.is_empty() {
        files.iter().try_for_each(|file| refuse_packed(file))?;
        return Err(Error::in_file(path, "this folder holds no JPEG, PNG, WebP or BMP images"));
    }
    images.sort_by(|a, b| a.name.cmp(&b.name).then_with(|| a.path().cmp(b.path())));
    if let Some(first) = with_extension(&UNSUPPORTED_EXTENSIONS).min() {
        let count = with_extension(&UNSUPPORTED_EXTENSIONS).count();
        let first = first.strip_prefix(path).unwrap_or(first).display();
        let message = format!("images that are not JPEG, PNG, WebP or BMP are left out: {count}, such as {first}");
        warnings.push(Warning { code: "unsupported_images", message });
    }
    Ok(images)
}

fn check_start(path: &Path) -> Result<(), ImageFault> {
    let mut head = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    read.map_err(ImageFault::Unreadable)?;
    check_head(&head)
}

/// The visible files below a folder. Links are followed, but no folder is listed twice; broken links count as files.
fn files_below(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let root = fs::canonicalize(folder).map_err(|cause| Error::read(folder, cause))?;
    let mut entered = HashSet::new();
    let is_wanted = |entry: &DirEntry| {
        entry.depth() == 0
            || !is_hidden(entry.path()) && (!entry.file_type().is_dir() || is_new_folder(entry, &root, &mut entered))
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                let is_skipped = error.depth() > 0 && is_hidden(&path);
                match error.into_io_error() {
                    Some(_) if is_skipped => {}
                    Some(_) if path.is_symlink() && !path.exists() => files.push(path),
                    Some(cause) => return Err(Error::Read { path, cause }),
                    None => {} // a link to a folder that is already being walked
                }
            }
        }
    }
    Ok(files)
}

/// Whether to walk a folder. A link that leads above itself or the dataset would bring in the neighbours, and one that
/// leads to a folder of the dataset would count its images twice.
fn is_new_folder(entry: &DirEntry, root: &Path, entered: &mut HashSet<PathBuf>) -> bool {
    let Ok(target) = fs::canonicalize(entry.path()) else { return true };
    if entry.path_is_symlink() {
        let home = entry.path().parent().and_then(|parent| fs::canonicalize(parent).ok()).unwrap_or_default();
        let is_listed = target.strip_prefix(root).is_ok_and(|below| !below.ancestors().any(is_hidden));
        if is_listed || root.starts_with(&target) || home.starts_with(&target) {
            return false;
        }
    }
    entered.insert(target)
}

fn is_hidden(path: &Path) -> bool {
    let is_systems = |name: &OsStr| SYSTEM_FOLDERS.iter().any(|folder| name.eq_ignore_ascii_case(folder));
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || is_systems(name))
}

/// The name without its extension, if that is an image's.
pub(crate) fn image_stem(name: &str) -> Option<&str> {
    strip_extension(name, &EXTENSIONS)
}

fn strip_extension<'a>(name: &'a str, extensions: &[&str]) -> Option<&'a str> {
    let (stem, extension) = name.rsplit_once('.')?;
    extensions.iter().any(|known| known.eq_ignore_ascii_case(extension)).then_some(stem)
}

/// The files directly in `folder` that are neither hidden nor images, in order of name.
pub(crate) fn visible_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_image = |path: &Path| image_stem(&path.to_string_lossy()).is_some();
    let mut files: Vec<_> = entries.filter(|path| !is_image(path) && !is_hidden(path) && path.is_file()).collect();
    files.sort();
    files
}
