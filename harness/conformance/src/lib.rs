//! One suite of seeded cases that any back end runs against the reference.
//!
//! ```
//! use icbench_conformance::{Group, Suite};
//!
//! Suite::new(&icbench_engine::Reference).assert(Group::Movement);
//! ```
//!
//! A failure names its case. To run that alone, put part of the name in `ICBENCH_TEST_CASE`.

mod chains;
mod compare;
mod convolutions;
mod dynamic;
mod net;
mod operators;
mod transformers;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

pub use compare::{BF16_BOUND, F16_BOUND, F32_BOUND};
use icbench_graph::eval::{self, Results};
use icbench_graph::{Graph, Tensor};
pub use net::Case;

use icbench_engine::{Backend, EngineError, Options, Precision, Signature, Stream, Tuner, require_support};

/// After this many failures, the rest of a group is not run.
const MAX_FAILURES: usize = 8;

/// Cases that belong together. Those of images come in both layouts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// 1x1 convolutions and fully connected layers.
    Pointwise,
    /// Larger windows, groups, and every fused activation.
    Conv,
    Depthwise,
    QuantizedPointwise,
    QuantizedConv,
    QuantizedDepthwise,
    Pool,
    /// Float and plain integer arithmetic, activations and casts.
    Elementwise,
    QuantizedElementwise,
    /// Means, softmax, norms, argmax, matrix products and attention.
    Reduction,
    Movement,
    /// Sequences that a back end may fuse, and unusual wiring.
    Chains,
    QuantizedChains,
    /// Dynamic quantization, and products of 8-bit matrices.
    Dynamic,
    /// Small whole networks.
    Networks,
}

impl Group {
    pub const ALL: [Self; 15] = [
        Self::Pointwise,
        Self::Conv,
        Self::Depthwise,
        Self::QuantizedPointwise,
        Self::QuantizedConv,
        Self::QuantizedDepthwise,
        Self::Pool,
        Self::Elementwise,
        Self::QuantizedElementwise,
        Self::Reduction,
        Self::Movement,
        Self::Chains,
        Self::QuantizedChains,
        Self::Dynamic,
        Self::Networks,
    ];

    /// With `dense`, a sweep of sizes and every combination of shape, type and layout are added.
    pub fn cases(self, dense: bool) -> Vec<Case> {
        use convolutions::Family;
        match self {
            Self::Pointwise => convolutions::cases(Family::Pointwise, false, dense),
            Self::Conv => convolutions::cases(Family::General, false, dense),
            Self::Depthwise => convolutions::cases(Family::Depthwise, false, dense),
            Self::QuantizedPointwise => convolutions::cases(Family::Pointwise, true, dense),
            Self::QuantizedConv => convolutions::cases(Family::General, true, dense),
            Self::QuantizedDepthwise => convolutions::cases(Family::Depthwise, true, dense),
            Self::Pool => operators::pools(dense),
            Self::Elementwise => operators::elementwise(),
            Self::QuantizedElementwise => operators::quantized_elementwise(),
            Self::Reduction => [operators::reductions(), transformers::norms(), transformers::attention()].concat(),
            Self::Movement => operators::movement(),
            Self::Chains => chains::chains(false, dense),
            Self::QuantizedChains => chains::chains(true, dense),
            Self::Dynamic => dynamic::cases(dense),
            Self::Networks => chains::networks(dense),
        }
    }
}

/// Checks a back end. Integers must be identical; floats must be within a bound that follows from the graph.
pub struct Suite<'a> {
    backend: &'a dyn Backend,
    options: Options,
    dense: bool,
    candidates: usize,
}

impl<'a> Suite<'a> {
    /// The short tables, with default options and every tuner candidate.
    pub fn new(backend: &'a dyn Backend) -> Self {
        Self { backend, options: Options::default(), dense: false, candidates: usize::MAX }
    }

    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Adds the sweeps, for a back end that prepares a model quickly.
    pub fn dense(self) -> Self {
        Self { dense: true, ..self }
    }

    /// Tries the default and at most `count` other candidates on each case. The others rotate from case to case.
    pub fn other_candidates(self, count: usize) -> Self {
        Self { candidates: count, ..self }
    }

    /// # Panics
    /// With a list of the cases that fail.
    pub fn assert(&self, group: Group) {
        self.assert_cases(&group.cases(self.dense));
    }

    /// As [`Suite::assert`], for a selection of a group's cases or for a back end's own.
    pub fn assert_cases(&self, cases: &[Case]) {
        let wanted = std::env::var("ICBENCH_TEST_CASE").unwrap_or_default();
        assert!(names_a_case(&wanted, cases), "ICBENCH_TEST_CASE: no case has \"{wanted}\" in its name");
        let chosen = cases.iter().enumerate().filter(|(_, case)| case.name.contains(&wanted));
        let failures: Vec<_> =
            chosen.filter_map(|(turn, case)| self.check(case, turn).err()).take(MAX_FAILURES).collect();
        let (device, failed) = (self.backend.device(), failures.join("\n"));
        assert!(
            failures.is_empty(),
            "{device:?} with {:?} fails (select with ICBENCH_TEST_CASE):\n{failed}",
            self.options
        );
    }

    /// Runs one case. `turn` says where among the candidates to start.
    pub fn check(&self, case: &Case, turn: usize) -> Result<(), String> {
        let exact = (self.options.precision == Precision::Bf16).then(|| case.with_bf16_weights()).flatten();
        let case = exact.as_ref().unwrap_or(case);
        let trials = [0, 1].map(|run| {
            let inputs = case.inputs(run, self.options.precision);
            (eval::run(&case.graph, &inputs), inputs)
        });
        let attempt = |candidate: usize| {
            let outcome = catch_unwind(AssertUnwindSafe(|| self.check_candidate(&case.graph, candidate, &trials)));
            let outcome = outcome.unwrap_or_else(|_| Err("the back end panicked".into()));
            outcome.map_err(|fault| format!("{}: with Tuner::forced({candidate}): {fault}", case.name))
        };
        let others = attempt(0)? - 1;
        let count = self.candidates.min(others);
        (0..count).try_for_each(|step| attempt(1 + (turn * count + step) % others).map(drop))
    }

    /// Returns how many candidates there are.
    fn check_candidate(
        &self,
        graph: &Graph,
        candidate: usize,
        trials: &[(Results, Vec<Tensor>)],
    ) -> Result<usize, Fault> {
        require_support(self.backend, graph)?;
        let mut tuner = Tuner::forced(candidate);
        let prepared = self.backend.prepare(graph.into(), &self.options, &mut tuner)?;
        if *prepared.signature() != Signature::of(graph) {
            return Err(format!("its signature is {:?}", prepared.signature()).into());
        }
        let mut stream = prepared.stream()?;
        // Changed inputs expose stale memory, and a run on untouched inputs exposes a kernel that overwrites them.
        for (run, trial) in [0, 1, 1].into_iter().enumerate() {
            let (expected, inputs) = &trials[trial];
            for (index, input) in inputs.iter().enumerate().filter(|_| run == trial) {
                stream.input_mut(index)?.copy_from_slice(input.bytes());
            }
            stream.run()?;
            let actual = results(graph, stream.as_mut())?;
            compare::results(graph, self.options.precision, expected, &actual)
                .map_err(|fault| format!("run {run}: {fault}"))?;
        }
        Ok(tuner.widest())
    }
}

/// Whether `wanted` is part of a name in `cases` or in any group: one test sees only its own share of the suite.
fn names_a_case(wanted: &str, cases: &[Case]) -> bool {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let tables = Group::ALL.into_iter().flat_map(|group| [false, true].map(|dense| group.cases(dense)));
        tables.flatten().map(|case| case.name).collect()
    });
    wanted.is_empty()
        || cases.iter().any(|case| case.name.contains(wanted))
        || NAMES.iter().any(|name| name.contains(wanted))
}

type Fault = Box<dyn std::error::Error>;

fn results(graph: &Graph, stream: &mut dyn Stream) -> Result<Results, Fault> {
    let outputs = graph.outputs().iter().enumerate();
    let outputs = outputs.map(|(index, &id)| Tensor::from_bytes(graph.ty(id).clone(), stream.output(index)));
    let outputs = outputs.collect::<Result<_, String>>()?;
    let probes = (0..graph.probes().len()).map(|index| stream.probe(index)).collect::<Result<_, EngineError>>()?;
    Ok(Results { outputs, probes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_no_case_has_is_mistyped() {
        let own = [Case::new("a back end's own", Graph::default())];
        for wanted in ["", "end's own", "classifier"] {
            assert!(names_a_case(wanted, &own), "{wanted}");
        }
        assert!(!names_a_case("clasifier", &own));
    }
}
