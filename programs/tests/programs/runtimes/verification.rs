//! Verdicts on files that other projects' tools wrote: sound ones pass on every back end, and unsound ones fail.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use icbench_bench::Settings;
use icbench_engine::{Options, Tuner, TuningLevel};
use icbench_graph::{Layout, passes};
use icbench_session::host::usable_cores;
use serde_json::{Value, json};

use super::{best_classes, command, result, script};
use crate::support::{Finished, Sandbox, TINY, has_warning, number};

const GPU: &str = "gpu --device 0";

/// Has the files that `verification_models.py` writes.
static MODELS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("verification_models");
    Finished::of(script("verification_models.py").arg(&folder)).expect(0);
    folder
});

/// Runs among those files.
fn run(arguments: &str) -> Finished {
    let sandbox = Sandbox::new();
    Finished::of(command(&sandbox, &format!("--tuning none {arguments}")).current_dir(&*MODELS))
}

#[track_caller]
fn passed(model: &str, backend: &str) -> Value {
    let result = run(&format!("--model {model}.onnx --backend {backend}")).expect(0).json();
    assert_eq!(result["verification"]["status"], "passed", "{model} on {backend}");
    result
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn the_first_image_whose_scores_are_not_finite_is_named_needs_python() {
    for flags in ["", "--batch-size 4 --streams 2 --prefetch", "--backend onnxruntime"] {
        let finished = run(&format!("--model logarithm.onnx --normalize none --dataset fading {flags}"));
        assert_eq!([&finished.json()["status"], &finished.json()["verification"]["status"]], ["failed"; 2]);
        finished.refused(3, &["not finite", "6.png"]);
    }
    run("--model logarithm.onnx --normalize none --dataset fading --batch-count 6").expect(0);
}

fn quantized_models_pass(backend: &str) {
    for model in ["qdq_tensor", "qdq_channel", "operator_tensor", "operator_channel", "float_stem", "large_bias"] {
        assert_eq!(passed(model, backend)["verification"]["widened"], json!([]), "{model}");
    }
    for model in ["dynamic", "dynamic_batch"] {
        assert!(passed(model, backend)["key"].as_str().unwrap().contains(" int8 "), "{model}");
    }
    let result = passed("float_head", backend);
    assert!(result["verification"]["widened"] == json!(["int8"]) && has_warning(&result, "integers_widened"));
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn what_onnx_runtime_quantizes_passes_on_the_cpu_needs_python() {
    quantized_models_pass("cpu --batch-size 3");
    passed("float_stem", "cpu --layout nchw");
    passed("dynamic_batch", "cpu --layout nchw --batch-size 5");
    passed("float_stem", "cpu --fast-math");
}

#[test]
#[ignore = "needs Python with the runtimes, and a GPU adapter"]
fn what_onnx_runtime_quantizes_passes_on_the_gpu_needs_python_needs_gpu() {
    quantized_models_pass(GPU);
    if Sandbox::new().icbench("devices").expect(0).stdout.contains(" f16") {
        passed("float_stem", &format!("{GPU} --precision f16"));
        passed("dynamic_batch", &format!("{GPU} --precision f16 --batch-size 2"));
        let result = passed("half", &format!("{GPU} --precision f16"));
        assert!(result["verification"]["widened"] == json!([]) && !has_warning(&result, "float16_widened"));
    }
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn a_layer_with_a_large_bias_gives_onnx_runtimes_scores_needs_python() {
    let scores = |backend| {
        let result = run(&format!("--model large_bias.onnx --backend {backend}")).expect(0).json();
        let best = result["predictions"].as_array().unwrap().iter().map(|answer| number(&answer["top5"][0]["score"]));
        best.collect::<Vec<_>>()
    };
    for (ours, theirs) in scores("cpu").into_iter().zip(scores("onnxruntime")) {
        assert!((ours - theirs).abs() <= 0.05 * theirs.abs(), "{ours} is not {theirs}");
    }
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn a_float16_file_runs_everywhere_and_widening_is_reported_needs_python() {
    let ours = passed("half", "cpu");
    assert_eq!(ours["verification"]["tolerance"], 1e-4);
    for (result, is_widened) in
        [(&ours, true), (&passed("half", "openvino"), true), (&passed("half", "onnxruntime"), false)]
    {
        assert_eq!(best_classes(result), best_classes(&ours));
        assert_eq!(has_warning(result, "float16_widened"), is_widened);
        assert_eq!(result["verification"]["widened"] == json!(["float16"]), is_widened);
    }
    for backend in ["litert", "openvino"] {
        let result = run(&format!("--model half.tflite --backend {backend} --normalize none --dataset green.png"));
        let expected =
            [(1, 250.0), (2, 130.0), (0, 20.0)].map(|(class, score)| json!({"class": class, "score": score}));
        assert_eq!(result.expect(0).json()["predictions"][0]["top5"], json!(expected), "{backend}");
    }
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn the_threads_that_openvino_takes_are_recorded_needs_python() {
    let offered = 4 * usable_cores() + 64;
    let result = result(&format!("{TINY} --backend openvino --threads {offered}"));
    assert!(number(&result["config"]["threads"]) < offered as f64 && has_warning(&result, "fewer_threads"));
}

/// Each file averages 2 rows of `columns`, from zero point 3 to `factor` times the scale and `zero`.
fn averages_round_ties_to_even(settings: &Settings) {
    let backend = icbench_session::backend::open(settings).unwrap();
    let cells: Vec<u8> = (0..2048 * 14_u64).map(|index| (index * index * 7919 % 1009 % 250) as u8).collect();
    let same_scale = [("global", 7), ("2x7", 7), ("2x1", 1)].into_iter().flat_map(|pool| [(pool, 1, 3), (pool, 1, 4)]);
    for ((pool, columns), factor, zero) in same_scale.chain([(("2x1", 1), 2, 3)]) {
        let path = MODELS.join(format!("pool_{pool}_{factor}_{zero}.onnx"));
        let graph = icbench_import::read(&path, &Default::default()).unwrap().graph;
        let graph = passes::to_layout(&graph, Layout::Nhwc).unwrap();
        let model = backend.prepare((&graph).into(), &Options::default(), &mut Tuner::new(TuningLevel::None));
        let mut stream = model.unwrap().stream().unwrap();
        stream.input_mut(0).unwrap().copy_from_slice(&cells);
        stream.run().unwrap();
        let average = |plane: &[u8], first: usize| {
            let window = plane.chunks(7).flat_map(|row| &row[first..first + columns]);
            let steps = window.map(|&cell| f64::from(cell) - 3.0).sum::<f64>() / (2 * columns * factor) as f64;
            (steps.round_ties_even() + f64::from(zero)) as u8
        };
        let expected = cells.chunks(14).flat_map(|plane| (0..=7 - columns).map(move |first| average(plane, first)));
        let wrong = expected.zip(stream.output(0)).filter(|(expected, actual)| expected != *actual).count();
        assert_eq!(wrong, 0, "{}", path.display());
    }
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn quantized_averages_round_ties_to_even_needs_python() {
    for backend in ["reference", "cpu"] {
        averages_round_ties_to_even(Settings::default().set("backend", backend).unwrap());
    }
}

#[test]
#[ignore = "needs Python with the runtimes, and a GPU adapter"]
fn quantized_averages_round_ties_to_even_on_the_gpu_needs_python_needs_gpu() {
    averages_round_ties_to_even(Settings::default().set("backend", "gpu").unwrap().set("device", "0").unwrap());
}
