//! Arm NN's profiling JSON: a tree of events, each with one time for every inference.

mod details;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use icbench_engine::{BOUNDARY_COPY, EngineError, LayerTime, Stream};
use icbench_graph::Node;
use serde_json::{Map, Value, json};

use super::{Compute, Network};

/// When the steps of one inference ran.
#[derive(Debug, Clone)]
pub struct Inference {
    pub inputs: Range<Instant>,
    pub execute: Range<Instant>,
    pub outputs: Range<Instant>,
    /// Empty unless the inference was profiled.
    pub kernels: Vec<LayerTime>,
}

impl Inference {
    /// Times one inference on `stream`: `feed` writes its inputs, and `fetch` reads its outputs.
    pub fn run(
        stream: &mut dyn Stream,
        is_profiled: bool,
        feed: impl FnOnce(&mut dyn Stream) -> Result<(), EngineError>,
        fetch: impl FnOnce(&dyn Stream),
    ) -> Result<Self, EngineError> {
        let start = Instant::now();
        feed(stream)?;
        let fed = Instant::now();
        let kernels = if is_profiled { stream.profile()? } else { stream.run().map(|_| Vec::new())? };
        let ran = Instant::now();
        fetch(stream);
        Ok(Self { inputs: start..fed, execute: fed..ran, outputs: ran..Instant::now(), kernels })
    }

    pub fn span(&self) -> Range<Instant> {
        self.inputs.start..self.outputs.end
    }
}

/// The events of one network's life. Times count from the start of its optimization.
#[derive(Clone)]
pub struct Profile {
    optimize: Range<Instant>,
    load: Range<Instant>,
    /// The first inference's. Every inference has the same.
    kernels: Vec<LayerTime>,
    /// For each inference, the spans of its inputs, its outputs, its execution, and each kernel.
    spans: VecDeque<Vec<Range<Instant>>>,
}

struct Event {
    name: String,
    guid: Option<usize>,
    spans: Vec<Range<Instant>>,
    /// The name of a measurement by a kernel timer.
    timer: Option<String>,
    children: Vec<Event>,
}

impl Event {
    fn new(name: impl Into<String>, spans: Vec<Range<Instant>>) -> Self {
        Self { name: name.into(), guid: None, spans, timer: None, children: Vec::new() }
    }
}

impl Profile {
    pub fn new(optimize: Range<Instant>, load: Range<Instant>) -> Self {
        Self { optimize, load, kernels: Vec::new(), spans: VecDeque::new() }
    }

    /// Back ends tell how long each kernel took and not when, so kernels are laid end to end.
    pub fn add(&mut self, Inference { inputs, execute, outputs, kernels }: Inference) {
        let laid = kernels.iter().scan(execute.start, |clock, kernel| {
            let start = std::mem::replace(clock, *clock + kernel.time);
            Some(start..*clock)
        });
        self.spans.push_back([inputs, outputs, execute].into_iter().chain(laid).collect());
        if self.kernels.is_empty() {
            self.kernels = kernels;
        }
    }

    /// Forgets all inferences but the last `count`.
    pub fn keep_last(&mut self, count: usize) {
        self.spans.drain(..self.spans.len().saturating_sub(count));
    }

    /// The document, indented with tabs. `network` is `None` where another runtime ran the model.
    pub fn to_json(&self, network: Option<&Network>, with_details: bool, with_times: bool) -> String {
        let mut root = Map::new();
        if let Some(network) = network.filter(|_| with_details) {
            root.insert("layer_details".into(), details::of(&network.graph));
        }
        if with_times {
            let optimize = Event::new("optimize_measurements", vec![self.optimize.clone()]);
            let load = Event::new("loaded_network_measurements", vec![self.load.clone()]);
            let mut count = 0;
            for event in [optimize, load, self.inference(network)] {
                self.insert(&mut root, event, &mut count);
            }
        }
        let mut text = String::new();
        print(&json!({ "ArmNN": root }), 0, &mut text);
        text + "\n"
    }

    fn inference(&self, network: Option<&Network>) -> Event {
        let column = |index: usize| self.spans.iter().filter_map(|spans| spans.get(index).cloned()).collect();
        let mut execute = Event::new("Execute", column(2));
        let mut namer = network.map(Namer::new);
        for (index, kernel) in self.kernels.iter().enumerate() {
            let event = Event::new(format!("{}_Execute", kernel.kernel), column(3 + index));
            execute.children.push(match &mut namer {
                Some(namer) => namer.name(kernel, event),
                None => event,
            });
        }
        let whole = self.spans.iter().map(|spans| spans[0].start..spans[1].end).collect();
        let children = vec![Event::new("PrepareInputs", column(0)), Event::new("PrepareOutputs", column(1)), execute];
        Event { children, ..Event::new("inference_measurements", whole) }
    }

    /// Adds `event` to `parent`, numbering it and its children depth first.
    fn insert(&self, parent: &mut Map<String, Value>, event: Event, count: &mut usize) {
        *count += 1;
        let (number, origin, mut members) = (*count, self.optimize.start, Map::new());
        members.extend(event.guid.map(|guid| ("GUID".to_owned(), guid.to_string().into())));
        members.insert("type".into(), "Event".into());
        let mut measure = |name: &str, time: &dyn Fn(&Range<Instant>) -> Duration| {
            let raw: Vec<_> = event.spans.iter().map(|span| time(span).as_secs_f64() * 1e6).collect();
            members.insert(format!("{name}_#{number}"), json!({"type": "Measurement", "raw": raw, "unit": "us"}));
        };
        measure("Wall clock time", &|span| span.end - span.start);
        measure("Wall clock time (Start)", &|span| span.start - origin);
        measure("Wall clock time (Stop)", &|span| span.end - origin);
        if let Some(timer) = &event.timer {
            measure(timer, &|span| span.end - span.start);
        }
        event.children.into_iter().for_each(|child| self.insert(&mut members, child, count));
        parent.insert(format!("{}_#{number}", event.name), members.into());
    }
}

/// Gives kernels, in execution order, the names of Arm NN's workloads.
struct Namer<'a> {
    network: &'a Network,
    /// Names need not be unique, so each is used up in the graph's order.
    nodes: HashMap<&'a str, VecDeque<&'a Node>>,
    copies: usize,
}

impl<'a> Namer<'a> {
    fn new(network: &'a Network) -> Self {
        let mut nodes = HashMap::<_, VecDeque<_>>::new();
        network.graph.nodes().iter().for_each(|node| nodes.entry(&*node.name).or_default().push_back(node));
        Self { network, nodes, copies: 0 }
    }

    /// A fused kernel is named for the layer in it with the most work.
    fn name(&mut self, kernel: &LayerTime, event: Event) -> Event {
        if kernel.kernel == BOUNDARY_COPY {
            self.copies += 1;
            return Event { name: "CopyMemGeneric_Execute".into(), ..event };
        }
        let graph = &self.network.graph;
        let mut take = |name: &String| {
            let queue = self.nodes.get_mut(name.as_str())?;
            queue.rotate_left(1);
            queue.back().copied()
        };
        let nodes: Vec<_> = kernel.nodes.iter().filter_map(&mut take).collect();
        let node = nodes.into_iter().rev().max_by_key(|node| graph.node_macs(node));
        let (prefix, timer) = match self.network.owners[self.copies.saturating_sub(1)] {
            Compute::CpuRef => ("Ref", None),
            Compute::CpuAcc => ("Neon", Some("NeonKernelTimer")),
            Compute::GpuAcc => ("Cl", Some("OpenClKernelTimer")),
        };
        Event {
            name: format!("{prefix}{}Workload_Execute", node.map_or("Copy", |node| details::layer_type(&node.op))),
            guid: node.map(|node| node.output.index()),
            timer: timer.map(|timer| format!("{timer}/0: {}", kernel.kernel)),
            ..event
        }
    }
}

/// Prints as Arm NN does: tabs, one item a line, and six decimals.
fn print(value: &Value, depth: usize, text: &mut String) {
    let (brackets, items): (_, Vec<_>) = match value {
        Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Value::Object(members) => (['{', '}'], members.iter().map(|(key, item)| (Some(key), item)).collect()),
        Value::Number(number) if number.is_f64() => {
            return text.push_str(&format!("{:.6}", number.as_f64().unwrap_or_default()));
        }
        other => return text.push_str(&other.to_string()),
    };
    text.push(brackets[0]);
    for (index, (key, item)) in items.into_iter().enumerate() {
        text.extend([if index == 0 { "\n" } else { ",\n" }, &"\t".repeat(depth + 1)]);
        text.extend(key.map(|key| format!("{}: ", json!(key))));
        print(item, depth + 1, text);
    }
    text.extend(["\n", &"\t".repeat(depth)]);
    text.push(brackets[1]);
}
