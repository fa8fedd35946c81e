//! What the passes make of the patterns that exporters write.

use icbench_graph::BinaryKind::{Add, Div, Max, Min, Mul, Sub};
use icbench_graph::Layout::{Nchw, Nhwc};
use icbench_graph::networks::{Architecture, Network};
use icbench_graph::passes::{input_layout, optimize, to_layout, to_layout_with_input};
use icbench_graph::{Activation, DType, Element, Graph, MAX_NODES, Op, PoolKind, Rounding, Window, eval};

use crate::common::{Chain, assert_close, assert_equivalent, floats, inputs, op_names, pool};

const SHAPE: [usize; 4] = [2, 6, 5, 3];

#[track_caller]
fn optimized(chain: &Chain, expected: &[&str]) -> Graph {
    let graph = optimize(&chain.finish()).unwrap();
    assert_equivalent(&graph, &chain.finish(), "optimize");
    assert_eq!(op_names(&graph), expected);
    graph
}

fn pad(value: f32) -> Op {
    Op::Pad { before: vec![0, 0, 1, 0], after: vec![0, 1, 2, 0], value }
}

#[test]
fn batch_norm_constants_and_clamps_fold_into_a_convolution() {
    let norm = Op::ScaleShift { axis: 3, scale: vec![0.5, -2.0], shift: vec![1.0, 0.25] };
    let mut chain = Chain::new(&SHAPE);
    chain.then(pad(0.0)).conv(2, 3, Nhwc).then(norm).with_vector(Sub, 3).with_vector(Mul, 3).with_number(Div, 2.0);
    let graph = optimized(chain.with_number(Max, 0.0).with_number(Min, 6.0), &["Conv"]);
    assert_eq!((&graph.nodes()[0].name[..], graph.nodes()[0].op.activation()), ("n1", Some(Activation::RELU6)));
}

#[test]
fn what_would_change_the_answer_stays() {
    let start = || Chain::new(&SHAPE);
    optimized(start().then(pad(1.0)).conv(2, 3, Nhwc), &["Pad", "Conv"]);
    optimized(start().conv(2, 3, Nhwc).with_vector(Mul, 1), &["Conv", "Mul"]);
    optimized(start().conv(2, 3, Nhwc).then(Op::Unary(Activation::RELU)).with_number(Mul, -1.0), &["Conv", "Mul"]);
    let max = || pool(PoolKind::Max, Window::new([2, 2], [2, 2]), Nhwc);
    optimized(start().then(pad(0.0)).then(max()), &["Pad", "MaxPool"]);
    optimized(start().then(Op::Unary(Activation::RELU)).then(pad(0.0)).then(max()), &["Activation", "MaxPool"]);

    let mut probed = start();
    let sums = probed.conv(2, 3, Nhwc).last;
    probed.graph.add_probe(sums);
    optimized(probed.then(Op::Unary(Activation::RELU)), &["Conv", "Activation"]);
}

#[test]
fn spelled_out_activations_are_recognised() {
    fn gate(chain: &mut Chain) -> &mut Chain {
        chain.with_number(Add, 3.0).then(Op::Unary(Activation::RELU6))
    }
    type Spelling = fn(&mut Chain, icbench_graph::ValueId) -> &mut Chain;
    let spellings: [(Activation, Spelling); 5] = [
        (Activation::Silu, |chain, x| chain.then(Op::Unary(Activation::Sigmoid)).with(Mul, x)),
        (Activation::HardSwish, |chain, x| {
            chain.then(Op::Unary(Activation::HardSigmoid { alpha: 0.1666667, beta: 0.5 })).with(Mul, x)
        }),
        (Activation::HardSwish, |chain, x| gate(chain).with_number(Div, 6.0).with(Mul, x)),
        (Activation::HardSwish, |chain, x| gate(chain).with(Mul, x).with_number(Mul, 1.0 / 6.0)),
        (Activation::HardSwish, |chain, x| {
            let gate = gate(chain).last;
            chain.last = x;
            chain.with_number(Div, 6.0).with(Mul, gate)
        }),
    ];
    for (activation, spell) in spellings {
        let mut chain = Chain::new(&SHAPE);
        let x = chain.conv(4, 3, Nhwc).last;
        assert_eq!(optimized(spell(&mut chain, x), &["Conv"]).nodes()[0].op.activation(), Some(activation));
    }
    optimized(gate(Chain::new(&SHAPE).conv(4, 3, Nhwc)).with_number(Div, 6.0), &["Conv"]);
}

#[test]
fn a_residual_and_its_activation_join_the_convolution() {
    let mut chain = Chain::new(&SHAPE);
    let x = chain.last;
    optimized(chain.conv(3, 1, Nhwc).with(Add, x).then(Op::Unary(Activation::RELU)), &["Conv"]);
}

#[test]
fn a_head_of_fully_connected_layers_keeps_one_reshape() {
    let mut chain = Chain::new(&SHAPE);
    chain.then(Op::Mean { axes: vec![1, 2], rounding: Rounding::Double }).reshape(&[2, 3]);
    for (from, to) in [(3, 7), (7, 4)] {
        chain
            .reshape(&[2, 1, 1, from])
            .conv(to, 1, Nhwc)
            .reshape(&[2, to])
            .with_vector(Add, 1)
            .then(Op::Unary(Activation::RELU));
    }
    optimized(&chain, &["AveragePool", "Conv", "Conv", "Reshape"]);
}

#[test]
fn constants_fold_and_dead_nodes_go() {
    let mut chain = Chain::new(&SHAPE);
    let (x, constant) = (chain.last, chain.graph.add_constant("c", floats(&mut chain.rng, &[3, 5, 6, 2])).unwrap());
    chain.conv(2, 3, Nhwc).last = constant;
    let graph = optimized(chain.transpose(&[3, 2, 1, 0]).then(Op::Unary(Activation::Exp)).with(Sub, x), &["Sub"]);
    assert_eq!(graph.value_count(), 3);
}

#[test]
fn dequantizing_and_quantizing_again_leaves_nothing() {
    let (element, quantize) = (Element::quantized(DType::U8, 0.01, 99), Op::Quantize { rounding: Rounding::Float });
    let mut chain = Chain::new(&SHAPE);
    optimized(
        chain.then_as(quantize.clone(), element.clone()).then(Op::Dequantize).then_as(quantize, element),
        &["Quantize"],
    );
}

#[test]
fn transposes_around_channel_first_layers_cancel() {
    let mut chain = Chain::new(&SHAPE);
    let x = chain.transpose(&[0, 3, 1, 2]).conv(4, 3, Nchw).last;
    chain.then(Op::Gather { axis: 1, indices: vec![0, 2, 1, 3] }).with_vector(Max, 1);
    chain
        .add(Op::Concat { axis: 1 }, &[x, chain.last])
        .transpose(&[0, 2, 3, 1])
        .then(pad(0.0))
        .transpose(&[0, 3, 1, 2]);
    let original = chain.conv(2, 3, Nchw).reshape(&[2, 24, 1, 1]).conv(5, 1, Nchw).reshape(&[2, 5]).finish();
    let graph = to_layout(&original, Nhwc).unwrap();
    assert_equivalent(&graph, &original, "to_layout");
    assert_eq!(op_names(&graph), ["Conv", "Gather", "Max", "Concat", "Conv", "Reshape", "Conv", "Reshape"]);
}

#[test]
fn a_converted_network_is_the_one_built_in_that_layout() {
    for architecture in [Architecture::MobileNetV3Small, Architecture::ResNet18] {
        for (from, to) in [(Nhwc, Nchw), (Nchw, Nhwc)] {
            let build = |layout| {
                Network { multiplier: 0.25, resolution: [40; 2], layout, ..Network::new(architecture) }
                    .seeded()
                    .unwrap()
            };
            let (original, wanted) = (build(from), build(to));
            let converted = to_layout_with_input(&original, to, input_layout(&original).unwrap()).unwrap();
            assert_eq!(op_names(&converted), op_names(&wanted));
            assert_eq!(eval::run(&converted, &inputs(&wanted, 1)), eval::run(&wanted, &inputs(&wanted, 1)));
            assert_eq!(op_names(&to_layout(&original, to).unwrap()), [vec!["Transpose"], op_names(&wanted)].concat());
        }
    }
}

#[test]
fn the_input_layout_comes_from_the_graph_and_never_from_the_sizes() {
    let start = || Chain::new(&[1, 3, 3, 3]);
    assert_eq!(input_layout(&start().with_number(Mul, 2.0).conv(2, 1, Nchw).finish()), Some(Nchw));
    assert_eq!(input_layout(&start().transpose(&[0, 3, 1, 2]).conv(2, 1, Nchw).finish()), Some(Nhwc));
    assert_eq!(input_layout(&start().reshape(&[1, 1, 1, 27]).conv(2, 1, Nhwc).finish()), None);
    assert_eq!(input_layout(&Chain::new(&[1, 4, 4, 1]).reshape(&[1, 1, 4, 4]).conv(2, 1, Nchw).finish()), Some(Nhwc));
}

#[test]
fn the_longest_graph_is_optimized_without_deep_recursion() {
    let mut chain = Chain::new(&[1, 2, 2, 2]);
    chain.conv(2, 1, Nchw);
    for _ in 0..MAX_NODES / 16 {
        chain.with_number(Mul, -1.0).transpose(&[0, 2, 3, 1]).then(Op::Unary(Activation::Abs));
    }
    assert_equivalent(&to_layout(&chain.finish(), Nhwc).unwrap(), &chain.finish(), "long");
}

#[test]
fn a_channel_shuffle_and_its_split_need_no_transposes() {
    let mut chain = Chain::new(&SHAPE);
    let shuffled = chain.reshape(&[2, 2, 3, 5, 3]).transpose(&[0, 2, 1, 3, 4]).reshape(&SHAPE).last;
    optimized(&chain, &["Gather"]);
    let half = |start| Op::Slice { starts: vec![0, start, 0, 0], steps: vec![1; 4], shape: vec![2, 3, 5, 3] };
    let left = chain.then(half(0)).last;
    let original =
        chain.add(half(3), &[shuffled]).conv(3, 1, Nchw).with(Mul, left).conv(2, 1, Nchw).reshape(&[2, 30]).finish();
    assert_equivalent(&to_layout(&original, Nhwc).unwrap(), &original, "shuffle");
    let graph = to_layout_with_input(&original, Nhwc, Nchw).unwrap();
    assert_eq!(op_names(&graph), ["Gather", "Gather", "Conv", "Mul", "Conv", "Transpose", "Reshape"]);

    // Depth to space moves data between axes.
    let mut across = Chain::new(&SHAPE);
    optimized(
        across.reshape(&[2, 2, 3, 5, 3]).transpose(&[0, 1, 3, 2, 4]).reshape(&SHAPE),
        &["Reshape", "Transpose", "Reshape"],
    );
}

#[test]
fn a_table_that_only_clamps_joins_the_quantized_operator() {
    for element in [Element::quantized(DType::U8, 0.013, 99), Element::quantized(DType::I8, 0.013, -20)] {
        let narrow = Activation::Clamp { min: -0.5, max: 0.3 };
        let cases = [
            (Activation::RELU, &["Quantize", "Add"][..]),
            (narrow, &["Quantize", "Add"]),
            (Activation::Abs, &["Quantize", "Add", "Lookup"]),
        ];
        for (activation, expected) in cases {
            let mut chain = Chain::new(&SHAPE);
            let x = chain.then_as(Op::Quantize { rounding: Rounding::Double }, element.clone()).last;
            let table = icbench_graph::quant::activation_table(activation, &element, &element, Rounding::Double);
            optimized(chain.with(Add, x).then(Op::Lookup { table }), expected);
        }
    }
}

#[test]
fn a_models_own_scaling_joins_the_normalisation_of_pixels() {
    let graph = Chain::new(&SHAPE).with_number(Div, 127.5).with_number(Sub, 1.0).conv(2, 3, Nhwc).finish();
    let from_pixels = graph.with_pixel_input(Nhwc, &[1.0; 3], &[0.0; 3]).unwrap();
    assert_eq!(op_names(&from_pixels), ["ScaleShift", "Conv"]);
    let pixels = inputs(&from_pixels, 1);
    let floats = icbench_graph::Tensor::new(SHAPE, pixels[0].to_real());
    assert_close(
        &eval::run(&from_pixels, &pixels).outputs[0].to_real(),
        &eval::run(&graph, &[floats]).outputs[0].to_real(),
    );
}
