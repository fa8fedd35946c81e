use std::sync::Arc;
use std::time::Duration;

use icbench_bench::record::Status;
use icbench_bench::settings::{BackendChoice, DatasetChoice, ModelChoice, Precision, Resolution, TuningLevel};
use icbench_bench::{Error, ErrorKind, Monitor, Settings, run, run_with};

fn tiny() -> Settings {
    let mut settings = Settings::default();
    settings.multiplier = Some(0.25);
    settings.resolution = Some(Resolution::square(32));
    settings.tuning = TuningLevel::None;
    settings.duration = Duration::ZERO;
    settings
}

#[test]
fn fields_and_names_set_the_same_and_the_result_has_typed_fields() {
    let mut by_name = Settings::default();
    for (name, value) in [("multiplier", "0.25"), ("resolution", "32"), ("tuning", "none"), ("duration", "0")] {
        by_name.set(name, value).unwrap();
    }
    assert_eq!(by_name, tiny());
    let result = run(&by_name).unwrap();
    assert_eq!((result.status, &result.model.input_shape[..]), (Status::Complete, &[1, 32, 32, 3][..]));
    assert_eq!(serde_json::to_value(&result).unwrap()["timing"]["predict"]["count"], result.predictions.len());
}

#[test]
fn each_failure_has_its_kind() {
    let kind = |change: fn(&mut Settings)| {
        let mut settings = tiny();
        change(&mut settings);
        run(&settings).unwrap_err().kind()
    };
    assert_eq!(kind(|s| s.streams = 0), ErrorKind::Usage);
    assert_eq!(kind(|s| s.batch_size = Some(0)), ErrorKind::Usage);
    assert_eq!(kind(|s| s.crop = Some(f64::NAN)), ErrorKind::Usage);
    assert_eq!(
        kind(|s| (s.model, s.multiplier) = (Some(ModelChoice::File("absent.onnx".into())), None)),
        ErrorKind::Model
    );
    assert_eq!(kind(|s| s.dataset = DatasetChoice::Path("absent".into())), ErrorKind::Dataset);
    assert_eq!(kind(|s| (s.backend, s.precision) = (BackendChoice::Reference, Precision::F16)), ErrorKind::Unsupported);
    assert_eq!(kind(|s| s.batch_size = Some(4_000_000_000)), ErrorKind::Memory);
    assert_eq!(kind(|s| s.output = Some("Cargo.toml/result.json".into())), ErrorKind::Output);
}

#[test]
fn a_failure_reads_as_its_message() {
    let outcome = run(tiny().set("dataset", "absent").unwrap());
    assert!(matches!(outcome, Err(Error::Failed(message)) if message.contains("absent")));
}

#[test]
fn a_run_that_is_stopped_before_it_measures_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut settings = tiny();
    settings.output = Some(folder.path().into());
    let stopped = Monitor::new(Arc::new(true.into()), |_| {});
    assert_eq!(run_with(&settings, &stopped).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
