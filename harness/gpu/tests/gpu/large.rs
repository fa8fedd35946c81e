//! Batches that pass an adapter's limits, or are large enough for their upload to be overlapped.

use icbench_conformance::{Case, Suite};
use icbench_engine::{Options, Precision, Tuner};
use icbench_graph::{DType, Graph, Op, TensorType};

use crate::{chain, has_notice, is_software, open, open_baseline, open_without, prepare};

/// Turns each byte `b` into the float `2 b + 1`.
pub fn scaled_bytes(batch: usize, length: usize) -> Graph {
    let mut graph = Graph::default();
    let x = graph.add_input("x", TensorType::new(vec![batch, length, 1], DType::U8)).unwrap();
    let y = graph.add("scale", Op::ScaleShift { axis: 2, scale: vec![2.0], shift: vec![1.0] }, &[x]).unwrap();
    graph.add_output(y);
    graph
}

/// The output takes 144 MiB and 73,728 workgroups. The default limits are 128 MiB, and 65,535 along one axis.
#[test]
#[ignore = "needs a GPU adapter"]
fn a_batch_may_exceed_a_binding_and_a_grid_needs_gpu() {
    let graph = scaled_bytes(3, 12 << 20);
    for (backend, must_split) in [(open_baseline(), true), (open(), false)] {
        let model = prepare(&backend, &graph, &mut Tuner::forced(0)).unwrap();
        assert!(has_notice(model.as_ref(), "batch_split") || !must_split);
        let (mut stream, bytes) = (model.stream().unwrap(), || (0..251).cycle());
        stream.input_mut(0).unwrap().iter_mut().zip(bytes()).for_each(|(slot, byte)| *slot = byte);
        stream.run().unwrap();
        let values = stream.output(0).as_chunks().0.iter().map(|&value| f32::from_ne_bytes(value));
        assert_eq!(values.zip(bytes()).position(|(value, byte)| value != 2.0 * f32::from(byte) + 1.0), None);
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn an_overlapped_upload_gives_the_same_answers_needs_gpu() {
    let case = Case::new("a large batch of pixels", chain("pixels into a wide stem").graph.with_batch(388).unwrap());
    // A software adapter has no bus, so there the first candidate has no overlap.
    let overlapping = usize::from(is_software());
    for (backend, precision) in [(open(), Precision::F16), (open_without("replay"), Precision::F32)] {
        let model = prepare(&backend, &case.graph, &mut Tuner::forced(overlapping)).unwrap();
        assert!(has_notice(model.as_ref(), "upload_overlapped"));
        let suite = Suite::new(&backend).options(Options { precision, ..Options::default() });
        suite.other_candidates(if is_software() { 1 } else { 8 }).assert_cases(std::slice::from_ref(&case));
    }
}
