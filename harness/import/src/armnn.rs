//! Arm NN's serialized networks, from 2019 on.

mod decode;
mod layers;
mod schema;
mod tensor;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use icbench_graph::ValueId;

use crate::flatbuffer::Buffer;
use crate::lower::{Assembly, Emitter, Lowered};
use crate::{Fault, Model, ReadOptions};
use decode::{Layer, Network, Slot};
use layers::Call;
use schema::constant_layer;

pub(crate) fn read(bytes: &[u8], options: &ReadOptions) -> Result<Model, Fault> {
    let buffer = Buffer::new(bytes);
    let network = Network::decode(buffer.root()?)?;
    let assembly = Assembly::new(bytes.len(), network.layers.len())?;
    let mut walk = Walk { network: &network, assembly, values: HashMap::new() };
    walk.add_inputs(options)?;
    let mut order = execution_order(&network.layers)?;
    order.retain(|&position| !matches!(network.layers[position].kind(), Some("Input" | "Output" | "Constant")));
    for &position in &order {
        walk.add_layer(position)?;
    }
    let operations = &mut walk.assembly.model.operations;
    let mut placed: Vec<_> = order.into_iter().zip(operations.drain(..)).collect();
    placed.sort_by_key(|(position, _)| *position);
    operations.extend(placed.into_iter().map(|(_, operation)| operation));
    walk.assembly.require_support()?;
    walk.add_outputs()?;
    walk.assembly.finish()
}

/// The positions of the layers, each after those that feed it, and otherwise in the file's order.
fn execution_order(layers: &[Layer]) -> Result<Vec<usize>, Fault> {
    let mut readers = vec![Vec::new(); layers.len()];
    for (position, layer) in layers.iter().enumerate() {
        layer.inputs.iter().for_each(|source| readers[source.layer].push(position));
    }
    let mut waiting: Vec<_> = layers.iter().map(|layer| layer.inputs.len()).collect();
    let mut ready: BinaryHeap<_> = (0..layers.len()).filter(|&position| waiting[position] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(position)) = ready.pop() {
        order.push(position);
        for &reader in &readers[position] {
            waiting[reader] -= 1;
            if waiting[reader] == 0 {
                ready.push(Reverse(reader));
            }
        }
    }
    match waiting.iter().position(|&inputs| inputs > 0) {
        Some(stuck) => Err(Fault::damaged(format!("layer {:?} depends on a cycle", layers[stuck].name))),
        None => Ok(order),
    }
}

struct Walk<'a> {
    network: &'a Network<'a>,
    assembly: Assembly,
    values: HashMap<Slot, ValueId>,
}

impl Walk<'_> {
    fn add_inputs(&mut self, options: &ReadOptions) -> Result<(), Fault> {
        let Network { layers, inputs, .. } = self.network;
        Assembly::check_overrides(options, &inputs.iter().map(|&input| &*layers[input].name).collect::<Vec<_>>())?;
        for &input in inputs {
            let (name, slot) = (&layers[input].name, Slot { layer: input, index: 0 });
            let info = self.network.info(slot)?;
            self.assembly.spend(name.len())?;
            match info.ty() {
                Ok(ty) => drop(self.values.insert(slot, self.assembly.input(name, ty, &info.signature(), options)?)),
                Err(Fault::Unsupported(reason)) => self.assembly.refuse_input(name, &reason),
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }

    fn add_layer(&mut self, position: usize) -> Result<(), Fault> {
        let (network, layer) = (self.network, &self.network.layers[position]);
        self.spend_on_constants(layer)?;
        let (values, shapes_hold) = (&mut self.values, !self.assembly.is_resized());
        let kind = layer.kind().map_or_else(|| format!("layer type {}", layer.tag), str::to_owned);
        let results = self.assembly.operation(&layer.name, &kind, |emit| {
            let rule = layers::rule(&kind).ok_or_else(|| Fault::unsupported("this layer is not supported"))?;
            let inputs = layer.inputs.iter().map(|&slot| value(network, values, slot, emit));
            let call = Call::new(layer, inputs.collect::<Result<_, _>>()?, network.old_depthwise_order)?;
            layers::apply(rule, emit, &call, shapes_hold)
        })?;
        for (index, info) in layer.outputs.iter().enumerate() {
            let value = match &results {
                Some(results) => Some(results[index]),
                None => info.ty().ok().and_then(|ty| self.assembly.stand_in("", ty)),
            };
            self.values.extend(value.map(|value| (Slot { layer: position, index }, value)));
        }
        Ok(())
    }

    fn add_outputs(&mut self) -> Result<(), Fault> {
        for &output in &self.network.outputs {
            let layer @ Layer { name, inputs, .. } = &self.network.layers[output];
            let &source = inputs.first().ok_or_else(|| Fault::damaged(format!("output {name:?} has no source")))?;
            self.spend_on_constants(layer)?;
            let emit = &mut Emitter { graph: &mut self.assembly.model.graph, name };
            let value = value(self.network, &mut self.values, source, emit)?;
            self.assembly.output(name, value)?;
        }
        Ok(())
    }

    /// Counts the constants that reading the inputs of `layer` will copy.
    fn spend_on_constants(&mut self, layer: &Layer) -> Result<(), Fault> {
        for slot in layer.inputs.iter().filter(|slot| !self.values.contains_key(slot)) {
            let source = &self.network.layers[slot.layer];
            if source.kind() == Some("Constant") {
                self.assembly
                    .spend(tensor::data(source.table.table(constant_layer::INPUT)?)?.len() + source.name.len())?;
            }
        }
        Ok(())
    }
}

/// The value in an output slot. A constant is added when it is first asked for.
fn value(network: &Network, values: &mut HashMap<Slot, ValueId>, slot: Slot, emit: &mut Emitter) -> Lowered {
    if let Some(&value) = values.get(&slot) {
        return Ok(value);
    }
    let (layer, info) = (&network.layers[slot.layer], network.info(slot)?);
    if layer.kind() != Some("Constant") {
        info.ty()?;
        return Err(Fault::damaged(format!("nothing gives layer {:?} a value", layer.name)));
    }
    let value = emit.graph.add_constant(&layer.name, tensor::constant(layer.table.table(constant_layer::INPUT)?)?)?;
    values.insert(slot, value);
    Ok(value)
}
