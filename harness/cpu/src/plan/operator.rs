//! Groups that are one step of [`crate::ops`].

use std::time::Duration;

use icbench_engine::LayerTime;
use icbench_graph::{Graph, Node, Op};

use super::placement::Placement;
use super::{Group, Schedule, label};
use crate::isa::{Isa, Tiles};
use crate::layers::{Tiling, UNBOUNDED};
use crate::memory::Matrix;
use crate::ops::{self, Operand, PlacedNode};
use crate::program::Step;

/// A node that is no layer, and the clamp after it if its group has one. Only its products have a choice, of tile.
pub struct Operator {
    op: Op,
    node: PlacedNode,
    label: LayerTime,
}

impl Operator {
    pub fn new(isa: &'static Isa, graph: &Graph, nodes: &[&Node], placement: &Placement) -> Self {
        let first = nodes[0];
        let operand = |id| Operand { ty: graph.ty(id).clone(), data: placement.of(id) };
        let node = PlacedNode {
            isa,
            inputs: first.inputs.iter().copied().map(operand).collect(),
            output: operand(nodes[nodes.len() - 1].output),
            threads: 1,
            tiling: Tiling::usual(isa.float_tiles()),
            bounds: nodes.get(1).and_then(|clamp| clamp.op.activation()?.bounds()).unwrap_or(UNBOUNDED),
        };
        let names = nodes.iter().map(|node| node.name.clone()).collect();
        let label = LayerTime { nodes: names, ..label(isa, graph, first, first.op.name().to_lowercase()) };
        Self { op: first.op.clone(), node, label }
    }
}

impl Group for Operator {
    fn tuning_key(&self) -> String {
        let shapes: Vec<_> = self.node.inputs.iter().chain([&self.node.output]).map(|side| &side.ty.shape).collect();
        format!("{} {shapes:?} k{}", self.label.kernel, self.depth())
    }

    fn depth(&self) -> usize {
        match &self.op {
            Op::MatMul | Op::QuantizedMatMul { .. } | Op::Dynamic(_) => {
                self.label.macs as usize / self.node.output.ty.count()
            }
            Op::Attention(attention) => attention.depth,
            _ => 0,
        }
    }

    fn tiles(&self, _: Schedule) -> Option<&'static Tiles> {
        self.op.multiplies_integers().then_some(&self.node.isa.pairs.tiles)
    }

    fn steps(&self, threads: usize, _: Schedule, tiling: Tiling) -> Vec<Step> {
        let mut label = self.label.clone();
        if self.depth() > 0 {
            label.kernel += &format!(" {}", tiling.name());
        }
        vec![Step {
            label,
            tasks: ops::tasks(&self.op, &PlacedNode { threads, tiling, ..self.node.clone() }),
            spill: 0,
        }]
    }
}

/// The last step: outputs that are also an input, a constant or another output are copied to their ports.
pub struct Copies(pub Vec<[Matrix; 2]>);

impl Group for Copies {
    fn steps(&self, _: usize, _: Schedule, _: Tiling) -> Vec<Step> {
        let bytes = self.0.iter().map(|[from, _]| 2 * from.bytes() as u64).sum();
        let label = LayerTime {
            nodes: Vec::new(),
            kernel: "copy".to_owned(),
            time: Duration::ZERO,
            bytes,
            ..LayerTime::default()
        };
        vec![Step { label, tasks: vec![ops::copy(&self.0)], spill: 0 }]
    }
}
