//! The image cache and prefetching change when images are decoded, and never the answers.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::Value;

use crate::support::{Sandbox, TINY, has_warning};

/// Each entry of the cache, and when it was written.
fn entries(sandbox: &Sandbox) -> BTreeMap<PathBuf, SystemTime> {
    let list = |path: PathBuf| fs::read_dir(path).unwrap().flatten();
    let files = list(sandbox.path("cache")).flat_map(|folder| list(folder.path()));
    files.map(|file| (file.path(), file.metadata().unwrap().modified().unwrap())).collect()
}

/// A run from the cache, which must give the answers of one without.
#[track_caller]
fn cached(sandbox: &Sandbox, arguments: &str) -> Value {
    let arguments = format!("{TINY} --dataset photographs {arguments}");
    let (plain, cached) = (sandbox.result(&arguments), sandbox.result(&format!("{arguments} --image-cache cache")));
    assert_eq!(plain["predictions"], cached["predictions"], "{arguments}");
    assert_eq!([&plain["dataset"]["cached"], &cached["dataset"]["cached"]], [false, true], "{arguments}");
    cached
}

#[test]
fn entries_are_shared_unless_the_pixels_differ() {
    let sandbox = Sandbox::new();
    sandbox.photographs("photographs", 2);
    cached(&sandbox, "");
    let first = entries(&sandbox);
    cached(&sandbox, "--layout nchw --channel-order bgr --normalize unit --batch-size 3");
    assert_eq!((entries(&sandbox), first.len()), (first.clone(), 2));
    for (index, arguments) in ["--resolution 40", "--preprocess mlperf", "--exif apply"].into_iter().enumerate() {
        cached(&sandbox, arguments);
        assert_eq!(entries(&sandbox).len(), 4 + 2 * index);
    }
}

#[test]
fn a_changed_image_or_a_damaged_entry_is_decoded_again() {
    let sandbox = Sandbox::new();
    sandbox.photographs("photographs", 3);
    let before = cached(&sandbox, "");
    let damages: [fn(&mut Vec<u8>); 3] = [|bytes| bytes.truncate(9), |bytes| bytes[1500] ^= 128, |bytes| bytes.push(0)];
    for (path, damage) in entries(&sandbox).into_keys().zip(damages) {
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(path, bytes).unwrap();
    }
    cached(&sandbox, "");
    sandbox.write("photographs/0.jpg", icbench_samples::PHOTOGRAPHS[4].bytes);
    assert_ne!(cached(&sandbox, "")["predictions"][0], before["predictions"][0]);
}

#[test]
fn bad_images_are_still_skipped_or_refused() {
    let sandbox = Sandbox::new();
    sandbox.photographs("photographs", 12);
    sandbox.write("photographs/1.jpg", "");
    for arguments in ["--batch-count 3", "--prefetch"] {
        let result = cached(&sandbox, &format!("--on-bad-image skip --batch-size 3 {arguments}"));
        assert_eq!(result["dataset"]["skipped"][0]["image"], "1.jpg");
    }
    let run = format!("run {TINY} --tuning none --dataset photographs --image-cache cache --prefetch");
    sandbox.icbench(&run).refused(1, &["1.jpg"]);
}

#[test]
fn a_cache_that_cannot_be_written_costs_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "mine");
    let result = sandbox.result(&format!("{TINY} --image-cache file"));
    assert!(has_warning(&result, "image_cache_unusable") && result["dataset"]["cached"] == false);
}

#[test]
fn prefetching_gives_the_same_answers_under_another_key() {
    let sandbox = Sandbox::new();
    let plain = sandbox.result(&format!("{TINY} --batch-size 4"));
    let ahead = sandbox.result(&format!("{TINY} --batch-size 4 --prefetch --trace trace.json"));
    assert_eq!(plain["predictions"], ahead["predictions"]);
    assert_eq!(ahead["key"].as_str().unwrap().replace(" prefetch ", " "), plain["key"]);
    assert_ne!(ahead["key"], plain["key"]);

    let trace = sandbox.json("trace.json");
    let track =
        |name| &trace["traceEvents"].as_array().unwrap().iter().find(|event| event["name"] == name).unwrap()["tid"];
    assert_ne!(track("load"), track("predict"));
}
