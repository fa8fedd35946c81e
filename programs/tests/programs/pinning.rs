//! `--cpus`, and which runs a choice of CPUs keeps apart.

#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use icbench_session::host::CpuList;
use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, TINY, has_warning};

/// The field `name` of a `status` file in `/proc`.
fn status_field(status: &str, name: &str) -> String {
    status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned()
}

fn last_cpu() -> usize {
    let allowed = status_field(&fs::read_to_string("/proc/self/status").unwrap(), "Cpus_allowed_list:");
    allowed.parse::<CpuList>().unwrap().iter().last().unwrap()
}

#[test]
fn a_pinned_run_has_a_thread_for_each_cpu_and_is_repeated_there() {
    let sandbox = Sandbox::new();
    let cpu = last_cpu().to_string();
    let summary = sandbox.icbench(&format!("run {TINY} --tuning none --duration 0 --cpus {cpu} --output r.json"));
    assert!(summary.expect(0).stdout.contains(&format!("1 thread, on CPUs {cpu}")));
    for result in [sandbox.json("r.json"), sandbox.icbench("run --from r.json --output -").expect(0).json()] {
        assert_eq!([&result["config"]["cpus"], &result["host"]["cpus"]], [&json!(cpu); 2]);
        assert_eq!([&result["config"]["threads"], &result["host"]["usable_cores"]], [1, 1]);
    }
    assert!(has_warning(&sandbox.result(&format!("{TINY} --cpus {cpu} --streams 2")), "oversubscribed"));
}

#[test]
fn cpus_that_the_process_lacks_are_refused_with_those_that_it_has() {
    let sandbox = Sandbox::new();
    let cpu = last_cpu();
    let mut command = sandbox.program("taskset", &format!("-c {cpu}"));
    command.arg(env!("CARGO_BIN_EXE_icbench")).args(["run", "--cpus", &format!("{cpu},5000-5001")]);
    Finished::of(&mut command).refused(2, &["--cpus", &format!("may use CPUs {cpu}, and not 5000-5001")]);
    sandbox.icbench("run --cpus big").refused(2, &["--cpus", "`big`", "0-3,6"]);
}

/// The names of the threads that are on other CPUs than `cpu` when the process has worked for a while.
fn strays(mut command: Command, cpu: usize) -> BTreeSet<String> {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let statuses = || -> Vec<String> {
        let tasks = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().flatten();
        tasks.filter_map(|task| fs::read_to_string(task.path().join("status")).ok()).collect()
    };
    // The program catches SIGINT from the moment that its model is ready.
    let is_ready = |status: &String| u64::from_str_radix(&status_field(status, "SigCgt:"), 16).unwrap() & 2 != 0;
    while !statuses().iter().any(is_ready) {
        assert!(!status_field(&statuses()[0], "State:").starts_with('Z'), "the run has ended");
        std::thread::sleep(Duration::from_millis(10));
    }
    std::thread::sleep(Duration::from_millis(500));
    let seen = statuses();
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None, "the run has ended");
    let is_stray = |status: &&String| status_field(status, "Cpus_allowed_list:") != cpu.to_string();
    seen.iter().filter(is_stray).map(|status| status_field(status, "Name:")).collect()
}

fn assert_pinned(backend: &str, command: impl Fn(&Sandbox, &str) -> Command) {
    let cpu = last_cpu();
    let flags = format!("{TINY} --backend {backend} --cpus {cpu} --threads 2 --streams 2 --tuning none --duration 600");
    let sandbox = Sandbox::new();
    assert_eq!(strays(command(&sandbox, &flags), cpu), BTreeSet::new(), "{backend}");
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn the_threads_of_other_runtimes_are_pinned_needs_python() {
    for backend in ["litert", "onnxruntime", "openvino"] {
        assert_pinned(backend, crate::runtimes::command);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_threads_of_a_driver_are_pinned_needs_gpu() {
    assert_pinned("gpu --device 0", |sandbox, flags| sandbox.command(&format!("run {flags}")));
}

#[test]
fn runs_are_pooled_whichever_cpus_they_had_unless_those_are_of_another_type() {
    let sandbox = Sandbox::new();
    let result = sandbox.result(TINY);
    let points = |hosts: &[Value]| {
        for (index, host) in hosts.iter().enumerate() {
            let mut result = result.clone();
            let fields = result["host"].as_object_mut().unwrap();
            fields.retain(|name, _| name != "cpus" && name != "core_types");
            fields.extend(host.as_object().unwrap().clone());
            result["started_at"] = json!(format!("2026-01-0{}T00:00:00Z", index + 1));
            sandbox.write(&format!("runs/{index}.json"), result.to_string());
        }
        sandbox.icbench("export runs --format github-action").expect(0).json().as_array().unwrap().len()
    };
    let stored_before = json!({});
    let alone = points(std::slice::from_ref(&stored_before));
    assert_eq!(points(&[stored_before, json!({"cpus": "0-1", "core_types": null}), json!({"cpus": "6-7"})]), alone);
    let types = ["Cortex-A55", "Cortex-A76", "Cortex-A76"].map(|name| json!({"core_types": name}));
    assert_eq!(points(&types), 2 * alone);
}
