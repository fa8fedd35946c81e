//! Built-in networks written as ONNX.

use std::fs;
use std::path::Path;

use icbench_graph::networks::{Architecture, Network};
use icbench_graph::{Graph, Layout, Tensor, passes};
use icbench_import::{Format, ReadOptions, Stated, onnx, parse};

use crate::images::{answer, ramps};
use crate::support::{difference, python};

const SIDE: usize = 49;

/// Every architecture, and one in the layout that ONNX lacks, with an input for each.
fn networks() -> impl Iterator<Item = (String, Graph, Tensor)> {
    let planar = Architecture::ALL.map(|architecture| (architecture, Layout::Nchw));
    planar.into_iter().chain([(Architecture::ResNet18, Layout::Nhwc)]).map(|(architecture, layout)| {
        let network =
            Network { multiplier: 0.25, resolution: [SIDE; 2], layout, classes: 10, ..Network::new(architecture) };
        let input = ramps(SIDE).transposed(&Layout::Nchw.permutation_to(layout));
        (format!("{architecture}-{layout}"), network.seeded().unwrap(), input)
    })
}

#[test]
fn a_written_network_reads_back_with_the_same_answers_and_work() {
    for (name, graph, input) in networks() {
        let bytes = onnx::write(&graph, &name, &Stated::default()).unwrap();
        let read = parse(Format::Onnx, &bytes, Path::new(&name), &ReadOptions::default()).unwrap().graph;
        let [read, graph] = [read, graph].map(|graph| passes::to_layout(&graph, Layout::Nhwc).unwrap());
        let kinds = |graph: &Graph| graph.nodes().iter().map(|node| node.op.name()).collect::<Vec<_>>();
        assert_eq!((kinds(&read), read.macs()), (kinds(&graph), graph.macs()), "{name}");
        assert_eq!(answer(&read, input.clone()), answer(&graph, input), "{name}");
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
