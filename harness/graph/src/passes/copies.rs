//! Rules that do in one copy what a file does in several.

use super::order::{inverse, natural};
use super::rule::{Candidate, Context, Replacement};
use super::view::View;
use crate::{DType, MAX_RANK, Op, Tensor, TensorType, eval};

/// A gather is quick when it moves at least this many neighbouring elements at a time.
const MIN_BLOCK: usize = 16;

/// The most inputs that merging may give a concatenation.
const MAX_PARTS: usize = 64;

/// A binary operator broadcasts by itself, so an operand need not be repeated first.
pub fn drop_broadcast(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Binary { .. } = node.op else { return None };
    (0..2).find_map(|position| {
        let repeat = context.graph().producer(node.inputs[position])?;
        let Op::Gather { axis, .. } = repeat.op else { return None };
        let other = context.shape(node.inputs[1 - position]);
        (context.shape(repeat.inputs[0])[axis] == 1 && other[axis] > 1).then_some(())?;
        let mut node = node.clone();
        node.inputs[position] = repeat.inputs[0];
        Some(Replacement::Node(node))
    })
}

/// A concatenation takes the parts of another along the same axis.
pub fn merge_concats(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Concat { .. } = node.op else { return None };
    let mut parts = Vec::new();
    for id in &node.inputs {
        let inner = context.sole_producer(*id).filter(|inner| inner.op == node.op);
        parts.extend(inner.map_or(std::slice::from_ref(id), |inner| &inner.inputs));
    }
    (parts != node.inputs && parts.len() <= MAX_PARTS)
        .then(|| Replacement::Node(node.replaced(node.op.clone(), &parts)))
}

/// Two transposes with a reshape between them are one, over finer axes.
pub fn merge_transposes(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Transpose { .. } = node.op else { return None };
    let first = context.sole_producer_before_reshape(node.inputs[0])?;
    let Op::Transpose { .. } = first.op else { return None };
    let between = View::of(context.graph().ty(first.inputs[0])).after(&first.op)?;
    let view = View { shape: context.shape(node.inputs[0]).to_vec(), ..between }.after(&node.op)?;
    let mut stored = natural(view.runs.len());
    stored.sort_by_key(|&run| std::cmp::Reverse(view.runs[run].stride));
    let mut shape: Vec<usize> = stored.iter().map(|&run| view.runs[run].length).collect();
    let mut perm = inverse(&stored);
    if perm.first() != Some(&0) {
        // A first axis that stays in place lets the batch size change.
        shape.insert(0, 1);
        perm = [0].into_iter().chain(perm.iter().map(|axis| axis + 1)).collect();
    }
    (shape.len() <= MAX_RANK).then_some(())?;
    Some(node.reshape(node.fed(Op::Transpose { perm }, [node.reshape(first.inputs[0], &shape)]), &view.shape))
}

/// Slices of one tensor that are joined again along their axis, as a roll is written.
pub fn gather_for_roll(context: &Context, node: &Candidate) -> Option<Replacement> {
    let Op::Concat { axis } = node.op else { return None };
    let x = *context.sole_producer(node.inputs[0])?.inputs.first()?;
    let whole = context.shape(x);
    let mut parts = Vec::new();
    for &part in &node.inputs {
        let slice = context.sole_producer(part).filter(|slice| slice.inputs == [x])?;
        let Op::Slice { starts, steps, shape } = &slice.op else { return None };
        let only_along_axis = |other: usize| steps[other] == 1 && (other == axis || shape[other] == whole[other]);
        (0..shape.len()).all(only_along_axis).then_some(())?;
        parts.push(starts[axis]..starts[axis] + shape[axis]);
    }
    (whole[axis + 1..].iter().product::<usize>() >= MIN_BLOCK).then_some(())?;
    context.may_copy(context.output_shape(node)?[axis].checked_mul(size_of::<usize>())?)?;
    Some(node.fed(Op::Gather { axis, indices: parts.into_iter().flatten().collect() }, [x.into()]))
}

/// How many neighbouring elements of a tensor of `shape` always move together under `op`.
fn block_of(op: &Op, shape: &[usize]) -> Option<usize> {
    let last_moved = match op {
        Op::Gather { axis, .. } => *axis,
        Op::Transpose { perm } => (0..perm.len()).rfind(|&axis| perm[axis] != axis)?,
        _ => return None,
    };
    Some(shape[last_moved + 1..].iter().product())
}

/// What `op` makes of `blocks`, which has one entry for each `block` elements of a tensor of `shape`.
fn moved_blocks(op: &Op, shape: &[usize], block: usize, blocks: Tensor) -> Option<Tensor> {
    let mut shape = shape.to_vec();
    let mut rest = block;
    for length in shape.iter_mut().rev() {
        let shared = greatest_common_divisor(*length, rest);
        *length /= shared;
        rest /= shared;
    }
    let blocks = blocks.reshaped(shape);
    let ty = crate::infer::output_type(op, &[blocks.ty()], None).ok()?;
    Some(eval::evaluate(op, &[&blocks], &ty))
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// A gather and another gather or a transpose, which both move whole pixels, are one gather: shifted windows.
pub fn merge_into_gather(context: &Context, node: &Candidate) -> Option<Replacement> {
    let between = context.graph().ty(node.inputs[0]);
    let second_block = block_of(&node.op, &between.shape)?;
    let first = context.sole_producer_before_reshape(node.inputs[0])?;
    let source = context.graph().ty(first.inputs[0]);
    let block = greatest_common_divisor(block_of(&first.op, &source.shape)?, second_block);
    let gathers = [&first.op, &node.op].iter().any(|op| matches!(op, Op::Gather { .. }));
    (gathers && block >= MIN_BLOCK).then_some(())?;
    let output = context.output_shape(node)?;
    let count = source.count() / block;
    let most = source.count().max(between.count()).max(output.iter().product()) / block;
    context.may_copy(most.checked_mul(size_of::<usize>())?)?;
    let blocks = Tensor::from_integers(&TensorType::new([count], DType::I64), 0..count as i64);
    let blocks = moved_blocks(&first.op, &source.shape, block, blocks)?;
    let blocks = moved_blocks(&node.op, &between.shape, block, blocks)?;
    let mut indices: Vec<usize> = blocks.to_integers().into_iter().map(|index| index as usize).collect();

    // Rows of the batch that are all treated alike keep their axis.
    let treats_alike = |&rows: &usize| {
        let share = indices.len() / rows;
        count.is_multiple_of(rows)
            && indices.len().is_multiple_of(rows)
            && (0..indices.len()).all(|at| indices[at] == indices[at % share] + at / share * (count / rows))
    };
    let rows = [source.shape[0], output[0]].into_iter().find(treats_alike).unwrap_or(1);
    indices.truncate(indices.len() / rows);
    let pixels = node.reshape(first.inputs[0], &[rows, count / rows, block]);
    Some(node.reshape(node.fed(Op::Gather { axis: 1, indices }, [pixels]), &output))
}
