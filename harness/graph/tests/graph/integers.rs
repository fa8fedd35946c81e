//! Integer arithmetic.

use fastrand::Rng;
use icbench_graph::quant::{self, BinaryParams, MeanParams, Multiplier, Output, Quantizer};
use icbench_graph::{
    Activation, BinaryKind, DType, Element, Layout, Op, Quantization, Rounding, Tensor, TensorType, Window,
};

use crate::common::{apply_as, conv, random};

const ROUNDINGS: [Rounding; 3] = [Rounding::Double, Rounding::Single, Rounding::Float];

#[test]
fn rounding_twice_can_land_a_step_from_rounding_once() {
    let real = 1_583_594_044.0 / 2_f64.powi(31 + 9);
    let multipliers = ROUNDINGS.map(|rounding| Multiplier::new(real, rounding));
    assert_eq!((multipliers[0].mantissa, multipliers[0].shift), (1_583_594_044, -9));
    assert_eq!(multipliers.map(|multiplier| multiplier.apply(7984)), [12, 11, 11]);
    assert_eq!(multipliers.map(|multiplier| multiplier.apply(-7984)), [-12, -11, -11]);
}

#[test]
fn halves_go_away_from_zero_or_up_or_to_even() {
    let quarters = |rounding| [-10, -6, -2, 2, 6, 10].map(|sum| Multiplier::new(0.25, rounding).apply(sum));
    assert_eq!(ROUNDINGS.map(quarters), [[-3, -2, -1, 1, 2, 3], [-2, -1, 0, 1, 2, 3], [-2, -2, 0, 0, 2, 2]]);
    let averages = |rounding| [-5, -3, 3, 5].map(|sum| quant::average(sum, 2, 1, rounding));
    assert_eq!([Rounding::Double, Rounding::Float].map(averages), [[-3, -2, 2, 3], [-3, -1, 1, 3]]);
}

#[test]
fn extreme_sums_and_multipliers_saturate() {
    let element = Element::quantized(DType::I8, 0.1, 5);
    for rounding in ROUNDINGS {
        let output = Output::new(&element, Activation::Identity, rounding);
        let stored = |real, sum| output.store(Multiplier::new(real, rounding).apply(sum));
        assert_eq!([stored(0.999_999_999_9, 7), stored(0.9, i32::MAX), stored(0.9, i32::MIN)], [12, 127, -128]);
        assert_eq!(
            [stored(1e-30, i32::MAX), stored(0.0, -9), stored(f64::INFINITY, 1), stored(1e60, 0)],
            [5, 5, 127, 5]
        );
        assert_eq!(Output::new(&element, Activation::RELU6, rounding), Output { zero_point: 5, min: 5, max: 65 });
    }
}

#[test]
fn a_quantized_convolution_pads_with_the_zero_point() {
    let x = Tensor::new([1, 1, 2, 1], vec![110_u8, 90]).with_quant(Some(Quantization::per_tensor(0.5, 100)));
    let by_channel = Quantization { scales: vec![0.5, 2.0], zero_points: vec![0, 1], axis: 0 };
    let weights = Tensor::new([2, 1, 2, 1], vec![3_i8, 1, -127, 2]).with_quant(Some(by_channel));
    let window = Window { pad_after: [0, 1], ..Window::new([1, 2], [1, 1]) };
    let op = Op::Conv(conv(weights, Tensor::new([2], vec![2_i32, 0]), window, 1, Layout::Nhwc));
    let y = apply_as(op, &[&x], Some(Element::quantized(DType::U8, 1.0, 50)));
    assert_eq!(y.to_integers(), [56, 0, 43, 255]);
}

fn element(rng: &mut Rng) -> Element {
    Element::quantized(DType::I8, 0.01 + 0.1 * rng.f32(), rng.i32(-128..128))
}

#[test]
fn sums_products_means_and_tables_are_within_a_step_of_real_arithmetic() {
    let mut rng = Rng::with_seed(5);
    for turn in 0..600 {
        let (rounding, [a, b, y]) = (ROUNDINGS[turn % 3], [(); 3].map(|()| element(&mut rng)));
        let real = |element: &Element, stored| {
            element.per_tensor().map(|(scale, zero)| quant::dequantize(stored, scale, zero)).unwrap()
        };
        let check = |actual: i32, exact: f32, what: &str| {
            assert!((actual - Quantizer::of(&y, 0, rounding).apply(exact)).abs() <= 1, "{what} in turn {turn}");
        };
        let (p, q) = (rng.i32(-128..128), rng.i32(-128..128));
        for kind in [BinaryKind::Add, BinaryKind::Sub, BinaryKind::Mul] {
            let params = BinaryParams::new(kind, Activation::Identity, rounding, [&a, &b], &y);
            check(params.apply(p, q), kind.apply(real(&a, p), real(&b, q)), "binary");
        }
        check(
            MeanParams::new(49, rounding, &a, &y).apply(48 * p + q),
            (48.0 * real(&a, p) + real(&a, q)) / 49.0,
            "mean",
        );
        let leaky = Activation::LeakyRelu { alpha: 0.3 };
        for activation in [Activation::Identity, Activation::RELU6, Activation::HardSwish, Activation::Tanh, leaky] {
            let table = quant::activation_table(activation, &a, &y, rounding);
            check((table[usize::from(p as u8)] as i8).into(), activation.apply(real(&a, p)), "table");
        }
    }
}

#[test]
fn the_integer_softmax_rounds_the_real_one() {
    let mut rng = Rng::with_seed(6);
    for (length, scale) in [(1, 1.0 / 256.0), (2, 1.0 / 255.0), (10, 0.001), (1001, 1.0 / 256.0), (1001, 1e-5)] {
        let x = random(&mut rng, &TensorType::new([20, length], Element::quantized(DType::I8, 0.07, 9)));
        let op = Op::Softmax { axis: 1, beta: 1.5 };
        let exact = apply_as(op.clone(), &[&Tensor::new(x.shape(), x.to_real())], None).to_real();
        let steps = apply_as(op, &[&x], Some(Element::quantized(DType::U8, scale, 0))).to_integers();
        for (&steps, exact) in steps.iter().zip(exact) {
            assert!((steps as f32 - (exact / scale).min(255.0)).abs() < 0.55, "{steps} for {exact} among {length}");
        }
    }
}

#[test]
fn thresholds_are_where_the_quantized_value_changes() {
    for rounding in [Rounding::Double, Rounding::Float] {
        let quantizer = Quantizer::of(&Element::quantized(DType::I8, 1.0 / 127.5, -1), 0, rounding);
        for (threshold, stored) in quantizer.thresholds().into_iter().zip(-128..).skip(1) {
            assert_eq!([threshold.next_down(), threshold].map(|x| quantizer.apply(x)), [stored - 1, stored]);
        }
    }
}
