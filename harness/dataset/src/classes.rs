//! The classes of a dataset, and how a model's outputs map to them.

mod name_list;

use std::collections::HashMap;
use std::path::Path;

use icbench_samples::{IMAGENET_CLASS_COUNT, imagenet_classes};
pub(crate) use name_list::NameList;

use crate::Error;
use crate::text::{comparable, tidy, whole_number};

/// The classes that labels and predictions refer to, counted from 0. Background is not one of them.
#[derive(Debug, Clone)]
pub struct Classes {
    classes: Vec<Class>,
    outputs: usize,
    /// Whether the user, the dataset or the model gave the names.
    is_named: bool,
}

#[derive(Debug, Clone)]
struct Class {
    wordnet_id: Option<String>,
    name: String,
}

impl Class {
    /// A name, a WordNet id, or the id and then the name.
    fn parse(text: &str) -> Self {
        let Some((id, rest)) = split_wordnet_id(text.trim_start_matches('"')) else {
            return Self { wordnet_id: None, name: text.to_owned() };
        };
        let name = match tidy(rest.trim_start_matches(['"', ':'])) {
            "" => imagenet_classes().find(|&(known, _)| known == id).map_or(id.as_str(), |(_, name)| name),
            name => name,
        };
        Self { name: name.replace("\"\"", "\""), wordnet_id: Some(id) }
    }
}

impl Classes {
    /// ImageNet's classes for a model with 1000 or 1001 outputs, else classes known only by number.
    /// One output scores two classes.
    pub fn for_outputs(outputs: usize) -> Self {
        let count = class_count(outputs);
        let classes = if count == IMAGENET_CLASS_COUNT {
            let class = |(id, name): (&str, &str)| Class { wordnet_id: Some(id.to_owned()), name: name.to_owned() };
            imagenet_classes().map(class).collect()
        } else {
            (0..count).map(|index| Class { wordnet_id: None, name: format!("class {index}") }).collect()
        };
        Self { classes, outputs, is_named: false }
    }

    /// The classes that a file names. Their number must fit the model's `outputs`.
    pub fn from_file(path: &Path, outputs: usize) -> Result<Self, Error> {
        NameList::read(path)?.into_classes(outputs)
    }

    /// The names that came with a model. They only describe its outputs, so a list that does not fit is passed over.
    pub(crate) fn from_model(names: &[String], outputs: usize) -> Self {
        let count = class_count(outputs);
        if names.len() != count && names.len() != outputs.max(count) {
            return Self::for_outputs(outputs);
        }
        Self::named(names[names.len() - count..].iter().map(|name| Class::parse(name)).collect(), outputs)
    }

    fn named(classes: Vec<Class>, outputs: usize) -> Self {
        Self { classes, outputs, is_named: true }
    }

    /// These classes, called by a dataset's labels unless they have names of their own.
    pub(crate) fn or_named(&self, labels: Option<Vec<&str>>) -> Self {
        match labels.filter(|_| !self.is_named) {
            Some(labels) => Self::named(labels.into_iter().map(Class::parse).collect(), self.outputs),
            None => self.clone(),
        }
    }

    /// How many classes there are.
    pub fn count(&self) -> usize {
        self.classes.len()
    }

    /// The output that scores class 0: 1 where output 0 is background, else 0.
    pub fn background_offset(&self) -> usize {
        self.outputs.saturating_sub(self.count())
    }

    /// The name of a class below [`count`](Self::count), without its WordNet id.
    pub fn name(&self, class: usize) -> &str {
        &self.classes[class].name
    }

    /// The WordNet id of a class below [`count`](Self::count), if it is known.
    pub fn wordnet_id(&self, class: usize) -> Option<&str> {
        self.classes[class].wordnet_id.as_deref()
    }

    pub(crate) fn finder(&self) -> ClassFinder {
        let mut finder = ClassFinder { count: self.count(), ..ClassFinder::default() };
        if !self.is_named && self.count() != IMAGENET_CLASS_COUNT {
            return finder;
        }
        let add = |index: &mut Index, key: &str, class: usize| {
            let classes = index.entry(key.to_owned()).or_default();
            if classes.last() != Some(&class) {
                classes.push(class);
            }
        };
        for (class, Class { wordnet_id, name }) in self.classes.iter().enumerate() {
            if let Some(id) = wordnet_id {
                add(&mut finder.by_id, id, class);
            }
            add(&mut finder.by_name, name, class);
            for synonym in name.split(',').chain([name.as_str()]) {
                add(&mut finder.by_synonym, synonym.trim(), class);
                add(&mut finder.by_loose_name, &loose_name(synonym), class);
            }
        }
        if finder.by_id.is_empty() && self.count() == IMAGENET_CLASS_COUNT {
            finder.by_id = imagenet_classes().zip(0..).map(|((id, _), class)| (id.to_owned(), vec![class])).collect();
        }
        finder
    }
}

/// By a convention that TensorFlow's ImageNet models share, the first of 1001 outputs is background.
fn class_count(outputs: usize) -> usize {
    match outputs {
        1 => 2,
        _ if outputs == IMAGENET_CLASS_COUNT + 1 => IMAGENET_CLASS_COUNT,
        _ => outputs,
    }
}

/// A name without its letter case and kind of space, or a number however it is written.
fn loose_name(name: &str) -> String {
    whole_number(name).map_or_else(|| comparable(name), |number| number.to_string())
}

/// Splits a leading WordNet id, such as `n01440764`, from the rest of the text.
fn split_wordnet_id(text: &str) -> Option<(String, &str)> {
    let (id, rest) = text.split_at_checked(9)?;
    let is_id = id.strip_prefix(['n', 'N'])?.bytes().all(|byte| byte.is_ascii_digit());
    (is_id && !rest.starts_with(char::is_alphanumeric)).then(|| (id.to_ascii_lowercase(), rest))
}

type Index = HashMap<String, Vec<usize>>;

/// Looks classes up by WordNet id or by name.
#[derive(Debug, Default)]
pub(crate) struct ClassFinder {
    pub(crate) count: usize,
    by_id: Index,
    by_name: Index,
    by_synonym: Index,
    by_loose_name: Index,
}

impl ClassFinder {
    /// The classes that `text` fits most closely: several if they share the name, as ImageNet's two cranes do.
    pub(crate) fn find(&self, text: &str) -> &[usize] {
        (split_wordnet_id(text).and_then(|(id, _)| self.by_id.get(&id)))
            .or_else(|| self.by_name.get(text))
            .or_else(|| self.by_synonym.get(text))
            .or_else(|| self.by_loose_name.get(&loose_name(text)))
            .map_or(&[], Vec::as_slice)
    }
}
