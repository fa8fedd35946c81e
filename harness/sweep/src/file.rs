//! Reading a sweep file, and laying flags and variables over it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use icbench_session::settings::{Flag, Given, variable};
use icbench_session::{Error, Settings};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub(crate) const REPETITIONS: std::ops::RangeInclusive<u32> = 1..=1000;
const MAX_TIMEOUT_SECONDS: f64 = 31_536_000.0;
/// The settings whose one value is a number for each colour.
const PER_CHANNEL: [&str; 2] = ["mean", "std"];

/// One key with its values, as they were typed: `0.50` stays `0.50` in a path.
#[derive(Debug, Clone)]
pub struct Entry {
    /// In lower case, with `_` between its words.
    pub key: String,
    /// `None` for a flag or a variable, whose text has no placeholders.
    pub line: Option<usize>,
    pub values: Vec<String>,
    pub is_axis: bool,
}

impl Entry {
    /// Its value that gives the same setting as `other`, as `cpu` does for `CpuAcc`.
    fn synonym_of(&self, other: &str) -> Option<&String> {
        let flag = Flag::of_key(&self.key)?;
        let setting = |value: &str| {
            let mut settings = Settings::default();
            flag.apply(&mut settings, value.as_ref()).ok().map(|()| settings)
        };
        let wanted = Some(setting(other)?);
        self.values.iter().find(|value| setting(value) == wanted)
    }
}

#[derive(Debug, Default)]
pub struct SweepFile {
    path: PathBuf,
    /// The settings, and the names that only placeholders use.
    pub entries: Vec<Entry>,
    /// Tags and a runtime's options. Each holds one `KEY=VALUE`.
    pub pairs: Vec<Entry>,
    /// A point is left out if it matches every entry of one of these.
    pub exclusions: Vec<Vec<Entry>>,
    pub repetitions: Option<u32>,
    pub timeout: Option<f64>,
}

/// What is wrong, and on which line.
type Fault = (Option<usize>, String);

type Item<'a> = Spanned<DeValue<'a>>;

impl SweepFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(Self::parse(path, &icbench_dataset::read_text(path)?)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        let mut file = Self { path: path.to_owned(), ..Self::default() };
        let outcome = Reader::new(text).fill(&mut file).and_then(|()| file.resolve_exclusions());
        outcome.map_err(|(line, cause)| file.error(line, cause)).map(|()| file)
    }

    pub fn error(&self, line: Option<usize>, cause: impl Display) -> Error {
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        Error::Usage(format!("{}{line}: {cause}", self.path.display()))
    }

    /// A flag replaces the file's values, and a variable sets what the file does not. Pairs add up.
    pub fn apply(&mut self, flags: &Given) -> Result<(), Error> {
        // This names the flag or variable that is unfit.
        flags.settings()?;
        for (flag, typed) in &flags.0 {
            let key = flag.name.replace('-', "_");
            let own = self.entries.iter().position(|entry| entry.key == key);
            let inherited = variable(&flag.variable()).filter(|_| typed.is_empty() && own.is_none());
            for value in typed.iter().chain(&inherited) {
                let is_axis = own.is_some_and(|own| self.entries[own].is_axis);
                let entry = Entry { key: key.clone(), line: None, values: vec![unicode(flag.name, value)?], is_axis };
                match self.entries.iter_mut().find(|entry| entry.key == key) {
                    _ if flag.adds_up() && inherited.is_some() => self.pairs.insert(0, entry),
                    _ if flag.adds_up() => self.pairs.push(entry),
                    Some(earlier) => *earlier = entry,
                    None => self.entries.push(entry),
                }
            }
        }
        Ok(())
    }

    /// Spells each excluded value as its axis does.
    ///
    /// An exclusion that can match nothing is a slip, and the sweep would run what it was meant to leave out.
    fn resolve_exclusions(&mut self) -> Result<(), Fault> {
        for Entry { key, line, values, .. } in self.exclusions.iter_mut().flatten() {
            let axis = self.entries.iter().find(|entry| entry.is_axis && entry.key == *key).ok_or_else(|| {
                (
                    *line,
                    format!("`{key}` is no axis, so it cannot be excluded; settings go above the first [[exclude]]"),
                )
            })?;
            let known: HashSet<_> = axis.values.iter().map(|value| comparable(value)).collect();
            for value in values.iter_mut().filter(|value| !known.contains(&comparable(value))) {
                let absent = || (*line, format!("`{value}` is excluded, but the axis `{key}` does not have it"));
                *value = axis.synonym_of(value).ok_or_else(absent)?.clone();
            }
        }
        Ok(())
    }
}

/// A value without the differences that mean nothing: letter case, and how a number is written.
pub fn comparable(value: &str) -> String {
    value.trim().parse::<f64>().map_or_else(|_| value.trim().to_lowercase(), |number| number.to_string())
}

/// A key as [`Entry`] holds it, also if it was typed as a flag.
pub fn normal_key(key: &str) -> String {
    key.trim().trim_start_matches('-').to_lowercase().replace('-', "_")
}

pub fn repetitions(text: &str) -> Result<u32, String> {
    let count = text.trim().parse().ok().filter(|count| REPETITIONS.contains(count));
    count.ok_or_else(|| format!("`{text}` is not a whole number from 1 to {}", REPETITIONS.end()))
}

pub fn timeout(text: &str) -> Result<f64, String> {
    let seconds = text.trim().parse().ok().filter(|&seconds| is_timeout(seconds));
    seconds.ok_or_else(|| format!("`{text}` is not a number of seconds above 0 and up to {MAX_TIMEOUT_SECONDS}"))
}

pub(crate) fn is_timeout(seconds: f64) -> bool {
    seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS
}

fn unicode(flag: &str, value: &OsStr) -> Result<String, Error> {
    let refusal = || Error::Usage(format!("--{flag}: a sweep's values must be UTF-8, and {} is not", value.display()));
    value.to_str().map(str::to_owned).ok_or_else(refusal)
}

struct Reader<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect() }
    }

    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    fn fill(&self, file: &mut SweepFile) -> Result<(), Fault> {
        let table = DeTable::parse(self.text).map_err(|error| self.syntax_fault(&error))?.into_inner();
        if table.is_empty() {
            return Err((None, "it sets nothing".into()));
        }
        for (key, line, item) in self.items(&table)? {
            let fault = |cause: String| (Some(line), format!("{key}: {cause}"));
            match key.as_str() {
                "repetitions" => file.repetitions = Some(text(item).and_then(|n| repetitions(&n)).map_err(fault)?),
                "timeout" => file.timeout = Some(text(item).and_then(|n| timeout(&n)).map_err(fault)?),
                "tag" | "tags" => file.pairs.extend(self.pairs("tag", item, line).map_err(fault)?),
                "runtime_option" | "runtime_options" => {
                    file.pairs.extend(self.pairs("runtime_option", item, line).map_err(fault)?);
                }
                "exclude" => file.exclusions = self.exclusions(item, line)?,
                "output" => return Err(fault("name the folder on the command line, with --output".into())),
                _ => file.entries.push(entry(&key, line, item)?),
            }
        }
        Ok(())
    }

    fn syntax_fault(&self, error: &toml::de::Error) -> Fault {
        let line = error.span().map(|span| self.line(span.start));
        let typed = line.and_then(|line| self.text.lines().nth(line - 1)).unwrap_or_default();
        let advice = match typed {
            _ if typed.contains('\\') => "; put a path with backslashes in single quotes",
            _ if typed.contains(['“', '”', '‘', '’', '„']) => "; use straight quotes",
            _ if typed.contains('\u{a0}') => "; the line has a no-break space",
            _ => "",
        };
        let typed: String = typed.trim().chars().take(100).collect();
        (line, format!("this is not valid TOML: {}{advice}\n  {typed}", error.message().trim()))
    }

    /// A table's keys with their lines and values, from the top down.
    fn items<'t>(&self, table: &'t DeTable<'a>) -> Result<Vec<(String, usize, &'t Item<'a>)>, Fault> {
        let items = table.iter().map(|(key, item)| (normal_key(key.get_ref()), self.line(key.span().start), item));
        let mut items: Vec<_> = items.collect();
        items.sort_by_key(|&(_, line, _)| line);
        let mut seen = HashSet::new();
        match items.iter().find(|(key, ..)| !seen.insert(key.clone())) {
            Some((key, line, _)) => Err((Some(*line), format!("`{key}` is set twice"))),
            None => Ok(items),
        }
    }

    /// A table, or one or more of `"KEY=VALUE"`. They are never an axis, but may have placeholders.
    fn pairs(&self, setting: &str, item: &Item<'_>, line: usize) -> Result<Vec<Entry>, String> {
        let is_heading = self.text.lines().nth(line - 1).is_some_and(|typed| typed.trim_start().starts_with('['));
        let pairs: Vec<_> = match item.get_ref().as_table() {
            Some(table) => {
                let leaves = leaves(table, "");
                leaves.iter().map(|(key, item)| pair(setting, key, item, is_heading)).collect::<Result<_, _>>()?
            }
            None if members(item).iter().any(|member| member.get_ref().is_table()) => {
                return Err(format!("its pairs add up, so it cannot be a list of tables; {}", to_vary("KEY")));
            }
            None => members(item).iter().map(text).collect::<Result<_, _>>()?,
        };
        let mut keys = HashSet::new();
        let mut own_keys = pairs.iter().filter_map(|pair| Some(pair.split_once('=')?.0.trim()));
        if let Some(key) = own_keys.find(|&key| !keys.insert(key)).filter(|_| setting != "tag") {
            return Err(format!("`{key}` is set twice; {}", to_vary(key)));
        }
        let entry = |pair| Entry { key: setting.into(), line: Some(line), values: vec![pair], is_axis: false };
        Ok(pairs.into_iter().map(entry).collect())
    }

    fn exclusions(&self, item: &Item<'a>, line: usize) -> Result<Vec<Vec<Entry>>, Fault> {
        let exclusion = |item: &Item<'a>| {
            let table = item.get_ref().as_table().filter(|table| !table.is_empty());
            let form = "each exclusion names axes and values, as in { layout = \"nchw\", batch_size = 8 }";
            let items = self.items(table.ok_or_else(|| (Some(line), form.to_owned()))?)?;
            items.into_iter().map(|(key, line, item)| entry(&key, line, item)).collect()
        };
        members(item).iter().map(exclusion).collect()
    }
}

/// The members of a list, or a lone value.
fn members<'t, 'a>(item: &'t Item<'a>) -> &'t [Item<'a>] {
    item.get_ref().as_array().map_or(std::slice::from_ref(item), |list| &list[..])
}

fn entry(key: &str, line: usize, item: &Item<'_>) -> Result<Entry, Fault> {
    let fault = |cause: String| (Some(line), format!("{key}: {cause}"));
    let colours = |item: &Item<'_>| colours(item).filter(|_| PER_CHANNEL.contains(&key));
    if let Some(value) = colours(item) {
        return Ok(Entry { key: key.to_owned(), line: Some(line), values: vec![value], is_axis: false });
    }
    let values = members(item).iter().map(|member| colours(member).map_or_else(|| text(member), Ok));
    let values: Vec<_> = values.collect::<Result<_, _>>().map_err(fault)?;
    let mut seen = HashSet::new();
    match values.iter().find(|value| !seen.insert(comparable(value))) {
        Some(value) => Err(fault(format!("`{value}` is listed twice; `repetitions` repeats points"))),
        None if values.is_empty() => Err(fault("the list is empty".into())),
        None => Ok(Entry { key: key.to_owned(), line: Some(line), values, is_axis: item.get_ref().is_array() }),
    }
}

/// A list of three numbers, as it would be typed after a flag.
fn colours(item: &Item<'_>) -> Option<String> {
    let is_number = |item: &Item<'_>| matches!(item.get_ref(), DeValue::Integer(_) | DeValue::Float(_));
    let numbers = Some(members(item)).filter(|members| members.len() == 3 && members.iter().all(is_number))?;
    Some(numbers.iter().map(text).collect::<Result<Vec<_>, _>>().ok()?.join(","))
}

fn to_vary(key: &str) -> String {
    format!("to vary it, write \"{key}={{x}}\", and x = [...] on another line")
}

/// The values of `table` under their whole keys: TOML makes nested tables of a key with dots.
fn leaves<'t, 'a>(table: &'t DeTable<'a>, prefix: &str) -> Vec<(String, &'t Item<'a>)> {
    let of_member = |(key, item): (&Spanned<toml::de::DeString<'a>>, &'t Item<'a>)| match item.get_ref().as_table() {
        Some(inner) => leaves(inner, &format!("{prefix}{}.", key.get_ref())),
        None => vec![(format!("{prefix}{}", key.get_ref()), item)],
    };
    table.iter().flat_map(of_member).collect()
}

/// Under a heading such as `[tag]`, a key that names a setting has most likely strayed there.
fn pair(setting: &str, key: &str, item: &Item<'_>, is_under_heading: bool) -> Result<String, String> {
    let normal = normal_key(key);
    let is_setting = Flag::of_key(&normal).is_some() || ["repetitions", "timeout"].contains(&normal.as_str());
    match item.get_ref() {
        DeValue::Array(_) if is_under_heading => {
            Err(format!("the {setting} `{key}` cannot be a list; settings go above [{setting}]"))
        }
        DeValue::Array(_) => Err(format!("the {setting} `{key}` cannot be a list; {}", to_vary(key))),
        _ if is_under_heading && is_setting => Err(format!(
            "settings go above [{setting}]; for a {setting} called `{key}`, write {setting} = {{ {key} = ... }}"
        )),
        _ => Ok(format!("{key}={}", text(item)?)),
    }
}

/// What would be typed after the flag.
fn text(item: &Item<'_>) -> Result<String, String> {
    match item.get_ref() {
        DeValue::String(text) if text.contains(char::is_control) => {
            Err(format!("{text:?} has a control character; put a path with backslashes in single quotes"))
        }
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map(|number| number.to_string())
            .map_err(|_| format!("{number} is too large")),
        DeValue::Float(number) => Ok(number.as_str().to_owned()),
        DeValue::Boolean(switch) => Ok(switch.to_string()),
        DeValue::Datetime(date) => Ok(date.to_string()),
        DeValue::Array(_) => Err("one value is expected here, and not a list".into()),
        DeValue::Table(_) => Err("settings go at the top of the file, under no [heading]".into()),
    }
}
