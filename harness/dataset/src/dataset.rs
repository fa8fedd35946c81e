//! A dataset: its images, their labels, and the classes that those refer to.

use std::path::{Path, PathBuf};

use icbench_samples::IMAGENET_CLASS_COUNT;
use sha2::{Digest, Sha256};

use crate::classes::{ClassFinder, NameList};
use crate::labels::{self, Annotations};
use crate::layout::{Layout, is_strict_label_file};
use crate::mapping::Mapper;
use crate::{Classes, Error, Image, LabelMapping, Reading, Warning, listing};

/// Which dataset to open, and for what model.
#[derive(Debug, Clone, Copy, Default)]
pub struct DatasetOptions<'a> {
    /// A folder or one image; the embedded photographs if absent.
    pub path: Option<&'a Path>,
    /// A label file, or the word `none`; the folder's own label file or class subfolders if absent.
    pub labels: Option<&'a Path>,
    /// The only way to read the labels; every way that fits if absent.
    pub label_mapping: Option<LabelMapping>,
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
    readings: Vec<Reading>,
    /// The classes as each reading names them.
    classes_by_reading: Vec<Classes>,
    label_source: Option<String>,
    split: Option<String>,
    /// The label and class-name files that were read.
    text_files: Vec<PathBuf>,
    is_single_image: bool,
    warnings: Vec<Warning>,
}

impl Dataset {
    /// Lists the images, and labels them by the first of the [`readings`](Self::readings). No image is decoded.
    pub fn open(options: &DatasetOptions<'_>) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let mut images = match options.path {
            Some(path) => listing::list(path, &mut warnings)?,
            None => listing::embedded(),
        };
        let folder = options.path.filter(|path| path.is_dir());
        let layout = folder.map(|folder| Layout::survey(folder, &mut images)).unwrap_or_default();
        listing::read_sizes(&mut images);

        let name_file = options.class_names.or(layout.class_name_file());
        let names = name_file.map(NameList::read).transpose()?;
        // An ImageNet folder is fair input for timing any model, but its own names and labels do not apply to all.
        let is_foreign = options.class_names.is_none()
            && names.as_ref().is_some_and(|names| is_imagenet_sized(names.len()))
            && !is_imagenet_sized(options.outputs);
        let classes = match (names.filter(|_| !is_foreign), options.model_class_names) {
            (Some(names), _) => names.into_classes(options.outputs)?,
            (None, Some(names)) => Classes::from_model(names, options.outputs),
            (None, None) => Classes::for_outputs(options.outputs),
        };

        let labelling = Labelling { layout: &layout, classes: classes.finder(), mapping: options.label_mapping };
        let mut dataset = Self {
            images,
            classes,
            readings: Vec::new(),
            classes_by_reading: Vec::new(),
            label_source: None,
            split: layout.split_folder.clone(),
            text_files: name_file.map(Path::to_owned).into_iter().collect(),
            is_single_image: options.path.is_some() && folder.is_none(),
            warnings,
        };
        match (options.labels, folder) {
            (Some(word), _) if word.as_os_str().eq_ignore_ascii_case("none") => {}
            (Some(file), _) => dataset.label_from_file(file, &labelling)?,
            (None, Some(_)) if is_foreign => dataset.warn_of_unused_labels(format!(
                "the dataset has {IMAGENET_CLASS_COUNT} classes and the model has {}, so its labels are not used",
                dataset.classes.count()
            )),
            (None, Some(folder)) => dataset.label_from_folder(folder, &labelling)?,
            (None, None) => {}
        }
        Ok(dataset)
    }

    /// Every way to read the labels that fits the model, the most usual first; none without labels. No two agree.
    pub fn readings(&self) -> &[Reading] {
        &self.readings
    }

    /// Labels the images by the one of the [`readings`](Self::readings) at `index`.
    pub fn adopt(&mut self, index: usize) {
        for (image, &class) in self.images.iter_mut().zip(&self.readings[index].classes) {
            image.label = class;
        }
        self.classes = self.classes_by_reading[index].clone();
    }

    /// The subfolder that was chosen, if the dataset's folder has several splits.
    pub fn split(&self) -> Option<&str> {
        self.split.as_deref()
    }

    /// Every file that is read: the images, and the files of labels and class names.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let images = self.images.iter().filter(|image| image.is_on_disk()).map(Image::path);
        images.chain(self.text_files.iter().map(PathBuf::as_path))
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

    /// The [`content_sha256`](crate::content_sha256) of the images. It reads all of them.
    pub fn content_sha256(&self) -> String {
        listing::content_sha256(&self.images)
    }

    fn names(&self) -> Vec<&str> {
        self.images.iter().map(Image::name).collect()
    }

    fn label_from_file(&mut self, file: &Path, labelling: &Labelling<'_>) -> Result<(), Error> {
        self.text_files.push(file.to_owned());
        let others = labelling.layout.others_for(file);
        let annotations = labels::from_file(file, &self.names(), &others, &labelling.classes)?;
        self.attach(&annotations, &file.file_name().unwrap_or_default().to_string_lossy(), labelling)
    }

    /// Takes the first of the folder's label files that serves, else its subfolders, and says why any did not.
    fn label_from_folder(&mut self, folder: &Path, labelling: &Labelling<'_>) -> Result<(), Error> {
        for file in labelling.layout.label_files() {
            match self.label_from_file(file, labelling) {
                Ok(()) => return Ok(()),
                Err(error @ Error::Settings(_)) => return Err(error),
                Err(error @ Error::Content { line: Some(_), .. }) if is_strict_label_file(file) => return Err(error),
                Err(error) => self.warn_of_unused_labels(format!("a label file is not used: {error}")),
            }
        }
        let from_subfolders = |names: &[&str]| labels::from_subfolders(folder, names, &labelling.classes);
        let mut annotations = from_subfolders(&self.names());
        if let Some(first) = annotations.labels.first() {
            let is_wrapper = annotations.labels.len() == 1 && labelling.classes.find(&first.text).is_empty();
            annotations.complete_from(&from_subfolders(&labelling.layout.training_images()));
            match self.attach(&annotations, "subfolders", labelling) {
                Ok(()) => return Ok(()),
                Err(error @ Error::Settings(_)) => return Err(error),
                Err(_) if is_wrapper => {}
                Err(error) => self.warn_of_unused_labels(format!("the subfolders are not used as labels: {error}")),
            }
        }
        if let Some(file) = labelling.layout.unread_label_file() {
            let file = file.display();
            self.warn_of_unused_labels(format!("{file} is not read unasked; if it holds labels, give it as --labels"));
        }
        if let Some(split) = &self.split {
            self.warn_of_unused_labels(format!(
                "the split {split} has no usable labels; to score another, give its folder as --dataset"
            ));
        }
        Ok(())
    }

    fn attach(&mut self, annotations: &Annotations, source: &str, labelling: &Labelling<'_>) -> Result<(), Error> {
        let mapper = Mapper { annotations, classes: &labelling.classes };
        let readings = match labelling.mapping {
            Some(mapping) => {
                let misfit = |cause| Error::Settings(format!("--label-mapping {mapping} does not fit {cause}"));
                vec![mapper.reading(mapping).map_err(misfit)?]
            }
            None => mapper.readings()?,
        };
        self.warnings.extend(mapper.warnings(&readings[0], &self.names()));
        if readings[0].classes.iter().any(Option::is_some) {
            let classes_of = |reading| self.classes.or_named(mapper.class_names(reading));
            self.classes_by_reading = readings.iter().map(classes_of).collect();
            self.readings = readings;
            self.label_source = Some(source.to_owned());
            self.adopt(0);
        }
        Ok(())
    }

    fn warn_of_unused_labels(&mut self, message: String) {
        self.warnings.push(Warning { code: "labels_not_used", message });
    }
}

/// What labelling needs besides the images.
struct Labelling<'a> {
    layout: &'a Layout,
    classes: ClassFinder,
    mapping: Option<LabelMapping>,
}

fn is_imagenet_sized(count: usize) -> bool {
    count == IMAGENET_CLASS_COUNT || count == IMAGENET_CLASS_COUNT + 1
}
