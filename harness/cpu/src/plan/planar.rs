//! The ways to schedule an NCHW layer.

use icbench_engine::LayerTime;
use icbench_graph::{Graph, Node, Op};

use super::placement::Placement;
use super::{Group, Schedule, Split, label};
use crate::isa::Isa;
use crate::layers::planar::{PlanarDense, PlanarSweep};
use crate::layers::{Geometry, Tiling, is_channelwise};
use crate::memory::Matrix;
use crate::program::Step;

/// A dense layer usually packs as many bytes of input at once as it has of weights, within these bounds.
const MIN_BLOCK_BYTES: usize = 64 << 10;
const MAX_BLOCK_BYTES: usize = 512 << 10;

enum Kind {
    Dense(PlanarDense),
    Sweep(PlanarSweep),
}

pub struct Planar {
    kind: Kind,
    geometry: Geometry,
    input: Matrix,
    output: Matrix,
    residual: Option<Matrix>,
    label: LayerTime,
}

impl Planar {
    pub fn new(isa: &'static Isa, graph: &Graph, node: &Node, geometry: Geometry, placement: &mut Placement) -> Self {
        let constants = &mut placement.constants;
        let (kind, name) = match &node.op {
            Op::Conv(conv) if is_channelwise(graph, node, &geometry) => {
                (Kind::Sweep(PlanarSweep::depthwise(isa, conv, geometry, constants)), "depthwise")
            }
            Op::Conv(conv) => {
                let name = if geometry.is_pointwise() { "pointwise" } else { "conv" };
                (Kind::Dense(PlanarDense::new(isa, conv, geometry, constants)), name)
            }
            Op::Pool(pool) => (Kind::Sweep(PlanarSweep::pool(isa, pool, geometry, constants)), "pool"),
            other => unreachable!("{} is no layer", other.name()),
        };
        let mut label = label(isa, graph, node, format!("nchw {name}"));
        if matches!(kind, Kind::Dense(_)) {
            label.operand = isa.float_tiles().operand;
        }
        Self {
            kind,
            geometry,
            input: placement.of(node.inputs[0]),
            output: placement.of(node.output),
            residual: node.inputs.get(1).map(|&id| placement.of(id)),
            label,
        }
    }
}

impl Group for Planar {
    fn tuning_key(&self) -> String {
        format!("{} {}", self.label.kernel, self.geometry.describe())
    }

    fn schedules(&self, threads: usize) -> Vec<Schedule> {
        let usual = Schedule::default();
        let dense = matches!(self.kind, Kind::Dense(_));
        let mut all = vec![usual];
        if threads > 1 {
            let splits: &[_] = if dense { &[Split::Rows, Split::Channels, Split::Solo] } else { &[Split::Solo] };
            all.extend(splits.iter().map(|&split| Schedule { split, ..usual }));
        }
        if dense {
            all.extend([-2, 2, -1, 1].map(|scale| Schedule { scale, ..usual }));
        }
        all
    }

    fn depth(&self) -> usize {
        if matches!(self.kind, Kind::Dense(_)) { self.label.macs as usize / self.output.count() } else { 0 }
    }

    fn steps(&self, threads: usize, schedule: Schedule, tiling: Tiling) -> Vec<Step> {
        let threads = schedule.threads(threads);
        let out = self.geometry.output;
        let mut label = self.label.clone();
        let tasks = match &self.kind {
            Kind::Sweep(layer) => layer.tasks([self.input, self.output], self.residual, threads),
            Kind::Dense(layer) => {
                let by_channel = match schedule.split {
                    Split::Auto => out.c > out.h * out.w,
                    split => split == Split::Channels,
                };
                let weight_bytes = self.depth() * out.c * size_of::<f32>();
                let block = schedule.scaled(weight_bytes.clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES));
                label.kernel += &format!(" block{}k {}", block >> 10, tiling.name());
                layer.tasks([self.input, self.output], self.residual, (threads, by_channel), block, tiling)
            }
        };
        vec![Step { label, tasks, spill: 0 }]
    }
}
