//! Tests of the suite itself: its cases say something, and it notices wrong answers.

use std::collections::HashSet;
use std::sync::Arc;

use icbench_conformance::{Group, Suite};
use icbench_engine::{
    Backend, DeviceInfo, EngineError, ModelSource, Options, Precision, Prepared, Reference, Scope, Tuner,
};
use icbench_graph::{Graph, Node, Op, eval, passes};

#[test]
fn the_reference_passes_every_group() {
    Group::ALL.into_iter().for_each(|group| Suite::new(&Reference).assert(group));
}

#[test]
fn every_case_has_its_own_name_and_varied_finite_outputs() {
    for group in Group::ALL {
        let mut names = HashSet::new();
        for case in group.cases(true) {
            assert!(names.insert(case.name.clone()), "{} occurs twice", case.name);
            let inputs = [0, 1].map(|run| case.inputs(run, Precision::F32));
            let [first, second] = inputs.each_ref().map(|inputs| eval::run(&case.graph, inputs));
            let values = first.outputs[0].to_real();
            assert!(values.iter().all(|value| value.is_finite()), "{}", case.name);
            // One case quantizes nothing but zeros.
            let is_all_zero = inputs.iter().flatten().all(|input| input.to_real().iter().all(|&value| value == 0.0));
            assert!(
                values.len() < 16 || is_all_zero || first.outputs[0] != second.outputs[0],
                "{} ignores its input",
                case.name
            );
        }
    }
}

#[test]
fn every_operator_has_a_case() {
    let cases = Group::ALL.into_iter().flat_map(|group| group.cases(false)).collect::<Vec<_>>();
    let ops: HashSet<_> =
        cases.iter().flat_map(|case| case.graph.nodes()).map(|node| std::mem::discriminant(&node.op)).collect();
    assert_eq!(ops.len(), 27);
}

/// The reference with three candidates, of which the last runs a changed graph.
struct Faulty(fn(&Graph) -> Graph);

impl Backend for Faulty {
    fn device(&self) -> DeviceInfo {
        Reference.device()
    }

    fn supports(&self, _: &Graph, _: &Node) -> Result<(), String> {
        Ok(())
    }

    fn prepare(
        &self,
        source: ModelSource<'_>,
        options: &Options,
        tuner: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError> {
        let scope = Scope { device: "".into(), driver: "".into(), kernel_version: "".into(), precision: "".into() };
        let choice = tuner.choose(&scope, "all", &["a", "b", "c"].map(String::from), |_| Ok(None))?;
        let graph = source.require_graph()?;
        Reference.prepare((&if choice == 2 { self.0(graph) } else { graph.clone() }).into(), options, tuner)
    }
}

#[test]
fn another_rounding_in_one_candidate_is_caught() {
    let (backend, cases) = (Faulty(Graph::with_fast_math), Group::QuantizedPointwise.cases(false));
    let faults: Vec<_> = cases.iter().filter_map(|case| Suite::new(&backend).check(case, 0).err()).collect();
    for rounding in ["Double", "Single"] {
        assert!(faults.iter().any(|fault| fault.contains(&format!("{rounding}: with Tuner::forced(2)"))), "{faults:?}");
    }
}

#[test]
fn weights_of_half_precision_are_caught() {
    let backend = Faulty(|graph| {
        let (node, mut coarse) = (&graph.nodes()[0], Graph::default());
        let Op::Conv(mut conv) = node.op.clone() else { panic!("a convolution") };
        let weights = Arc::make_mut(&mut conv.weights).values_mut::<f32>().unwrap();
        weights.iter_mut().for_each(|weight| *weight = f32::from_bits((weight.to_bits() + 0x1000) & !0x1fff));
        let x = coarse.add_input("input0", graph.ty(node.inputs[0]).clone()).unwrap();
        let y = coarse.add(&node.name, Op::Conv(conv), &[x]).unwrap();
        coarse.add_output(y);
        coarse
    });
    for case in &Group::Conv.cases(false)[..10] {
        let fault = Suite::new(&backend).check(case, 0).unwrap_err();
        assert!(fault.starts_with(&case.name) && fault.contains("instead of"), "{fault}");
    }
}

#[test]
fn the_passes_keep_the_answers_of_every_case() {
    let backends = [
        Faulty(|graph| passes::to_layout(graph, icbench_graph::Layout::Nhwc).unwrap()),
        Faulty(|graph| passes::to_layout(graph, icbench_graph::Layout::Nchw).unwrap()),
    ];
    for (backend, group) in backends.iter().flat_map(|backend| Group::ALL.map(|group| (backend, group))) {
        Suite::new(backend).assert(group);
    }
}
