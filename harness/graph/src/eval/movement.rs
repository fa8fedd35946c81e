//! Operators that only move data.

use std::borrow::Cow;

use super::elementwise::cast;
use crate::{Scalar, Tensor, TensorType, with_data};

/// For each index of one output axis, how far into the input it leads; `None` in padding.
type Offsets = Vec<Option<usize>>;

/// Fills a tensor with the elements of `x` at the sum of each axis's offset, and with `fill` in padding.
fn pick(x: &Tensor, axes: &[Offsets], fill: f32) -> Tensor {
    fn walk<T: Scalar>(x: &[T], axes: &[Offsets], base: Option<usize>, fill: T, y: &mut Vec<T>) {
        let element = |offset: Option<usize>| offset.map_or(fill, |offset| x[offset]);
        let moved = |offset: &Option<usize>| Some(base? + (*offset)?);
        match axes {
            [] => y.push(element(base)),
            [last] => y.extend(last.iter().map(|offset| element(moved(offset)))),
            [first, rest @ ..] => first.iter().for_each(|offset| walk(x, rest, moved(offset), fill, y)),
        }
    }
    let shape: Vec<usize> = axes.iter().map(Vec::len).collect();
    let fill = cast(&Tensor::new([], vec![fill]), &TensorType::new([], x.ty().dtype()));
    let y = with_data!(x.data(), values => {
        let mut y = Vec::with_capacity(shape.iter().product());
        walk(values, axes, Some(0), fill.values().expect("the same type")[0], &mut y);
        Tensor::new(shape, y)
    });
    y.with_quant(x.ty().element.quant.clone())
}

/// Keeps the order of the axes. `source` maps an axis and an output index to an input index.
fn reindex(x: &Tensor, shape: &[usize], fill: f32, source: &dyn Fn(usize, usize) -> Option<usize>) -> Tensor {
    let strides = x.ty().strides();
    let offsets = |axis: usize| (0..shape[axis]).map(|index| Some(source(axis, index)? * strides[axis])).collect();
    pick(x, &(0..shape.len()).map(offsets).collect::<Vec<_>>(), fill)
}

impl Tensor {
    /// Axis `i` of the result is axis `perm[i]` of this tensor. A quantized axis moves along.
    ///
    /// # Panics
    /// Unless `perm` is a permutation of the axes.
    pub fn transposed(&self, perm: &[usize]) -> Self {
        let strides = self.ty().strides();
        assert!(perm.len() == strides.len() && (0..perm.len()).all(|axis| perm.contains(&axis)), "no permutation");
        let offsets = |&axis: &usize| (0..self.shape()[axis]).map(|index| Some(index * strides[axis])).collect();
        let mut quant = self.ty().element.quant.clone();
        if let Some(quant) = quant.as_mut().filter(|quant| !quant.is_per_tensor()) {
            quant.axis = perm.iter().position(|&axis| axis == quant.axis).unwrap_or(quant.axis);
        }
        pick(self, &perm.iter().map(offsets).collect::<Vec<_>>(), 0.0).with_quant(quant)
    }
}

pub fn broadcast<'a>(x: &'a Tensor, shape: &[usize]) -> Cow<'a, Tensor> {
    if x.shape() == shape {
        return Cow::Borrowed(x);
    }
    Cow::Owned(reindex(x, shape, 0.0, &|axis, index| Some(index % x.shape()[axis])))
}

pub fn pad(x: &Tensor, before: &[usize], value: f32, ty: &TensorType) -> Tensor {
    reindex(x, &ty.shape, value, &|axis, index| index.checked_sub(before[axis]).filter(|&at| at < x.shape()[axis]))
}

pub fn slice(x: &Tensor, starts: &[usize], steps: &[isize], ty: &TensorType) -> Tensor {
    reindex(x, &ty.shape, 0.0, &|axis, index| starts[axis].checked_add_signed(index as isize * steps[axis]))
}

pub fn gather(x: &Tensor, along: usize, indices: &[usize], ty: &TensorType) -> Tensor {
    reindex(x, &ty.shape, 0.0, &|axis, index| Some(if axis == along { indices[index] } else { index }))
}

pub fn concat(inputs: &[&Tensor], axis: usize, ty: &TensorType) -> Tensor {
    let rows: usize = ty.shape[..axis].iter().product();
    let mut y = Tensor::zeros(ty.clone());
    for (row, mut rest) in y.bytes_mut().chunks_mut(ty.bytes() / rows).enumerate() {
        for input in inputs {
            let length = input.bytes().len() / rows;
            let part = rest.split_off_mut(..length).expect("the inputs fill a row");
            part.copy_from_slice(&input.bytes()[row * length..][..length]);
        }
    }
    y
}
