//! Resizing, as one table of source positions for each axis.

use icbench_graph::{Op, Tap, ValueId};

use super::{Emitter, Lowered, check_table_length};
use crate::Fault;

/// How an output position maps to a position in the input, under ONNX's names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coordinates {
    Asymmetric,
    AlignCorners,
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    TfHalfPixelForNearest,
}

impl Coordinates {
    /// Where `index` lies in an axis of `input` positions that grows by `scale`, to `output` whole positions.
    pub fn source(self, index: usize, input: usize, output: usize, scale: f64) -> f64 {
        let (index, input) = (index as f64, input as f64);
        let half_pixel = (index + 0.5) / scale - 0.5;
        match self {
            Self::AlignCorners | Self::PytorchHalfPixel if output == 1 => 0.0,
            Self::Asymmetric => index / scale,
            Self::AlignCorners => index * (input - 1.0) / (output as f64 - 1.0),
            Self::HalfPixel | Self::PytorchHalfPixel => half_pixel,
            Self::HalfPixelSymmetric => input / 2.0 * (1.0 - output as f64 / (scale * input)) + half_pixel,
            Self::TfHalfPixelForNearest => (index + 0.5) / scale,
        }
    }
}

/// What is read at a position between two cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sampling {
    /// A mix of both. Float only.
    Linear,
    Floor,
    Ceil,
    /// The nearer one, or the lower on a tie.
    RoundDown,
    /// The nearer one, or the higher on a tie.
    RoundUp,
}

impl Emitter<'_> {
    /// Resizes `axis` to `length`, reading each output index at the position that `source` gives, clamped to the
    /// input. An axis that this leaves as it is adds no node.
    pub fn resize_axis(
        &mut self,
        x: ValueId,
        axis: usize,
        length: usize,
        sampling: Sampling,
        source: impl Fn(usize) -> f64,
    ) -> Lowered {
        check_table_length(length)?;
        let shape = self.shape(x);
        let input = *shape.get(axis).ok_or_else(|| Fault::damaged(format!("{shape:?} has no axis {axis}")))?;
        let last = input.saturating_sub(1);
        let positions: Vec<_> = (0..length).map(|index| source(index).clamp(0.0, last as f64)).collect();
        if positions.iter().copied().eq((0..input).map(|index| index as f64)) {
            return Ok(x);
        }
        let nearest = |round: fn(f64) -> f64| Op::Gather {
            axis,
            indices: positions.iter().map(|&position| round(position) as usize).collect(),
        };
        let tap = |&position: &f64| {
            let low = position as usize;
            Tap { low, high: last.min(low + 1), weight: position.fract() as f32 }
        };
        let op = match sampling {
            Sampling::Linear => Op::Interpolate { axis, taps: positions.iter().map(tap).collect() },
            Sampling::Floor => nearest(f64::floor),
            Sampling::Ceil => nearest(f64::ceil),
            Sampling::RoundDown => nearest(|position| (position - 0.5).ceil()),
            Sampling::RoundUp => nearest(f64::round),
        };
        self.add(op, &[x])
    }
}
