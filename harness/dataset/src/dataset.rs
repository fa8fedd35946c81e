//! A dataset: its images, their labels, and the classes that those refer to.

use std::path::{Path, PathBuf};

use icbench_samples::IMAGENET_CLASS_COUNT;
use sha2::{Digest, Sha256};

use crate::classes::NameList;
use crate::{Classes, Error, Image, Labels, Warning, labels, listing};

const LABEL_FILES: [&str; 3] = ["val.txt", "val.csv", "labels.csv"];
const CLASS_NAME_FILES: [&str; 1] = ["synset_words.txt"];

/// Which dataset to open, and for what model.
#[derive(Debug, Clone, Copy, Default)]
pub struct DatasetOptions<'a> {
    /// A folder or one image; the embedded photographs if absent.
    pub path: Option<&'a Path>,
    /// A label file, or the word `none`; the folder's own label file or class subfolders if absent.
    pub labels: Option<&'a Path>,
    /// A file of class names; if absent, the folder's own, else the model's, else ImageNet's.
    pub class_names: Option<&'a Path>,
    /// The names that came with the model, one for each output.
    pub model_class_names: Option<&'a [String]>,
    /// How many scores the model gives for one image.
    pub outputs: usize,
}

/// Images in a fixed order, with whatever labels they have. Never empty.
#[derive(Debug)]
pub struct Dataset {
    images: Vec<Image>,
    classes: Classes,
    label_source: Option<String>,
    is_single_image: bool,
    warnings: Vec<Warning>,
}

impl Dataset {
    /// Lists the images and reads their labels. No image is decoded.
    pub fn open(options: &DatasetOptions<'_>) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let images = match options.path {
            Some(path) => listing::list(path, &mut warnings)?,
            None => listing::embedded(),
        };
        let folder = options.path.filter(|path| path.is_dir());
        let is_single_image = options.path.is_some() && folder.is_none();

        let own_names = folder.filter(|_| options.class_names.is_none()).and_then(own_class_names);
        let names = options.class_names.or(own_names.as_deref()).map(NameList::read).transpose()?;
        // An ImageNet folder is fair input for timing any model, but its own names and labels do not apply to all.
        let is_foreign = own_names.is_some()
            && names.as_ref().is_some_and(|names| is_imagenet_sized(names.len()))
            && !is_imagenet_sized(options.outputs);
        let classes = match (names.filter(|_| !is_foreign), options.model_class_names) {
            (Some(names), _) => names.into_classes(options.outputs)?,
            (None, Some(names)) => Classes::from_model(names, options.outputs),
            (None, None) => Classes::for_outputs(options.outputs),
        };

        let mut dataset = Self { images, classes, label_source: None, is_single_image, warnings };
        match (options.labels, folder) {
            (Some(word), _) if word.as_os_str().eq_ignore_ascii_case("none") => {}
            (Some(file), _) => dataset.label_from_file(file)?,
            (None, Some(_)) if is_foreign => dataset.warn_of_foreign_labels(),
            (None, Some(folder)) => match listing::find_file(folder, &LABEL_FILES) {
                Some(file) => dataset.label_from_file(&file)?,
                None => dataset.label_from_subfolders(),
            },
            (None, None) => {}
        }
        Ok(dataset)
    }

    /// The images, sorted by name.
    pub fn images(&self) -> &[Image] {
        &self.images
    }

    /// The classes that labels and predictions refer to.
    pub fn classes(&self) -> &Classes {
        &self.classes
    }

    /// The label file's name, or `subfolders`; nothing if no image has a label.
    pub fn label_source(&self) -> Option<&str> {
        self.label_source.as_deref()
    }

    /// Whether the dataset was given as one file.
    pub fn is_single_image(&self) -> bool {
        self.is_single_image
    }

    /// The doubts that arose while opening.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// A SHA-256 of every image's name, file size and label. It survives moving the folder, and reads no image.
    pub fn fingerprint(&self) -> String {
        let mut hash = Sha256::new();
        for image in &self.images {
            let label = image.label.map(|label| label.to_string()).unwrap_or_default();
            hash.update(format!("{}\0{}\0{label}\0", image.name(), image.file_size));
        }
        format!("{:x}", hash.finalize())
    }

    fn names(&self) -> Vec<&str> {
        self.images.iter().map(Image::name).collect()
    }

    fn label_from_file(&mut self, file: &Path) -> Result<(), Error> {
        let labels = labels::read_labels(file, &self.names(), &self.classes)?;
        self.attach(labels, &file.file_name().unwrap_or_default().to_string_lossy());
        Ok(())
    }

    fn label_from_subfolders(&mut self) {
        let labels = labels::from_subfolders(&self.names(), &self.classes);
        self.attach(labels, "subfolders");
    }

    fn attach(&mut self, labels: Labels, source: &str) {
        self.label_source = labels.classes.iter().any(Option::is_some).then(|| source.to_owned());
        self.warnings.extend(labels.warnings);
        for (image, label) in self.images.iter_mut().zip(labels.classes) {
            image.label = label;
        }
    }

    fn warn_of_foreign_labels(&mut self) {
        let message = format!(
            "the dataset has {IMAGENET_CLASS_COUNT} classes and the model has {}, so its labels are not used",
            self.classes.count()
        );
        self.warnings.push(Warning { code: "labels_not_used", message });
    }
}

fn own_class_names(folder: &Path) -> Option<PathBuf> {
    listing::find_file(folder, &CLASS_NAME_FILES)
}

fn is_imagenet_sized(count: usize) -> bool {
    count == IMAGENET_CLASS_COUNT || count == IMAGENET_CLASS_COUNT + 1
}
