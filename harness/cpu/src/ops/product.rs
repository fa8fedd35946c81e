//! Matrix products between two computed tensors.

use super::{PlacedNode, Walk, strides};
use crate::layers::{Multiply, pack_panels, pack_rows};
use crate::memory::Matrix;
use crate::program::{Task, by_block};

/// The multiply-adds that take as long as one element of a plain operator.
pub const MACS_PER_ELEMENT: usize = 16;

/// Threads share the rows of `a`, or the columns of `b` if those are more, so that little is packed twice.
pub fn matrix_product(node: &PlacedNode) -> Vec<Task> {
    let PlacedNode { isa, tiling, .. } = *node;
    let [a, b] = [&node.inputs[0], &node.inputs[1]];
    let &[ref batches @ .., rows, columns] = &node.output.ty.shape[..] else { unreachable!("a product has matrices") };
    let depth = b.ty.shape[batches.len()];
    let steps = [a, b].map(|side| strides(&side.ty));
    let outer = Walk::new(batches.iter().enumerate().map(|(axis, &length)| (length, [steps[0][axis], steps[1][axis]])));
    let by_column = columns > rows;
    let units = if by_column { columns.div_ceil(isa.lanes) } else { rows };
    let work = node.output.ty.count().saturating_mul(depth) / MACS_PER_ELEMENT;
    Task::share(outer.count() * units, work, node.threads, &|part, task| {
        let mut packed = Packed::default();
        for (block, own) in by_block(part, units) {
            let own_rows = if by_column { 0..rows } else { own.clone() };
            let own_columns =
                if by_column { own.start * isa.lanes..columns.min(own.end * isa.lanes) } else { 0..columns };
            let [a_start, b_start] = outer.at(block).map(|offset| offset as usize);
            let a = a.data.columns(a_start..a_start + rows * depth).in_rows_of(depth).rows(own_rows.clone());
            let b = b.data.columns(b_start..b_start + depth * columns).in_rows_of(columns).columns(own_columns.clone());
            let [b] = packed.get([b], task, |task| [pack_panels(isa, b, task)]);
            let out = node.output.data.in_rows_of(columns).rows(block * rows..(block + 1) * rows);
            let mark = task.scratch.mark();
            let a = pack_rows(isa, a, task);
            Multiply::plain(isa, tiling, a, b).emit(out.rows(own_rows).columns(own_columns), task);
            task.scratch.release(mark);
        }
    })
}

/// The matrices that were packed last, and their panels, which are all of a task's scratch between its products.
#[derive(Default)]
pub struct Packed<const N: usize>(Option<([Matrix; N], [Matrix; N])>);

impl<const N: usize> Packed<N> {
    pub fn get(
        &mut self,
        sources: [Matrix; N],
        task: &mut Task,
        pack: impl Fn(&mut Task) -> [Matrix; N],
    ) -> [Matrix; N] {
        self.0.take_if(|(packed, _)| *packed != sources);
        let repack = || {
            task.scratch.release(0);
            (sources, pack(task))
        };
        self.0.get_or_insert_with(repack).1
    }
}
