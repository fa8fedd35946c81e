//! Every setting by name: the one table behind flags, variables and [`Settings::set`].

use std::ffi::OsStr;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use icbench_record::stats::milliseconds;

use super::Settings;
use super::values::{
    DatasetChoice, MAX_RESOLUTION, ModelChoice, Named, SensorChoice, Units, Weights, backend_list, optional_real, pair,
    parsed, path, quantity, real, resolution, whole,
};

const THREADS: RangeInclusive<usize> = 1..=1024;
const COUNTS: RangeInclusive<usize> = 1..=u32::MAX as usize;
const OFFSETS: RangeInclusive<usize> = 0..=u32::MAX as usize;
const SECONDS: RangeInclusive<f64> = 0.0..=31_536_000.0;
const RATES: RangeInclusive<f64> = 0.001..=1e9;
const BOUNDS_MS: RangeInclusive<f64> = 0.001..=3_600_000.0;
const DELAYS_MS: RangeInclusive<f64> = 0.0..=3_600_000.0;
const MULTIPLIERS: RangeInclusive<f64> = 0.01..=8.0;
const CROPS: RangeInclusive<f64> = 0.01..=1.0;
const IN_SECONDS: Units = &[("ms", 1e-3), ("s", 1.0), ("min", 60.0)];
const IN_MILLISECONDS: Units = &[("ms", 1.0), ("s", 1e3)];
const PAIR: &str = "KEY=VALUE";

/// One setting, with what `--help` says about it.
#[derive(Debug)]
pub struct Flag {
    pub name: &'static str,
    /// What to call its value; a switch has none.
    pub value: Option<&'static str>,
    pub group: &'static str,
    pub help: &'static str,
    store: Store,
}

type Store = fn(&mut Settings, &OsStr) -> Result<(), String>;

impl Flag {
    /// The flag that a file means by `key`, which has `_` between its words.
    pub fn of_key(key: &str) -> Option<&'static Self> {
        FLAGS.iter().find(|flag| flag.name.split('-').eq(key.split('_')))
    }

    /// Whether it takes `KEY=VALUE`, so that its values add up instead of replacing each other.
    pub fn adds_up(&self) -> bool {
        self.value == Some(PAIR)
    }

    /// The environment variable that sets this too.
    pub fn variable(&self) -> String {
        format!("ICBENCH_{}", self.name.to_ascii_uppercase().replace('-', "_"))
    }

    /// Stores `value`, or says why it is unfit.
    pub fn apply(&self, settings: &mut Settings, value: &OsStr) -> Result<(), String> {
        if value.is_empty() {
            return Err("the value is empty".into());
        }
        (self.store)(settings, value)
    }
}

/// Holds numbers that a program has assigned to the ranges that typed ones keep to.
pub fn check_ranges(settings: &Settings) -> Result<(), String> {
    fn check<T: PartialOrd + Display>(name: &str, value: Option<T>, range: RangeInclusive<T>) -> Result<(), String> {
        match value.filter(|value| !range.contains(value)) {
            Some(value) => Err(format!("--{name}: {value} is not from {} to {}", range.start(), range.end())),
            None => Ok(()),
        }
    }
    check("multiplier", settings.multiplier, MULTIPLIERS)?;
    check("resolution", settings.resolution.map(|size| size.height), 1..=MAX_RESOLUTION)?;
    check("resolution", settings.resolution.map(|size| size.width), 1..=MAX_RESOLUTION)?;
    check("threads", settings.threads, THREADS)?;
    check("streams", Some(settings.streams), THREADS)?;
    check("crop", settings.crop, CROPS)?;
    check("batch-size", settings.batch_size, COUNTS)?;
    check("batch-count", settings.batch_count, COUNTS)?;
    check("skip-images", Some(settings.skip_images), OFFSETS)?;
    check("rate", settings.rate, RATES)?;
    check("latency-bound", settings.latency_bound.map(milliseconds), BOUNDS_MS)?;
    check("batch-delay", settings.batch_delay.map(milliseconds), DELAYS_MS)?;
    check("seed", settings.seed, 0..=*OFFSETS.end() as u64)?;
    check("duration", Some(settings.duration.as_secs_f64()), SECONDS)
}

fn from_milliseconds(time: f64) -> Duration {
    Duration::from_nanos((time * 1e6).round() as u64)
}

const fn flag(group: &'static str, name: &'static str, value: &'static str, help: &'static str, store: Store) -> Flag {
    Flag { name, value: if value.is_empty() { None } else { Some(value) }, group, help, store }
}

const MODEL: &str = "Model";
const DEVICE: &str = "Device";
const IMAGES: &str = "Images";
const INPUT: &str = "Input and output (default: what the model says, else measured on the labelled images)";
const LOOP: &str = "Loop";
const SCENARIO: &str = "Latency under load";
const RESULT: &str = "Result";

#[rustfmt::skip]
pub static FLAGS: &[Flag] = &[
    flag(MODEL, "model", "NAME|FILE",
        "mobilenet-v1 (default), mobilenet-v2, mobilenet-v3-small, mobilenet-v4-conv-small, efficientnet-b0, resnet50, \
         convnext-atto, deit-tiny, vit-base and their families; a .tflite, .onnx or .armnn file; or a checkpoint",
        |s, v| ModelChoice::parse(v).map(|v| s.model = Some(v))),
    flag(MODEL, "multiplier", "NUMBER", "Width of a built-in network (default: what the weights say, else 1.0)",
        |s, v| real(v, MULTIPLIERS).map(|v| s.multiplier = Some(v))),
    flag(MODEL, "resolution", "SIDE|HxW", "Size of the input, 32 to 4096 pixels (default: the model's, else measured, else 224)",
        |s, v| resolution(v).map(|v| s.resolution = Some(v))),
    flag(MODEL, "weights", "SOURCE",
        "seeded (default), a CK .npy folder, a transformers or timm folder, or hf:OWNER/NAME[@REVISION]",
        |s, v| { s.weights = Weights::parse(v); Ok(()) }),
    flag(MODEL, "layout", "LAYOUT", "The layout that kernels compute in: nhwc (default), nchw",
        |s, v| Named::parse(v).map(|v| s.layout = Some(v))),

    flag(DEVICE, "backend", "NAME", "cpu (default), gpu, reference, litert, onnxruntime, openvino; also CpuAcc, GpuAcc, CpuRef. A list like gpu,cpu falls back by layer",
        |s, v| backend_list(v).map(|v| (s.backend, s.fallbacks) = v)),
    flag(DEVICE, "device", "GPU",
        "An index or part of a name from `icbench devices`, or software (default: the best real GPU)",
        |s, v| parsed(v).map(|v| s.device = Some(v))),
    flag(DEVICE, "provider", "NAME", "ONNX Runtime's execution provider, such as openvino or cuda (default: cpu)",
        |s, v| parsed(v).map(|v| s.provider = v)),
    flag(DEVICE, "runtime-option", PAIR, "A setting of LiteRT, ONNX Runtime, its provider or OpenVINO; may be repeated. BACKEND:KEY=VALUE is for that one alone",
        |s, v| pair(v).map(|(key, value)| s.runtime_options.extend([(key, value.trim().to_owned())]))),
    flag(DEVICE, "precision", "TYPE", "How float tensors are stored: f32 (default), f16 (on a GPU), bf16 (on a CPU that has it)",
        |s, v| Named::parse(v).map(|v| s.precision = v)),
    flag(DEVICE, "fast-math", "", "Allow faster rounding in quantized models",
        |s, v| Named::parse(v).map(|v| s.fast_math = v)),
    flag(DEVICE, "threads", "N", "Threads for each stream (default: the usable cores, shared among the streams)",
        |s, v| whole(v, THREADS).map(|v| s.threads = Some(v))),
    flag(DEVICE, "cpus", "LIST", "Pin the run to these logical CPUs, such as 0-3,6 (default: the fast cores)",
        |s, v| parsed(v).map(|v| s.cpus = Some(v))),
    flag(DEVICE, "streams", "N", "Concurrent requests (default: 1)",
        |s, v| whole(v, THREADS).map(|v| s.streams = v)),
    flag(DEVICE, "tuning", "LEVEL", "How long to search for the fastest kernels: rapid (default), none, normal, exhaustive",
        |s, v| Named::parse(v).map(|v| s.tuning = v)),
    flag(DEVICE, "tuning-file", "FILE", "Where tuning is remembered (default: in your cache folder)",
        |s, v| { s.tuning_file = Some(path(v)); Ok(()) }),

    flag(IMAGES, "dataset", "PATH", "embedded (default: sample photographs), a folder, one image, or synthetic",
        |s, v| { s.dataset = DatasetChoice::parse(v); Ok(()) }),
    flag(IMAGES, "labels", "FILE", "A label file, or none (default: the folder's label file or class subfolders)",
        |s, v| { s.labels = Some(path(v)); Ok(()) }),
    flag(IMAGES, "class-names", "FILE",
        "One name a line, or JSON (default: the folder's synset_words.txt, else the model's, else ImageNet's)",
        |s, v| { s.class_names = Some(path(v)); Ok(()) }),
    flag(IMAGES, "classes", "WHICH", "The classes that compete: all (default), or those present in the labels",
        |s, v| Named::parse(v).map(|v| s.classes = v)),
    flag(IMAGES, "exif", "ACTION", "What to do with EXIF orientation: ignore (default), apply",
        |s, v| parsed(v).map(|v| s.exif = v)),
    flag(IMAGES, "on-bad-image", "ACTION", "fail (default), skip",
        |s, v| parsed(v).map(|v| s.on_bad_image = v)),
    flag(IMAGES, "image-cache", "PATH", "A folder that keeps decoded images, or none (default: none; in a sweep, a temporary one)",
        |s, v| { s.image_cache = (!v.eq_ignore_ascii_case("none")).then(|| path(v)); Ok(()) }),
    flag(IMAGES, "prefetch", "", "Load the next batch during predict: ends sooner, but disturbs the times",
        |s, v| Named::parse(v).map(|v| s.prefetch = v)),

    flag(INPUT, "preprocess", "RECIPE", "inception, torchvision, stretch, mlperf, ck",
        |s, v| parsed(v).map(|v| s.preprocess = Some(v))),
    flag(INPUT, "crop", "FRACTION", "The share of the image that the recipe keeps, such as 0.875",
        |s, v| real(v, CROPS).map(|v| s.crop = Some(v))),
    flag(INPUT, "interpolation", "FILTER", "bilinear, bicubic, nearest, lanczos, area",
        |s, v| parsed(v).map(|v| s.interpolation = Some(v))),
    flag(INPUT, "exact-size", "ACTION", "For an image of the input's size: whole, recipe (default: whole, unless a recipe is stated)",
        |s, v| parsed(v).map(|v| s.exact_size = Some(v))),
    flag(INPUT, "normalize", "MAPPING", "none, minus128, unit, symmetric, imagenet, caffe, cifar10, mnist",
        |s, v| parsed(v).map(|v| s.normalize = Some(v))),
    flag(INPUT, "mean", "R,G,B", "Subtracted from each pixel: in units of 0 to 1, or of 0 to 255 with --normalize none",
        |s, v| parsed(v).map(|v| s.mean = Some(v))),
    flag(INPUT, "std", "R,G,B", "What the pixel is then divided by, in the same units",
        |s, v| parsed(v).map(|v| s.std = Some(v))),
    flag(INPUT, "channel-order", "ORDER", "rgb, bgr",
        |s, v| parsed(v).map(|v| s.channel_order = Some(v))),
    flag(INPUT, "scores", "OUTPUT", "The name or index of the output that holds the scores",
        |s, v| parsed(v).map(|v| s.scores = Some(v))),
    flag(INPUT, "label-mapping", "READING",
        "How labels become classes: names, from-0, from-1, after-background, text-order, numeric-order, column-order",
        |s, v| parsed(v).map(|v| s.label_mapping = Some(v))),

    flag(LOOP, "batch-size", "N", "Images in a batch (default: 1)",
        |s, v| whole(v, COUNTS).map(|v| s.batch_size = Some(v))),
    flag(LOOP, "batch-count", "N", "Time exactly this many batches, cycling through the images if need be",
        |s, v| whole(v, COUNTS).map(|v| s.batch_count = Some(v))),
    flag(LOOP, "skip-images", "N", "Leave out the first N images (default: 0)",
        |s, v| whole(v, OFFSETS).map(|v| s.skip_images = v)),
    flag(LOOP, "duration", "SECONDS", "Repeat whole passes over the images, or issue a scenario's queries, this long; 0 is one pass or query (default: 2)",
        |s, v| quantity(v, IN_SECONDS, SECONDS).map(|v| s.state_duration(Duration::from_secs_f64(v)))),

    flag(SCENARIO, "scenario", "NAME", "closed (default), or LoadGen's single-stream, multi-stream, offline, server",
        |s, v| Named::parse(v).map(|v| s.scenario = v)),
    flag(SCENARIO, "rate", "N", "The requests a second that reach a server, at random times",
        |s, v| optional_real(v, &[("/s", 1.0)], RATES).map(|v| s.rate = v)),
    flag(SCENARIO, "latency-bound", "MS", "The p99 that a server must keep; without --rate, search for the highest rate that does",
        |s, v| optional_real(v, IN_MILLISECONDS, BOUNDS_MS).map(|v| s.latency_bound = v.map(from_milliseconds))),
    flag(SCENARIO, "batch-delay", "MS", "How long a request may wait for a server's batch to fill (default: 0)",
        |s, v| quantity(v, IN_MILLISECONDS, DELAYS_MS).map(|v| s.batch_delay = Some(from_milliseconds(v)))),
    flag(SCENARIO, "with-load", "", "Read and decode each image inside its query, and not beforehand",
        |s, v| Named::parse(v).map(|v| s.with_load = v)),
    flag(SCENARIO, "until-valid", "", "Go on until there are enough queries for a valid result (default: on, unless --duration is given)",
        |s, v| Named::parse(v).map(|v| s.until_valid = Some(v))),
    flag(SCENARIO, "seed", "N", "Decides the arrivals, and the images that queries draw (default: 0)",
        |s, v| whole(v, OFFSETS).map(|v| s.seed = Some(v as u64))),

    flag(RESULT, "output", "PATH", "A file, a folder, or - for standard output (default: a new file in results/runs)",
        |s, v| { s.output = Some(path(v)); Ok(()) }),
    flag(RESULT, "tag", PAIR, "Store this with the result; may be repeated",
        |s, v| pair(v).map(|pair| s.tags.extend([pair]))),
    flag(RESULT, "sensors", "SOURCE", "For energy, temperature and clock: auto (default), none, or a folder in the place of /sys",
        |s, v| { s.sensors = SensorChoice::parse(v); Ok(()) }),
    flag(RESULT, "profile", "", "Also time each layer, against the machine's measured limits",
        |s, v| Named::parse(v).map(|v| s.profile = v)),
    flag(RESULT, "trace", "FILE", "Write a timeline of the run that ui.perfetto.dev opens; implies --profile",
        |s, v| { s.trace = Some(path(v)); Ok(()) }),
];
