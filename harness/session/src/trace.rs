//! A timeline of a run in the Trace Event format, which Perfetto and Chrome open.

use std::io::{self, Write};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::measure::Sample;
use icbench_record::Profile;

/// The tracks of the stages and the layers. Those of the streams follow, then those of any loaders.
const STAGES: usize = 1;
const LAYERS: usize = 2;
const FIRST_STREAM: usize = 3;

/// A stage of the run, on the run's clock.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub name: &'static str,
    pub start: Duration,
    pub end: Duration,
}

/// Writes the stages, the batches that were kept, and the profile's median layer times laid end to end after the last stage's start.
pub fn write(out: &mut dyn Write, stages: &[Span], samples: &[Sample], profile: Option<&Profile>) -> io::Result<()> {
    let streams = samples.iter().map(|sample| sample.stream + 1).max().unwrap_or(0);
    let tracks = [(STAGES, "stages".to_owned()), (LAYERS, "layers (medians)".to_owned())].into_iter();
    let tracks = tracks.chain((0..streams).map(|stream| (FIRST_STREAM + stream, format!("stream {stream}"))));
    let loaders = samples.iter().filter_map(|sample| Some(sample.prefetch?.loader + 1)).max().unwrap_or(0);
    let first_loader = FIRST_STREAM + streams;
    let tracks = tracks.chain((0..loaders).map(|loader| (first_loader + loader, format!("loader {loader}"))));
    let tracks = tracks
        .map(|(track, name)| json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}));

    let mut cursor = stages.last().map_or(Duration::ZERO, |stage| stage.start);
    let layers = profile.iter().flat_map(|profile| &profile.layers).map(|layer| {
        let (start, length) = (cursor, Duration::from_secs_f64(layer.median_ms / 1e3));
        cursor += length;
        slice(LAYERS, &layer.nodes.join(" + "), start, length, layer)
    });
    let stages = stages.iter().map(|stage| slice(STAGES, stage.name, stage.start, stage.end - stage.start, json!({})));
    let batches =
        samples.iter().flat_map(|&Sample { stream, images, predict_start, load, prefetch, predict, .. }| {
            let own = (FIRST_STREAM + stream, predict_start.saturating_sub(load));
            let (load_track, load_start) = prefetch.map_or(own, |by| (first_loader + by.loader, by.start));
            [(load_track, "load", load_start, load), (FIRST_STREAM + stream, "predict", predict_start, predict)]
                .map(|(track, name, start, length)| slice(track, name, start, length, json!({"images": images})))
        });

    write!(out, r#"{{"displayTimeUnit":"ms","traceEvents":["#)?;
    for (index, event) in tracks.chain(stages).chain(layers).chain(batches).enumerate() {
        write!(out, "{}\n{event}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}")
}

fn slice(track: usize, name: &str, start: Duration, length: Duration, details: impl Serialize) -> Value {
    let [start, length] = [start, length].map(|time| time.as_nanos() as f64 / 1e3);
    json!({"ph": "X", "name": name, "pid": 1, "tid": track, "ts": start, "dur": length, "args": details})
}
