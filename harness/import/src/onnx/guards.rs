//! PyTorch's guard on masked attention: `Where(IsNaN(p), 0, p)` after the softmax, for queries that see no key.
//!
//! A classifier has no such query. If one did, its scores would not be numbers, and the run would fail.

use std::collections::{HashMap, HashSet};

use super::node::Node;

/// Makes each guard pass its probabilities on, so that nothing needs its test.
pub fn drop_softmax_guards(nodes: &mut [Node<'_>]) {
    let of_type = |op_type| nodes.iter().filter(move |node| node.op_type == op_type && node.domain.is_empty());
    // In a quantized model the probabilities come back from integers, and so are always numbers.
    let sources = of_type("Softmax").chain(of_type("DequantizeLinear"));
    let probabilities: HashSet<_> = sources.flat_map(|node| node.outputs.clone()).collect();
    let tested: HashMap<_, _> =
        of_type("IsNaN").filter_map(|node| Some((*node.outputs.first()?, *node.inputs.first()?))).collect();
    for node in nodes.iter_mut().filter(|node| node.op_type == "Where" && node.domain.is_empty()) {
        if let [test, _, kept] = node.inputs[..]
            && tested.get(test) == Some(&kept)
            && probabilities.contains(kept)
        {
            node.op_type = "Identity";
            node.inputs = vec![kept];
        }
    }
}
