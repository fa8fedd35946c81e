//! The guide's commands, taken from its page and run in a shell. No test here judges a time.

use std::path::Path;
use std::{env, fs};

use crate::support::{Finished, Sandbox, TINY, data};

const GUIDE: &str = include_str!("../../../../docs/guide.md");
const IMAGES: usize = 24;
/// Settings that shorten the runs, and leave the commands as they are.
const QUICK: [(&str, &str); 3] = [("ICBENCH_TUNING", "none"), ("ICBENCH_DURATION", "0"), ("ICBENCH_THREADS", "1")];

/// Each section's heading and text.
fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    GUIDE.split("\n## ").skip(1).map(|section| section.split_once('\n').unwrap())
}

/// Runs `script` with `icbench` on the `PATH`, up to its first failure.
fn shell(sandbox: &Sandbox, script: &str) -> Finished {
    let programs = Path::new(env!("CARGO_BIN_EXE_icbench")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    let mut command = sandbox.program("sh", "-eu -c");
    command.arg(script).env("PATH", path).envs(QUICK);
    command.env("HF_HUB_CACHE", sandbox.path("hub")).env("GITHUB_STEP_SUMMARY", "summary.md");
    Finished::of(&mut command)
}

/// Runs the commands under `heading`.
fn follow(sandbox: &Sandbox, heading: &str) -> Finished {
    let (_, text) = sections().find(|(title, _)| *title == heading).unwrap();
    let script: String = text.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect();
    shell(sandbox, &script)
}

/// What the guide takes for granted: labelled images in `val`, and a trained `model.onnx`.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let all_labels = fs::read_to_string(data("imagenet-200/val.txt")).unwrap();
    let labels: Vec<_> = all_labels.lines().take(IMAGES).collect();
    for (image, _) in labels.iter().map(|line| line.split_once(' ').unwrap()) {
        sandbox.write(&format!("val/{image}"), fs::read(data("imagenet-200").join(image)).unwrap());
    }
    sandbox.write("val/val.txt", labels.join("\n"));
    sandbox.icbench("export-model --weights data:checkpoints/ck_mobilenet_v1_0.25_224 --output model.onnx").expect(0);
    sandbox
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
}

#[test]
fn every_section_has_a_test_below() {
    let headings: Vec<_> = sections().map(|(heading, _)| heading).collect();
    assert_eq!(headings, ["Choose a model", "Check your own model", "Gate a pull request", "Size a server"]);
}

#[test]
#[ignore = "needs the test data and the Hugging Face hub"]
fn choosing_a_model_charts_every_candidate_needs_data_needs_hub() {
    let sandbox = project();
    follow(&sandbox, "Choose a model").expect(0);
    let page = fs::read_to_string(sandbox.path("report.html")).unwrap();
    assert_mentions(&page, &["mobilenetv3_small_100", "mobilenetv4_conv_small", "efficientnet_b0"]);
}

#[test]
#[ignore = "needs the test data"]
fn checking_a_model_shows_its_input_accuracy_and_layers_needs_data() {
    let summary = follow(&project(), "Check your own model").expect(0).stdout;
    assert_mentions(&summary, &["--normalize symmetric", "top-1", "worst", "KERNEL"]);
}

#[test]
#[ignore = "needs the test data"]
fn the_gate_stops_a_model_that_has_lost_its_accuracy_needs_data() {
    let sandbox = project();
    let history = "git init --quiet && git add model.onnx
        git -c user.name=test -c user.email=test@example.com commit --quiet --message model
        git update-ref refs/remotes/origin/main HEAD";
    shell(&sandbox, history).expect(0);
    sandbox.icbench(&format!("export-model {TINY} --output model.onnx")).expect(0);

    follow(&sandbox, "Gate a pull request").expect(3);
    assert_mentions(
        &fs::read_to_string(sandbox.path("summary.md")).unwrap(),
        &["model.onnx", "regression", "top-1 fell"],
    );
}

#[test]
fn sizing_a_server_charts_a_rate_and_a_search() {
    let sandbox = Sandbox::new();
    sandbox.icbench(&format!("export-model {TINY} --output model.onnx")).expect(0);
    assert_mentions(&follow(&sandbox, "Size a server").expect(0).stdout, &["latency", "valid"]);
    let page = fs::read_to_string(sandbox.path("server.html")).unwrap();
    assert_mentions(&page, &["rate=100", "latency-bound=50"]);
}
