//! Changing the batch size.

use icbench_graph::networks::{Architecture, Network};
use icbench_graph::{BinaryKind, Graph, Layout, Op, Rounding, Tensor, eval};

use crate::common::{Chain, apply_as, difference, floats, inputs};

/// Checks that `batched` gives each image what `graph` gives it.
pub fn assert_batches(graph: &Graph, batched: &Graph, context: &str) {
    let runs = batched.batch().unwrap() / graph.batch().unwrap();
    let parts: Vec<_> = (0..runs as u64).map(|seed| inputs(graph, seed).remove(0)).collect();
    let whole = apply_as(Op::Concat { axis: 0 }, &parts.iter().collect::<Vec<_>>(), None);
    let output = |graph: &Graph, input: Tensor| eval::run(graph, &[input]).outputs[0].to_real();
    let expected: Vec<f32> = parts.into_iter().flat_map(|part| output(graph, part)).collect();
    assert!(difference(&output(batched, whole), &expected) < 1e-5, "{context}\n{}", graph.to_dot());
}

#[test]
fn a_network_changes_its_batch_and_shares_its_weights() {
    let network = Network {
        multiplier: 0.25,
        resolution: [32; 2],
        softmax: false,
        ..Network::new(Architecture::MobileNetV3Small)
    };
    let one = network.seeded().unwrap();
    let four = one.with_batch(4).unwrap();
    assert_batches(&one, &four, "larger");
    assert_batches(&four.with_batch(2).unwrap(), &four, "smaller");
    let (Op::Conv(a), Op::Conv(b)) = (&one.nodes()[0].op, &four.nodes()[0].op) else { panic!("a stem") };
    assert!(std::sync::Arc::ptr_eq(&a.weights, &b.weights));
    assert!(one.with_batch(0).is_err() && one.with_batch(usize::MAX).is_err());
}

#[test]
fn rows_of_one_image_may_pass_through_the_batch_axis() {
    let graph = Chain::new(&[1, 5, 6]).reshape(&[5, 1, 1, 6]).conv(2, 1, Layout::Nhwc).reshape(&[1, 10]).finish();
    assert_batches(&graph, &graph.with_batch(3).unwrap(), "rows");
}

#[test]
fn a_graph_that_mixes_images_is_refused_with_the_node_and_the_reason() {
    let start = || Chain::new(&[2, 4]);
    let mut tiled = start();
    let constant = tiled.graph.add_constant("rows", floats(&mut tiled.rng, &[2, 4])).unwrap();
    let refused = [
        (start().reshape(&[1, 8]).finish(), "n0 (Reshape)", "merges the images"),
        (start().transpose(&[1, 0]).finish(), "n0 (Transpose)", "moves the batch axis"),
        (
            start().then(Op::Mean { axes: vec![0], rounding: Rounding::Float }).finish(),
            "n0 (Mean)",
            "along the batch axis",
        ),
        (
            start().reshape(&[8]).then(Op::Softmax { axis: 0, beta: 1.0 }).finish(),
            "n1 (Softmax)",
            "along the batch axis",
        ),
        (start().reshape(&[8]).finish(), "n0", "one row for each image"),
        (tiled.with(BinaryKind::Add, constant).finish(), "n0 (Add)", "a constant made for that batch"),
    ];
    for (graph, node, reason) in refused {
        let message = graph.with_batch(4).unwrap_err().to_string();
        assert!(message.starts_with(node) && message.contains("from 2 to 4") && message.contains(reason), "{message}");
        assert!(graph.with_batch(2).is_ok());
    }
}

#[test]
fn every_image_gets_a_class_token() {
    let mut chain = Chain::new(&[1, 3, 4]);
    let token = chain.graph.add_constant("token", crate::common::floats(&mut chain.rng, &[1, 1, 4])).unwrap();
    let graph = chain.add(Op::Concat { axis: 1 }, &[token, chain.last]).finish();
    let four = graph.with_batch(4).unwrap();
    assert_batches(&graph, &four, "more");
    assert_batches(&four.with_batch(2).unwrap(), &four, "fewer");
}
