//! A model's ports and layers, as JSON or as tables.

use std::collections::BTreeMap;
use std::path::Path;

use icbench_engine::Backend;
use icbench_graph::{Graph, Node, ValueId};
use icbench_import::Operation;
use icbench_session::{Model, Origin};
use serde::Serialize;

use crate::wording::{layer_name, shape};
use icbench_io::text::{table, with_prefix};

#[derive(Serialize)]
pub struct Description {
    name: String,
    sha256: Option<String>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    macs: Option<u64>,
    weight_bytes: Option<usize>,
    /// Whether each back end runs the whole model.
    supported: BTreeMap<&'static str, bool>,
    layers: Vec<Layer>,
}

#[derive(Serialize)]
struct Port {
    name: String,
    #[serde(rename = "type")]
    dtype: String,
    shape: Vec<usize>,
    quantization: Option<Quantization>,
}

#[derive(Serialize)]
struct Quantization {
    scales: Vec<f32>,
    zero_points: Vec<i32>,
}

/// One of a file's own operations, or a node of a built-in network.
#[derive(Serialize)]
struct Layer {
    name: String,
    operator: String,
    /// Absent if the operation was folded away when loading, or cannot be read.
    output: Option<Port>,
    macs: u64,
    supported: BTreeMap<&'static str, bool>,
    /// Why, for each back end that does not support it.
    refusals: BTreeMap<&'static str, String>,
}

impl Description {
    pub fn of(model: &Model, backends: &[Box<dyn Backend>]) -> Self {
        let graph = &model.graph;
        let layers = match &model.origin {
            Origin::File { operations, .. } => operations.iter().map(|op| Layer::new(graph, op, backends)).collect(),
            Origin::BuiltIn(_) => {
                let operation = |(index, node): (usize, &Node)| Operation {
                    name: node.name.clone(),
                    kind: node.op.name().to_owned(),
                    refusal: None,
                    nodes: index..index + 1,
                };
                graph.nodes().iter().enumerate().map(|node| Layer::new(graph, &operation(node), backends)).collect()
            }
        };
        let ports = |ids: &[ValueId]| ids.iter().map(|&id| Port::new(graph, id)).collect();
        Self {
            sha256: Some(model.sha256()),
            inputs: ports(graph.inputs()),
            outputs: ports(graph.outputs()),
            macs: Some(graph.macs()),
            weight_bytes: Some(graph.weight_bytes()),
            ..Self::of_layers(model.name.clone(), layers, backends)
        }
    }

    pub fn of_unreadable(path: &Path, operations: &[Operation], backends: &[Box<dyn Backend>]) -> Self {
        let layers = operations.iter().map(|operation| Layer::new(&Graph::default(), operation, backends));
        Self::of_layers(path.file_name().unwrap_or_default().display().to_string(), layers.collect(), backends)
    }

    fn of_layers(name: String, layers: Vec<Layer>, backends: &[Box<dyn Backend>]) -> Self {
        let runs_all = |backend| (backend, layers.iter().all(|layer| layer.supported[backend]));
        let supported = backends.iter().map(|backend| runs_all(backend.device().backend)).collect();
        Self { name, sha256: None, inputs: vec![], outputs: vec![], macs: None, weight_bytes: None, supported, layers }
    }

    pub fn text(&self) -> String {
        let header = ["LAYER", "OPERATOR", "OUTPUT", "MACS", "RUNS ON"].map(String::from);
        let layers = table("  lllrl", [header].into_iter().chain(self.layers.iter().map(Layer::row)));
        let size = self.macs.zip(self.weight_bytes).map(|(macs, bytes)| {
            let [macs, bytes] = [macs as f64, bytes as f64].map(with_prefix);
            ("size", format!("{} layers, {macs}MAC, {bytes}B of weights", self.layers.len()))
        });
        let facts = [("model", self.name.clone())]
            .into_iter()
            .chain(self.inputs.iter().map(|port| ("input", port.text())))
            .chain(self.outputs.iter().map(|port| ("output", port.text())))
            .chain(size)
            .chain([("runs on", supporters(&self.supported))]);
        format!("{layers}\n{}", table("  ll", facts.map(|(name, fact)| [name.to_owned(), fact])))
    }
}

impl Port {
    fn new(graph: &Graph, id: ValueId) -> Self {
        let ty = graph.ty(id);
        let quantization =
            ty.element.quant.clone().map(|q| Quantization { scales: q.scales, zero_points: q.zero_points });
        Self {
            name: graph.value(id).name.clone(),
            dtype: ty.dtype().to_string(),
            shape: ty.shape.clone(),
            quantization,
        }
    }

    fn text(&self) -> String {
        let quantization = match self.quantization.as_ref().map(|q| (&q.scales[..], &q.zero_points[..])) {
            Some(([scale], [zero_point])) => format!(", scale {scale}, zero point {zero_point}"),
            Some((scales, _)) => format!(", {} scales", scales.len()),
            None => String::new(),
        };
        format!("{}: {} {}{quantization}", self.name, self.dtype, shape(&self.shape))
    }
}

impl Layer {
    fn new(graph: &Graph, operation: &Operation, backends: &[Box<dyn Backend>]) -> Self {
        let nodes = graph.nodes().get(operation.nodes.clone()).unwrap_or_default();
        let (mut supported, mut refusals) = (BTreeMap::new(), BTreeMap::new());
        for backend in backends {
            let name = backend.device().backend;
            let own = || nodes.iter().find_map(|node| backend.supports(graph, node).err());
            let refusal = operation.refusal.clone().or_else(own);
            supported.insert(name, refusal.is_none());
            refusals.extend(refusal.map(|reason| (name, reason)));
        }
        Self {
            name: operation.name.clone(),
            operator: operation.kind.clone(),
            output: nodes.last().map(|node| Port::new(graph, node.output)),
            macs: nodes.iter().map(|node| graph.node_macs(node)).fold(0, u64::saturating_add),
            supported,
            refusals,
        }
    }

    fn row(&self) -> [String; 5] {
        let output = self.output.as_ref().map_or("-".into(), |port| format!("{} {}", port.dtype, shape(&port.shape)));
        let macs = if self.macs == 0 { "-".into() } else { self.macs.to_string() };
        let reason = self.refusals.values().next().map(|reason| format!(" ({reason})")).unwrap_or_default();
        [layer_name(&self.name), self.operator.clone(), output, macs, supporters(&self.supported) + &reason]
    }
}

fn supporters(supported: &BTreeMap<&'static str, bool>) -> String {
    let names: Vec<_> = supported.iter().filter(|&(_, &supports)| supports).map(|(&name, _)| name).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
