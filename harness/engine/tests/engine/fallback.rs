//! A graph that is split between back ends gives the answers of the whole.

use std::sync::Arc;

use icbench_conformance::{Group, Suite};
use icbench_engine::{
    BOUNDARY_COPY, Backend, DeviceInfo, EngineError, Fallback, ModelSource, Options, Precision, Prepared, Reference,
    Tuner, TuningLevel,
};
use icbench_graph::{Activation, BinaryKind, DType, Graph, Node, Op, Rounding, Tensor, TensorType, eval};

/// The reference back end, for the nodes that it likes and at any precision.
struct Picky(fn(&Node) -> bool);

impl Backend for Picky {
    fn device(&self) -> DeviceInfo {
        DeviceInfo { backend: "picky", ..Reference.device() }
    }

    fn supports(&self, _: &Graph, node: &Node) -> Result<(), String> {
        if (self.0)(node) { Ok(()) } else { Err("not to its taste".into()) }
    }

    fn prepare(
        &self,
        source: ModelSource<'_>,
        _: &Options,
        tuner: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError> {
        assert!(source.require_graph()?.nodes().iter().all(self.0));
        Reference.prepare(source, &Options::default(), tuner)
    }
}

fn before_reference(likes: fn(&Node) -> bool) -> Fallback {
    Fallback::new(vec![Arc::new(Picky(likes)), Arc::new(Reference)]).unwrap()
}

fn prepare(backend: &Fallback, precision: Precision) -> Result<Arc<dyn Prepared>, EngineError> {
    backend.prepare((&skipping()).into(), &Options { precision, threads: 1 }, &mut Tuner::new(TuningLevel::None))
}

/// A value that skips the middle node, with an input and a constant among the outputs and probes.
fn skipping() -> Graph {
    let mut graph = Graph::default();
    let x = graph.add_input("x", TensorType::new([3], DType::F32)).unwrap();
    let constant = graph.add_constant("constant", Tensor::new([1], vec![7.0_f32])).unwrap();
    let relu = graph.add("relu", Op::Unary(Activation::RELU), &[x]).unwrap();
    let tanh = graph.add("tanh", Op::Unary(Activation::Tanh), &[x]).unwrap();
    let add = Op::Binary { kind: BinaryKind::Add, activation: Activation::Identity, rounding: Rounding::Float };
    let sum = graph.add("sum", add, &[relu, tanh]).unwrap();
    [sum, x, constant, relu, sum].into_iter().for_each(|id| graph.add_output(id));
    [tanh, constant, x].into_iter().for_each(|id| graph.add_probe(id));
    graph
}

#[test]
fn a_split_graph_gives_every_output_and_probe_and_says_who_ran_what() {
    let model = prepare(&before_reference(|node| node.name != "tanh"), Precision::F32).unwrap();
    let ran: Vec<_> = model.partitions().iter().map(|part| (part.device.backend, part.nodes.join(","))).collect();
    assert_eq!(ran, [("picky", "relu".into()), ("reference", "tanh".into()), ("picky", "sum".into())]);
    assert_eq!(model.notices()[0].message, "tanh (Activation) runs on reference (picky: not to its taste)");

    let mut stream = model.stream().unwrap();
    for values in [[-1.0_f32, 0.5, 2.0], [3.0, -4.0, 0.0]] {
        let input = Tensor::new([3], values.to_vec());
        stream.input_mut(0).unwrap().copy_from_slice(input.bytes());
        stream.run().unwrap();
        let expected = eval::run(&skipping(), &[input]);
        expected.outputs.iter().enumerate().for_each(|(i, output)| assert_eq!(stream.output(i), output.bytes()));
        expected.probes.iter().enumerate().for_each(|(i, probe)| assert_eq!(&stream.probe(i).unwrap(), probe));
    }
    assert_eq!(stream.profile().unwrap().iter().filter(|layer| layer.kernel == BOUNDARY_COPY).count(), 3);
}

#[test]
fn a_graph_that_one_back_end_takes_is_not_copied() {
    for (likes, expected) in [((|_| true) as fn(&Node) -> bool, "picky"), (|_| false, "reference")] {
        let model = prepare(&before_reference(likes), Precision::F32).unwrap();
        assert_eq!(model.partitions().iter().map(|part| part.device.backend).collect::<Vec<_>>(), [expected]);
        assert_eq!(model.stream().unwrap().profile().unwrap().len(), 3);
    }
}

#[test]
fn a_node_that_nobody_takes_is_named() {
    let backend = Fallback::new(vec![Arc::new(Picky(|node| node.name != "tanh"))]).unwrap();
    let error = prepare(&backend, Precision::F32).err().unwrap().to_string();
    assert!(error.contains("tanh (Activation): picky: not to its taste"), "{error}");
}

#[test]
fn withheld_nodes_are_picked_by_name_or_operator() {
    for (word, expected) in [("tanh", vec![0, 1, 0]), ("ACTIVATION", vec![1, 0]), ("TANH", vec![0])] {
        let model = prepare(&before_reference(|_| true).withholding(vec![word.into()]), Precision::F32).unwrap();
        assert_eq!(model.partitions().iter().map(|part| part.rank).collect::<Vec<_>>(), expected, "{word}");
    }
}

#[test]
fn a_part_in_another_precision_is_announced_and_a_whole_graph_is_refused() {
    let model = prepare(&before_reference(|node| node.name != "tanh"), Precision::F16).unwrap();
    let precisions: Vec<_> = model.partitions().iter().map(|part| part.precision).collect();
    assert_eq!(precisions, [Precision::F16, Precision::F32, Precision::F16]);
    assert!(model.notices().iter().any(|notice| notice.code == "precision_fallback"));
    assert!(matches!(prepare(&before_reference(|_| false), Precision::F16), Err(EngineError::Unsupported(_))));
}

#[test]
fn chains_conform_when_they_are_cut_between_operators() {
    Suite::new(&before_reference(|node| node.op.name().len() % 2 == 0)).assert(Group::Chains);
}
