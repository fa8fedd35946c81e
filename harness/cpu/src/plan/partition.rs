//! Partitions a pipeline's output between threads, by rows or by channels.

use std::ops::Range;
use std::time::Duration;

use icbench_engine::{LayerTime, Operand};

use super::strips::{Pipeline, main_tiles};
use super::{Fusion, Schedule, Split};
use crate::memory::Matrix;
use crate::program::{Step, Task, chunks, divide};

/// The fewest pixels in a usual strip: enough tiles to pay for the calls.
const STRIP_PIXELS: usize = 96;

/// The fewest of Winograd's tiles in a usual strip, and in a thread's rows: enough to pay for fetching the weights.
const STRIP_TILES: usize = 24;

/// The channels in a usual block of a step that is fused by channel.
const BLOCK_CHANNELS: usize = 64;

/// The fewest multiply-adds for which each thread's part ends in a tail that a quicker thread may steal.
const WORTH_A_TAIL: u64 = 1_000_000;

/// A tail of this size evens out a core that is 1.5 times slower, as one with a busy sibling is.
const TAIL_PERCENT: usize = 22;

pub fn step(pipeline: &Pipeline, threads: usize, schedule: Schedule) -> Step {
    let layers: Vec<_> = pipeline.stages.iter().map(|stage| stage.traits()).collect();
    let out = pipeline.geometries()[layers.len() - 1].output;
    let weight_bytes: usize = layers.iter().map(|layer| layer.weight_bytes).sum();
    let macs = pipeline.stages.iter().map(|stage| stage.macs).sum();

    // Channels are cut in units that suit every layer, unless a later layer needs them all.
    let alignment = layers.iter().map(|layer| layer.channel_step).fold(1, usize::max);
    let aligned = layers.iter().all(|layer| alignment.is_multiple_of(layer.channel_step));
    let unit = if aligned && layers[1..].iter().all(|layer| layer.channelwise) { alignment } else { out.c };
    let units = out.c.div_ceil(unit);
    let bands = out.n * out.h.div_ceil(pipeline.band_rows());
    let band_tiles = (layers[0].row_step > 1).then(|| layers[0].geometry.output.w.div_ceil(layers[0].row_step));
    let weights_dominate = match band_tiles {
        Some(tiles) => bands * tiles < threads * STRIP_TILES,
        None => weight_bytes > pipeline.input.bytes(),
    };
    let fewest_bands = if pipeline.has_tile_bands() { threads } else { 2 * threads };
    let by_channel = match schedule.split {
        Split::Auto | Split::Fixed => weights_dominate || bands < fewest_bands,
        split => split == Split::Channels,
    };
    let channel_parts = if by_channel { threads.min(units) } else { 1 };
    let row_parts = (threads / channel_parts).min(bands);
    let has_tails = threads > 1 && schedule.split != Split::Fixed && macs >= WORTH_A_TAIL;

    let blocked = schedule.fusion == Fusion::Channel && !layers[0].channelwise && layers.len() > 1;
    let block = if blocked { BLOCK_CHANNELS.div_ceil(unit) } else { units };
    // A strip has as many pixels as a dense layer has channels, so that weights cost no more to fetch than input.
    let widest = layers.iter().filter(|layer| !layer.channelwise).map(|layer| layer.geometry.output.c).max();
    let strip = schedule.scaled(match band_tiles {
        Some(tiles) => (layers[0].geometry.output.c / 4).max(STRIP_TILES).div_ceil(tiles),
        None => widest.unwrap_or(0).max(STRIP_PIXELS).div_ceil(out.w * pipeline.band_rows()),
    });

    let task = |rows: Range<usize>, units: Range<usize>| {
        let mut task = Task::default();
        if !rows.is_empty() && !units.is_empty() {
            for units in chunks(units, block) {
                pipeline.emit(rows.clone(), &(units.start * unit..out.c.min(units.end * unit)), strip, &mut task);
            }
        }
        task
    };
    let mut tasks = Vec::new();
    for rows in divide(0..bands, row_parts) {
        for units in divide(0..units, channel_parts) {
            if !has_tails {
                tasks.push(task(rows.clone(), units));
            } else if channel_parts > 1 {
                tasks.extend(head_and_tail(units).map(|units| task(rows.clone(), units)));
            } else {
                tasks.extend(head_and_tail(rows.clone()).map(|rows| task(rows, units.clone())));
            }
        }
    }

    let kinds = layers.iter().map(|layer| layer.kind).collect::<Vec<_>>().join("+");
    let tile = if widest.is_some() { format!(" {}", pipeline.tiling.name()) } else { String::new() };
    let tails = if has_tails { "+tails" } else { "" };
    let strip_rows = (strip * pipeline.band_rows()).min(out.h);
    let kernel = format!("nhwc {kinds} strip{strip_rows}{tile} split{row_parts}x{channel_parts}{tails}");
    let nodes = pipeline.stages.iter().filter_map(|stage| stage.node.clone()).collect();
    let tensors = pipeline.stages.iter().filter_map(|stage| stage.residual).chain([pipeline.input, pipeline.output]);
    let bytes = (weight_bytes + tensors.map(Matrix::bytes).sum::<usize>()) as u64;
    let operand = main_tiles(pipeline.stages).map_or(Operand::F32, |tiles| tiles.operand);
    Step { label: LayerTime { nodes, kernel, time: Duration::ZERO, macs, operand, bytes }, tasks, spill: 0 }
}

fn head_and_tail(part: Range<usize>) -> [Range<usize>; 2] {
    let cut = part.end - (part.len() * TAIL_PERCENT + 50) / 100;
    [part.start..cut, cut..part.end]
}
