//! Scenarios and sensors, from the flags to the result file. The queue itself is tested on a fake clock, in `session`.

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, TINY, has_warning, number, python};

fn condition<'a>(result: &'a Value, name: &str) -> &'a Value {
    result["scenario"]["conditions"].as_array().unwrap().iter().find(|own| own["name"] == name).unwrap()
}

#[test]
fn each_scenario_has_its_key_its_times_and_the_closed_loops_answers() {
    let sandbox = Sandbox::new();
    let closed = sandbox.result(TINY);
    assert_eq!((&closed["scenario"], &closed["timing"]["latency"]), (&Value::Null, &Value::Null));
    let best = |result: &Value| {
        Vec::from_iter(result["predictions"].as_array().unwrap().iter().map(|own| own["top5"][0]["class"].clone()))
    };
    for (flags, words, queries) in [
        ("single-stream --until-valid", "scenario=single-stream", json!(64)),
        ("multi-stream --batch-size 4 --streams 2 --batch-count 6", "scenario=multi-stream", json!(3)),
        ("offline --backend reference", "scenario=offline", Value::Null),
        (
            "server --rate 40.5 --batch-size 2 --batch-delay 0.1 --with-load",
            "scenario=server rate=40.5 batch-delay=0.1 with-load",
            json!(1),
        ),
    ] {
        let result = sandbox.result(&format!("{TINY} --scenario {flags}"));
        assert!(result["key"].as_str().unwrap().ends_with(words), "{}", result["key"]);
        assert_eq!(result["timing"]["latency"]["count"], queries, "{flags}");
        assert_eq!(result["timing"]["queue"].is_null(), !flags.starts_with("server"));
        assert_eq!((&result["verification"]["status"], best(&result)), (&json!("passed"), best(&closed)));
        assert_eq!(result["scenario"]["valid"], flags.contains("--until-valid"));
    }
}

#[test]
fn an_overload_is_told_and_reaches_no_dashboard() {
    let sandbox = Sandbox::new();
    let run = format!("run {TINY} --tuning none --scenario server --rate 1e8 --duration 3600 --output r.json");
    let Finished { stdout, stderr, .. } = sandbox.icbench(&run).expect(0);
    assert!(stdout.contains("OVERLOADED") && stderr.contains("100000000 requests a second cannot be held"), "{stdout}");
    let result = sandbox.json("r.json");
    assert!(has_warning(&result, "overloaded") && condition(&result, "rate_held")["met"] == false);
    sandbox.icbench("export r.json --format bencher").refused(1, &["cannot be held", "no valid result"]);
    let table = sandbox.icbench("export r.json --format json").expect(0);
    assert_eq!(table.json()[0]["valid"], false);
    assert!(!table.stderr.contains("left out"), "{}", table.stderr);
}

#[test]
fn a_scenario_comes_from_variables_and_is_repeated() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&format!("run {TINY} --tuning none --batch-count 3 --output r.json"));
    command.envs([("ICBENCH_SCENARIO", "Server"), ("ICBENCH_RATE", "500"), ("ICBENCH_LATENCY_BOUND", "0.3")]);
    Finished::of(command.envs([("ICBENCH_SEED", "7"), ("ICBENCH_SENSORS", "none")])).expect(0);
    let config = |flags: &str| {
        sandbox.icbench(&format!("run --from r.json --output - {flags}")).expect(0).json()["config"].take()
    };
    let mut stored = sandbox.json("r.json")["config"].take();
    stored["output"] = "-".into();
    assert_eq!((&stored["latency_bound"], &config("")), (&json!(0.3), &stored));
    assert_eq!(config("--rate 900")["seed"], 7);
    assert_eq!(config("--scenario closed")["rate"], Value::Null);
}

#[test]
fn a_sweep_mixes_scenarios_and_keeps_their_points_apart() {
    let sandbox = Sandbox::new();
    let axes = "scenario = ['closed', 'server']\nrate = [200, 400]\nwith_load = true\nbatch_count = 2\ntuning = 'none'";
    sandbox.write("s.toml", axes);
    sandbox.icbench(&format!("sweep s.toml {TINY} --output out")).expect(0);
    let table = sandbox.icbench("export out --format csv").expect(0).stdout;
    assert_eq!((table.lines().count(), table.matches("with-load").count()), (4, 2), "{table}");
    assert!(sandbox.icbench(&format!("sweep s.toml {TINY} --output out")).expect(0).stderr.contains("3 runs"));
}

#[test]
fn rivals_are_ranked_by_latency_and_an_overloaded_one_regresses() {
    let flags = "--tuning none --threads 1 --scenario server --rate 100 --rate 1e8 --duration 0.2 --budget 0.1";
    let ranking = Sandbox::new().icbench(&format!("versus {TINY} {flags} --format json")).expect(3).json();
    let point = &ranking["points"][0];
    assert_eq!((&point["verdict"], &point["measure"]), (&json!("regression"), &json!("median_latency")));
    assert!(point["reason"].as_str().unwrap().contains("cannot be held"), "{point}");
    assert_eq!(ranking["ranking"][1]["kept_up"], false);
}

/// A board that draws 5 W, with a processor at 60 °C.
fn sandbox_with_sensors() -> Sandbox {
    let sandbox = Sandbox::new();
    for (file, text) in
        [("0/name", "ina226"), ("0/power1_input", "5000000"), ("1/name", "k10temp"), ("1/temp1_input", "60000")]
    {
        sandbox.write(&format!("sys/class/hwmon/hwmon{file}"), text);
    }
    sandbox
}

#[test]
fn a_run_has_the_figures_of_its_sensors_or_the_reasons() {
    let sandbox = sandbox_with_sensors();
    let result = sandbox.result(&format!("{TINY} --sensors sys --scenario offline --duration 1"));
    let energy = &result["energy"];
    let images = number(&result["timing"]["predict"]["count"]);
    assert!((number(&energy["joules_per_image"]) * images / number(&energy["joules"]) - 1.0).abs() < 1e-9);
    assert!((number(&energy["mean_watts"]) - 5.0).abs() < 0.5 && energy["source"] == "hwmon");
    assert_eq!(result["heat"]["temperature_celsius"]["values"][0], 60.0);
    assert_eq!(result["heat"]["no_clock"], "this machine has no cpufreq");
    assert_eq!(sandbox.result(&format!("{TINY} --sensors none"))["no_energy"], "--sensors none");
    sandbox.icbench("run --sensors nvml").refused(2, &["--sensors: nvml is neither"]);
}

#[test]
#[ignore = "needs Python"]
fn a_search_with_sensors_keeps_to_the_schema_needs_python() {
    let sandbox = sandbox_with_sensors();
    for (name, flags) in [("search.json", "--latency-bound 0.001"), ("rate.json", "--rate 50 --duration 1")] {
        sandbox
            .icbench(&format!("run {TINY} --tuning none --sensors sys --scenario server {flags} --output {name}"))
            .expect(0);
    }
    assert_eq!(condition(&sandbox.json("search.json"), "rate_found")["met"], false);
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/../results/result.schema.json");
    python("validate_results.py", [schema.into(), sandbox.path("search.json"), sandbox.path("rate.json")]);
}
