//! The report: one page that holds its data, style and script.
//!
//! Users' text reaches the page only inside the JSON data, and the script inserts it only as text nodes.

mod entry;
mod errors;
mod load;
mod models;
mod thumbnails;

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;

use self::entry::Entry;
pub use self::thumbnails::MakeThumbnail;
use self::thumbnails::Thumbnails;
use crate::Results;

const HEAD: &str = include_str!("html/head.html");
const STYLES: [&str; 3] =
    [include_str!("html/page.css"), include_str!("html/charts.css"), include_str!("html/detail.css")];
const BODY: &str = include_str!("html/body.html");
/// They share one scope, and the last starts the page.
const SCRIPTS: [&str; 19] = [
    include_str!("html/elements.js"),
    include_str!("html/points.js"),
    include_str!("html/warnings.js"),
    include_str!("html/filter.js"),
    include_str!("html/axes.js"),
    include_str!("html/figure.js"),
    include_str!("html/labels.js"),
    include_str!("html/tiles.js"),
    include_str!("html/tradeoff.js"),
    include_str!("html/contests.js"),
    include_str!("html/rates.js"),
    include_str!("html/sensors.js"),
    include_str!("html/history.js"),
    include_str!("html/table.js"),
    include_str!("html/errors.js"),
    include_str!("html/layers.js"),
    include_str!("html/detail.js"),
    include_str!("html/address.js"),
    include_str!("html/page.js"),
];

#[derive(Default)]
pub struct Options<'a> {
    pub title: Option<&'a str>,
    /// The predict time that an image may take.
    pub latency_budget_ms: Option<f64>,
    /// Without it, the page holds no image.
    pub make_thumbnail: Option<&'a MakeThumbnail<'a>>,
}

/// The page. `results` should have been read with [`crate::Detail::Charts`].
pub fn page(results: &Results, options: &Options) -> serde_json::Result<String> {
    let points = &results.points;
    let thumbnails = options.make_thumbnail.map(|make| Thumbnails::of(points, make)).unwrap_or_default();
    let mut strings = Strings::default();
    let named = points.iter().zip(models::names(points));
    let data = Data {
        title: options.title,
        latency_budget: options.latency_budget_ms,
        points: named.map(|(point, model)| Entry::new(point, model.as_deref(), &mut strings, &thumbnails)).collect(),
        strings: strings.list,
        left_out: results.left_out.iter().map(|run| (file_name(&run.path), run.reason.as_str())).collect(),
        notices: &results.notices,
    };
    // Without `<`, no name can close the script element or open a comment in it.
    let data = serde_json::to_string(&data)?.replace('<', "\\u003c");
    Ok(format!(
        "{HEAD}<style>\n{}</style>\n{BODY}<script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script type=\"module\">\n{}</script>\n",
        STYLES.join("\n"),
        SCRIPTS.join("\n")
    ))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[derive(Serialize)]
struct Data<'a> {
    title: Option<&'a str>,
    latency_budget: Option<f64>,
    points: Vec<Entry<'a>>,
    strings: Vec<String>,
    left_out: Vec<(String, &'a str)>,
    notices: &'a [String],
}

/// Text that many points share is stored once, and referred to by its index.
#[derive(Default)]
struct Strings {
    list: Vec<String>,
    indices: HashMap<String, usize>,
}

impl Strings {
    fn index(&mut self, text: &str) -> usize {
        if let Some(&index) = self.indices.get(text) {
            return index;
        }
        self.indices.insert(text.to_owned(), self.list.len());
        self.list.push(text.to_owned());
        self.list.len() - 1
    }
}
