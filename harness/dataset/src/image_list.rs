//! Lists of image files, one name a line.

use std::path::{Component, Path};

use crate::Error;
use crate::text::{MAX_GAPS, is_padding, read_rows, unquote};

/// What a list of images holds.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ImageList {
    /// Paths that stay inside the images' folder, in the list's order.
    pub names: Vec<String>,
    /// The lines before the first name: a title or a heading.
    pub titles: Vec<String>,
}

/// Reads a list of images. A name may be in quotes, and may be followed by other cells, which are dropped.
pub fn read_image_list(path: &Path) -> Result<ImageList, Error> {
    let text = read_rows(path)?;
    let is_remark = |name: &str| name.starts_with("# ") && !has_extension(name);
    let lines = (1..).zip(text.lines().map(name_in)).filter(|(_, name)| !name.is_empty() && !is_remark(name));
    let lines: Vec<_> = lines.collect();
    let first_name = lines.iter().position(|(_, name)| has_extension(name)).unwrap_or(0);
    let (titles, names) = lines.split_at(first_name);

    // Other files are named after these, and must stay in their own folders.
    let is_inside =
        |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if let Some((line, name)) = names.iter().find(|(_, name)| !is_inside(name)) {
        return Err(Error::at_line(path, *line, format!("`{name}` must be a name inside the image folder")));
    }
    let [titles, names] = [titles, names].map(|lines| lines.iter().map(|&(_, text)| text.to_owned()).collect());
    Ok(ImageList { names, titles })
}

/// The longest start of the line that ends in an extension, else all of it.
fn name_in(line: &str) -> &str {
    fn cell(text: &str) -> &str {
        unquote(text.trim_end_matches(is_padding))
    }
    let ends: Vec<_> = line.match_indices(is_padding).take(MAX_GAPS).map(|(end, _)| end).chain([line.len()]).collect();
    ends.iter().rev().map(|&end| cell(&line[..end])).find(|name| has_extension(name)).unwrap_or_else(|| cell(line))
}

/// A version number or a date at the end of a title is none.
fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        extension.starts_with(|c: char| c.is_ascii_alphabetic()) && extension.chars().all(|c| c.is_ascii_alphanumeric())
    })
}
