//! Cases of one convolution.

use std::sync::Arc;

use fastrand::Rng;
use icbench_graph::{Activation, Element, Layout, Op, Quantization, Tensor};

use super::net::{Case, Filters, Flavor, Net};
use super::operators::ACTIVATIONS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Pointwise,
    General,
    Depthwise,
}

/// An input (batch, rows, columns, channels) and its filters.
type Row = ([usize; 4], Filters);

fn table(family: Family) -> Vec<Row> {
    let (conv, depthwise, relu) = (Filters::new, Filters::depthwise, Activation::RELU);
    let narrow = Activation::Clamp { min: -0.5, max: 0.75 };
    match family {
        Family::Pointwise => vec![
            ([1, 12, 12, 32], conv(64, 1, 1)),
            ([2, 7, 7, 24], conv(40, 1, 1).linear()),
            ([3, 5, 3, 13], conv(19, 1, 1).then(narrow)),
            ([1, 3, 3, 1], conv(1, 1, 1).linear()),
            ([1, 7, 7, 300], conv(136, 1, 1).then(relu)),
            ([2, 9, 7, 16], conv(24, 1, 2).linear()),
            ([1, 4, 5, 8], conv(8, 1, 1).pad([1, 0], [0, 2])),
            ([1, 1, 1, 1024], conv(101, 1, 1).linear()),
            ([5, 1, 1, 37], conv(10, 1, 1).then(relu)),
        ],
        Family::General => vec![
            ([1, 32, 32, 3], conv(32, 3, 2)),
            ([2, 17, 23, 3], conv(8, 3, 2)),
            ([1, 18, 20, 3], conv(20, 7, 2).pad([3, 3], [3, 3]).then(relu)),
            ([2, 9, 10, 16], conv(32, 3, 1).then(relu)),
            ([1, 7, 7, 70], conv(21, 3, 2).pad([1, 1], [1, 1]).linear()),
            ([1, 11, 13, 5], conv(7, 1, 1).shape([2, 3], [3, 1], [2, 3]).pad([0, 4], [3, 1]).then(narrow)),
            ([2, 6, 5, 12], conv(18, 3, 1).groups(3)),
            ([1, 5, 6, 32], conv(32, 1, 1).groups(2).linear()),
            ([2, 4, 3, 6], conv(9, 1, 1).shape([4, 3], [1, 1], [1, 1]).pad([0, 0], [0, 0]).linear()),
            ([1, 2, 1, 1], conv(5, 5, 1).pad([6, 2], [2, 6]).linear()),
            ([1, 9, 3, 7], conv(70, 3, 2)),
        ],
        Family::Depthwise => vec![
            ([1, 14, 14, 32], depthwise(32, 3, 1)),
            ([2, 16, 18, 24], depthwise(24, 3, 2)),
            ([1, 15, 37, 13], depthwise(13, 3, 2).then(narrow)),
            ([1, 12, 10, 16], depthwise(16, 3, 2).pad([1, 1], [1, 1]).linear()),
            ([3, 7, 19, 5], depthwise(5, 3, 1).pad([0, 0], [0, 0]).then(relu)),
            ([1, 9, 11, 40], depthwise(40, 5, 1).linear()),
            ([2, 14, 13, 12], depthwise(12, 5, 2).pad([2, 2], [2, 2])),
            ([2, 1, 2, 72], depthwise(72, 3, 1).linear()),
            ([1, 10, 12, 8], depthwise(8, 1, 1).shape([3, 2], [1, 3], [2, 2]).pad([3, 0], [1, 4]).linear()),
            ([2, 6, 7, 3], conv(12, 3, 1).groups(3)),
            ([2, 11, 12, 8], conv(16, 7, 2).groups(8).linear()),
            ([1, 5, 8, 5], conv(15, 3, 1).groups(5)),
            ([2, 7, 8, 12], depthwise(12, 9, 1).linear()),
        ],
    }
}

/// Sizes on both sides of every likely vector width and tile.
fn sweep(family: Family, count: usize) -> Vec<Row> {
    const CHANNELS: [usize; 20] = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 24, 25, 31, 32, 33, 48, 65, 96];
    const SIDES: [usize; 16] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 14, 16, 17, 28, 33];
    let mut rng = Rng::with_seed(family as u64);
    let mut row = |turn: usize| {
        let mut pick = |options: &[usize]| options[rng.usize(..options.len())];
        let (channels, others) = (CHANNELS[turn % CHANNELS.len()], pick(&CHANNELS));
        let (n, h, w) = (pick(&[1, 1, 2, 3]), pick(&SIDES[..12]), SIDES[turn % SIDES.len()]);
        let (size, stride, groups) = (pick(&[3, 3, 3, 3, 5, 5, 2, 7]), pick(&[1, 1, 2, 2, 3]), pick(&[1, 1, 1, 2, 3]));
        let (inputs, mut filters) = match family {
            Family::Pointwise => (others, Filters::new(channels, 1, pick(&[1, 1, 1, 1, 2]))),
            Family::General => (others.min(33) * groups, Filters::new(channels * groups, size, stride).groups(groups)),
            Family::Depthwise => {
                (channels, Filters::new(channels * pick(&[1, 1, 1, 1, 2]), size, stride).groups(channels))
            }
        };
        if family != Family::Pointwise {
            filters.window.dilation = [pick(&[1, 1, 1, 1, 1, 2]).min(h).min(w); 2];
            let (half, [a, b, c, d]) = (filters.window.span(0) / 2, [0; 4].map(|_| pick(&[0, 1, 2, 3])));
            let padded = [filters, filters.pad([half; 2], [half; 2]), filters.pad([a, b], [c, d])][pick(&[0, 1, 2])];
            filters = if padded.window_on([h, w]).output([h, w]).is_ok() { padded } else { filters };
        }
        ([n, h, w, inputs], if turn.is_multiple_of(3) { filters } else { filters.linear() })
    };
    (0..count).map(&mut row).collect()
}

fn case(&(input, filters): &Row, residual: bool, flavor: Flavor, layout: Layout) -> Case {
    let (Filters { count, groups, .. }, size) = (filters, [input[1], input[2]]);
    let sum = if residual { " plus residual" } else { "" };
    let name = format!("conv {input:?} to {count} in {groups} groups {}{sum}", filters.describe(size));
    let mut net = Net::new(&name, flavor, layout);
    let mut inputs = vec![net.image(input)];
    if residual {
        let [h, w] = filters.window_on(size).output(size).expect("a window that fits");
        inputs.push(net.image([input[0], h, w, count]));
    }
    let y = net.conv_with(&inputs, filters);
    net.finish(&[y])
}

pub fn cases(family: Family, quantized: bool, dense: bool) -> Vec<Case> {
    let (rows, mut cases) = (table(family), Vec::new());
    let mut add = |row: &Row, residual: bool, variants: Vec<(Flavor, Layout)>| {
        cases.extend(variants.into_iter().map(|(flavor, layout)| case(row, residual, flavor, layout)));
    };
    for (turn, row) in rows.iter().enumerate() {
        add(row, false, Flavor::variants(quantized, dense, turn));
    }
    for (turn, row) in sweep(family, if dense { 80 } else { 0 }).iter().enumerate() {
        add(row, !quantized && turn % 7 == 0, Flavor::variants(quantized, false, turn));
    }
    if quantized {
        let flavors = &Flavor::QUANTIZED[..if dense { 6 } else { 4 }];
        cases.extend(flavors.iter().flat_map(|&flavor| [-2, 1].map(|power| ties(&rows[2], flavor, power))));
        return cases;
    }
    let (input, filters) = rows[2];
    for row in [&rows[0], &rows[2], &(input, filters.then(Activation::HardSwish))] {
        add(row, true, Flavor::variants(false, dense, 0));
    }
    // A step or a root would turn a rounding error of the sum into a large one.
    let smooth = ACTIVATIONS
        .into_iter()
        .filter(|activation| !matches!(activation, Activation::Floor | Activation::Sqrt | Activation::Exp));
    for (turn, activation) in smooth.enumerate().filter(|&(turn, _)| dense || turn % 3 == family as usize) {
        add(&(input, filters.then(activation)), false, vec![(Flavor::FLOAT, [Layout::Nhwc, Layout::Nchw][turn % 2])]);
    }
    cases
}

/// Small weights and a multiplier of `1.5 * 2^power`: many sums fall on a half, or are shifted to the left.
fn ties(&(input, filters): &Row, flavor: Flavor, power: i32) -> Case {
    let mut net = Net::new(&format!("conv {input:?} with multiplier 1.5*2^{power}"), flavor, Layout::Nhwc);
    let middle = |dtype: icbench_graph::DType| dtype.byte_range().map_or(0, |(min, _)| min + 129);
    let x = net.input_of(&input, Element::quantized(flavor.values, 1.0, middle(flavor.values)));
    let mut conv = net.make_conv(x, filters.linear());
    let zero = middle(flavor.weights);
    let weights = (0..conv.weights.ty().count()).map(|_| i64::from(zero + [-1, 1, 0, 0, 0, 0][net.rng.usize(..6)]));
    let quant = Quantization::per_tensor(1.5 * 2f32.powi(power), zero);
    conv.weights = Arc::new(Tensor::from_integers(conv.weights.ty(), weights).with_quant(Some(quant)));
    conv.bias = Arc::new(Tensor::new([filters.count], (0..filters.count as i32).map(|channel| channel - 5).collect()));
    let y = net.add_as(Op::Conv(conv), &[x], Element::quantized(flavor.values, 1.0, middle(flavor.values)));
    net.finish(&[y])
}
