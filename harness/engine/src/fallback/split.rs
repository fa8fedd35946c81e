//! Cuts a graph into parts, and works out which tensors cross between them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use icbench_graph::{Graph, GraphError, Node, Tensor, ValueId};

/// A graph of its own, for the back end of this rank.
pub struct Part {
    pub rank: usize,
    pub graph: Graph,
}

/// Where a tensor lies in host memory.
#[derive(Debug, Clone, Copy)]
pub enum Place {
    /// In [`Wiring::held`].
    Held(usize),
    Output {
        part: usize,
        index: usize,
    },
}

/// Where a probe is fetched from.
#[derive(Debug, Clone, Copy)]
pub enum Probe {
    Held(usize),
    Part { part: usize, index: usize },
}

#[derive(Default)]
pub struct Wiring {
    /// What no part computes: the graph's inputs as zeros, then the constants that are outputs or probes.
    pub held: Vec<Tensor>,
    /// For each part, where each of its inputs comes from.
    pub feeds: Vec<Vec<Place>>,
    pub outputs: Vec<Place>,
    pub probes: Vec<Probe>,
}

/// One part for each run of nodes with equal `ranks`. A graph that stays whole needs no wiring.
pub fn split(graph: &Graph, ranks: &[usize]) -> Result<(Vec<Part>, Option<Arc<Wiring>>), GraphError> {
    let runs: Vec<_> = ranks.chunk_by(|a, b| a == b).collect();
    if runs.len() < 2 {
        return Ok((vec![Part { rank: ranks.first().copied().unwrap_or(0), graph: graph.clone() }], None));
    }
    let (mut wiring, mut places, mut probes) = (Wiring::default(), HashMap::new(), HashMap::new());
    let constants = graph.outputs().iter().chain(graph.probes()).filter(|&&id| graph.constant(id).is_some());
    for (index, &id) in graph.inputs().iter().chain(constants).enumerate() {
        wiring.held.push(graph.constant(id).cloned().unwrap_or_else(|| Tensor::zeros(graph.ty(id).clone())));
        places.insert(id, Place::Held(index));
        probes.insert(id, Probe::Held(index));
    }
    let (last_read, probed) = (last_reads(graph), graph.probes().iter().collect::<HashSet<_>>());
    let (mut parts, mut start) = (Vec::new(), 0);
    for (part, run) in runs.into_iter().enumerate() {
        let end = start + run.len();
        let nodes = &graph.nodes()[start..end];
        let inputs = inputs_of(graph, nodes);
        let computed = || nodes.iter().map(|node| node.output);
        let mut outputs: Vec<_> = computed().filter(|id| last_read[id.index()] >= end).collect();
        if outputs.is_empty() {
            outputs.extend(computed().next_back());
        }
        let own_probes: Vec<_> = computed().filter(|id| probed.contains(id)).collect();
        wiring.feeds.push(inputs.iter().map(|id| places[id]).collect());
        places.extend(outputs.iter().enumerate().map(|(index, &id)| (id, Place::Output { part, index })));
        probes.extend(own_probes.iter().enumerate().map(|(index, &id)| (id, Probe::Part { part, index })));
        parts.push(Part { rank: run[0], graph: extract(graph, nodes, [&inputs, &outputs, &own_probes])? });
        start = end;
    }
    wiring.outputs = graph.outputs().iter().map(|id| places[id]).collect();
    wiring.probes = graph.probes().iter().map(|id| probes[id]).collect();
    Ok((parts, Some(Arc::new(wiring))))
}

/// For each value, the position of the last node that reads it. An output is read after every node.
fn last_reads(graph: &Graph) -> Vec<usize> {
    let mut last = vec![0; graph.value_count()];
    for (position, node) in graph.nodes().iter().enumerate() {
        node.inputs.iter().for_each(|id| last[id.index()] = position);
    }
    graph.outputs().iter().for_each(|id| last[id.index()] = usize::MAX);
    last
}

/// What `nodes` read and do not compute, constants apart.
fn inputs_of(graph: &Graph, nodes: &[Node]) -> Vec<ValueId> {
    let mut seen: HashSet<_> = nodes.iter().map(|node| node.output).collect();
    let read = nodes.iter().flat_map(|node| &node.inputs).copied();
    read.filter(|&id| graph.constant(id).is_none() && seen.insert(id)).collect()
}

/// A graph of `nodes`, which are some of `graph`'s in its order, with these inputs, outputs and probes.
///
/// Names are kept and weights are shared. Fails if a value is needed that is no input, constant or result of `nodes`.
fn extract(graph: &Graph, nodes: &[Node], [inputs, outputs, probes]: [&[ValueId]; 3]) -> Result<Graph, GraphError> {
    let mut copy = Excerpt { old: graph, new: Graph::default(), images: HashMap::new() };
    for &id in inputs {
        copy.images.insert(id, copy.new.add_input(&graph.value(id).name, graph.ty(id).clone())?);
    }
    for node in nodes {
        let (operands, value) = (copy.images_of(&node.inputs)?, graph.value(node.output));
        let id = copy.new.add_as(&node.name, node.op.clone(), &operands, value.ty.element.clone())?;
        copy.new.rename(id, &value.name);
        copy.images.insert(node.output, id);
    }
    copy.images_of(outputs)?.into_iter().for_each(|id| copy.new.add_output(id));
    copy.images_of(probes)?.into_iter().for_each(|id| copy.new.add_probe(id));
    Ok(copy.new)
}

struct Excerpt<'a> {
    old: &'a Graph,
    new: Graph,
    images: HashMap<ValueId, ValueId>,
}

impl Excerpt<'_> {
    /// What stands for `ids` in the new graph. A constant is carried over when it is first needed.
    fn images_of(&mut self, ids: &[ValueId]) -> Result<Vec<ValueId>, GraphError> {
        let image = |&id: &ValueId| {
            if let Some(&image) = self.images.get(&id) {
                return Ok(image);
            }
            let value = self.old.value(id);
            let missing = || GraphError::invalid(&value.name, "it is needed, but nothing computes it");
            let image = self.new.add_constant(&value.name, value.constant.clone().ok_or_else(missing)?)?;
            self.images.insert(id, image);
            Ok(image)
        };
        ids.iter().map(image).collect()
    }
}
