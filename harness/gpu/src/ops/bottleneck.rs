//! A whole inverted residual in one kernel.

use std::rc::Rc;

use super::layer::Layer;
use crate::kernel::{Access, Granularity, Kernel, Table};
use crate::task::{Family, Task, Tiling, WorkgroupCost};

/// The rows and columns of a workgroup's tile, the expanded quads of a chunk, the pixels of a thread, and the threads.
static PATCHES: Family = Family {
    name: "patches",
    knobs: &[
        &[1, 2, 4, 7, 8, 14],
        &[2, 4, 7, 8, 14, 16],
        &[1, 2, 3, 4, 6, 8, 12, 16, 24, 36, 48],
        &[1, 2, 4, 8],
        &[64, 128, 256, 512, 1024],
    ],
    on_matrices: false,
};

const PRESETS: [[usize; 5]; 12] = [
    [8, 8, 4, 4, 256],
    [7, 7, 4, 4, 128],
    [7, 7, 8, 4, 256],
    [7, 14, 4, 4, 256],
    [4, 8, 4, 4, 128],
    [4, 7, 8, 4, 256],
    [4, 7, 12, 2, 512],
    [4, 4, 12, 2, 256],
    [2, 4, 24, 2, 512],
    [2, 2, 48, 1, 512],
    [2, 4, 2, 2, 64],
    [2, 2, 1, 1, 64],
];

/// The most quads of sums that a thread may hold.
const MAX_SUMS: usize = 16;

pub struct Bottleneck<'a> {
    layers: [Rc<Layer<'a>>; 3],
    inner_bias: Table,
}

impl<'a> Bottleneck<'a> {
    /// The layers are float NHWC: pointwise, depthwise and pointwise, with multiples of four channels.
    pub fn new(layers: [Rc<Layer<'a>>; 3]) -> Self {
        let inner_bias = Table::floats(&[layers[0].conv.bias.to_real(), layers[1].conv.bias.to_real()].concat());
        Self { layers, inner_bias }
    }

    /// The quads of channels at the input, in the middle and at the output.
    fn quads(&self) -> [usize; 3] {
        let [expand, _, project] = &self.layers;
        [expand.geometry.from.c, expand.geometry.to.c, project.geometry.to.c].map(|channels| channels / 4)
    }

    fn groups(&self, [rows, columns, ..]: [usize; 5]) -> usize {
        let to = self.layers[1].geometry.to;
        to.n * to.h.div_ceil(rows) * to.w.div_ceil(columns)
    }

    fn projections(&self, [rows, columns, _, run, threads]: [usize; 5]) -> usize {
        ((rows * columns).div_ceil(run) * self.quads()[2]).div_ceil(threads)
    }
}

impl Task for Bottleneck<'_> {
    fn kind(&self) -> &'static str {
        "bottleneck"
    }

    fn shapes(&self) -> String {
        self.layers.each_ref().map(|layer| layer.to_string()).join(", ")
    }

    fn presets(&self) -> Vec<Tiling> {
        PRESETS.iter().map(|knobs| Tiling::new(&PATCHES, knobs)).collect()
    }

    fn estimate(&self, tiling: &Tiling) -> Option<f64> {
        let knobs @ [rows, columns, chunk, run, threads] = tiling.knobs();
        let geometry = &self.layers[1].geometry;
        let [narrow, wide, _] = self.quads();
        let tile = rows * columns;
        let patch = geometry.receptive_field([rows, columns]).iter().product::<usize>();
        let shared_bytes = 16 * (patch * (narrow | 1) + (patch + tile) * (chunk | 1));
        let sums = self.projections(knobs) * run;
        if !(wide.is_multiple_of(chunk) && sums <= MAX_SUMS) {
            return None;
        }
        // A thread's steps in one chunk, each of which multiplies a run of pixels by sixteen weights.
        let steps = (patch.div_ceil(run) * chunk).div_ceil(threads) * narrow + self.projections(knobs) * chunk;
        let filtering = (tile * chunk).div_ceil(threads) * geometry.window.taps();
        let cost = WorkgroupCost {
            groups: self.groups(knobs),
            threads,
            registers: 48 + 4 * (sums + run),
            shared_bytes,
            accesses: 8 + 2 * geometry.window.taps() + 2 * run + 3 * sums + 4 * self.projections(knobs),
            busy: (wide / chunk * threads * (steps * (20 * run + 32) + 24 * filtering)) as f64 / 128.0,
            waiting: (wide / chunk * (900 + 30 * steps)) as f64,
        };
        cost.cycles(self.layers[0].ctx)
    }

    fn kernel(&self, tiling: &Tiling) -> Kernel {
        let knobs @ [rows, columns, chunk, run, threads] = tiling.knobs();
        let [expand, depthwise, project] = &self.layers;
        let [narrow, _, last] = self.quads();
        let [patch_h, patch_w] = depthwise.geometry.receptive_field([rows, columns]);
        let builder = depthwise
            .with_taps(expand.builder())
            .read("x", expand.ctx.view(expand.input()), Access::Quad)
            .read("expansion", expand.weights.clone(), Access::Quad)
            .read("inner_bias", self.inner_bias.clone(), Access::Quad)
            .read("weights", project.weights.clone(), Access::Quad)
            .activation("activate_expanded", expand.conv.activation)
            .activation("activate_depthwise", depthwise.conv.activation)
            .counts([("TILE_H", rows), ("TILE_W", columns), ("PATCH_H", patch_h), ("PATCH_W", patch_w)])
            .counts([("CHUNK", chunk), ("RUN", run), ("PROJECTIONS", self.projections(knobs))])
            .counts([
                ("NARROW_QUADS", narrow),
                ("FINAL_QUADS", last),
                ("EXPAND_PITCH", expand.pitch),
                ("PITCH", project.pitch),
            ])
            .files(["conv/bottleneck"]);
        let groups = self.groups(knobs);
        project
            .with_output(builder, Access::Quad)
            .for_groups(groups, threads)
            .with_granularity(Granularity::of(groups / expand.geometry.to.n, 1))
    }
}
