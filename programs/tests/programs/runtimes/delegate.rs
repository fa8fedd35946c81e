//! The delegate: as a shared library in Python's LiteRT, and attached to `libLiteRt.so`.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsStr;
use std::fs;
use std::sync::{Arc, Mutex};

use icbench_delegate::{Delegate, Split};
use icbench_engine::{
    Backend, DeviceInfo, DeviceTimes, EngineError, LayerTime, ModelSource, Options, Prepared, Reference, Signature,
    Stream, Tuner, TuningLevel,
};
use icbench_graph::{Graph, Node, Tensor};
use icbench_runtimes::{Runtime, RuntimeKind};

use super::{PACKAGES, UNREADABLE, script};
use crate::support::{Finished, data};

/// Runs a check of `delegate.py`. Returns the nodes taken, the nodes and the partitions of each model, in order.
fn in_python(check: &str, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<[usize; 3]> {
    let library = std::env::current_exe().unwrap().with_file_name(format!("{DLL_PREFIX}icbench_delegate{DLL_SUFFIX}"));
    let finished = Finished::of(script("delegate.py").arg(library).arg(check).args(arguments)).expect(0);
    let numbers = |line: &str| line.split(' ').filter_map(|word| word.parse().ok()).collect::<Vec<_>>().try_into();
    finished
        .stderr
        .lines()
        .filter(|line| line.starts_with("INFO: icbench"))
        .map(|line| numbers(line).unwrap())
        .collect()
}

fn check_mobilenets(options: &str) {
    let names = [
        "mobilenet_v1_0.25_224_float",
        "mobilenet_v1_0.25_128_quant",
        "keras_mobilenet_v1_0.25_128_float",
        "keras_mobilenet_v1_0.25_128_int8",
    ];
    let files = names.map(|name| data(&format!("models/{name}.tflite")));
    let nodes = |file: &std::path::PathBuf| icbench_import::read(file, &Default::default()).unwrap().operations.len();
    let whole = files.each_ref().map(nodes).map(|nodes| [nodes, nodes, 1]);
    assert_eq!(in_python("models", [options.into()].into_iter().chain(files)), whole);
}

#[test]
#[ignore = "needs the test data and Python with LiteRT"]
fn mobilenets_and_keras_exports_run_wholly_on_the_delegate_needs_data_needs_python() {
    check_mobilenets("tuning=none,threads=2");
}

#[test]
#[ignore = "needs the test data, Python with LiteRT and a Vulkan adapter"]
fn mobilenets_run_wholly_on_the_delegates_gpu_needs_data_needs_python_needs_gpu() {
    check_mobilenets("tuning=none,Backend=GpuAcc,device=0");
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn a_model_with_an_operator_that_we_lack_runs_split_needs_python() {
    assert_eq!(in_python("models", ["tuning=none".into(), UNREADABLE.join("sine.tflite")]), [[4, 5, 2]]);
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn every_operator_is_taken_and_gives_litert_s_answers_needs_python() {
    let splits = in_python("operators", [""; 0]);
    assert!(splits.len() > 300 && splits.iter().all(|&[taken, nodes, _]| taken == nodes), "{splits:?}");
}

#[test]
#[ignore = "needs the test data and Python with LiteRT"]
fn the_delegate_follows_a_resized_input_needs_data_needs_python() {
    assert_eq!(in_python("resized", [data("models/keras_mobilenet_v1_0.25_128_float.tflite")]).len(), 1);
    assert_eq!(in_python("unresizable", [data("models/mobilenet_v1_0.25_128_quant.tflite")]).len(), 1);
}

#[test]
#[ignore = "needs Python with LiteRT"]
fn a_bad_option_is_a_python_error_that_names_it_needs_python() {
    assert_eq!(in_python("options", [""; 0]).len(), 0);
}

/// Runs the split model in `libLiteRt.so` on a fixed input.
fn run_attached(delegate: Option<Delegate>) -> Result<Vec<f32>, EngineError> {
    let litert = Runtime::open(RuntimeKind::LiteRt, std::slice::from_ref(&PACKAGES))?;
    let litert = delegate.map_or(litert.clone(), |delegate| litert.with_delegate(delegate));
    let file = fs::read(UNREADABLE.join("sine.tflite")).unwrap();
    let source = ModelSource { file: Some(&file), ..ModelSource::default() };
    let model = litert.prepare(source, &Options::default(), &mut Tuner::new(TuningLevel::None))?;
    let mut stream = model.clone().stream()?;
    for (index, value) in stream.input_mut(0)?.as_chunks_mut().0.iter_mut().enumerate() {
        *value = (index as f32).cos().to_ne_bytes();
    }
    stream.run()?;
    Ok(Tensor::from_bytes(model.signature().outputs[0].ty.clone(), stream.output(0)).unwrap().to_real())
}

/// In LiteRT's default order, XNNPACK would come first and leave us nothing.
#[test]
#[ignore = "needs Python with LiteRT"]
fn attached_to_the_c_library_the_delegate_comes_before_xnnpack_needs_python() {
    let splits = Arc::new(Mutex::new(Vec::new()));
    let seen = splits.clone();
    let report = Box::new(move |split: &Split| seen.lock().unwrap().push([split.taken, split.nodes, split.partitions]));
    let ours = run_attached(Some(Delegate { report, ..Delegate::new(Arc::new(Reference)) })).unwrap();
    assert_eq!(*splits.lock().unwrap(), [[4, 5, 2]]);
    assert_eq!(Arc::strong_count(&splits), 1, "the delegate was not freed");
    let theirs = run_attached(None).unwrap();
    assert!(ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-5), "{ours:?} are not {theirs:?}");
}

/// The reference back end, but for a panic in the step of that name.
#[derive(Clone)]
struct Panicking(&'static str, Option<Arc<dyn Prepared>>);

impl Backend for Panicking {
    fn device(&self) -> DeviceInfo {
        Reference.device()
    }

    fn supports(&self, _: &Graph, _: &Node) -> Result<(), String> {
        assert_ne!(self.0, "supports");
        Ok(())
    }

    fn prepare(
        &self,
        source: ModelSource<'_>,
        options: &Options,
        tuner: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError> {
        assert_ne!(self.0, "prepare");
        Ok(Arc::new(Self(self.0, Some(Reference.prepare(source, options, tuner)?))))
    }
}

impl Prepared for Panicking {
    fn signature(&self) -> &Signature {
        self.1.as_ref().unwrap().signature()
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        Ok(Box::new(Self::clone(&self)))
    }
}

impl Stream for Panicking {
    fn input_mut(&mut self, _: usize) -> Result<&mut [u8], EngineError> {
        panic!("invoke")
    }

    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        panic!("invoke")
    }

    fn output(&self, _: usize) -> &[u8] {
        &[]
    }

    fn probe(&mut self, _: usize) -> Result<Tensor, EngineError> {
        panic!("probe")
    }

    fn profile(&mut self) -> Result<Vec<LayerTime>, EngineError> {
        panic!("profile")
    }
}

/// A panic that reached C would abort this process.
#[test]
#[ignore = "needs Python with LiteRT"]
fn a_panic_in_the_delegate_is_an_error_of_litert_needs_python() {
    for step in ["supports", "prepare", "invoke"] {
        let error = run_attached(Some(Delegate::new(Arc::new(Panicking(step, None))))).unwrap_err().to_string();
        assert!(error.contains(if step == "invoke" { "cannot run" } else { "cannot load" }), "{step}: {error}");
    }
}
