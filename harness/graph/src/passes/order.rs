//! Permutations of axes.

/// Axis `i` of a stored tensor is axis `order[i]` of the value that it stands for.
pub type Order = Vec<usize>;

pub fn natural(rank: usize) -> Order {
    (0..rank).collect()
}

pub fn permuted<T: Copy>(items: &[T], perm: &[usize]) -> Vec<T> {
    perm.iter().map(|&index| items[index]).collect()
}

pub fn inverse(perm: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; perm.len()];
    perm.iter().enumerate().for_each(|(position, &axis)| inverse[axis] = position);
    inverse
}

/// The order in which the same stored elements are the value reshaped from `from` to `to`, with axis 0 first.
///
/// There is none if the reshape joins axes that `order` keeps apart.
pub fn after_reshape(from: &[usize], order: &[usize], to: &[usize]) -> Option<Order> {
    let long_axes = |shape: &[usize]| (0..shape.len()).filter(|&axis| shape[axis] > 1).collect::<Vec<_>>();
    let stored: Order = order.iter().copied().filter(|&axis| from[axis] > 1).collect();
    if stored.is_sorted() {
        return Some(natural(to.len()));
    }
    // The axes of both shapes fall into groups that end where both have the same number of elements so far.
    let elements_through = |shape: &[usize], axis: usize| shape[..=axis].iter().product::<usize>();
    let ends = |shape: &[usize]| (0..shape.len()).map(|axis| elements_through(shape, axis)).collect::<Vec<_>>();
    let shared: Vec<usize> = ends(from).into_iter().filter(|end| ends(to).contains(end)).collect();
    let group = |shape: &[usize], axis: usize| shared.partition_point(|&end| end < elements_through(shape, axis));
    let members = |shape: &[usize], wanted: usize| {
        long_axes(shape).into_iter().filter(|&axis| group(shape, axis) == wanted).collect::<Vec<_>>()
    };
    let mut new = Order::new();
    for run in stored.chunk_by(|&a, &b| group(from, a) == group(from, b)) {
        let group = group(from, run[0]);
        (run == members(from, group)).then_some(())?;
        new.extend(members(to, group));
    }
    let place = usize::from(to[0] > 1);
    new.splice(place..place, (0..to.len()).filter(|&axis| to[axis] == 1));
    (new[0] == 0).then_some(new)
}
