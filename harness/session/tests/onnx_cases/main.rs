//! ONNX's own node cases, and models that ONNX Runtime has run, on every back end.
//!
//! A case is answered rightly or refused when it is read; a wrong answer always fails.

use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use icbench_cpu::Cpu;
use icbench_engine::{Backend, Options, Reference, Tuner, TuningLevel};
use icbench_gpu::{GpuBackend, GpuOptions};
use icbench_graph::{DType, Graph, Layout, Op, Tensor, passes};
use icbench_import::{Fault, Format, ImportError, ReadOptions};
use serde::Deserialize;

/// The node cases of onnx 1.24 whose operators are all supported: those that pass, and those that are refused for a
/// type or a setting. `docs/models.md` gives the same numbers.
const NODE_CASES: Tally = Tally { passed: 621, refused: 284 };

#[derive(Debug, Default, PartialEq)]
struct Tally {
    passed: usize,
    refused: usize,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    model: Range<usize>,
    inputs: Vec<Stored>,
    outputs: Vec<Stored>,
    rtol: f32,
    atol: f32,
    integer: bool,
    dynamic: bool,
}

#[derive(Deserialize)]
struct Stored {
    dtype: String,
    shape: Vec<usize>,
    bytes: Range<usize>,
}

struct Suite {
    cases: Vec<Case>,
    blob: Vec<u8>,
}

static NODE: LazyLock<Suite> = LazyLock::new(|| Suite::generate("node"));
static RUNTIME: LazyLock<Suite> = LazyLock::new(|| Suite::generate("runtime"));

impl Suite {
    fn generate(group: &str) -> Self {
        let python = std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON names an interpreter");
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/onnx_cases/cases.py");
        let folder = tempfile::tempdir().unwrap();
        assert!(Command::new(python).arg("-B").arg(script).arg(group).arg(folder.path()).status().unwrap().success());
        let read = |name| std::fs::read(folder.path().join(name)).unwrap();
        Self { cases: serde_json::from_slice(&read("cases.json")).unwrap(), blob: read("cases.bin") }
    }

    fn read(&self, case: &Case) -> Result<Graph, ImportError> {
        let bytes = &self.blob[case.model.clone()];
        Ok(icbench_import::parse(Format::Onnx, bytes, Path::new(&case.name), &ReadOptions::default())?.graph)
    }

    /// Runs every case that can be read, after `prepare`, and panics with all the wrong answers.
    fn check(&self, backend: &dyn Backend, prepare: fn(Graph) -> Graph) -> Tally {
        let (mut tally, mut wrong) = (Tally::default(), Vec::new());
        for case in &self.cases {
            match self.read(case).map(|graph| self.run(case, &prepare(graph), backend)) {
                Ok(Ok(())) => tally.passed += 1,
                Ok(Err(reason)) => wrong.push(format!("{}: {reason}", case.name)),
                Err(error) if has_foreign_operator(&error) => {}
                Err(error) => {
                    println!("refused {error}");
                    tally.refused += 1;
                }
            }
        }
        assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
        tally
    }

    fn run(&self, case: &Case, graph: &Graph, backend: &dyn Backend) -> Result<(), Box<dyn std::error::Error>> {
        let prepared = backend.prepare(graph.into(), &Options::default(), &mut Tuner::new(TuningLevel::None))?;
        let mut stream = prepared.stream()?;
        assert_eq!((graph.inputs().len(), graph.outputs().len()), (case.inputs.len(), case.outputs.len()));
        for (index, input) in case.inputs.iter().enumerate() {
            stream.input_mut(index)?.copy_from_slice(&self.blob[input.bytes.clone()]);
        }
        stream.run()?;
        for (index, (expected, &id)) in case.outputs.iter().zip(graph.outputs()).enumerate() {
            let ty = graph.ty(id);
            if ty.shape != expected.shape || ty.dtype().to_string() != expected.dtype {
                return Err(format!("{ty}, not {} {:?}", expected.dtype, expected.shape).into());
            }
            let [found, expected] = [stream.output(index), &self.blob[expected.bytes.clone()]];
            compare(case, &Tensor::from_bytes(ty.clone(), found)?, &Tensor::from_bytes(ty.clone(), expected)?)?;
        }
        Ok(())
    }
}

fn has_foreign_operator(error: &ImportError) -> bool {
    let Fault::UnsupportedOperations(operations) = &error.fault else { return false };
    operations.iter().any(|operation| operation.refusal.as_deref() == Some("this operator is not supported"))
}

/// Integers must be equal, and floats within the case's own tolerance.
fn compare(case: &Case, found: &Tensor, expected: &Tensor) -> Result<(), String> {
    let (Some(found), Some(expected)) = (found.values::<f32>(), expected.values::<f32>()) else {
        return if found == expected { Ok(()) } else { Err(format!("{:?}, not {:?}", found.data(), expected.data())) };
    };
    let agree =
        |a: f32, b: f32| a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= case.atol + case.rtol * b.abs();
    match found.iter().zip(expected).position(|(&a, &b)| !agree(a, b)) {
        Some(index) => Err(format!("element {index} is {}, not {}", found[index], expected[index])),
        None => Ok(()),
    }
}

fn check_all(backend: &dyn Backend, prepare: fn(Graph) -> Graph) {
    assert_eq!(RUNTIME.check(backend, prepare), Tally { passed: RUNTIME.cases.len(), refused: 0 });
    assert_eq!(NODE.check(backend, prepare), NODE_CASES);
}

fn optimized(graph: Graph) -> Graph {
    passes::to_layout(&graph, Layout::Nhwc).unwrap()
}

#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with onnx and ONNX Runtime"]
fn cases_pass_as_read_on_the_reference_needs_python() {
    check_all(&Reference, |graph| graph);
}

#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with onnx and ONNX Runtime"]
fn cases_pass_optimized_on_the_reference_needs_python() {
    check_all(&Reference, optimized);
}

#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with onnx and ONNX Runtime"]
fn cases_pass_on_the_cpu_in_both_layouts_needs_python() {
    let cpu = Cpu::new().unwrap();
    check_all(&cpu, optimized);
    check_all(&cpu, |graph| passes::to_layout(&graph, Layout::Nchw).unwrap());
}

#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with onnx and ONNX Runtime, and a Vulkan adapter"]
fn cases_pass_on_the_gpu_needs_python_needs_gpu() {
    let first = GpuOptions { device: Some("0".into()), ..GpuOptions::default() };
    check_all(&GpuBackend::open(&first).unwrap(), optimized);
}

#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with onnx and ONNX Runtime"]
fn quantized_models_compute_in_integers_needs_python() {
    let quantized: Vec<_> = RUNTIME.cases.iter().filter(|case| case.integer).collect();
    assert_eq!(quantized.len(), 10);
    for case in quantized {
        let graph = RUNTIME.read(case).unwrap();
        let computes =
            |op: &Op| matches!(op, Op::Conv(_) | Op::MatMul | Op::Pool(_) | Op::Binary { .. } | Op::Mean { .. });
        let in_floats =
            graph.nodes().iter().find(|node| computes(&node.op) && graph.ty(node.output).dtype() == DType::F32);
        assert_eq!(in_floats.map(|node| &node.name), None, "{}", case.name);
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with onnx and ONNX Runtime"]
fn a_dynamically_quantized_layer_is_one_node_with_its_scaling_needs_python() {
    let dynamic: Vec<_> = RUNTIME.cases.iter().filter(|case| case.dynamic).collect();
    assert_eq!(dynamic.len(), 8);
    for case in dynamic {
        let graph = RUNTIME.read(case).unwrap();
        let layers = graph.nodes().iter().filter(|node| graph.node_macs(node) > 0);
        let forms: Vec<_> = layers.map(|node| (node.op.multiplies_integers(), graph.ty(node.output).dtype())).collect();
        assert_eq!(forms, [(true, DType::F32); 7], "{}", case.name);
    }
}

#[test]
fn the_manual_gives_the_pinned_counts() {
    let manual = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/models.md")).unwrap();
    assert!(manual.contains(&format!("{} pass and {} are refused", NODE_CASES.passed, NODE_CASES.refused)));
}
