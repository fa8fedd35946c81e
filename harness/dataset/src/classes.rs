//! The classes of a dataset, and how a model's outputs map to them.

mod name_list;

use std::collections::HashMap;
use std::path::Path;

use icbench_samples::{IMAGENET_CLASS_COUNT, imagenet_classes};
pub(crate) use name_list::NameList;

use crate::Error;
use crate::text::comparable;

/// The classes that labels and predictions refer to, counted from 0. Background is not one of them.
#[derive(Debug, Clone)]
pub struct Classes {
    classes: Vec<Class>,
    background_offset: usize,
}

#[derive(Debug, Clone)]
struct Class {
    wordnet_id: Option<String>,
    name: String,
}

impl Classes {
    /// ImageNet's classes for a model with 1000 or 1001 outputs, else classes known only by number.
    pub fn for_outputs(outputs: usize) -> Self {
        let count = class_count(outputs);
        let classes = if count == IMAGENET_CLASS_COUNT {
            let class = |(id, name): (&str, &str)| Class { wordnet_id: Some(id.to_owned()), name: name.to_owned() };
            imagenet_classes().map(class).collect()
        } else {
            (0..count).map(|index| Class { wordnet_id: None, name: format!("class {index}") }).collect()
        };
        Self { classes, background_offset: outputs - count }
    }

    /// The classes that a file names, one a line. Their number must fit the model's `outputs`.
    pub fn from_file(path: &Path, outputs: usize) -> Result<Self, Error> {
        NameList::read(path)?.into_classes(outputs)
    }

    /// The names that came with a model. They only describe its outputs, so a list that does not fit is passed over.
    pub(crate) fn from_model(names: &[String], outputs: usize) -> Self {
        let count = class_count(outputs);
        if names.len() != outputs && names.len() != count {
            return Self::for_outputs(outputs);
        }
        let classes = names[names.len() - count..].iter().map(|name| Class { wordnet_id: None, name: name.clone() });
        Self { classes: classes.collect(), background_offset: outputs - count }
    }

    /// How many classes there are.
    pub fn count(&self) -> usize {
        self.classes.len()
    }

    /// The output that scores class 0: 1 where output 0 is background, else 0.
    pub fn background_offset(&self) -> usize {
        self.background_offset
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
        for (index, class) in self.classes.iter().enumerate() {
            finder.by_id.extend(class.wordnet_id.clone().map(|id| (id, index)));
            finder.by_name.entry(comparable(&class.name)).or_default().push(index);
            for synonym in class.name.split(',') {
                let owners = finder.by_synonym.entry(comparable(synonym)).or_default();
                if !owners.contains(&index) {
                    owners.push(index);
                }
            }
        }
        if finder.by_id.is_empty() && self.count() == IMAGENET_CLASS_COUNT {
            finder.by_id = imagenet_classes().map(|(id, _)| id.to_owned()).zip(0..).collect();
        }
        finder
    }
}

/// By a convention that TensorFlow's ImageNet models share, the first of 1001 outputs is background.
fn class_count(outputs: usize) -> usize {
    if outputs == IMAGENET_CLASS_COUNT + 1 { IMAGENET_CLASS_COUNT } else { outputs }
}

/// Splits a leading WordNet id, such as `n01440764`, from the rest of the text.
fn split_wordnet_id(text: &str) -> Option<(String, &str)> {
    let (id, rest) = text.split_at_checked(9)?;
    let is_id = id.strip_prefix(['n', 'N'])?.bytes().all(|byte| byte.is_ascii_digit());
    (is_id && !rest.starts_with(char::is_alphanumeric)).then(|| (id.to_ascii_lowercase(), rest))
}

/// Looks classes up by WordNet id or by name.
#[derive(Debug, Default)]
pub(crate) struct ClassFinder {
    pub(crate) count: usize,
    by_id: HashMap<String, usize>,
    by_name: HashMap<String, Vec<usize>>,
    by_synonym: HashMap<String, Vec<usize>>,
}

impl ClassFinder {
    /// The classes that `text` may mean: several if they share the name, as ImageNet's two cranes do.
    pub(crate) fn find(&self, text: &str) -> &[usize] {
        if let Some(class) = split_wordnet_id(text).and_then(|(id, _)| self.by_id.get(&id)) {
            return std::slice::from_ref(class);
        }
        let name = comparable(text);
        self.by_name.get(&name).or_else(|| self.by_synonym.get(&name)).map_or(&[], Vec::as_slice)
    }
}
