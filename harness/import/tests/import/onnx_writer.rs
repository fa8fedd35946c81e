//! Built-in networks written as ONNX.

use std::fs;
use std::path::Path;

use icbench_graph::networks::{Architecture, Network};
use icbench_graph::{Graph, Layout, Node, Tensor, passes};
use icbench_import::{Format, ReadOptions, Stated, onnx, parse};

use crate::images::{answer, ramps};
use crate::support::{difference, python};

const SIDE: usize = 49;

/// A network with each kind of block.
pub const SAMPLE: [Architecture; 11] = [
    Architecture::MobileNetV1,
    Architecture::MobileNetV2,
    Architecture::MobileNetV3Small,
    Architecture::MobileNetV4HybridLarge,
    Architecture::EfficientNetV2B0,
    Architecture::ResNet18,
    Architecture::ResNet50,
    Architecture::ConvNextAtto,
    Architecture::ConvNextV2Atto,
    Architecture::VitSmall,
    Architecture::DeitSmallDistilled,
];

/// The sample, and some of it in the layout that ONNX lacks, with an input for each.
fn networks() -> impl Iterator<Item = (String, Graph, Tensor)> {
    let planar = SAMPLE.map(|architecture| (architecture, Layout::Nchw));
    let interleaved = [Architecture::ResNet18, Architecture::VitSmall].map(|architecture| (architecture, Layout::Nhwc));
    planar.into_iter().chain(interleaved).map(|(architecture, layout)| {
        let network =
            Network { multiplier: 0.25, resolution: [SIDE; 2], layout, classes: 10, ..Network::new(architecture) };
        let input = ramps(SIDE).transposed(&Layout::Nchw.permutation_to(layout));
        (format!("{architecture}-{layout}"), network.seeded().unwrap(), input)
    })
}

/// The operators that do any work, in alphabetical order.
///
/// Beside layer norms, arithmetic on one value for each channel is left out: a response norm's and the mean of two
/// classifiers have several equal spellings.
pub fn operators(graph: &Graph) -> Vec<&'static str> {
    let has_layer_norms = graph.nodes().iter().any(|node| node.op.name() == "LayerNorm");
    let is_one_pixel = |shape: &[usize]| shape[1..shape.len() - 1].iter().all(|&length| length == 1);
    let counts = |node: &&Node| match node.op.name() {
        "Reshape" => false,
        "Mul" | "Add" | "ScaleShift" if has_layer_norms => !is_one_pixel(&graph.ty(node.output).shape),
        _ => true,
    };
    let mut names: Vec<_> = graph.nodes().iter().filter(counts).map(|node| node.op.name()).collect();
    names.sort_unstable();
    names
}

#[test]
fn tokens_are_transposed_only_at_the_ends_and_into_heads() {
    let network = Network { multiplier: 0.5, resolution: [32; 2], ..Network::new(Architecture::VitTiny) };
    let graph = passes::to_layout_with_input(&network.seeded().unwrap(), Layout::Nchw, Layout::Nhwc).unwrap();
    let bytes = onnx::write(&graph, "vit", &Stated::default()).unwrap();
    let read = parse(Format::Onnx, &bytes, Path::new("vit.onnx"), &ReadOptions::default()).unwrap();
    let count = |kind: &str| read.operations.iter().filter(|operation| operation.kind == kind).count();
    assert_eq!([count("LayerNormalization"), count("MatMul")], [25, 12 * 6 + 1]);
    assert!(count("Transpose") <= 12 * 4 + 4, "{}", count("Transpose"));
}

#[test]
fn a_written_network_reads_back_with_the_same_answers_and_work() {
    for (name, graph, input) in networks() {
        let bytes = onnx::write(&graph, &name, &Stated::default()).unwrap();
        let read = parse(Format::Onnx, &bytes, Path::new(&name), &ReadOptions::default()).unwrap().graph;
        let [read, graph] = [read, graph].map(|graph| passes::to_layout(&graph, Layout::Nhwc).unwrap());
        assert_eq!((operators(&read), read.macs()), (operators(&graph), graph.macs()), "{name}");
        let [theirs, ours] = [&read, &graph].map(|graph| answer(graph, input.clone()));
        // Attention is written with its scale on the queries, and the L2 pool with a factor, which round differently.
        let is_exact = !operators(&graph).iter().any(|name| ["Attention", "L2Pool"].contains(name));
        assert!(if is_exact { theirs == ours } else { difference(&theirs, &ours) < 1e-5 }, "{name}");
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with onnx and ONNX Runtime"]
fn onnx_runtime_gives_our_answers_for_written_networks_needs_python() {
    let folder = tempfile::tempdir().unwrap();
    let write = |(name, graph, input): (String, Graph, Tensor)| {
        let path = folder.path().join(format!("{name}.onnx"));
        fs::write(&path, onnx::write(&graph, &name, &Stated::default()).unwrap()).unwrap();
        fs::write(path.with_extension("input"), input.bytes()).unwrap();
        (path, answer(&graph, input))
    };
    let (paths, answers): (Vec<_>, Vec<_>) = networks().map(write).unzip();
    python("onnx_runtime.py", &paths);
    for (path, ours) in paths.iter().zip(answers) {
        let theirs = Tensor::from_bytes(ours.ty().clone(), &fs::read(path.with_extension("output")).unwrap()).unwrap();
        assert!(difference(&ours, &theirs) < 1e-4, "{}", path.display());
    }
}
