//! The ways to schedule an NCHW layer.

use icbench_engine::LayerTime;
use icbench_graph::{Graph, Node, Op};

use super::placement::Placement;
use super::{Group, Schedule, Split, label};
use crate::isa::Isa;
use crate::layers::planar::{PlanarDense, PlanarSweep};
use crate::layers::{Geometry, Tiling, is_channelwise};
use crate::memory::{Constants, Matrix};
use crate::program::Step;

/// A dense layer usually packs as many bytes of input at once as it has of weights, within these bounds.
const BLOCK_BYTES: [usize; 2] = [64 << 10, 512 << 10];

enum Kind {
    Dense(PlanarDense),
    Sweep(PlanarSweep),
}

pub struct Planar {
    kind: Kind,
    geometry: Geometry,
    ends: [Matrix; 2],
    residual: Option<Matrix>,
    label: LayerTime,
}

impl Planar {
    pub fn new(
        isa: &'static Isa,
        graph: &Graph,
        node: &Node,
        geometry: Geometry,
        placement: &Placement,
        constants: &mut Constants,
    ) -> Self {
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
        Self {
            kind,
            geometry,
            ends: [node.inputs[0], node.output].map(|id| placement.of(id)),
            residual: node.inputs.get(1).map(|&id| placement.of(id)),
            label: LayerTime { kernel: format!("nchw {name}"), ..label(graph, &[node]) },
        }
    }
}

impl Group for Planar {
    fn describe(&self) -> String {
        format!("{} {}", self.label.kernel, self.geometry.describe())
    }

    fn schedules(&self, threads: usize) -> Vec<Schedule> {
        let (splits, scales): (&[_], &[_]) = match self.kind {
            Kind::Dense(_) => (&[Split::Rows, Split::Channels, Split::Solo], &[-2, 2, -1, 1]),
            Kind::Sweep(_) => (&[Split::Solo], &[]),
        };
        let usual = Schedule::default();
        let splits = splits.iter().filter(|_| threads > 1).map(|&split| Schedule { split, ..usual });
        [usual].into_iter().chain(splits).chain(scales.iter().map(|&scale| Schedule { scale, ..usual })).collect()
    }

    fn depth(&self) -> usize {
        if matches!(self.kind, Kind::Dense(_)) { self.label.macs as usize / self.ends[1].count() } else { 0 }
    }

    fn steps(&self, threads: usize, schedule: Schedule, tiling: Tiling) -> Vec<Step> {
        let (threads, out) = (if schedule.split == Split::Solo { 1 } else { threads }, self.geometry.output);
        let mut label = self.label.clone();
        let tasks = match &self.kind {
            Kind::Sweep(layer) => layer.tasks(self.ends, self.residual, threads),
            Kind::Dense(layer) => {
                let by_channel = match schedule.split {
                    Split::Auto => out.c > out.h * out.w,
                    split => split == Split::Channels,
                };
                let block = schedule.scaled((self.depth() * out.c * 4).clamp(BLOCK_BYTES[0], BLOCK_BYTES[1]));
                label.kernel += &format!(" block{}k {tiling}", block >> 10);
                layer.tasks(self.ends, self.residual, (threads, by_channel), block, tiling)
            }
        };
        vec![Step { label, tasks, spill: 0 }]
    }
}
