//! `icbench run`, given bad input or disturbed.

use std::fs;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::support::{Finished, Sandbox, TINY, has_warning};

#[test]
fn bad_usage_exits_2_and_names_the_setting() {
    let sandbox = Sandbox::new();
    for (arguments, words) in [
        ("--batch-size -1", &["--batch-size", "-1"][..]),
        ("--model alexnet", &["alexnet", "resnet18"]),
        ("--resolution 5000", &["--resolution", "4096"]),
        ("--resolution 16", &["resolution", "32"]),
        ("--model a.onnx --weights b", &["--weights"]),
        ("--multiplier 0.25 --skip-images 99", &["--skip-images 99"]),
        ("--trace a.json --output a.json", &["--trace", "--output"]),
        ("--tuning-file a.json --output a.json", &["--tuning-file", "--output"]),
        ("--trace -", &["--trace needs a file"]),
        ("--model hf:timm/resnet18 --weights hf:timm/resnet50", &["--weights"]),
        ("--weights a.tflite", &["a.tflite", "--model"]),
        ("--frobnicate", &["--frobnicate"]),
    ] {
        sandbox.icbench(&format!("run {arguments}")).refused(2, words);
    }
    assert_eq!(fs::read_dir(sandbox.path("results/runs")).unwrap().count(), 0);
    let mistyped = Finished::of(sandbox.command("run --weights timm/resnet18").env("ICBENCH_BATCHSIZE", "4"));
    mistyped.refused(1, &["hf:OWNER/NAME", "ICBENCH_BATCHSIZE is no setting"]);
    Finished::of(sandbox.command("run").env("ICBENCH_THREADS", "two")).refused(2, &["ICBENCH_THREADS", "two"]);
}

#[test]
fn a_failure_exits_1_and_leaves_its_cause_beside_the_earlier_result() {
    let sandbox = Sandbox::new();
    sandbox.write("out/result.json", "earlier");
    sandbox.photographs("photographs", 2);
    sandbox.write("labels.txt", "0.jpg 5\n1.jpg 2000\n");
    sandbox.write("names.txt", "name\n".repeat(999));
    sandbox.write("junk.tflite", "junk");
    for (arguments, words) in [
        ("--model absent.tflite".to_owned(), &["absent.tflite"][..]),
        ("--model junk.tflite".to_owned(), &["junk.tflite"]),
        ("--weights absent".to_owned(), &["absent"]),
        ("--from absent.json".to_owned(), &["absent.json"]),
        (format!("{TINY} --dataset absent"), &["absent"]),
        (format!("{TINY} --dataset photographs --labels labels.txt"), &["labels.txt", "2000"]),
        (format!("{TINY} --class-names names.txt"), &["999", "1001"]),
        (format!("{TINY} --backend gpu --device no-such-card"), &[]),
        (format!("{TINY} --batch-size 4000000000"), &["--batch-size", "would fit"]),
    ] {
        sandbox.icbench(&format!("run {arguments} --output out/result.json")).refused(1, words);
        assert_eq!(fs::read_to_string(sandbox.path("out/result.json")).unwrap(), "earlier");
        let failure = sandbox.json("out/result.failed.json");
        assert_eq!(failure["status"], "failed");
        assert!(words.iter().all(|word| failure["error"].as_str().unwrap().contains(word)), "{failure}");
        fs::remove_file(sandbox.path("out/result.failed.json")).unwrap();
        assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
    }
}

#[test]
fn a_failure_goes_where_the_result_would_have_gone() {
    let sandbox = Sandbox::new();
    let fail = |output: &str| sandbox.icbench(&format!("run --model absent.onnx {output}")).expect(1);
    assert_eq!(fail("--output -").json()["status"], "failed");
    fail("--output result.json");
    assert_eq!(sandbox.json("result.json")["status"], "failed");
    fail("");
    assert_eq!(fs::read_dir(sandbox.path("results/runs")).unwrap().count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn under_a_memory_cap_a_large_batch_is_refused_and_the_advised_one_runs() {
    let sandbox = Sandbox::new();
    let capped = |batch_size: &str| {
        let run = "run --multiplier 0.25 --dataset synthetic --batch-count 1 --threads 1 --tuning none --batch-size";
        sandbox.icbench_after("ulimit -v 300000", &format!("{run} {batch_size}"))
    };
    let refusal = capped("1000").expect(1).stderr;
    capped(refusal.split_whitespace().nth_back(2).unwrap()).expect(0);
}

#[test]
fn an_unusable_output_is_refused_before_the_model_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    sandbox.write("model.onnx", "weights");
    sandbox.icbench("run --model absent.onnx --output file/result.json").refused(1, &["file/result.json"]);
    sandbox.icbench("run --model absent.onnx --trace file/trace.json").refused(1, &["file/trace.json"]);
    sandbox.icbench("run --model model.onnx --output ./model.onnx").refused(2, &["overwrite"]);
}

#[test]
fn a_bad_image_fails_the_run_or_is_skipped_and_listed() {
    let sandbox = Sandbox::new();
    sandbox.photographs("photographs", 10);
    let whole = fs::read(sandbox.path("photographs/1.jpg")).unwrap();
    sandbox.write("photographs/1.jpg", &whole[..whole.len() / 2]);
    let run = |arguments: &str| sandbox.icbench(&format!("run {TINY} --tuning none --dataset photographs {arguments}"));
    run("").refused(1, &["1.jpg", "truncated"]);
    sandbox.write("photographs/9.jpg", "");
    run("--skip-images 2").refused(1, &["9.jpg", "empty"]);
    run("--skip-images 2 --batch-count 7").expect(0);
    let result = sandbox.result(&format!("{TINY} --dataset photographs --on-bad-image skip --batch-size 3"));
    let skipped = result["dataset"]["skipped"].as_array().unwrap().iter().map(|file| file["image"].as_str().unwrap());
    assert_eq!(skipped.collect::<Vec<_>>(), ["1.jpg", "9.jpg"]);
    assert!(result["predictions"].as_array().unwrap().len() == 8 && has_warning(&result, "images_skipped"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    let run = format!("run {TINY} --tuning none --duration 0 --output");
    for arguments in [format!("{run} -"), format!("{run} result.json"), "devices".into(), "inspect resnet18".into()] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = sandbox.command(&arguments).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{arguments}");
    }
    assert_eq!(sandbox.json("result.json")["status"], "complete");
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_keeps_what_was_measured() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&format!("run {TINY} --tuning none --duration 60 --output result.json"));
    sandbox.photographs("photographs", 6);
    let child =
        command.args(["--dataset", "photographs"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    // Only the loop reads the images over and over.
    let pass: usize = icbench_samples::PHOTOGRAPHS.iter().map(|photograph| photograph.bytes.len()).sum();
    let bytes_read = || {
        let counters = fs::read_to_string(format!("/proc/{}/io", child.id())).unwrap();
        counters.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
    };
    (0..3000).take_while(|_| bytes_read() < 10 * pass).for_each(|_| thread::sleep(Duration::from_millis(10)));
    Finished::of(sandbox.program("sh", "-c").arg(format!("kill -INT {}", child.id()))).expect(0);

    Finished::from(child.wait_with_output().unwrap()).refused(1, &["interrupted"]);
    let result = sandbox.json("result.json");
    assert_eq!((&result["status"], &result["verification"]["status"]), (&json!("incomplete"), &json!("passed")));
    assert!(result["timing"]["predict"]["count"].as_u64().unwrap() >= 6);
}
