//! What a release has offered stays: its stored files open, and its flags, variables and JSON fields keep their meaning.
//!
//! The files in `tests/released` are never regenerated.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{Finished, Sandbox, TINY, has_warning};

/// A folder with the files of format version 1.
fn version_1() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/v1")).unwrap().flatten() {
        sandbox.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    sandbox
}

/// Asserts that `now` has every field of `then`, with the same value.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| assert_keeps(&now[name], field, &format!("{path}.{name}")));
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            items.iter().enumerate().for_each(|(index, item)| assert_keeps(&now[index], item, path));
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[track_caller]
fn assert_pinned(offered: &BTreeSet<String>, list: &str) {
    let pinned: BTreeSet<_> = list.lines().map(String::from).collect();
    let gone = Vec::from_iter(&pinned - offered).join("\n");
    assert!(gone.is_empty(), "these were released, and must stay:\n{gone}");
}

#[test]
fn a_stored_result_gives_the_reports_that_it_gave() {
    let sandbox = version_1();
    for (command, stored) in [
        ("export result.json --format bencher", "bencher.json"),
        ("export result.json --format github-action", "github-action.json"),
        ("compare result.json result.json --format json", "comparison.json"),
    ] {
        assert_keeps(&sandbox.icbench(command).expect(0).json(), &sandbox.json(stored), stored);
    }
    let cells = |text: &str| -> BTreeSet<_> {
        let (header, row) = text.split_once('\n').unwrap();
        header.split(',').zip(row.split(',')).map(|(name, cell)| format!("{}={}", name.trim(), cell.trim())).collect()
    };
    let stored = cells(&fs::read_to_string(sandbox.path("export.csv")).unwrap());
    assert_eq!(&stored - &cells(&sandbox.icbench("export result.json --format csv").expect(0).stdout), BTreeSet::new());
    sandbox.icbench("report result.json").expect(0);
    assert!(fs::read_to_string(sandbox.path("report.html")).unwrap().contains("mobilenet-v1-0.25-32"));
}

#[test]
fn a_stored_result_is_repeated_from_its_file_or_from_variables() {
    let sandbox = version_1();
    let stored = sandbox.json("result.json");
    let mut from_variables = sandbox.command("run --output -");
    for (name, value) in stored["config"].as_object().unwrap().iter().filter(|(name, _)| *name != "output") {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        from_variables.envs((!value.is_null()).then(|| (format!("ICBENCH_{}", name.to_uppercase()), text)));
    }
    from_variables.envs([("ICBENCH_TAG", "board=rev-b"), ("ICBENCH_ISA", "portable")]);
    let results = [from_variables, sandbox.command("run --from result.json --output -")]
        .map(|mut command| Finished::of(&mut command).expect(0).json());
    for result in &results {
        for field in ["key", "tags", "config", "model", "dataset"] {
            assert_keeps(&result[field], &stored[field], field);
        }
    }
    assert_eq!(results[0]["host"]["isa"], "portable");
}

#[test]
fn a_stored_sweep_has_the_points_that_it_had() {
    let sandbox = version_1();
    sandbox.icbench("sweep sweep.toml --output points").expect(0);
    assert_keeps(&sandbox.json("points/sweep.json"), &sandbox.json("plan.json"), "plan.json");
    assert_eq!(sandbox.json("points/multiplier=0.50,layout=nhwc.2.json")["tags"]["board"], "rev-b");
}

#[test]
fn a_stored_tuning_file_keeps_its_choices_beside_new_ones() {
    let sandbox = version_1();
    let stored = sandbox.json("tuning.json");
    let result = sandbox.result("--multiplier 0.25 --resolution 33 --tuning rapid --tuning-file tuning.json");
    assert!(!has_warning(&result, "tuning_file_damaged") && !has_warning(&result, "tuning_file_unsaved"));
    let (now, then) = (sandbox.json("tuning.json"), &stored["scopes"][0]);
    let is_same = |scope: &&Value| ["device", "driver", "kernel_version"].iter().all(|name| scope[name] == then[name]);
    assert_keeps(now["scopes"].as_array().unwrap().iter().find(is_same).unwrap(), then, "tuning.json");
    assert_ne!(now, stored);
}

/// Adds a line for each flag of `command`, and of its subcommands.
fn list_flags(sandbox: &Sandbox, program: &str, command: &str, lines: &mut BTreeSet<String>) {
    let arguments = command.split_once(' ').map_or("", |(_, arguments)| arguments);
    let help = Finished::of(&mut sandbox.program(program, &format!("{arguments} -h"))).expect(0).stdout;
    // Descriptions are indented further, and may start with a flag too.
    for line in help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --")) {
        let names = line.trim().split([' ', ',', '[', '=']).filter(|word| !word.is_empty()).take(2);
        lines.extend(names.take_while(|word| word.starts_with('-')).map(|flag| format!("{command} {flag}")));
    }
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for subcommand in listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name))
    {
        list_flags(sandbox, program, &format!("{command} {subcommand}"), lines);
    }
}

#[test]
fn the_flags_are_the_released_ones() {
    let (sandbox, mut offered) = (Sandbox::new(), BTreeSet::new());
    list_flags(&sandbox, env!("CARGO_BIN_EXE_icbench"), "icbench", &mut offered);
    list_flags(&sandbox, env!("CARGO_BIN_EXE_execute-network"), "execute-network", &mut offered);
    list_flags(&sandbox, env!("CARGO_BIN_EXE_nn-driver"), "nn-driver", &mut offered);
    assert_pinned(&offered, include_str!("../released/flags.txt"));
}

/// Adds a line for each type or value that `node` of the schema `root` allows at `path`, and below it.
fn list_fields(root: &Value, node: &Value, path: &str, lines: &mut BTreeSet<String>) {
    if let Some(target) = node["$ref"].as_str() {
        list_fields(root, root.pointer(&target[1..]).unwrap(), path, lines);
    }
    for allowed in ["type", "enum", "const"].iter().filter_map(|name| node.get(name)) {
        let each = allowed.as_array().map_or(std::slice::from_ref(allowed), Vec::as_slice);
        lines.extend(each.iter().map(|one| format!("{path} {one}").replace('"', "")));
    }
    for (name, field) in node["properties"].as_object().into_iter().flatten() {
        list_fields(root, field, &format!("{path}.{name}"), lines);
    }
    for alternative in ["anyOf", "oneOf", "allOf"].iter().filter_map(|name| node[name].as_array()).flatten() {
        list_fields(root, alternative, path, lines);
    }
    node.get("items").into_iter().for_each(|item| list_fields(root, item, &format!("{path}[]"), lines));
}

/// Adds a line for each field of a document that has no schema.
fn list_names(value: &Value, path: &str, lines: &mut BTreeSet<String>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        lines.insert(format!("{path}.{name}"));
        list_names(field, &format!("{path}.{name}"), lines);
    }
    value.as_array().into_iter().flatten().for_each(|item| list_names(item, &format!("{path}[]"), lines));
}

/// Other tests hold real results to the schema.
#[test]
fn the_json_fields_are_the_released_ones() {
    let schema = fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../results/result.schema.json")).unwrap();
    let (schema, mut offered): (Value, _) = (serde_json::from_slice(&schema).unwrap(), BTreeSet::new());
    list_fields(&schema, &schema, "result", &mut offered);
    let description = Sandbox::new().icbench(&format!("inspect mobilenet-v1 {TINY} --json")).expect(0).json();
    list_names(&description, "inspect", &mut offered);
    // Which back ends are named there depends on the machine.
    offered.retain(|line| !line.contains(".supported.") && !line.contains(".refusals."));
    assert_pinned(&offered, include_str!("../released/fields.txt"));
}
