//! Cases of dynamic quantization, and of products of 8-bit matrices.

use icbench_graph::{Activation, Conv, DType, Dims, Dynamic, Element, Layout, Op, Tensor, ValueId};

use super::net::{Case, Filters, Flavor, Net};

/// The weights that quantizers write: signed or not, with one scale or one for each channel.
const WEIGHTS: [Flavor; 4] = [Flavor::QUANTIZED[0], Flavor::QUANTIZED[1], Flavor::QUANTIZED[3], Flavor::QUANTIZED[4]];

/// Operand shapes: attention's, odd sizes, one side repeated, and a single row.
const PRODUCTS: [[&[usize]; 2]; 5] = [
    [&[2, 3, 19, 16], &[2, 3, 16, 19]],
    [&[2, 131, 37], &[2, 37, 70]],
    [&[2, 1, 5, 7], &[1, 3, 7, 9]],
    [&[1, 300], &[300, 41]],
    [&[4, 1], &[1, 1]],
];

/// Without `dense`, every third of the combinations, which leaves each entry of the tables at least one.
pub fn cases(dense: bool) -> Vec<Case> {
    [quantization(), convolutions(), products()].concat().into_iter().step_by(if dense { 1 } else { 3 }).collect()
}

/// Bytes and their scales, from a new float input.
fn quantized_input(net: &mut Net, shape: &[usize], runs: usize, symmetric: bool) -> [ValueId; 2] {
    let x = net.input_of(shape, DType::F32.into());
    let scales = net.add(Op::Dynamic(Dynamic::Range { runs, symmetric }), &[x]);
    [net.add(Op::Dynamic(Dynamic::Quantize), &[x, scales]), scales]
}

fn quantization() -> Vec<Case> {
    let tensors: [(&[usize], usize); 5] =
        [(&[1], 1), (&[3, 5, 7], 1), (&[6, 37], 6), (&[4, 3, 4999], 2), (&[1, 70_001], 1)];
    let mut cases = Vec::new();
    for (shape, runs) in tensors {
        for (symmetric, range) in [(false, -2.0..1.0), (true, -2.0..1.0), (false, 0.5..3.0), (false, 0.0..0.0)] {
            let name = format!("dynamic bytes of {shape:?} in {runs} runs from {range:?}, symmetric {symmetric}");
            let mut net = Net::new(&name, Flavor::FLOAT, Layout::Nhwc);
            let [bytes, scales] = quantized_input(&mut net, shape, runs, symmetric);
            let real = net.add(Op::Dynamic(Dynamic::Dequantize), &[bytes, scales]);
            cases.push(net.finish(&[bytes, scales, real]).with_range(range));
        }
    }
    cases
}

/// What follows a convolution's sums.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Finish {
    Scaled,
    Residual,
    Sums,
}

fn convolutions() -> Vec<Case> {
    use Finish::{Residual, Scaled, Sums};
    let linear = |count| Filters::new(count, 1, 1).linear();
    // The image, its runs, the layer, and what follows.
    let layers = [
        ([1, 1, 131, 48], 1, linear(70).then(Activation::Gelu), Scaled),
        ([2, 1, 67, 130], 2, linear(33), Residual),
        ([150, 1, 1, 21], 150, linear(40).then(Activation::RELU), Scaled),
        ([6, 1, 1, 1100], 3, linear(17), Residual),
        ([1, 1, 1, 64], 1, linear(100), Sums),
        ([2, 9, 8, 3], 2, Filters::new(24, 3, 2), Scaled),
        ([3, 12, 11, 16], 1, Filters::new(20, 3, 1), Residual),
        ([2, 16, 16, 3], 1, Filters::new(16, 4, 4).linear(), Scaled),
        ([2, 7, 9, 12], 2, Filters::new(18, 3, 1).groups(3).shape([3, 2], [1, 2], [2, 2]), Scaled),
        ([1, 3, 3, 5], 1, linear(7).pad([2, 0], [1, 3]), Scaled),
        ([2, 6, 5, 6], 2, Filters::new(9, 3, 1).groups(3).linear(), Sums),
        ([2, 9, 10, 19], 2, Filters::depthwise(19, 3, 1).then(Activation::HardSwish), Residual),
        ([1, 8, 8, 4], 1, Filters::new(8, 5, 2).groups(4), Scaled),
        ([1, 5, 5, 4], 1, Filters::depthwise(4, 3, 1).linear(), Sums),
    ];
    let mut cases = Vec::new();
    for (turn, (image @ [n, h, w, c], runs, filters, finish)) in layers.into_iter().enumerate() {
        for (variant, flavor) in WEIGHTS.into_iter().enumerate() {
            let layout = if (turn + variant) % WEIGHTS.len() == 0 { Layout::Nchw } else { Layout::Nhwc };
            let name = format!("dynamic conv {image:?} in {runs} runs {} {finish:?}", filters.describe([h, w]));
            let mut net = Net::new(&name, flavor, layout);
            let shape = layout.shape(Dims { n, h, w, c });
            let mut inputs = quantized_input(&mut net, &shape, runs, variant == 2).to_vec();
            let op = convolution(&mut net, &shape, filters);
            if finish == Residual {
                let [h, w] = filters.window_on([h, w]).output([h, w]).expect("a window that fits");
                inputs.push(net.input_of(&layout.shape(Dims { n, h, w, c: filters.count }), DType::F32.into()));
            }
            let y = net.add_as(op, &inputs, if finish == Sums { DType::I32 } else { DType::F32 }.into());
            cases.push(net.finish(&[y]));
        }
    }
    cases
}

/// The weights of a quantized layer on an image of that shape, with a float bias and factors of both signs.
fn convolution(net: &mut Net, shape: &[usize], filters: Filters) -> Op {
    let mut fixed = Net::new(&format!("{shape:?}"), net.flavor, net.layout);
    let x = fixed.input(shape);
    let conv = fixed.make_conv(x, filters);
    let quant = conv.weights.ty().element.quant.as_ref().expect("quantized weights");
    let factors = (0..filters.count).map(|channel| quant.at(channel).0 * [1.0, -1.0, 0.5][channel % 3]).collect();
    let bias = Tensor::new([filters.count], net.floats(filters.count, -0.5..1.0));
    Op::Dynamic(Dynamic::Conv { conv: Conv { bias: bias.into(), ..conv }, factors })
}

fn products() -> Vec<Case> {
    let mut cases = Vec::new();
    for shapes @ [left, right] in PRODUCTS {
        for flavor in Flavor::QUANTIZED {
            let mut net = Net::new(&format!("QuantizedMatMul {shapes:?}"), flavor, Layout::Nhwc);
            let a = net.input(left);
            // A zero point near the middle, and a scale that shrinks with the depth, keep the results from saturating.
            let zero_point = if flavor.weights == DType::U8 { 123 } else { 5 };
            let scale = 0.01 / (left[left.len() - 1] as f32).sqrt();
            let b = net.input_of(right, Element::quantized(flavor.weights, scale, zero_point));
            let element = net.element();
            let y = net.add_as(Op::QuantizedMatMul { rounding: flavor.rounding }, &[a, b], element);
            cases.push(net.finish(&[y]));
        }
        for dtype in [DType::F32, DType::I32] {
            let mut net = Net::new(&format!("DynamicMatMul {shapes:?} to {dtype}"), Flavor::FLOAT, Layout::Nhwc);
            let a = quantized_input(&mut net, left, left[0], false);
            let b = quantized_input(&mut net, right, if right.len() > 2 { right[0] } else { 1 }, false);
            let y = net.add_as(Op::Dynamic(Dynamic::MatMul), &[a, b].concat(), dtype.into());
            cases.push(net.finish(&[y]));
        }
    }
    cases
}
