//! Moving data.

use icbench_graph::Layout::Nchw;
use icbench_graph::{Op, ValueId};

use super::{Speller, check};

fn rolled(s: &mut Speller, x: ValueId, axis: usize) -> ValueId {
    let length = s.shape(x)[axis];
    let shift = s.rng.usize(1..length);
    let other = if s.slips() { s.plus(x, 1.0) } else { x };
    let parts = [s.slice(x, axis, shift, length - shift), s.slice(other, axis, 0, shift)];
    s.node(Op::Concat { axis }, &parts)
}

#[test]
fn shifting_and_cutting_into_windows_is_one_copy() {
    check(|s| {
        let batch = s.rng.usize(1..3);
        let channels = s.or_slip(16, 24);
        let x = s.start(&[batch, 4, 6, channels]);
        let axis = s.or_slip(1, 3);
        let x = rolled(s, x, axis);
        let x = rolled(s, x, 2);
        let parts = s.or_slip([batch, 2, 2, 2, 3, channels], [batch, 2, 2, 2, 2, channels / 2 * 3]);
        let perm = s.or_slip([0, 1, 3, 2, 4, 5], [1, 0, 3, 2, 4, 5]);
        s.at(x).reshape(&parts).transpose(&perm).reshape(&[batch * 4, 6, channels]);
        vec!["Gather"]
    });
}

#[test]
fn unfolding_patches_of_a_planar_image_is_one_transpose() {
    check(|s| {
        let batch = s.rng.usize(1..3);
        s.start(&[batch, 4, 6, 5]);
        let parts = s.or_slip([batch * 6, 2, 3, 2], [batch * 4, 3, 3, 2]);
        let tokens = s.or_slip([batch, 3, 6, 4], [batch, 3, 8, 3]);
        let image = s.chain.transpose(&[0, 3, 1, 2]).conv(3, 1, Nchw);
        let patches = image.reshape(&parts).transpose(&[0, 2, 1, 3]).reshape(&tokens).transpose(&[0, 3, 2, 1]).last;
        s.linear(patches, 2);
        vec!["Conv", "Transpose", "Conv"]
    });
}

#[test]
fn tokens_and_planar_images_are_the_same_in_nhwc() {
    check(|s| {
        let batch = s.rng.usize(1..3);
        s.start(&[batch, 4, 6, 5]);
        let flat = s.or_slip([batch, 3, 24], [batch, 12, 6]);
        let tokens = s.chain.transpose(&[0, 3, 1, 2]).conv(3, 1, Nchw).reshape(&flat).transpose(&[0, 2, 1]).last;
        let mixed = s.linear(tokens, flat[1]);
        s.at(mixed).transpose(&[0, 2, 1]).reshape(&[batch, 3, 4, 6]).conv(2, 3, Nchw).transpose(&[0, 2, 3, 1]);
        vec!["Conv"; 3]
    });
}

#[test]
fn nested_concatenations_are_one() {
    check(|s| {
        let x = s.start(&[2, 3, 4]);
        let axis = s.rng.usize(1..3);
        let constant = s.constant(&[2, 3, 4]);
        let inner = s.node(Op::Concat { axis }, &[x, constant]);
        let (axis, other) = if s.slips() { (3 - axis, inner) } else { (axis, x) };
        s.node(Op::Concat { axis }, &[other, inner]);
        vec!["Concat"]
    });
}
