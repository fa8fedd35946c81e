//! From a graph to steps: which nodes run together, where their tensors live, and how they are scheduled.

mod chain;
mod grouping;
mod placement;
mod planar;
mod strips;
mod tune;

use std::time::Duration;

use icbench_engine::{EngineError, LayerTime};
use icbench_graph::{DType, Graph, Layout, Node, Op};

use self::placement::Placement;
use crate::isa::Isa;
use crate::layers::{Geometry, Tiling};
use crate::memory::{Buffer, Constants};
use crate::ops::{self, Operand, PlacedNode};
use crate::program::{Step, Task};

/// Nodes that are scheduled as one, in any of several ways.
trait Group {
    /// Its kernels and shapes: the key of its tuning.
    fn describe(&self) -> String;

    /// The ways to schedule it, the default first.
    fn schedules(&self, _threads: usize) -> Vec<Schedule> {
        vec![Schedule::default()]
    }

    /// The longest sum of its matrix products, in words; 0 if it has none.
    fn depth(&self) -> usize {
        0
    }

    fn steps(&self, threads: usize, schedule: Schedule, tiling: Tiling) -> Vec<Step>;
}

/// Which layers of a chain run depth first together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Fusion {
    /// All of them, in strips of rows.
    #[default]
    Chain,
    /// Each run that ends in the dense layer after a channelwise one, in strips of rows.
    Block,
    /// Each layer with the channelwise ones after it, in blocks of channels.
    Channel,
    None,
}

/// How threads share a step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Split {
    /// By channel where the weights outweigh the input, else by row.
    #[default]
    Auto,
    Rows,
    Channels,
    /// As `Auto`, but with no tails for a quicker thread to take.
    Fixed,
    /// Not at all.
    Solo,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Schedule {
    fusion: Fusion,
    split: Split,
    /// Doubles the usual strip or block this many times, or halves it.
    scale: i32,
}

impl Schedule {
    fn scaled(self, usual: usize) -> usize {
        if self.scale < 0 { usual.div_ceil(1 << -self.scale) } else { usual << self.scale }
    }

    fn name(self) -> String {
        format!("fuse-{:?} split-{:?} strip{:+}", self.fusion, self.split, self.scale).to_lowercase()
    }
}

/// A graph with its weights packed and its tensors placed. The number of threads is still open.
pub struct Plan {
    isa: &'static Isa,
    groups: Vec<Box<dyn Group>>,
    macs: u64,
    pub constants: Buffer,
    pub arena: usize,
    /// The bytes of each input, output and probe.
    pub ports: Vec<usize>,
}

impl Plan {
    pub fn new(isa: &'static Isa, graph: &Graph) -> Result<Self, EngineError> {
        let graph = &grouping::with_integer_convolutions_in_nhwc(graph)?;
        let (sets, mut constants) = (grouping::sets(graph), Constants::default());
        let placement = Placement::new(graph, &sets, &mut constants);
        let mut groups: Vec<Box<dyn Group>> = Vec::new();
        for nodes in &sets {
            let float = graph.ty(nodes[0].output).dtype() == DType::F32;
            groups.push(match Geometry::of(graph, nodes[0]) {
                _ if grouping::chains(graph, nodes[0]).is_some() => {
                    Box::new(chain::Chain::new(isa, graph, nodes, &placement, &mut constants))
                }
                Some((geometry, Layout::Nchw)) if float => {
                    Box::new(planar::Planar::new(isa, graph, nodes[0], geometry, &placement, &mut constants))
                }
                _ => Box::new(Single::new(isa, graph, nodes[0], &placement)),
            });
        }
        let (arena, ports) = (placement.arena, placement.ports.clone());
        if !placement.copies.is_empty() {
            groups.push(Box::new(placement));
        }
        Ok(Self { isa, groups, macs: graph.macs(), constants: constants.finish()?, arena, ports })
    }
}

/// What a profile says of `nodes`, which run as one kernel.
fn label(graph: &Graph, nodes: &[&Node]) -> LayerTime {
    let inner = |id| nodes.iter().any(|node| node.output == id);
    let inputs = nodes.iter().flat_map(|node| &node.inputs).copied().filter(|&id| !inner(id));
    let tensors = inputs.chain(nodes.last().map(|node| node.output)).map(|id| graph.ty(id).bytes());
    let weights = nodes.iter().map(|node| if let Op::Conv(conv) = &node.op { conv.weights.bytes().len() } else { 0 });
    LayerTime {
        nodes: nodes.iter().map(|node| node.name.clone()).collect(),
        kernel: String::new(),
        time: Duration::ZERO,
        macs: nodes.iter().map(|node| graph.node_macs(node)).sum(),
        bytes: tensors.chain(weights).sum::<usize>() as u64,
    }
}

/// A node with one way to run.
struct Single {
    op: Op,
    site: PlacedNode,
    label: LayerTime,
}

impl Single {
    fn new(isa: &'static Isa, graph: &Graph, node: &Node, placement: &Placement) -> Self {
        let operand = |id| Operand { ty: graph.ty(id).clone(), data: placement.of(id) };
        let inputs = node.inputs.iter().copied().map(operand).collect();
        let site = PlacedNode { isa, inputs, output: operand(node.output), threads: 1 };
        let label = LayerTime { kernel: node.op.name().to_lowercase(), ..label(graph, &[node]) };
        Self { op: node.op.clone(), site, label }
    }
}

impl Group for Single {
    fn describe(&self) -> String {
        self.label.kernel.clone()
    }

    fn steps(&self, threads: usize, _: Schedule, _: Tiling) -> Vec<Step> {
        let tasks = ops::tasks(&self.op, &PlacedNode { threads, ..self.site.clone() });
        vec![Step { label: self.label.clone(), tasks, spill: 0 }]
    }
}

/// The last step: outputs that are also an input, a constant or another output are copied to their ports.
impl Group for Placement {
    fn describe(&self) -> String {
        "copy".to_owned()
    }

    fn steps(&self, _: usize, _: Schedule, _: Tiling) -> Vec<Step> {
        let mut task = Task::default();
        self.copies.iter().for_each(|&[from, to]| ops::copy(from, to, &mut task));
        let bytes = self.copies.iter().map(|[from, _]| 2 * from.bytes() as u64).sum();
        let label = LayerTime { nodes: Vec::new(), kernel: self.describe(), time: Duration::ZERO, macs: 0, bytes };
        vec![Step { label, tasks: vec![task], spill: 0 }]
    }
}
