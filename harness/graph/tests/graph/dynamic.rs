//! Dynamic quantization: its scales, what fuses with it, and batches.

use fastrand::Rng;
use icbench_graph::quant::Range;
use icbench_graph::{
    Activation, BinaryKind, DType, Dynamic, Element, Graph, Layout, Op, Tensor, TensorType, Window, eval, passes,
};

use crate::common::{Chain, assert_close, assert_equivalent, conv, floats, inputs, op_names, random};

/// A dynamically quantized NCHW layer with a bias, a layer scale, a residual and an activation, each a node.
fn block(batch: usize, runs: usize) -> Graph {
    let mut chain = Chain::new(&[batch, 4, 3, 5]);
    let x = chain.last;
    let scales = chain.then(Op::Dynamic(Dynamic::Range { runs, symmetric: false })).last;
    let bytes = chain.add(Op::Dynamic(Dynamic::Quantize), &[x, scales]).last;
    let weights = random(&mut chain.rng, &TensorType::new([4, 1, 1, 4], Element::quantized(DType::I8, 1.0, 3)));
    let conv = conv(weights, floats(&mut chain.rng, &[4]), Window::new([1, 1], [1, 1]), 1, Layout::Nchw);
    chain.add(Op::Dynamic(Dynamic::Conv { conv, factors: vec![0.01; 4] }), &[bytes, scales]);
    chain.with_vector(BinaryKind::Add, 1).with_vector(BinaryKind::Mul, 1).with(BinaryKind::Add, x);
    chain.then(Op::Unary(Activation::RELU)).finish()
}

#[test]
fn scales_cover_the_range_and_zero() {
    assert_eq!(Range::of(&[0.0, 2.0, -3.0]).scales(false), [5.0 / 255.0, 153.0]);
    assert_eq!(Range::of(&[-1.0, -4.0]).scales(false), [4.0 / 255.0, 255.0]);
    assert_eq!(Range::of(&[1.0, -4.0]).scales(true), [4.0 / 127.0, 128.0]);
    assert_eq!(Range::of(&[0.0]).scales(false), [1.0, 0.0]);
}

#[test]
fn a_range_allows_the_scales_of_floats_nearby_and_no_others() {
    const ERROR: f32 = 1e-3;
    let mut rng = Rng::with_seed(0);
    for turn in 0..20_000 {
        let symmetric = turn % 2 == 0;
        let size = [1.0, 1e-2, 1e-3, 0.0][turn / 2 % 4];
        let values = [(); 2].map(|()| size * (2.0 * rng.f32() - 1.0));
        let nearby = values.map(|value| value + 0.99 * ERROR * (2.0 * rng.f32() - 1.0));
        assert!(Range::of(&values).allows(Range::of(&nearby).scales(symmetric), symmetric, ERROR), "{values:?}");
    }
    let range = Range { min: -3.0, max: 2.0 };
    let [scale, zero_point] = range.scales(false);
    for wrong in [[scale * 1.001, zero_point], [scale, zero_point + 1.0], [1.0, 0.0], [f32::NAN, zero_point]] {
        assert!(!range.allows(wrong, false, ERROR), "{wrong:?}");
    }
}

#[test]
fn a_layer_takes_its_bias_scale_residual_and_activation_in_either_layout() {
    let graph = block(2, 1);
    assert_eq!(op_names(&passes::optimize(&graph).unwrap()), ["DynamicRange", "DynamicQuantize", "DynamicConv"]);
    for layout in [Layout::Nhwc, Layout::Nchw] {
        assert_equivalent(&passes::to_layout(&graph, layout).unwrap(), &graph, "a dynamic block");
    }
    assert_eq!(passes::input_layout(&graph), Some(Layout::Nchw));
}

#[test]
fn each_image_keeps_its_own_range_in_a_larger_batch() {
    let single = block(1, 1);
    let batched = single.with_batch(3).unwrap();
    let images = inputs(&batched, 0);
    let together = eval::run(&batched, &images).outputs[0].to_real();
    for (image, expected) in images[0].to_real().chunks(60).zip(together.chunks(60)) {
        let alone = eval::run(&single, &[Tensor::new([1, 4, 3, 5], image.to_vec())]);
        assert_close(&alone.outputs[0].to_real(), expected);
    }
}

#[test]
fn a_batch_that_shares_one_range_cannot_be_cut() {
    let refusal = block(2, 1).with_batch(1).unwrap_err().to_string();
    assert!(refusal.contains("the images share one range"), "{refusal}");
    assert!(block(2, 2).with_batch(1).is_ok());
}
