//! Walks a file's graph, keeps track of its names, and assembles the model.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use icbench_graph::{Graph, GraphError, Op, ValueId};

use super::allowance::Allowance;
use super::guards::drop_softmax_guards;
use super::inputs::input_type;
use super::integer::Integers;
use super::node::Node;
use super::ops::{self, Call};
use super::order::needed_nodes;
use super::schema::{Field, graph, tensor, value_info};
use super::tensor::{TensorReader, check_external_total};
use super::wire::Message;
use crate::lower::Emitter;
use crate::{Fault, MAX_OPERATIONS, Model, Operation, ReadOptions};

/// What a name of the file stands for.
#[derive(Clone, Copy)]
enum Binding<'a> {
    Value(ValueId),
    /// An initializer that no node has needed yet.
    Stored(Message<'a>),
    /// The output of a node that was refused, or that follows one.
    Unknown,
}

struct Reader<'a> {
    graph: Graph,
    opset: i64,
    bindings: HashMap<&'a str, Binding<'a>>,
    /// The names that a needed node or the graph's outputs read.
    used: HashSet<&'a str>,
    tensors: TensorReader<'a>,
    integers: Integers,
    allowance: Allowance,
}

pub fn read_graph(file: Message<'_>, opset: i64, path: &Path, options: &ReadOptions) -> Result<Model, Fault> {
    let mut nodes = list(file, graph::NODE, Node::decode)?;
    drop_softmax_guards(&mut nodes);
    let outputs = list(file, graph::OUTPUT, |info| info.string(value_info::NAME))?;
    if outputs.is_empty() {
        return Err(Fault::damaged("it has no outputs"));
    }
    let order = needed_nodes(&nodes, &outputs)?;
    let stored = list(file, graph::INITIALIZER, |tensor| Ok((tensor.string(tensor::NAME)?, Binding::Stored(tensor))))?;
    check_external_total(file.messages(graph::INITIALIZER).flatten())?;
    let mut reader = Reader {
        graph: Graph::default(),
        opset,
        bindings: stored.into_iter().collect(),
        used: order.iter().flat_map(|&index| &nodes[index].inputs).chain(&outputs).copied().collect(),
        tensors: TensorReader::new(path),
        integers: Integers::default(),
        allowance: Allowance::default(),
    };
    let operation =
        |node: &Node<'_>| Operation { name: node.name.into(), kind: node.kind(), refusal: None, nodes: 0..0 };
    let mut model = Model { operations: nodes.iter().map(operation).collect(), ..Model::default() };
    if let Err(fault) = reader.add_inputs(file, options, &mut model) {
        // Nothing can be lowered without the inputs, but operators that no option would help with matter more.
        order
            .iter()
            .for_each(|&index| model.operations[index].refusal = ops::lowering(&nodes[index]).err().map(reason));
        let all_known = model.operations.iter().all(Operation::is_supported);
        return Err(if all_known { fault } else { Fault::UnsupportedOperations(model.operations) });
    }

    // For each value, the position in `order` of the operation that it does the work of.
    let mut owners = vec![0; reader.graph.value_count()];
    for (position, &index) in order.iter().enumerate() {
        let first_node = reader.graph.nodes().len();
        model.operations[index].refusal = match reader.lower(&nodes[index]) {
            // A file that cannot be read is no operation's fault.
            Err(unread @ Fault::Io(_)) => return Err(unread),
            outcome => outcome.err().map(|fault| refusal(&nodes[index], fault)),
        };
        for id in values_since(&reader.graph, owners.len(), first_node) {
            reader.allowance.hold(&reader.graph, id, reader.tensors.stored_bytes)?;
            owners.push(reader.integers.original(id).map_or(position, |original| owners[original.index()]));
        }
    }
    if !model.operations.iter().all(Operation::is_supported) {
        return Err(Fault::UnsupportedOperations(model.operations));
    }
    for name in &outputs {
        let id = reader.value(name)?;
        reader.graph.add_output(id);
    }
    assemble(&reader.graph, &outputs, |id| (owners[id.index()], order[owners[id.index()]]), &mut model)?;
    Ok(model)
}

/// The values that were added after the graph had so many values and nodes.
fn values_since(graph: &Graph, values: usize, nodes: usize) -> Vec<ValueId> {
    let computed: Vec<_> = graph.nodes()[nodes..].iter().map(|node| node.output).collect();
    // Only new constants need the walk past all earlier values.
    if values + computed.len() == graph.value_count() { computed } else { graph.value_ids().skip(values).collect() }
}

/// Decodes a repeated field, which may be as long as a graph.
fn list<'a, T>(
    message: Message<'a>,
    field: Field,
    decode: impl Fn(Message<'a>) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    if message.messages(field).nth(MAX_OPERATIONS).is_some() {
        return Err(Fault::unsupported(format!(
            "the graph has more than {MAX_OPERATIONS} {}s",
            field.name.to_lowercase()
        )));
    }
    message.messages(field).map(|item| decode(item?)).collect()
}

fn reason(fault: Fault) -> String {
    match fault {
        Fault::Damaged(reason) => reason,
        other => other.to_string(),
    }
}

/// The reason alone: the graph's errors start with the name and operator of a node, which the listing already gives.
fn refusal(node: &Node<'_>, fault: Fault) -> String {
    let reason = reason(fault);
    let bare = reason.strip_prefix(node.name).and_then(|rest| rest.split_once("): ")).map(|(_, bare)| bare.to_owned());
    bare.unwrap_or(reason)
}

impl<'a> Reader<'a> {
    /// An input that has an initializer is a constant.
    fn add_inputs(&mut self, file: Message<'a>, options: &ReadOptions, model: &mut Model) -> Result<(), Fault> {
        for info in list(file, graph::INPUT, Ok)? {
            let name = info.string(value_info::NAME)?;
            if !self.bindings.contains_key(name) {
                let id = self.graph.add_input(name, input_type(info, options, &mut model.notices)?)?;
                self.bindings.insert(name, Binding::Value(id));
            }
        }
        let is_input = |name: &str| matches!(self.bindings.get(name), Some(Binding::Value(_)));
        match options.input_shapes.iter().find(|(name, _)| !is_input(name)) {
            Some((name, _)) => Err(Fault::Options(format!("the model has no input named {name:?}"))),
            None => Ok(()),
        }
    }

    fn value(&mut self, name: &'a str) -> Result<ValueId, Fault> {
        match self.bindings.get(name) {
            Some(&Binding::Value(id)) => Ok(id),
            Some(&Binding::Stored(message)) => {
                let named = |fault| match fault {
                    Fault::Io(_) => fault,
                    _ => Fault::damaged(format!("initializer {name:?}: {}", reason(fault))),
                };
                let id = self.graph.add_constant(name, self.tensors.read(message).map_err(named)?)?;
                self.bindings.insert(name, Binding::Value(id));
                Ok(id)
            }
            _ => Err(Fault::damaged(format!("no input, dense initializer or node gives {name:?}"))),
        }
    }

    /// Lowers one node. After a refused node, those that depend on it are judged by their type alone.
    fn lower(&mut self, node: &Node<'a>) -> Result<(), Fault> {
        let named = |name: &&str| !name.is_empty();
        self.bindings.extend(node.outputs.iter().copied().filter(named).map(|name| (name, Binding::Unknown)));
        let lowering = ops::lowering(node)?;
        if node.inputs.iter().any(|name| matches!(self.bindings.get(name), Some(Binding::Unknown))) {
            return Ok(());
        }
        let inputs = node.inputs.iter().map(|name| named(name).then(|| self.value(name)).transpose());
        let mut call = Call {
            inputs: inputs.collect::<Result<_, _>>()?,
            node,
            opset: self.opset,
            later_outputs: Vec::new(),
            emit: Emitter { graph: &mut self.graph, name: node.name },
            tensors: &mut self.tensors,
            integers: &mut self.integers,
            allowance: &mut self.allowance,
        };
        let results = [vec![lowering(&mut call)?], call.later_outputs].concat();
        if let Some(name) =
            node.outputs.iter().skip(results.len()).find(|name| named(name) && self.used.contains(*name))
        {
            return Err(Fault::unsupported(format!("its optional output {name:?} is not supported")));
        }
        let bound = node.outputs.iter().copied().zip(results.into_iter().map(Binding::Value));
        self.bindings.extend(bound.filter(|(name, _)| named(name)));
        Ok(())
    }
}

/// Copies what the outputs of `draft` need into `model`, with the nodes of each operation together.
///
/// `owner` gives the position in execution order and the index in the file of a node's operation.
fn assemble(
    draft: &Graph,
    output_names: &[&str],
    owner: impl Fn(ValueId) -> (usize, usize),
    model: &mut Model,
) -> Result<(), GraphError> {
    let mut needed: HashSet<_> = draft.outputs().iter().copied().collect();
    let mut nodes = Vec::new();
    for node in draft.nodes().iter().rev() {
        if needed.contains(&node.output) {
            needed.extend(&node.inputs);
            nodes.push(node);
        }
    }
    nodes.sort_by_key(|node| (owner(node.output), node.output));

    let (graph, mut copies) = (&mut model.graph, HashMap::new());
    for &id in draft.inputs() {
        copies.insert(id, graph.add_input(&draft.value(id).name, draft.ty(id).clone())?);
    }
    for id in draft.value_ids().filter(|id| needed.contains(id)) {
        if let Some(constant) = &draft.value(id).constant {
            copies.insert(id, graph.add_constant(&draft.value(id).name, constant.clone())?);
        }
    }
    for node in nodes {
        let (index, range) = (graph.nodes().len(), &mut model.operations[owner(node.output).1].nodes);
        *range = if range.start == range.end { index } else { range.start }..index + 1;
        let inputs: Vec<_> = node.inputs.iter().map(|id| copies[id]).collect();
        let element = draft.ty(node.output).element.clone();
        copies.insert(node.output, graph.add_as(&node.name, node.op.clone(), &inputs, element)?);
    }
    let mut named: HashSet<_> = graph.inputs().iter().copied().collect();
    for (id, name) in draft.outputs().iter().zip(output_names) {
        let mut id = copies[id];
        if !named.insert(id) {
            id = graph.add(name, Op::Reshape { shape: graph.ty(id).shape.clone() }, &[id])?;
        }
        graph.rename(id, name);
        graph.add_output(id);
    }
    Ok(())
}
