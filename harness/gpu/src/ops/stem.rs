//! A direct kernel for a network's first convolution.

use std::rc::Rc;

use icbench_graph::Layout;

use super::layer::Layer;
use crate::kernel::{Access, Granularity, Kernel};
use crate::task::{Family, Task, Tiling, WorkgroupCost};

/// The rows and columns of a workgroup's tile, the pixels and the quads of filters of a thread, and the threads.
static DIRECT: Family = Family {
    name: "direct",
    knobs: &[&[1, 2, 4, 8, 16], &[8, 16, 28, 56, 112], &[1, 2, 4, 7, 8], &[1, 2, 4], &[64, 128, 256]],
    on_matrices: false,
};

const PRESETS: [[usize; 5]; 6] = [
    [8, 16, 4, 2, 128],
    [16, 16, 4, 2, 256],
    [4, 56, 7, 2, 128],
    [8, 16, 8, 1, 128],
    [4, 16, 2, 1, 256],
    [4, 8, 1, 1, 256],
];

/// The most multiply-adds of quads that a thread's unrolled code may have.
const MAX_WORK: usize = 360;

pub struct Stem<'a>(Rc<Layer<'a>>);

impl<'a> Stem<'a> {
    /// `None` unless the kernel suits `layer`.
    pub fn new(layer: &Rc<Layer<'a>>) -> Option<Self> {
        let geometry = &layer.geometry;
        let dense =
            !layer.in_words && layer.conv.groups == 1 && geometry.windows_overlap(0) && geometry.windows_overlap(1);
        (dense && geometry.layout == Layout::Nhwc && geometry.to.c.is_multiple_of(4)).then(|| Self(layer.clone()))
    }

    fn groups_per_image(&self, [rows, columns]: [usize; 2]) -> usize {
        self.0.geometry.to.h.div_ceil(rows) * self.0.geometry.to.w.div_ceil(columns)
    }

    /// The cells of the input under a tile.
    fn cells(&self, tile: [usize; 2]) -> usize {
        self.0.geometry.receptive_field(tile).iter().product::<usize>() * self.0.geometry.from.c
    }

    fn window_line(&self) -> usize {
        self.0.geometry.window.size[1] * self.0.geometry.from.c
    }
}

impl Task for Stem<'_> {
    fn kind(&self) -> &'static str {
        "stem"
    }

    fn shapes(&self) -> String {
        self.0.to_string()
    }

    fn presets(&self) -> Vec<Tiling> {
        PRESETS.iter().map(|knobs| Tiling::new(&DIRECT, knobs)).collect()
    }

    fn estimate(&self, tiling: &Tiling) -> Option<f64> {
        let [rows, columns, run, share, threads] = tiling.knobs();
        let geometry = &self.0.geometry;
        let cells = self.cells([rows, columns]);
        let line = self.window_line();
        if !(columns.is_multiple_of(run) && geometry.to.c.is_multiple_of(4 * share) && line * run * share <= MAX_WORK) {
            return None;
        }
        let turns = (rows * columns * geometry.to.c / (4 * run * share)).div_ceil(threads);
        let steps = turns * geometry.window.size[0] * line;
        let cost = WorkgroupCost {
            groups: geometry.to.n * self.groups_per_image([rows, columns]),
            threads,
            registers: 40 + 4 * run * share,
            shared_bytes: 4 * cells,
            accesses: 2 * cells.div_ceil(threads) + line * (run + share) + 2 * run * share,
            busy: (20 * cells + threads * steps * (4 * run * share + 2 * run + 4 * share)) as f64 / 128.0,
            waiting: 1000.0,
        };
        cost.cycles(self.0.ctx)
    }

    fn kernel(&self, tiling: &Tiling) -> Kernel {
        let [rows, columns, run, share, threads] = tiling.knobs();
        let layer = &self.0;
        let [patch_h, patch_w] = layer.geometry.receptive_field([rows, columns]);
        let groups = self.groups_per_image([rows, columns]);
        let builder = layer
            .with_input(layer.geometry.describe(layer.builder()), Access::Scalar)
            .read("weights", layer.weights.clone(), Access::Quad)
            .counts([("TILE_H", rows), ("TILE_W", columns), ("PATCH_H", patch_h), ("PATCH_W", patch_w)])
            .counts([("RUN", run), ("SHARE", share), ("PITCH", layer.pitch), ("WINDOW_LINE", self.window_line())])
            .counts([("LOAD_ROUNDS", self.cells([rows, columns]).div_ceil(threads))])
            .files(["conv/stem"]);
        layer
            .with_output(builder, Access::Quad)
            .for_groups(layer.geometry.to.n * groups, threads)
            .with_granularity(Granularity::of(groups, 1))
    }
}
