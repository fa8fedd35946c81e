//! A program of its own, because a pinned run moves every thread of its process.

#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs;
use std::sync::{Arc, Mutex};

use icbench_bench::settings::CpuList;
use icbench_bench::{Event, Monitor, Settings, Stage, run, run_with};

/// The CPUs of each thread of this process.
fn affinities() -> BTreeSet<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses = tasks.filter_map(|task| fs::read_to_string(task.path().join("status")).ok());
    let list = |status: String| Some(status.split_once("Cpus_allowed_list:")?.1.split_whitespace().next()?.to_owned());
    statuses.filter_map(list).collect()
}

#[test]
fn every_thread_is_pinned_during_a_run_and_free_after_it() {
    let before = affinities();
    let last = before.first().unwrap().parse::<CpuList>().unwrap().iter().last().unwrap();
    let mut settings = Settings::default();
    for (name, value) in [("multiplier", "0.25"), ("resolution", "32"), ("tuning", "none"), ("duration", "0")] {
        settings.set(name, value).unwrap();
    }
    settings.threads = Some(2);
    settings.cpus = Some([last].into_iter().collect());

    let during = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = Arc::clone(&during);
    let monitor = Monitor::new(Arc::default(), move |event| {
        if let Event::Stage(Stage::Measure) = event {
            *seen.lock().unwrap() = affinities();
        }
    });
    let result = run_with(&settings, &monitor).unwrap();
    assert_eq!(*during.lock().unwrap(), [last.to_string()].into());
    assert_eq!(result.host.cpus, Some(last.to_string()));
    assert_eq!(affinities(), before, "threads that outlast the run are freed too");

    settings.set("model", "absent.onnx").unwrap().multiplier = None;
    assert!(run(&settings).unwrap_err().to_string().contains("absent.onnx"));
    assert_eq!(affinities(), before, "after a failure");
}
