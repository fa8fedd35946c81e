//! Sweeps that are killed, interrupted, run twice at once, or lose their GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::{CLASSIC, results, statuses};
use crate::support::{Finished, Sandbox};

/// A sweep in a process group of its own.
fn start(sandbox: &Sandbox, arguments: &str) -> Child {
    sandbox.command(arguments).process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Signals a process, or with `-` before its number, its group.
fn signal(sandbox: &Sandbox, name: &str, target: impl std::fmt::Display) {
    Finished::of(sandbox.program("sh", "-c").arg(format!("kill -s {name} -- {target}"))).expect(0);
}

#[track_caller]
fn wait_for<T>(mut find: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A field of a process's file under `/proc`, by its position.
fn process_field(process: &str, file: &str, position: usize) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/{process}/{file}")).ok()?.split_whitespace().nth(position)?.to_owned())
}

/// Starts a sweep of one long run, and gives that run's process once it is measuring.
fn start_endless(sandbox: &Sandbox) -> (Child, String) {
    sandbox.photographs("photographs", 1);
    sandbox.write("s.toml", "multiplier = 0.25\nresolution = 32\nthreads = 1\ntuning = 'none'\nduration = 600");
    let sweep = start(sandbox, "sweep s.toml --output out --dataset photographs --image-cache none");
    let is_child = |process: &String| process_field(process, "stat", 3) == Some(sweep.id().to_string());
    let processes = || fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| entry.file_name().into_string());
    let run = wait_for(|| processes().find(is_child));
    // Only the loop reads the image over and over.
    let enough = 30 * icbench_samples::PHOTOGRAPHS[0].bytes.len();
    wait_for(|| process_field(&run, "io", 1)?.parse().ok().filter(|&read: &usize| read > enough));
    (sweep, run)
}

#[test]
fn the_classic_grid_ends_with_each_point_once_however_often_it_is_killed() {
    let sandbox = Sandbox::new();
    sandbox.write("classic.toml", CLASSIC);
    sandbox.photographs("photographs", 1);
    let arguments = "sweep classic.toml --output out --dataset photographs --duration 0 --tuning none --threads 1";
    let (mut random, mut kept) = (fastrand::Rng::with_seed(8), BTreeMap::new());
    for round in 0..16 {
        let mut sweep = start(&sandbox, arguments);
        thread::sleep(Duration::from_millis(random.u64(..=round * 30)));
        signal(&sandbox, "KILL", format!("{}{}", if round % 2 == 0 { "-" } else { "" }, sweep.id()));
        sweep.wait().unwrap();
        let now = results(&sandbox, "out");
        assert!(kept.iter().all(|(stem, result)| now[stem] == *result), "a finished run was made again");
        kept = now;
    }
    sandbox.icbench(arguments).expect(0);

    let all = results(&sandbox, "out");
    assert!(kept.iter().all(|(stem, result)| all[stem] == *result));
    assert_eq!(statuses(&all), ["complete"; 32]);
    assert_eq!(all.values().map(|result| result["key"].as_str()).collect::<BTreeSet<_>>().len(), 32);
    assert!(all.values().all(|result| result["verification"]["status"] == "passed"));
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 33);
}

#[test]
fn a_second_sweep_is_refused_and_a_killed_one_takes_its_run_along() {
    let sandbox = Sandbox::new();
    let (mut sweep, run) = start_endless(&sandbox);
    let second = sandbox.icbench("sweep s.toml --output out");
    sweep.kill().unwrap();
    sweep.wait().unwrap();
    second.refused(1, &["another icbench is running"]);
    wait_for(|| process_field(&run, "stat", 2).is_none_or(|state| state == "Z").then_some(()));
    assert!(results(&sandbox, "out").is_empty());
}

#[test]
fn an_interrupted_sweep_keeps_what_its_run_measured_and_will_run_it_again() {
    for (name, group) in [("INT", "-"), ("TERM", "")] {
        let sandbox = Sandbox::new();
        let (sweep, _) = start_endless(&sandbox);
        signal(&sandbox, name, format!("{group}{}", sweep.id()));
        Finished::from(sweep.wait_with_output().unwrap()).refused(1, &["interrupted with 1 run left"]);
        assert_eq!(statuses(&results(&sandbox, "out")), ["incomplete"]);
        assert!(sandbox.icbench("sweep s.toml --output out --dry-run").expect(0).stdout.starts_with("to do"));
    }
}

#[test]
fn a_run_that_crashes_is_recorded_with_its_signal() {
    let sandbox = Sandbox::new();
    let (sweep, run) = start_endless(&sandbox);
    signal(&sandbox, "KILL", run);
    Finished::from(sweep.wait_with_output().unwrap()).refused(1, &["without a result", "SIGKILL"]);
    assert_eq!(statuses(&results(&sandbox, "out")), ["failed"]);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_lost_gpu_fails_one_point_only_needs_gpu() {
    let sandbox = Sandbox::new();
    crate::crafted::write_model(&sandbox, [2, 4], [1.0; 3], None);
    let settings = "model = 'model.onnx'\nbackend = 'gpu'\ndevice = '0'\ntuning = 'none'\nbatch_count = 1000";
    sandbox.write("s.toml", format!("{settings}\nbatch_size = [1, 2, 3]\ndataset = 'synthetic'"));
    sandbox.write("lose_device.c", include_str!("lose_device.c"));
    let loader = Finished::of(&mut sandbox.program("cc", "-print-file-name=libvulkan.so.1")).expect(0).stdout;
    let mut compile = sandbox.program("cc", "-shared -fPIC lose_device.c -o libvulkan.so.1 -ldl");
    Finished::of(compile.arg(format!("-DLOADER=\"{}\"", loader.trim()))).expect(0);

    let mut sweep = sandbox.command("sweep s.toml --output out");
    sweep.env("LD_LIBRARY_PATH", sandbox.path("")).env("LOSE_DEVICE_OF", "--batch-size=2");
    Finished::of(&mut sweep).refused(1, &["batch_size=2.1", "lost"]);
    let before = results(&sandbox, "out");
    assert_eq!(statuses(&before), ["complete", "failed", "complete"]);
    assert_eq!(before["batch_size=2.1"].get("timing"), None);

    sandbox.icbench("sweep s.toml --output out").expect(0);
    let after = results(&sandbox, "out");
    assert_eq!(Vec::from_iter(after.keys().filter(|&stem| after[stem] != before[stem])), ["batch_size=2.1"]);
    assert!(after.values().all(|result| result["device"]["backend"] == "gpu"));
}

#[test]
fn a_sweep_and_its_tuning_file_need_no_locks() {
    let sandbox = super::quick("tuning_file = 'tuning.json'");
    sandbox.write("no_flock.c", include_str!("../../../../harness/import/tests/import/hub/no_flock.c"));
    Finished::of(&mut sandbox.program("cc", "-shared -fPIC no_flock.c -o no_flock.so")).expect(0);
    let mut sweep = sandbox.command("sweep s.toml --output out --tuning rapid");
    Finished::of(sweep.env("LD_PRELOAD", sandbox.path("no_flock.so"))).expect(0);
    assert_eq!(sandbox.json("tuning.json")["scopes"].as_array().unwrap().len(), 1);
}

#[test]
fn images_that_change_during_a_sweep_keep_it_from_ending_as_complete() {
    let sandbox = Sandbox::new();
    sandbox.photographs("photographs", 1);
    // The run waits to write its trace, and so to end, until the pipe is read.
    Finished::of(&mut sandbox.program("mkfifo", "pipe")).expect(0);
    sandbox.write("s.toml", format!("{}dataset = 'photographs'\ntrace = 'pipe'", super::QUICK));
    let sweep = start(&sandbox, "sweep s.toml --output out");
    wait_for(|| sandbox.path("out/.shard-1-of-1/images").exists().then_some(()));
    sandbox.write("photographs/new.jpg", icbench_samples::PHOTOGRAPHS[1].bytes);
    fs::read(sandbox.path("pipe")).unwrap();
    Finished::from(sweep.wait_with_output().unwrap()).refused(2, &["run.1: the images", "have changed"]);
}
