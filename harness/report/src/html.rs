//! The report: one page that holds its data, style and script.
//!
//! Text from result files reaches the page only inside the JSON data, and the script inserts it only as text nodes.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use crate::Results;
use crate::point::Point;
use crate::run::{Accuracy, Run};
use crate::stats::{Shape, rounded};

const HEAD: &str = include_str!("html/head.html");
const STYLE: &str = include_str!("html/style.css");
const BODY: &str = include_str!("html/body.html");
/// They share one scope, and the last starts the page.
const SCRIPTS: [&str; 7] = [
    include_str!("html/drawing.js"),
    include_str!("html/overview.js"),
    include_str!("html/contests.js"),
    include_str!("html/history.js"),
    include_str!("html/detail.js"),
    include_str!("html/table.js"),
    include_str!("html/page.js"),
];

/// The page. `results` should have been read with [`crate::Detail::Charts`].
pub fn page(results: &Results) -> serde_json::Result<String> {
    let mut strings = Strings::default();
    let data = Data {
        points: results.points.iter().map(|point| Entry::new(point, &mut strings)).collect(),
        strings: strings.list,
        left_out: results.left_out.iter().map(|run| (file_name(&run.path), run.reason.as_str())).collect(),
        notices: &results.notices,
    };
    // Without `<`, no name can close the script element or open a comment in it.
    let data = serde_json::to_string(&data)?.replace('<', "\\u003c");
    Ok(format!(
        "{HEAD}<style>\n{STYLE}</style>\n{BODY}<script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script type=\"module\">\n{}</script>\n",
        SCRIPTS.join("\n")
    ))
}

fn file_name(path: &std::path::Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[derive(Serialize)]
struct Data<'a> {
    points: Vec<Entry<'a>>,
    strings: Vec<&'a str>,
    left_out: Vec<(String, &'a str)>,
    notices: &'a [String],
}

/// Text that many points share is stored once, and referred to by its index.
#[derive(Default)]
struct Strings<'a> {
    list: Vec<&'a str>,
    indices: HashMap<&'a str, usize>,
}

impl<'a> Strings<'a> {
    fn index(&mut self, text: &'a str) -> usize {
        *self.indices.entry(text).or_insert_with(|| {
            self.list.push(text);
            self.list.len() - 1
        })
    }
}

/// A kernel's name, its variant, its milliseconds, and its percentages of the two limits.
type LayerRow = (usize, usize, f32, Option<u32>, Option<u32>);

/// One point. Times are in milliseconds.
#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    key_length: usize,
    /// Names and values.
    facts: Vec<[usize; 2]>,
    runs: usize,
    batch: Option<u32>,
    macs: Option<u64>,
    setup: Option<f32>,
    /// Of the runs that decoded their images, if any did.
    load: Option<f32>,
    load_cached: bool,
    predict: f32,
    p90: Option<f32>,
    /// Images a second: over the predict time, and over the wall time.
    rate: Option<f32>,
    wall_rate: Option<f32>,
    accuracy: Option<Accuracy>,
    verified: bool,
    warnings: BTreeSet<&'a str>,
    shape: Option<&'a Shape>,
    layers: Vec<LayerRow>,
    /// Each dated run's Unix time, predict time and build.
    history: Vec<(i64, f32, usize)>,
}

impl<'a> Entry<'a> {
    fn new(point: &'a Point, strings: &mut Strings<'a>) -> Self {
        let newest = point.newest();
        let median = |figure: fn(&Run) -> Option<f64>| point.median(figure).map(rounded);
        let percent = |share: Option<f32>| share.map(|share| (share * 100.0).round() as u32);
        let profiled = point.runs().rfind(|run| !run.layers.is_empty());
        let layers = profiled.iter().flat_map(|run| &run.layers).map(|layer| {
            let (name, kernel) = (strings.index(&layer.name), strings.index(&layer.kernel));
            (name, kernel, rounded(layer.median_ms.into()), percent(layer.fma_share), percent(layer.memory_share))
        });
        let layers = layers.collect();
        let dated = |run: &'a Run| {
            let build = run.facts.get("tool.commit").or(run.facts.get("tool.version")).unwrap_or_default();
            Some((run.started_at?.timestamp(), rounded(run.predict_ms), strings.index(build)))
        };
        Self {
            history: point.history.iter().filter_map(dated).collect(),
            name: &point.name,
            key_length: newest.key.encode_utf16().count(),
            facts: newest.facts.iter().map(|(name, value)| [name, value].map(|text| strings.index(text))).collect(),
            runs: point.runs().count(),
            batch: newest.batch_size,
            macs: newest.macs,
            setup: median(|run| run.setup_ms),
            load: median(|run| run.load_ms.filter(|_| !run.is_load_cached)).or_else(|| median(|run| run.load_ms)),
            load_cached: point.runs().all(|run| run.is_load_cached),
            predict: rounded(point.predict_ms()),
            p90: median(|run| run.p90_ms),
            rate: median(|run| run.images_per_second),
            wall_rate: median(|run| run.wall_images_per_second),
            accuracy: newest.accuracy,
            verified: point.runs().all(|run| run.is_verified),
            warnings: point.runs().flat_map(|run| &run.warnings).map(String::as_str).collect(),
            shape: newest.shape.as_ref(),
            layers,
        }
    }
}
