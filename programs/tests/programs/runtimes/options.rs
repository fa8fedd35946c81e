//! A runtime's own options, its precision, and ONNX Runtime's providers.

use serde_json::{Value, json};

use super::{PACKAGES, python, result, run};
use crate::support::{Finished, Sandbox, TINY, has_warning};

fn kernels(result: &Value) -> Vec<&str> {
    result["profile"]["layers"].as_array().unwrap().iter().map(|layer| layer["kernel"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn an_option_reaches_each_runtime_and_is_in_the_result_needs_python() {
    let unfused = result(&format!(
        "{TINY} --backend onnxruntime --profile --runtime-option graph_optimization_level=ORT_DISABLE_ALL \
         --runtime-option session.intra_op.allow_spinning=0"
    ));
    let options = json!({"graph_optimization_level": "disable", "session.intra_op.allow_spinning": "0"});
    assert_eq!(unfused["config"]["runtime_option"], options);
    assert!(unfused["key"].as_str().unwrap().ends_with("=disable session.intra_op.allow_spinning=0"));
    assert!(!has_warning(&unfused, "unknown_runtime_option"));
    assert!(kernels(&unfused).contains(&"Clip on cpu"));
    assert!(!kernels(&result(&format!("{TINY} --backend onnxruntime --profile"))).contains(&"Clip on cpu"));

    let plain = run(&format!("{TINY} --backend litert --runtime-option kernel_mode=builtin")).expect(0);
    assert!(!plain.stderr.contains("XNNPACK"), "{}", plain.stderr);
    result(&format!("{TINY} --backend openvino --runtime-option performance_hint=throughput"));
    assert_eq!(
        result(&format!("{TINY} --backend openvino --threads 2 --runtime-option NUM_STREAMS=2"))["config"]["threads"],
        1
    );
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn an_option_that_cannot_take_effect_is_named_needs_python() {
    for (arguments, status, words) in [
        ("--backend cpu --runtime-option a=1", 2, &["--runtime-option", "onnxruntime"][..]),
        ("--backend openvino --provider cuda", 2, &["--provider", "onnxruntime"]),
        ("--backend openvino --runtime-option INFERENCE_PRECISION_HINT=bf16", 2, &["--precision"]),
        ("--backend litert --runtime-option num_threads=3", 2, &["--threads"]),
        ("--backend openvino --runtime-option NUM_STEAMS=1", 1, &["--runtime-option NUM_STEAMS"]),
        ("--backend onnxruntime --runtime-option execution_mode=fast", 1, &["sequential, parallel"]),
        ("--backend onnxruntime --runtime-option spin=0", 1, &["spin=0", "graph_optimization_level"]),
        ("--backend onnxruntime --provider cuda", 1, &["--provider cuda", "cpu", "onnxruntime-gpu"]),
        ("--backend onnxruntime --provider AzureExecutionProvider", 1, &["azure takes none"]),
    ] {
        run(&format!("{TINY} {arguments}")).refused(status, words);
    }
    for arguments in ["onnxruntime --runtime-option session.spining=0", "litert --runtime-option kernelmode=0"] {
        assert!(has_warning(&result(&format!("{TINY} --backend {arguments}")), "unknown_runtime_option"));
    }
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn openvino_computes_in_the_precision_that_is_recorded_needs_python() {
    assert_eq!(result(&format!("{TINY} --backend openvino"))["device"]["precision"], "f32");
    let ask = "import openvino; print(openvino.Core().get_property('CPU', 'OPTIMIZATION_CAPABILITIES'))";
    let finished = run(&format!("{TINY} --backend openvino --precision bf16 --profile"));
    if Finished::of(python().args(["-c", ask])).expect(0).stdout.contains("BF16") {
        let result = finished.expect(0).json();
        assert_eq!(result["device"]["precision"], "bf16");
        assert!(kernels(&result).iter().any(|kernel| kernel.contains("bf16")));
    } else {
        finished.refused(1, &["no bf16 instructions"]);
    }
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn options_outlast_a_repetition_and_add_up_in_a_sweep_and_a_contest_needs_python() {
    let sandbox = Sandbox::new();
    let icbench =
        |arguments: &str| Finished::of(sandbox.command(arguments).env("ICBENCH_RUNTIME_PATH", &*PACKAGES)).expect(0);
    let small = format!("{TINY} --dataset synthetic --threads 1");
    let sweep = "backend = 'onnxruntime'\nlevel = ['basic', 'all']\nduration = 0\n\
                 [runtime_option]\ngraph_optimization_level = '{level}'\nsession.disable_prepacking = 1\n";
    std::fs::write(sandbox.path("sweep.toml"), sweep).unwrap();
    icbench(&format!("sweep sweep.toml {small} --output runs --runtime-option execution_mode=sequential"));
    let keys = icbench("export --format csv runs").stdout;
    for level in ["basic", "all"] {
        let options =
            format!("execution_mode=sequential graph_optimization_level={level} session.disable_prepacking=1");
        assert!(keys.contains(&options), "{keys}");
    }

    icbench(&format!(
        "run {small} --duration 0 --backend onnxruntime --runtime-option enable_mem_pattern=0 --output a.json"
    ));
    let repeated =
        |flags| icbench(&format!("run --from a.json --output - {flags}")).json()["config"]["runtime_option"].clone();
    assert_eq!(repeated(""), json!({"enable_mem_pattern": "0"}));
    assert_eq!(repeated("--backend cpu"), Value::Null);

    let rivals = "--backend cpu --backend onnxruntime --runtime-option execution_mode=sequential \
                  --runtime-option enable_mem_pattern=0 --runtime-option enable_mem_pattern=1";
    let mut versus = sandbox.command(&format!("versus {small} {rivals} --budget 0.5 --format json"));
    let contest = Finished::of(versus.env("ICBENCH_RUNTIME_PATH", &*PACKAGES)).json();
    assert_eq!(contest["ranking"].as_array().unwrap().len(), 3, "{contest}");
}

#[test]
#[ignore = "needs ONNX Runtime with the OpenVINO provider"]
fn a_real_provider_runs_the_model_and_is_verified_needs_provider() {
    let sandbox = Sandbox::new();
    let packages = std::env::var_os("ICBENCH_TEST_PROVIDER").expect("ICBENCH_TEST_PROVIDER is set");
    let run = |flags: &str| {
        let mut command = sandbox.command(&format!("run {TINY} --duration 0 --output - --backend onnxruntime {flags}"));
        Finished::of(command.env("ICBENCH_RUNTIME_PATH", &packages))
    };
    let result = run("--provider OpenVINO --runtime-option device_type=CPU --profile").expect(0).json();
    assert_eq!(result["verification"]["status"], "passed");
    assert_eq!(result["verification"]["tolerance"], 1e-4);
    assert_eq!(result["device"]["name"], "ONNX Runtime with openvino");
    assert!(result["key"].as_str().unwrap().contains("provider=openvino"));
    assert!(kernels(&result).iter().all(|kernel| kernel.ends_with("on openvino")));
    run("--provider openvino --runtime-option no_such_option=1").refused(1, &["no_such_option"]);
}
