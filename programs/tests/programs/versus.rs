//! `icbench versus`, with real processes. No test here judges a time.

use std::fs;

use serde_json::Value;

use crate::crafted::write_model;
use crate::support::{Sandbox, TINY, has_warning};

/// No time is a regression under this.
const LENIENT: &str = "--threshold 1000000 --budget 1 --threads 1";

fn names(ranking: &Value) -> Vec<&str> {
    let mut names: Vec<_> =
        ranking["ranking"].as_array().unwrap().iter().map(|place| place["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

#[test]
fn rivals_are_ranked_and_their_results_kept_for_the_other_commands() {
    let sandbox = Sandbox::new();
    let command = format!("versus {TINY} {LENIENT} --layout nchw --layout nhwc --tag a=b --format json --output kept");
    let ranking = sandbox.icbench(&command).expect(0).json();
    assert_eq!(names(&ranking), ["nchw", "nhwc"]);
    let point = &ranking["points"][0];
    assert_eq!([&point["key"], &point["predictions"]["changed"]], [&Value::from("nhwc"), &0.into()]);

    for (folder, layout) in [("kept/1-nchw", "nchw"), ("kept/2-nhwc", "nhwc")] {
        let files: Vec<_> = fs::read_dir(sandbox.path(folder)).unwrap().map(|file| file.unwrap().path()).collect();
        assert_eq!(ranking["rounds"], files.len());
        let result = sandbox.json(files[0].to_str().unwrap());
        assert_eq!([&result["config"]["layout"], &result["tags"]["a"], &result["status"]], [layout, "b", "complete"]);
        assert_eq!(result["dataset"]["size"], result["predictions"].as_array().unwrap().len());
    }
    sandbox.icbench("compare kept/1-nchw kept/2-nhwc --threshold 1000000").expect(0);
}

#[test]
fn a_rival_that_cannot_run_fails_the_gate_and_a_base_that_cannot_is_an_error() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [2, 4], [1.0; 3], None);
    sandbox.write("damaged.onnx", "no model");
    let finished = sandbox.icbench(&format!("versus {LENIENT} --model model.onnx --model damaged.onnx")).expect(3);
    assert!(
        finished.stdout.contains("- damaged.onnx: ") && finished.stdout.contains("1 failed"),
        "{}",
        finished.stdout
    );
    sandbox.icbench(&format!("versus {LENIENT} --model model.onnx --model damaged.onnx --allow-missing")).expect(0);
    sandbox.icbench("versus --model damaged.onnx --model model.onnx").refused(1, &["the base, damaged.onnx"]);
}

#[test]
fn slips_are_no_verdicts() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [2, 4], [1.0; 3], None);
    sandbox.icbench("versus --model model.onnx").refused(2, &["two rivals"]);
    sandbox.icbench("versus --model model.onnx --model absent.onnx").refused(1, &["absent.onnx"]);
    sandbox.icbench("versus --model model.onnx --scores 0 --scores other").refused(2, &["scores=other", "`other`"]);
    sandbox.icbench("versus --threads 1 --threads 2 --output ranking.md").refused(2, &["--output is a folder"]);
    sandbox.icbench("versus --threads 1 --threads 2 --budget 0").refused(2, &["--budget"]);
}

#[test]
fn a_strict_gate_fails_when_the_budget_allows_no_verdict() {
    let command = format!("versus {TINY} --threads 1 --threads 1 --threshold 1000000 --budget 0.001");
    assert!(Sandbox::new().icbench(&command).expect(0).stdout.contains("1 inconclusive"));
    Sandbox::new().icbench(&format!("{command} --fail-on-inconclusive")).refused(3, &["1 inconclusive"]);
}

#[test]
#[ignore = "needs the test data"]
fn a_checkpoint_and_its_export_give_the_same_answers_needs_data() {
    let sandbox = Sandbox::new();
    let weights = "data:checkpoints/timm_mobilenetv3_small_050";
    sandbox.icbench(&format!("export-model --weights {weights} --resolution 64 --output net.onnx")).expect(0);
    let command = format!("versus --weights {weights} --model net.onnx --resolution 64 {LENIENT} --format json");
    let point = sandbox.icbench(&command).expect(0).json()["points"][0].clone();
    assert_eq!([&point["key"], &point["predictions"]["changed"]], [&Value::from("net.onnx"), &0.into()]);

    let path = crate::support::data("checkpoints/timm_mobilenetv3_small_050");
    sandbox.write("both.toml", format!("model = ['{}', 'net.onnx']\nresolution = 64", path.display()));
    assert!(sandbox.icbench("sweep both.toml --output both").expect(0).stdout.starts_with("2 of 2 runs complete"));
}

#[test]
fn a_checkpoint_in_a_folder_that_is_named_as_a_network_is_never_passed_over_in_silence() {
    let sandbox = Sandbox::new();
    ["efficientnet_lite0", "resnet18"].iter().for_each(|folder| sandbox.write(&format!("{folder}/config.json"), "{"));
    sandbox.icbench("run --model efficientnet_lite0").refused(1, &["efficientnet_lite0", "model.safetensors"]);
    assert!(has_warning(&sandbox.result(&format!("--model resnet18 {TINY}")), "checkpoint_unused"));
}
