//! Pillow's `Image.resize`, bit for bit: a filter that widens when shrinking, 22-bit weights, and rounding to bytes
//! after each axis. Resizers with 16-bit weights differ by a level here and there, which a quantized model can notice.

use std::f64::consts::PI;
use std::ops::Range;

use super::{Axis, Region, Size, View};
use crate::Filter;

const WEIGHT_BITS: u32 = 22;
const HALF: i32 = 1 << (WEIGHT_BITS - 1);
/// Rows are filtered this many at a time, so that each weight multiplies whole vectors.
const STRIP_ROWS: usize = 16;
const LANES: usize = STRIP_ROWS * 3;
/// One pixel from each row of a strip.
type Lanes = [u8; LANES];

pub(crate) fn resize(source: View<'_>, scaled: Size, region: Region, filter: Filter) -> Vec<u8> {
    let (across, down) = Axis::pair(source.size, scaled, region);
    let (across, down) = (Kernels::new(across, filter), Kernels::new(down, filter));
    let (columns, rows) = (across.reach(), down.reach());
    let rows: Vec<_> = rows.map(|y| source.row(y)[columns.clone()].as_flattened()).collect();

    // Pillow 13 goes down first when that removes over twice as many rows as going across removes columns.
    if source.size.height.saturating_sub(scaled.height) > 2 * source.size.width.saturating_sub(scaled.width) {
        let halfway = filter_down(&rows, &down);
        filter_across(&halfway.chunks(columns.len() * 3).collect::<Vec<_>>(), &across)
    } else {
        let halfway = filter_across(&rows, &across);
        filter_down(&halfway.chunks(region.size.width * 3).collect::<Vec<_>>(), &down)
    }
}

/// For each output pixel along an axis, its source pixels and their weights.
struct Kernels {
    sources: Vec<Range<usize>>,
    /// The weights of all output pixels, one after another.
    weights: Vec<i32>,
}

impl Kernels {
    fn new(axis: Axis, filter: Filter) -> Self {
        let (shape, radius): (fn(f64) -> f64, f64) = match filter {
            Filter::Bilinear => (triangle, 1.0),
            Filter::Bicubic => (catmull_rom, 2.0),
            Filter::Lanczos => (lanczos, 3.0),
            Filter::Area => (rectangle, 0.5),
            Filter::Nearest => return Self::nearest(axis),
        };
        let step = axis.source as f64 / axis.scaled as f64;
        let (radius, narrowing) = (radius * step.max(1.0), 1.0 / step.max(1.0));
        let mut kernels = Self { sources: Vec::with_capacity(axis.count), weights: Vec::new() };
        for output in axis.wanted() {
            let centre = (output as f64 + 0.5) * step;
            let sources = (centre - radius + 0.5) as usize..axis.source.min((centre + radius + 0.5) as usize);
            let weights = sources.clone().map(|source| shape((source as f64 - centre + 0.5) * narrowing));
            let total: f64 = weights.clone().sum();
            kernels.weights.extend(weights.map(|weight| (weight / total * f64::from(1 << WEIGHT_BITS)).round() as i32));
            kernels.sources.push(sources);
        }
        kernels
    }

    /// Pillow finds each position by adding the step to the last, whose rounding decides pixels on a boundary.
    fn nearest(axis: Axis) -> Self {
        let step = axis.source as f64 / axis.scaled as f64;
        let positions = std::iter::successors(Some(step / 2.0), |position| Some(position + step));
        let sources =
            positions.skip(axis.first).take(axis.count).map(|position| (position as usize).min(axis.source - 1));
        Self {
            sources: sources.map(|source| source..source + 1).collect(),
            weights: vec![1 << WEIGHT_BITS; axis.count],
        }
    }

    /// The source pixels that any output needs.
    fn reach(&self) -> Range<usize> {
        self.sources[0].start..self.sources[self.sources.len() - 1].end
    }

    /// Each output's weights, and its first source counted from the start of [`reach`](Self::reach).
    fn iter(&self) -> impl Iterator<Item = (usize, &[i32])> {
        self.sources.iter().scan(self.weights.as_slice(), |rest, sources| {
            Some((sources.start - self.sources[0].start, rest.split_off(..sources.len())?))
        })
    }
}

fn rectangle(offset: f64) -> f64 {
    f64::from(offset > -0.5 && offset <= 0.5)
}

fn triangle(offset: f64) -> f64 {
    (1.0 - offset.abs()).max(0.0)
}

fn lanczos(offset: f64) -> f64 {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (x * PI).sin() / (x * PI) };
    if (-3.0..3.0).contains(&offset) { sinc(offset) * sinc(offset / 3.0) } else { 0.0 }
}

fn catmull_rom(offset: f64) -> f64 {
    let distance = offset.abs();
    match distance {
        ..1.0 => (1.5 * distance - 2.5) * distance * distance + 1.0,
        ..2.0 => (((distance - 5.0) * distance + 8.0) * distance - 4.0) * -0.5,
        _ => 0.0,
    }
}

/// Filters down the columns of `rows`, which are those in the kernels' reach.
fn filter_down(rows: &[&[u8]], kernels: &Kernels) -> Vec<u8> {
    let mut output = Vec::with_capacity(rows[0].len() * kernels.sources.len());
    let mut sums = vec![0; rows[0].len()];
    for (first, weights) in kernels.iter() {
        sums.fill(HALF);
        for (row, &weight) in rows[first..].iter().zip(weights) {
            sums.iter_mut().zip(*row).for_each(|(sum, &value)| *sum += i32::from(value) * weight);
        }
        output.extend(sums.iter().copied().map(to_byte));
    }
    output
}

/// Filters along `rows`, which hold the pixels in the kernels' reach. Each strip of rows is turned on its side for that.
fn filter_across(rows: &[&[u8]], kernels: &Kernels) -> Vec<u8> {
    let width = kernels.sources.len();
    let mut output = vec![[0; 3]; width * rows.len()];
    let mut strip = vec![[0; LANES]; rows[0].len() / 3];
    let mut filtered = Vec::with_capacity(width);
    for (rows, output) in rows.chunks(STRIP_ROWS).zip(output.chunks_mut(width * STRIP_ROWS)) {
        for (lane, row) in (0..STRIP_ROWS).zip(rows) {
            strip
                .iter_mut()
                .zip(row.as_chunks::<3>().0)
                .for_each(|(lanes, &pixel)| lanes.as_chunks_mut().0[lane] = pixel);
        }
        filtered.clear();
        filtered.extend(kernels.iter().map(|(first, weights)| weigh(&strip[first..], weights)));
        for (lane, row) in (0..STRIP_ROWS).zip(output.chunks_exact_mut(width)) {
            row.iter_mut().zip(&filtered).for_each(|(pixel, lanes)| *pixel = lanes.as_chunks().0[lane]);
        }
    }
    output.into_flattened()
}

/// The rounded and clipped sum of the first `sources`, times `weights`.
fn weigh(sources: &[Lanes], weights: &[i32]) -> Lanes {
    let mut sums = [HALF; LANES];
    for (lanes, &weight) in sources.iter().zip(weights) {
        sums.iter_mut().zip(lanes).for_each(|(sum, &value)| *sum += i32::from(value) * weight);
    }
    sums.map(to_byte)
}

fn to_byte(sum: i32) -> u8 {
    (sum >> WEIGHT_BITS).clamp(0, 255) as u8
}
