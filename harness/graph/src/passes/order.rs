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
