//! Gives every tensor between groups its place: a port, the constants, or a part of the arena that it shares with
//! tensors that are never alive at the same time.

use std::ops::Range;

use icbench_engine::EngineError;
use icbench_graph::{Graph, Node, Op, ValueId};

use super::storage::narrow_values;
use crate::isa::Isa;
use crate::layers::BF16_SIZE;
use crate::memory::{ALIGNMENT, Constants, Matrix, Region, Regions};

#[derive(Default)]
pub struct Placement {
    /// For each value, the one whose bytes it is: a reshape has its input's.
    owners: Vec<usize>,
    places: Vec<Option<Matrix>>,
    arena: usize,
    ports: Vec<usize>,
    pub constants: Constants,
    /// From where to which port, for outputs and probes that cannot be computed in place.
    pub copies: Vec<[Matrix; 2]>,
}

impl Placement {
    pub fn new(isa: &'static Isa, graph: &Graph, groups: &[Vec<&Node>]) -> Self {
        let mut placement = Self { owners: (0..graph.value_count()).collect(), ..Self::default() };
        for node in graph.nodes().iter().filter(|node| matches!(node.op, Op::Reshape { .. })) {
            placement.owners[node.output.index()] = placement.owners[node.inputs[0].index()];
        }
        for (id, uses) in graph.value_ids().zip(graph.use_counts()) {
            let constant = graph.value(id).constant.clone().filter(|_| uses > 0);
            placement.places.push(constant.map(|tensor| placement.constants.add_tensor(tensor)));
        }
        for &id in graph.inputs().iter().chain(graph.outputs()).chain(graph.probes()) {
            let ty = graph.ty(id);
            let port = Matrix::new(Region::Port(placement.ports.len()), 0, ty.count(), ty.dtype().size());
            placement.ports.push(port.bytes());
            match &mut placement.places[placement.owners[id.index()]] {
                Some(place) => placement.copies.extend((port.count() > 0).then_some([*place, port])),
                unplaced => *unplaced = Some(port),
            }
        }
        let narrow = narrow_values(isa, graph, &placement.owners);
        placement.fill_arena(graph, groups, &narrow);
        placement
    }

    /// The place of a value that is not inside a group.
    pub fn of(&self, id: ValueId) -> Matrix {
        self.places[self.owners[id.index()]].expect("every value between groups has a place")
    }

    pub fn finish(self, graph: &Graph) -> Result<Regions, EngineError> {
        let inputs = graph.inputs().len();
        Ok(Regions { constants: self.constants.finish()?, arena: self.arena, ports: self.ports, inputs })
    }

    /// First-fit allocation, in the order in which the groups run.
    fn fill_arena(&mut self, graph: &Graph, groups: &[Vec<&Node>], narrow: &[bool]) {
        let mut last_use = vec![0; self.owners.len()];
        for (index, group) in groups.iter().enumerate() {
            group.iter().flat_map(|node| &node.inputs).for_each(|id| last_use[self.owners[id.index()]] = index);
        }
        let mut live: Vec<(ValueId, Range<usize>)> = Vec::new();
        for (index, group) in groups.iter().enumerate() {
            let output = group[group.len() - 1].output;
            if self.places[output.index()].is_some() {
                continue;
            }
            live.retain(|(id, _)| last_use[id.index()] >= index);
            live.sort_by_key(|(_, bytes)| bytes.start);
            let ty = graph.ty(output);
            let element = if narrow[output.index()] { BF16_SIZE } else { ty.dtype().size() };
            let size = (ty.count() * element).next_multiple_of(ALIGNMENT);
            let start = first_gap(live.iter().map(|(_, bytes)| bytes.clone()), size);
            live.push((output, start..start + size));
            self.places[output.index()] = Some(Matrix::new(Region::Arena, start, ty.count(), element));
            self.arena = self.arena.max(start + size);
        }
    }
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
