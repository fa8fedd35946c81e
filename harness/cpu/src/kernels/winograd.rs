//! The transforms of Winograd's convolution, which computes a square tile of a 3x3 convolution with fewer products.
//!
//! A tile of `SIDE` outputs a side is the product of two polynomials, which are evaluated at `SIDE + 2` points along
//! each axis. The points of F(2x2, 3x3) are 0, ±1 and infinity.
//! Those of F(4x4, 3x3) are 0, ±[`A`], ±[`B`] and infinity.

use crate::simd::{Kernel, Simd};

/// These have a fraction of the rounding error of the textbook's 1 and 2, and their powers are exact in `f32`.
const A: f32 = 0.625;
const B: f32 = 1.5;

const MAX_POINTS: usize = 6;

/// For each point of an axis, the factors of the three taps.
pub fn filter_transform(side: usize) -> Vec<[f32; 3]> {
    let at = |point: f32, divisor: f32| [1.0, point, point * point].map(|power| power / divisor);
    if side == 2 {
        return vec![at(0.0, 1.0), at(1.0, 2.0), at(-1.0, 2.0), [0.0, 0.0, 1.0]];
    }
    let near = 2.0 * A * A * (A * A - B * B);
    let far = 2.0 * B * B * (B * B - A * A);
    vec![at(0.0, A * A * B * B), at(A, near), at(-A, near), at(B, far), at(-B, far), [0.0, 0.0, 1.0]]
}

#[inline(always)]
fn transform_input<S: Simd, const SIDE: usize>(s: S, d: [S::V; MAX_POINTS]) -> [S::V; MAX_POINTS] {
    if SIDE == 2 {
        return [s.sub(d[0], d[2]), s.add(d[2], d[1]), s.sub(d[2], d[1]), s.sub(d[3], d[1]), d[4], d[5]];
    }
    let product = s.splat(A * A * B * B);
    let sum = s.splat(-(A * A + B * B));
    let near_even = s.mul_add(d[2], s.splat(-B * B), d[4]);
    let near_odd = s.mul_add(d[1], s.splat(-B * B), d[3]);
    let far_even = s.mul_add(d[2], s.splat(-A * A), d[4]);
    let far_odd = s.mul_add(d[1], s.splat(-A * A), d[3]);
    [
        s.mul_add(d[0], product, s.mul_add(d[2], sum, d[4])),
        s.mul_add(near_odd, s.splat(A), near_even),
        s.mul_add(near_odd, s.splat(-A), near_even),
        s.mul_add(far_odd, s.splat(B), far_even),
        s.mul_add(far_odd, s.splat(-B), far_even),
        s.mul_add(d[1], product, s.mul_add(d[3], sum, d[5])),
    ]
}

/// Only the first `SIDE` of the result count.
#[inline(always)]
fn transform_output<S: Simd, const SIDE: usize>(s: S, m: [S::V; MAX_POINTS]) -> [S::V; 4] {
    let near_even = s.add(m[1], m[2]);
    let near_odd = s.sub(m[1], m[2]);
    if SIDE == 2 {
        return [s.add(m[0], near_even), s.add(near_odd, m[3]), m[4], m[5]];
    }
    let far_even = s.add(m[3], m[4]);
    let far_odd = s.sub(m[3], m[4]);
    [
        s.add(s.add(m[0], near_even), far_even),
        s.mul_add(near_odd, s.splat(A), s.mul(far_odd, s.splat(B))),
        s.mul_add(near_even, s.splat(A * A), s.mul(far_even, s.splat(B * B))),
        s.mul_add(near_odd, s.splat(A * A * A), s.mul_add(far_odd, s.splat(B * B * B), m[5])),
    ]
}

/// A matrix for each point, with a row for each tile and a column for each channel.
#[derive(Clone, Copy)]
pub struct Points {
    pub data: *mut f32,
    /// Rows and columns of tiles.
    pub tiles: [usize; 2],
    pub channels: usize,
    pub tile_stride: usize,
    pub point_stride: usize,
}

/// Rows of an NHWC image, to be evaluated at every point. It has at least a vector of channels.
#[derive(Clone, Copy)]
pub struct TileInput {
    pub input: *const f32,
    /// Floats between pixels.
    pub stride: usize,
    /// Rows and columns. All around them are zeros.
    pub size: [usize; 2],
    /// How far above and to the left of the input the first tile starts.
    pub padding: [usize; 2],
    /// A zero for each channel.
    pub zeros: *const f32,
    pub points: Points,
}

pub struct InputTransform<const SIDE: usize>;

impl<const SIDE: usize> Kernel for InputTransform<SIDE> {
    type Args = TileInput;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &TileInput) {
        let p = *p;
        let Points { data, tiles, channels, tile_stride, point_stride } = p.points;
        for tile in 0..tiles[0] * tiles[1] {
            let mut cells = [[p.zeros; MAX_POINTS]; MAX_POINTS];
            for row in 0..SIDE + 2 {
                for column in 0..SIDE + 2 {
                    // They wrap below zero in the padding, which the test against the size then also catches.
                    let y = (tile / tiles[1] * SIDE + row).wrapping_sub(p.padding[0]);
                    let x = (tile % tiles[1] * SIDE + column).wrapping_sub(p.padding[1]);
                    if y < p.size[0] && x < p.size[1] {
                        cells[column][row] = p.input.wrapping_add((y * p.size[1] + x) * p.stride);
                    }
                }
            }
            for channel in (0..channels).step_by(S::LANES) {
                // The last vector overlaps the one before.
                let channel = channel.min(channels - S::LANES);
                let mut halfway = [[s.splat(0.0); MAX_POINTS]; MAX_POINTS];
                for column in 0..SIDE + 2 {
                    let mut line = [s.splat(0.0); MAX_POINTS];
                    for row in 0..SIDE + 2 {
                        // SAFETY: each cell is a pixel of the input, or the zeros.
                        line[row] = unsafe { s.load(cells[column][row].add(channel)) };
                    }
                    let line = transform_input::<S, SIDE>(s, line);
                    for row in 0..SIDE + 2 {
                        halfway[row][column] = line[row];
                    }
                }
                let mut out = data.wrapping_add(tile * tile_stride + channel);
                for row in 0..SIDE + 2 {
                    let line = transform_input::<S, SIDE>(s, halfway[row]);
                    for column in 0..SIDE + 2 {
                        // SAFETY: each point has these channels of every tile.
                        unsafe { s.store(out, line[column]) };
                        out = out.wrapping_add(point_stride);
                    }
                }
            }
        }
    }
}

/// `out = clamp(pixels + bias + residual)`, for the pixels that the points of each tile stand for.
#[derive(Clone, Copy)]
pub struct TileOutput {
    /// Readable in whole vectors, as is the bias.
    pub points: Points,
    pub bias: *const f32,
    /// Of the output's shape, or null.
    pub residual: *const f32,
    pub residual_stride: usize,
    pub out: *mut f32,
    pub out_stride: usize,
    /// Rows and columns. They reach into the last tiles.
    pub size: [usize; 2],
    pub bounds: (f32, f32),
}

pub struct OutputTransform<const SIDE: usize>;

impl<const SIDE: usize> Kernel for OutputTransform<SIDE> {
    type Args = TileOutput;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &TileOutput) {
        let p = *p;
        let Points { data, tiles, channels, tile_stride, point_stride } = p.points;
        let low = s.splat(p.bounds.0);
        let high = s.splat(p.bounds.1);
        for tile in 0..tiles[0] * tiles[1] {
            let top = tile / tiles[1] * SIDE;
            let left = tile % tiles[1] * SIDE;
            // SAFETY: the points and the bias have whole vectors, and only the output's own pixels are touched.
            each_vector!(channels, |channel, lanes| unsafe {
                let mut point = data.add(tile * tile_stride + channel);
                let mut halfway = [[s.splat(0.0); MAX_POINTS]; 4];
                for row in 0..SIDE + 2 {
                    let mut line = [s.splat(0.0); MAX_POINTS];
                    for column in 0..SIDE + 2 {
                        line[column] = s.load(point);
                        point = point.wrapping_add(point_stride);
                    }
                    let line = transform_output::<S, SIDE>(s, line);
                    for column in 0..SIDE {
                        halfway[column][row] = line[column];
                    }
                }
                let bias = s.load(p.bias.add(channel));
                for column in 0..SIDE.min(p.size[1] - left) {
                    let line = transform_output::<S, SIDE>(s, halfway[column]);
                    for row in 0..SIDE {
                        if top + row < p.size[0] {
                            let pixel = (top + row) * p.size[1] + left + column;
                            let mut sum = s.add(line[row], bias);
                            if !p.residual.is_null() {
                                let residual = p.residual.add(pixel * p.residual_stride + channel);
                                sum = s.add(sum, s.load_up_to(residual, lanes));
                            }
                            s.store_up_to(p.out.add(pixel * p.out_stride + channel), s.clamp(sum, low, high), lanes);
                        }
                    }
                }
            });
        }
    }
}
