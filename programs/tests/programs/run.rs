//! `icbench run` and `icbench devices`, when all goes well.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, TINY, has_warning, number, python};

#[test]
fn the_default_run_is_verified_small_and_saved_under_results() {
    let sandbox = Sandbox::new();
    let summary = sandbox.icbench("run --duration 0").expect(0).stdout;
    let path = summary.lines().last().unwrap().split_whitespace().last().unwrap();
    assert!(path.starts_with("results/runs/") && summary.contains("--weights"), "{summary}");
    let result = sandbox.json(path);
    assert_eq!((&result["status"], &result["verification"]["status"]), (&json!("complete"), &json!("passed")));
    assert_eq!(result["model"]["input_shape"], json!([1, 224, 224, 3]));
    assert_eq!((&result["model"]["macs"], &result["model"]["weights"]), (&json!(568_741_376), &json!("seeded")));
    assert_eq!(result["accuracy"], Value::Null);
    assert!(result["peak_memory_bytes"].as_u64().is_none_or(|bytes| bytes < 150_000_000));
    assert!(!result.to_string().contains(sandbox.path("").to_str().unwrap()), "the home folder is in the result");
}

#[test]
fn variables_set_what_flags_do_and_a_flag_wins() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&format!("run {TINY} --batch-count 3 --tag Site=a=b --tag n=1 --output -"));
    command.envs([("ICBENCH_BATCH_SIZE", "4"), ("ICBENCH_LAYOUT", "NCHW"), ("ICBENCH_BACKEND", "CpuRef")]);
    command.envs([("ICBENCH_BATCH_COUNT", "junk"), ("ICBENCH_FAST_MATH", "Yes"), ("ICBENCH_THREADS", "")]);
    let result = Finished::of(&mut command).expect(0).json();
    assert_eq!(result["model"]["input_shape"], json!([4, 3, 32, 32]));
    assert_eq!((&result["device"]["backend"], &result["config"]["fast_math"]), (&json!("reference"), &json!(true)));
    assert_eq!(
        (&result["timing"]["predict"]["count"], &result["tags"]),
        (&json!(3), &json!({"Site": "a=b", "n": "1"}))
    );
}

#[test]
fn every_flag_is_in_the_help_and_in_the_config() {
    let sandbox = Sandbox::new();
    let (help, result) = (sandbox.icbench("run --help").expect(0).stdout, sandbox.result(TINY));
    for flag in icbench_session::settings::FLAGS {
        assert!(help.contains(&format!("--{}", flag.name)), "{}", flag.name);
        assert!(flag.name == "tag" || result["config"].get(flag.name.replace('-', "_")).is_some(), "{}", flag.name);
    }
}

#[test]
fn the_key_follows_the_configuration_and_not_the_paths() {
    let sandbox = Sandbox::new();
    ["a", "b"].iter().for_each(|folder| sandbox.photographs(folder, 2));
    let [a, b] = ["a", "b"].map(|folder| sandbox.result(&format!("{TINY} --dataset {folder}")));
    assert_eq!(a["key"], "mobilenet-v1-0.25-32 cpu nhwc f32 batch=1 threads=1 tuning=none seeded");
    assert_eq!((&a["key"], &a["dataset"], &a["model"]), (&b["key"], &b["dataset"], &b["model"]));
    assert_ne!(a["predictions"][0]["top5"], a["predictions"][1]["top5"], "answers must depend on the image");
}

#[test]
fn a_second_run_tunes_nothing_and_a_damaged_tuning_file_is_replaced() {
    let sandbox = Sandbox::new();
    let tuned = || sandbox.result("--multiplier 0.25 --resolution 64 --tuning rapid --tuning-file t.json");
    let (first, second) = (tuned(), tuned());
    assert!(first["tuning"]["cache"] == "miss" && number(&first["timing"]["tuning_ms"]) > 0.0);
    assert!(second["tuning"]["cache"] == "hit" && number(&second["timing"]["tuning_ms"]) == 0.0);
    sandbox.write("t.json", &fs::read(sandbox.path("t.json")).unwrap()[..100]);
    assert!(has_warning(&tuned(), "tuning_file_damaged"));
    assert_eq!(tuned()["tuning"]["cache"], "hit");
}

#[test]
fn batches_streams_and_skipping_do_not_change_the_predictions() {
    let sandbox = Sandbox::new();
    let classes = |arguments: &str| {
        let result = sandbox.result(&format!("{TINY} {arguments}"));
        let class = |prediction: &Value| (prediction["image"].clone(), prediction["top5"][0]["class"].clone());
        result["predictions"].as_array().unwrap().iter().map(class).collect::<Vec<_>>()
    };
    let expected = classes("");
    assert_eq!(expected.len(), icbench_samples::PHOTOGRAPHS.len());
    for arguments in ["--batch-size 4", "--batch-size 16", "--streams 3", "--layout nchw", "--batch-count 20"] {
        assert_eq!(classes(arguments), expected, "{arguments}");
    }
    assert_eq!(classes("--skip-images 2"), expected[2..]);
}

#[test]
fn synthetic_batches_load_nothing_and_fill_the_duration() {
    let result = Sandbox::new().result(&format!("{TINY} --dataset synthetic --batch-size 2 --duration 0.1"));
    let timing = &result["timing"];
    assert_eq!((number(&timing["load"]["total_ms"]), &result["predictions"]), (0.0, &json!([])));
    assert!(
        number(&timing["loop_ms"]) >= 100.0 && number(&timing["predict"]["total_ms"]) <= number(&timing["loop_ms"])
    );
    let rate = 2000.0 / number(&timing["predict"]["mean_ms"]);
    assert!((number(&timing["images_per_second"]) / rate - 1.0).abs() < 1e-9);
}

#[test]
fn too_many_threads_warn_but_finish() {
    let threads = (icbench_session::host::usable_cores() + 1).max(64);
    let result = Sandbox::new().result(&format!("{TINY} --threads {threads}"));
    assert!(has_warning(&result, "oversubscribed") && result["config"]["threads"] == threads);
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_threads_follow_the_affinity() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let core = allowed.trim().split([',', '-']).next().unwrap();
    let sandbox = Sandbox::new();
    let mut command = sandbox.program("taskset", &format!("-c {core}"));
    command.arg(env!("CARGO_BIN_EXE_icbench")).args(format!("run {TINY} --duration 0 --output -").split(' '));
    let result = Finished::of(&mut command).expect(0).json();
    assert_eq!((&result["config"]["threads"], &result["host"]["usable_cores"]), (&json!(1), &json!(1)));
}

#[test]
fn the_profile_covers_every_multiply_add_and_the_trace_every_batch() {
    let sandbox = Sandbox::new();
    let arguments = format!("run {TINY} --batch-count 5 --profile --trace t.json --output r.json");
    assert!(sandbox.icbench(&arguments).expect(0).stdout.contains("OF FMA"));
    let (result, trace) = (sandbox.json("r.json"), sandbox.json("t.json"));
    let layers = result["profile"]["layers"].as_array().unwrap();
    assert_eq!(layers.iter().map(|layer| number(&layer["macs"])).sum::<f64>(), number(&result["model"]["macs"]));
    assert!(layers.iter().any(|layer| number(&layer["fma_share"]) > 0.0));
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["name"] == "predict").count(), 5);
    assert_eq!(events.iter().filter(|event| event["args"]["kernel"].is_string()).count(), layers.len());
}

#[test]
fn devices_lists_the_cpu_and_the_reference() {
    let listing = Sandbox::new().icbench("devices").expect(0).stdout;
    let backends: Vec<_> = listing.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(backends[1..3], ["cpu", "reference"]);
}

#[test]
#[ignore = "needs a Vulkan adapter"]
fn a_gpu_normalises_pixels_and_its_time_is_within_the_hosts_needs_gpu() {
    let result = Sandbox::new().result(&format!("{TINY} --backend gpu --device 0 --batch-size 2"));
    assert_eq!(
        (&result["model"]["input_type"], &result["config"]["normalize_in"]),
        (&json!("uint8"), &json!("predict"))
    );
    assert_eq!(has_warning(&result, "software_adapter"), result["device"]["type"] == "software");
    let [compute, device, host] =
        ["compute", "device", "predict"].map(|part| number(&result["timing"][part]["total_ms"]));
    assert!(0.0 < compute && compute <= device && device <= host, "{compute}, {device}, {host}");
}

#[test]
#[ignore = "needs the test data"]
fn one_image_gets_its_top_five_by_name_needs_data() {
    let arguments = "run --model data:models/mobilenet_v1_0.25_224_float.tflite --duration 0 --tuning none \
                     --dataset data:imagenet-200/n01818515_macaw.JPEG";
    let summary = Sandbox::new().icbench(arguments).expect(0).stdout;
    assert!(summary.lines().any(|line| line.contains("top five") && line.ends_with("macaw (88)")), "{summary}");
}

#[test]
#[ignore = "needs the test data and Python"]
fn results_follow_the_schema_and_have_no_other_field_needs_data_needs_python() {
    let sandbox = Sandbox::new();
    sandbox.photographs("photographs", 3);
    sandbox.write("photographs/val.txt", "0.jpg 1\n1.jpg 2\n2.jpg 3\n");
    sandbox.write("photographs/2.jpg", "");
    let runs = [
        format!("{TINY} --dataset synthetic --streams 2 --profile --tag a=b"),
        "--model data:models/mobilenet_v1_0.25_128_quant.tflite --dataset photographs --on-bad-image skip".into(),
    ];
    for (index, arguments) in runs.iter().enumerate() {
        sandbox.write(&format!("{index}.json"), sandbox.result(arguments).to_string());
    }
    let schema = Path::new(env!("CARGO_MANIFEST_DIR")).join("../results/result.schema.json");
    let report = python("validate_results.py", [schema, sandbox.path("0.json"), sandbox.path("1.json")]);
    assert_eq!(report.trim(), "2 valid");
}
