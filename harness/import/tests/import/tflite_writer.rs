//! The built-in networks as `.tflite` files.

use std::path::Path;

use icbench_graph::networks::{Architecture, Network};
use icbench_graph::{DType, Graph, Layout, Op, Tensor, TensorType, eval, passes};
use icbench_import::{Format, ReadOptions, Stated, parse, tflite};

use crate::onnx_writer::{SAMPLE, operators};
use crate::support::{difference, python};

fn small(architecture: Architecture) -> Network {
    Network { multiplier: 0.25, resolution: [64; 2], batch: 2, ..Network::new(architecture) }
}

fn image(graph: &Graph) -> Tensor {
    let (ty, mut random) = (graph.ty(graph.inputs()[0]), fastrand::Rng::with_seed(1));
    Tensor::new(&*ty.shape, (0..ty.count()).map(|_| random.f32() * 2.0 - 1.0).collect())
}

fn read_back(graph: &Graph) -> Graph {
    let bytes = tflite::write(graph, &Stated::default()).unwrap();
    parse(Format::Tflite, &bytes, Path::new("network.tflite"), &ReadOptions::default()).unwrap().graph
}

#[test]
fn a_network_that_is_read_back_optimizes_to_the_same_operators() {
    for architecture in SAMPLE {
        let graph = small(architecture).seeded().unwrap();
        let copy = passes::optimize(&read_back(&graph)).unwrap();
        assert_eq!(operators(&copy), operators(&graph), "{architecture:?}");
        assert_eq!(copy.macs(), graph.macs(), "{architecture:?}");
    }
}

#[test]
fn a_network_in_either_layout_is_written_for_nhwc_images() {
    let network = small(Architecture::MobileNetV1);
    let graph = network.seeded().unwrap();
    let run = |graph: &Graph| eval::run(graph, &[image(graph)]).outputs.remove(0);
    for layout in [Layout::Nhwc, Layout::Nchw] {
        let copy = read_back(&Network { layout, ..network.clone() }.seeded().unwrap());
        assert!(difference(&run(&copy), &run(&graph)) < 1e-5, "{layout}");
    }
}

#[test]
fn a_node_that_cannot_be_written_is_named() {
    let mut graph = Graph::default();
    let x = graph.add_input("x", TensorType::new([2, 2], DType::F32)).unwrap();
    let y = graph.add("unit", Op::L2Normalize { axis: 0, epsilon: 0.1 }, &[x]).unwrap();
    graph.add_output(y);
    let message = tflite::write(&graph, &Stated::default()).unwrap_err().to_string();
    assert_eq!(message, "unit (L2Normalize): this operator cannot be written to a .tflite file");
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn litert_runs_each_network_wholly_on_xnnpack_with_our_answers_needs_python() {
    let folder = tempfile::tempdir().unwrap();
    let path =
        |architecture: Architecture, suffix: &str| folder.path().join(format!("{}{suffix}", architecture.name()));
    let expected = SAMPLE.map(|architecture| {
        let graph = small(architecture).seeded().unwrap();
        std::fs::write(path(architecture, ""), tflite::write(&graph, &Stated::default()).unwrap()).unwrap();
        std::fs::write(path(architecture, ".in"), image(&graph).bytes()).unwrap();
        eval::run(&graph, &[image(&graph)]).outputs.remove(0)
    });
    assert_eq!(python("litert.py", &SAMPLE.map(|each| path(each, ""))), "delegated\n".repeat(SAMPLE.len()));
    for (architecture, ours) in SAMPLE.into_iter().zip(expected) {
        let theirs =
            Tensor::from_bytes(ours.ty().clone(), &std::fs::read(path(architecture, ".out")).unwrap()).unwrap();
        let error = difference(&ours, &theirs);
        assert!(error < 1e-4, "{architecture:?} differs by {error}");
    }
}
