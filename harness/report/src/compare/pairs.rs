//! Which point of one side is compared with which of the other.

use std::collections::{BTreeMap, HashSet};

use super::runs::{came_after, was_left_behind};
use crate::Results;
use crate::facts::{CONTENT_HASH, FINGERPRINT, MODEL_HASH};
use crate::point::Point;
use crate::read::point_of;
use crate::run::Run;
use crate::scenario::Measure;

/// Words of a key that may be measured, and so differ between two versions of a model.
const MEASURED_WORDS: [&str; 2] = ["preprocess=", "normalize="];
/// Words of a model's name that tell only its precision or format.
const VARIANT_WORDS: &[&str] = &[
    "armnn",
    "bf16",
    "f16",
    "f32",
    "float",
    "float16",
    "float32",
    "fp16",
    "fp32",
    "i8",
    "int8",
    "onnx",
    "qdq",
    "quant",
    "quantized",
    "tflite",
    "u8",
    "uint8",
];

#[derive(Default)]
pub struct Pairs<'a> {
    pub both: Vec<(&'a Point, &'a Point)>,
    pub only_in_base: Vec<&'a Point>,
    pub only_in_new: Vec<&'a Point>,
    /// Points of either side that are left from before it was run again.
    pub superseded: Vec<&'a Point>,
}

impl<'a> Pairs<'a> {
    pub fn of(base: &'a Results, new: &'a Results) -> Self {
        let mut pairs = Self::of_current_points(base, new);
        pairs.match_versions();
        pairs.match_by(|run| Some((&run.key, identity(run), run.facts.get(CONTENT_HASH))));
        pairs.match_by(|run| Some((&run.key, identity(run))));
        pairs.match_by(|run| Some((stable_key(run), setup(run), &run.inputs)));
        pairs.match_by(|run| Some((&run.key, point_of(&run.path)?)));
        pairs.match_by(|run| Some((&run.key, run.facts.get(MODEL_HASH), run.facts.get(FINGERPRINT))));
        pairs.match_by(|run| Some((&run.key, setup(run))));
        pairs.match_by(|run| Some(&run.key));
        pairs.match_by(|run| Some(stable_key(run)));
        if pairs.both.is_empty() {
            pairs.match_by(|run| point_of(&run.path));
            // A point that was tried and gave no result has not been renamed.
            let tried = new.left_out.iter().flat_map(|run| [run.key.as_deref(), point_of(&run.path)]);
            let tried: HashSet<_> = tried.flatten().collect();
            let was_tried = |run: &Run| {
                tried.contains(run.key.as_str()) || point_of(&run.path).is_some_and(|name| tried.contains(name))
            };
            let failed: Vec<_> = pairs.only_in_base.extract_if(.., |point| was_tried(point.newest())).collect();
            pairs.match_unlike_keys();
            pairs.only_in_base.extend(failed);
        }
        pairs
    }

    /// Sides without a key in common are meant to differ throughout, as in their back end or their precision.
    fn match_unlike_keys(&mut self) {
        self.match_by(|run| Some((model_family(run)?, setup(run))));
        self.match_by(|run| Some((model_family(run)?, backend(run), workload(run))));
        self.match_by(|run| run.facts.get("model.name"));
        self.match_by(|run| Some((model_family(run)?, backend(run))));
        self.match_by(|run| Some((model_family(run)?, workload(run))));
        // Once names have made a pair, a model that is left over is missing, and not another under a new name.
        if self.both.is_empty() {
            self.match_by(|run| Some((run.macs?, backend(run), workload(run))));
            self.match_by(|run| Some((backend(run)?, workload(run))));
            self.match_by(backend);
        }
        if self.both.is_empty() {
            self.match_by(|_| Some(()));
        }
    }

    /// Sets aside the points whose model or images have been replaced under the same path.
    fn of_current_points(base: &'a Results, new: &'a Results) -> Self {
        let sides = [base, new].map(|side| with_successors(&side.points));
        let step =
            |(point, successor): &(&'a Point, Option<&'a Point>)| Some([contents(point), contents((*successor)?)]);
        let [base_steps, new_steps] = sides.each_ref().map(|side| side.iter().filter_map(step).collect::<HashSet<_>>());
        let mut pairs = Self::default();
        for (side, current) in sides.iter().zip([&mut pairs.only_in_base, &mut pairs.only_in_new]) {
            for entry in side {
                // Where both sides put the same files at one path in turn, each of those is meant to be compared.
                let is_current = step(entry).is_none_or(|step| base_steps.contains(&step) && new_steps.contains(&step));
                if is_current { current.push(entry.0) } else { pairs.superseded.push(entry.0) }
            }
        }
        pairs
    }

    /// Where the base has one version of a model, compares it with each of the new side's that is still in use.
    fn match_versions(&mut self) {
        let label = |run: &'a Run| Some((stable_key(run), setup(run), run.facts.get(FINGERPRINT), point_of(&run.path)));
        for (_, [bases, mut news]) in self.group_by(label) {
            let versions: HashSet<_> = news.iter().map(|point| point.newest().facts.get(MODEL_HASH)).collect();
            if let [base] = bases[..]
                && versions.len() == news.len()
            {
                let is_stale = |point: &Point| {
                    let has_other_path = point.newest().inputs != base.newest().inputs;
                    was_left_behind(point, base) || has_other_path && news.iter().any(|other| came_after(other, point))
                };
                let (stale, current): (Vec<&Point>, Vec<_>) = news.iter().partition(|point| is_stale(point));
                self.superseded.extend(stale);
                if !current.is_empty() {
                    self.both.extend(current.into_iter().map(|new| (base, new)));
                    continue;
                }
                news.clear();
            }
            self.only_in_base.extend(bases);
            self.only_in_new.extend(news);
        }
    }

    /// Pairs the points that are still alone, where a label has exactly one on each side, under the same load.
    fn match_by<Label: Ord>(&mut self, label: impl Fn(&'a Run) -> Option<Label>) {
        for (label, [bases, mut news]) in self.group_by(|run| Some((load(run), label(run)?))) {
            if let (Some(_), &[base]) = (label, &bases[..]) {
                self.superseded.extend(news.extract_if(.., |new| was_left_behind(new, base)));
                if let [new] = news[..] {
                    self.both.push((base, new));
                    continue;
                }
            }
            self.only_in_base.extend(bases);
            self.only_in_new.extend(news);
        }
    }

    /// Takes the points that are still alone, the base's and the new side's under each label.
    fn group_by<Label: Ord>(&mut self, label: impl Fn(&'a Run) -> Label) -> BTreeMap<Label, [Vec<&'a Point>; 2]> {
        let mut labels: BTreeMap<Label, [Vec<&Point>; 2]> = BTreeMap::new();
        for (side, points) in [&mut self.only_in_base, &mut self.only_in_new].into_iter().enumerate() {
            points.drain(..).for_each(|point| labels.entry(label(point.newest())).or_default()[side].push(point));
        }
        labels
    }
}

/// Each point, and the newest one that the same command gave, if that is later and found other contents in its files.
fn with_successors<'a>(points: &'a [Point]) -> Vec<(&'a Point, Option<&'a Point>)> {
    let command = |point: &'a Point| {
        let run = point.newest();
        let mut setup = setup(run);
        // A model file may fix its batch size. Seeded weights come from no file, and follow from the settings.
        let seeded = run.facts.get(MODEL_HASH).filter(|_| run.facts.get("model.weights") == Some("seeded"));
        setup.retain(|(name, _)| *name != "config.batch_size");
        (&run.inputs, run.facts.get("model.name"), seeded, setup)
    };
    let mut by_age: Vec<_> = points.iter().collect();
    by_age.sort_by_key(|point| point.newest().started_at);
    let newest: BTreeMap<_, _> = by_age.into_iter().map(|point| (command(point), point)).collect();
    let with_successor = |point: &'a Point| {
        let successor = newest[&command(point)];
        let [own, later] = [point, successor].map(Point::newest);
        let is_alike =
            own.facts.get(MODEL_HASH) == later.facts.get(MODEL_HASH) && own.facts.has_dataset_of(&later.facts);
        (point, (later.started_at > own.started_at && !is_alike).then_some(successor))
    };
    points.iter().map(with_successor).collect()
}

fn contents(point: &Point) -> [Option<&str>; 3] {
    [MODEL_HASH, FINGERPRINT, CONTENT_HASH].map(|name| point.newest().facts.get(name))
}

fn identity(run: &Run) -> Vec<(&str, &str)> {
    run.facts.identity().collect()
}

fn setup(run: &Run) -> Vec<(&str, &str)> {
    run.facts.setup().collect()
}

fn backend(run: &Run) -> Option<&str> {
    run.facts.get("config.backend").or(run.facts.get("device.backend"))
}

fn workload(run: &Run) -> [Option<&str>; 3] {
    ["config.batch_size", "config.threads", "config.streams"].map(|name| run.facts.get(name))
}

/// The times of other scenarios or rates are of other things.
fn load(run: &Run) -> (Measure, Option<&str>) {
    let setting = if run.measure() == Measure::RequestInterval { "config.latency_bound" } else { "config.rate" };
    (run.measure(), run.facts.get(setting))
}

fn stable_key(run: &Run) -> Vec<&str> {
    run.key.split(' ').filter(|word| !MEASURED_WORDS.iter().any(|start| word.starts_with(start))).collect()
}

/// What `resnet.onnx` and `resnet_int8.tflite` have in common.
fn model_family(run: &Run) -> Option<Vec<&str>> {
    let words = run.facts.get("model.name")?.split(['.', '_', '-', ' ']);
    Some(words.filter(|word| !VARIANT_WORDS.iter().any(|variant| word.eq_ignore_ascii_case(variant))).collect())
}
