//! Brings integer sums to the output's scale, bit for bit as [`icbench_graph::quant`] defines it.

mod arithmetic;
mod epilogue;
mod line;

use icbench_graph::Rounding;
use icbench_graph::quant::{Multiplier, Output};

pub use self::arithmetic::QuantizedArithmetic;
pub use self::epilogue::{Epilogue, Lines};
use crate::simd::{Kernel, MAX_LANES, Simd};

/// Adding and then subtracting this rounds a small float to an integer, with ties to even.
const ROUNDER: f32 = 12_582_912.0;

/// What rescaling needs of one multiplier, in each lane.
#[derive(Clone, Copy, Default)]
struct Factors<T> {
    real: T,
    mantissa: T,
    left: T,
    /// The right shift is done in two steps with a 1 added between them, which rounds and cannot overflow.
    right: T,
    /// The second step: 1, or 0 if there is no right shift.
    last: T,
}

impl Factors<i32> {
    fn of(multiplier: Multiplier) -> Self {
        let (right, last) = ((-multiplier.shift).max(0), i32::from(multiplier.shift < 0));
        let (real, left) = (multiplier.real.to_bits() as i32, multiplier.shift.max(0));
        Self { real, mantissa: multiplier.mantissa, left, right: right - last, last }
    }

    #[inline(always)]
    fn splat<S: Simd>(self, s: S) -> Factors<S::V> {
        Factors {
            real: s.splat_int(self.real),
            mantissa: s.splat_int(self.mantissa),
            left: s.splat_int(self.left),
            right: s.splat_int(self.right),
            last: s.splat_int(self.last),
        }
    }
}

/// [`Rounding::Double`].
#[inline(always)]
fn round_twice<S: Simd>(s: S, sum: S::V, factors: Factors<S::V>) -> S::V {
    let high = s.mul_q31(s.shift_left(sum, factors.left), factors.mantissa);
    let below_zero = s.and(s.shift_right(high, s.splat_int(31)), factors.last);
    s.shift_right(s.int_add(s.shift_right(s.int_sub(high, below_zero), factors.right), factors.last), factors.last)
}

/// The same for a right shift of two or more, except that a negative result, which a ReLU removes, may be off by one.
#[inline(always)]
fn round_twice_above_zero<S: Simd>(s: S, sum: S::V, factors: Factors<S::V>) -> S::V {
    let half = s.shift_right(s.shift_left(s.splat_int(1), factors.right), s.splat_int(1));
    s.shift_right(s.int_add(s.mul_q32(sum, factors.mantissa), half), factors.right)
}

/// The output's range around its zero point, as integers and as floats.
#[derive(Clone, Copy)]
struct Limits<V> {
    ints: [V; 2],
    /// As the bits of floats to which [`ROUNDER`] was added.
    shifted: [V; 2],
    zero_point: V,
}

impl<V: Copy> Limits<V> {
    #[inline(always)]
    fn of<S: Simd<V = V>>(s: S, output: Output) -> Self {
        let [low, high] = shifted_range(output);
        Self {
            ints: [s.splat_int(output.min - output.zero_point), s.splat_int(output.max - output.zero_point)],
            shifted: [s.splat(low), s.splat(high)],
            zero_point: s.splat_int(output.zero_point),
        }
    }

    #[inline(always)]
    fn clamp_int<S: Simd<V = V>>(self, s: S, steps: V) -> V {
        s.int_min(s.int_max(steps, self.ints[0]), self.ints[1])
    }

    /// Rounds and clamps `steps`, and gives that plus [`ROUNDER`]: a float whose low byte is the rounded integer's.
    #[inline(always)]
    fn round_float<S: Simd<V = V>>(self, s: S, steps: V) -> V {
        s.int_min(s.int_max(s.add(steps, s.splat(ROUNDER)), self.shifted[0]), self.shifted[1])
    }
}

/// The output's range around its zero point, plus [`ROUNDER`].
fn shifted_range(output: Output) -> [f32; 2] {
    [output.min, output.max].map(|bound| (bound - output.zero_point) as f32 + ROUNDER)
}

/// The rescaling of each channel of a convolution, in columns that vectors can load.
pub struct Scaling {
    multipliers: Vec<Multiplier>,
    factors: Factors<Vec<i32>>,
    lines: Option<Lines>,
    /// Added to sums that could not hold it exactly.
    late_bias: Option<Vec<i32>>,
    output: Output,
    /// Whether [`round_twice_above_zero`] is exact for every channel.
    plain: bool,
}

impl Scaling {
    pub fn new(multipliers: &[Multiplier], lines: Option<Lines>, late_bias: Option<&[i32]>, output: Output) -> Self {
        let column = |field: fn(Factors<i32>) -> i32| {
            multipliers.iter().map(|&multiplier| field(Factors::of(multiplier))).chain([0; MAX_LANES]).collect()
        };
        Self {
            multipliers: multipliers.to_vec(),
            factors: Factors {
                real: column(|f| f.real),
                mantissa: column(|f| f.mantissa),
                left: column(|f| f.left),
                right: column(|f| f.right),
                last: column(|f| f.last),
            },
            lines,
            late_bias: late_bias.map(|bias| [bias, &[0; MAX_LANES]].concat()),
            output,
            plain: output.min >= output.zero_point && multipliers.iter().all(|m| m.shift < -1 || m.mantissa == 0),
        }
    }

    /// The same for the channels from `first` on, if a kernel can do it. It points into `self`.
    pub fn epilogue(&self, first: usize) -> Option<Epilogue> {
        self.lines.as_ref().filter(|_| self.late_bias.is_none()).map(|lines| lines.epilogue(first))
    }
}

/// Rescales rows of sums, in place if both pointers are the same. Strides are in elements.
#[derive(Clone, Copy)]
pub struct Requantize {
    pub scaling: *const Scaling,
    pub first_channel: usize,
    pub sums: *const f32,
    pub sums_stride: usize,
    /// Whether the sums are whole numbers held as `f32`, rather than `i32`.
    pub from_floats: bool,
    pub out: *mut u8,
    pub out_stride: usize,
    /// Whether to store `f32` steps from the zero point, rather than bytes.
    pub to_floats: bool,
    pub rows: usize,
    pub columns: usize,
}

const FLOAT: u8 = 0;
const PLAIN: u8 = 1;
const DOUBLE: u8 = 2;

impl Kernel for Requantize {
    type Args = Self;

    #[inline(always)]
    unsafe fn run<S: Simd>(s: S, p: &Self) {
        // SAFETY: the kernel contract, passed on.
        unsafe {
            let scaling = &*p.scaling;
            match scaling.multipliers[0].rounding {
                _ if scaling.lines.is_some() => p.by_format::<S, FLOAT>(s),
                Rounding::Double if scaling.plain => p.by_format::<S, PLAIN>(s),
                Rounding::Double => p.by_format::<S, DOUBLE>(s),
                Rounding::Single | Rounding::Float => p.one_by_one(),
            }
        }
    }
}

impl Requantize {
    #[inline(always)]
    unsafe fn by_format<S: Simd, const MODE: u8>(self, s: S) {
        // SAFETY: the kernel contract, passed on.
        unsafe {
            match (self.from_floats, self.to_floats) {
                (false, false) => self.rows::<S, MODE, false, false>(s),
                (false, true) => self.rows::<S, MODE, false, true>(s),
                (true, false) => self.rows::<S, MODE, true, false>(s),
                (true, true) => self.rows::<S, MODE, true, true>(s),
            }
        }
    }

    #[inline(always)]
    unsafe fn rows<S: Simd, const MODE: u8, const FROM_FLOATS: bool, const TO_FLOATS: bool>(self, s: S) {
        // SAFETY: the kernel contract, passed on.
        unsafe {
            let limits = Limits::of(s, (*self.scaling).output);
            let whole = self.columns / S::LANES * S::LANES;
            for column in (0..whole).step_by(S::LANES) {
                self.column::<S, MODE, FROM_FLOATS, TO_FLOATS>(s, limits, column, S::LANES);
            }
            if whole < self.columns {
                self.column::<S, MODE, FROM_FLOATS, TO_FLOATS>(s, limits, whole, self.columns - whole);
            }
        }
    }

    /// One vector of channels, down all rows.
    #[inline(always)]
    unsafe fn column<S: Simd, const MODE: u8, const FROM_FLOATS: bool, const TO_FLOATS: bool>(
        self,
        s: S,
        limits: Limits<S::V>,
        column: usize,
        lanes: usize,
    ) {
        // SAFETY: the scaling's columns have a spare vector, and only these lanes of a row are touched.
        unsafe {
            let (scaling, channel) = (&*self.scaling, self.first_channel + column);
            let all = &scaling.factors;
            let at = |values: &Vec<i32>| values.as_ptr().add(channel).cast::<f32>();
            let factors = Factors {
                real: s.load(at(&all.real)),
                mantissa: s.load(at(&all.mantissa)),
                left: s.load(at(&all.left)),
                right: s.load(at(&all.right)),
                last: s.load(at(&all.last)),
            };
            let lines = scaling.lines.as_ref().filter(|_| MODE == FLOAT).map(|lines| lines.epilogue(channel));
            let late = FROM_FLOATS && scaling.late_bias.is_some();
            let bias = if let Some(bias) = &scaling.late_bias { s.load(at(bias)) } else { s.splat(0.0) };
            for row in 0..self.rows {
                let mut sum = s.load_up_to(self.sums.add(row * self.sums_stride + column), lanes);
                let exact_float = FROM_FLOATS && MODE == FLOAT && !late;
                if FROM_FLOATS && !exact_float {
                    sum = s.int_add(s.round(sum), bias);
                }
                let mut result = [sum];
                if let Some(lines) = lines {
                    result[0] = if exact_float { sum } else { s.float(sum) };
                    match TO_FLOATS {
                        true => lines.apply::<S, 1, false>(s, &mut result, 0),
                        false => lines.apply::<S, 1, true>(s, &mut result, 0),
                    }
                } else {
                    let steps = match MODE {
                        PLAIN => round_twice_above_zero(s, sum, factors),
                        _ => round_twice(s, sum, factors),
                    };
                    let steps = limits.clamp_int(s, steps);
                    result[0] = if TO_FLOATS { s.float(steps) } else { s.int_add(steps, limits.zero_point) };
                }
                let at = row * self.out_stride + column;
                if TO_FLOATS {
                    s.store_up_to(self.out.cast::<f32>().add(at), result[0], lanes);
                } else {
                    s.store_bytes_up_to(self.out.add(at), result[0], lanes);
                }
            }
        }
    }

    /// For the rounding that only classifiers' last, small layer uses.
    unsafe fn one_by_one(self) {
        // SAFETY: only the `columns` of a row are touched.
        unsafe {
            let scaling = &*self.scaling;
            for row in 0..self.rows {
                for column in 0..self.columns {
                    let (word, channel) =
                        (*self.sums.add(row * self.sums_stride + column), self.first_channel + column);
                    let sum = if self.from_floats { word as i32 } else { word.to_bits() as i32 };
                    let sum = sum.wrapping_add(scaling.late_bias.as_ref().map_or(0, |bias| bias[channel]));
                    let stored = scaling.output.store(scaling.multipliers[channel].apply(sum));
                    let at = row * self.out_stride + column;
                    if self.to_floats {
                        *self.out.cast::<f32>().add(at) = (stored - scaling.output.zero_point) as f32;
                    } else {
                        *self.out.add(at) = stored as u8;
                    }
                }
            }
        }
    }
}
