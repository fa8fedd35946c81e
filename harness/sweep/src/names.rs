//! The names of points: readable, safe as file names and in a shell, and distinct even where letter case is not.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

/// In bytes. File systems allow 255, and a repetition and an extension follow.
const MAX_NAME: usize = 200;
const MAX_LABEL: usize = 64;

/// A number for `text` that is the same on every machine and in every release.
pub fn hash(text: &str) -> u64 {
    Sha256::digest(text).iter().take(size_of::<u64>()).fold(0, |hash, &byte| hash << 8 | u64::from(byte))
}

/// What stands for each value of an axis. Of a path it is the last part, with a hash if another's is the same.
pub fn labels(values: &[String]) -> Vec<String> {
    let last_part = |value: &String| plain(value.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or("root"));
    let labels: Vec<_> = values.iter().map(last_part).collect();
    let mut uses: HashMap<String, usize> = HashMap::new();
    labels.iter().for_each(|label| *uses.entry(label.to_lowercase()).or_default() += 1);
    let distinct = |(label, value): (String, &String)| {
        if uses[&label.to_lowercase()] > 1 || label.len() > MAX_LABEL {
            marked(&label, MAX_LABEL, value)
        } else {
            label
        }
    };
    labels.into_iter().zip(values).map(distinct).collect()
}

/// Such as `multiplier=0.25,layout=nhwc`, from each axis and its label.
pub fn point<'a>(axes: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let name = axes.map(|(key, label)| format!("{}={label}", plain(key))).collect::<Vec<_>>().join(",");
    match name.len() {
        0 => "run".into(),
        1..=MAX_NAME => name,
        _ => marked(&name, MAX_NAME, &name),
    }
}

/// Whether `name` could have come from [`point`], and so leads nowhere outside a folder.
pub fn is_point(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| is_plain(c) || "=,~".contains(c))
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "._-+".contains(c)
}

/// A placeholder keeps its name, a list of back ends reads as `gpu+cpu`, and nothing starts a hidden file.
pub fn plain(text: &str) -> String {
    let text = text.trim().trim_start_matches('.').replace(['{', '}'], "").replace(',', "+");
    text.replace(|c| !is_plain(c), "-")
}

/// The start of `text` and a hash of `whole`, within `length` bytes.
fn marked(text: &str, length: usize, whole: &str) -> String {
    let mark = format!("~{:012x}", hash(whole) >> 16);
    format!("{}{mark}", &text[..text.floor_char_boundary(length - mark.len())])
}
