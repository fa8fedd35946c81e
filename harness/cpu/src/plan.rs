//! From a graph to steps: which nodes run together, where their tensors live, and how they are scheduled.

mod chain;
mod dynamic;
mod grouping;
mod lowering;
mod operator;
mod partition;
mod placement;
mod planar;
mod storage;
mod strips;
mod tune;

use std::sync::Arc;
use std::time::Duration;

use icbench_engine::{EngineError, LayerTime, Operand};
use icbench_graph::{DType, Graph, Layout, Node, Op};

use self::operator::{Copies, Operator};
use self::placement::Placement;
use crate::isa::{Isa, Tiles};
use crate::layers::{Geometry, Tiling};
use crate::memory::Regions;
use crate::program::Step;

/// Nodes that are scheduled as one, in any of several ways.
trait Group {
    /// Its kernels and shapes, if it has a choice.
    fn tuning_key(&self) -> String {
        String::new()
    }

    /// The ways to schedule it, the default first.
    fn schedules(&self, _threads: usize) -> Vec<Schedule> {
        vec![Schedule::default()]
    }

    /// The longest sum of its matrix products, in words; 0 if it has none.
    fn depth(&self) -> usize {
        0
    }

    /// The tiles that do most of its products, if they are not the plan's float ones.
    fn tiles(&self, _schedule: Schedule) -> Option<&'static Tiles> {
        None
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

/// How a dense convolution is computed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Algorithm {
    #[default]
    Direct,
    Winograd,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Schedule {
    algorithm: Algorithm,
    fusion: Fusion,
    split: Split,
    /// Doubles the usual strip or block this many times, or halves it.
    scale: i32,
}

impl Schedule {
    fn scaled(self, usual: usize) -> usize {
        if self.scale < 0 { usual.div_ceil(1 << -self.scale) } else { usual << self.scale }
    }

    fn threads(self, available: usize) -> usize {
        if self.split == Split::Solo { 1 } else { available }
    }

    /// Tuning files hold this, so the variants of [`Algorithm`], [`Fusion`] and [`Split`] keep their names.
    fn name(self) -> String {
        let Self { algorithm, fusion, split, scale } = self;
        format!("{algorithm:?} fuse-{fusion:?} split-{split:?} strip{scale:+}").to_lowercase()
    }
}

/// A graph with its weights packed and its tensors placed. The number of threads is still open.
pub struct Plan {
    isa: &'static Isa,
    groups: Vec<Box<dyn Group>>,
    macs: u64,
    pub regions: Arc<Regions>,
}

impl Plan {
    pub fn new(isa: &'static Isa, graph: &Graph) -> Result<Self, EngineError> {
        let graph = &lowering::lower(graph)?;
        let fusion_groups = grouping::fusion_groups(graph);
        let mut placement = Placement::new(isa, graph, &fusion_groups);
        let mut groups: Vec<Box<dyn Group>> = Vec::new();
        for nodes in &fusion_groups {
            let first = nodes[0];
            if let Some(group) = dynamic::group(isa, graph, first, &mut placement) {
                groups.push(group);
                continue;
            }
            groups.push(match Geometry::of(graph, first) {
                _ if grouping::chain_geometry(graph, first).is_some() => {
                    Box::new(chain::Chain::new(isa, graph, nodes, &mut placement))
                }
                Some((geometry, Layout::Nchw)) if graph.ty(first.output).dtype() == DType::F32 => {
                    Box::new(planar::Planar::new(isa, graph, first, geometry, &mut placement))
                }
                _ => Box::new(Operator::new(isa, graph, nodes, &placement)),
            });
        }
        if !placement.copies.is_empty() {
            groups.push(Box::new(Copies(placement.copies.clone())));
        }
        Ok(Self { isa, groups, macs: graph.macs(), regions: Arc::new(placement.finish(graph)?) })
    }
}

/// What a profile says of a node that runs as `kernel`.
fn label(isa: &Isa, graph: &Graph, node: &Node, kernel: String) -> LayerTime {
    let tensors: usize = node.inputs.iter().chain([&node.output]).map(|&id| graph.ty(id).bytes()).sum();
    let weights = if let Op::Conv(conv) = &node.op { conv.weights.bytes().len() } else { 0 };
    let bytes = (tensors + weights) as u64;
    let operand = match &node.op {
        Op::MatMul | Op::Attention(_) => isa.float_tiles().operand,
        op if op.multiplies_integers() => Operand::Int8,
        _ => Operand::F32,
    };
    LayerTime {
        nodes: vec![node.name.clone()],
        kernel,
        time: Duration::ZERO,
        macs: graph.node_macs(node),
        operand,
        bytes,
    }
}
