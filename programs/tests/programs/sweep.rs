//! `icbench sweep`.

#[cfg(target_os = "linux")]
mod faults;
mod resume;
#[cfg(target_os = "linux")]
mod slurm;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, python};

/// Settings that make a point as quick as can be.
const QUICK: &str = "multiplier = 0.25\nresolution = 32\nthreads = 1\ntuning = 'none'\nbatch_count = 1\n";
const CLASSIC: &str = include_str!("../../../results/sweeps/classic.toml");

/// A sandbox with the sweep file `s.toml`: the quick settings, and these.
fn quick(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", format!("{QUICK}{settings}"));
    sandbox
}

/// The results in `folder` by their stems. Every file that is not hidden must be whole.
fn results(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, Value> {
    let files = fs::read_dir(sandbox.path(folder)).into_iter().flatten().flatten();
    let names = files.filter(|file| file.path().is_file()).map(|file| file.file_name().into_string().unwrap());
    let read =
        |name: String| (name.strip_suffix(".json").unwrap().to_owned(), sandbox.json(&format!("{folder}/{name}")));
    names.map(read).filter(|(stem, _)| stem != "sweep").collect()
}

fn statuses(results: &BTreeMap<String, Value>) -> Vec<&str> {
    results.values().map(|result| result["status"].as_str().unwrap()).collect()
}

/// What a run computed, without its times.
fn answers(results: &BTreeMap<String, Value>) -> Vec<(&String, [&Value; 3])> {
    results.iter().map(|(stem, result)| (stem, ["status", "key", "predictions"].map(|field| &result[field]))).collect()
}

#[test]
fn each_repetition_of_each_point_gets_a_file_and_running_again_adds_only_what_is_new() {
    let sandbox = quick("layout = ['nhwc', 'nchw']\ntag = 'of={layout}'");
    let first = sandbox.icbench("sweep s.toml --output out").expect(0);
    assert!(first.stderr.contains("[1/2] layout=") && first.stderr.contains(" left)"), "{}", first.stderr);
    let before = results(&sandbox, "out");
    let result = &before["layout=nchw.1"];
    assert_eq!([&result["config"]["layout"], &result["tags"]["of"]], ["nchw"; 2]);
    assert_eq!(result["dataset"]["cached"], true);

    let second = sandbox.icbench("sweep s.toml --output out --repetitions 2").expect(0);
    assert_eq!(second.stdout, "4 of 4 runs complete in out\n");
    let after = results(&sandbox, "out");
    assert_eq!(Vec::from_iter(after.keys()), ["layout=nchw.1", "layout=nchw.2", "layout=nhwc.1", "layout=nhwc.2"]);
    assert!(before.iter().all(|(stem, result)| after[stem] == *result));
    assert_eq!(sandbox.json("out/sweep.json")["points"], json!(["layout=nhwc", "layout=nchw"]));
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 5, "the workspace is gone");
}

#[test]
fn a_failed_point_is_recorded_and_only_failed_or_damaged_ones_are_run_again() {
    let sandbox = quick("dataset = ['a', 'b', 'c']\nimage_cache = 'none'");
    ["a", "c"].iter().for_each(|folder| sandbox.photographs(folder, 1));
    sandbox.icbench("sweep s.toml --output out").refused(1, &["1 run did not complete", "dataset=b.1: --dataset"]);
    let before = results(&sandbox, "out");
    assert_eq!(statuses(&before), ["complete", "failed", "complete"]);
    assert!(before["dataset=b.1"]["error"].as_str().unwrap().contains("cannot read b"));
    assert_eq!(before["dataset=a.1"]["dataset"]["cached"], false);

    sandbox.photographs("b", 1);
    sandbox.write("out/dataset=c.1.json", &before["dataset=c.1"].to_string()[..500]);
    let listed = sandbox.icbench("sweep s.toml --output out --dry-run").expect(0).stdout;
    assert!(
        ["done   dataset=a.1", "retry  dataset=b.1", "to do  dataset=c.1"].iter().all(|line| listed.contains(line))
    );
    sandbox.icbench("sweep s.toml --output out").expect(0);
    let after = results(&sandbox, "out");
    assert_eq!((statuses(&after), &after["dataset=a.1"]), (vec!["complete"; 3], &before["dataset=a.1"]));
}

#[test]
fn a_run_that_outlasts_the_timeout_fails_without_a_time() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "multiplier = 0.25\nthreads = 1\nduration = 600\ntimeout = 0.3");
    sandbox.icbench("sweep s.toml --output out").refused(1, &["timed out after 0.3 s"]);
    let result = sandbox.json("out/run.1.json");
    assert_eq!((&result["status"], result.get("timing")), (&json!("failed"), None));
}

#[test]
fn results_of_other_settings_are_never_taken_for_done() {
    let sandbox = quick("layout = ['nhwc', 'nchw']");
    sandbox.icbench("sweep s.toml --output out --layout nhwc").expect(0);
    sandbox.icbench("sweep s.toml --output out --layout nchw --batch-size 2").expect(0);
    let before = results(&sandbox, "out");
    let again = sandbox.icbench("sweep s.toml --output out --batch-size 2");
    again.refused(2, &["other settings", "layout=nhwc", "--batch-size=2"]);
    assert_eq!(results(&sandbox, "out"), before);

    sandbox.write("other/sweep.json", "{\"mine\": 1}");
    sandbox.icbench("sweep s.toml --output other").refused(1, &["sweep.json", "no plan"]);
    assert_eq!(sandbox.json("other/sweep.json"), json!({"mine": 1}));
}

#[test]
fn a_flag_wins_over_the_file_and_the_file_over_a_variable() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "threads = 2\nstreams = 2\ntag = 'a=file'");
    let mut command = sandbox.command("sweep s.toml --dry-run --output out --streams 3 --tag b={flag}");
    command.envs([("ICBENCH_THREADS", "5"), ("ICBENCH_BATCH_SIZE", "4")]);
    let listed = Finished::of(&mut command).expect(0).stdout;
    assert_eq!(listed, "to do  run.1  --threads=2 --streams=3 --batch-size=4 --tag=a=file --tag=b={flag}\n");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn shards_merge_by_copying_into_the_whole_sweep() {
    let sandbox = quick("batch_size = [1, 2, 3]");
    for shard in 1..=2 {
        sandbox.icbench(&format!("sweep s.toml --output part{shard} --shard {shard}/2")).expect(0);
        assert_eq!(results(&sandbox, &format!("part{shard}")).len(), 3 - shard);
        for file in fs::read_dir(sandbox.path(&format!("part{shard}"))).unwrap().flatten() {
            sandbox.write(&format!("all/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
        let left = sandbox.icbench("sweep s.toml --output all --dry-run").expect(0).stderr;
        assert_eq!(left, format!("3 runs of 3 points, {} to do\n", 2 - shard));
    }
    for shard in ["0/2", "3/2", "1", "a/b"] {
        sandbox.icbench(&format!("sweep s.toml --dry-run --shard {shard}")).refused(2, &["I from 1 to N"]);
    }
}

#[test]
fn a_sweep_file_means_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let list = |bytes: &[u8]| {
        sandbox.write("Größe 1.TOML", bytes);
        Finished::of(sandbox.command("sweep --dry-run").arg("Größe 1.TOML"))
    };
    let text = format!("{CLASSIC}\ndataset = 'Bilder/größer'\n");
    let clean = list(text.as_bytes()).expect(0).stdout;
    assert_eq!(clean.lines().count(), 32);
    let marked = format!("\u{feff}{}", text.replace('\n', " \r\n\r\n").replace(" = ", "\t=\t"));
    let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.as_bytes(), &wide, text.replace('\n', "\r").as_bytes()] {
        assert_eq!(list(bytes).expect(0).stdout, clean);
    }
    list(b"dataset = 'gr\xf6\xdfer'").refused(1, &["1.TOML", "save it as UTF-8"]);
}

#[test]
fn every_example_sweep_expands() {
    let examples = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../results/sweeps")).unwrap().flatten();
    let sandbox = Sandbox::new();
    let listed = examples.map(|file| Finished::of(sandbox.command("sweep --dry-run").arg(file.path())).expect(0));
    assert!(listed.filter(|listed| listed.stdout.lines().count() > 1).count() >= 3);
}

#[test]
#[ignore = "needs Python"]
fn complete_and_failed_runs_follow_the_schema_needs_python() {
    let sandbox = quick("dataset = ['embedded', 'absent']");
    sandbox.icbench("sweep s.toml --output out").expect(1);
    let schema = Path::new(env!("CARGO_MANIFEST_DIR")).join("../results/result.schema.json");
    let files = [schema, sandbox.path("out/dataset=embedded.1.json"), sandbox.path("out/dataset=absent.1.json")];
    assert_eq!(python("validate_results.py", files).trim(), "2 valid");
}
