//! Walks a [`Subgraph`], keeping track of the value that each tensor has become.

use icbench_graph::ValueId;

use super::operators::{self, Call};
use super::{Operator, Subgraph, TensorInfo};
use crate::lower::{Assembly, Emitter, Lowered};
use crate::{Fault, Model, ReadOptions};

/// Turns a subgraph into a model. Shapes are worked out afresh from the inputs', as LiteRT does.
pub fn lower(subgraph: &Subgraph, options: &ReadOptions) -> Result<Model, Fault> {
    let mut assembly = Assembly::new(subgraph.stored_bytes, subgraph.operators.len())?;
    let mut values = Values { tensors: &subgraph.tensors, known: vec![None; subgraph.tensors.len()] };
    let inputs = subgraph.inputs.iter().map(|&index| values.tensor(index)).collect::<Result<Vec<_>, _>>()?;
    Assembly::check_overrides(options, &inputs.iter().map(|input| &*input.name).collect::<Vec<_>>())?;
    for (&index, input) in subgraph.inputs.iter().zip(inputs) {
        assembly.spend(input.name.len())?;
        match input.ty() {
            Ok(ty) => {
                values.known[index as usize] = Some(assembly.input(&input.name, ty, &input.signature, options)?)
            }
            Err(Fault::Unsupported(reason)) => assembly.refuse_input(&input.name, &reason),
            Err(fault) => return Err(fault),
        }
    }
    for (position, operator) in subgraph.operators.iter().enumerate() {
        add_operator(operator, position, &mut values, &mut assembly)?;
    }
    if options.placeholders {
        assembly.keep_placeholders();
    }
    assembly.require_support()?;
    for &index in &subgraph.outputs {
        assembly.spend(values.unread_bytes(index))?;
        let name = &values.tensor(index)?.name;
        let value = values.get(index, &mut Emitter { graph: &mut assembly.model.graph, name })?;
        assembly.output(name, value)?;
    }
    assembly.finish()
}

struct Values<'a> {
    tensors: &'a [TensorInfo<'a>],
    known: Vec<Option<ValueId>>,
}

impl<'a> Values<'a> {
    fn tensor(&self, index: i32) -> Result<&'a TensorInfo<'a>, Fault> {
        let tensor = usize::try_from(index).ok().and_then(|index| self.tensors.get(index));
        tensor.ok_or_else(|| Fault::damaged(format!("there is no tensor {index}")))
    }

    /// The bytes that [`Self::get`] would copy.
    fn unread_bytes(&self, index: i32) -> usize {
        let unread = self.tensor(index).ok().filter(|_| self.known[index as usize].is_none());
        unread.and_then(|tensor| tensor.data).map_or(0, <[u8]>::len)
    }

    /// The value of a tensor. A constant is added when it is first asked for.
    fn get(&mut self, index: i32, emit: &mut Emitter) -> Lowered {
        let tensor = self.tensor(index)?;
        if let Some(value) = self.known[index as usize] {
            return Ok(value);
        }
        if !tensor.is_constant() {
            tensor.ty()?;
            return Err(Fault::damaged(format!("tensor {:?} is read before it is computed", tensor.name)));
        }
        let value = emit.graph.add_constant(&tensor.name, tensor.constant()?)?;
        self.known[index as usize] = Some(value);
        Ok(value)
    }
}

fn add_operator(
    operator: &Operator,
    position: usize,
    values: &mut Values,
    assembly: &mut Assembly,
) -> Result<(), Fault> {
    let outputs = operator.outputs.iter().map(|&index| values.tensor(index)).collect::<Result<Vec<_>, _>>()?;
    let kind = operator.kind();
    let name = match outputs.first() {
        Some(output) if !output.name.is_empty() => output.name.clone(),
        _ => format!("{kind}_{position}"),
    };
    for &index in &operator.inputs {
        assembly.spend(values.unread_bytes(index))?;
    }
    assembly.spend(outputs.iter().map(|output| output.name.len()).sum())?;
    let first_new = assembly.model.graph.value_count();
    let results = assembly.operation(&name, &kind, |emit| {
        let rule = operators::rule(&kind).ok_or_else(|| Fault::unsupported("this operator is not supported"))?;
        let input = |&index: &i32| (index != -1).then(|| values.get(index, emit)).transpose();
        let inputs = operator.inputs.iter().map(input).collect::<Result<Vec<_>, _>>()?;
        let elements = outputs.iter().map(|output| output.element()).collect::<Result<Vec<_>, _>>()?;
        let call = Call::new(inputs, elements, &operator.options)?;
        operators::apply(rule, emit, &call)
    })?;
    for (slot, (&index, output)) in operator.outputs.iter().zip(outputs).enumerate() {
        let value = match &results {
            Some(results) => Some(results[slot]),
            None => output.ty().ok().and_then(|ty| assembly.stand_in(&output.name, ty)),
        };
        if let Some(value) = value.filter(|value| value.index() >= first_new && !output.name.is_empty()) {
            assembly.model.graph.rename(value, &output.name);
        }
        values.known[index as usize] = value;
    }
    Ok(())
}
