//! A chain of NHWC layers, and the ways to cut it into steps and share those between threads.

use std::ops::Range;

use icbench_engine::LayerTime;
use icbench_graph::{DType, Dims, Graph, Node};

use super::grouping::chains;
use super::placement::Placement;
use super::strips::{Band, Stage};
use super::{Fusion, Group, Schedule, Split, label};
use crate::isa::Isa;
use crate::layers::{self, Geometry, Layer, Tiling, Traits, Widen, is_channelwise};
use crate::memory::{Bump, Constants, Matrix, Region};
use crate::program::{Step, Task, divide};

/// The fewest pixels in a usual strip: enough tiles to pay for the calls.
const STRIP_PIXELS: usize = 96;

/// The channels in a usual block of a step that is fused by channel.
const BLOCK_CHANNELS: usize = 64;

/// The fewest multiply-adds that are shared between threads without timing it.
const WORTH_SHARING: u64 = 100_000;

/// From here on one thread could win only while the others' cores are busy, which would then be stored for good.
const ALWAYS_SHARED: u64 = 4_000_000;

/// The fewest multiply-adds for which each thread's share ends in a tail that a quicker thread may take.
const WORTH_A_TAIL: u64 = 1_000_000;

/// Cuts a thread's share. The tail evens out a core that is 1.5 times slower, as one with a busy sibling is.
fn head_and_tail(share: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let cut = share.end - (share.len() * 22 + 50) / 100;
    [share.start..cut, cut..share.end].into_iter()
}

struct Link {
    layer: Box<dyn Layer>,
    residual: Option<Matrix>,
    label: LayerTime,
}

pub struct Chain {
    links: Vec<Link>,
    input: Matrix,
    output: Matrix,
}

impl Chain {
    pub fn new(
        isa: &'static Isa,
        graph: &Graph,
        nodes: &[&Node],
        placement: &Placement,
        constants: &mut Constants,
    ) -> Self {
        let geometry = |node| chains(graph, node).expect("the nodes of a chain are layers");
        let reads_floats = |node| is_channelwise(graph, node, &geometry(node));
        let (input, mut links) = (nodes[0].inputs[0], Vec::new());
        if graph.ty(input).dtype() != DType::F32 && reads_floats(nodes[0]) {
            let layer = Box::new(Widen::new(isa, geometry(nodes[0]).input, &graph.ty(input).element));
            links.push(Link { layer, residual: None, label: label(graph, &[]) });
        }
        for (index, &node) in nodes.iter().enumerate() {
            let to_floats = nodes.get(index + 1).is_some_and(|&next| reads_floats(next));
            links.push(Link {
                layer: layers::build(isa, graph, node, geometry(node), to_floats, constants),
                residual: node.inputs.get(1).map(|&id| placement.of(id)),
                label: label(graph, &[node]),
            });
        }
        Self { links, input: placement.of(input), output: placement.of(nodes[nodes.len() - 1].output) }
    }

    fn traits(&self) -> impl Iterator<Item = &Traits> {
        self.links.iter().map(|link| link.layer.traits())
    }

    /// The runs of links that become steps.
    fn segments(&self, fusion: Fusion) -> Vec<Range<usize>> {
        let mut segments: Vec<Range<usize>> = Vec::new();
        for (index, next) in self.traits().enumerate() {
            let joins = |open: &Range<usize>| {
                let (last, earlier) = (self.links[index - 1].layer.traits(), &self.links[open.clone()]);
                match fusion {
                    Fusion::Chain => true,
                    Fusion::Block => last.channelwise || !earlier.iter().any(|link| link.layer.traits().channelwise),
                    Fusion::Channel => next.channelwise,
                    Fusion::None => earlier[earlier.len() - 1].label.nodes.is_empty(),
                }
            };
            match segments.last_mut() {
                Some(open) if joins(open) => open.end += 1,
                _ => segments.push(index..index + 1),
            }
        }
        segments
    }
}

impl Group for Chain {
    fn describe(&self) -> String {
        let layers: Vec<_> =
            self.traits().map(|layer| format!("{} {}", layer.kind, layer.geometry.describe())).collect();
        format!("nhwc {}", layers.join(" + "))
    }

    fn schedules(&self, threads: usize) -> Vec<Schedule> {
        let weights: usize = self.traits().map(|layer| layer.weight_bytes).sum();
        let macs: u64 = self.links.iter().map(|link| link.label.macs).sum();
        let mut fusions = vec![Fusion::Chain, Fusion::Channel, Fusion::Block, Fusion::None];
        // Threads that share rows all read every weight.
        if threads > 1 && weights > 4 * self.input.bytes() {
            fusions.swap(0, 1);
        }
        let (mut all, mut seen) = (Vec::new(), Vec::new());
        for fusion in fusions {
            let segments = self.segments(fusion);
            if !seen.contains(&segments) {
                all.push(Schedule { fusion, ..Schedule::default() });
                seen.push(segments);
            }
        }
        let (usual, fusions) = (all[0], all.clone());
        if threads > 1 {
            if macs < ALWAYS_SHARED {
                all.insert(usize::from(macs >= WORTH_SHARING), Schedule { split: Split::Solo, ..usual });
            }
            all.extend(fusions.iter().map(|&fused| Schedule { split: Split::Fixed, ..fused }));
        }
        all.extend([-1, 1, -2, 3].map(|scale| Schedule { scale, ..usual }));
        let splits = if threads > 1 { &[Split::Rows, Split::Channels][..] } else { &[] };
        all.extend(
            fusions.iter().rev().flat_map(|&fused| splits.iter().map(move |&split| Schedule { split, ..fused })),
        );
        all.extend(fusions[1..].iter().flat_map(|&fused| [-1, 1].map(|scale| Schedule { scale, ..fused })));
        all.extend([2, -3].map(|scale| Schedule { scale, ..usual }));
        all
    }

    fn depth(&self) -> usize {
        let dense = self.traits().filter(|layer| !layer.channelwise);
        dense.map(|layer| layer.weight_bytes / 4 / layer.geometry.output.c).max().unwrap_or(0)
    }

    fn steps(&self, threads: usize, schedule: Schedule, tiling: Tiling) -> Vec<Step> {
        let (mut spill, mut input) = (Bump::new(Region::Spill), self.input);
        let step = |range: Range<usize>| {
            let links = &self.links[range.clone()];
            let Traits { geometry: Geometry { output: dims, .. }, out_size, .. } =
                *links[links.len() - 1].layer.traits();
            let count = dims.n * dims.h * dims.w * dims.c;
            let output = if range.end == self.links.len() { self.output } else { spill.take(1, count, out_size) };
            let segment = Segment { links, input: std::mem::replace(&mut input, output), output, schedule, tiling };
            let (tasks, kernel) = segment.tasks(threads);
            Step { label: LayerTime { kernel, ..segment.label() }, tasks, spill: spill.peak() }
        };
        self.segments(schedule.fusion).into_iter().map(step).collect()
    }
}

/// Links that run as one step.
struct Segment<'a> {
    links: &'a [Link],
    input: Matrix,
    output: Matrix,
    schedule: Schedule,
    tiling: Tiling,
}

impl Segment<'_> {
    fn label(&self) -> LayerTime {
        let weights = self.links.iter().map(|link| link.layer.traits().weight_bytes);
        let tensors = self.links.iter().filter_map(|link| link.residual).chain([self.input, self.output]);
        LayerTime {
            nodes: self.links.iter().flat_map(|link| link.label.nodes.clone()).collect(),
            macs: self.links.iter().map(|link| link.label.macs).sum(),
            bytes: weights.chain(tensors.map(Matrix::bytes)).sum::<usize>() as u64,
            ..self.links[0].label.clone()
        }
    }

    /// Each link's geometry. Pointwise dense layers alone see the whole batch as one column, to be cut anywhere.
    fn geometries(&self) -> Vec<Geometry> {
        let traits = || self.links.iter().map(|link| link.layer.traits());
        let flat = traits().all(|layer| !layer.channelwise && layer.geometry.is_pointwise());
        let seen = |dims: Dims| if flat { Dims { n: 1, h: dims.n * dims.h * dims.w, w: 1, c: dims.c } } else { dims };
        let geometries = traits().map(|layer| layer.geometry);
        geometries.map(|layer| Geometry { input: seen(layer.input), output: seen(layer.output), ..layer }).collect()
    }

    /// The tasks, and a name for how they work.
    fn tasks(&self, threads: usize) -> (Vec<Task>, String) {
        let (traits, geometries): (Vec<_>, _) =
            (self.links.iter().map(|link| link.layer.traits()).collect(), self.geometries());
        let out = geometries[geometries.len() - 1].output;
        let threads = if self.schedule.split == Split::Solo { 1 } else { threads };

        // Channels can be cut if one step suits every layer, and no later layer needs them all.
        let step = traits.iter().map(|layer| layer.channel_step).max().unwrap_or(1);
        let separable = traits[1..].iter().all(|layer| layer.channelwise)
            && traits.iter().all(|layer| step.is_multiple_of(layer.channel_step));
        let (step, weights) = (if separable { step } else { out.c }, traits.iter().map(|layer| layer.weight_bytes));
        let by_channel = match self.schedule.split {
            Split::Auto | Split::Fixed => weights.sum::<usize>() > self.input.bytes() || out.n * out.h < 2 * threads,
            split => split == Split::Channels,
        };
        let units = out.c.div_ceil(step);
        let channel_parts = if by_channel { threads.min(units) } else { 1 };
        let row_parts = threads / channel_parts;

        let blocked = self.schedule.fusion == Fusion::Channel && !traits[0].channelwise && traits.len() > 1;
        let block = if blocked { BLOCK_CHANNELS.div_ceil(step) } else { units };
        // A strip has as many pixels as a dense layer has channels, so that weights cost no more to fetch than input.
        let widest = traits.iter().filter(|layer| !layer.channelwise).map(|layer| layer.geometry.output.c).max();
        let strip = self.schedule.scaled(widest.unwrap_or(0).max(STRIP_PIXELS).div_ceil(out.w));

        let task = |rows: Range<usize>, units: Range<usize>| {
            let mut task = Task::default();
            if !rows.is_empty() && !units.is_empty() {
                for units in divide(units.clone(), units.len().div_ceil(block)) {
                    let channels = units.start * step..out.c.min(units.end * step);
                    self.emit(&geometries, rows.clone(), channels, strip, &mut task);
                }
            }
            task
        };
        let macs: u64 = self.links.iter().map(|link| link.label.macs).sum();
        let has_tails = threads > 1 && self.schedule.split != Split::Fixed && macs >= WORTH_A_TAIL;
        let mut tasks = Vec::new();
        for rows in divide(0..out.n * out.h, row_parts) {
            for units in divide(0..units, channel_parts) {
                match (has_tails, channel_parts > 1) {
                    (false, _) => tasks.push(task(rows.clone(), units)),
                    (true, true) => tasks.extend(head_and_tail(units).map(|units| task(rows.clone(), units))),
                    (true, false) => tasks.extend(head_and_tail(rows.clone()).map(|rows| task(rows, units.clone()))),
                }
            }
        }
        let kinds: Vec<_> = traits.iter().map(|layer| layer.kind).collect();
        let tile = if widest.is_some() { format!(" {}", self.tiling) } else { String::new() };
        let shares =
            format!("{}x{channel_parts}{}", row_parts.min(out.n * out.h), if has_tails { "+tails" } else { "" });
        (tasks, format!("nhwc {} strip{}{tile} split{shares}", kinds.join("+"), strip.min(out.h)))
    }

    /// Adds the calls for some `rows`, counted through all images.
    fn emit(&self, geometries: &[Geometry], rows: Range<usize>, channels: Range<usize>, strip: usize, task: &mut Task) {
        let (from, to) = (geometries[0].input, geometries[geometries.len() - 1].output);
        for image in rows.start / to.h..rows.end.div_ceil(to.h) {
            let pixels = |matrix: Matrix, dims: Dims| {
                matrix.in_rows_of(dims.c).rows(image * dims.h * dims.w..(image + 1) * dims.h * dims.w)
            };
            let stages = self.links.iter().zip(geometries).map(|(link, &geometry)| Stage {
                layer: &*link.layer,
                geometry,
                residual: link.residual.map(|residual| pixels(residual, geometry.output)),
            });
            let own = rows.start.saturating_sub(image * to.h)..to.h.min(rows.end - image * to.h);
            let band = Band {
                stages: &stages.collect::<Vec<_>>(),
                input: pixels(self.input, from),
                output: pixels(self.output, to),
                strips: divide(own.clone(), own.len().div_ceil(strip)).collect(),
                channels: channels.clone(),
                tiling: self.tiling,
            };
            band.emit(task);
        }
    }
}
