//! The geometry of convolution and pooling.

use std::fmt;

/// The order of a four-dimensional tensor's axes in memory. Shapes are always given in that order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layout {
    Nhwc,
    Nchw,
}

/// The four sizes of an image tensor, whatever its layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dims {
    pub n: usize,
    pub h: usize,
    pub w: usize,
    pub c: usize,
}

impl Layout {
    /// Reads a shape of rank four.
    pub fn dims(self, shape: &[usize]) -> Option<Dims> {
        match (self, shape) {
            (Self::Nhwc, &[n, h, w, c]) | (Self::Nchw, &[n, c, h, w]) => Some(Dims { n, h, w, c }),
            _ => None,
        }
    }

    pub fn shape(self, Dims { n, h, w, c }: Dims) -> Vec<usize> {
        match self {
            Self::Nhwc => vec![n, h, w, c],
            Self::Nchw => vec![n, c, h, w],
        }
    }

    /// The `perm` of the transposition from this layout to `other`.
    pub fn permutation_to(self, other: Self) -> [usize; 4] {
        match (self, other) {
            (Self::Nhwc, Self::Nchw) => [0, 3, 1, 2],
            (Self::Nchw, Self::Nhwc) => [0, 2, 3, 1],
            _ => [0, 1, 2, 3],
        }
    }

    /// The axes of rows and of columns.
    pub fn spatial_axes(self) -> [usize; 2] {
        match self {
            Self::Nhwc => [1, 2],
            Self::Nchw => [2, 3],
        }
    }

    pub fn channel_axis(self) -> usize {
        match self {
            Self::Nhwc => 3,
            Self::Nchw => 1,
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nhwc => "nhwc",
            Self::Nchw => "nchw",
        })
    }
}

/// A rule that pads so that the output has `ceil(input / stride)` positions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Padding {
    /// An odd cell goes after the input: TensorFlow's `SAME`, ONNX's `SAME_UPPER`.
    SameUpper,
    /// An odd cell goes before the input.
    SameLower,
}

/// A sliding window. Each pair is rows, then columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Window {
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub pad_before: [usize; 2],
    pub pad_after: [usize; 2],
}

impl Window {
    /// An undilated window without padding.
    pub fn new(size: [usize; 2], stride: [usize; 2]) -> Self {
        Self { size, stride, dilation: [1, 1], pad_before: [0, 0], pad_after: [0, 0] }
    }

    /// The same window with `padding` worked out for an input of that height and width.
    pub fn padded(mut self, padding: Padding, input: [usize; 2]) -> Self {
        for (axis, length) in input.into_iter().enumerate() {
            let stride = self.stride[axis].max(1);
            let last_start = length.div_ceil(stride).saturating_sub(1) * stride;
            let total = last_start.saturating_add(self.span(axis)).saturating_sub(length);
            self.pad_before[axis] = if padding == Padding::SameUpper { total / 2 } else { total.div_ceil(2) };
            self.pad_after[axis] = total - self.pad_before[axis];
        }
        self
    }

    /// The input cells between the window's first and last tap, inclusive.
    pub fn span(&self, axis: usize) -> usize {
        self.size[axis].saturating_sub(1).saturating_mul(self.dilation[axis]).saturating_add(1)
    }

    pub fn taps(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// The output's height and width: every position at which the window lies inside the padded input.
    pub fn output(&self, input: [usize; 2]) -> Result<[usize; 2], String> {
        const LIMIT: usize = 1 << 24;
        let mut steps = self.size.iter().chain(&self.stride).chain(&self.dilation);
        let mut pads = self.pad_before.iter().chain(&self.pad_after);
        if steps.any(|step| !(1..=LIMIT).contains(step)) || pads.any(|&pad| pad > LIMIT) {
            return Err(format!("a size, stride, dilation or padding is out of range in {self:?}"));
        }
        let length = |axis: usize| {
            let padded = input[axis] + self.pad_before[axis] + self.pad_after[axis];
            padded.checked_sub(self.span(axis)).map(|room| room / self.stride[axis] + 1)
        };
        match (length(0), length(1)) {
            (Some(height), Some(width)) => Ok([height, width]),
            _ => Err(format!("a {:?} window does not fit an input of {input:?}", self.size)),
        }
    }

    /// The taps of output position `output` that are not in the padding, each with the input index that it reads.
    #[inline]
    pub fn real_taps(
        &self,
        axis: usize,
        output: usize,
        length: usize,
    ) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
        let (start, pad, dilation) = (output * self.stride[axis], self.pad_before[axis], self.dilation[axis]);
        let first_from = |edge: usize| edge.saturating_sub(start).div_ceil(dilation).min(self.size[axis]);
        (first_from(pad)..first_from(pad + length)).map(move |tap| (tap, start + tap * dilation - pad))
    }

    /// The input index that tap `tap` of output position `output` reads, or `None` in the padding.
    #[inline]
    pub fn source(&self, axis: usize, output: usize, tap: usize, length: usize) -> Option<usize> {
        let padded = output * self.stride[axis] + tap * self.dilation[axis];
        padded.checked_sub(self.pad_before[axis]).filter(|&index| index < length)
    }
}
