//! A result in a few lines.

mod scenario;
mod sensors;

use std::path::Path;

use icbench_io::text::{count, figure, table, with_prefix};
use icbench_record::{
    Accuracy, ClassAccuracy, Config, Distribution, Input, Layer, Part, Profile, Record, Source, TuningCache, Verdict,
    WeightsKind,
};
use icbench_runtimes::RuntimeKind;
use icbench_session::Outcome;

use crate::wording::{layer_name, shape, shell_word};

/// `repeated` says how the run stands to the one that it repeats.
pub fn text(outcome: &Outcome, repeated: Option<String>, saved_to: Option<&Path>) -> String {
    let record = &outcome.record;
    let timing = &record.timing;
    let per = if record.config.batch_size == 1 { "an image" } else { "a batch" };
    let load = timing.load.as_ref().filter(|load| load.total_ms > 0.0);
    let cached = match record.scenario {
        Some(_) if !record.config.with_load => ", from memory",
        _ if record.dataset.cached => ", from the image cache",
        _ => "",
    };
    let lines = [
        ("model", Some(model(record))),
        ("input", record.input.as_ref().map(|input| input_flags(input, &record.config))),
        (
            "images",
            record.dataset.split.as_ref().map(|split| format!("the split `{split}` of {}", record.config.dataset)),
        ),
        ("device", Some(device(record))),
        ("setup", Some(setup(record))),
        ("load", load.map(|load| format!("{} ms {per}{cached}", figure(load.median_ms)))),
        (
            "predict",
            timing
                .predict
                .as_ref()
                .map(|predict| format!("{} ms {per} {}", figure(predict.median_ms), spread(predict))),
        ),
        ("on device", on_device(record)),
        ("throughput", throughput(record)),
    ];
    let about_answers = [
        ("answers", Some(answers(record))),
        ("accuracy", accuracy(record)),
        ("worst", record.accuracy.as_ref().and_then(worst_classes)),
        ("repeats", repeated),
    ];
    let lines = lines.into_iter().chain(scenario::lines(record)).chain(sensors::lines(record)).chain(about_answers);
    let lines = lines.filter_map(|(name, line)| Some([name.to_owned(), line?]));
    let result = saved_to.map(|path| ["result".to_owned(), path.display().to_string()]);
    record.profile.as_ref().map(profile).unwrap_or_default()
        + &scenario::trials(record)
        + &table("  ll", lines.chain(top_five(outcome)).chain(result))
}

fn model(Record { model, config, .. }: &Record) -> String {
    let (input, macs) = (shape(&model.input_shape), with_prefix(model.macs as f64));
    let work = if model.macs == 0 { String::new() } else { format!(", {macs}MAC an image") };
    let integers = match model.integer_macs {
        None | Some(0) => String::new(),
        Some(macs) if macs == model.macs => ", all in int8".into(),
        Some(macs) => format!(", {}MAC of them in int8", with_prefix(macs as f64)),
    };
    format!("{}, {} {input}, {}{work}{integers}", model.name, model.input_type, config.layout)
}

/// The flags that would state the same, under the source of each.
fn input_flags(input: &Input, config: &Config) -> String {
    let resolution = input.resolution.map(|size| size.to_string());
    // A recipe that is given as a flag crops every image, unless it is told not to.
    let is_kept_whole =
        |action: &String| action == "whole" && input.label_mapping.is_some() && input.preprocess.value != "stretch";
    let exact_size =
        config.exact_size.clone().filter(is_kept_whole).map(|value| Part { value, source: input.preprocess.source });
    let parts = [
        ("resolution", Some(&resolution)),
        ("preprocess", Some(&input.preprocess)),
        ("exact-size", exact_size.as_ref()),
        ("normalize", Some(&input.normalize)),
        ("channel-order", Some(&input.channel_order)),
        ("scores", Some(&input.scores).filter(|scores| scores.source != Source::Model)),
        ("label-mapping", input.label_mapping.as_ref()),
    ];
    let sources = [
        (Source::Flag, "flags"),
        (Source::Model, "the model's"),
        (Source::Measured, "measured"),
        (Source::Assumed, "assumed"),
    ];
    let group = |(source, word): (Source, &str)| {
        let parts = parts.iter().filter_map(|(flag, part)| Some((flag, part.filter(|part| part.source == source)?)));
        let flags: Vec<_> = parts.map(|(flag, part)| format!("--{flag} {}", shell_word(&part.value))).collect();
        (!flags.is_empty()).then(|| format!("{word}: {}", flags.join(" ")))
    };
    sources.into_iter().filter_map(group).collect::<Vec<_>>().join("; ")
}

fn device(Record { device, host, config, .. }: &Record) -> String {
    let is_runtime = RuntimeKind::ALL.iter().any(|kind| kind.name() == device.backend);
    let is_pinned = config.cpus.is_some() || host.core_types.is_some();
    let parts = [
        Some(format!("{}: {}", device.backend, device.name)),
        (device.partitions.len() > 1).then(|| format!("{} partitions on {}", device.partitions.len(), config.backend)),
        device.driver.as_ref().filter(|_| is_runtime).map(|version| format!("version {version}")),
        host.isa.clone(),
        (device.kind == "cpu" && device.backend != "reference").then(|| count(config.threads, "thread")),
        (config.streams > 1).then(|| count(config.streams, "stream")),
        host.cpus.as_ref().filter(|_| is_pinned).map(|cpus| format!("on CPUs {cpus}")),
        (config.precision != "f32").then(|| config.precision.clone()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn setup(Record { timing, tuning, .. }: &Record) -> String {
    let tuning = match tuning.cache {
        TuningCache::Miss => format!("tuning {} ms", figure(timing.tuning_ms)),
        TuningCache::Hit => "tuned before".into(),
        TuningCache::Unused => "no tuning".into(),
    };
    format!("{} ms; {tuning}; first inference {} ms", figure(timing.setup_ms), figure(timing.first_predict_ms))
}

fn spread(times: &Distribution) -> String {
    let ([low, high], p90) = (times.median_ci95_ms.map(figure), figure(times.p90_ms));
    format!("(median of {}; 95% interval {low} to {high}; p90 {p90})", times.count)
}

fn throughput(Record { timing, config, scenario, .. }: &Record) -> Option<String> {
    let is_preloaded = scenario.is_some() && !config.with_load;
    let has_load = !is_preloaded && timing.load.as_ref().is_some_and(|load| load.total_ms > 0.0);
    let wall = format!("{} images/s by the wall clock", figure(timing.wall_images_per_second?));
    let wall = if has_load { wall + ", with load" } else { wall };
    let in_predict = timing.images_per_second.filter(|_| config.streams == 1);
    Some(in_predict.map(|rate| format!("{} images/s in predict; ", figure(rate))).unwrap_or_default() + &wall)
}

fn on_device(Record { timing, .. }: &Record) -> Option<String> {
    let parts = [("upload", &timing.upload), ("compute", &timing.compute), ("read-back", &timing.readback)];
    let parts = parts.iter().filter_map(|(name, times)| Some(format!("{name} {}", figure(times.as_ref()?.median_ms))));
    Some(format!("{} ms ({})", figure(timing.device.as_ref()?.median_ms), parts.collect::<Vec<_>>().join(", ")))
}

fn answers(Record { verification, .. }: &Record) -> String {
    let rounding = |share: f64| format!(", once it rounds to int8 alike; the floats before are within {share:.1e}");
    let scope =
        count(verification.images, "image") + &verification.rounding_tolerance.map(rounding).unwrap_or_default();
    match (verification.status, verification.max_error) {
        (Verdict::Passed, Some(error)) if error > 0.0 => format!("within {error:.1e} of the reference on {scope}"),
        (Verdict::Passed, _) => format!("identical to the reference on {scope}"),
        (Verdict::Failed, _) => "WRONG: do not use these times".into(),
        (Verdict::Unverified, _) => "not checked".into(),
    }
}

fn accuracy(record: &Record) -> Option<String> {
    if record.model.weights == WeightsKind::Seeded {
        return Some(
            "none with seeded weights; for trained ones, try --weights hf:timm/mobilenetv2_100.ra_in1k".into(),
        );
    }
    if let Some(cause) = &record.no_accuracy {
        return Some(format!("none: {cause}"));
    }
    let accuracy = record.accuracy.as_ref()?;
    let [low, high] = accuracy.top1_ci95;
    let [top1, top5, low, high] =
        [accuracy.top1, accuracy.top5, low, high].map(|share| format!("{:.1}%", share * 100.0));
    let among = if record.config.classes.as_deref() == Some("present") { ", among their own classes" } else { "" };
    Some(format!("top-1 {top1} (95% interval {low} to {high}), top-5 {top5}, on {} image(s){among}", accuracy.images))
}

/// The least accurate few, where there are several.
fn worst_classes(accuracy: &Accuracy) -> Option<String> {
    const NAMED: usize = 3;
    let describe = |&&ClassAccuracy { ref name, images, top1, .. }: &&ClassAccuracy| {
        // ImageNet's names are lists of synonyms.
        let name = name.split(',').next().unwrap_or_default();
        format!("{name} ({:.0} of {images})", top1 * images as f64)
    };
    let worst = Some(accuracy.worst_classes()).filter(|worst| !worst.is_empty() && accuracy.per_class.len() > 1)?;
    let named: Vec<_> = worst.iter().take(NAMED).map(describe).collect();
    Some(format!("{}; balanced top-1 {:.1}%", named.join(", "), accuracy.balanced_top1? * 100.0))
}

/// The best classes by name, where the dataset is one image.
fn top_five(Outcome { record, classes }: &Outcome) -> impl Iterator<Item = [String; 2]> {
    let entries = record.predictions.iter().filter(|_| record.dataset.size == 1).flat_map(|answer| &answer.top5);
    entries.enumerate().map(|(rank, entry)| {
        let line = format!("{:.4}  {} ({})", entry.score, classes.name(entry.class), entry.class);
        [if rank == 0 { "top five" } else { "" }.to_owned(), line]
    })
}

fn profile(profile: &Profile) -> String {
    let total: f64 = profile.layers.iter().map(|layer| layer.median_ms).sum();
    let percent = |share: Option<f64>| {
        share.filter(|&share| share > 0.0).map_or("-".into(), |share| format!("{:.1}%", share * 100.0))
    };
    let row = |layer: &Layer| {
        let others = if layer.nodes.len() > 1 { format!(" +{}", layer.nodes.len() - 1) } else { String::new() };
        let name = layer_name(layer.nodes.first().map_or("", String::as_str)) + &others;
        let (time, share) = (format!("{:.4}", layer.median_ms), percent(Some(layer.median_ms / total)));
        [name, time, share, percent(layer.fma_share), percent(layer.memory_share), layer.kernel.clone()]
    };
    let macs: u64 = profile.layers.iter().map(|layer| layer.macs).sum();
    let fma_share = profile.peak_macs_per_second.map(|peak| macs as f64 / (total / 1e3) / peak);
    let limits = profile.peak_macs_per_second.zip(profile.peak_bytes_per_second);
    let limits = limits.map(|(macs, bytes)| format!("limits: {}MAC/s, {}B/s", with_prefix(macs), with_prefix(bytes)));
    let header = ["LAYER", "MS", "TIME", "OF FMA", "OF MEMORY", "KERNEL"].map(String::from);
    let footer = [
        "total".into(),
        format!("{total:.4}"),
        String::new(),
        percent(fma_share),
        String::new(),
        limits.unwrap_or_default(),
    ];
    table("  lrrrrl", [header].into_iter().chain(profile.layers.iter().map(row)).chain([footer])) + "\n"
}
