//! Label files: tables with a row for each image, and bare lists in the images' order.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::columns::{LabelColumns, label_columns, label_rank, split_column};
use super::image_finder::{Closeness, ImageFinder};
use super::table::Table;
use super::{Annotations, Origin};
use crate::classes::ClassFinder;
use crate::layout::Purpose;
use crate::listing::image_stem;
use crate::text::{Row, content_lines, natural_key, read_rows, tidy, whole_number};
use crate::{Error, Warning};

/// Reads the labels of the images called `names`. The file may also cover `others`, the images of other splits.
pub(crate) fn from_file(
    path: &Path,
    names: &[&str],
    others: &[&str],
    classes: &ClassFinder,
) -> Result<Annotations, Error> {
    let text = read_rows(path)?;
    let text = as_json_lines(&text).unwrap_or(text);
    let is_json = text.trim_start().starts_with("{\"") || path.extension().is_some_and(|ending| ending == "jsonl");
    let is_object = |content: &str| serde_json::from_str::<Map<String, Value>>(content).is_ok();
    if is_json && let Some((line, _)) = content_lines(&text).find(|(_, content)| !is_object(content)) {
        return Err(Error::at_line(path, line, "this is not one whole JSON object, as each line of JSON Lines is"));
    }
    let every_name = [names, others].concat();
    let images = ImageFinder::new(&every_name);
    let Some(table) = Table::parse(&text, is_json, &images) else {
        return from_bare_list(path, &text, names, classes);
    };
    let columns = label_columns(path, &table, classes).map_err(|problem| Error::in_file(path, problem))?;
    let mut annotations = Annotations::new(path, Origin::Cells, names.len());
    if let LabelColumns::OneHot(columns) = &columns {
        annotations.origin = Origin::Columns;
        for (_, heading) in columns {
            annotations.place(heading, None);
        }
    }

    // Of the rows for these images, only those of the best split count.
    let is_scored =
        |row: &Row| images.find(row.cell(table.image_column)).is_some_and(|(_, found)| found[0] < names.len());
    let split_column = split_column(&table);
    let purpose = |row: &Row| Purpose::of_name(row.cell(split_column?));
    let best_split = split_column.and_then(|_| table.entries().filter(is_scored).filter_map(|row| purpose(&row)).min());
    let mut of_other_splits = Vec::new();

    // For each image, how closely the row that labels it names it, and that row's line.
    let mut claims: Vec<Option<(Closeness, usize)>> = vec![None; names.len()];
    let mut missing = Vec::new();
    let mut multiple = Vec::new();
    for row in table.entries() {
        let listed = row.cell(table.image_column);
        let fail = |problem| Err(Error::at_line(path, row.line, problem));
        let labels = columns.labels_in(&row).map_err(|problem| Error::at_line(path, row.line, problem))?;
        let (closeness, image) = match images.find(listed) {
            Some((closeness, &[image])) if image < names.len() => (closeness, image),
            Some((_, &[first, second, ..])) if first < names.len() => {
                let [first, second] = [every_name[first], every_name[second]];
                return fail(format!("`{listed}` may be {first} or {second}; give its whole path and extension"));
            }
            found => {
                if let [label] = labels[..]
                    && !matches!(label, "" | "-1")
                {
                    annotations.place(label, Some(row.line));
                    missing.extend(found.is_none().then(|| listed.to_owned()));
                }
                continue;
            }
        };
        if purpose(&row) > best_split {
            of_other_splits.push(listed.to_owned());
            continue;
        }
        multiple.extend((labels.len() > 1).then(|| listed.to_owned()));
        let place = match labels[..] {
            [""] => return fail(format!("`{listed}` has no label")),
            [label] => Some(annotations.place(label, Some(row.line))),
            _ => None,
        };
        match claims[image] {
            Some((earlier, _)) if earlier > closeness => {}
            Some((earlier, line)) if earlier == closeness && annotations.of_image[image] != place => {
                return fail(format!("{} has another label on line {line}", names[image]));
            }
            _ => {
                claims[image] = Some((closeness, row.line));
                annotations.of_image[image] = place;
            }
        }
    }
    if claims.iter().all(Option::is_none) {
        let advice = "to score one of those, give its folder as --dataset";
        return Err(Error::in_file(
            path,
            format!("it labels other splits, and not images such as {}; {advice}", names[0]),
        ));
    }
    annotations.warnings.extend(count_of(&missing, "missing_images", "labelled images are not in the dataset"));
    annotations.warnings.extend(count_of(&multiple, "several_labels", "images have several labels, and so get none"));
    let left_out = "images are not of the split that is scored, and so get no label";
    annotations.warnings.extend(count_of(&of_other_splits, "labels_not_used", left_out));
    Ok(annotations)
}

/// A JSON list of objects, or an object from images to labels, with one image a line.
fn as_json_lines(text: &str) -> Option<String> {
    let rows = match serde_json::from_str(text).ok()? {
        Value::Array(rows) if rows.iter().all(Value::is_object) => rows,
        Value::Object(labels) if labels.keys().all(|name| image_stem(name).is_some()) => {
            labels.into_iter().map(|(file, label)| json!({"file": file, "label": label})).collect()
        }
        _ => return None,
    };
    Some(rows.iter().map(|row| format!("{row}\n")).collect())
}

fn count_of(images: &[String], code: &'static str, fault: &str) -> Option<Warning> {
    Some(Warning { code, message: format!("{} {fault}, such as {}", images.len(), images.first()?) })
}

/// One label a line, in order of the images' names.
fn from_bare_list(path: &Path, text: &str, names: &[&str], classes: &ClassFinder) -> Result<Annotations, Error> {
    let fail = |problem: String| Err(Error::in_file(path, problem));
    let lines: Vec<_> = content_lines(text).map(|(line, label)| (line, tidy(label))).collect();
    let Some(&(_, last)) = lines.last() else { return fail("it holds no labels".to_owned()) };
    let is_class = |label: &str| whole_number(label).is_some() || !classes.find(label).is_empty();
    let mut seen = HashSet::new();
    if !is_class(last) && lines.iter().all(|&(_, label)| seen.insert(label)) {
        return fail(format!(
            "no line gives the name of one of the dataset's images and then its label, as `{} 0` would; the last is `{}`",
            names.first().unwrap_or(&"image.jpg"),
            last.chars().take(100).collect::<String>()
        ));
    }
    let is_title = |label: &str| if is_class(last) { !is_class(label) } else { label_rank(label).is_some() };
    let lines = &lines[lines.iter().take_while(|(_, label)| is_title(label)).count()..];
    if lines.len() != names.len() {
        return fail(format!("it names no image, and has {} labels for {} images", lines.len(), names.len()));
    }
    let key = |name: &str| natural_key(name.rsplit('/').next().unwrap_or(name));
    if let Some(&[first, second]) = names.windows(2).find(|pair| key(pair[0]) > key(pair[1])) {
        return fail(format!(
            "it names no image, and their order is in doubt: {first} may come before or after {second}; \
             put each image's name before its label"
        ));
    }
    let mut annotations = Annotations::new(path, Origin::Cells, 0);
    annotations.of_image = lines.iter().map(|&(line, label)| Some(annotations.place(label, Some(line)))).collect();
    Ok(annotations)
}
