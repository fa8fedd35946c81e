//! Deciding which nodes to take.

use std::collections::BTreeSet;
use std::ffi::c_int;

use icbench_import::tflite::{self, Subgraph, TensorInfo};
use icbench_import::{Fault, Model, Operation, ReadOptions};

use super::context::{Context, Partition};
use super::{Delegate, Split};
use crate::Fallible;

/// The nodes to take, such that each partition that TFLite makes of them can be run by itself.
///
/// Support depends on the neighbours: a reshape is ours only if its shape is computed in its own partition. So this
/// starts from all nodes, and gives up those that are refused until none is.
pub fn select(context: &Context, delegate: &Delegate) -> Fallible<(Vec<c_int>, Split)> {
    let mut taken = context.nodes()?;
    let mut split = Split { backend: delegate.backend.device().backend, taken: 0, nodes: taken.len(), partitions: 0 };
    while !taken.is_empty() {
        let partitions = context.preview(&taken)?;
        let refused: BTreeSet<_> =
            partitions.iter().flat_map(|partition| refused_nodes(context, partition, delegate)).collect();
        if refused.is_empty() {
            split = Split { taken: taken.len(), partitions: partitions.len(), ..split };
            break;
        }
        taken.retain(|node| !refused.contains(node));
    }
    Ok((taken, split))
}

/// A partition as a model of its own, at the shapes that its inputs have now.
pub fn lower(context: &Context, partition: &Partition) -> Result<Model, Fault> {
    let Partition { operators, inputs, outputs, .. } = partition;
    let tensors = context.tensor_infos();
    let stored_bytes = tensors.iter().filter_map(|TensorInfo { data, .. }| *data).map(<[u8]>::len).sum();
    let subgraph = Subgraph {
        tensors,
        inputs: inputs.clone(),
        outputs: outputs.clone(),
        operators: operators.clone(),
        stored_bytes,
    };
    tflite::lower(&subgraph, &ReadOptions::default())
}

fn refused_nodes(context: &Context, partition: &Partition, delegate: &Delegate) -> Vec<c_int> {
    // The operations end with one for each node. Any before those stand for inputs of a type that we lack.
    let matching = |operations: &[Operation], is_refused: &dyn Fn(&Operation) -> bool| -> Vec<_> {
        let pairs = partition.nodes.iter().rev().zip(operations.iter().rev());
        pairs.filter(|(_, operation)| is_refused(operation)).map(|(&node, _)| node).collect()
    };
    let refused = match lower(context, partition) {
        Ok(Model { graph, operations, .. }) => {
            let lacks = |node| delegate.backend.supports(&graph, node).is_err();
            return matching(&operations, &|operation| graph.nodes()[operation.nodes.clone()].iter().any(lacks));
        }
        Err(Fault::UnsupportedOperations(operations)) => matching(&operations, &|operation| !operation.is_supported()),
        Err(_) => Vec::new(),
    };
    // A fault that is no single node's leaves the whole partition to TFLite, which runs it or says what is wrong.
    if refused.is_empty() { partition.nodes.clone() } else { refused }
}
