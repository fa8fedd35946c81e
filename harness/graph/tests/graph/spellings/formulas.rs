//! GELU and norms.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use icbench_graph::BinaryKind::{Add, Div, Mul, Sub};
use icbench_graph::Layout::{Nchw, Nhwc};
use icbench_graph::passes::to_layout;
use icbench_graph::{Activation, DType, Element, Norm, Op, Rounding, ValueId};

use super::{Speller, check};
use crate::common::{Chain, op_names};

fn gelu(s: &mut Speller, x: ValueId) -> ValueId {
    let sign = if s.rng.bool() { 1.0 } else { -1.0 };
    let slip = s.or_slip(1.0, 1.02);
    let curve = if s.rng.bool() {
        let argument = s.times(x, sign * slip * FRAC_1_SQRT_2);
        let curve = s.or_slip(Activation::Erf, Activation::Tanh);
        s.node(Op::Unary(curve), &[argument])
    } else {
        let square = s.binary(Mul, x, x);
        let cubic = s.or_slip(0.044715, 0.05);
        let bent = if s.rng.bool() {
            let cube = s.binary(Mul, square, x);
            let term = s.times(cube, cubic);
            s.binary(Add, x, term)
        } else {
            let term = s.times(square, cubic);
            let factor = s.plus(term, 1.0);
            s.binary(Mul, x, factor)
        };
        let argument = s.times(bent, sign * slip * FRAC_2_PI.sqrt());
        s.node(Op::Unary(Activation::Tanh), &[argument])
    };
    let one = s.or_slip(1.0, 0.99);
    let one = s.number(x, one);
    let kind = if (sign > 0.0) != s.slips() { Add } else { Sub };
    let gate = s.binary(kind, one, curve);
    let gated = if s.slips() { s.node(Op::Unary(Activation::Abs), &[x]) } else { x };
    let half = s.or_slip(0.5, 0.51);
    let half = s.number(x, half);
    let mut factors = [gated, gate, half];
    s.rng.shuffle(&mut factors);
    let product = s.binary(Mul, factors[0], factors[1]);
    s.binary(Mul, product, factors[2])
}

#[test]
fn a_block_on_tokens_is_a_norm_and_two_convolutions() {
    check(|s| {
        let shape = [s.rng.usize(1..3), s.rng.usize(2..5), 6];
        let x = s.start(&shape);
        let normalised = norm(s, x, &[2], 2);
        let wide = s.linear(normalised, 8);
        let activated = gelu(s, wide);
        let narrow = s.linear(activated, 6);
        let scaled = s.at(narrow).with_vector(Mul, 2).last;
        s.binary(Add, x, scaled);
        vec!["LayerNorm", "Conv", "Conv"]
    });
}

#[test]
fn gelu_in_any_order_joins_its_convolution() {
    check(|s| {
        s.start(&[2, 3, 4, 5]);
        let x = s.chain.conv(4, 1, Nhwc).last;
        gelu(s, x);
        vec!["Conv"]
    });
}

#[test]
fn the_factors_of_a_quick_gelu_go_into_the_layers_around_it() {
    check(|s| {
        let x = s.start(&[1, 3, 4]);
        let wide = s.linear(x, 6);
        let mut argument = s.times(wide, 1.702);
        if s.slips() {
            argument = s.plus(argument, 0.1);
        }
        let gate = s.node(Op::Unary(Activation::Sigmoid), &[argument]);
        let gated = s.binary(Mul, wide, gate);
        s.linear(gated, 4);
        vec!["Conv", "Conv"]
    });
}

fn mean(s: &mut Speller, x: ValueId, axes: &[usize]) -> ValueId {
    s.node(Op::Mean { axes: axes.to_vec(), rounding: Rounding::Float }, &[x])
}

/// The mean as a sum without its reduced axes, divided by its count.
fn mean_by_sum(s: &mut Speller, x: ValueId, axes: &[usize]) -> ValueId {
    let mean = mean(s, x, axes);
    let shape = s.shape(mean);
    let sum = s.times(mean, 6.0);
    let flat = s.at(sum).reshape(&[shape.iter().product()]).last;
    let quotient = s.times(flat, 1.0 / 6.0);
    s.at(quotient).reshape(&shape).last
}

/// Over `axes`, with a gain and an offset along `channels`.
fn norm(s: &mut Speller, x: ValueId, axes: &[usize], channels: usize) -> ValueId {
    let average = mean(s, x, axes);
    let centred = s.binary(Sub, x, average);
    let variance_axes = s.or_slip(axes, &[0, 1]);
    let variance = match s.rng.u8(..4) {
        _ if s.slips() => {
            let squares = s.binary(Mul, x, x);
            mean(s, squares, axes)
        }
        0 if axes == variance_axes => {
            let squares = s.binary(Mul, x, x);
            let moment = mean(s, squares, axes);
            let squared_mean = s.binary(Mul, average, average);
            s.binary(Sub, moment, squared_mean)
        }
        1 => {
            let again = mean(s, x, axes);
            let centred = s.binary(Sub, x, again);
            let squares = s.binary(Mul, centred, centred);
            mean_by_sum(s, squares, variance_axes)
        }
        _ => {
            let squares = s.binary(Mul, centred, centred);
            mean(s, squares, variance_axes)
        }
    };
    let unbiased = if s.slips() { s.times(variance, 1.2) } else { variance };
    let radicand = s.plus(unbiased, 0.05);
    let mut root = s.node(Op::Unary(Activation::Sqrt), &[radicand]);
    if s.slips() {
        root = s.plus(root, 0.05);
    }
    let mut shape = vec![1; s.shape(x).len()];
    shape[channels] = s.shape(x)[channels];
    let gain = s.constant(&shape);
    let offset = s.constant(&shape);
    if s.rng.bool() {
        let numerator = s.or_slip(centred, x);
        let standard = s.binary(Div, numerator, root);
        let scaled = s.binary(Mul, standard, gain);
        return s.binary(Add, scaled, offset);
    }
    // TensorFlow's `x * inverse + (offset - mean * inverse)`.
    let one = s.number(x, 1.0);
    let reciprocal = s.binary(Div, one, root);
    let inverse = s.binary(Mul, reciprocal, gain);
    let scaled = s.binary(Mul, x, inverse);
    let factor = s.or_slip(inverse, reciprocal);
    let moved = s.binary(Mul, average, factor);
    let shift = s.binary(Sub, offset, moved);
    s.binary(Add, scaled, shift)
}

#[test]
fn norms_over_any_axes_of_an_image_are_one_node() {
    check(|s| {
        let batch = s.rng.usize(1..3);
        let x = s.start(&[batch, 3, 4, 6]);
        let x = s.at(x).transpose(&[0, 3, 1, 2]).conv(6, 1, Nchw).last;
        let kinds: [(&[usize], _); 3] = [(&[1], "LayerNorm"), (&[2, 3], "GroupNorm"), (&[1, 2, 3], "GroupNorm")];
        let (axes, name) = s.rng.choice(kinds).unwrap();
        let y = norm(s, x, axes, 1);
        s.at(y).transpose(&[0, 2, 3, 1]);
        vec!["Conv", name]
    });
}

#[test]
fn a_norm_between_reshapes_is_a_group_norm() {
    check(|s| {
        let batch = s.rng.usize(1..3);
        s.start(&[batch, 3, 4, 6]);
        let groups = s.rng.usize(1..4);
        let groups = s.or_slip(groups, 4);
        let rows = if s.slips() { 1 } else { batch };
        let grouped = s.chain.transpose(&[0, 3, 1, 2]).reshape(&[rows, groups, batch * 72 / rows / groups]).last;
        let y = if s.rng.bool() {
            let norm = Norm { axis: 1, scale: vec![1.0; groups], shift: vec![0.0; groups], epsilon: 0.05 };
            s.node(Op::GroupNorm { groups, norm }, &[grouped])
        } else {
            norm(s, grouped, &[2], 1)
        };
        let axis = s.or_slip(1, 2);
        s.at(y).reshape(&[batch, 6, 3, 4]).with_vector(Mul, axis).with_vector(Add, 1).transpose(&[0, 2, 3, 1]);
        vec!["GroupNorm"]
    });
}

/// The root of the sum of the squares.
fn length(s: &mut Speller, x: ValueId, axes: &[usize]) -> ValueId {
    let other = if s.slips() { s.node(Op::Unary(Activation::Tanh), &[x]) } else { x };
    let squares = s.binary(Mul, x, other);
    let mean = mean(s, squares, axes);
    let count = axes.iter().map(|&axis| s.shape(x)[axis]).product::<usize>() + usize::from(s.slips());
    let mut sum = s.times(mean, count as f32);
    if s.slips() {
        sum = s.plus(sum, 0.5);
    }
    s.node(Op::Unary(Activation::Sqrt), &[sum])
}

#[test]
fn global_response_norm_passes_over_the_image_twice() {
    check(|s| {
        s.start(&[2, 3, 4, 5]);
        let x = s.chain.conv(6, 1, Nhwc).then(Op::Unary(Activation::Gelu)).last;
        let lengths = length(s, x, &[1, 2]);
        let average = mean(s, lengths, &[3]);
        let divisor = s.plus(average, 1e-3);
        let response = s.binary(Div, lengths, divisor);
        let factor = s.or_slip(response, x);
        let product = s.binary(Mul, x, factor);
        let axis = s.or_slip(3, 1);
        let branch = s.at(product).with_vector(Mul, 3).with_vector(Add, axis).last;
        let sum = s.binary(Add, x, branch);
        s.at(sum).conv(5, 1, Nhwc);
        vec!["Conv", "L2Pool", "Mul", "Mean", "Add", "Div", "Mul", "ScaleShift", "Conv"]
    });
}

#[test]
fn dividing_by_a_clamped_length_is_one_node() {
    check(|s| {
        let x = s.start(&[2, 3, 5]);
        let length = length(s, x, &[2]);
        let max = s.or_slip(f32::INFINITY, 1.3);
        let clamped = s.node(Op::Unary(Activation::Clamp { min: 1.2, max }), &[length]);
        let repeated = s.node(Op::Gather { axis: 2, indices: vec![0; 5] }, &[clamped]);
        let numerator = if s.slips() { s.plus(x, 1.0) } else { x };
        s.binary(Div, numerator, repeated);
        vec!["L2Normalize"]
    });
}

#[test]
fn floats_that_become_integers_are_computed_as_the_file_says() {
    let mut chain = Chain::new(&[1, 4]);
    let x = chain.last;
    chain.with_number(Mul, FRAC_1_SQRT_2).then(Op::Unary(Activation::Erf)).with_number(Add, 1.0).with(Mul, x);
    chain.with_number(Mul, 0.5);
    assert_eq!(op_names(&to_layout(&chain.finish(), Nhwc).unwrap()), ["Activation"]);
    chain.then_as(Op::Quantize { rounding: Rounding::Float }, Element::quantized(DType::I8, 0.01, 0));
    assert_eq!(op_names(&to_layout(&chain.finish(), Nhwc).unwrap()), ["Mul", "Add", "Mul", "Mul", "Quantize"]);
}
