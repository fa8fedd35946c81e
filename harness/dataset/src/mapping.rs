//! From a dataset's labels to a model's classes. Where several ways fit, only the model's answers can choose.

use std::path::Path;

use crate::choice::named_choices;
use crate::classes::ClassFinder;
use crate::labels::{self, Annotations, Origin};
use crate::text::{comparable, natural_key, whole_number};
use crate::{Classes, Error, Warning};

/// How a label gives a class.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LabelMapping {
    /// It is a class's name or WordNet id.
    Names,
    /// The number is the class.
    From0,
    /// The class is the number less one.
    From1,
    /// The class is the number plus one: the model has a class 0 that no label means.
    AfterBackground,
    /// Its place among the distinct labels sorted by code point, as Keras and torchvision number them.
    TextOrder,
    /// Its place among the distinct labels with `class2` before `class10`.
    NumericOrder,
    /// Its place among the columns of a one-hot table.
    ColumnOrder,
}
named_choices!(LabelMapping {
    "names" => Names,
    "from-0" => From0,
    "from-1" => From1,
    "after-background" => AfterBackground,
    "text-order" => TextOrder,
    "numeric-order" => NumericOrder,
    "column-order" => ColumnOrder
});

use LabelMapping::{AfterBackground, ColumnOrder, From0, From1, Names, NumericOrder, TextOrder};

/// The classes that one mapping gives to a dataset's images.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    /// How the labels were read.
    pub mapping: LabelMapping,
    /// The class of each image that has one.
    pub classes: Vec<Option<usize>>,
}

impl Reading {
    /// Whether nothing but their order ties the labels to the model's classes.
    pub fn is_guess(&self) -> bool {
        matches!(self.mapping, TextOrder | NumericOrder | ColumnOrder)
    }
}

/// The labels of a list of images.
#[derive(Debug)]
pub struct Labels {
    /// The class of each image that has one, in the order of the list.
    pub classes: Vec<Option<usize>>,
    /// Images without a label, and labels without an image.
    pub warnings: Vec<Warning>,
}

/// Reads the labels of the images called `names`: indices from 0, WordNet ids or class names. Any other label is an
/// error, and so is a file that labels none of the images.
pub fn read_labels(path: &Path, names: &[&str], classes: &Classes) -> Result<Labels, Error> {
    let finder = classes.finder();
    let annotations = labels::from_file(path, names, &[], &finder)?;
    let mapper = Mapper { annotations: &annotations, classes: &finder };
    let reading = mapper.reading(Names).or_else(|_| mapper.reading(From0))?;
    Ok(Labels { warnings: mapper.warnings(&reading, names), classes: reading.classes })
}

/// A dataset's labels beside a model's classes.
pub(crate) struct Mapper<'a> {
    pub(crate) annotations: &'a Annotations,
    pub(crate) classes: &'a ClassFinder,
}

impl Mapper<'_> {
    /// The readings that fit, the most usual first: at least one.
    pub(crate) fn readings(&self) -> Result<Vec<Reading>, Error> {
        let distinct = self.annotations.labels.len();
        let known = self.labels().filter(|label| !self.classes.find(label).is_empty()).count();
        let has_numbers = self.labels().any(|label| number(label).is_some());
        if known == distinct || (known * 2 > distinct && !has_numbers) {
            return Ok(vec![self.reading(Names)?]);
        }
        let mut readings: Vec<Reading> = Vec::new();
        for mapping in [From0, From1, AfterBackground, ColumnOrder, TextOrder, NumericOrder] {
            // The answers for one label cannot tell a shift from a model that is wrong.
            if let Ok(reading) = self.reading(mapping)
                && (distinct > 1 || readings.is_empty())
                && readings.iter().all(|earlier| earlier.classes != reading.classes)
            {
                readings.push(reading);
            }
        }
        if readings.is_empty() {
            let has_indices = has_numbers && self.annotations.origin == Origin::Cells;
            readings.push(self.reading(if has_indices { From0 } else { Names })?);
        }
        Ok(readings)
    }

    pub(crate) fn reading(&self, mapping: LabelMapping) -> Result<Reading, Error> {
        let class_of = self.class_of_labels(mapping)?;
        Ok(Reading { mapping, classes: self.annotations.of_image.iter().map(|&place| class_of[place?]).collect() })
    }

    /// The labels in order of class, if the reading gives each class one and they are more than numbers.
    pub(crate) fn class_names(&self, reading: &Reading) -> Option<Vec<&str>> {
        let is_named = reading.is_guess() && self.labels().any(|label| whole_number(label).is_none());
        is_named.then(|| self.order(reading.mapping).into_iter().map(|(_, label)| label).collect())
    }

    /// The label file's warnings, and one for the images that the reading leaves without a class.
    pub(crate) fn warnings(&self, reading: &Reading, names: &[&str]) -> Vec<Warning> {
        let unlabelled = reading.classes.iter().position(Option::is_none).map(|first| {
            let label = self.annotations.of_image[first].map(|place| &self.annotations.labels[place].text);
            let cause = label.and_then(|label| self.named(label).err()).map(|cause| format!(": {cause}"));
            let message = format!(
                "{} of {} images have no label and do not count towards accuracy, such as {}{}",
                reading.classes.iter().filter(|class| class.is_none()).count(),
                names.len(),
                names[first],
                cause.unwrap_or_default()
            );
            Warning { code: "unlabelled_images", message }
        });
        unlabelled.into_iter().chain(self.annotations.warnings.iter().cloned()).collect()
    }

    fn labels(&self) -> impl Iterator<Item = &str> {
        self.annotations.labels.iter().map(|label| label.text.as_str())
    }

    fn class_of_labels(&self, mapping: LabelMapping) -> Result<Vec<Option<usize>>, Error> {
        let Annotations { path, labels, origin, .. } = self.annotations;
        let first_number = match mapping {
            TextOrder | NumericOrder | ColumnOrder => return self.ranks(mapping),
            // A dataset may well have folders or columns that the model has no class for.
            Names if *origin != Origin::Cells && self.labels().any(|label| self.named(label).is_ok()) => {
                return Ok(self.labels().map(|label| self.named(label).ok()).collect());
            }
            Names => None,
            From0 => Some(0),
            From1 => Some(1),
            AfterBackground => Some(-1),
        };
        let class_of = |label: &labels::Label| {
            let class = match first_number.zip(number(&label.text)) {
                Some((first, number)) => self.numbered(number, first),
                None => self.named(&label.text),
            };
            class.map(Some).map_err(|problem| Error::Content { path: path.clone(), line: label.line, problem })
        };
        labels.iter().map(class_of).collect()
    }

    fn numbered(&self, number: i64, first: i64) -> Result<usize, String> {
        let count = self.classes.count;
        let class = usize::try_from(number.saturating_sub(first)).ok().filter(|&class| class < count && number >= 0);
        class.ok_or_else(|| {
            let range = format!("{} to {}", first.max(0), first + count as i64 - 1);
            format!("the label {number} is out of range for the model's {count} classes ({range})")
        })
    }

    fn named(&self, label: &str) -> Result<usize, String> {
        let shown = || label.chars().take(100).collect::<String>();
        match self.classes.find(label) {
            &[class] => Ok(class),
            [first, second, ..] => Err(format!("`{}` names both class {first} and class {second}", shown())),
            [] => Err(format!(
                "`{}`, one of {} distinct labels, is not the name or WordNet id of any of the model's {} classes; \
                 --class-names names them",
                shown(),
                self.annotations.labels.len(),
                self.classes.count
            )),
        }
    }

    fn ranks(&self, mapping: LabelMapping) -> Result<Vec<Option<usize>>, Error> {
        let Annotations { path, labels, origin, .. } = self.annotations;
        if mapping == ColumnOrder && *origin != Origin::Columns {
            return Err(Error::in_file(path, "it is not a table with a column for each class"));
        }
        if labels.len() != self.classes.count {
            let problem = format!("it has {} distinct labels for {} classes", labels.len(), self.classes.count);
            return Err(Error::in_file(path, problem));
        }
        let mut ranks = vec![None; labels.len()];
        for (rank, (place, _)) in self.order(mapping).into_iter().enumerate() {
            ranks[place] = Some(rank);
        }
        Ok(ranks)
    }

    /// Each label's place and text, in the mapping's order.
    fn order(&self, mapping: LabelMapping) -> Vec<(usize, &str)> {
        let mut order: Vec<_> = self.labels().enumerate().collect();
        match mapping {
            TextOrder => order.sort_by_key(|&(_, label)| label),
            NumericOrder => order.sort_by_cached_key(|&(_, label)| (natural_key(label), label)),
            _ => {}
        }
        order
    }
}

/// The number in `7` or in `class 7`, which is how a class without a name is shown.
fn number(label: &str) -> Option<i64> {
    whole_number(label).or_else(|| comparable(label).strip_prefix("class ")?.parse().ok())
}
