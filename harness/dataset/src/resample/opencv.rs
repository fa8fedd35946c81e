//! OpenCV's `resize` with `INTER_LINEAR`: two taps at half-pixel centres, no antialiasing, 11-bit weights.

use super::{Axis, Region, Size, View};

const WEIGHT_ONE: f32 = 2048.0;

/// The two source pixels behind one output pixel.
struct Taps {
    sources: [usize; 2],
    weights: [i32; 2],
}

fn taps(axis: Axis) -> Vec<Taps> {
    let step = 1.0 / (axis.scaled as f64 / axis.source as f64);
    let at = |output: usize| {
        let position = ((output as f64 + 0.5) * step - 0.5) as f32;
        let (before, fraction) = (position.floor(), position - position.floor());
        Taps {
            sources: [before, before + 1.0].map(|source| (source as usize).min(axis.source - 1)),
            weights: [1.0 - fraction, fraction].map(|weight| (weight * WEIGHT_ONE).round_ties_even() as i32),
        }
    };
    axis.wanted().map(at).collect()
}

pub(crate) fn resize(source: View<'_>, scaled: Size, region: Region) -> Vec<u8> {
    let (across, down) = Axis::pair(source.size, scaled, region);
    let columns = taps(across);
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
