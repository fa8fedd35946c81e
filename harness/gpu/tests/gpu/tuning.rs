//! What tuning and compiling keep for the next run.

use std::fs;

use icbench_engine::{Tuner, TuningLevel};
use icbench_gpu::{GpuBackend, GpuOptions, adapters};

use crate::{chain, has_notice, open, options, prepare};

#[test]
#[ignore = "needs a GPU adapter"]
fn a_second_run_tunes_nothing_and_has_the_same_kernels_needs_gpu() {
    let (folder, case) = (tempfile::tempdir().unwrap(), chain("separable"));
    let run = || {
        let mut tuner = Tuner::open(TuningLevel::Rapid, folder.path().join("tuning.json"));
        let model = prepare(&open(), &case.graph, &mut tuner).unwrap();
        assert!(!has_notice(model.as_ref(), "kernels_rejected"));
        tuner.save();
        let kernels: Vec<_> = model.stream().unwrap().profile().unwrap().into_iter().map(|line| line.kernel).collect();
        (tuner.stats().tuned, kernels)
    };
    let (tuned, kernels) = run();
    assert!(tuned > 0);
    assert_eq!(run(), (0, kernels));
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_pipeline_cache_that_is_damaged_or_unwritable_stops_nothing_needs_gpu() {
    let (folder, case) = (tempfile::tempdir().unwrap(), chain("separable"));
    let is_saved = |name: &str| {
        let backend = GpuBackend::open(&GpuOptions { pipeline_cache: Some(folder.path().join(name)), ..options() });
        let model = prepare(&backend.unwrap(), &case.graph, &mut Tuner::forced(0)).unwrap();
        model.clone().stream().unwrap().run().unwrap();
        !has_notice(model.as_ref(), "pipeline_cache_unsaved")
    };
    assert!(is_saved("cache"));
    if !adapters()[0].features.contains(&"pipeline-cache") {
        return;
    }
    let files: Vec<_> = fs::read_dir(folder.path().join("cache")).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    files.iter().for_each(|file| fs::write(file, "damaged, and long enough").unwrap());
    assert!(is_saved("cache"));
    assert!(files.iter().all(|file| !fs::read(file).unwrap().starts_with(b"damaged")));
    fs::write(folder.path().join("file"), "").unwrap();
    assert!(!is_saved("file"));
}
