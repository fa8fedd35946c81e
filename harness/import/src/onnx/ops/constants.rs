//! Constants, and the operators that exporters use to compute shapes. Their inputs must be known when loading.

use std::sync::Arc;

use icbench_graph::{BinaryKind, DType, Tensor, TensorType};

use super::movement::broadcast;
use super::{Call, reduce, unsupported};
use crate::Fault;
use crate::lower::{Lowered, Span, check_table_length, sizes};

pub fn constant(call: &mut Call<'_, '_>) -> Lowered {
    let node = call.node;
    let tensor = if let Some(message) = node.tensor("value")? {
        call.tensors.read(message)?
    } else if let Some(value) = node.float("value_float")? {
        Tensor::new([], vec![value])
    } else if let Some(value) = node.int("value_int")? {
        Tensor::new([], vec![value])
    } else if let Some(values) = node.floats("value_floats")? {
        Tensor::new([values.len()], values)
    } else if let Some(values) = node.ints("value_ints")? {
        Tensor::new([values.len()], values)
    } else {
        return unsupported("a constant that is not a dense tensor of numbers");
    };
    call.emit.constant(tensor)
}

pub fn constant_of_shape(call: &mut Call<'_, '_>) -> Lowered {
    let shape = sizes(&call.list("shape", 0)?, "a length")?;
    let value = call.node.tensor("value")?.map(|message| call.tensors.read(message)).transpose()?;
    let value = call.emit.constant(value.unwrap_or_else(|| Tensor::new([], vec![0f32])))?;
    let scalar = call.emit.reshape(value, &[])?;
    broadcast(&mut call.emit, scalar, &shape)
}

pub fn shape(call: &mut Call<'_, '_>) -> Lowered {
    let shape = call.emit.shape(call.input(0)?);
    let span = Span::strided(call.node.int("start")?, call.node.int("end")?, 1, shape.len())?;
    let lengths = shape.iter().skip(span.start).take(span.length).map(|&length| length as i64);
    call.emit.constant(Tensor::new([span.length], lengths.collect()))
}

/// The stored values of a constant. Every `f32`, and every integer that can be a length, is exact.
pub fn numbers(tensor: &Tensor) -> Vec<f64> {
    match tensor.values::<f32>() {
        Some(values) => values.iter().map(|&value| value.into()).collect(),
        None => tensor.to_integers().iter().map(|&value| value as f64).collect(),
    }
}

pub fn from_numbers(ty: &TensorType, values: impl IntoIterator<Item = f64>) -> Tensor {
    match ty.dtype() {
        DType::F32 => Tensor::new(ty.shape.clone(), values.into_iter().map(|value| value as f32).collect()),
        _ => Tensor::from_integers(ty, values.into_iter().map(|value| value as i64)),
    }
}

pub fn range(call: &mut Call<'_, '_>) -> Lowered {
    let [start, limit, delta] = [call.constant(0)?, call.constant(1)?, call.constant(2)?];
    let dtype = start.ty().dtype();
    let (&[start], &[limit], &[delta]) = (&numbers(&start)[..], &numbers(&limit)[..], &numbers(&delta)[..]) else {
        return Err(Fault::damaged("its inputs must be scalars"));
    };
    let length = ((limit - start) / delta).ceil() as usize;
    check_table_length(length)?;
    let values = (0..length).map(|index| start + index as f64 * delta);
    call.computed(from_numbers(&TensorType::new([length], dtype), values))
}

pub fn product(call: &mut Call<'_, '_>) -> Lowered {
    let (mut x, axes) = (call.input(0)?, reduce::named_axes(call)?);
    check_table_length(call.known(x)?.ty().count())?;
    for &axis in &axes {
        let (whole, length) = (x, call.emit.shape(x)[axis]);
        if length == 0 {
            return unsupported("an empty input");
        }
        x = call.emit.slice_axis(whole, axis, Span::run(0, 1))?;
        for index in 1..length {
            let factor = call.emit.slice_axis(whole, axis, Span::run(index, 1))?;
            x = call.emit.binary(BinaryKind::Mul, x, factor)?;
        }
    }
    call.emit.reduced(x, &axes, call.node.flag("keepdims", true)?)
}

/// The first `N` inputs, which must be constants, broadcast to one shape.
fn operands<const N: usize>(call: &mut Call<'_, '_>) -> Result<[Arc<Tensor>; N], Fault> {
    let mut widest = call.input(0)?;
    for index in 0..N {
        let shape = call.constant(index)?.shape().to_vec();
        widest = broadcast(&mut call.emit, widest, &shape)?;
    }
    let (shape, first) = (call.emit.shape(widest), call.known(widest)?);
    call.allowance.check_room(first.ty().count())?;
    let mut operands = std::array::from_fn(|_| first.clone());
    for (index, operand) in operands.iter_mut().enumerate().skip(1) {
        let input = call.input(index)?;
        let wide = broadcast(&mut call.emit, input, &shape)?;
        *operand = call.known(wide)?;
    }
    Ok(operands)
}

pub fn compare(call: &mut Call<'_, '_>, holds: fn(f64, f64) -> bool) -> Lowered {
    let [a, b] = operands(call)?;
    let truth = |(a, b)| u8::from(holds(a, b));
    call.computed(Tensor::new(a.shape(), numbers(&a).into_iter().zip(numbers(&b)).map(truth).collect()))
}

pub fn power(call: &mut Call<'_, '_>) -> Lowered {
    let [bases, exponents] = operands(call)?;
    let powers = numbers(&bases).into_iter().zip(numbers(&exponents)).map(|(base, exponent)| base.powf(exponent));
    call.computed(from_numbers(bases.ty(), powers))
}

pub fn select(call: &mut Call<'_, '_>) -> Lowered {
    let [condition, yes, no] = operands(call)?;
    if yes.ty().dtype() != no.ty().dtype() {
        return Err(Fault::damaged("its two choices differ in type"));
    }
    let (mut result, size) = (no.as_ref().clone(), no.ty().dtype().size());
    let choices = result.bytes_mut().chunks_mut(size).zip(yes.bytes().chunks(size)).zip(numbers(&condition));
    choices.filter(|(_, truth)| *truth != 0.0).for_each(|((element, chosen), _)| element.copy_from_slice(chosen));
    call.computed(result)
}

pub fn modulo(call: &mut Call<'_, '_>) -> Lowered {
    let [a, b] = operands(call)?;
    if a.ty().dtype() == DType::F32 {
        return unsupported("a remainder of floats");
    }
    let signed_as_dividend = call.node.flag("fmod", false)?;
    let remainder = |(a, b): (i64, i64)| match a.checked_rem(b).unwrap_or(0) {
        rest if !signed_as_dividend && rest != 0 && (rest < 0) != (b < 0) => rest + b,
        rest => rest,
    };
    call.computed(Tensor::from_integers(a.ty(), a.to_integers().into_iter().zip(b.to_integers()).map(remainder)))
}
