//! The parts of a result that say what was run.

use std::time::Duration;

use icbench_dataset::Classes;
use icbench_engine::{Backend, DeviceInfo, DeviceKind, Partition, Prepared, TuningStats};
use icbench_graph::Node;

use crate::feed::{Feed, Settled};
use crate::measure::{BatchSource, Measurements};
use crate::model::{Model, Origin};
use crate::plan::Plan;
use crate::settings::Scenario;
use crate::settings::values::{BackendChoice, Named, without_home};
use crate::source::Source;
use crate::{Error, Settings, backend, host};
use icbench_record::stats::milliseconds;
use icbench_record::{
    self as record, CLOSED_LOOP, Config, Input, ScenarioResult, Shortfall, SkippedFile, TuningCache, Warning,
    WeightsKind,
};

/// Doubts that are known before anything is measured.
pub fn conditions(settings: &Settings, device: &DeviceInfo) -> impl Iterator<Item = Warning> + use<> {
    let (threads, cores) =
        ((settings.threads() + usize::from(settings.prefetch)) * settings.streams, host::usable_cores());
    let debug = "this is a debug build, whose times say little: build with --release";
    let crowded = format!("{threads} threads share the {cores} core(s) that this process may use");
    let software = format!("{} runs on the CPU: its times are not those of a GPU", device.name);
    let unused = format!("--device chooses a GPU, so it is not used on the {} back end", device.backend);
    let has_no_gpu = device.kind == DeviceKind::Cpu && !settings.fallbacks.contains(&BackendChoice::Gpu);
    let emulated = "ICBENCH_ISA emulates these instructions: the answers are theirs, and the times are not";
    let doubts = [
        device.isa.filter(|isa| isa.starts_with("emulated")).map(|_| Warning::new("emulated_isa", emulated)),
        (settings.device.is_some() && has_no_gpu).then(|| Warning::new("device_unused", unused)),
        cfg!(debug_assertions).then(|| Warning::new("debug_build", debug)),
        (threads > cores).then(|| Warning::new("oversubscribed", crowded)),
        (device.kind == DeviceKind::Software).then(|| Warning::new("software_adapter", software)),
    ];
    doubts.into_iter().flatten()
}

pub fn warning(warning: &icbench_dataset::Warning) -> Warning {
    Warning::new(warning.code, &warning.message)
}

pub fn skipped(measured: &Measurements) -> Option<Warning> {
    let count = measured.skipped.len();
    let message = format!("{count} image(s) could not be read and were skipped: the result lists them");
    (count > 0).then(|| Warning::new("images_skipped", message))
}

pub fn shortfall(result: &ScenarioResult) -> Option<Warning> {
    result.shortfall().map(|(shortfall, detail)| match shortfall {
        Shortfall::Overloaded => Warning::new("overloaded", detail),
        Shortfall::OverBound | Shortfall::Unproven => {
            Warning::new("invalid", format!("the result is not valid: {detail}"))
        }
    })
}

pub fn input(Settled { classifier, candidates, .. }: &Settled, elapsed: Duration) -> Input {
    let feed = &classifier.feed;
    Input {
        resolution: feed.resolution,
        preprocess: feed.recipe.map(|recipe| recipe.to_string()),
        normalize: feed.normalize.map(|normalize| normalize.to_string()),
        channel_order: feed.channel_order.map(|order| order.to_string()),
        scores: feed.scores.map(|_| classifier.scores().name.clone()),
        label_mapping: feed.label_mapping.map(|part| part.map(|mapping| mapping.to_string())),
        elapsed_ms: milliseconds(elapsed),
        candidates: candidates.clone(),
    }
}

pub fn config(settings: &Settings, model: &Model, feed: &Feed, input: &Input, plan: &Plan) -> Config {
    let text = |path: &Option<std::path::PathBuf>| path.as_ref().map(|path| path.display().to_string());
    let (given_as, multiplier) = match &model.origin {
        Origin::BuiltIn(network) => (network.architecture.to_string(), Some(network.multiplier)),
        Origin::File { path, .. } => (path.display().to_string(), None),
    };
    let is_batching = settings.scenario == Scenario::Server && plan.batch_size > 1;
    Config {
        model: given_as,
        multiplier,
        resolution: Some(input.resolution.value),
        weights: multiplier.map(|_| settings.checkpoint().to_string()),
        layout: plan.layout.name().into(),
        backend: settings.backends().map(Named::name).collect::<Vec<_>>().join(","),
        device: settings.device.clone().filter(|_| settings.backends().any(BackendChoice::takes_device)),
        provider: (!settings.provider.is_cpu()).then(|| settings.provider.to_string()),
        runtime_option: Some(backend::configuration(settings).options).filter(|options| !options.is_empty()),
        precision: settings.precision.name().into(),
        fast_math: settings.fast_math,
        threads: plan.options.threads,
        cpus: settings.cpus.as_ref().map(ToString::to_string),
        streams: settings.streams,
        tuning: settings.tuning.name().into(),
        tuning_file: text(&settings.tuning_file).or_else(|| settings.tuning_path().as_deref().map(without_home)),
        dataset: settings.dataset.to_string(),
        labels: text(&settings.labels),
        label_mapping: input.label_mapping.clone().map(|mapping| mapping.value),
        class_names: text(&settings.class_names),
        classes: Some(settings.classes.name().into()),
        scores: Some(input.scores.value.clone()),
        preprocess: input.preprocess.value.clone(),
        crop: settings.crop,
        interpolation: settings.interpolation.map(|filter| filter.to_string()),
        exact_size: Some(feed.exact_size.to_string()),
        channel_order: input.channel_order.value.clone(),
        exif: settings.exif.to_string(),
        normalize: input.normalize.value.clone(),
        mean: settings.mean.map(|mean| mean.to_string()),
        std: settings.std.map(|std| std.to_string()),
        normalize_in: if plan.normalizes_on_device { "predict" } else { "load" }.into(),
        batch_size: plan.batch_size,
        batch_count: settings.batch_count,
        skip_images: settings.skip_images,
        duration: settings.duration.as_secs_f64(),
        scenario: Some(settings.scenario.name().into()),
        rate: settings.rate,
        latency_bound: settings.latency_bound.map(milliseconds),
        batch_delay: is_batching.then(|| milliseconds(settings.batch_delay.unwrap_or_default())),
        with_load: settings.with_load,
        until_valid: settings.runs_until_valid(),
        seed: (settings.scenario != Scenario::Closed).then(|| settings.seed.unwrap_or(0)),
        sensors: Some(settings.sensors.to_string()),
        on_bad_image: settings.on_bad_image.to_string(),
        image_cache: text(&settings.image_cache),
        prefetch: settings.prefetch,
        profile: settings.profile,
        trace: text(&settings.trace),
        output: text(&settings.output),
    }
}

/// Of a list of back ends, the most preferred one that has a part of the model.
pub fn leading_device(backend: &dyn Backend, partitions: &[Partition]) -> DeviceInfo {
    partitions.iter().min_by_key(|part| part.rank).map_or_else(|| backend.device(), |part| part.device.clone())
}

pub fn device(leading: &DeviceInfo, model: &dyn Prepared) -> record::Device {
    let partition = |part: &Partition| record::Partition {
        backend: part.device.backend.into(),
        name: part.device.name.clone(),
        precision: part.precision.name().into(),
        nodes: part.nodes.clone(),
    };
    record::Device {
        precision: model.precision().map(|precision| precision.to_string()),
        partitions: model.partitions().iter().map(partition).collect(),
        ..backend::describe(leading)
    }
}

/// Names what decides the time and the answers. The dataset is left to its fingerprint.
pub fn key(model: &Model, feed: &Feed, plan: &Plan, config: &Config, device: &DeviceInfo) -> String {
    let Config { backend, layout, precision, batch_size, threads, .. } = config;
    let precision = match (precision.as_str(), integer_layers(plan).next().is_some()) {
        ("f32", true) => "int8",
        ("bf16", true) => "int8+bf16",
        (stated, _) => stated,
    };
    let mut key = format!("{} {backend} {layout} {precision} batch={batch_size} threads={threads}", model.name);
    let short = |value: &str| value.split('(').next().unwrap_or_default().to_owned();
    let extras = [
        (config.streams != 1, format!("streams={}", config.streams)),
        (config.cpus.is_some(), format!("cpus={}", config.cpus.as_deref().unwrap_or_default())),
        (config.provider.is_some(), format!("provider={}", config.provider.as_deref().unwrap_or_default())),
        (config.prefetch, "prefetch".into()),
        (config.fast_math, "fast-math".into()),
        (config.tuning != "rapid", format!("tuning={}", config.tuning)),
        (device.backend == "litert" && device.kind != DeviceKind::Cpu, "webgpu".into()),
        (device.kind == DeviceKind::Software, "software".into()),
        (config.preprocess != "inception", format!("preprocess={}", short(&config.preprocess))),
        (config.normalize != "symmetric", format!("normalize={}", short(&config.normalize))),
        (config.channel_order != "rgb", config.channel_order.clone()),
        (feed.scores.value > 0, format!("scores={}", config.scores.as_deref().unwrap_or_default())),
        (config.classes.as_deref() == Some("present"), "classes=present".into()),
        (config.exif != "ignore", "exif".into()),
        (config.dataset == "synthetic", "synthetic".into()),
        (model.weights == WeightsKind::Seeded, "seeded".into()),
    ];
    key.extend(extras.iter().filter(|(applies, _)| *applies).flat_map(|(_, word)| [" ", word]));
    key.extend(scenario_words(config).map(|word| format!(" {word}")));
    key.extend(config.runtime_option.iter().flatten().map(|(name, value)| format!(" {name}={value}")));
    key
}

fn integer_layers(plan: &Plan) -> impl Iterator<Item = &Node> {
    plan.graph.nodes().iter().filter(|node| node.op.multiplies_integers())
}

fn scenario_words(config: &Config) -> impl Iterator<Item = String> {
    let words = [
        config.scenario.as_ref().filter(|name| *name != CLOSED_LOOP).map(|name| format!("scenario={name}")),
        config.rate.map(|rate| format!("rate={rate}")),
        config.latency_bound.map(|bound| format!("latency-bound={bound}")),
        config.batch_delay.filter(|&delay| delay > 0.0).map(|delay| format!("batch-delay={delay}")),
        config.with_load.then(|| "with-load".into()),
    ];
    words.into_iter().flatten()
}

pub fn model(model: &Model, plan: &Plan, classes: &Classes, zeroed_weights: usize) -> Result<record::Model, Error> {
    let input = plan.graph.ty(plan.graph.inputs()[0]);
    let integer_macs = integer_layers(plan).map(|node| plan.graph.node_macs(node)).fold(0, u64::saturating_add);
    Ok(record::Model {
        name: model.name.clone(),
        sha256: model.sha256(),
        companions_sha256: model.companions_sha256()?,
        commit: model.commit.clone(),
        weights: model.weights,
        input_shape: input.shape.clone(),
        input_type: input.dtype().to_string(),
        macs: plan.graph.macs() / plan.batch_size as u64,
        integer_macs: Some(integer_macs / plan.batch_size as u64),
        classes: classes.count(),
        label_offset: classes.background_offset(),
        zeroed_weights,
    })
}

pub fn dataset(source: &Source, measured: &Measurements, with_contents: bool) -> record::Dataset {
    let skipped = |(&image, cause): (&usize, &String)| SkippedFile {
        image: source.images()[image].name().to_owned(),
        error: cause.clone(),
    };
    let dataset = source.dataset();
    record::Dataset {
        size: dataset.map_or(source.image_count(), |dataset| dataset.images().len()),
        fingerprint: dataset.map_or("synthetic".into(), |dataset| dataset.fingerprint()),
        content_sha256: dataset.filter(|_| with_contents).map(|dataset| dataset.content_sha256()),
        split: dataset.and_then(|dataset| dataset.split()).map(str::to_owned),
        labels: dataset.and_then(|dataset| dataset.label_source()).map(str::to_owned),
        cached: source.is_cached(),
        skipped: measured.skipped.iter().map(skipped).collect(),
    }
}

pub fn tuning(TuningStats { reused, tuned, .. }: TuningStats) -> record::Tuning {
    let cache = match (tuned, reused) {
        (0, 0) => TuningCache::Unused,
        (0, _) => TuningCache::Hit,
        _ => TuningCache::Miss,
    };
    record::Tuning { cache, tuned, reused }
}
