//! OpenCV's `resize`. `INTER_LINEAR` has two taps at half-pixel centres, no antialiasing and 11-bit weights.
//! `INTER_AREA` averages what each output pixel covers.

use super::{Axis, Region, Size, View};

const WEIGHT_ONE: f32 = 2048.0;
/// A smaller part of a source pixel is left out of an area.
const LEAST_COVERED: f64 = 1e-3;

/// The two source pixels behind one output pixel.
struct Taps {
    sources: [usize; 2],
    weights: [i32; 2],
}

impl Taps {
    /// At `fraction` of the way from the pixel `before` to the next.
    fn new(before: f32, fraction: f32, axis: Axis) -> Self {
        Self {
            sources: [before, before + 1.0].map(|source| (source as usize).min(axis.source - 1)),
            weights: [1.0 - fraction, fraction].map(|weight| (weight * WEIGHT_ONE).round_ties_even() as i32),
        }
    }
}

fn step(axis: Axis) -> f64 {
    1.0 / (axis.scaled as f64 / axis.source as f64)
}

fn linear_taps(axis: Axis, output: usize) -> Taps {
    let position = ((output as f64 + 0.5) * step(axis) - 0.5) as f32;
    Taps::new(position.floor(), position - position.floor(), axis)
}

fn enlarging_area_taps(axis: Axis, output: usize) -> Taps {
    let before = (output as f64 * step(axis)).floor();
    let beyond = ((output + 1) as f64 - (before + 1.0) * (axis.scaled as f64 / axis.source as f64)) as f32;
    Taps::new(before as f32, beyond.max(0.0).fract(), axis)
}

/// The source pixels under one output pixel, each with its share of it.
fn covered(axis: Axis, output: usize) -> Vec<(usize, f32)> {
    let start = output as f64 * step(axis);
    let end = (start + step(axis)).min(axis.source as f64);
    let overlap = |source: usize| (source, end.min(source as f64 + 1.0) - start.max(source as f64));
    let parts = (start as usize..end.ceil() as usize).map(overlap).filter(|&(_, part)| part > LEAST_COVERED);
    parts.map(|(source, part)| (source, (part / (end - start)) as f32)).collect()
}

pub(crate) fn resize(source: View<'_>, scaled: Size, region: Region) -> Vec<u8> {
    interpolate(source, scaled, region, linear_taps)
}

pub(crate) fn resize_by_area(source: View<'_>, scaled: Size, region: Region) -> Vec<u8> {
    if !source.size.covers(scaled) {
        return interpolate(source, scaled, region, enlarging_area_taps);
    }
    // Halving has a path of its own, which rounds halves up.
    let round = if source.size == scaled.map(|side| 2 * side) { f32::round } else { f32::round_ties_even };
    let (across, down) = Axis::pair(source.size, scaled, region);
    let columns: Vec<_> = across.wanted().map(|x| covered(across, x)).collect();
    let mut output = Vec::with_capacity(across.count * down.count * 3);
    for y in down.wanted() {
        let rows = covered(down, y);
        for column in &columns {
            let mean = |colour: usize| -> f32 {
                let along = |row: &[[u8; 3]]| -> f32 {
                    column.iter().map(|&(x, share)| f32::from(row[x][colour]) * share).sum()
                };
                rows.iter().map(|&(y, share)| along(source.row(y)) * share).sum()
            };
            output.extend([0, 1, 2].map(|colour| round(mean(colour)) as u8));
        }
    }
    output
}

fn interpolate(source: View<'_>, scaled: Size, region: Region, taps_at: fn(Axis, usize) -> Taps) -> Vec<u8> {
    let (across, down) = Axis::pair(source.size, scaled, region);
    let taps = |axis: Axis| axis.wanted().map(move |output| taps_at(axis, output));
    let columns: Vec<_> = taps(across).collect();
    let mut output = vec![0; across.count * down.count * 3];
    let mut blended = [(); 2].map(|()| vec![[0; 3]; across.count]);
    for (row, taps) in output.chunks_exact_mut(across.count * 3).zip(taps(down)) {
        for (blended, y) in blended.iter_mut().zip(taps.sources) {
            blend_across(source.row(y), &columns, blended);
        }
        // OpenCV drops low bits in these places so that its sums fit 16-bit lanes.
        let [upper_weight, lower_weight] = taps.weights;
        for (value, (upper, lower)) in
            row.iter_mut().zip(blended[0].as_flattened().iter().zip(blended[1].as_flattened()))
        {
            *value = ((((upper_weight * (upper >> 4)) >> 16) + ((lower_weight * (lower >> 4)) >> 16) + 2) >> 2) as u8;
        }
    }
    output
}

fn blend_across(row: &[[u8; 3]], columns: &[Taps], blended: &mut [[i32; 3]]) {
    for (pixel, Taps { sources, weights }) in blended.iter_mut().zip(columns) {
        let (left, right) = (row[sources[0]], row[sources[1]]);
        *pixel = std::array::from_fn(|c| i32::from(left[c]) * weights[0] + i32::from(right[c]) * weights[1]);
    }
}
