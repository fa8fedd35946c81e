//! A layer's float weights as `f16`, packed as the threads of a subgroup take them into fragments.

use std::borrow::Cow;

use half::f16;
use half::slice::HalfFloatSliceExt;
use icbench_graph::{Conv, DType, Layout};

use super::{Geometry, Layer, Prologue, is_depthwise};
use crate::context::Context;
use crate::kernel::fragments::STEP;
use crate::kernel::{Format, Table};

/// The filters of a panel, which has one step of the depth.
const PANEL_FILTERS: usize = 32;

/// The halves in a line of the cache.
const LINE: usize = 64;

/// The most filters of a joined group. Each multiplies the zeros of all the groups that it was joined with.
const MAX_JOINED_FILTERS: usize = 128;

/// Joins groups that are narrower than a panel. Matrices would be mostly padding for them, and loads mostly waste.
pub fn with_wider_groups<'a>(ctx: &Context, conv: &'a Conv) -> Cow<'a, Conv> {
    let is_float = conv.weights.ty().dtype() == DType::F32;
    if !(ctx.has_matrices() && is_float && conv.layout == Layout::Nhwc) || is_depthwise(conv) {
        return Cow::Borrowed(conv);
    }
    let filters = conv.weights.shape()[0] / conv.groups;
    let fits = |joined: usize| (joined * conv.weights.bytes().len()) as u64 <= ctx.caps.max_tensor_bytes();
    let divisors =
        (1..=MAX_JOINED_FILTERS / filters).filter(|&joined| conv.groups.is_multiple_of(joined) && fits(joined));
    let filling = divisors.clone().find(|joined| joined * filters >= PANEL_FILTERS);
    match filling.or(divisors.max()) {
        Some(joined) if joined > 1 => Cow::Owned(conv.with_joined_groups(joined)),
        _ => Cow::Borrowed(conv),
    }
}

impl Layer<'_> {
    /// Whether the weights can be packed as [`Self::panels`].
    pub fn has_panels(&self) -> bool {
        let bytes = (2 * self.panel_length()) as u64;
        self.is_float() && self.geometry.layout == Layout::Nhwc && bytes <= self.ctx.caps.max_tensor_bytes()
    }

    /// Whether fragments can take the input in octets, as it lies or as pairs of pixels.
    pub fn reads_octets(&self) -> bool {
        let in_octets = |id| self.ctx.shape(id)[3].is_multiple_of(8) && self.ctx.view(id).format == Format::F16;
        let second_input = match self.prologue {
            Some(Prologue::Gate { gate, .. }) => Some(gate),
            Some(Prologue::Shortcut { node, .. }) => Some(node.inputs[0]),
            _ => None,
        };
        let in_octets = self.channels().is_multiple_of(8)
            && self.ctx.view(self.input()).format == Format::F16
            && second_input.is_none_or(in_octets);
        self.has_panels() && (in_octets || self.reads_pixel_pairs())
    }

    /// Whether the input is bytes in three channels, which go two pixels to an octet.
    fn reads_pixel_pairs(&self) -> bool {
        let Geometry { from, window, .. } = self.geometry;
        let in_bytes = self.reads_pixels() && self.ctx.view(self.input()).format == Format::U8;
        in_bytes && from.c == 3 && window.dilation[1] == 1 && self.conv.groups == 1
    }

    /// The channels of octets that the depth takes through all taps before it goes on to the next.
    pub fn tap_channels(&self) -> usize {
        let channels = self.channels();
        if channels.is_multiple_of(LINE) { LINE } else { channels }
    }

    /// The weights of one filter in [`Self::panels`].
    pub fn panel_depth(&self) -> usize {
        let [rows, columns] = self.geometry.window.size;
        match self.prologue {
            Some(Prologue::Shortcut { conv, .. }) => self.geometry.from.c + conv.weights.shape()[3],
            _ if self.reads_pixel_pairs() => rows * columns.div_ceil(2) * 8,
            _ => self.conv.weights.shape()[1..].iter().product(),
        }
    }

    /// How many panels there are for each group, down its depth and across its filters.
    pub fn panel_counts(&self) -> [usize; 2] {
        [self.panel_depth().div_ceil(STEP), self.filters().div_ceil(PANEL_FILTERS)]
    }

    fn panel_length(&self) -> usize {
        self.conv.groups * self.panel_counts().iter().product::<usize>() * PANEL_FILTERS * STEP
    }

    /// A panel holds every fourth filter in turn, so that a subgroup's load of one octet a thread is contiguous.
    pub fn panels(&self) -> Table {
        let pack = || {
            let [down, across] = self.panel_counts();
            let mut packed = vec![f16::ZERO; self.panel_length()];
            for filter in 0..self.geometry.to.c {
                let group = filter / self.filters();
                let column = filter % self.filters();
                let place = column % 4 * (PANEL_FILTERS / 4) + column % PANEL_FILTERS / 4;
                for (step, values) in self.in_panel_order(filter).chunks(STEP).enumerate() {
                    let panel = (group * down + step) * across + column / PANEL_FILTERS;
                    let start = (panel * PANEL_FILTERS + place) * STEP;
                    packed[start..start + values.len()].convert_from_f32_slice(values);
                }
            }
            Table::new(Format::F16, bytemuck::cast_slice(packed.reinterpret_cast()).to_vec())
        };
        self.panels.get_or_init(pack).clone()
    }

    fn in_panel_order(&self, number: usize) -> Vec<f32> {
        let filter = filter_of(&self.conv, number);
        match self.prologue {
            Some(Prologue::Shortcut { conv, .. }) => [filter, filter_of(conv, number)].concat(),
            Some(Prologue::Norm { norm, .. }) => scaled_and_centred(filter, &norm.scale),
            _ if self.reads_pixel_pairs() => in_pixel_pairs(filter, self.geometry.window.size[1]),
            _ if self.reads_octets() => {
                let runs = self.channels() / self.tap_channels();
                let through_taps = |run| filter.chunks(self.tap_channels()).skip(run).step_by(runs);
                (0..runs).flat_map(through_taps).collect::<Vec<_>>().concat()
            }
            _ => filter.to_vec(),
        }
    }
}

fn filter_of(conv: &Conv, number: usize) -> &[f32] {
    let weights = conv.weights.values().expect("float weights");
    let depth = weights.len() / conv.weights.shape()[0];
    &weights[number * depth..][..depth]
}

/// A filter that sums to zero gives the same for a row as for that row less its mean. Each weight passes its rounding
/// error on to the next, so that this still holds in `f16`.
fn scaled_and_centred(filter: &[f32], scales: &[f32]) -> Vec<f32> {
    let scaled = filter.iter().zip(scales).map(|(weight, scale)| weight * scale);
    let mean = scaled.clone().sum::<f32>() / filter.len() as f32;
    let mut carry = 0.0;
    let round = |weight: f32| {
        let exact = weight - mean + carry;
        let rounded = f16::from_f32(exact).to_f32();
        carry = exact - rounded;
        rounded
    };
    scaled.map(round).collect()
}

/// A filter of three channels, with a fourth of zeros and its lines padded to an even width.
fn in_pixel_pairs(filter: &[f32], width: usize) -> Vec<f32> {
    let padded = |line: &[f32]| {
        let mut padded: Vec<_> = line.as_chunks().0.iter().flat_map(|&[r, g, b]| [r, g, b, 0.0]).collect();
        padded.resize(4 * width.next_multiple_of(2), 0.0);
        padded
    };
    filter.chunks(3 * width).flat_map(padded).collect()
}
