//! The passes keep the answers of random graphs.

use icbench_graph::passes::{optimize, to_layout};
use icbench_graph::{
    Activation, BinaryKind, Graph, Layout, Norm, Op, Padding, PoolKind, Rounding, Tap, ValueId, Window,
};

use crate::batch::assert_batches;
use crate::common::{Chain, assert_equivalent, binary, floats, pool, random_conv};

/// Adds a random operator after the chain's last value, which has four axes.
fn grow(chain: &mut Chain, earlier: &[ValueId]) {
    use BinaryKind::{Add, Max, Min, Mul, PRelu, Sub};
    let (mut rng, shape) = (chain.rng.fork(), chain.shape());
    let (axis, layout) =
        (if rng.u8(..8) == 0 { 0 } else { rng.usize(1..4) }, [Layout::Nhwc, Layout::Nchw][rng.usize(..2)]);
    let (kind, length) = ([Add, Add, Mul, Mul, Sub, Min, Max, PRelu][rng.usize(..8)], shape[axis]);
    let dims = layout.dims(&shape).unwrap();
    let window = Window::new([rng.usize(1..3), rng.usize(1..4)], [1, rng.usize(1..3)])
        .padded(Padding::SameUpper, [dims.h, dims.w]);
    let twin = rng.choice(earlier.iter().copied().filter(|&id| chain.graph.ty(id).shape == shape).collect::<Vec<_>>());
    let twin = twin.unwrap_or(chain.last);
    let activations = [
        Activation::RELU,
        Activation::RELU6,
        Activation::Clamp { min: -2.0, max: -0.5 },
        Activation::Sigmoid,
        Activation::HardSwish,
        Activation::Gelu,
    ];
    let mut order = vec![0, 1, 2, 3];
    rng.shuffle(&mut order[axis.min(1)..]);
    let on_axis = |value: usize| (0..4).map(|index| if index == axis { value } else { 0 }).collect::<Vec<_>>();
    match rng.u8(..27) {
        0..=3 => {
            let channels = if rng.bool() { dims.c } else { rng.usize(1..4) };
            chain.then(random_conv(&mut rng, [dims.c, channels], window, layout))
        }
        4 => chain.then(pool([PoolKind::Max, PoolKind::Average][rng.usize(..2)], window, layout)),
        5..=7 => chain.then(Op::Unary(activations[rng.usize(..6)])),
        8 => chain.with_number(kind, [3.0, 1.0 / 6.0, -0.5, 0.0][rng.usize(..4)]),
        9 => chain.with_vector(kind, axis),
        10 => {
            let lengths: Vec<_> = shape.iter().map(|&length| if rng.u8(..3) == 0 { length } else { 1 }).collect();
            let constant = chain.graph.add_constant("first", floats(&mut rng, &lengths)).unwrap();
            chain.add(binary(kind), &[constant, chain.last])
        }
        11 | 12 => chain.with(kind, twin),
        13 => {
            let [scale, shift] = [(); 2].map(|()| floats(&mut rng, &[length]).to_real());
            chain.then(Op::ScaleShift { axis, scale, shift })
        }
        14 | 15 => chain.transpose(&order),
        16 if rng.bool() => chain.reshape(&order.iter().map(|&axis| shape[axis]).collect::<Vec<_>>()),
        16 => chain.reshape(&[shape[0], 1, 1, shape[1..].iter().product()]).conv(3, 1, Layout::Nhwc),
        17 | 18 => chain.then(Op::Pad {
            before: on_axis(rng.usize(..2)),
            after: on_axis(1),
            value: [0.0, 0.0, 1.0][rng.usize(..3)],
        }),
        20 | 21 => {
            let [scale, shift] = [(); 2].map(|()| floats(&mut rng, &[length]).to_real());
            let norm = Norm { axis, scale, shift, epsilon: 0.1 };
            let groups = if rng.bool() { 1 } else { length };
            chain.then(if axis > 0 && rng.bool() { Op::GroupNorm { groups, norm } } else { Op::LayerNorm(norm) })
        }
        22 | 23 => {
            let mut joined = shape.clone();
            let neighbour = rng.usize(..4);
            joined[axis] = 1;
            joined[neighbour] *= length;
            chain.reshape(&joined)
        }
        24 => chain.then(random_conv(&mut rng, [dims.c, dims.c], Window::new([1, 1], [1, 1]), layout)),
        19 => chain.add(Op::Concat { axis }, &[twin, chain.last]),
        _ => {
            let mut sliced = shape.clone();
            sliced[axis] -= length / 2;
            let ops = [
                Op::Slice { starts: on_axis(length / 2), steps: vec![1; 4], shape: sliced },
                Op::Mean { axes: layout.spatial_axes().to_vec(), rounding: Rounding::Double },
                Op::Mean { axes: vec![axis], rounding: Rounding::Double },
                Op::Softmax { axis, beta: 0.1 },
                Op::Gather { axis, indices: vec![length - 1, 0] },
                Op::Interpolate { axis, taps: vec![Tap { low: 0, high: length - 1, weight: 0.3 }; 2] },
                Op::Lrn { axis, before: 1, after: 0, alpha: 0.1, beta: 0.5, bias: 1.0 },
            ];
            chain.then(rng.choice(ops).unwrap())
        }
    };
}

fn random_graph(seed: u64) -> Graph {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut chain = Chain::new(&[rng.usize(1..3), rng.usize(1..5), rng.usize(1..5), rng.usize(1..5)]);
    chain.rng = rng.fork();
    let mut values = vec![chain.last];
    for _ in 0..rng.usize(2..12) {
        grow(&mut chain, &values);
        values.push(chain.last);
    }
    let mut graph = chain.finish();
    match rng.u8(..6) {
        0 => graph.add_output(rng.choice(values).unwrap()),
        1 => graph.add_probe(rng.choice(values).unwrap()),
        _ => {}
    }
    graph
}

#[test]
fn passes_keep_the_interface_and_the_answers() {
    for seed in 0..5000 {
        let graph = random_graph(seed);
        assert_equivalent(&optimize(&graph).unwrap(), &graph, &format!("seed {seed}"));
        for layout in [Layout::Nhwc, Layout::Nchw] {
            let converted = to_layout(&graph, layout).unwrap();
            assert_equivalent(&converted, &graph, &format!("seed {seed} in {layout}"));
            for node in converted.nodes() {
                assert!(!matches!(&node.op, Op::Conv(conv) if conv.layout != layout), "seed {seed}");
                assert!(!matches!(&node.op, Op::Pool(pool) if pool.layout != layout), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_batch_that_is_accepted_gives_each_image_its_own_answer() {
    let mut accepted = 0;
    for seed in 0..2000 {
        let graph = random_graph(seed);
        if let Ok(batched) = graph.with_batch(4) {
            assert_batches(&graph, &batched, &format!("seed {seed}"));
            accepted += 1;
        }
    }
    assert!((1000..2000).contains(&accepted), "{accepted}");
}
