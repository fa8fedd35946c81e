//! From a sweep file to its points: every combination of the axes, less the exclusions, with placeholders filled.

#[cfg(test)]
mod tests;

use std::collections::HashSet;

use icbench_session::settings::{FLAGS, Flag, Named, Scenario};
use icbench_session::{Error, Settings};

use super::file::{Entry, SweepFile, comparable, normal_key};
use super::names;

const MAX_POINTS: usize = 100_000;
/// These bound the memory that very long values could take.
const MAX_FLAG_BYTES: usize = 128 << 20;
const MAX_VALUE_BYTES: usize = 1 << 16;

#[derive(Debug, PartialEq, Eq)]
pub struct Point {
    pub name: String,
    /// For `icbench run`, each as `--name=value`.
    pub arguments: Vec<String>,
}

/// An entry, and what all points need to know of it.
struct Column<'a> {
    entry: &'a Entry,
    /// `None` if only placeholders use it.
    flag: Option<&'static Flag>,
    labels: Vec<String>,
}

/// For each column that an exclusion names, whether it matches each value.
type Exclusion = Vec<(usize, Vec<bool>)>;

struct Grid<'a> {
    file: &'a SweepFile,
    /// In an order that does not depend on the file's, since the names of the points follow it.
    columns: Vec<Column<'a>>,
}

/// Every point, checked as `icbench run` would check its flags.
pub fn points(file: &SweepFile) -> Result<Vec<Point>, Error> {
    let size = file.entries.iter().try_fold(1_usize, |size, entry| size.checked_mul(entry.values.len()));
    let size = size.filter(|&size| size <= MAX_POINTS).ok_or_else(|| {
        let lengths = file.entries.iter().filter(|entry| entry.is_axis).map(|entry| entry.values.len().to_string());
        let lengths = lengths.collect::<Vec<_>>().join(" x ");
        file.error(None, format!("its axes make {lengths} points, over the limit of 100,000"))
    })?;
    let grid = Grid::new(file)?;
    let exclusions: Vec<_> = file.exclusions.iter().map(|entries| grid.exclusion(entries)).collect();
    let is_kept = |choice: &Vec<usize>| {
        !exclusions.iter().any(|exclusion| exclusion.iter().all(|(column, matches)| matches[choice[*column]]))
    };
    let (mut points, mut bytes) = (Vec::new(), 0);
    let mut merged = HashSet::new();
    for choice in (0..size).map(|number| grid.choice(number)).filter(is_kept) {
        let point = grid.point(&choice)?;
        // Points that differ only in an axis that their scenario has no use for are one.
        if grid.columns.iter().any(|column| grid.is_idle(column, &choice)) && !merged.insert(point.name.clone()) {
            continue;
        }
        bytes += point.arguments.iter().map(String::len).sum::<usize>();
        if bytes > MAX_FLAG_BYTES {
            return Err(file.error(None, "the flags of its points are over the limit of 128 MiB"));
        }
        points.push(point);
    }
    let mut traces = HashSet::new();
    let is_shared_trace = |argument: &&String| argument.starts_with("--trace=") && !traces.insert(argument.to_string());
    match points.iter().flat_map(|point| &point.arguments).find(is_shared_trace) {
        Some(trace) => Err(file.error(None, format!("several points have {trace}: put placeholders in the path"))),
        None if points.is_empty() => Err(file.error(None, "every point is excluded")),
        None => Ok(points),
    }
}

impl<'a> Grid<'a> {
    fn new(file: &'a SweepFile) -> Result<Self, Error> {
        let mut used = HashSet::new();
        for entry in file.entries.iter().chain(&file.pairs).filter(|entry| entry.line.is_some()) {
            let mut note = |key: String| {
                used.insert(key);
                Ok(String::new())
            };
            let noted = entry.values.iter().try_for_each(|value| fill(value, &mut note).map(drop));
            noted.map_err(|cause| file.error(entry.line, cause))?;
        }
        let column = |entry: &'a Entry| match Flag::of_key(&entry.key) {
            None if !used.contains(&entry.key) => Err(file.error(entry.line, unknown(&entry.key))),
            flag => Ok(Column { entry, flag, labels: names::labels(&entry.values) }),
        };
        let mut columns = file.entries.iter().map(column).collect::<Result<Vec<_>, _>>()?;
        let rank = |flag: &Flag| FLAGS.iter().position(|other| other.name == flag.name);
        columns.sort_by_key(|column| (column.flag.and_then(rank), &column.entry.key));
        Ok(Self { file, columns })
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.entry.key == key)
    }

    fn exclusion(&self, entries: &[Entry]) -> Exclusion {
        let condition = |entry: &Entry| {
            let column = self.position(&entry.key)?;
            let excluded: HashSet<_> = entry.values.iter().map(|value| comparable(value)).collect();
            let values = self.columns[column].entry.values.iter();
            Some((column, values.map(|value| excluded.contains(&comparable(value))).collect()))
        };
        entries.iter().filter_map(condition).collect()
    }

    /// Which value of each column the point `number` has. The last column changes fastest.
    fn choice(&self, mut number: usize) -> Vec<usize> {
        let mut choice = vec![0; self.columns.len()];
        for (index, column) in choice.iter_mut().zip(&self.columns).rev() {
            (*index, number) = (number % column.labels.len(), number / column.labels.len());
        }
        choice
    }

    fn point(&self, choice: &[usize]) -> Result<Point, Error> {
        let chosen =
            || self.columns.iter().zip(choice.iter().copied()).filter(|(column, _)| !self.is_idle(column, choice));
        let axes = chosen().filter(|(column, _)| column.entry.is_axis);
        let name = names::point(axes.map(|(column, index)| (column.entry.key.as_str(), column.labels[index].as_str())));

        let flags = chosen().filter_map(|(column, index)| Some((column.flag?, column.entry, index)));
        let flags = flags.filter(|(flag, ..)| flag.name != "multiplier" || !self.multiplier_picks_file(choice));
        let pairs = self.file.pairs.iter().filter_map(|entry| Some((Flag::of_key(&entry.key)?, entry, 0)));
        let (mut settings, mut arguments) = (Settings::default(), Vec::new());
        for (flag, entry, index) in flags.chain(pairs) {
            let unfit = |cause| self.file.error(entry.line, format!("{}: {cause}", entry.key));
            let value = self.value(entry, index, Some(choice)).map_err(unfit)?;
            flag.apply(&mut settings, value.as_ref()).map_err(unfit)?;
            arguments.push(format!("--{}={value}", flag.name));
        }
        let contradiction = |cause| self.file.error(None, format!("{name} cannot run, so exclude it: {cause}"));
        settings.check().map_err(contradiction)?;
        Ok(Point { name, arguments })
    }

    /// Whether `column` is for another of the sweep's scenarios than the chosen one.
    fn is_idle(&self, column: &Column<'_>, choice: &[usize]) -> bool {
        let Some((flag, position)) = column.flag.zip(self.position("scenario")) else { return false };
        let scenarios = &self.columns[position].entry.values;
        let takes = |name: &String| Scenario::parse(name.as_ref()).ok().map(|scenario| scenario.takes(flag));
        takes(&scenarios[choice[position]]) == Some(false) && scenarios.iter().any(|name| takes(name) == Some(true))
    }

    /// A model file has its own width, so a multiplier in its path is no setting.
    fn multiplier_picks_file(&self, choice: &[usize]) -> bool {
        let model = self.position("model").map(|column| &self.columns[column].entry.values[choice[column]]);
        model.is_some_and(|model| model.to_lowercase().contains("{multiplier}"))
    }

    /// One of an entry's values at the point `choice`. Without that, it may have no placeholder.
    fn value(&self, entry: &Entry, index: usize, choice: Option<&[usize]>) -> Result<String, String> {
        if entry.line.is_none() {
            return Ok(entry.values[index].clone());
        }
        fill(&entry.values[index], &mut |key| {
            let choice = choice.ok_or_else(|| format!("{{{}}} cannot stand for text with a placeholder", entry.key))?;
            let column = self.position(&key).ok_or_else(|| format!("{{{key}}} is not set; write {{{{ for a brace"))?;
            self.value(self.columns[column].entry, choice[column], None)
        })
    }
}

/// `template` with each `{key}` replaced by what `look_up` gives. A doubled brace is a brace.
fn fill(template: &str, look_up: &mut dyn FnMut(String) -> Result<String, String>) -> Result<String, String> {
    let (mut text, mut rest) = (String::new(), template);
    while let Some(start) = rest.find(['{', '}']) {
        let (brace, after) = rest[start..].split_at(1);
        text += &rest[..start];
        (text, rest) = match (after.strip_prefix(brace), after.split_once('}')) {
            (Some(rest), _) => (text + brace, rest),
            (None, Some((key, rest))) if brace == "{" => (text + &look_up(normal_key(key))?, rest),
            _ => return Err(format!("`{template}` has a lone {brace}; write {brace}{brace} for a brace")),
        };
        if text.len() > MAX_VALUE_BYTES {
            return Err("its placeholders take it over the limit of 64 KiB".into());
        }
    }
    Ok(text + rest)
}

fn unknown(key: &str) -> String {
    let keys = FLAGS.iter().map(|flag| flag.name).chain(["repetitions", "timeout", "exclude"]);
    let scored = keys.map(|known| known.replace('-', "_")).map(|known| (strsim::jaro(key, &known), known));
    let nearest = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    let advice = nearest.map(|(_, known)| format!("; did you mean `{known}`?")).unwrap_or_default();
    format!("`{key}` is no setting of `icbench run`, and no placeholder uses it{advice}")
}
