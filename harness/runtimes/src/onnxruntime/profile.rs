//! Reading the trace that ONNX Runtime's profiler writes.

use std::collections::HashMap;
use std::time::Duration;

use icbench_engine::LayerTime;
use serde::Deserialize;

use crate::Provider;
use crate::instance::Fallible;

/// Events are written as they end, so each run's comes after those of its kernels.
const END_OF_RUN: &str = "model_run";
const KERNEL_SUFFIX: &str = "_kernel_time";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    name: String,
    /// In microseconds.
    dur: u64,
    args: Arguments,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    op_name: String,
    provider: String,
}

/// One call of a kernel.
#[derive(Clone)]
pub struct Kernel {
    node: String,
    operator: String,
    pub provider: Option<Provider>,
    time: Duration,
}

/// The kernels of each run.
pub fn read(trace: &[u8]) -> Fallible<Vec<Vec<Kernel>>> {
    let events: Vec<Event> =
        serde_json::from_slice(trace).map_err(|cause| format!("its profile is unreadable: {cause}"))?;
    let kernel = |Event { name, dur, args }: &Event| {
        Some(Kernel {
            node: name.strip_suffix(KERNEL_SUFFIX)?.to_owned(),
            operator: args.op_name.clone(),
            provider: args.provider.parse().ok(),
            time: Duration::from_micros(*dur),
        })
    };
    let runs = events.split_inclusive(|event| event.name == END_OF_RUN);
    let whole = runs.filter(|run| run.last().is_some_and(|event| event.name == END_OF_RUN));
    Ok(whole.map(|run| run.iter().filter_map(kernel).collect()).collect())
}

/// Each run with the first one's layers, in its order. A node that runs several times, as in a loop, is summed.
pub fn layer_times(runs: &[Vec<Kernel>]) -> Vec<Vec<LayerTime>> {
    let mut places = HashMap::new();
    let mut layers = Vec::new();
    for Kernel { node, operator, provider, .. } in runs.first().into_iter().flatten() {
        places.entry(node).or_insert_with(|| {
            let kernel = provider.as_ref().map_or(operator.clone(), |provider| format!("{operator} on {provider}"));
            layers.push(LayerTime { nodes: vec![node.clone()], kernel, ..LayerTime::default() });
            layers.len() - 1
        });
    }
    let timed = |run: &Vec<Kernel>| {
        let mut layers = layers.clone();
        for (&place, kernel) in run.iter().filter_map(|kernel| Some((places.get(&kernel.node)?, kernel))) {
            layers[place].time += kernel.time;
        }
        layers
    };
    runs.iter().map(timed).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn kernels_are_matched_by_name_and_repeats_are_summed() {
        let args = json!({"op_name": "Conv", "provider": "CPUExecutionProvider"});
        let kernel = |name: &str, dur: u64| json!({"name": format!("{name}_kernel_time"), "dur": dur, "args": args});
        let end = json!({"name": "model_run", "dur": 99, "args": {}});
        let start = json!({"name": "session_initialization", "dur": 99});
        let trace =
            json!([start, kernel("a", 1), kernel("b", 2), kernel("a", 4), end, kernel("b", 8), kernel("a", 16), end]);
        let runs = layer_times(&read(trace.to_string().as_bytes()).unwrap());
        let times: Vec<Vec<_>> =
            runs.iter().map(|run| run.iter().map(|layer| layer.time.as_micros()).collect()).collect();
        assert_eq!(times, [[5, 2], [16, 8]]);
        assert_eq!(runs[1][1].kernel, "Conv on cpu");
    }
}
