//! Finding a runtime's library, and refusing an unfit one.

use std::path::Path;
use std::process::Command;

use super::{PACKAGES, RUNTIMES, python};
use crate::support::{Finished, Sandbox, TINY};

const WHEELS: [&str; 3] = ["ai-edge-litert", "onnxruntime", "openvino"];

/// Says whether telemetry was off when it was loaded, and claims to be release 1.16.
const OLD_ONNXRUNTIME: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    __attribute__((constructor)) static void loaded(void) {
        const char *off = getenv("ORT_DISABLE_TELEMETRY");
        fprintf(stderr, "loaded with telemetry %s\n", off && off[0] == '1' ? "off" : "on");
    }
    static const void *api(unsigned version) { return 0; }
    static const char *version(void) { return "1.16.0"; }
    static const void *base[] = {api, version};
    const void *OrtGetApiBase(void) { return base; }"#;

const OLD_OPENVINO: &str = r#"
    int ov_get_openvino_version(const char **out) { out[0] = "2024.6.0-1-a"; out[1] = "OpenVINO"; return 0; }
    void ov_version_free(void *version) {}"#;

/// `icbench`, without a Python environment.
fn isolated(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = sandbox.command(arguments);
    command.env("PATH", sandbox.path("nowhere")).env_remove("VIRTUAL_ENV").env_remove("LD_LIBRARY_PATH");
    command
}

/// Runs `backend` on a library called `file` that is compiled from `source`.
fn run_on_stub(backend: &str, file: &str, source: &str) -> Finished {
    let sandbox = Sandbox::new();
    sandbox.write("stub.c", source);
    let mut compiler = Command::new("cc");
    Finished::of(compiler.args(["-shared", "-fPIC", "stub.c", "-o", file]).current_dir(sandbox.path(""))).expect(0);
    let mut command = isolated(&sandbox, &format!("run {TINY} --backend {backend}"));
    Finished::of(command.env("ICBENCH_RUNTIME_PATH", "missing::.").env("ORT_DISABLE_TELEMETRY", "0"))
}

#[test]
fn a_missing_library_is_an_error_that_says_what_to_install() {
    let sandbox = Sandbox::new();
    let listing = Finished::of(&mut isolated(&sandbox, "devices")).expect(0);
    // This machine may have one of them among its system's libraries.
    for (backend, wheel) in RUNTIMES.into_iter().zip(WHEELS).filter(|(name, _)| !listing.stdout.contains(name)) {
        let advice = format!("pip install '{wheel}>=");
        assert!(listing.stderr.contains(&advice), "{}", listing.stderr);
        let words = ["was not found", &advice, "ICBENCH_RUNTIME_PATH"];
        Finished::of(&mut isolated(&sandbox, &format!("run --backend {backend}"))).refused(1, &words);
    }
}

#[test]
fn an_old_or_foreign_library_is_refused_by_name() {
    let unrelated = "int LiteRtCreateEnvironment(void) { return 0; }";
    for (backend, file, source, cause) in [
        ("litert", "libLiteRt.so", unrelated, "too old"),
        ("onnxruntime", "libonnxruntime.so.1.16.0", OLD_ONNXRUNTIME, "1.16.0"),
        ("onnxruntime", "libonnxruntime.so", unrelated, "OrtGetApiBase"),
        ("openvino", "libopenvino_c.so.2460", OLD_OPENVINO, "2025.1"),
        ("openvino", "libopenvino_c.so", unrelated, "ov_get_openvino_version"),
    ] {
        run_on_stub(backend, file, source).refused(1, &[file, cause, "pip install"]);
    }
}

#[test]
fn telemetry_is_off_before_onnxruntime_is_loaded() {
    let stderr = run_on_stub("onnxruntime", "libonnxruntime.so", OLD_ONNXRUNTIME).stderr;
    assert!(stderr.contains("loaded with telemetry off") && !stderr.contains("telemetry on"), "{stderr}");
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn the_wheels_of_the_active_python_are_found_with_their_versions_needs_python() {
    let code = "import sys, importlib.metadata as m; print(sys.executable, *map(m.version, sys.argv[1:]), sep='\\n')";
    let facts = Finished::of(python().args(["-c", code]).args(WHEELS)).expect(0).stdout;
    let (programs, versions) =
        facts.split_once('\n').map(|(path, rest)| (Path::new(path).parent().unwrap(), rest)).unwrap();
    let sandbox = Sandbox::new();
    for (variable, value) in [("PATH", programs), ("VIRTUAL_ENV", programs.parent().unwrap())] {
        let listing = Finished::of(isolated(&sandbox, "devices").env(variable, value)).expect(0).stdout;
        for (backend, version) in RUNTIMES.into_iter().zip(versions.lines()) {
            let row = listing.lines().find(|row| row.trim_start().starts_with(backend)).unwrap_or_default();
            assert!(row.contains(&format!(" {version}, {}", PACKAGES.display())), "{variable}: {listing}");
        }
    }
    for (backend, version) in RUNTIMES.into_iter().zip(versions.lines()) {
        let device = &super::result(&format!("{TINY} --backend {backend}"))["device"];
        assert_eq!([&device["backend"], &device["driver"], &device["type"]], [backend, version, "cpu"]);
    }
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn the_runtime_path_comes_before_python_and_may_name_a_file_needs_python() {
    let sandbox = Sandbox::new();
    sandbox.write("libLiteRt.so", "no library");
    let mut command = sandbox.command(&format!("run {TINY} --duration 0 --backend litert"));
    command.env("PATH", Path::new(python().get_program()).parent().unwrap());
    Finished::of(command.env("ICBENCH_RUNTIME_PATH", ".")).refused(1, &["libLiteRt.so cannot be used as LiteRT"]);
    let file = PACKAGES.join("ai_edge_litert/libLiteRt.so");
    Finished::of(command.env("ICBENCH_RUNTIME_PATH", std::env::join_paths([file, ".".into()]).unwrap())).expect(0);
}
