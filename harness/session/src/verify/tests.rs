//! Faults that are planted in the graph that a back end runs.

use std::sync::Arc;
use std::time::Instant;

use icbench_engine::{Backend, Options, Reference, Tuner, TuningLevel};
use icbench_graph::{
    Activation, BinaryKind, Conv, DType, Dynamic, Element, Graph, Layout, Node, Op, Rounding, TensorType, ValueId,
    Window, eval,
};

use super::*;
use crate::Settings;
use crate::feed::Classifier;
use crate::model::Model;
use crate::monitor::Monitor;
use crate::source::Source;

const SIDE: usize = 32;

/// Builds a chain of layers on NHWC images, with seeded weights.
struct Chain {
    graph: Graph,
    last: ValueId,
    random: fastrand::Rng,
}

impl Chain {
    fn new(batch: usize) -> Self {
        let mut graph = Graph::default();
        let last = graph.add_input("image", TensorType::new([batch, SIDE, SIDE, 3], DType::F32)).unwrap();
        Self { graph, last, random: fastrand::Rng::with_seed(1) }
    }

    fn add(&mut self, name: &str, op: Op, element: impl Into<Element>) -> &mut Self {
        self.last = self.graph.add_as(name, op, &[self.last], element.into()).unwrap();
        self
    }

    /// A 3x3 convolution to 16 channels, in floats or integers as its input is.
    fn conv(&mut self, name: &str) -> &mut Self {
        let input = self.graph.ty(self.last).clone();
        let shape = [16, 3, 3, input.shape[3]];
        let scale = 0.02 / (9.0 * shape[3] as f32).sqrt();
        let ty = TensorType::new(shape, Element::quantized(DType::I8, scale, 0));
        let mut weights = Tensor::from_integers(&ty, (0..ty.count()).map(|_| self.random.i64(-127..128)));
        let mut bias = Tensor::new([16], vec![0_i32; 16]);
        if input.dtype() == DType::F32 {
            weights = Tensor::new(shape, weights.to_real());
            bias = Tensor::new([16], bias.to_real());
        }
        let conv = Conv {
            weights: weights.into(),
            bias: bias.into(),
            window: Window::new([3, 3], [1, 1]),
            groups: 1,
            layout: Layout::Nhwc,
            activation: Activation::Identity,
            rounding: Rounding::Float,
        };
        self.add(name, Op::Conv(conv), input.element)
    }

    fn quantize(&mut self, name: &str) -> &mut Self {
        self.add(name, Op::Quantize { rounding: Rounding::Float }, Element::quantized(DType::I8, 0.05, 0))
    }

    /// A dynamically quantized convolution, whose images have so many ranges in all.
    fn dynamic(&mut self, name: &str, runs: usize) -> &mut Self {
        let x = self.last;
        self.quantize("unused").conv("unused");
        let mut conv = self.graph.producer(self.last).unwrap().op.conv().unwrap().clone();
        conv.bias = Tensor::new([16], vec![0.1_f32; 16]).into();
        let mut add = |part: &str, op, inputs: &[ValueId]| {
            self.graph.add(&format!("{name} {part}"), Op::Dynamic(op), inputs).unwrap()
        };
        let scales = add("range", Dynamic::Range { runs, symmetric: false }, &[x]);
        let bytes = add("rounding", Dynamic::Quantize, &[x, scales]);
        self.last = add("product", Dynamic::Conv { conv, factors: vec![0.002; 16] }, &[bytes, scales]);
        self
    }

    fn finish(&mut self) -> Graph {
        let ty = self.graph.ty(self.last).clone();
        self.add("scores", Op::Reshape { shape: vec![ty.shape[0], ty.count() / ty.shape[0]] }, ty.element);
        self.graph.add_output(self.last);
        self.graph.clone()
    }
}

/// Floats, integers, floats and integers again.
fn mixed(batch: usize) -> Chain {
    let mut chain = Chain::new(batch);
    chain.conv("first float").quantize("first rounding").conv("first integer").add("widen", Op::Dequantize, DType::F32);
    chain.conv("second float").quantize("second rounding").conv("second integer");
    chain
}

/// `graph`, in which `change` has been applied to the convolution `name`.
fn planted(graph: &Graph, name: &str, change: impl Fn(&mut Conv)) -> Graph {
    let mut new = Graph::default();
    for id in graph.value_ids() {
        let value = graph.value(id);
        let copy = match (graph.producer(id), &value.constant) {
            (Some(Node { name: own, op, inputs, .. }), _) => {
                let mut op = op.clone();
                if let (Op::Conv(conv), true) = (&mut op, own == name) {
                    change(conv);
                }
                new.add_as(own, op, inputs, value.ty.element.clone())
            }
            (_, Some(constant)) => new.add_constant(&value.name, constant.clone()),
            _ => new.add_input(&value.name, value.ty.clone()),
        };
        assert_eq!(copy.unwrap(), id);
    }
    graph.outputs().iter().for_each(|&id| new.add_output(id));
    graph.probes().iter().for_each(|&id| new.add_probe(id));
    new
}

fn scale_weights(conv: &mut Conv, factor: f32) {
    Arc::make_mut(&mut conv.weights).values_mut::<f32>().unwrap().iter_mut().for_each(|weight| *weight *= factor);
}

/// Plans a run of `graph`, lets `spoil` change the plan's graph, and verifies the reference back end on that.
fn check(graph: Graph, flags: &[(&str, &str)], spoil: impl Fn(&Graph) -> Graph) -> Check {
    let mut settings = Settings::default();
    for (name, value) in [("multiplier", "0.25"), ("resolution", "32"), ("backend", "cpu")].iter().chain(flags) {
        settings.set(name, value).unwrap();
    }
    let mut model = Model::load(&settings, &Monitor::default()).unwrap();
    model.graph = graph;
    if let crate::model::Origin::BuiltIn(network) = &mut model.origin {
        network.layout = Layout::Nhwc;
    }
    let classifier = Classifier::stated(model, &settings).unwrap();
    let mut plan = Plan::new(&classifier, &settings, true).unwrap();
    plan.graph = spoil(&plan.graph);
    let source = Source::open(None, &classifier.feed, &plan, &settings).unwrap();
    let prepared =
        Reference.prepare((&plan.graph).into(), &Options::default(), &mut Tuner::new(TuningLevel::None)).unwrap();
    let clock = Instant::now();
    verify(&mut Session::new(prepared, &source, &clock, 1).unwrap(), &plan, IMAGES).unwrap()
}

#[test]
fn dynamic_scales_and_bytes_may_differ_by_rounding_and_no_more() {
    for (batch, runs) in [(1, 1), (3, 1), (3, 3)] {
        let graph = Chain::new(batch).conv("float").dynamic("first", runs).dynamic("second", runs).finish();
        let spoilt = |factor| {
            check(graph.clone(), &[], |graph| {
                planted(graph, "float", |conv| {
                    // Half of the filters, since scaling them all would change no byte.
                    let weights = Arc::make_mut(&mut conv.weights).values_mut::<f32>().unwrap();
                    weights.iter_mut().take(8 * 27).for_each(|weight| *weight *= factor);
                })
            })
        };
        assert_eq!(spoilt(1.00005).cause, None);
        assert!(spoilt(1.002).cause.is_some_and(|cause| cause.contains("the layer first r")));
    }
}

#[test]
fn a_pass_that_folds_a_batch_norm_wrongly_is_caught() {
    let norm = Op::ScaleShift { axis: 3, scale: vec![2.0; 16], shift: vec![0.25; 16] };
    let graph = Chain::new(1).conv("conv").add("norm", norm, DType::F32).finish();
    assert_eq!(check(graph.clone(), &[], Graph::clone).cause, None);
    let forgets_shift = |optimized: &Graph| {
        assert!(optimized.nodes().iter().all(|node| node.name != "norm"));
        planted(optimized, "conv", |conv| Arc::make_mut(&mut conv.bias).bytes_mut().fill(0))
    };
    assert_eq!(check(graph, &[], forgets_shift).verification.status, Verdict::Failed);
}

#[test]
fn a_mixed_graph_passes_though_its_floats_round_to_other_integers() {
    let nudged = |graph: &Graph| {
        let new = planted(graph, "first float", |conv| scale_weights(conv, 1.0 + 2e-5));
        let mut image = Tensor::zeros(graph.ty(graph.inputs()[0]).clone());
        fastrand::Rng::with_seed(2).fill(image.bytes_mut());
        let images = [image];
        assert_ne!(eval::run(&new, &images).outputs, eval::run(graph, &images).outputs);
        new
    };
    for layout in ["nhwc", "nchw"] {
        let check = check(mixed(1).finish(), &[("layout", layout), ("batch-size", "5")], nudged);
        assert_eq!((check.cause, check.verification.max_error), (None, Some(0.0)), "{layout}");
        assert_eq!(check.verification.rounding_tolerance, Some(1e-4));
    }
}

#[test]
fn a_small_fault_in_any_layer_of_a_mixed_graph_is_caught() {
    let spoil = |conv: &mut Conv| match conv.weights.ty().dtype() {
        DType::F32 => scale_weights(conv, 1.002),
        _ => Arc::make_mut(&mut conv.weights).bytes_mut()[0] ^= 1,
    };
    for (layer, words) in [
        ("first float", "layer first rounding"),
        ("first integer", "layer second rounding"),
        ("second float", "layer second rounding"),
        ("second integer", "must be identical"),
    ] {
        let cause = check(mixed(1).finish(), &[], |graph| planted(graph, layer, spoil)).cause;
        assert!(cause.as_ref().is_some_and(|cause| cause.contains(words)), "{layer}: {cause:?}");
    }
}

#[test]
fn logits_that_are_all_zero_verify_nothing() {
    let graph = planted(&Chain::new(1).conv("conv").finish(), "conv", |conv| scale_weights(conv, 0.0));
    assert_eq!(check(graph, &[], Graph::clone).verification.status, Verdict::Unverified);
}

/// Large terms that nearly cancel amplify the rounding of a convolution's results by about `gain`.
fn amplifier(gain: f32) -> Graph {
    let shift = |by: f32| Op::ScaleShift { axis: 3, scale: vec![1.0; 16], shift: vec![by; 16] };
    Chain::new(1).conv("conv").add("up", shift(gain), DType::F32).add("down", shift(-gain), DType::F32).finish()
}

#[test]
fn a_narrow_type_is_allowed_the_error_that_it_explains_in_that_model_and_no_more() {
    let verdict = |gain: f32, precision: &str, error: f32| {
        let spoil = |graph: &Graph| planted(graph, "conv", |conv| scale_weights(conv, 1.0 + error));
        check(amplifier(gain), &[("precision", precision)], spoil)
    };
    assert_eq!(verdict(0.0, "bf16", 0.01).verification.tolerance, Some(2e-2));
    assert_eq!(verdict(0.0, "bf16", 0.05).verification.status, Verdict::Failed);
    assert_eq!(verdict(30.0, "bf16", 0.05).cause, None);
    assert_eq!(verdict(30.0, "f16", 0.05).verification.status, Verdict::Failed);
    assert_eq!(verdict(30.0, "f32", 0.001).verification.status, Verdict::Failed);
    assert!(verdict(3000.0, "bf16", 0.3).cause.unwrap().contains("it needs f32"));
}

#[test]
fn a_batch_that_the_file_fixes_is_checked_as_a_whole() {
    let mut chain = mixed(6);
    chain.add("real", Op::Dequantize, DType::F32);
    let offsets = Tensor::new([6, 1, 1, 1], (0..6).map(|slot| slot as f32).collect());
    let offsets = chain.graph.add_constant("offsets", offsets).unwrap();
    let add = Op::Binary { kind: BinaryKind::Add, activation: Activation::Identity, rounding: Rounding::Float };
    chain.last = chain.graph.add("by slot", add, &[chain.last, offsets]).unwrap();
    let graph = chain.finish();
    assert!(graph.with_batch(1).is_err());
    for (factor, verdict) in [(1.0 + 2e-5, Verdict::Passed), (1.002, Verdict::Failed)] {
        let spoil = |graph: &Graph| planted(graph, "first float", |conv| scale_weights(conv, factor));
        assert_eq!(check(graph.clone(), &[], spoil).verification.status, verdict);
    }
}

#[test]
fn only_in_f16_do_scores_that_are_not_finite_bring_the_advice_to_use_f32() {
    for (precision, is_advised) in [(Precision::F16, true), (Precision::F32, false), (Precision::Bf16, false)] {
        let verification = Verification::default();
        let mut check =
            Check { verification, cause: None, first_predict: Duration::ZERO, not_finite: Some(0), precision };
        check.conclude(|_| "cat.jpg".into());
        assert_eq!(check.cause.unwrap().ends_with("cat.jpg; f16 overflows above 65504, so try f32"), is_advised);
    }
}
