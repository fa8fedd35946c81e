//! `icbench run --from`.

use serde_json::{Value, json};

use crate::crafted::write_model;
use crate::support::{Finished, Sandbox, TINY};

fn changes(result: &Value) -> Vec<&str> {
    let codes = result["warnings"].as_array().unwrap().iter().map(|warning| warning["code"].as_str().unwrap());
    codes.filter_map(|code| code.strip_suffix("_changed")).collect()
}

#[test]
fn a_run_is_repeated_with_its_settings_whatever_the_variables_say() {
    let sandbox = Sandbox::new();
    let first =
        sandbox.result(&format!("{TINY} --layout nchw --batch-size 2 --preprocess ck --skip-images 3 --tag a=b"));
    sandbox.write("first.json", first.to_string());
    let mut command = sandbox.command("run");
    command.envs([("ICBENCH_FROM", "first.json"), ("ICBENCH_OUTPUT", "-"), ("ICBENCH_BATCH_COUNT", "7")]);
    let again = Finished::of(&mut command).expect(0);
    assert!(again.stderr.contains("changed since: nothing"), "{}", again.stderr);
    for field in ["key", "config", "tags", "predictions"] {
        assert_eq!(again.json()[field], first[field]);
    }
}

#[test]
fn what_has_changed_is_named() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [2, 4], [1.0; 3], None);
    sandbox.photographs("photographs", 2);
    let mut first = sandbox.result("--model model.onnx --dataset photographs");
    first["host"]["cpu"] = "An abacus".into();
    sandbox.write("first.json", first.to_string());
    assert_eq!(changes(&sandbox.result("--from first.json")), ["machine"]);

    write_model(&sandbox, [2, 4], [2.0; 3], None);
    sandbox.photographs("photographs", 3);
    let again = sandbox.icbench("run --from first.json --batch-size 2 --output -").expect(0);
    assert_eq!(changes(&again.json()), ["model", "dataset", "machine", "configuration"]);
    again.refused(0, &["model.sha256 was", "dataset.size was 2, and is 3", "An abacus", "config.batch_size was 1"]);
}

#[test]
fn another_model_does_not_inherit_what_was_resolved_for_the_first() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [2, 4], [1.0; 3], None);
    sandbox.write("first.json", sandbox.result(&format!("{TINY} --batch-size 2")).to_string());
    let direct = sandbox.result("--model model.onnx --batch-size 2");
    let derived = sandbox.result("--from first.json --model model.onnx");
    assert_eq!([&derived["config"], &derived["predictions"]], [&direct["config"], &direct["predictions"]]);
    assert_eq!(sandbox.result("--from first.json --model mobilenet-v1")["config"]["resolution"], 32);
}

#[test]
fn what_cannot_be_repeated_is_refused_by_name() {
    let sandbox = Sandbox::new();
    for (contents, cause) in [
        (json!([1]), "not a result"),
        (json!({"schema_version": 2}), "schema version 2"),
        (json!({"schema_version": 1, "status": "failed"}), "no settings"),
        (json!({"schema_version": 1, "config": {"threads": 0}}), "threads: `0`"),
        (json!({"schema_version": 1, "config": {"sparsity": 0.5}}), "sparsity: this icbench has no such setting"),
    ] {
        sandbox.write("first.json", contents.to_string());
        sandbox.icbench("run --from first.json").refused(1, &["first.json", cause]);
    }
    sandbox.icbench("run --from absent.json").refused(1, &["absent.json"]);
    sandbox.write("first.json", json!({"schema_version": 1, "config": {}}).to_string());
    sandbox.icbench("run --from first.json --output ./first.json").refused(2, &["overwrite"]);
}

#[test]
#[ignore = "needs the test data"]
fn a_checkpoints_own_preprocessing_is_repeated_needs_data() {
    let sandbox = Sandbox::new();
    let first = sandbox.result("--weights data:checkpoints/timm_mobilenetv3_small_050 --resolution 64");
    assert!(first["config"]["preprocess"].as_str().unwrap().contains('('));
    sandbox.write("first.json", first.to_string());
    let again = sandbox.result("--from first.json");
    assert_eq!((changes(&again), &again["predictions"]), (vec![], &first["predictions"]));
}

#[test]
fn a_model_that_has_only_moved_keeps_its_settings_and_no_result_names_the_home_folder() {
    let sandbox = Sandbox::new();
    write_model(&sandbox, [2, 4], [1.0; 3], None);
    let first = sandbox.result("--model model.onnx --normalize unit --preprocess ck --tuning rapid");
    assert!(!first.to_string().contains(sandbox.path("").to_str().unwrap()), "{}", first["config"]);
    sandbox.write("first.json", first.to_string());
    std::fs::rename(sandbox.path("model.onnx"), sandbox.path("moved.onnx")).unwrap();
    let again = sandbox.result("--from first.json --model moved.onnx");
    assert_eq!([&again["config"]["normalize"], &again["config"]["preprocess"]], ["unit", "ck"]);
    assert_eq!(again["predictions"], first["predictions"]);
}
