//! Stored files outlast a kill, a full disk, a read-only folder and another run.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::thread;

use serde_json::Value;

use crate::support::{Finished, Sandbox, TINY, has_warning};

/// The system kills a program in the write that takes a file beyond 512 bytes.
const KILL: &str = "ulimit -c 0; ulimit -f 1";
/// That write fails instead, as it does on a full disk.
const FULL_DISK: &str = "trap '' XFSZ; ulimit -f 1";

const QUICK: &str = "run --multiplier 0.25 --duration 0 --threads 1";

fn tuned(sandbox: &Sandbox, resolution: usize) -> Value {
    sandbox.result(&format!("--multiplier 0.25 --resolution {resolution} --tuning rapid --tuning-file out/tuning.json"))
}

fn names_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_kill_or_a_full_disk_in_a_write_leaves_the_earlier_file() {
    let untuned = format!("{QUICK} --resolution 32 --tuning none");
    for (file, arguments, status_when_full) in [
        ("out/result.json", format!("{untuned} --output out/result.json"), 1),
        ("out/trace.json", format!("{untuned} --trace out/trace.json --output -"), 0),
        ("out/model.onnx", format!("export-model {TINY} --output out/model.onnx"), 1),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, "earlier");
        sandbox.icbench_after(FULL_DISK, &arguments).refused(status_when_full, &["cannot write", file]);
        assert_eq!(names_in(&sandbox, "out").len(), 1);
        assert_eq!(sandbox.icbench_after(KILL, &arguments).status, None);
        assert_eq!(fs::read_to_string(sandbox.path(file)).unwrap(), "earlier");
        assert_eq!(names_in(&sandbox, "out").iter().filter(|name| !name.starts_with('.')).count(), 1);
    }
}

#[test]
fn a_kill_or_a_full_disk_leaves_the_tuning_file_whole_and_unlocked() {
    let sandbox = Sandbox::new();
    tuned(&sandbox, 32);
    let other = format!("{QUICK} --resolution 40 --tuning-file out/tuning.json --output -");
    assert!(has_warning(&sandbox.icbench_after(FULL_DISK, &other).expect(0).json(), "tuning_file_unsaved"));
    assert_eq!(sandbox.icbench_after(KILL, &other).status, None);
    let caches = [32, 40, 40].map(|resolution| tuned(&sandbox, resolution)["tuning"]["cache"] == "hit");
    assert_eq!(caches, [true, false, true]);
}

#[test]
fn a_result_that_cannot_be_saved_is_still_summarised_and_the_reverse() {
    let sandbox = Sandbox::new();
    let arguments = format!("{QUICK} --resolution 32 --tuning none --output result.json");
    assert!(sandbox.icbench_after(FULL_DISK, &arguments).expect(1).stdout.contains("predict"));
    sandbox.icbench_after("exec >/dev/full", &arguments).refused(1, &["standard output", "No space"]);
    assert_eq!(sandbox.json("result.json")["status"], "complete");
}

#[test]
fn a_read_only_folder_stops_a_result_at_once_and_costs_the_cache_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("kept/result.json", "earlier");
    fs::set_permissions(sandbox.path("kept"), PermissionsExt::from_mode(0o555)).unwrap();
    // Root obeys permissions only without this capability.
    let is_root = fs::metadata(sandbox.path("kept")).unwrap().uid() == 0;
    let run = |arguments: &str| {
        let mut command = sandbox.program("setpriv", if is_root { "--bounding-set -dac_override" } else { "" });
        command.arg(env!("CARGO_BIN_EXE_icbench")).args(arguments.split(' '));
        Finished::of(command.env("XDG_CACHE_HOME", sandbox.path("kept")))
    };
    for output in ["kept", "kept/result.json", "kept/new/result.json"] {
        run(&format!("run --model absent.onnx --output {output}")).refused(1, &[output, "Permission denied"]);
    }
    assert!(has_warning(&run(&format!("{QUICK} --resolution 32 --output -")).expect(0).json(), "tuning_file_unsaved"));
    assert_eq!(names_in(&sandbox, "kept"), ["result.json"]);
    fs::set_permissions(sandbox.path("kept"), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn runs_at_the_same_time_keep_each_others_tuning_and_results() {
    let (sandbox, resolutions) = (&Sandbox::new(), [32, 32, 40]);
    thread::scope(|scope| {
        for resolution in resolutions {
            let arguments = format!("{QUICK} --resolution {resolution} --tuning-file out/tuning.json");
            scope.spawn(move || sandbox.icbench(&arguments).expect(0));
        }
    });
    assert_eq!(names_in(sandbox, "results/runs").len(), resolutions.len());
    assert!([32, 40].iter().all(|&resolution| tuned(sandbox, resolution)["tuning"]["cache"] == "hit"));
}
