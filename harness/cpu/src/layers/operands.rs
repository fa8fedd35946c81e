//! Puts floats into the forms that the plan's products multiply: `f32` or bf16.

use icbench_graph::Activation;

use crate::footprint::{Area, Footprint};
use crate::isa::Isa;
use crate::kernels::bf16::{Narrow, PairedPanels, TransposedPairedPanels, nearest};
use crate::kernels::movement::{Move, TransposedPanels};
use crate::memory::{Matrix, Memory};
use crate::program::Task;

/// The bytes of a bf16.
pub const BF16_SIZE: usize = 2;

/// The words that hold `length` floats of a sum, with their padding.
pub fn float_depth(isa: &Isa, length: usize) -> usize {
    isa.bf16.as_ref().map_or(length, |bf16| bf16.tiles.padded_depth(length.div_ceil(2)))
}

/// Rounds rows of `length` weights to bf16, as rows of `depth` words that zeros fill up.
pub fn to_bf16_words(weights: &[f32], length: usize, depth: usize) -> Vec<f32> {
    let mut words = vec![0f32; weights.len() / length * depth];
    for (to, from) in words.chunks_mut(depth).zip(weights.chunks(length)) {
        bytemuck::cast_slice_mut(to).iter_mut().zip(from).for_each(|(to, &weight)| *to = nearest(weight));
    }
    words
}

/// Stores the activations of `from` as bf16, and zeros in any further columns of `to`.
pub fn narrow(isa: &Isa, activation: Activation, from: Matrix, to: Matrix, memory: &Memory) {
    let kernels = isa.bf16.as_ref().expect("only a plan in bf16 has such tensors");
    let whole = from.is_dense() && to.is_dense() && from.width() == to.width();
    let args = Narrow {
        activation,
        from: memory.at(from),
        from_stride: from.stride(),
        rows: if whole { 1 } else { from.height() },
        columns: if whole { from.count() } else { from.width() },
        to: memory.at(to),
        to_stride: to.stride(),
        padding: to.width() - from.width(),
    };
    // SAFETY: the caller's checked footprint has both matrices, which are of one height.
    unsafe { (kernels.narrow)(&args) }
}

/// Scratch for the rows of `a` as bf16, if the plan multiplies those.
pub fn narrow_space(isa: &Isa, a: Matrix, task: &mut Task) -> Option<Matrix> {
    isa.bf16.as_ref().map(|_| task.scratch.take(a.height(), 2 * float_depth(isa, a.width()), BF16_SIZE))
}

/// Rows of floats as the `a` of a product: themselves, or a copy in bf16 for which this adds the call.
pub fn pack_rows(isa: &'static Isa, a: Matrix, task: &mut Task) -> Matrix {
    let Some(copy) = narrow_space(isa, a, task) else { return a };
    task.push(Footprint::writing(copy).reading([a]), move |memory| narrow(isa, Activation::Identity, a, copy, memory));
    copy
}

/// Adds the call that packs rows of floats as the `b` of a product, and returns where they will be.
pub fn pack_panels(isa: &'static Isa, from: Matrix, task: &mut Task) -> Matrix {
    let depth = float_depth(isa, from.height());
    let (panels, written) = panel_space(isa, depth, from.width(), task);
    task.push(Footprint::writing(written).reading([from]), move |memory| {
        let matrix = Move::between(memory, from, panels);
        // SAFETY: the checked footprint has a vector for each word of the depth and vector column of `from`.
        unsafe {
            match &isa.bf16 {
                Some(bf16) => (bf16.panels)(&PairedPanels { matrix, depth }),
                None => (isa.panels)(&matrix),
            }
        }
    });
    panels
}

/// As [`pack_panels`], for the transpose of `from` times `scale`.
pub fn pack_transposed(isa: &'static Isa, from: Matrix, scale: f32, task: &mut Task) -> Matrix {
    let depth = float_depth(isa, from.width());
    let (panels, written) = panel_space(isa, depth, from.height(), task);
    task.push(Footprint::writing(written).reading([from]), move |memory| {
        let matrix = Move::between(memory, from, panels);
        // SAFETY: the checked footprint has a vector for each word of the depth and vector of rows of `from`.
        unsafe {
            match &isa.bf16 {
                Some(bf16) => {
                    (bf16.transposed_panels)(&TransposedPairedPanels { panels: PairedPanels { matrix, depth }, scale });
                }
                None => (isa.transposed_panels)(&TransposedPanels { matrix, scale }),
            }
        }
    });
    panels
}

/// Scratch for the `b` of a product, with a row for each vector column, and what packing writes of it.
pub fn panel_space(isa: &Isa, depth: usize, columns: usize, task: &mut Task) -> (Matrix, Area) {
    let vectors = columns.div_ceil(isa.lanes);
    // A spare vector between the columns keeps them from sharing cache sets.
    let panels = task.scratch.take(vectors, (depth + 1) * isa.lanes, 4).columns(0..depth * isa.lanes);
    (panels, Area::of::<f32>(panels, vectors, depth * isa.lanes))
}
