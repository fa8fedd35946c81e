//! Labels from the folders that images are in.

use std::collections::{BTreeMap, BTreeSet};

use super::Labels;
use crate::{Classes, Warning};

/// Labels each image by the innermost of its folders that gives a class's WordNet id, name or index.
///
/// If the folders mean nothing but there is one for each class, they stand for the classes in sorted order.
pub(crate) fn from_subfolders(names: &[&str], classes: &Classes) -> Labels {
    let folders: BTreeSet<_> = names.iter().filter_map(|name| folder_of(name)).collect();
    let mut class_of = recognise(&folders, classes);
    let mut guess = None;
    if class_of.len() * 2 <= folders.len() && folders.len() == classes.count() {
        class_of = folders.iter().copied().zip(0..).collect();
        guess = Some(Warning {
            code: "sorted_class_folders",
            message: format!(
                "the subfolders do not match the class names, so they are numbered from 0 in sorted order ({}...); \
                 give --class-names or --labels to be sure",
                folders.iter().take(3).map(|folder| format!("{folder}, ")).collect::<String>()
            ),
        });
    }
    if class_of.is_empty() {
        let warning = folders.first().filter(|_| folders.len() > 1).map(|first| Warning {
            code: "labels_not_used",
            message: format!(
                "the {} subfolders, such as {first}, match none of the model's {} classes by id or name, \
                 so there is no accuracy; give --class-names or --labels",
                folders.len(),
                classes.count()
            ),
        });
        return Labels { classes: vec![None; names.len()], warnings: warning.into_iter().collect() };
    }
    let found = names.iter().map(|name| class_of.get(folder_of(name)?).copied());
    let mut labels = Labels::new(found.collect(), names);
    labels.warnings.extend(guess);
    labels
}

fn folder_of(name: &str) -> Option<&str> {
    name.rsplit_once('/').map(|(folder, _)| folder)
}

fn recognise<'a>(folders: &BTreeSet<&'a str>, classes: &Classes) -> BTreeMap<&'a str, usize> {
    let finder = classes.finder();
    let named = |part: &str| match finder.find(part) {
        &[class] => Some(class),
        _ => None,
    };
    let by_name: BTreeMap<_, _> =
        folders.iter().filter_map(|&folder| Some((folder, folder.rsplit('/').find_map(named)?))).collect();
    if !by_name.is_empty() {
        return by_name;
    }
    // Numbers are indices only if all can be: 1 to 10 for ten classes are not, nor are years.
    let index = |folder: &str| folder.rsplit('/').next()?.parse().ok().filter(|&class| class < classes.count());
    folders.iter().map(|&folder| Some((folder, index(folder)?))).collect::<Option<_>>().unwrap_or_default()
}
