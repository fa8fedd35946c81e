//! What the page calls each model: its name on the hub or its file's, with no more of a path than tells it from others.

use std::collections::{BTreeMap, HashSet};

use crate::facts::MODEL_HASH;
use crate::point::Point;
use crate::run::Run;

const HUB: &str = "hf:";
const HASH_DIGITS: usize = 6;

struct Model<'a> {
    name: &'a str,
    /// The file or the checkpoint, as it was typed.
    source: &'a str,
    hash: &'a str,
    is_seeded: bool,
}

/// A name for the model of each point that has one.
pub fn names(points: &[Point]) -> Vec<Option<String>> {
    let models: Vec<_> = points.iter().map(|point| Model::of(point.newest())).collect();
    let mut namesakes: BTreeMap<_, BTreeMap<_, &Model>> = BTreeMap::new();
    for model in models.iter().flatten() {
        namesakes.entry(model.title()).or_default().entry(model.identity()).or_insert(model);
    }
    let mut names = BTreeMap::new();
    for (title, group) in namesakes {
        let group: Vec<_> = group.into_values().collect();
        for (model, name) in group.iter().zip(tell_apart(&group)) {
            names.insert((title, model.identity()), name);
        }
    }
    let name = |model: &Model| names.get(&(model.title(), model.identity())).cloned();
    models.iter().map(|model| name(model.as_ref()?)).collect()
}

/// Names for different models that have one title.
fn tell_apart(models: &[&Model]) -> Vec<String> {
    let named = |name: &dyn Fn(&Model) -> String| models.iter().map(|model| name(model)).collect::<Vec<_>>();
    let variety = |names: &[String]| names.iter().collect::<HashSet<_>>().len();
    let deepest = models.iter().map(|model| model.source.split(['/', '\\']).count()).max().unwrap_or(0);
    let mut names = named(&|model| model.title().to_owned());
    let by_network = named(&|model| format!("{} ({})", model.title(), model.name));
    let by_path = (1..=deepest).map(|parts| named(&|model| model.with_path(parts)));
    for longer in [by_network].into_iter().chain(by_path) {
        if variety(&longer) > variety(&names) {
            names = longer;
        }
    }
    let mut seen = HashSet::new();
    let repeated: HashSet<_> = names.iter().filter(|&name| !seen.insert(name)).collect();
    let finish = |(name, model): (&String, &&Model)| {
        let hash = model.hash.get(..HASH_DIGITS).unwrap_or(model.hash);
        if repeated.contains(name) { format!("{name} ({hash})") } else { name.clone() }
    };
    names.iter().zip(models).map(finish).collect()
}

impl<'a> Model<'a> {
    fn of(run: &'a Run) -> Option<Self> {
        let name = run.facts.get("model.name")?;
        let [file, weights, ..] = &run.inputs;
        let is_seeded = run.facts.get("model.weights") == Some("seeded");
        let source = weights.as_deref().filter(|&weights| is_seeded || weights != "seeded").or(file.as_deref());
        Some(Self {
            name,
            source: source.unwrap_or(name),
            hash: run.facts.get(MODEL_HASH).unwrap_or_default(),
            is_seeded,
        })
    }

    fn title(&self) -> &'a str {
        self.source.strip_prefix(HUB).unwrap_or(self.name)
    }

    /// Seeded weights are all alike to a reader.
    fn identity(&self) -> (&'a str, &'a str) {
        (self.name, if self.is_seeded { "" } else { self.hash })
    }

    /// The name with the last `parts` of the source's path.
    fn with_path(&self, parts: usize) -> String {
        let path: Vec<_> = self.source.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
        let end = path[path.len().saturating_sub(parts)..].join("/");
        if path.last() == Some(&self.name) { end } else { format!("{} ({end})", self.title()) }
    }
}
