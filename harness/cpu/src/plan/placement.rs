//! Gives every tensor between groups its place: a port, the constants, or a part of the arena that it shares with
//! tensors that are never alive at the same time.

use std::ops::Range;
use std::sync::Arc;

use icbench_graph::{Graph, Node, Op, ValueId};

use crate::memory::{ALIGNMENT, Constants, Matrix, Region};

pub struct Placement {
    /// For each value, the one whose bytes it is: a reshape has its input's.
    owners: Vec<usize>,
    places: Vec<Option<Matrix>>,
    pub arena: usize,
    pub ports: Vec<usize>,
    /// From where to which port, for outputs and probes that cannot be computed in place.
    pub copies: Vec<[Matrix; 2]>,
}

impl Placement {
    pub fn new(graph: &Graph, sets: &[Vec<&Node>], constants: &mut Constants) -> Self {
        let mut owners: Vec<_> = (0..graph.value_count()).collect();
        for node in graph.nodes().iter().filter(|node| matches!(node.op, Op::Reshape { .. })) {
            owners[node.output.index()] = owners[node.inputs[0].index()];
        }
        let (mut places, uses) = (vec![None; owners.len()], graph.use_counts());
        for id in graph.value_ids().filter(|id| uses[id.index()] > 0) {
            places[id.index()] =
                graph.value(id).constant.as_ref().map(|tensor| constants.add_tensor(Arc::clone(tensor)));
        }
        let mut placement = Self { owners, places, arena: 0, ports: Vec::new(), copies: Vec::new() };
        for &id in graph.inputs().iter().chain(graph.outputs()).chain(graph.probes()) {
            let port = whole(graph, id, Region::Port(placement.ports.len()), 0);
            placement.ports.push(port.bytes());
            match &mut placement.places[placement.owners[id.index()]] {
                Some(place) => placement.copies.extend((port.count() > 0).then_some([*place, port])),
                free => *free = Some(port),
            }
        }
        placement.fill_arena(graph, sets);
        placement
    }

    /// The place of a value that is not inside a group.
    pub fn of(&self, id: ValueId) -> Matrix {
        self.places[self.owners[id.index()]].expect("every value between groups has a place")
    }

    fn fill_arena(&mut self, graph: &Graph, sets: &[Vec<&Node>]) {
        let mut last_use = vec![0; self.owners.len()];
        for (index, set) in sets.iter().enumerate() {
            set.iter().flat_map(|node| &node.inputs).for_each(|id| last_use[self.owners[id.index()]] = index);
        }
        let mut live: Vec<(Range<usize>, usize)> = Vec::new();
        for (index, id) in sets.iter().enumerate().filter_map(|(index, set)| Some((index, set.last()?.output))) {
            if self.places[id.index()].is_some() {
                continue;
            }
            live.retain(|(_, until)| *until >= index);
            let size = graph.ty(id).bytes().next_multiple_of(ALIGNMENT);
            let start = first_gap(live.iter().map(|(bytes, _)| bytes.clone()), size);
            live.insert(
                live.partition_point(|(bytes, _)| bytes.start < start),
                (start..start + size, last_use[id.index()]),
            );
            self.places[id.index()] = Some(whole(graph, id, Region::Arena, start));
            self.arena = self.arena.max(start + size);
        }
    }
}

fn whole(graph: &Graph, id: ValueId, region: Region, offset: usize) -> Matrix {
    Matrix::new(region, offset, graph.ty(id).count(), graph.ty(id).dtype().size())
}

/// The lowest start at which `size` fits between the ascending ranges that are `taken`.
pub fn first_gap(taken: impl IntoIterator<Item = Range<usize>>, size: usize) -> usize {
    let mut start = 0;
    for range in taken {
        if start + size <= range.start {
            break;
        }
        start = range.end;
    }
    start
}
