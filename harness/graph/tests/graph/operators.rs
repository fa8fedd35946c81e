//! Answers of the reference that were worked out by hand.

use fastrand::Rng;
use icbench_graph::{Activation, BinaryKind, DType, Layout, Op, Padding, PoolKind, Rounding, Tap, Tensor, Window};

use crate::common::{apply, apply_as, assert_close, binary, conv, floats, pool};

fn counting(shape: &[usize], first: usize) -> Tensor {
    Tensor::new(shape, (first..first + shape.iter().product::<usize>()).map(|value| value as f32).collect())
}

fn row(values: &[f32]) -> Tensor {
    Tensor::new([1, values.len()], values.to_vec())
}

#[test]
fn a_change_of_layout_moves_the_data() {
    let to_planes = || Op::Transpose { perm: Layout::Nhwc.permutation_to(Layout::Nchw).to_vec() };
    let planes = |shape: &[usize]| apply_as(to_planes(), &[&counting(shape, 0)], None);
    assert_eq!(planes(&[1, 2, 2, 3]).to_integers(), [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]);
    assert_eq!(planes(&[1, 1, 2, 3]), Tensor::new([1, 3, 1, 2], vec![0_f32, 3., 1., 4., 2., 5.]));
    assert_eq!(planes(&[1, 3, 3, 3]).to_integers()[..4], [0, 3, 6, 9]);
}

#[test]
fn same_padding_puts_the_odd_cell_where_the_rule_says() {
    let window = Window::new([3, 3], [2, 2]);
    let sums = |side: usize, window: Window| {
        let ones =
            conv(Tensor::new([1, 3, 3, 1], vec![1_f32; 9]), Tensor::new([1], vec![0_f32]), window, 1, Layout::Nhwc);
        apply(Op::Conv(ones), &[&counting(&[1, side, side, 1], 1)])
    };
    let upper = window.padded(Padding::SameUpper, [4, 4]);
    assert_eq!(sums(4, upper), [54., 45., 72., 54.]);
    assert_eq!(sums(4, window.padded(Padding::SameLower, [4, 4])), [14., 30., 57., 99.]);
    assert_eq!(sums(4, Window { pad_before: [1, 1], pad_after: [1, 1], ..window }), [14., 30., 57., 99.]);
    assert_eq!(sums(3, window.padded(Padding::SameUpper, [3, 3])), [12., 16., 24., 28.]);

    let depthwise =
        conv(Tensor::new([2, 3, 3, 1], vec![1_f32; 18]), Tensor::new([2], vec![0_f32; 2]), upper, 2, Layout::Nchw);
    assert_eq!(
        apply(Op::Conv(depthwise), &[&counting(&[1, 2, 4, 4], 1)]),
        [54., 45., 72., 54., 198., 141., 168., 118.]
    );
    let pooled = |kind| apply(pool(kind, upper, Layout::Nchw), &[&counting(&[1, 1, 4, 4], 1)]);
    assert_eq!(pooled(PoolKind::Average), [6., 7.5, 12., 13.5]);
    assert_eq!(pooled(PoolKind::Max), [11., 12., 15., 16.]);
}

#[test]
fn a_window_in_the_padding_gives_zero() {
    let window = Window { pad_before: [0, 2], ..Window::new([1, 2], [1, 2]) };
    let x = Tensor::new([1, 1, 2, 1], vec![-1_f32, -7.]);
    for (kind, expected) in [(PoolKind::Max, -1.), (PoolKind::Average, -4.), (PoolKind::L2, 5.)] {
        assert_eq!(apply(pool(kind, window, Layout::Nhwc), &[&x]), [0., expected]);
    }
}

#[test]
fn convolution_agrees_with_its_formula() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..200 {
        let mut pair = |range: std::ops::Range<usize>| [rng.usize(range.clone()), rng.usize(range)];
        let window = Window {
            size: pair(1..4),
            stride: pair(1..4),
            dilation: pair(1..3),
            pad_before: pair(0..4),
            pad_after: pair(0..3),
        };
        let ([h, w], [depth, filters], [groups, n]) = (pair(5..9), pair(1..3), pair(1..4));
        let ([kh, kw], [oh, ow], channels) = (window.size, window.output([h, w]).unwrap(), groups * filters);
        let (x, weights) = (floats(&mut rng, &[n, groups * depth, h, w]), floats(&mut rng, &[channels, kh, kw, depth]));
        let (bias, residual) = (floats(&mut rng, &[channels]), floats(&mut rng, &[n, channels, oh, ow]));
        let (xs, ws, bs, mut expected) = (x.to_real(), weights.to_real(), bias.to_real(), residual.to_real());
        for (sum, (image, channel, row, column)) in expected.iter_mut().zip(ndarray::indices((n, channels, oh, ow))) {
            for (ky, kx, d) in ndarray::indices((kh, kw, depth)) {
                if let (Some(y), Some(x)) = (window.source(0, row, ky, h), window.source(1, column, kx, w)) {
                    let plane = (image * groups + channel / filters) * depth + d;
                    *sum += xs[(plane * h + y) * w + x] * ws[((channel * kh + ky) * kw + kx) * depth + d];
                }
            }
            *sum = (*sum + bs[channel]).max(0.0);
        }
        let op = Op::Conv(conv(weights, bias, window, groups, Layout::Nchw)).with_activation(Activation::RELU);
        assert_close(&apply(op, &[&x, &residual]), &expected);
    }
}

#[test]
fn activations_have_their_textbook_values() {
    let cases = [
        (Activation::RELU6, [0., 0.5, 4.]),
        (Activation::LeakyRelu { alpha: 0.1 }, [-0.1, 0.5, 4.]),
        (Activation::Elu { alpha: 2.0 }, [-1.264241, 0.5, 4.]),
        (Activation::Sigmoid, [0.268941, 0.622459, 0.982014]),
        (Activation::Tanh, [-0.761594, 0.462117, 0.999329]),
        (Activation::HardSigmoid { alpha: 0.2, beta: 0.5 }, [0.3, 0.6, 1.]),
        (Activation::HardSwish, [-0.333333, 0.291667, 4.]),
        (Activation::Silu, [-0.268941, 0.31123, 3.928055]),
        (Activation::Softplus, [0.313262, 0.974077, 4.01815]),
        (Activation::Floor, [-1., 0., 4.]),
        (Activation::Abs, [1., 0.5, 4.]),
        (Activation::Exp, [0.367879, 1.648721, 54.59815]),
        (Activation::Erf, [-0.842701, 0.5205, 1.]),
    ];
    for (activation, expected) in cases {
        assert_close(&apply(Op::Unary(activation), &[&row(&[-1., 0.5, 4.])]), &expected);
    }
}

#[test]
fn operators_along_an_axis() {
    let x = counting(&[2, 3], 1);
    assert_eq!(apply(Op::Mean { axes: vec![0], rounding: Rounding::Double }, &[&x]), [2.5, 3.5, 4.5]);
    assert_close(&apply(Op::Softmax { axis: 1, beta: 2.0 }, &[&row(&[1000., 1000.5])]), &[0.268941, 0.731059]);
    assert_close(&apply(Op::L2Normalize { axis: 1, epsilon: 1e-6 }, &[&row(&[3., -4.])]), &[0.6, -0.8]);
    assert_eq!(apply(Op::L2Normalize { axis: 1, epsilon: 1e-6 }, &[&row(&[0., 0.])]), [0., 0.]);
    let lrn = Op::Lrn { axis: 1, before: 0, after: 1, alpha: 2.0, beta: 1.0, bias: 1.0 };
    assert_close(&apply(lrn, &[&row(&[1., 2., 3.])]), &[1. / 11., 2. / 27., 3. / 19.]);
    for (last_on_tie, expected) in [(false, 1.), (true, 3.)] {
        assert_eq!(apply(Op::ArgMax { axis: 1, last_on_tie }, &[&row(&[1., 5., 2., 5.])]), [expected]);
    }
    let taps = vec![Tap { low: 0, high: 1, weight: 0.25 }];
    assert_eq!(apply(Op::Interpolate { axis: 0, taps }, &[&x]), [1.75, 2.75, 3.75]);
    let scale_shift = Op::ScaleShift { axis: 0, scale: vec![2., -1.], shift: vec![0., 10.] };
    assert_eq!(apply(scale_shift, &[&x]), [2., 4., 6., 6., 5., 4.]);
    assert_eq!(apply(Op::MatMul, &[&counting(&[2, 1, 2], 1), &counting(&[1, 2, 2], 1)]), [7., 10., 15., 22.]);
}

#[test]
fn operators_that_move_data() {
    let x = counting(&[2, 3], 1);
    assert_eq!(
        apply(Op::Pad { before: vec![0, 1], after: vec![1, 0], value: 9. }, &[&x]),
        [9., 1., 2., 3., 9., 4., 5., 6., 9., 9., 9., 9.]
    );
    assert_eq!(
        apply(Op::Slice { starts: vec![1, 2], steps: vec![-1, -2], shape: vec![2, 2] }, &[&x]),
        [6., 4., 3., 1.]
    );
    assert_eq!(apply(Op::Gather { axis: 1, indices: vec![2, 2, 0] }, &[&x]), [3., 3., 1., 6., 6., 4.]);
    assert_eq!(apply(Op::Concat { axis: 1 }, &[&counting(&[2, 1], 7), &x]), [7., 1., 2., 3., 8., 4., 5., 6.]);
    assert_eq!(apply(binary(BinaryKind::Sub), &[&counting(&[2, 1], 7), &row(&[1., 3.])]), [6., 4., 7., 5.]);
}

#[test]
fn plain_integers_wrap_and_casts_saturate() {
    let (a, b) = (Tensor::new([4], vec![-7_i8, 100, -128, 5]), Tensor::new([4], vec![2_i8, 100, -1, 0]));
    assert_eq!(apply(binary(BinaryKind::Add), &[&a, &b]), [-5., -56., 127., 5.]);
    assert_eq!(apply(binary(BinaryKind::Div), &[&a, &b]), [-3., 1., -128., 0.]);
    let cast = |x: &Tensor| apply_as(Op::Cast, &[x], Some(DType::U8.into())).to_integers();
    assert_eq!(cast(&row(&[-3.5, 7.9, 300., f32::NAN])), [0, 7, 255, 0]);
    assert_eq!(cast(&a), [249, 100, 128, 5]);
}
