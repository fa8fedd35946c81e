//! Cases of several nodes.

use icbench_graph::networks::{Architecture, Network};
use icbench_graph::{Activation, BinaryKind, DType, Dims, Layout, Op, PoolKind, ValueId};

use super::net::{Case, Filters, Flavor, Net};

/// Builds a graph and returns its outputs.
type Chain = fn(&mut Net) -> Vec<ValueId>;

const CHAINS: [(&str, Chain); 16] = [
    ("separable", |net| vec![separable(net, [1, 20, 18, 16], 1, 32)[1]]),
    ("separable with stride and odd sizes", |net| vec![separable(net, [2, 19, 23, 11], 2, 21)[1]]),
    ("separable with a probe between", |net| {
        let [middle, y] = separable(net, [1, 9, 9, 8], 1, 16);
        net.graph.add_probe(middle);
        vec![y]
    }),
    ("separable with an output between", |net| separable(net, [2, 8, 8, 16], 2, 8).to_vec()),
    ("two inverted residuals", |net| {
        let x = net.image([2, 14, 13, 8]);
        let y = inverted_residual(net, x, 48, 3, 1, 8);
        vec![inverted_residual(net, y, 36, 5, 1, 8)]
    }),
    ("inverted bottleneck with stride", |net| {
        let x = net.image([1, 30, 17, 10]);
        vec![inverted_residual(net, x, 60, 3, 2, 24)]
    }),
    ("squeeze and excite", squeeze_and_excite),
    ("classifier", |net| classifier(net, 1, 101)),
    ("classifier on a batch", |net| classifier(net, 3, 10)),
    ("pixels into a stem", |net| stem(net, [2, 21, 19], 16)),
    ("pixels into a wide stem", |net| stem(net, [1, 32, 32], 32)),
    ("residual block", residual_block),
    ("channel shuffle", shuffle),
    ("signs that change from node to node", alternate_signs),
    ("shared and unused values", wiring),
    ("an empty output", empty_output),
];

/// Two layers of MobileNet v1, and the value between them.
fn separable(net: &mut Net, input: [usize; 4], stride: usize, outputs: usize) -> [ValueId; 2] {
    let x = net.image(input);
    let middle = net.conv(x, Filters::depthwise(input[3], 3, stride));
    [middle, net.conv(middle, Filters::new(outputs, 1, 1))]
}

/// A convolution plus `shortcut`, as the passes leave it.
fn conv_and_add(net: &mut Net, x: ValueId, shortcut: ValueId, filters: Filters) -> ValueId {
    if net.is_float() {
        return net.conv_with(&[x, shortcut], filters);
    }
    let y = net.conv(x, filters.linear());
    net.binary(BinaryKind::Add, [shortcut, y], filters.activation)
}

fn inverted_residual(net: &mut Net, x: ValueId, inner: usize, size: usize, stride: usize, outputs: usize) -> ValueId {
    let y = net.conv(x, Filters::new(inner, 1, 1));
    let y = net.conv(y, Filters::depthwise(inner, size, stride));
    let project = Filters::new(outputs, 1, 1).linear();
    if stride == 1 { conv_and_add(net, y, x, project) } else { net.conv(y, project) }
}

fn conv_and_activate(net: &mut Net, x: ValueId, filters: Filters, activation: Activation) -> ValueId {
    if net.is_float() {
        return net.conv(x, filters.then(activation));
    }
    let y = net.conv(x, filters.linear());
    net.activation(y, activation)
}

fn squeeze_and_excite(net: &mut Net) -> Vec<ValueId> {
    let x = net.image([2, 7, 6, 16]);
    let y = conv_and_activate(net, x, Filters::new(40, 1, 1), Activation::HardSwish);
    let y = conv_and_activate(net, y, Filters::depthwise(40, 5, 1), Activation::HardSwish);
    let means = net.global_average(y);
    let narrow = net.conv(means, Filters::new(12, 1, 1).then(Activation::RELU));
    let gates =
        conv_and_activate(net, narrow, Filters::new(40, 1, 1), Activation::HardSigmoid { alpha: 1.0 / 6.0, beta: 0.5 });
    let y = net.binary(BinaryKind::Mul, [y, gates], Activation::Identity);
    vec![conv_and_add(net, y, x, Filters::new(16, 1, 1).linear())]
}

fn classifier(net: &mut Net, batch: usize, classes: usize) -> Vec<ValueId> {
    let x = net.image([batch, 3, 3, 24]);
    let y = net.conv(x, Filters::new(72, 1, 1));
    let y = net.global_average(y);
    let y = net.conv(y, Filters::new(classes, 1, 1).linear());
    let logits = net.add(Op::Reshape { shape: vec![batch, classes] }, &[y]);
    net.graph.add_probe(logits);
    vec![net.softmax(logits, 1, 1.0)]
}

/// The shift shows whether padding is added before or after normalising.
fn stem(net: &mut Net, [n, h, w]: [usize; 3], channels: usize) -> Vec<ValueId> {
    let shape = net.layout.shape(Dims { n, h, w, c: 3 });
    let x = if net.is_float() {
        let pixels = net.input_of(&shape, DType::U8.into());
        let (scale, shift) = (vec![0.0171, 0.0175, 0.0078], vec![-2.1, -2.0, -1.0]);
        net.add(Op::ScaleShift { axis: net.layout.channel_axis(), scale, shift }, &[pixels])
    } else {
        let pixels = net.input_of(&shape, icbench_graph::Element::quantized(DType::U8, 0.0078, 127));
        net.activation(pixels, Activation::Identity)
    };
    let y = net.conv(x, Filters::new(channels, 3, 2));
    let y = net.conv(y, Filters::depthwise(channels, 3, 1));
    vec![net.conv(y, Filters::new(2 * channels, 1, 1))]
}

fn residual_block(net: &mut Net) -> Vec<ValueId> {
    let relu = |channels, stride| Filters::new(channels, 3, stride).pad([1, 1], [1, 1]).then(Activation::RELU);
    let x = net.image([2, 19, 18, 8]);
    let x = net.pool(x, PoolKind::Max, relu(0, 2).linear());
    let shortcut = net.conv(x, Filters::new(20, 1, 2).linear());
    let y = net.conv(x, relu(20, 2));
    vec![conv_and_add(net, y, shortcut, relu(20, 1))]
}

fn shuffle(net: &mut Net) -> Vec<ValueId> {
    let (x, axis) = (net.image([2, 5, 6, 12]), net.layout.channel_axis());
    let [left, right] = [0, 6].map(|start| {
        let starts = (0..4).map(|index| if index == axis { start } else { 0 }).collect();
        net.add(Op::Slice { starts, steps: vec![1; 4], shape: net.layout.shape(Dims { c: 6, ..net.dims(x) }) }, &[x])
    });
    let (conv, element) = (net.make_conv(right, Filters::new(6, 1, 1)), net.graph.ty(x).element.clone());
    let right = net.add_as(Op::Conv(conv), &[right], element);
    let y = net.add(Op::Concat { axis }, &[left, right]);
    vec![net.add(Op::Gather { axis, indices: (0..12).map(|index| index / 2 + index % 2 * 6).collect() }, &[y])]
}

/// ONNX lets each operand and result be `u8` or `i8`.
fn alternate_signs(net: &mut Net) -> Vec<ValueId> {
    let flip = |net: &mut Net| {
        net.flavor.values = match net.flavor.values {
            DType::U8 => DType::I8,
            DType::I8 => DType::U8,
            other => other,
        };
    };
    let x = net.image([1, 6, 7, 12]);
    let y = [Filters::new(12, 1, 1), Filters::depthwise(12, 3, 1), Filters::new(12, 3, 1)].into_iter().fold(
        x,
        |y, filters| {
            flip(net);
            net.conv(y, filters)
        },
    );
    vec![net.binary(BinaryKind::Add, [x, y], Activation::Identity)]
}

/// Outputs that are an input, a constant, the same value twice or its reshape; one value as both operands; a dead node.
fn wiring(net: &mut Net) -> Vec<ValueId> {
    let (x, _unused, element) = (net.image([1, 4, 4, 8]), net.input(&[3]), net.element());
    let constant = net.constant(&[5], element);
    let first = net.conv(x, Filters::new(8, 1, 1).linear());
    net.conv(first, Filters::depthwise(8, 3, 1));
    let flat = net.add(Op::Reshape { shape: vec![128] }, &[first]);
    let double = net.binary(BinaryKind::Add, [first, first], Activation::Identity);
    let last = conv_and_add(net, double, double, Filters::new(8, 1, 1));
    net.graph.add_probe(double);
    net.graph.add_probe(x);
    vec![last, x, constant, last, flat]
}

/// Only a constant may have a length of zero.
fn empty_output(net: &mut Net) -> Vec<ValueId> {
    let (x, element) = (net.input(&[2, 3]), net.element());
    vec![net.constant(&[0, 3], element), x]
}

pub fn chains(quantized: bool, dense: bool) -> Vec<Case> {
    let mut cases = Vec::new();
    for (turn, (name, chain)) in CHAINS.into_iter().enumerate() {
        for (flavor, layout) in Flavor::variants(quantized, dense, turn) {
            let mut net = Net::new(name, flavor, layout);
            let outputs = chain(&mut net);
            cases.push(net.finish(&outputs));
        }
    }
    cases
}

pub fn networks(dense: bool) -> Vec<Case> {
    use Architecture::{MobileNetV1, MobileNetV2, MobileNetV3Large, MobileNetV3Small, ResNet18, ResNet50};
    use Layout::{Nchw, Nhwc};
    let short =
        [(MobileNetV1, 0.25, 64, 1, Nhwc), (MobileNetV1, 0.3, 33, 2, Nchw), (MobileNetV3Small, 0.5, 40, 2, Nhwc)];
    let more = [
        (MobileNetV1, 0.3, 97, 3, Nhwc),
        (MobileNetV2, 0.35, 64, 1, Nhwc),
        (MobileNetV2, 0.35, 45, 2, Nchw),
        (MobileNetV3Large, 0.25, 48, 1, Nchw),
        (ResNet18, 0.25, 35, 2, Nchw),
        (ResNet50, 0.125, 64, 1, Nhwc),
    ];
    let case = |&(architecture, multiplier, resolution, batch, layout)| {
        let network = Network {
            multiplier,
            resolution: [resolution; 2],
            batch,
            layout,
            classes: 21,
            ..Network::new(architecture)
        };
        let mut graph = network.seeded().expect("a valid network");
        if batch > 1 {
            graph = graph.with_pixel_input(layout, &[1.0 / 127.5; 3], &[-1.0; 3]).expect("an image input");
        }
        let name = format!("{architecture} {multiplier} at {resolution}, batch {batch}, {layout}");
        Case::new(name, graph.with_logits_probe()).with_range(-1.0..1.0)
    };
    short.iter().chain(more.iter().filter(|_| dense)).map(case).collect()
}
