//! Building, measuring and drawing graphs.

use std::borrow::Cow;

use icbench_graph::{Activation, BinaryKind, DType, Graph, Layout, Op, Tensor, TensorType, Window};

use crate::common::{Chain, binary, conv};

#[test]
fn a_node_that_does_not_fit_its_inputs_is_refused_by_name() {
    let mut chain = Chain::new(&[1, 4, 4, 3]);
    let weights = |shape: [usize; 4]| Tensor::zeros(TensorType::new(shape, DType::F32));
    let layer = |shape, size, groups| {
        Op::Conv(conv(
            weights(shape),
            Tensor::new([2], vec![0_f32; 2]),
            Window::new([size; 2], [1; 2]),
            groups,
            Layout::Nhwc,
        ))
    };
    let refused = [
        layer([2, 1, 1, 4], 1, 1),
        layer([2, 1, 1, 3], 1, 0),
        layer([2, 5, 5, 3], 5, 1),
        Op::Softmax { axis: 4, beta: 1.0 },
        Op::Gather { axis: 3, indices: vec![3] },
        Op::Transpose { perm: vec![0, 1, 1, 2] },
        Op::Reshape { shape: vec![usize::MAX, 2] },
        Op::Slice { starts: vec![0, 1, 0, 0], steps: vec![1, -1, 1, 1], shape: vec![1, 3, 4, 3] },
        Op::Pad { before: vec![usize::MAX; 4], after: vec![1; 4], value: 0.0 },
        Op::Dequantize,
    ];
    for op in refused {
        let start = format!("bad ({}): ", op.name());
        assert!(chain.graph.add("bad", op, &[chain.last]).unwrap_err().to_string().starts_with(&start));
    }
}

#[test]
fn folding_stops_before_a_small_graph_takes_much_memory() {
    let mut graph = Graph::default();
    let [column, row] =
        [[1000, 1], [1, 1000]].map(|shape| graph.add_constant("c", Tensor::new(shape, vec![1_f32; 1000])).unwrap());
    for _ in 0..100 {
        let sum = graph.add_folded("sum", binary(BinaryKind::Add), &[column, row], None).unwrap();
        graph.add_output(sum);
    }
    let graph = icbench_graph::passes::optimize(&graph).unwrap();
    assert!((4_000_000..20_000_000).contains(&graph.weight_bytes()));
    assert!(graph.nodes().len() > 50);
}

#[test]
fn the_peak_counts_the_input_and_what_is_live() {
    let mut chain = Chain::new(&[1, 1, 1, 10]);
    let kept = chain.conv(100, 1, Layout::Nhwc).last;
    chain.conv(1000, 1, Layout::Nhwc).conv(100, 1, Layout::Nhwc).with(BinaryKind::Add, kept);
    assert_eq!(chain.finish().peak_bytes(), 4 * (10 + 100 + 1000 + 100));
}

#[test]
fn subnormal_weights_are_zeroed_and_counted() {
    let (weights, bias) = (Tensor::new([1, 1, 1, 3], vec![1e-40_f32, 0.1, -1e-39]), Tensor::new([1], vec![1e-42_f32]));
    let graph = Chain::new(&[1, 1, 1, 3])
        .then(Op::Conv(conv(weights, bias, Window::new([1; 2], [1; 2]), 1, Layout::Nhwc)))
        .finish();
    let (clean, count) = graph.without_subnormal_weights();
    let Op::Conv(conv) = &clean.nodes()[0].op else { panic!("a convolution") };
    assert_eq!((count, conv.weights.to_real(), conv.bias.to_real()), (3, vec![0.0, 0.1, 0.0], vec![0.0]));
    assert!(matches!(clean.without_subnormal_weights(), (Cow::Borrowed(_), 0)));
}

#[test]
fn names_stay_text_in_graphviz() {
    let mut chain = Chain::new(&[2]);
    chain.last = chain.graph.add("a\"]; b\\N &lt;\n", Op::Unary(Activation::RELU6), &[chain.last]).unwrap();
    let dot = chain.finish().to_dot();
    assert!(dot.contains(r#"  v1 [label="a\"]; b\\N &amp;lt; \nActivation, clamp 0 to 6"];"#), "{dot}");
    assert!(dot.contains(r#"  v0 -> v1 [label="float32 [2]"];"#), "{dot}");
}
