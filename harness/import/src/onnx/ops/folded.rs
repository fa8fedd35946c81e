//! Operators that build position encodings and masks. They are computed when loading, and refused on data.

use std::sync::Arc;

use icbench_graph::Tensor;

use super::constants::{from_numbers, numbers};
use super::movement::flat_positions;
use super::{Call, unsupported};
use crate::Fault;
use crate::lower::{self, Lowered};

/// The first input.
fn operand(call: &Call<'_, '_>) -> Result<Arc<Tensor>, Fault> {
    let Some(x) = call.emit.graph.value(call.input(0)?).constant.clone() else { return unsupported("this operator") };
    call.allowance.check_room(x.ty().count())?;
    Ok(x)
}

pub fn map(call: &mut Call<'_, '_>, function: fn(f64) -> f64) -> Lowered {
    let x = operand(call)?;
    call.computed(from_numbers(x.ty(), numbers(&x).into_iter().map(function)))
}

pub fn test(call: &mut Call<'_, '_>, holds: fn(f64) -> bool) -> Lowered {
    let x = operand(call)?;
    call.computed(Tensor::new(x.shape(), numbers(&x).into_iter().map(|x| u8::from(holds(x))).collect()))
}

fn single_integer(call: &Call<'_, '_>, name: &str, index: usize) -> Result<Option<i64>, Fault> {
    match call.optional_list(name, index)?.as_deref() {
        None => Ok(None),
        Some(&[value]) => Ok(Some(value)),
        Some(_) => Err(Fault::damaged(format!("its {name} must be one integer"))),
    }
}

pub fn cumulative_sum(call: &mut Call<'_, '_>) -> Lowered {
    let x = operand(call)?;
    let axis = single_integer(call, "axis", 1)?.ok_or_else(|| super::missing("axis"))?;
    let axis = ndarray::Axis(lower::axis(axis, x.shape().len())?);
    let exclusive = call.node.flag("exclusive", false)?;
    let step = if call.node.flag("reverse", false)? { -1 } else { 1 };
    if x.ty().count() == 0 {
        return call.input(0);
    }
    let mut values = ndarray::ArrayD::from_shape_vec(x.shape(), numbers(&x)).expect("a tensor fills its shape");
    for lane in values.lanes_mut(axis) {
        let mut sum = 0.0;
        for value in lane.slice_move(ndarray::s![..;step]) {
            let before = sum;
            sum += *value;
            *value = if exclusive { before } else { sum };
        }
    }
    call.computed(from_numbers(x.ty(), values))
}

pub fn triangle(call: &mut Call<'_, '_>) -> Lowered {
    let x = operand(call)?;
    let &[.., rows, columns] = x.shape() else { return Err(Fault::damaged("its input is not a matrix")) };
    let diagonal = single_integer(call, "k", 1)?.unwrap_or(0);
    let upper = call.node.flag("upper", true)?;
    let kept = |(index, value): (usize, f64)| {
        let offset = (index % columns) as i64 - (index / columns % rows) as i64;
        if offset == diagonal || (offset > diagonal) == upper { value } else { 0.0 }
    };
    call.computed(from_numbers(x.ty(), numbers(&x).into_iter().enumerate().map(kept)))
}

pub fn gather_elements(call: &mut Call<'_, '_>) -> Lowered {
    let x = operand(call)?;
    let axis = call.axis(call.input(0)?, 0)?;
    let shape = call.constant(1)?.shape().to_vec();
    let fits = |other: usize| other == axis || shape[other] <= x.shape()[other];
    if shape.len() != x.shape().len() || !(0..shape.len()).all(fits) {
        return Err(Fault::damaged(format!("indices {shape:?} do not fit {:?}", x.shape())));
    }
    let strides = x.ty().strides();
    let mut positions = Vec::new();
    for (mut place, index) in ndarray::indices(&shape[..]).into_iter().zip(call.list("indices", 1)?) {
        place[axis] = lower::position(index, x.shape()[axis])?;
        positions.push((0..shape.len()).map(|axis| place[axis] * strides[axis]).sum::<usize>() as i64);
    }
    let flat = call.emit.reshape(call.input(0)?, &[x.ty().count()])?;
    call.emit.gather(flat, 0, &positions, &shape)
}

pub fn scatter_nd(call: &mut Call<'_, '_>) -> Lowered {
    let mut result = Arc::unwrap_or_clone(operand(call)?);
    if let Some(reduction) = call.node.string("reduction")?.filter(|&reduction| reduction != "none") {
        return unsupported(format!("the reduction {reduction:?}"));
    }
    let (positions, axes) = flat_positions(call)?;
    let updates = call.constant(2)?;
    let size = result.shape()[axes..].iter().product::<usize>() * result.ty().dtype().size();
    if updates.ty().dtype() != result.ty().dtype() || positions.len().checked_mul(size) != Some(updates.bytes().len()) {
        return Err(Fault::damaged(format!("updates {} do not fit its indices and {}", updates.ty(), result.ty())));
    }
    for (position, update) in positions.into_iter().zip(updates.bytes().chunks(size.max(1))) {
        result.bytes_mut()[position as usize * size..][..size].copy_from_slice(update);
    }
    call.computed(result)
}
