//! Which nodes to lower, and in what order.

use std::collections::HashMap;

use super::node::Node;
use crate::Fault;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    Open,
    Done,
}

/// The indices of the nodes that `outputs` depend on, each after its inputs. A sorted file keeps its order.
pub fn needed_nodes(nodes: &[Node<'_>], outputs: &[&str]) -> Result<Vec<usize>, Fault> {
    let mut producers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        for &name in node.outputs.iter().filter(|name| !name.is_empty()) {
            if producers.insert(name, index).is_some() {
                return Err(Fault::damaged(format!("two nodes compute {name:?}")));
            }
        }
    }
    let mut needed = depth_first(nodes, &producers, outputs.iter().filter_map(|name| producers.get(name).copied()))?;
    needed.sort_unstable();
    depth_first(nodes, &producers, needed.into_iter())
}

/// Keeps its own stack, since a chain of nodes can be longer than the thread's.
fn depth_first(
    nodes: &[Node<'_>],
    producers: &HashMap<&str, usize>,
    roots: impl Iterator<Item = usize>,
) -> Result<Vec<usize>, Fault> {
    let (mut marks, mut order) = (vec![Mark::Unseen; nodes.len()], Vec::new());
    for root in roots {
        if marks[root] == Mark::Done {
            continue;
        }
        let mut stack = vec![(root, nodes[root].inputs.iter())];
        while let Some((index, inputs)) = stack.last_mut() {
            marks[*index] = Mark::Open;
            match inputs.find_map(|name| producers.get(name).filter(|&&next| marks[next] != Mark::Done)) {
                Some(&next) if marks[next] == Mark::Open => {
                    return Err(Fault::damaged(format!("node {:?} depends on itself", nodes[next].name)));
                }
                Some(&next) => stack.push((next, nodes[next].inputs.iter())),
                None => {
                    marks[*index] = Mark::Done;
                    order.push(*index);
                    stack.pop();
                }
            }
        }
    }
    Ok(order)
}
