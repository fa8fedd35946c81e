//! `Einsum` of two operands, as a matrix product between transposes.

use icbench_graph::{Op, ValueId};

use super::{Call, missing, unsupported};
use crate::Fault;
use crate::lower::{Emitter, Lowered};

/// A value, and the label of each of its axes.
struct Term {
    value: ValueId,
    labels: Vec<char>,
}

/// The labels of `text` for a tensor of `rank` axes. Those of an ellipsis are digits, which count from its end.
fn labels(text: &str, rank: usize) -> Vec<char> {
    let Some((before, after)) = text.split_once("...") else { return text.chars().collect() };
    let hidden = ('0'..='9').take(rank.saturating_sub(before.len() + after.len())).collect::<Vec<_>>();
    before.chars().chain(hidden.into_iter().rev()).chain(after.chars()).collect()
}

fn has_repeats(labels: &[char]) -> bool {
    (0..labels.len()).any(|index| labels[..index].contains(&labels[index]))
}

impl Term {
    fn axis(&self, label: char) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    fn lengths(&self, emit: &Emitter<'_>, labels: &[char]) -> Vec<usize> {
        labels.iter().filter_map(|&label| Some(emit.shape(self.value)[self.axis(label)?])).collect()
    }

    fn transposed(&self, emit: &mut Emitter<'_>, labels: &[char]) -> Lowered {
        let perm = labels.iter().filter_map(|&label| self.axis(label)).collect();
        emit.step(Op::Transpose { perm }, &[self.value], None)
    }

    fn matrices(&self, emit: &mut Emitter<'_>, stack: &[char], rows: &[char], columns: &[char]) -> Lowered {
        let matrix = [rows, columns].map(|labels| self.lengths(emit, labels).iter().product());
        let shape = [&self.lengths(emit, stack)[..], &matrix].concat();
        let ordered = self.transposed(emit, &[stack, rows, columns].concat())?;
        emit.reshape(ordered, &shape)
    }
}

pub fn einsum(call: &mut Call<'_, '_>) -> Lowered {
    let equation = call.node.string("equation")?.ok_or_else(|| missing("equation"))?.replace(' ', "");
    let refusal =
        || unsupported(format!("the equation {equation:?}, which is not one matrix product with a stated output,"));
    let parts = equation.split_once("->").and_then(|(operands, output)| Some((operands.split_once(',')?, output)));
    let (Some(((left, right), output)), 2) = (parts, call.inputs.len()) else { return refusal() };
    let term = |index: usize, text: &str| {
        let value = call.input(index)?;
        let labels = labels(text, call.emit.rank(value));
        if labels.len() != call.emit.rank(value) {
            return Err(Fault::damaged(format!("{text:?} does not fit shape {:?}", call.emit.shape(value))));
        }
        Ok(Term { value, labels })
    };
    let a = term(0, left)?;
    let b = term(1, right)?;
    let hidden = [&a, &b].map(|term| term.labels.iter().filter(|label| label.is_ascii_digit()).count());
    let output = labels(output, output.replace('.', "").len() + hidden[0].max(hidden[1]));

    let select = |term: &Term, other: &Term, shared: bool, kept: bool| -> Vec<char> {
        let fits = |label: &char| other.labels.contains(label) == shared && output.contains(label) == kept;
        term.labels.iter().copied().filter(fits).collect()
    };
    let stack = select(&a, &b, true, true);
    let summed = select(&a, &b, true, false);
    let rows = select(&a, &b, false, true);
    let columns = select(&b, &a, false, true);
    let labels = [&stack[..], &rows, &columns].concat();
    let sums_alone = !select(&a, &b, false, false).is_empty() || !select(&b, &a, false, false).is_empty();
    if labels.len() != output.len()
        || sums_alone
        || [&a.labels, &b.labels, &output].iter().any(|labels| has_repeats(labels))
    {
        return refusal();
    }
    let emit = &mut call.emit;
    if a.lengths(emit, &summed) != b.lengths(emit, &summed) {
        return Err(Fault::damaged("its operands differ in an axis that it sums over"));
    }
    let operands = [a.matrices(emit, &stack, &rows, &summed)?, b.matrices(emit, &stack, &summed, &columns)?];
    let product = emit.add(Op::MatMul, &operands)?;
    let shape = [&emit.shape(product)[..stack.len()], &a.lengths(emit, &rows), &b.lengths(emit, &columns)].concat();
    Term { value: emit.reshape(product, &shape)?, labels }.transposed(emit, &output)
}
