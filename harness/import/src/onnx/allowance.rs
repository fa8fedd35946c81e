//! Keeps the memory that reading takes in proportion to the tensors that the file stores.
//!
//! A node costs a few bytes in a file, yet may copy shared weights or build a table, so many nodes could multiply a
//! small file into gigabytes.

use icbench_graph::{Dynamic, Graph, Norm, Op, ValueId};

use crate::Fault;

/// What any model may hold, and how much more for each stored byte. An 8-bit weight is held as floats in several
/// orders before it is an integer again.
const FREE_BYTES: usize = 1 << 27;
const BYTES_PER_STORED_BYTE: usize = 32;

/// For constants that the reader works out, which the graph would take for stored tensors and allow more folding for.
const COMPUTED_BYTES: usize = 1 << 22;

#[derive(Default)]
pub struct Allowance {
    held: usize,
    computed: usize,
}

impl Allowance {
    /// Counts the constant, weights or table of the new value `id`.
    pub fn hold(&mut self, graph: &Graph, id: ValueId, stored_bytes: usize) -> Result<(), Fault> {
        self.held += match graph.producer(id).map(|node| &node.op) {
            Some(Op::Conv(conv) | Op::Dynamic(Dynamic::Conv { conv, .. })) => conv.weights.bytes().len(),
            Some(Op::Gather { indices, .. }) => size_of_val(&indices[..]),
            Some(Op::Interpolate { taps, .. }) => size_of_val(&taps[..]),
            Some(
                Op::ScaleShift { scale, .. }
                | Op::LayerNorm(Norm { scale, .. })
                | Op::GroupNorm { norm: Norm { scale, .. }, .. },
            ) => 2 * size_of_val(&scale[..]),
            _ => graph.constant(id).map_or(0, |constant| constant.bytes().len()),
        };
        if self.held > FREE_BYTES + stored_bytes.saturating_mul(BYTES_PER_STORED_BYTE) {
            let held = self.held;
            return Err(Fault::unsupported(format!(
                "its {stored_bytes} bytes of tensors grow to over {held} when read"
            )));
        }
        Ok(())
    }

    pub fn compute(&mut self, bytes: usize) -> Result<(), Fault> {
        self.computed += bytes;
        self.check_room(0)
    }

    /// Refuses work on a constant before it is done, if a result of at least `bytes` could not be kept.
    pub fn check_room(&self, bytes: usize) -> Result<(), Fault> {
        if self.computed + bytes > COMPUTED_BYTES {
            return Err(Fault::unsupported("the constants that the model computes are over the limit of 4 MiB"));
        }
        Ok(())
    }
}
