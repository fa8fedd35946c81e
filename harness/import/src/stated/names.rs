//! Class names as JSON and Python hold them.

use std::collections::BTreeMap;

use serde::Deserialize;

/// A list, or a map from indices.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of class names, or a map from indices to names, is needed")]
pub enum Names {
    List(Vec<Name>),
    Map(BTreeMap<String, Name>),
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Name {
    Text(String),
    Number(i64),
}

impl Names {
    pub fn count(&self) -> usize {
        match self {
            Self::List(names) => names.len(),
            Self::Map(names) => names.len(),
        }
    }

    /// The names by index, unless one is missing or all are transformers' placeholders.
    pub fn in_order(&self) -> Option<Vec<String>> {
        let name = |index: usize| match self {
            Self::List(names) => names.get(index),
            Self::Map(names) => names.get(&index.to_string()),
        };
        let text = |name: &Name| match name {
            Name::Text(text) => text.clone(),
            Name::Number(number) => number.to_string(),
        };
        let names: Vec<_> = (0..self.count()).map(|index| name(index).map(text)).collect::<Option<_>>()?;
        let is_placeholder = |(index, name): (usize, &String)| *name == format!("LABEL_{index}");
        (!names.iter().enumerate().all(is_placeholder)).then_some(names)
    }
}
