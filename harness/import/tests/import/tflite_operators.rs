//! Small generated files: each operator against LiteRT's reference kernels, and the reader's options and refusals.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use icbench_graph::{DType, Graph, Tensor, TensorType, eval, passes};
use icbench_import::{Fault, ImportError, Model, ReadOptions, read};
use serde::Deserialize;

use crate::support::{difference, python};

/// Writes the generated files into an emptied folder of that name.
pub fn generate(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if folder.exists() {
        std::fs::remove_dir_all(&folder).unwrap();
    }
    std::fs::create_dir_all(&folder).unwrap();
    python("tflite_cases.py", &[&folder]);
    folder
}

static CASES: LazyLock<PathBuf> = LazyLock::new(|| generate("tflite_cases"));

#[derive(Deserialize)]
struct Case {
    file: String,
    /// How far a quantized result may be from LiteRT's.
    steps: f32,
    inputs: Vec<Vec<u8>>,
    outputs: Vec<Answer>,
}

#[derive(Deserialize)]
struct Answer {
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

fn check(case: &Case, graph: &Graph) -> Result<(), String> {
    let input = |(&id, bytes): (_, &Vec<u8>)| Tensor::from_bytes(graph.ty(id).clone(), bytes);
    let inputs = graph.inputs().iter().zip(&case.inputs).map(input).collect::<Result<Vec<_>, _>>()?;
    let outputs = eval::run(graph, &inputs).outputs;
    assert_eq!(outputs.len(), case.outputs.len(), "{}", case.file);
    for (actual, answer) in outputs.iter().zip(&case.outputs) {
        if actual.shape() != answer.shape {
            return Err(format!("shape {:?} should be {:?}", actual.shape(), answer.shape));
        }
        let dtype = actual.ty().dtype();
        let error = difference(actual, &Tensor::from_bytes(TensorType::new(actual.shape(), dtype), &answer.bytes)?);
        if error > if dtype == DType::F32 { 1e-5 } else { case.steps } {
            return Err(format!("differs by {error}"));
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn every_operator_gives_the_answers_of_litert_before_and_after_the_passes_needs_python() {
    let cases: Vec<Case> = serde_json::from_slice(&std::fs::read(CASES.join("cases.json")).unwrap()).unwrap();
    let failure = |case: &Case| {
        let outcome = read(&CASES.join(&case.file), &ReadOptions::default()).map_err(|error| error.to_string());
        let outcome = outcome.and_then(|Model { graph, .. }| {
            check(case, &graph)?;
            check(case, &passes::optimize(&graph).unwrap()).map_err(|reason| format!("optimized, {reason}"))
        });
        outcome.err().map(|reason| format!("{}: {reason}", case.file))
    };
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    assert!(cases.len() > 300 && failures.is_empty(), "of {} cases:\n{}", cases.len(), failures.join("\n"));
}

fn generated(name: &str, options: ReadOptions) -> Result<Model, ImportError> {
    read(&CASES.join(format!("{name}.tflite")), &options)
}

fn output_shape(model: &Model) -> &[usize] {
    &model.graph.ty(model.graph.outputs()[0]).shape
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn one_message_lists_every_refused_operation_needs_python() {
    let error = generated("refused", ReadOptions::default()).unwrap_err();
    assert_eq!(
        error.fault.to_string(),
        "icbench cannot run 4 of the model's 5 operations:\n  \
         t1 (SIN): this operator is not supported\n  \
         t3 (CUSTOM Mystery): this operator is not supported\n  \
         t4 (CAST): INT16 tensors are not supported\n  \
         t5 (ABS): INT16 tensors are not supported"
    );
    let Fault::UnsupportedOperations(operations) = error.fault else { panic!("{error}") };
    let supported: Vec<_> = operations.iter().map(|operation| operation.is_supported()).collect();
    assert_eq!(supported, [false, true, false, false, false]);
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn open_lengths_are_filled_in_and_a_default_is_announced_needs_python() {
    let assumed = generated("open_shape", ReadOptions::default()).unwrap();
    assert_eq!((output_shape(&assumed), assumed.notices[0].code), (&[2, 168][..], "open_dimension"));
    assert_eq!(assumed.graph.nodes().len(), 1, "shape arithmetic is folded");

    let asked = ReadOptions { batch: Some(4), resolution: Some([5, 5]), ..ReadOptions::default() };
    let asked = generated("open_shape", asked).unwrap();
    assert_eq!((output_shape(&asked), asked.notices.len()), (&[4, 100][..], 0));

    let shaped = |name: &str| ReadOptions { input_shapes: vec![(name.into(), vec![3, 1, 2, 4])], ..Default::default() };
    assert_eq!(output_shape(&generated("open_shape", shaped("t0")).unwrap()), [3, 8]);
    let unknown = generated("open_shape", shaped("image")).unwrap_err();
    assert_eq!(unknown.fault.to_string(), r#"the model has no input "image": it has ["t0"]"#);
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn a_reshape_fixed_to_one_image_refuses_a_batch_needs_python() {
    let error = generated("fixed_reshape", ReadOptions { batch: Some(4), ..ReadOptions::default() }).unwrap_err();
    assert!(matches!(&error.fault, Fault::Options(reason) if reason.contains("cannot take [4, 4]")), "{error}");
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn a_subgraph_is_chosen_by_number_needs_python() {
    let chosen = |subgraph| generated("two_subgraphs", ReadOptions { subgraph, ..ReadOptions::default() });
    assert_eq!([0, 1].map(|index| chosen(index).unwrap().operations[0].kind.clone()), ["RELU", "TANH"]);
    assert!(matches!(chosen(2).unwrap_err().fault, Fault::Options(_)));
}
