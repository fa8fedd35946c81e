//! LiteRT, ONNX Runtime and OpenVINO as back ends, and our delegate inside LiteRT.

mod answers;
mod delegate;
#[cfg(target_os = "linux")]
mod libraries;
mod options;
mod settings;
mod verification;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{Finished, Sandbox};

const RUNTIMES: [&str; 3] = ["litert", "onnxruntime", "openvino"];

/// The tests' interpreter, which can import the importer's builder of `.tflite` files.
fn python() -> Command {
    let mut command = Command::new(std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON is set"));
    command.env("PYTHONPATH", Path::new(env!("CARGO_MANIFEST_DIR")).join("../harness/import/tests/import"));
    command.env("ORT_DISABLE_TELEMETRY", "1");
    command
}

fn script(name: &str) -> Command {
    let mut command = python();
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python").join(name));
    command
}

/// The `site-packages` that has the three runtimes.
static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    let code = "import importlib.metadata as m; print(m.distribution('ai-edge-litert').locate_file(''))";
    Finished::of(python().args(["-c", code])).expect(0).stdout.trim().into()
});

/// Has the files that `unreadable_models.py` writes.
static UNREADABLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("unreadable_models");
    Finished::of(script("unreadable_models.py").arg(&folder)).expect(0);
    folder
});

/// One pass on one thread, unless `arguments` say otherwise.
pub fn command(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.command(&format!("run --duration 0 --threads 1 --output - {arguments}"));
    command.env("ICBENCH_RUNTIME_PATH", &*PACKAGES);
    command
}

fn run(arguments: &str) -> Finished {
    let sandbox = Sandbox::new();
    Finished::of(&mut command(&sandbox, arguments))
}

#[track_caller]
fn result(arguments: &str) -> Value {
    run(arguments).expect(0).json()
}

/// The best class of each image.
fn best_classes(result: &Value) -> Vec<&Value> {
    result["predictions"].as_array().unwrap().iter().map(|answer| &answer["top5"][0]["class"]).collect()
}
