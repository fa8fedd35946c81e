//! Generated `.armnn` files: the layers and file versions that no real file here has, against worked-out values.

use icbench_graph::{DType, Quantization, Tensor, TensorType, eval};
use icbench_import::Fault;

use crate::armnn_builder::{Network, Table, const_tensor, lists, load, numbers, table};
use crate::support::difference;

pub struct Case {
    pub name: &'static str,
    pub file: Vec<u8>,
    input: Tensor,
    expected: Vec<Tensor>,
}

fn floats<T: Into<f64> + Copy>(shape: &[usize], values: &[T]) -> Tensor {
    Tensor::new(shape, values.iter().map(|&value| value.into() as f32).collect())
}

/// 1, 2, 3 and so on.
fn counting(shape: &[usize]) -> Tensor {
    Tensor::new(shape, (1..=shape.iter().product()).map(|value: usize| value as f32).collect())
}

/// One layer, whose first input is fed and whose others are constants.
fn layer(
    name: &'static str,
    tag: u8,
    fields: Table,
    inputs: &[Tensor],
    expected: Vec<Tensor>,
    versions: [u32; 3],
) -> Case {
    let mut network = Network::default();
    let mut sources = vec![network.input(inputs[0].ty())];
    sources.extend(inputs[1..].iter().map(|tensor| network.constant(tensor)));
    let types: Vec<_> = expected.iter().map(|tensor| tensor.ty().clone()).collect();
    let (index, _) = network.layer(tag, fields, &sources, &types);
    (0..types.len() as u32).for_each(|output| network.output((index, output)));
    Case { name, file: network.finish(versions), input: inputs[0].clone(), expected }
}

fn case(name: &'static str, tag: u8, descriptor: Table, inputs: &[Tensor], expected: Tensor) -> Case {
    layer(name, tag, table().table(1, descriptor), inputs, vec![expected], [1, 1, 1])
}

/// A depthwise convolution with a multiplier of 2, as the writers of each era store it.
fn depthwise_in_every_era() -> Vec<Case> {
    let descriptor = || table().table(1, numbers(&[0, 0, 0, 0, 1, 1]).number(8, 1u8).number(9, 0u8));
    let (x, bias) = (counting(&[1, 1, 2, 2]), floats(&[4], &[100, 200, 300, 400]));
    let (old, new) = (floats(&[2, 2, 1, 2], &[1, 5, 3, 7, 2, 6, 4, 8]), counting(&[1, 1, 2, 4]));
    let expected = || vec![floats(&[1, 1, 1, 4], &[116, 220, 334, 440])];
    let inside = |weights| descriptor().table(2, const_tensor(weights)).table(3, const_tensor(&bias));
    let fed = std::slice::from_ref(&x);

    let quant =
        |scales: &[f32]| Some(Quantization { scales: scales.to_vec(), zero_points: vec![0; scales.len()], axis: 0 });
    let bytes = Tensor::new([2, 2, 1, 2], vec![1i8, 5, 3, 7, 2, 6, 4, 8]).with_quant(quant(&[1.0, 2.0, 0.5, 1.0]));
    let per_channel = descriptor().table(2, const_tensor(&bytes)).table(3, const_tensor(&Tensor::new([4], vec![0; 4])));
    let small = Tensor::new([1, 1, 2, 2], vec![1i8, 2, 3, 4]).with_quant(quant(&[1.0]));
    let sums = Tensor::new([1, 1, 1, 4], vec![16i8, 40, 17, 40]).with_quant(quant(&[1.0]));
    vec![
        layer("2019", 7, inside(&old), fed, expected(), [0, 0, 0]),
        layer("20.08", 7, inside(&old), fed, expected(), [1, 0, 0]),
        layer("20.08, per channel", 7, per_channel, &[small], vec![sums], [1, 0, 0]),
        layer("21.08", 7, inside(&new), fed, expected(), [1, 1, 1]),
        layer("2023", 7, descriptor(), &[x.clone(), new, bias.clone()], expected(), [1, 1, 1]),
    ]
}

fn arithmetic() -> Vec<Case> {
    let pair = [floats(&[1, 2], &[-4, 9]), floats(&[1, 1], &[2])];
    let (x, squares) = (&pair[..1], &[floats(&[1, 2], &[4, 16])]);
    let row = |values: [f64; 2]| floats(&[1, 2], &values);
    let function = |code: u8, a: f32, b: f32| table().number(0, code).number(1, a).number(2, b);
    let matrix = &[counting(&[2, 3])];
    let reduction = |operation: u8| table().numbers(1, [1u32]).number(2, operation);
    let lrn = table().number(2, 3u32).number(3, 1f32).number(4, 1f32).number(5, 1f32);
    vec![
        case("subtraction", 27, table(), &pair, row([-6.0, 7.0])),
        case("division", 17, table(), &pair, row([-2.0, 4.5])),
        case("minimum", 18, table(), &pair, row([-4.0, 2.0])),
        case("maximum", 20, table(), &pair, row([2.0, 9.0])),
        case("prelu", 43, table(), &pair, row([-8.0, 9.0])),
        case("binary mul", 70, numbers(&[4]), &pair, row([-8.0, 18.0])),
        case("unary neg", 55, numbers(&[4]), x, row([4.0, -9.0])),
        case("unary sqrt", 55, numbers(&[2]), squares, row([2.0, 4.0])),
        case("unary abs", 55, numbers(&[0]), x, row([4.0, 9.0])),
        case("unary rsqrt", 55, numbers(&[1]), squares, row([0.5, 0.25])),
        case("unary exp", 55, numbers(&[3]), x, row([(-4f64).exp(), 9f64.exp()])),
        case("rsqrt", 23, table(), squares, row([0.5, 0.25])),
        case("abs", 47, table(), x, row([4.0, 9.0])),
        case("floor", 24, table(), &[row([-0.5, 1.5])], row([-1.0, 1.0])),
        case("scaled tanh", 1, function(1, 2.0, 0.25), x, row([2.0 * (-1f64).tanh(), 2.0 * 2.25f64.tanh()])),
        case("linear", 1, function(2, 2.0, 1.0), x, row([-7.0, 19.0])),
        case("bounded", 1, function(4, 6.0, -1.0), x, row([-1.0, 6.0])),
        case("square", 1, function(9, 0.0, 0.0), x, row([16.0, 81.0])),
        case("sum", 61, reduction(0), matrix, floats(&[2], &[6, 15])),
        case("largest", 61, reduction(1), matrix, floats(&[2], &[3, 6])),
        case("mean", 61, reduction(2), matrix, floats(&[2], &[2, 5])),
        case("smallest", 61, reduction(3), matrix, floats(&[2], &[1, 4])),
        case("mean of all", 30, table(), matrix, floats(&[1], &[3.5])),
        case("argmax", 48, table().number(0, 1u8).number(1, -1), matrix, Tensor::new([2], vec![2, 2])),
        case("argmin", 48, table(), matrix, Tensor::new([3], vec![0i64; 3])),
        case("cast", 62, table(), &[Tensor::new([1, 2], vec![-4, 9])], row([-4.0, 9.0])),
        case("l2", 32, table().number(0, 0u8), &[row([3.0, 4.0])], row([0.6, 0.8])),
        case("lrn", 21, lrn, &[counting(&[1, 3, 1, 1])], floats(&[1, 3, 1, 1], &[1.0 / 6.0, 2.0 / 15.0, 3.0 / 14.0])),
        case("matmul", 69, table().number(1, 1u8), &[counting(&[1, 3]), counting(&[2, 3])], row([14.0, 32.0])),
        case("weights as an input", 8, table(), &[counting(&[1, 3]), counting(&[3, 2])], row([22.0, 28.0])),
    ]
}

fn movement() -> Vec<Case> {
    let (matrix, image) = (&[counting(&[2, 3])], &[counting(&[1, 1, 3, 1])]);
    let views = |each: [&[i32]; 2]| each.map(|view| lists(&[view])).to_vec();
    let origins = |each| table().tables(3, views(each));
    let splitter = table().table(1, table().table(0, origins([&[0, 0], &[0, 1]])).tables(1, views([&[2, 1], &[2, 2]])));
    let parts = vec![floats(&[2, 1], &[1, 4]), floats(&[2, 2], &[2, 3, 5, 6])];
    let two = [counting(&[1, 2]), floats(&[1, 2], &[8, 9])];
    let reversed = lists(&[&[1, -1], &[2, 0], &[1, -1]]).number(4, 2).number(5, 1);
    let line = |values: &[f64]| floats(&[1, 1, values.len(), 1], values);
    vec![
        layer("splitter", 33, splitter, matrix, parts, [1, 1, 1]),
        case("merger out of order", 31, origins([&[0, 2], &[0, 0]]), &two, floats(&[1, 4], &[8, 9, 1, 2])),
        case("stack", 46, numbers(&[2]), &two, floats(&[1, 2, 2], &[1, 8, 2, 9])),
        case("slice", 49, lists(&[&[1, 1], &[1, 2]]), matrix, floats(&[1, 2], &[5, 6])),
        case("strided slice", 28, reversed, matrix, floats(&[3], &[6, 5, 4])),
        case("gather", 29, numbers(&[1]), &[counting(&[2, 3]), Tensor::new([1], vec![2])], floats(&[2, 1], &[3, 6])),
        case("reflect", 22, lists(&[&[2, 0]]).number(2, 1u8), &[counting(&[3])], floats(&[5], &[3, 2, 1, 2, 3])),
        case("shuffle", 65, numbers(&[1, 2]), &[counting(&[1, 6])], floats(&[1, 6], &[1, 4, 2, 5, 3, 6])),
        case(
            "to depth",
            42,
            numbers(&[2, 1]),
            &[counting(&[1, 2, 2, 2])],
            floats(&[1, 8, 1, 1], &[1, 5, 2, 6, 3, 7, 4, 8]),
        ),
        case(
            "to space",
            50,
            numbers(&[2]),
            &[counting(&[1, 1, 2, 4])],
            floats(&[1, 2, 4, 1], &[1, 2, 5, 6, 3, 4, 7, 8]),
        ),
        case("nearest", 45, numbers(&[1, 6]), image, line(&[1.0, 1.0, 2.0, 2.0, 3.0, 3.0])),
        case("old bilinear", 26, numbers(&[5, 1, 0, 1]), image, line(&[1.0, 1.5, 2.0, 2.5, 3.0])),
        case("ceiling pool", 13, numbers(&[1, 0, 0, 0, 0, 2, 1, 2, 1, 1]), image, line(&[1.5, 3.0])),
        case("global pool", 13, numbers(&[0, 0, 0, 0, 0, 3, 1]), image, line(&[3.0])),
    ]
}

pub fn cases() -> Vec<Case> {
    [depthwise_in_every_era(), arithmetic(), movement()].into_iter().flatten().collect()
}

#[test]
fn each_layer_gives_the_worked_out_values() {
    for Case { name, file, input, expected } in cases() {
        let graph = load(&file).unwrap_or_else(|error| panic!("{name}: {error}")).graph;
        let outputs = eval::run(&graph, &[input]).outputs;
        assert_eq!(outputs.len(), expected.len(), "{name}");
        for (actual, expected) in outputs.iter().zip(&expected) {
            assert!(difference(actual, expected) < 1e-6, "{name} gives {actual:?}");
        }
    }
}

#[test]
fn refused_layers_are_listed_in_the_order_of_the_file() {
    let (mut network, ty) = (Network::default(), [TensorType::new([1, 2], DType::F32)]);
    let mut x = network.input(&ty[0]);
    for (tag, descriptor) in [(35, table()), (24, table()), (1, numbers(&[12])), (200, table())] {
        x = network.layer(tag, table().table(1, descriptor), &[x], &ty);
    }
    network.output(x);
    assert_eq!(
        load(&network.finish([1, 1, 1])).unwrap_err().fault.to_string(),
        "icbench cannot run 3 of the model's 4 operations:\n  \
         layer_4 (layer type 200): this layer is not supported\n  \
         layer_3 (Activation): activation function 12 is not supported\n  \
         layer_1 (Lstm): this layer is not supported"
    );
}

#[test]
fn a_cycle_or_a_missing_source_is_damage() {
    for (source, cause) in [(0, "cycle"), (7, "not there")] {
        let mut network = Network::default();
        let x = network.layer(24, table(), &[(source, 0)], &[TensorType::new([1], DType::F32)]);
        network.output(x);
        let fault = load(&network.finish([1, 1, 1])).unwrap_err().fault;
        assert!(matches!(&fault, Fault::Damaged(reason) if reason.contains(cause)), "{fault}");
    }
}
