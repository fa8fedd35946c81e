use super::*;

fn refusal(name: &str, value: &str) -> String {
    match Settings::default().set(name, value) {
        Err(Error::Usage(message)) => message,
        other => panic!("{name}={value} gave {other:?}"),
    }
}

#[test]
fn names_and_values_ignore_case_and_arm_nn_names_are_aliases() {
    let mut settings = Settings::default();
    settings.set("Batch_Size", " 8 ").unwrap().set("layout", "NCHW").unwrap().set("backend", "gpuacc").unwrap();
    settings
        .set("fast-math", "YES")
        .unwrap()
        .set("dataset", "Synthetic")
        .unwrap()
        .set("weights", "HF:Own/Net")
        .unwrap();
    let model = settings.set("model", "MobileNet_V2").unwrap().model.clone();
    assert_eq!(model, Some(ModelChoice::BuiltIn(icbench_graph::networks::Architecture::MobileNetV2)));
    assert_eq!((settings.batch_size, settings.layout), (Some(8), Some(Layout::Nchw)));
    assert_eq!((settings.backend, settings.fast_math), (BackendChoice::Gpu, true));
    assert_eq!((settings.dataset, settings.weights), (DatasetChoice::Synthetic, Weights::Hub("Own/Net".into())));
}

#[test]
fn times_and_rates_may_have_their_units() {
    let mut settings = Settings::default();
    settings.set("duration", "1 min").unwrap().set("rate", "100/s").unwrap();
    settings.set("latency-bound", "0.5s").unwrap().set("batch-delay", "10MS").unwrap();
    assert_eq!((settings.duration, settings.rate), (Duration::from_secs(60), Some(100.0)));
    assert_eq!([settings.latency_bound, settings.batch_delay], [500, 10].map(|time| Some(Duration::from_millis(time))));
    assert!(refusal("rate", "100ms").contains("`100ms` is not a number"));
}

#[test]
fn junk_is_refused_with_the_flag_and_the_cause() {
    for (name, value, expected) in [
        ("batch_size", "8x", "--batch-size: `8x` is not a whole number from 1 up"),
        ("threads", "0", "--threads: `0` is not a whole number from 1 up"),
        ("resolution", "4097", "--resolution: 4097 is over the limit of 4096"),
        ("duration", "nan", "--duration: `nan` is not a number from 0 up"),
        ("multiplier", "0,5", "--multiplier: `0,5` is not a number from 0.01 up"),
        (
            "precision",
            "int8",
            "--precision: `int8` is not one of f32, f16, bf16; for int8, give --model a quantized file",
        ),
        ("layout", "chw", "--layout: `chw` is not one of nhwc, nchw"),
        ("tag", "=x", "--tag: `=x` is not of the form KEY=VALUE"),
        ("dataset", "", "--dataset: the value is empty"),
        ("bach-size", "1", "there is no setting called `bach-size`"),
    ] {
        assert_eq!(refusal(name, value), expected);
    }
}

#[test]
fn a_list_of_back_ends_keeps_its_order_without_repeats() {
    let mut settings = Settings::default();
    settings.set("backend", "GpuAcc, cpu,gpu,").unwrap();
    assert_eq!(settings.backends().collect::<Vec<_>>(), [BackendChoice::Gpu, BackendChoice::Cpu]);
    assert_eq!(settings.set("backend", "reference").unwrap().backends().count(), 1);
    assert_eq!(refusal("backend", ","), "--backend: the list is empty");
}

#[test]
fn streams_share_the_cores_unless_threads_are_given() {
    let mut settings = Settings::default();
    assert_eq!(settings.threads(), host::usable_cores());
    assert_eq!(settings.set("streams", "1024").unwrap().threads(), 1);
    assert_eq!(settings.set("threads", "3").unwrap().threads(), 3);
}

#[test]
fn an_untuned_run_reads_a_tuning_file_only_if_it_is_named() {
    let mut settings = Settings::default();
    assert_eq!(settings.set("tuning", "none").unwrap().tuning_path(), None);
    assert_eq!(settings.set("tuning-file", "t.json").unwrap().tuning_path(), Some("t.json".into()));
}

#[test]
fn settings_that_contradict_the_scenario_are_refused() {
    let check = |typed: &str| {
        let mut settings = Settings::default();
        for (name, value) in typed.split(' ').map(|pair| pair.split_once('=').unwrap()) {
            settings.set(name, value)?;
        }
        settings.check()
    };
    for (typed, expected) in [
        ("rate=5", "--rate needs --scenario server"),
        ("scenario=offline latency-bound=5", "--latency-bound needs --scenario server"),
        ("scenario=server", "needs --rate, or --latency-bound"),
        ("scenario=server rate=0", "--rate: `0` is not a number from 0.001 up"),
        ("scenario=server latency-bound=5 batch-count=9", "--batch-count needs --rate"),
        ("scenario=server rate=5 batch-delay=2", "--batch-delay needs a --batch-size"),
        ("scenario=server batch-size=4 batch-delay=5 latency-bound=5", "must be shorter than --latency-bound"),
        ("scenario=SingleStream batch-size=2", "--batch-size must be 1"),
        ("scenario=single_stream streams=2", "--streams must be 1"),
        ("scenario=multi-stream batch-size=9", "--batch-size cannot be more"),
        ("scenario=multi-stream batch-size=4 streams=3", "without a batch"),
        ("with-load=true", "--with-load needs a --scenario"),
        ("scenario=offline with-load=true dataset=synthetic", "nothing to decode"),
        ("scenario=offline with-load=true image-cache=c", "--image-cache"),
        ("scenario=offline prefetch=true", "--prefetch is for the closed loop"),
    ] {
        let refusal = check(typed).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{typed}: {refusal}");
    }
    check("scenario=server rate=none latency-bound=5 batch-size=1 batch-delay=9").unwrap();
}
