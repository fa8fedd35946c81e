//! A folder as it is downloaded: which split is scored, and where its label and class-name files are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Image;
use crate::listing::visible_files;

/// Label files that are made to be scored against, so that a bad line in one stops the run.
const STRICT_LABEL_FILES: [&str; 3] = ["val.txt", "val.csv", "labels.csv"];
const OTHER_LABEL_FILES: [&str; 4] = ["val_annotations.txt", "_classes.csv", "metadata.csv", "metadata.jsonl"];
const CLASS_NAME_FILE: &str = "synset_words.txt";
/// Words that may stand beside a split's name, as in `test_set`.
const FILLERS: [&str; 10] = ["dataset", "set", "split", "data", "image", "images", "img", "imgs", "seg", "ilsvrc"];

/// What a split is for, the best to score first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    Validation,
    Test,
    Training,
}

impl Purpose {
    /// Of a name such as `val2017`, `test_set` or `TrainData`.
    pub(crate) fn of_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let words: Vec<_> = words(&name).filter(|word| !FILLERS.contains(word)).collect();
        let [word] = words[..] else { return None };
        match FILLERS.iter().find_map(|filler| word.strip_suffix(filler)).unwrap_or(word) {
            "val" | "valid" | "validation" | "dev" | "eval" => Some(Self::Validation),
            "test" | "testing" | "holdout" | "heldout" => Some(Self::Test),
            "train" | "training" => Some(Self::Training),
            _ => None,
        }
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty())
}

/// The outermost of an image's folders that is named as a split. The least is the best to score.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Split {
    purpose: Purpose,
    depth: usize,
    name: String,
}

impl Split {
    fn of(image: &Image) -> Option<Self> {
        let folders: Vec<_> = image.name().rsplit_once('/')?.0.split('/').collect();
        folders.iter().enumerate().find_map(|(depth, &name)| {
            // `TEST_SIMPLE` above the classes' folders is a split, but `test_tube` among them is a class.
            let by_first_word = || words(name).next().filter(|_| depth + 1 < folders.len()).and_then(Purpose::of_name);
            Some(Self { purpose: Purpose::of_name(name).or_else(by_first_word)?, depth, name: name.into() })
        })
    }
}

/// What surrounds the images that are scored.
#[derive(Default)]
pub(crate) struct Layout {
    split: Option<Split>,
    /// The path from the dataset's folder to the chosen split.
    pub(crate) split_folder: Option<String>,
    /// The images outside the chosen split.
    others: Vec<Image>,
    /// The files of the folders that hold all the images, the innermost folder's first.
    files: Vec<Vec<PathBuf>>,
    root: PathBuf,
}

impl Layout {
    /// Surveys the folder that `images` are from. If it has several splits, only the best one's images remain.
    pub(crate) fn survey(root: &Path, images: &mut Vec<Image>) -> Self {
        let splits: BTreeSet<_> = images.iter().filter_map(Split::of).collect();
        let split = splits.first().filter(|best| splits.len() > 1 && best.purpose != Purpose::Training).cloned();
        let others = images.extract_if(.., |image| split.is_some() && Split::of(image) != split).collect();

        let holds_all = |folder: &&Path| images.iter().all(|image| Path::new(image.name()).starts_with(folder));
        let shared: Vec<_> = Path::new(images[0].name()).ancestors().skip(1).filter(holds_all).collect();
        let split_folder = split.as_ref().map(|split| {
            // No one folder holds a split that each class has its own part of.
            let folder = shared.iter().find(|folder| folder.iter().count() == split.depth + 1);
            folder.map_or_else(|| format!("*/{}", split.name), |folder| folder.display().to_string())
        });
        let files = shared.iter().map(|folder| visible_files(&root.join(folder))).collect();
        Self { split, split_folder, others, files, root: root.to_owned() }
    }

    pub(crate) fn class_name_file(&self) -> Option<&Path> {
        self.files.iter().flatten().find(|file| lower_name(file) == CLASS_NAME_FILE).map(PathBuf::as_path)
    }

    /// The files that are read unasked, in the order in which they are tried.
    pub(crate) fn label_files(&self) -> Vec<&Path> {
        let mut names: Vec<_> = STRICT_LABEL_FILES.into_iter().chain(OTHER_LABEL_FILES).map(String::from).collect();
        if let Some(split) = &self.split {
            names.retain(|name| split.purpose == Purpose::Validation || !name.starts_with("val"));
            names.extend([".txt", ".csv", ".jsonl", "_labels.csv"].map(|ending| split.name.to_lowercase() + ending));
        }
        let mut found = Vec::new();
        for files in &self.files {
            found.extend(names.iter().filter_map(|name| files.iter().find(|file| lower_name(file) == *name)));
        }
        found.into_iter().map(PathBuf::as_path).collect()
    }

    /// A file that may hold labels, but is not read unasked.
    pub(crate) fn unread_label_file(&self) -> Option<&Path> {
        let read = self.label_files();
        let may_hold_labels = |file: &&Path| {
            let name = lower_name(file);
            let is_telling = ["label", "truth", "annot", "val", "test"].iter().any(|word| name.contains(word));
            let extension = name.rsplit('.').next().unwrap_or_default();
            let is_table = matches!(extension, "csv" | "tsv" | "jsonl") || (is_telling && extension == "txt");
            // A competition's sample submission has made-up labels.
            is_table && !name.contains("submission")
        };
        self.files.iter().flatten().map(PathBuf::as_path).filter(may_hold_labels).find(|file| !read.contains(file))
    }

    /// The images of the training split, if another was chosen.
    pub(crate) fn training_images(&self) -> Vec<&str> {
        let is_training = |image: &&Image| Split::of(image).is_some_and(|split| split.purpose == Purpose::Training);
        self.others.iter().filter(is_training).map(Image::name).collect()
    }

    /// The images of other splits that a label file may mean: none, if its name or place ties it to the chosen split.
    pub(crate) fn others_for(&self, file: &Path) -> Vec<&str> {
        let is_inside = self.split_folder.as_ref().is_some_and(|folder| file.starts_with(self.root.join(folder)));
        let is_named = self.split.as_ref().is_some_and(|split| {
            let name = lower_name(file);
            words(&name).any(|word| Purpose::of_name(word) == Some(split.purpose))
        });
        if is_inside || is_named { Vec::new() } else { self.others.iter().map(Image::name).collect() }
    }
}

pub(crate) fn is_strict_label_file(file: &Path) -> bool {
    STRICT_LABEL_FILES.contains(&lower_name(file).as_str())
}

fn lower_name(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
