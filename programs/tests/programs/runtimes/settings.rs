//! Each setting reaches the runtime, or is refused.

use super::{RUNTIMES, result, run};
use crate::support::{Sandbox, TINY, has_warning};

#[test]
#[ignore = "needs Python with the runtimes"]
fn what_a_runtime_cannot_honour_is_refused_needs_python() {
    for (arguments, status, words) in [
        ("--backend litert --model m.onnx", 2, &["LiteRT", "m.onnx", "onnxruntime, openvino"][..]),
        ("--backend ONNXRuntime --model m.tflite", 2, &["ONNX Runtime", "litert, openvino"]),
        ("--backend openvino --model m.armnn", 2, &["OpenVINO", "cpu, gpu"]),
        ("--backend litert --model m.tflite", 1, &["m.tflite"]),
        ("--backend litert --layout nchw --multiplier 0.25", 2, &["--layout nchw", "nhwc"]),
        ("--backend onnxruntime --layout nhwc --multiplier 0.25", 2, &["--layout nhwc", "nchw"]),
        ("--backend openvino --precision f16 --multiplier 0.25", 1, &["f16 needs a GPU"]),
        ("--backend litert --device no-such-adapter", 1, &["adapter"]),
        ("--backend onnxruntime --precision bf16", 2, &["--precision bf16", "cpu and openvino"]),
        ("--backend litert --fast-math", 2, &["--fast-math"]),
        ("--backend litert,cpu", 2, &["litert", "list"]),
    ] {
        run(arguments).refused(status, words);
    }
    assert!(has_warning(&result(&format!("{TINY} --backend onnxruntime --device 0")), "device_unused"));
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn a_run_is_quiet_and_is_profiled_needs_python() {
    for backend in RUNTIMES {
        let finished = run(&format!("{TINY} --backend {backend} --profile")).expect(0);
        // LiteRT has one line that cannot be switched off. By default it has many, and probes for GPUs and NPUs.
        let is_log = |line: &&str| ["INFO", "WARNING", "ERROR", "[W:"].iter().any(|word| line.contains(word));
        let log: Vec<_> = finished.stderr.lines().filter(is_log).map(|line| line.contains("XNNPACK")).collect();
        assert_eq!(log, if backend == "litert" { vec![true] } else { vec![] }, "{}", finished.stderr);
        let layers = finished.json()["profile"]["layers"].as_array().unwrap().clone();
        let is_timed = |word: &str| {
            layers.iter().any(|layer| layer["kernel"].as_str().unwrap().contains(word) && layer["median_ms"] != 0.0)
        };
        // LiteRT is timed as a whole.
        assert!(
            if backend == "litert" { is_timed(backend) } else { is_timed("Conv") && layers.len() > 10 },
            "{layers:?}"
        );
    }
}

/// How many threads of a process have computed for a fifth of a second.
#[cfg(target_os = "linux")]
fn working_threads(process: u32) -> usize {
    let tasks = std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let ticks = tasks.filter_map(|task| {
        let stat = std::fs::read_to_string(task.path().join("stat")).ok()?;
        let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
        Some(user_and_system.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
    });
    ticks.filter(|&ticks| ticks >= 20).count()
}

/// The most working threads that a run is seen to have, until it has `enough` or ends.
#[cfg(target_os = "linux")]
fn most_working_threads(arguments: &str, enough: usize) -> usize {
    use std::process::Stdio;

    let sandbox = Sandbox::new();
    let mut command = super::command(&sandbox, &format!("--multiplier 0.25 --dataset synthetic {arguments}"));
    let mut child = command.arg("--output=result.json").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut most = 0;
    while most < enough && child.try_wait().unwrap().is_none() {
        most = most.max(working_threads(child.id()));
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    child.kill().unwrap();
    assert!(child.wait().unwrap().success() || most >= enough, "{arguments} failed");
    most
}

/// LiteRT ignores an option under the wrong name without a word, and the others would take every core.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs Python with the runtimes"]
fn each_runtime_works_on_the_threads_that_are_asked_for_needs_python() {
    for backend in RUNTIMES {
        let alone = most_working_threads(&format!("--backend {backend} --duration 1"), 2);
        assert!(alone <= 1, "{backend} works on more than the one thread");
        // OpenVINO starts no more threads than there are cores.
        let threads = if backend == "openvino" { icbench_session::host::usable_cores().min(2) } else { 3 };
        let shared = most_working_threads(&format!("--backend {backend} --threads {threads} --duration 60"), threads);
        assert!(shared >= threads, "{backend} works on {shared} of {threads} threads");
    }
}
