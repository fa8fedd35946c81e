//! A chain of NHWC layers, and the ways to cut it into steps.

use std::ops::Range;

use icbench_graph::{DType, Graph, Node, Op};

use super::grouping::{chain_geometry, is_channelwise_layer};
use super::placement::Placement;
use super::strips::{Pipeline, Stage, main_tiles};
use super::{Algorithm, Fusion, Group, Schedule, Split, partition};
use crate::isa::{Isa, Tiles};
use crate::layers::{self, BF16_SIZE, Tiling, Widen, Winograd, with_wider_groups};
use crate::memory::{Bump, Matrix, Region};
use crate::program::Step;

/// The fewest multiply-adds that are shared between threads without timing it.
const WORTH_SHARING: u64 = 100_000;

/// From here on one thread could win only while the others' cores are busy, which would then be stored for good.
const ALWAYS_SHARED: u64 = 4_000_000;

pub struct Chain {
    stages: Vec<Stage>,
    /// Can take the first stage's place. No later stage is a dense layer with a window.
    winograd: Option<Stage>,
    input: Matrix,
    output: Matrix,
}

impl Chain {
    pub fn new(isa: &'static Isa, graph: &Graph, nodes: &[&Node], placement: &mut Placement) -> Self {
        let geometry = |node| chain_geometry(graph, node).expect("the nodes of a chain are layers");
        let input = nodes[0].inputs[0];
        let mut stages = Vec::new();
        // A channelwise layer reads floats, even if it is quantized.
        if graph.ty(input).dtype() != DType::F32 && is_channelwise_layer(graph, nodes[0]) {
            let layer = Box::new(Widen::new(isa, geometry(nodes[0]).input, &graph.ty(input).element));
            stages.push(Stage { layer, residual: None, node: None, macs: 0 });
        }
        let output = placement.of(nodes[nodes.len() - 1].output);
        let mut winograd = None;
        for (index, &node) in nodes.iter().enumerate() {
            let out_size = nodes.get(index + 1).map_or(output.size(), |next| input_size(isa, graph, next));
            let layer = layers::build(isa, graph, node, geometry(node), out_size, &mut placement.constants);
            let residual = node.inputs.get(1).map(|&id| placement.of(id));
            let macs = graph.node_macs(node);
            let stage = |macs, layer| Stage { layer, residual, node: Some(node.name.clone()), macs };
            if let Op::Conv(conv) = &node.op
                && index == 0
                && !layer.traits().channelwise
            {
                let layer = Winograd::new(isa, &with_wider_groups(isa, conv), geometry(node), &mut placement.constants);
                winograd = layer.map(|layer| stage(layer.macs(macs), Box::new(layer)));
            }
            stages.push(stage(macs, layer));
        }
        Self { stages, winograd, input: placement.of(input), output }
    }

    fn stages_of(&self, algorithm: Algorithm) -> Vec<&Stage> {
        let first = self.winograd.as_ref().filter(|_| algorithm == Algorithm::Winograd);
        [first.unwrap_or(&self.stages[0])].into_iter().chain(&self.stages[1..]).collect()
    }

    /// A chain of one layer.
    pub fn of_stage(stage: Stage, input: Matrix, output: Matrix) -> Self {
        Self { stages: vec![stage], winograd: None, input, output }
    }

    /// The runs of stages that become steps.
    fn segments(&self, fusion: Fusion) -> Vec<Range<usize>> {
        let channelwise = |stage: usize| self.stages[stage].traits().channelwise;
        let joins = |mut segment: Range<usize>, next: usize| match fusion {
            Fusion::Chain => true,
            Fusion::Block => channelwise(next - 1) || !segment.any(channelwise),
            Fusion::Channel => channelwise(next),
            Fusion::None => self.stages[next - 1].node.is_none(),
        };
        let mut segments: Vec<Range<usize>> = Vec::new();
        for next in 0..self.stages.len() {
            match segments.last_mut() {
                Some(last) if joins(last.clone(), next) => last.end += 1,
                _ => segments.push(next..next + 1),
            }
        }
        segments
    }

    /// A schedule for each fusion that cuts the chain in a way of its own, the default first.
    fn fusions(&self, threads: usize) -> Vec<Schedule> {
        let weight_bytes: usize = self.stages.iter().map(|stage| stage.traits().weight_bytes).sum();
        // Threads that share rows all read every weight.
        let weights_dominate = weight_bytes > 4 * self.input.bytes();
        // Such as one row of tokens, or a global pool. Dense pointwise layers alone are cut at any pixel.
        let out = self.stages[self.stages.len() - 1].traits().geometry.output;
        let few_rows = out.n * out.h < threads && self.stages.iter().any(|stage| stage.traits().channelwise);
        let by_channel = threads > 1 && (weights_dominate || few_rows);
        let likely = if by_channel { [Fusion::Channel, Fusion::Chain] } else { [Fusion::Chain, Fusion::Channel] };
        let algorithm = if self.winograd.is_some() { Algorithm::Winograd } else { Algorithm::Direct };
        let mut distinct: Vec<Schedule> = Vec::new();
        for fusion in likely.into_iter().chain([Fusion::Block, Fusion::None]) {
            if distinct.iter().all(|other| self.segments(other.fusion) != self.segments(fusion)) {
                distinct.push(Schedule { algorithm, fusion, ..Schedule::default() });
            }
        }
        distinct
    }
}

/// The bytes of an element that a layer reads without converting it.
fn input_size(isa: &Isa, graph: &Graph, node: &Node) -> usize {
    match graph.ty(node.inputs[0]).dtype() {
        _ if is_channelwise_layer(graph, node) => size_of::<f32>(),
        DType::F32 if isa.bf16.is_some() => BF16_SIZE,
        dtype => dtype.size(),
    }
}

impl Group for Chain {
    fn tuning_key(&self) -> String {
        let describe = |stage: &Stage| format!("{} {}", stage.traits().kind, stage.traits().geometry.describe());
        format!("nhwc {}", self.stages.iter().map(describe).collect::<Vec<_>>().join(" + "))
    }

    /// The likelier winners come first, since a quick search tries only those.
    fn schedules(&self, threads: usize) -> Vec<Schedule> {
        let fusions = self.fusions(threads);
        let usual = fusions[0];
        let mut all = fusions.clone();
        if usual.algorithm == Algorithm::Winograd {
            all.insert(1, Schedule { algorithm: Algorithm::Direct, ..usual });
        }
        if threads > 1 {
            let solo = Schedule { split: Split::Solo, ..usual };
            match self.stages.iter().map(|stage| stage.macs).sum() {
                0..WORTH_SHARING => all.insert(0, solo),
                WORTH_SHARING..ALWAYS_SHARED => all.insert(1, solo),
                ALWAYS_SHARED.. => {}
            }
            all.extend(fusions.iter().map(|&fused| Schedule { split: Split::Fixed, ..fused }));
        }
        // A large network is offered few candidates, and for a lone layer the split matters more than the strip.
        let splits = |&fused| [Split::Rows, Split::Channels].map(|split| Schedule { split, ..fused });
        if threads > 1 && fusions.len() == 1 {
            all.extend(splits(&usual));
        }
        all.extend([-1, 1, -2, 3].map(|scale| Schedule { scale, ..usual }));
        if threads > 1 && fusions.len() > 1 {
            all.extend(fusions.iter().rev().flat_map(splits));
        }
        all.extend(fusions[1..].iter().flat_map(|&fused| [-1, 1].map(|scale| Schedule { scale, ..fused })));
        all.extend([2, -3].map(|scale| Schedule { scale, ..usual }));
        all
    }

    fn depth(&self) -> usize {
        let dense = self.stages.iter().map(Stage::traits).filter(|layer| !layer.channelwise);
        dense.map(|layer| layer.weight_bytes / size_of::<f32>() / layer.geometry.output.c).max().unwrap_or(0)
    }

    fn tiles(&self, schedule: Schedule) -> Option<&'static Tiles> {
        main_tiles(&self.stages_of(schedule.algorithm))
    }

    fn steps(&self, threads: usize, schedule: Schedule, tiling: Tiling) -> Vec<Step> {
        let mut spill = Bump::new(Region::Spill);
        let mut input = self.input;
        let stages = self.stages_of(schedule.algorithm);
        let step = |segment: Range<usize>| {
            let last = stages[segment.end - 1].traits();
            let dims = last.geometry.output;
            let count = dims.n * dims.h * dims.w * dims.c;
            let ends_chain = segment.end == self.stages.len();
            let output = if ends_chain { self.output } else { spill.take(1, count, last.out_size) };
            let pipeline = Pipeline { stages: &stages[segment], input, output, tiling };
            input = output;
            Step { spill: spill.peak(), ..partition::step(&pipeline, schedule.threads(threads), schedule) }
        };
        self.segments(schedule.fusion).into_iter().map(step).collect()
    }
}
