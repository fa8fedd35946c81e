//! Taking images out of a batch's tensors, and matching tensors whose axes are in different orders.

use icbench_graph::{Element, Tensor, TensorType};

pub fn stored_values(tensor: &Tensor) -> Vec<f32> {
    tensor.clone().with_quant(None).to_real()
}

/// What belongs to these `slots` of a batch, in which each image has an equal share of the memory.
pub fn rows(tensor: &Tensor, batch_size: usize, slots: &[usize]) -> Tensor {
    if slots.iter().copied().eq(0..batch_size) {
        return tensor.clone();
    }
    let ty = tensor.ty();
    let count = ty.count() / batch_size;
    let shape = match ty.shape.split_first() {
        Some((first, rest)) if first.is_multiple_of(batch_size) => [&[first / batch_size * slots.len()], rest].concat(),
        _ => vec![count * slots.len()],
    };
    let quant = ty.element.quant.clone().filter(|quant| quant.is_per_tensor());
    let mut selected = Tensor::zeros(TensorType::new(shape, Element { dtype: ty.dtype(), quant }));
    let share = count * ty.dtype().size();
    for (row, slot) in slots.iter().enumerate() {
        selected.bytes_mut()[row * share..][..share].copy_from_slice(&tensor.bytes()[slot * share..][..share]);
    }
    selected
}

/// `actual` with the type of `expected`, and its axes in the order that brings it closest. `None` if it cannot be.
///
/// The passes choose each value's order. One that they get wrong still shows, in what is computed from the value.
pub fn aligned(actual: &Tensor, expected: &Tensor) -> Option<Tensor> {
    let typed = |tensor: &Tensor| Tensor::from_bytes(expected.ty().clone(), tensor.bytes()).ok();
    let as_it_is = typed(actual).filter(|_| actual.ty().dtype() == expected.ty().dtype())?;
    if as_it_is == *expected {
        return Some(as_it_is);
    }
    let orders = orders(actual.shape(), expected.shape());
    let candidates = orders.iter().filter_map(|order| typed(&actual.transposed(order)));
    closest([as_it_is].into_iter().chain(candidates), expected)
}

/// The first of the `candidates` whose values are nearest to those `expected`.
pub fn closest(candidates: impl Iterator<Item = Tensor>, expected: &Tensor) -> Option<Tensor> {
    let expected = stored_values(expected);
    let distance = |tensor: &Tensor| -> f64 {
        stored_values(tensor).iter().zip(&expected).map(|(a, b)| f64::from((a - b).abs())).sum()
    };
    let measured = candidates.map(|tensor| (distance(&tensor), tensor));
    measured.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, tensor)| tensor)
}

/// The transpositions that move data and turn the shape `from` into `to`.
fn orders(from: &[usize], to: &[usize]) -> Vec<Vec<usize>> {
    let mut orders = vec![Vec::new()];
    for &length in to {
        let extended = |order: &Vec<usize>| {
            let free = (0..from.len()).filter(|axis| from[*axis] == length && !order.contains(axis));
            // Axes of length one are all alike.
            let distinct = free.take(if length == 1 { 1 } else { from.len() });
            distinct.map(|axis| [&order[..], &[axis]].concat()).collect::<Vec<_>>()
        };
        orders = orders.iter().flat_map(extended).collect();
    }
    orders.retain(|order| order.len() == from.len() && !order.iter().filter(|&&axis| from[axis] > 1).is_sorted());
    orders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_of_equal_length_are_told_apart_by_the_values() {
        let expected = Tensor::new([1, 3, 3, 3], (0..27_u8).collect());
        for order in [[0, 1, 2, 3], [0, 2, 3, 1], [0, 1, 3, 2]] {
            assert_eq!(aligned(&expected.transposed(&order), &expected).as_ref(), Some(&expected));
        }
        assert_eq!(aligned(&Tensor::new([2], vec![0_u8; 2]), &expected), None);
    }
}
