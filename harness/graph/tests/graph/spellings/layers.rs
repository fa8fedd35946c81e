//! What goes into convolutions.

use icbench_graph::BinaryKind::{Add, Mul, Sub};
use icbench_graph::Layout::Nhwc;
use icbench_graph::{Activation, Op, PoolKind, ValueId, Window};

use super::{Speller, check};
use crate::common::{conv, floats, pool};

const SHAPE: [usize; 4] = [2, 4, 4, 4];

/// An image that no rule can fold anything into.
fn image(s: &mut Speller) -> ValueId {
    let x = s.start(&SHAPE);
    s.node(Op::Softmax { axis: 3, beta: 4.0 }, &[x])
}

/// With as many channels out as in, and padding that keeps the size.
fn layer(s: &mut Speller, x: ValueId, size: usize, groups: usize) -> ValueId {
    let mut window = Window { pad_before: [size / 2; 2], pad_after: [size / 2; 2], ..Window::new([size; 2], [1, 1]) };
    if size > 1 && s.slips() {
        window.pad_before = [0, size - 1];
        window.pad_after = [size - 1, 0];
    } else if s.slips() {
        window.dilation = [2, 2];
        window.pad_before = [size - 1; 2];
        window.pad_after = [size - 1; 2];
    }
    let weights = floats(&mut s.rng, &[4, size, size, 4 / groups]);
    let bias = floats(&mut s.rng, &[4]);
    s.node(Op::Conv(conv(weights, bias, window, groups, Nhwc)), &[x])
}

fn batch_norm(s: &mut Speller, x: ValueId) -> ValueId {
    let axis = s.or_slip(3, 2);
    s.at(x).with_vector(Mul, axis).with_vector(Add, axis).last
}

#[test]
fn parallel_branches_are_one_convolution() {
    check(|s| {
        let x = image(s);
        let groups = 1 << s.rng.usize(..3);
        let large = layer(s, x, 3, groups);
        let other_groups = s.or_slip(groups, 1);
        let mut small = layer(s, x, 1, other_groups);
        if s.slips() {
            small = s.node(Op::Unary(Activation::RELU), &[small]);
        }
        let mut branches = [large, small, if s.rng.bool() { x } else { batch_norm(s, x) }];
        s.rng.shuffle(&mut branches[..2]);
        s.rng.shuffle(&mut branches[1..]);
        let sum = s.binary(Add, branches[0], branches[1]);
        let sum = s.binary(Add, sum, branches[2]);
        s.node(Op::Unary(Activation::RELU), &[sum]);
        vec!["Softmax", if groups == 4 { "DepthwiseConv" } else { "Conv" }]
    });
}

#[test]
fn a_batch_norm_goes_into_the_convolution_after_it() {
    check(|s| {
        let x = image(s);
        let normalised = batch_norm(s, x);
        let size = s.or_slip(1, 3);
        let groups = s.rng.usize(1..3);
        layer(s, normalised, size, groups);
        vec!["Softmax", "Conv"]
    });
}

#[test]
fn two_passes_over_an_image_are_one_depthwise_convolution() {
    check(|s| {
        let x = image(s);
        match s.rng.u8(..3) {
            0 => {
                let normalised = batch_norm(s, x);
                s.node(Op::Unary(Activation::RELU), &[normalised]);
            }
            1 => {
                let other = s.node(Op::Softmax { axis: 1, beta: 1.0 }, &[x]);
                let scaled = batch_norm(s, other);
                let kind = s.or_slip(Add, Sub);
                s.binary(kind, x, scaled);
                return vec!["Softmax", "Softmax", "DepthwiseConv"];
            }
            _ => {
                let value = s.or_slip(0.0, 1.0);
                let window = Window { pad_after: s.or_slip([0, 0], [1, 0]), ..Window::new([3, 3], [1, 2]) };
                let pad = Op::Pad { before: vec![0, 1, 1, 0], after: vec![0, 1, 1, usize::from(s.slips())], value };
                s.at(x).then(pad).then(pool(PoolKind::Average, window, Nhwc));
            }
        }
        vec!["Softmax", "DepthwiseConv"]
    });
}

#[test]
fn a_layer_that_is_read_in_parts_is_computed_in_parts() {
    check(|s| {
        let x = s.start(&SHAPE);
        let matrix = s.or_slip([1, 1, 4, 8], [1, 4, 4, 8]);
        let matrix = s.constant(&matrix);
        let mut wide = s.node(Op::MatMul, &[x, matrix]);
        if s.slips() {
            wide = s.at(wide).reshape(&[2, 4, 2, 16]).last;
        }
        let (axis, length) = s.or_slip((3, 4), (1, 2));
        let gate = s.slice(wide, axis, 0, length);
        let value = s.slice(wide, axis, length, length);
        s.at(gate).then(Op::Unary(Activation::Silu)).with(Mul, value);
        vec!["Conv", "Conv", "Mul"]
    });
}
