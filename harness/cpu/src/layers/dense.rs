//! Dense and grouped convolution in NHWC, as a matrix product that reads each window where it lies.
//!
//! A row of a window is contiguous in NHWC, so the input is copied only to be padded or converted, or where the
//! matrix unit gains by [unfolding](super::unfold) it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use icbench_engine::Operand;
use icbench_graph::{Activation, Conv, DType, Element};

use super::dynamic::Scaling;
use super::integer::IntegerProduct;
use super::multiply::{Multiply, Pass, Segments};
use super::operands::{BF16_SIZE, float_depth, narrow, to_bf16_words};
use super::quantized::Rescale;
use super::{Geometry, Layer, Piece, Traits, unfold};
use crate::footprint::Footprint;
use crate::isa::{Isa, Tiles};
use crate::kernels::gemm::Walk;
use crate::kernels::operand::{Convert, Form};
use crate::memory::{Constants, Matrix};
use crate::program::{Task, by_block};

pub struct Dense {
    isa: &'static Isa,
    tiles: &'static Tiles,
    traits: Traits,
    groups: usize,
    segments: Segments,
    /// A row for each vector of output channels, group after group.
    weights: Matrix,
    /// A row for each group.
    bias: Matrix,
    activation: Activation,
    integer: Option<(IntegerProduct, Rescale)>,
    /// Takes the place of the rescaling in a dynamically quantized layer.
    dynamic: Option<Scaling>,
}

impl Dense {
    pub fn new(
        isa: &'static Isa,
        conv: &Conv,
        geometry: Geometry,
        elements: [&Element; 2],
        out_size: usize,
        constants: &mut Constants,
    ) -> Self {
        let (window, groups, lanes) = (conv.window, conv.groups, isa.lanes);
        let per_row = if groups == 1 && window.dilation[1] == 1 { 1 } else { window.size[1] };
        let length = window.size[1] / per_row * (geometry.input.c / groups);
        let mut segments =
            Segments { per_row, count: window.size[0] * per_row, length, depth: float_depth(isa, length) };
        let (integer, words, bias) = if elements[0].dtype == DType::F32 {
            (None, Arc::clone(&conv.weights), conv.bias.values::<f32>().unwrap_or_default().to_vec())
        } else {
            let (product, words, bias) = IntegerProduct::new(isa, conv, elements, &mut segments, constants);
            (Some((product, Rescale::new(isa, conv, elements, None, out_size == 4))), Arc::new(words), bias)
        };

        let tiles = integer.as_ref().map_or(isa.float_tiles(), |(product, _)| &product.kernels.tiles);
        let (channels, steps) = (geometry.output.c / groups, segments.count * segments.depth);
        let vectors = channels.div_ceil(lanes);
        let bias = pack_bias(isa, bias, groups, constants);
        let weights = constants.add(groups * vectors, steps * lanes, move |to: &mut [f32]| {
            let words: &[f32] = bytemuck::cast_slice(words.bytes());
            let rounds = tiles.operand == Operand::Bf16;
            let row = if rounds { segments.count * length } else { steps };
            let blocks = words.chunks(channels * row).flat_map(|group| group.chunks(lanes * row));
            for (to, block) in to.chunks_mut(steps * lanes).zip(blocks) {
                let rounded = rounds.then(|| to_bf16_words(block, length, segments.depth));
                interleave(rounded.as_deref().unwrap_or(block), steps, to);
            }
        });
        let traits = Traits {
            kind: match (tiles.operand, geometry.is_pointwise()) {
                (Operand::Int8, true) => "int8-pointwise",
                (Operand::Int8, false) => "int8-conv",
                (Operand::Bf16, true) => "bf16-pointwise",
                (Operand::Bf16, false) => "bf16-conv",
                (_, true) => "pointwise",
                (_, false) => "conv",
            },
            geometry,
            channelwise: false,
            channel_step: if groups == 1 { tiles.vector_step() * lanes } else { channels },
            row_step: 1,
            out_size,
            weight_bytes: weights.bytes(),
        };
        Self {
            isa,
            tiles,
            traits,
            groups,
            segments,
            weights,
            bias,
            activation: conv.activation,
            integer,
            dynamic: None,
        }
    }

    /// An integer layer whose sums go to `scaling`.
    pub fn dynamic(
        isa: &'static Isa,
        conv: &Conv,
        geometry: Geometry,
        bytes: &Element,
        scaling: Scaling,
        constants: &mut Constants,
    ) -> Self {
        Self { dynamic: Some(scaling), ..Self::new(isa, conv, geometry, [bytes; 2], size_of::<f32>(), constants) }
    }

    /// The input under `piece`, as a row of elements per image row; copied if it must be padded or converted.
    fn operand(&self, piece: &Piece, task: &mut Task) -> Matrix {
        let (geometry, isa) = (self.traits.geometry, self.isa);
        let (form, padding) =
            self.integer.as_ref().map_or((None, 0), |(product, _)| (Some(product.form), product.padding));
        let (real, channels) = (geometry.input_rows(&piece.rows), geometry.input.c);
        // A pointwise layer may be given its pixels in rows of any width.
        let real = if geometry.is_pointwise() { piece.rows.clone() } else { real };
        let input = (!real.is_empty()).then(|| piece.input.get(real.clone()).in_rows_of(piece.input.width * channels));
        let size = form.map_or(if isa.bf16.is_some() { BF16_SIZE } else { 4 }, Form::size);
        let unchanged = size == piece.input.origin.size() && form.is_none_or(|form| form == Form::Byte { flip: 0 });
        // A padded segment reaches past its cells. What it meets there must be finite, since its weights are zero.
        let overhang = self.segments.depth * 4 / size - self.segments.length;
        if let Some(input) = input.filter(|_| unchanged && overhang == 0 && !geometry.is_padded()) {
            return input;
        }

        let (rows, window) = (geometry.padded_rows(&piece.rows), geometry.window);
        let width = (window.pad_before[1] + piece.input.width + window.pad_after[1]) * channels;
        let space = task.scratch.take(1, rows.len() * width + overhang, size);
        let copy = space.columns(0..rows.len() * width).in_rows_of(width);
        let inside = input.map(|input| {
            let (top, left) = (real.start + window.pad_before[0] - rows.start, window.pad_before[1] * channels);
            let inside = copy.rows(top..top + real.len()).columns(left..left + input.width());
            if inside.is_dense() { [input, inside].map(|m| m.in_rows_of(m.count())) } else { [input, inside] }
        });
        task.push(Footprint::writing(space).reading(input), move |memory| {
            let (mut filled, end) = (memory.at::<u8>(copy), memory.at::<u8>(copy).wrapping_add(space.bytes()));
            // SAFETY: the checked footprint. The rows of `to` lie in order within `copy`, with padding between them.
            unsafe {
                for (from, to, row) in
                    inside.iter().flat_map(|&[from, to]| (0..to.height()).map(move |row| (from, to, row)))
                {
                    let (from, to) = (from.row(row), to.row(row));
                    let start = memory.at::<u8>(to);
                    filled.write_bytes(padding, start.offset_from_unsigned(filled));
                    match form {
                        _ if unchanged => start.copy_from_nonoverlapping(memory.at(from), from.bytes()),
                        Some(form) => (isa.convert)(&Convert { form, from: memory.span(from), to: start }),
                        None => narrow(isa, Activation::Identity, from, to, memory),
                    }
                    filled = start.add(to.bytes());
                }
                filled.write_bytes(padding, end.offset_from_unsigned(filled));
            }
        });
        copy
    }

    /// Adds the product for some channels of one group.
    fn emit_group(&self, piece: &Piece, operand: Matrix, group: usize, channels: Range<usize>, task: &mut Task) {
        let (Geometry { input, output, window }, isa) = (self.traits.geometry, self.isa);
        let (pixel, line) = (input.c * operand.size(), operand.stride() * operand.size());
        let walk = if self.traits.geometry.is_pointwise() {
            Walk { row_stride: pixel, line: usize::MAX, line_stride: 0 }
        } else {
            Walk { row_stride: window.stride[1] * pixel, line: output.w, line_stride: window.stride[0] * line }
        };
        let Segments { per_row, count, depth, .. } = self.segments;
        let offset = |segment: usize| {
            let (row, column) = (segment / per_row * window.dilation[0], segment % per_row * window.dilation[1]);
            row * line + column * pixel + group * (pixel / self.groups)
        };
        let segments: Vec<_> = (0..count).map(offset).collect();

        let first = channels.start - group * (output.c / self.groups);
        let vectors = first / isa.lanes..(first + channels.len()).div_ceil(isa.lanes);
        let per_group = self.weights.height() / self.groups;
        let own = channels.start - piece.channels.start..channels.end - piece.channels.start;
        let out = piece.output.columns(own.clone());
        let weights = self.weights.rows(group * per_group + vectors.start..group * per_group + vectors.end);
        let mut multiply = Multiply {
            tiles: piece.tiling.pick(self.tiles),
            passes: Pass::cut(&segments, depth, piece.tiling.depth_for(self.tiles)),
            walk,
            column_bias: Some(self.bias.row(group).columns(first..vectors.end * isa.lanes)),
            addend: piece.residual.map(|residual| residual.columns(own)),
            activation: self.activation,
            ..Multiply::plain(isa, piece.tiling, operand, weights)
        };
        if let Some((product, _)) = &self.integer {
            multiply.row_bias = product.row_terms(&multiply, segments.clone(), depth, out.height(), task);
        }
        if window.stride != [1, 1] && unfold::pays(&multiply, out.height()) {
            unfold::emit(&mut multiply, segments, depth, out.height(), task);
        }
        match &self.integer {
            Some((_, rescale)) => {
                if let Some(scaling) = self.dynamic {
                    return scaling.emit(multiply, out, task);
                }
                if (out.size() == 4 || self.tiles.on_matrix_unit) && rescale.epilogue(0).is_some() {
                    multiply.rescale = Some((rescale.clone(), channels.start));
                    return multiply.emit(out, task);
                }
                let (rows, columns) = multiply.block_shape(out.height());
                let (sums, rescale) = (task.scratch.take(rows, columns, 4), rescale.clone());
                task.push(multiply.footprint(out, sums), move |memory| {
                    multiply.run_blocks(memory, out, Some(sums), |column, sums, place| {
                        rescale.run(memory, sums, false, channels.start + column, place);
                    });
                });
            }
            None => multiply.emit_activated(isa, out, task),
        }
    }
}

impl Layer for Dense {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn tiles(&self) -> Option<&'static Tiles> {
        Some(self.tiles)
    }

    fn emit(&self, piece: &Piece, task: &mut Task) {
        let start = task.scratch.mark();
        let (operand, size) = (self.operand(piece, task), self.traits.geometry.output.c / self.groups);
        let mark = task.scratch.mark();
        for (group, own) in by_block(piece.channels.clone(), size) {
            let channels = group * size + own.start..group * size + own.end;
            self.emit_group(piece, operand, group, channels, task);
            task.scratch.release(mark);
        }
        task.scratch.release(start);
    }
}

/// A row for each group, in whole vectors.
pub fn pack_bias(isa: &Isa, bias: Vec<f32>, groups: usize, constants: &mut Constants) -> Matrix {
    let channels = bias.len() / groups;
    let padded = channels.next_multiple_of(isa.lanes);
    constants.add(groups, padded, move |to: &mut [f32]| {
        to.chunks_mut(padded).zip(bias.chunks(channels)).for_each(|(to, from)| to[..channels].copy_from_slice(from));
    })
}

/// Joins float groups that are narrower than a vector, with weights of zero between them.
///
/// The vector operations are as many as before, but in fewer and longer sums.
pub fn with_wider_groups<'a>(isa: &Isa, conv: &'a Conv) -> Cow<'a, Conv> {
    let width = conv.weights.shape()[0] / conv.groups;
    let joined = (2..=isa.lanes / width).rfind(|&joined| conv.groups.is_multiple_of(joined));
    match joined.filter(|_| conv.weights.values::<f32>().is_some()) {
        Some(joined) => Cow::Owned(conv.with_joined_groups(joined)),
        None => Cow::Borrowed(conv),
    }
}

/// Writes rows of `steps` words as the lanes of `steps` vectors, in blocks that stay in cache.
pub fn interleave(rows: &[f32], steps: usize, to: &mut [f32]) {
    const BLOCK: usize = 64;
    let lanes = to.len() / steps;
    for (block, to) in to.chunks_mut(BLOCK * lanes).enumerate() {
        for (lane, row) in rows.chunks(steps).enumerate() {
            to.chunks_exact_mut(lanes).zip(&row[block * BLOCK..]).for_each(|(vector, &word)| vector[lane] = word);
        }
    }
}
