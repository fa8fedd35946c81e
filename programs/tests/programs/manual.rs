//! The manual: its links lead somewhere, it names what a release has promised, and its guide's commands work.

#[cfg(unix)]
mod guide;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The folders whose files may name a page of the manual.
const SOURCE_FOLDERS: [&str; 6] = [".ci", "datasets", "harness", "programs", "results", "scripts"];

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

/// The README and the pages under `docs`.
fn pages() -> Vec<PathBuf> {
    let mut pages = files_under(&repository().join("docs"));
    pages.retain(|path| is_page(path));
    pages.push(repository().join("README.md"));
    pages
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
}

/// What a page links to in the repository.
fn links(page: &Path) -> Vec<String> {
    let prose = prose(page);
    let targets = prose.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
    targets.filter(|target| !target.contains("://")).map(String::from).collect()
}

/// Whether `link`, on the page `from`, names a file that exists, and a heading that it has.
fn resolves(from: &Path, link: &str) -> bool {
    let (path, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { from.to_path_buf() } else { from.with_file_name(path) };
    let has_heading = || prose(&target).lines().any(|line| line.starts_with('#') && anchor(line) == fragment);
    target.exists() && (fragment.is_empty() || has_heading())
}

/// The runs of letters, digits and `signs` in `text`.
fn words<'a>(text: &'a str, signs: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !signs.contains(letter))
}

#[test]
fn a_link_needs_its_file_and_its_heading() {
    let guide = repository().join("docs/guide.md");
    assert!(resolves(&guide, "#choose-a-model"));
    assert!(resolves(&guide, "compare.md#icbench-compare-base-new"));
    assert!(!resolves(&guide, "compare.md#choose-a-model"));
    assert!(!resolves(&guide, "absent.md"));
}

#[test]
fn every_link_leads_somewhere() {
    let others = ["CHANGELOG.md", "datasets/README.md"].map(|name| repository().join(name));
    let mut broken = Vec::new();
    for page in pages().iter().chain(&others) {
        let dead_ends = links(page).into_iter().filter(|link| !resolves(page, link));
        broken.extend(dead_ends.map(|link| format!("{}: {link}", page.display())));
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn every_page_that_the_source_names_exists() {
    let readme = repository().join("README.md");
    let mut broken = Vec::new();
    for file in SOURCE_FOLDERS.iter().flat_map(|folder| files_under(&repository().join(folder))) {
        let Ok(text) = fs::read_to_string(&file) else { continue };
        let paths = words(&text, "-_./#").map(|word| word.trim_matches(['.', '/']));
        let dead_ends = paths.filter(|path| path.starts_with("docs/") && !resolves(&readme, path));
        broken.extend(dead_ends.map(|path| format!("{}: {path}", file.display())));
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = repository().join("README.md");
    let linked: Vec<_> = links(&readme).iter().map(|link| repository().join(link)).collect();
    for page in pages() {
        assert!(page == readme || linked.contains(&page), "{}", page.display());
    }
}

#[test]
fn the_released_flags_variables_and_fields_stay_documented() {
    let mut files = pages();
    files.push(repository().join("results/result.schema.json"));
    let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let documented: BTreeSet<_> = words(&text, "-_").collect();
    let released = include_str!("../released/documented.txt").lines();
    let gone: Vec<_> = released.filter(|name| !documented.contains(name)).collect();
    assert!(gone.is_empty(), "the manual no longer names {gone:?}");
}
