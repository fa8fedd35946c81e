//! The real `ck` client, on a repository of its own.

use super::*;

fn client() -> PathBuf {
    Path::new(&std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON names an interpreter"))
        .with_file_name("ck")
}

impl Place {
    /// An empty CK installation that never asks the network for modules.
    fn with_client() -> Self {
        let mut place = Self::new();
        place.set("CK_REPOS", place.path("repos")).set("CK_PYTHON", std::env::var_os("ICBENCH_TEST_PYTHON").unwrap());
        place.run(client(), &["set", "kernel", "--var.check_missing_modules=no"]).succeeds();
        place
    }

    fn install(&self, arguments: &[&str]) -> Outcome {
        self.run(ICBENCH, &[&["ck", "install", "--ck", client().to_str().unwrap()], arguments].concat())
    }

    /// What the client reports of a run with `variables`.
    fn run_program(&self, variables: &[String]) -> Value {
        let variables: Vec<_> = variables.iter().map(|variable| format!("--env.{variable}")).collect();
        let report = format!("--out_file={}", self.path("report.json").display());
        let arguments = ["run", "program:ck-classify", "--out=json_file", &report]
            .into_iter()
            .chain(variables.iter().map(String::as_str));
        self.run(client(), &arguments.collect::<Vec<_>>()).succeeds();
        serde_json::from_str(&self.read("report.json")).unwrap()
    }
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA and ICBENCH_TEST_PYTHON with ck"]
fn the_client_runs_the_benchmark_and_reports_its_timings_needs_data_needs_python() {
    let place = Place::with_client();
    place.install(&[]).succeeds();
    let mut variables = vec![
        format!("CK_ENV_MOBILENET={}", trained_weights().display()),
        format!("CK_ENV_DATASET_IMAGENET_VAL={}", test_data("imagenet-200").display()),
    ];
    variables.extend(["CK_BATCH_COUNT=50", "CK_BATCH_SIZE=4", "CK_ENV_MOBILENET_MULTIPLIER=0.25"].map(String::from));
    let report = place.run_program(&variables);
    assert_eq!(report["misc"]["run_success"], "yes", "{report:#}");
    let written: Value =
        serde_json::from_str(&place.read("repos/local/program/ck-classify/tmp/tmp-ck-timer.json")).unwrap();
    for key in ["execution_time", "setup_time_s", "prediction_time_avg_s", "images_load_time_s", "accuracy_top1"] {
        assert!(written[key].as_f64().unwrap() > 0.0);
        assert_eq!(report["characteristics"][key], written[key]);
    }
    // LiteRT gives these on SciPy's pixels; an image or two may tip.
    for (key, expected) in [("accuracy_top1", 0.58), ("accuracy_top5", 0.81)] {
        assert!((written[key].as_f64().unwrap() - expected).abs() < 0.011, "{key}: {}", written[key]);
    }

    variables.push("CK_SKIP_IMAGES=1".into());
    assert_eq!(place.run_program(&variables)["misc"]["run_success"], "no");
}

#[test]
#[ignore = "needs ICBENCH_TEST_DATA and ICBENCH_TEST_PYTHON with ck"]
fn the_client_runs_the_program_alone_on_raw_images_needs_data_needs_python() {
    let (place, mut raw) = (Place::with_client(), Place::for_run_opt());
    place.install(&[]).succeeds();
    let paths =
        [("IMAGE_DIR", raw.path("raw")), ("IMAGE_LIST", raw.path("list.txt")), ("GRAPH_FILE", trained_weights())];
    paths.into_iter().fold(&mut raw, |raw, (name, path)| raw.set(&format!("RUN_OPT_{name}"), path));
    let variables = raw.variables.iter().filter(|(name, _)| name.starts_with("RUN_OPT"));
    let report =
        place.run_program(&variables.map(|(name, value)| format!("{name}={}", value.display())).collect::<Vec<_>>());
    assert_eq!(report["misc"]["run_success"], "yes", "{report:#}");
    assert!(report["characteristics"]["run_time_state"]["prediction_time_avg_s"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "needs ICBENCH_TEST_PYTHON with ck"]
fn installing_replaces_only_its_own_entry_needs_python() {
    let place = Place::with_client();
    place.install(&[]).succeeds();
    place.install(&[]).succeeds();
    place.run(client(), &["add", "local:program:theirs", "--common_func"]).succeeds();
    place.install(&["--name", "theirs"]).fails(1, &["another program"]);
    place.install(&["--repo", "absent"]).fails(1, &["absent"]);
}

#[test]
fn installing_without_the_client_says_how_to_get_it() {
    Place::new().run(ICBENCH, &["ck", "install", "--ck", "./absent"]).fails(1, &["./absent", "pip install ck"]);
    Place::new().run(ICBENCH, &["ck", "install", "--name", "a:*"]).fails(2, &["--name"]);
}
