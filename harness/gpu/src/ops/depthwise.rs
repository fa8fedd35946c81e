//! Depthwise convolution.

use std::rc::Rc;

use icbench_graph::Layout;

use super::layer::{Layer, MAX_UNROLLED_TAPS};
use crate::kernel::{Access, Builder, Granularity, Kernel};
use crate::task::{Family, Task, Tiling, WorkgroupCost};

/// The rows and columns of a thread's tile, and the threads of a workgroup. NCHW tiles are four pixels wide.
static WINDOWS: Family =
    Family { name: "windows", knobs: &[&[1, 2, 4, 7], &[1, 2, 4, 7], &[32, 64, 128, 256, 512]], on_matrices: false };

const PRESETS: [[usize; 3]; 8] =
    [[1, 1, 128], [2, 1, 128], [2, 2, 128], [1, 4, 128], [2, 4, 128], [4, 2, 128], [1, 7, 128], [2, 7, 128]];

/// The most multiply-adds of quads that a thread's unrolled code may have.
const MAX_WORK: usize = 400;

pub struct Depthwise<'a>(pub Rc<Layer<'a>>);

/// Whether `depthwise_tile` can compute a tile of that height and width.
pub fn tile_fits(layer: &Layer, tile: [usize; 2]) -> bool {
    let geometry = &layer.geometry;
    let axis_fits =
        |axis: usize, length: usize| tile[axis] == 1 || (geometry.windows_overlap(axis) && tile[axis] <= length);
    let work = tile[0] * tile[1] * geometry.window.taps() / turns(layer, tile);
    axis_fits(0, geometry.to.h) && axis_fits(1, geometry.to.w) && work <= MAX_WORK
}

/// The turns of a loop over the lines that a tile reads. Only one row of a large filter gains more from short code than
/// from having all its loads in flight.
fn turns(layer: &Layer, [rows, columns]: [usize; 2]) -> usize {
    let window = &layer.geometry.window;
    let is_long = window.taps() > MAX_UNROLLED_TAPS || (columns >= 4 && window.taps() >= 25);
    if rows == 1 && is_long { window.size[0] } else { 1 }
}

/// Brings in `depthwise_tile`.
pub fn with_tile(layer: &Layer, builder: Builder, tile: [usize; 2]) -> Builder {
    let [lines, span] = layer.geometry.receptive_field(tile);
    let turns = turns(layer, tile);
    let access = if layer.filters() == 1 { Access::for_runs(layer.geometry.to.c) } else { Access::Scalar };
    layer
        .with_input(layer.with_taps(builder), access)
        .counts([("TILE_H", tile[0]), ("TILE_W", tile[1]), ("SPAN", span)])
        .counts([("TURNS", turns), ("LINES", lines / turns)])
        .files(["conv/depthwise_tile"])
}

impl Depthwise<'_> {
    fn is_nchw(&self) -> bool {
        self.0.geometry.layout == Layout::Nchw
    }

    fn items(&self, [rows, columns]: [usize; 2]) -> usize {
        let to = self.0.geometry.to;
        to.n * to.h.div_ceil(rows) * to.w.div_ceil(columns) * if self.is_nchw() { to.c } else { to.c.div_ceil(4) }
    }
}

impl Task for Depthwise<'_> {
    fn kind(&self) -> &'static str {
        "depthwise"
    }

    fn shapes(&self) -> String {
        self.0.to_string()
    }

    fn presets(&self) -> Vec<Tiling> {
        let tiling = |&[rows, columns, threads]: &[usize; 3]| {
            Tiling::new(&WINDOWS, &[rows, if self.is_nchw() { 4 } else { columns }, threads])
        };
        PRESETS.iter().map(tiling).collect()
    }

    fn estimate(&self, tiling: &Tiling) -> Option<f64> {
        let [rows, columns, threads] = tiling.knobs();
        let layer = &self.0;
        let fits = match self.is_nchw() {
            true => columns == 4 && tile_fits(layer, [rows, 1]),
            false => tile_fits(layer, [rows, columns]),
        };
        let [lines, span] = layer.geometry.receptive_field([rows, columns]);
        let taps = layer.geometry.window.taps();
        let turns = if self.is_nchw() { 1 } else { turns(layer, [rows, columns]) };
        let cost = WorkgroupCost {
            groups: self.items([rows, columns]).div_ceil(threads),
            threads,
            registers: 24 + 4 * (taps.min(rows * layer.geometry.window.size[1]) + rows * columns + span),
            shared_bytes: 0,
            accesses: lines * span + taps + 2 * rows * columns,
            busy: (threads * (lines * span + taps + 2 * rows * columns)) as f64 / 8.0,
            waiting: (200 + 400 * turns + 20 * lines * span) as f64,
        };
        // The code itself comes from memory, once.
        let instructions = (4 * rows * columns * taps + 10 * lines * span + 3 * taps) / turns;
        Some(cost.cycles(layer.ctx)? + 5.0 * instructions as f64).filter(|_| fits)
    }

    fn kernel(&self, tiling: &Tiling) -> Kernel {
        let [rows, columns, threads] = tiling.knobs();
        let layer = &self.0;
        let builder = if self.is_nchw() {
            let builder = layer.with_input(layer.with_taps(layer.builder()), Access::Scalar);
            layer
                .with_output(builder, Access::for_runs(layer.geometry.to.w))
                .counts([("TILE_H", rows), ("LINES", layer.geometry.receptive_field([rows, 1])[0])])
                .files(["conv/depthwise_nchw"])
        } else {
            let access = Access::for_runs(layer.geometry.to.c);
            layer.with_output(with_tile(layer, layer.builder(), [rows, columns]), access).files(["conv/depthwise_nhwc"])
        };
        let items = self.items([rows, columns]);
        builder.for_items(items, threads).with_granularity(Granularity::of(items / layer.geometry.to.n, threads))
    }
}
