//! Cases of every operator but convolution.

use icbench_graph::{
    Activation, BinaryKind, DType, Element, Layout, Op, PoolKind, Quantization, Rounding, Tap, ValueId,
};

use super::net::{Case, Filters, Flavor, Net};

pub const ACTIVATIONS: [Activation; 16] = [
    Activation::HardSwish,
    Activation::Silu,
    Activation::HardSigmoid { alpha: 0.4, beta: 0.5 },
    Activation::Sigmoid,
    Activation::LeakyRelu { alpha: 0.2 },
    Activation::Tanh,
    Activation::Elu { alpha: 0.7 },
    Activation::Softplus,
    Activation::Gelu,
    Activation::GeluTanh,
    Activation::Abs,
    Activation::Erf,
    Activation::Clamp { min: -1.0, max: 0.5 },
    Activation::Floor,
    Activation::Sqrt,
    Activation::Exp,
];

/// Operand shapes: equal, by channel in each layout, one number, squeeze-and-excite, and both sides repeated.
const BROADCASTS: [[&[usize]; 2]; 7] = [
    [&[2, 5, 7, 11], &[2, 5, 7, 11]],
    [&[2, 5, 3, 12], &[1, 1, 1, 12]],
    [&[2, 6, 3, 7], &[1, 6, 1, 1]],
    [&[1, 1], &[3, 37]],
    [&[3, 4, 5, 16], &[3, 1, 1, 16]],
    [&[2, 5, 1, 1], &[2, 5, 3, 3]],
    [&[2, 1, 3, 1, 5, 2], &[1, 4, 3, 2, 1, 2]],
];

/// A case with one output, which `build` makes.
pub fn case(name: &str, flavor: Flavor, build: impl FnOnce(&mut Net) -> ValueId) -> Case {
    let mut net = Net::new(name, flavor, Layout::Nhwc);
    let y = build(&mut net);
    net.finish(&[y])
}

/// One node on one input. Its element type is `to`, or what follows from the input.
fn single(op: Op, shape: &[usize], from: impl Into<Element>, to: Option<Element>) -> Case {
    let from = from.into();
    let name: String = format!("{op:?}").chars().take(100).collect();
    let name = format!(
        "{name} of {} {shape:?}{}",
        from.dtype,
        to.as_ref().map_or(String::new(), |to| format!(" to {}", to.dtype))
    );
    let mut case = case(&name, Flavor::FLOAT, |net| {
        let x = net.input_of(shape, from);
        match to {
            Some(element) => net.add_as(op, &[x], element),
            None => net.add(op, &[x]),
        }
    });
    case.name = name;
    case
}

pub fn pools(dense: bool) -> Vec<Case> {
    use PoolKind::{Average, L2, Max};
    let window = |size, stride| Filters::new(0, size, stride).linear();
    let rows = [
        (Average, [2, 7, 7, 40], window(7, 1).pad([0, 0], [0, 0])),
        (Average, [1, 30, 26, 13], window(1, 1).shape([30, 26], [1, 1], [1, 1]).pad([0, 0], [0, 0])),
        (Max, [2, 12, 21, 16], window(3, 2).pad([1, 1], [1, 1])),
        (Average, [1, 9, 8, 7], window(3, 2).then(Activation::RELU6)),
        (Average, [2, 8, 6, 8], window(2, 2)),
        (Max, [1, 7, 9, 5], window(1, 1).shape([2, 3], [1, 2], [2, 1]).then(Activation::Clamp { min: -0.5, max: 1.0 })),
        (Max, [1, 3, 3, 3], window(2, 2).pad([2, 0], [1, 3])),
        (Average, [1, 3, 4, 33], window(2, 1).pad([0, 3], [2, 0])),
        (L2, [2, 7, 7, 40], window(7, 1).pad([0, 0], [0, 0])),
        (L2, [2, 6, 5, 9], window(3, 2)),
        (Max, [1, 5, 6, 150], window(3, 2)),
        (Average, [1, 3, 3, 64], window(3, 1)),
    ];
    let mut cases = Vec::new();
    for (turn, (kind, input, filters)) in rows.into_iter().enumerate() {
        let quantized = if kind == L2 { Vec::new() } else { Flavor::variants(true, dense, turn) };
        for (flavor, layout) in Flavor::variants(false, dense, turn).into_iter().chain(quantized) {
            let mut net = Net::new(
                &format!("{kind:?} pool {input:?} {}", filters.describe([input[1], input[2]])),
                flavor,
                layout,
            );
            let x = net.image(input);
            let y = net.pool(x, kind, filters);
            cases.push(net.finish(&[y]));
        }
    }
    cases.push(case("Max pool of plain bytes", Flavor::FLOAT, |net| {
        let x = net.input_of(&[1, 5, 5, 6], DType::U8.into());
        net.pool(x, Max, window(2, 1))
    }));
    cases
}

/// Row `turn` of [`BROADCASTS`]. In two rows of three the second operand is an input, else a constant.
fn binary(kind: BinaryKind, flavor: Flavor, activation: Activation, turn: usize) -> Case {
    let [a, b] = BROADCASTS[turn % BROADCASTS.len()];
    let constant = turn % 3 == 1 && a != [1, 1];
    let name = format!("{kind:?} {a:?} and {}{b:?} {activation:?}", if constant { "constant " } else { "" });
    let case = case(&name, flavor, |net| {
        let (a, element) = (net.input(a), net.element());
        let b = if constant { net.constant(b, element) } else { net.input_of(b, element) };
        net.binary(kind, [a, b], activation)
    });
    if kind == BinaryKind::Div { case.with_range(0.5..3.0) } else { case }
}

pub fn elementwise() -> Vec<Case> {
    use BinaryKind::{Add, Div, Max, Min, Mul, PRelu, Sub};
    use DType::{F32, I8, I32, I64, U8};
    let mut cases = Vec::new();
    for activation in ACTIVATIONS {
        let range = if activation == Activation::Sqrt { 0.0..5.0 } else { -5.0..5.0 };
        cases.push(single(Op::Unary(activation), &[3, 67], F32, None).with_range(range));
    }
    for (activation, range) in [(Activation::Ln, 0.01..50.0), (Activation::Ln1p, -0.5..0.5)] {
        cases.push(single(Op::Unary(activation), &[3, 67], F32, None).with_range(range));
    }
    for activation in [Activation::Sigmoid, Activation::Tanh, Activation::Silu, Activation::Softplus, Activation::Erf] {
        cases.push(single(Op::Unary(activation), &[500], F32, None).with_range(-120.0..120.0));
    }
    for activation in [Activation::Gelu, Activation::GeluTanh] {
        cases.push(single(Op::Unary(activation), &[500], F32, None).with_range(-120.0..120.0));
    }
    for (turn, kind) in [Add, Add, Sub, Div, Mul, Mul, Sub, Mul, PRelu, Min, Max, Add, Div].into_iter().enumerate() {
        let activation =
            [Activation::Identity, Activation::RELU, Activation::Identity, Activation::HardSwish][turn % 4];
        cases.push(binary(kind, Flavor::FLOAT, activation, turn));
    }
    let plain =
        [(Add, U8), (Sub, I8), (Mul, I32), (Div, I8), (Div, I32), (Min, I64), (Max, U8), (PRelu, I32), (Add, I64)];
    for (turn, (kind, dtype)) in plain.into_iter().enumerate() {
        let [a, b] = BROADCASTS[turn % BROADCASTS.len()];
        cases.push(case(&format!("{kind:?} of plain {dtype} {a:?} and {b:?}"), Flavor::FLOAT, |net| {
            let inputs = [a, b].map(|shape| net.input_of(shape, dtype.into()));
            net.add(Op::Binary { kind, activation: Activation::Identity, rounding: Rounding::Double }, &inputs)
        }));
    }
    for (dtype, shape, axis) in
        [(F32, [2, 3, 5, 19], 3), (F32, [2, 6, 5, 3], 1), (U8, [2, 9, 7, 3], 3), (U8, [1, 3, 9, 7], 1)]
    {
        let unit = if dtype == U8 { 1.0 / 128.0 } else { 1.0 };
        let terms = |first: f32, step: f32| (0..shape[axis]).map(|index| first + step * index as f32).collect();
        cases.push(single(
            Op::ScaleShift { axis, scale: terms(unit, unit / -9.0), shift: terms(-1.0, 0.07) },
            &shape,
            dtype,
            None,
        ));
    }
    for (from, to) in [
        (F32, U8),
        (F32, I8),
        (F32, I32),
        (F32, I64),
        (U8, F32),
        (I8, F32),
        (I64, F32),
        (I32, U8),
        (I8, I64),
        (I64, I32),
        (U8, I8),
    ] {
        cases.push(single(Op::Cast, &[5, 27], from, Some(to.into())).with_range(-300.0..300.0));
    }
    cases
}

pub fn quantized_elementwise() -> Vec<Case> {
    use BinaryKind::{Add, Mul, Sub};
    let mut cases = Vec::new();
    for (turn, &flavor) in Flavor::QUANTIZED[..4].iter().enumerate() {
        let activation = [Activation::Identity, Activation::RELU6][turn % 2];
        cases.push(binary(Add, flavor, activation, 0));
        cases.push(binary(Add, flavor, Activation::Identity, 1 + turn));
        cases.push(binary(Mul, flavor, activation, 4 + turn));
        cases.push(binary(Sub, flavor, Activation::Identity, 2 + 3 * turn));
        cases.push(case("Add with halves", flavor, |net| {
            let element = |scale| Element::quantized(flavor.values, scale, 101);
            let inputs = [0.25, 0.5].map(|scale| net.input_of(&[9, 77], element(scale)));
            net.add_as(
                Op::Binary { kind: Add, activation: Activation::Identity, rounding: flavor.rounding },
                &inputs,
                element(1.0),
            )
        }));
    }
    for (flavor, length) in [(Flavor::QUANTIZED[0], 1023), (Flavor::QUANTIZED[1], 6)] {
        cases.push(case(&format!("Lookup of {length}"), flavor, |net| {
            let x = net.input(&[length]);
            net.activation(x, Activation::HardSwish)
        }));
    }
    let by_axis = |dtype| {
        let quant = Quantization { scales: vec![0.25, 0.01, 0.3], zero_points: vec![1, 100, 0], axis: 1 };
        Element { dtype, quant: Some(quant) }
    };
    // Eighths over 0.25 are exact ties. Over 1/12 they are ties but for the rounding of the scale.
    let elements = [
        Element::quantized(DType::U8, 0.25, 127),
        Element::quantized(DType::I8, 1.0 / 12.0, -3),
        Element::quantized(DType::U8, 0.011, 128),
        by_axis(DType::I8),
    ];
    for (turn, element) in elements.into_iter().enumerate() {
        let shape = [2, 3, 50 + turn];
        for rounding in [Rounding::Double, Rounding::Float] {
            cases.push(single(Op::Quantize { rounding }, &shape, DType::F32, Some(element.clone())));
        }
        cases.push(single(Op::Dequantize, &shape, element, None));
    }
    cases
}

pub fn reductions() -> Vec<Case> {
    use DType::{F32, I8, I32, I64};
    let mut cases = Vec::new();
    let means: [(&[usize], &[usize]); 4] =
        [(&[2, 7, 7, 20], &[1, 2]), (&[2, 9, 4, 5], &[2, 3]), (&[3, 4, 5, 6], &[0, 2]), (&[5, 300], &[1])];
    for (turn, (shape, axes)) in means.into_iter().enumerate() {
        for flavor in [Flavor::FLOAT, Flavor::QUANTIZED[turn], Flavor::QUANTIZED[turn + 1]] {
            cases.push(case(&format!("Mean of {shape:?} over {axes:?}"), flavor, |net| {
                let (x, element) = (net.input(shape), net.element());
                net.add_as(Op::Mean { axes: axes.to_vec(), rounding: flavor.rounding }, &[x], element)
            }));
        }
    }
    let rows: [(&[usize], usize, f32); 4] =
        [(&[3, 1001], 1, 3.0), (&[5, 3], 1, 1.0), (&[2, 10, 3, 2], 1, 0.5), (&[70, 2], 0, 2.0)];
    for (turn, (shape, axis, beta)) in rows.into_iter().enumerate() {
        for flavor in [Flavor::FLOAT, Flavor::QUANTIZED[turn % 2]] {
            cases.push(case(&format!("Softmax of {shape:?} along {axis} with beta {beta}"), flavor, |net| {
                let x = net.input(shape);
                net.softmax(x, axis, beta)
            }));
        }
        let (from, to) =
            [(F32.into(), I64), (F32.into(), I32), (Element::quantized(I8, 0.5, 3), I32), (I32.into(), I64)][turn]
                .clone();
        for last_on_tie in [false, true] {
            cases.push(single(Op::ArgMax { axis, last_on_tie }, shape, Element::clone(&from), Some(to.into())));
        }
    }
    cases.push(single(Op::Softmax { axis: 1, beta: 1.0 }, &[4, 9], F32, None).with_range(200.0..208.0));
    cases.push(single(Op::Softmax { axis: 1, beta: -1.0 }, &[4, 9], F32, None).with_range(-100.0..100.0));
    let calibrated = Element::quantized(I8, 0.0007, -128);
    cases.push(single(Op::Softmax { axis: 1, beta: 1.0 }, &[2, 40], Element::quantized(I8, 0.01, 0), Some(calibrated)));
    for axis in [1, 3] {
        cases.push(single(
            Op::Lrn { axis, before: 1, after: 2, alpha: 0.3, beta: 0.75, bias: 1.5 },
            &[2, 6, 3, 7],
            F32,
            None,
        ));
        cases.push(single(
            Op::L2Normalize { axis, epsilon: if axis == 1 { 1e-6 } else { 3.0 } },
            &[2, 6, 3, 7],
            F32,
            None,
        ));
    }
    let products: [[&[usize]; 2]; 3] =
        [[&[5, 33], &[33, 18]], [&[2, 3, 4, 9], &[1, 3, 9, 5]], [&[1, 1, 7], &[3, 7, 2]]];
    for [a, b] in products {
        cases.push(case(&format!("MatMul {a:?} by {b:?}"), Flavor::FLOAT, |net| {
            let inputs = [net.input(a), net.input(b)];
            net.add(Op::MatMul, &inputs)
        }));
    }
    cases
}

pub fn movement() -> Vec<Case> {
    let shape = [2, 5, 7, 3];
    let ops = [
        Op::Pad { before: vec![0, 1, 0, 2], after: vec![1, 2, 1, 0], value: 3.0 },
        Op::Slice { starts: vec![1, 4, 1, 0], steps: vec![1, -2, 2, 1], shape: vec![1, 3, 3, 3] },
        Op::Slice { starts: vec![0, 0, 0, 1], steps: vec![1; 4], shape: vec![2, 5, 7, 2] },
        Op::Gather { axis: 2, indices: vec![6, 0, 0, 3, 5] },
        Op::Gather { axis: 3, indices: vec![2, 0, 1] },
        Op::Transpose { perm: vec![0, 3, 1, 2] },
        Op::Transpose { perm: vec![0, 2, 3, 1] },
        Op::Transpose { perm: vec![2, 0, 1, 3] },
        Op::Reshape { shape: vec![10, 21] },
    ];
    let others = [Element::quantized(DType::I8, 0.1, 3), DType::I32.into(), DType::U8.into(), DType::I64.into()];
    let mut cases = Vec::new();
    for (turn, op) in ops.into_iter().enumerate() {
        cases.push(single(op.clone(), &shape, DType::F32, None));
        cases.push(single(op, &shape, others[turn % 4].clone(), None));
    }
    cases.push(single(Op::Pad { before: vec![2], after: vec![3], value: -128.0 }, &[6], others[0].clone(), None));
    cases.push(single(Op::Transpose { perm: vec![5, 0, 3, 1, 4, 2] }, &[2, 3, 1, 4, 2, 5], DType::F32, None));
    // These keep runs of four elements whole, except the last of each kind.
    let in_runs = [
        Op::Pad { before: vec![0, 1, 4], after: vec![1, 0, 8], value: 3.0 },
        Op::Pad { before: vec![0, 0, 2], after: vec![0, 0, 2], value: 3.0 },
        Op::Transpose { perm: vec![1, 0, 2] },
        Op::Transpose { perm: vec![0, 2, 1] },
        Op::Slice { starts: vec![1, 3, 4], steps: vec![1, -2, 1], shape: vec![2, 2, 4] },
        Op::Slice { starts: vec![0, 0, 2], steps: vec![1; 3], shape: vec![3, 4, 4] },
    ];
    for (turn, op) in in_runs.into_iter().enumerate() {
        let element = if turn % 3 == 0 { others[0].clone() } else { DType::F32.into() };
        cases.push(single(op, &[3, 4, 8], element, None));
    }
    cases.push(single(
        Op::Slice { starts: vec![0, 0], steps: vec![1, 1], shape: vec![3, 4] },
        &[3, 6],
        DType::F32,
        None,
    ));
    for (axis, count, element) in
        [(3, 2, DType::F32.into()), (1, 11, DType::F32.into()), (3, 3, others[0].clone()), (0, 2, others[3].clone())]
    {
        cases.push(case(
            &format!("Concat of {count} {} along {axis}", Element::clone(&element).dtype),
            Flavor::FLOAT,
            |net| {
                let part = |index: usize| {
                    let mut shape = shape;
                    shape[axis] = 1 + 2 * (index % 3);
                    if index == 1 {
                        net.constant(&shape, element.clone())
                    } else {
                        net.input_of(&shape, element.clone())
                    }
                };
                let inputs: Vec<_> = (0..count).map(part).collect();
                net.add(Op::Concat { axis }, &inputs)
            },
        ));
    }
    for axis in [1, 3] {
        let taps =
            (0..7).map(|index| Tap { low: index / 3, high: (index / 3 + 1).min(2), weight: (index % 3) as f32 / 3.0 });
        cases.push(single(Op::Interpolate { axis, taps: taps.collect() }, &shape, DType::F32, None));
    }
    cases
}
