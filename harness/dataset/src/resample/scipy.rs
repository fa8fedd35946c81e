//! SciPy's `ndimage.zoom`: an interpolating cubic B-spline with mirrored edges, corners aligned, no antialiasing.
//!
//! SciPy can place the last sample a rounding error outside the image and so make it black. Here it is the edge pixel.

use super::{Axis, Region, Size, View};

/// Lines are filtered this many at a time, because the recursion along one line cannot be vectorised.
const LINES: usize = 8;
/// One pixel from each of those lines.
type Lanes = [f32; LINES * 3];

/// The pole of the filter that turns samples into cubic B-spline coefficients: √3 − 2.
const POLE: f32 = -0.267_949_2;
/// The pole's powers are below the precision of `f32` from this one on.
const HORIZON: usize = 16;

pub(crate) fn resize(source: View<'_>, scaled: Size, region: Region) -> Vec<u8> {
    let (across, down) = Axis::pair(source.size, scaled, region);
    let pixel = |x: usize, y: usize| source.row(y)[x].map(f32::from);
    let mut output = vec![[0; 3]; across.count * down.count];
    // The cast saturates, which clips the spline's overshoot.
    let mut store = |x: usize, y: usize, value: [f32; 3]| output[y * across.count + x] = value.map(|v| (v + 0.5) as u8);

    // Either order gives the same values; take the one with the smaller half-way image.
    if across.count * down.source <= across.source * down.count {
        zoom_both(across, down, pixel, store);
    } else {
        zoom_both(down, across, |y, x| pixel(x, y), |y, x, value| store(x, y, value));
    }
    output.into_flattened()
}

/// Zooms along `first`, then along `second`. `get` and `put` take positions in that order.
fn zoom_both(
    first: Axis,
    second: Axis,
    get: impl Fn(usize, usize) -> [f32; 3],
    mut put: impl FnMut(usize, usize, [f32; 3]),
) {
    let mut halfway = vec![[0.0; 3]; first.count * second.source];
    zoom_lines(first, second.source, get, |position, line, value| halfway[line * first.count + position] = value);
    zoom_lines(
        second,
        first.count,
        |position, line| halfway[position * first.count + line],
        |position, line, value| put(line, position, value),
    );
}

/// Zooms each of `lines` lines along `axis`. `get` and `put` take a position on the axis, then a line.
fn zoom_lines(
    axis: Axis,
    lines: usize,
    get: impl Fn(usize, usize) -> [f32; 3],
    mut put: impl FnMut(usize, usize, [f32; 3]),
) {
    let taps: Vec<_> = axis.wanted().map(|output| taps(axis, output)).collect();
    let mut spline = vec![[0.0; LINES * 3]; axis.source];
    for first_line in (0..lines).step_by(LINES) {
        let group = first_line..lines.min(first_line + LINES);
        for (position, lanes) in spline.iter_mut().enumerate() {
            lanes.as_chunks_mut().0.iter_mut().zip(group.clone()).for_each(|(lane, line)| *lane = get(position, line));
        }
        prefilter(&mut spline);
        for (position, taps) in taps.iter().enumerate() {
            let sum =
                taps.iter().fold([0.0; LINES * 3], |sum, &(source, weight)| add_scaled(&sum, weight, &spline[source]));
            sum.as_chunks().0.iter().zip(group.clone()).for_each(|(&lane, line)| put(position, line, lane));
        }
    }
}

/// The four coefficients behind one output pixel, with their weights. The weights are six times the B-spline's:
/// they carry the gain that [`prefilter`] leaves out.
fn taps(axis: Axis, output: usize) -> [(usize, f32); 4] {
    if axis.source == 1 {
        return [(0, 0.25); 4];
    }
    let position = output as f64 * (axis.source - 1) as f64 / (axis.scaled - 1).max(1) as f64;
    let t = position.fract() as f32;
    let u = 1.0 - t;
    let weights = [u * u * u, 3.0 * t * t * (t - 2.0) + 4.0, 3.0 * u * u * (u - 2.0) + 4.0, t * t * t];
    std::array::from_fn(|tap| (mirror((position as usize + tap).abs_diff(1), axis.source), weights[tap]))
}

/// Reflects an index about the first and last of `length` samples, of which there are at least two.
fn mirror(index: usize, length: usize) -> usize {
    let period = 2 * (length - 1);
    (index % period).min(period - index % period)
}

/// Replaces samples by a sixth of the coefficients of the spline through them: one pass forward, one back.
fn prefilter(line: &mut [Lanes]) {
    let length = line.len();
    if length == 1 {
        return;
    }
    let mut carried =
        (0..HORIZON).rev().fold([0.0; LINES * 3], |sum, index| add_scaled(&line[mirror(index, length)], POLE, &sum));
    line[0] = carried;
    for lanes in &mut line[1..] {
        carried = add_scaled(lanes, POLE, &carried);
        *lanes = carried;
    }
    carried = add_scaled(&carried, POLE, &line[length - 2]).map(|value| value * (POLE / (POLE * POLE - 1.0)));
    line[length - 1] = carried;
    for lanes in line[..length - 1].iter_mut().rev() {
        carried = std::array::from_fn(|lane| POLE * (carried[lane] - lanes[lane]));
        *lanes = carried;
    }
}

fn add_scaled(base: &Lanes, weight: f32, other: &Lanes) -> Lanes {
    std::array::from_fn(|lane| base[lane] + weight * other[lane])
}
