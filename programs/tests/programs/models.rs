//! Real models and checkpoints, against what their own runtimes give.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use icbench_bench::{Error, Settings};
use icbench_dataset::Packer;
use icbench_graph::{DType, Tensor};
use icbench_session::{BatchSource, Classifier, Length, Model, Monitor, Plan, Session, backend};
use serde_json::json;

use crate::support::{Finished, Sandbox, data, number, rows};

const SHARK: &str = "n01491361_tiger_shark";
const IMAGES: [&str; 2] = [SHARK, "n03062245_cocktail_shaker"];
const CK_WEIGHTS: &str = "checkpoints/ck_mobilenet_v1_0.25_224";

const CPU: &[(&str, &str)] = &[("backend", "cpu")];
const GPU: &[(&str, &str)] = &[("backend", "gpu"), ("device", "0")];
const REFERENCE: &[(&str, &str)] = &[("backend", "reference")];

/// The values of a `.npy` file in C order, and the header's name for their type.
fn npy(path: &Path) -> (Vec<u8>, String) {
    let bytes = fs::read(path).unwrap();
    let (header, values) = bytes.split_at(10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])));
    (values.to_vec(), String::from_utf8_lossy(header).split('\'').nth(3).unwrap().to_owned())
}

fn npy_numbers(path: &Path) -> Vec<f32> {
    let (bytes, dtype) = npy(path);
    match dtype.as_str() {
        "<f4" => bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect(),
        "|i1" => bytes.iter().map(|&value| f32::from(value as i8)).collect(),
        _ => bytes.iter().map(|&value| f32::from(value)).collect(),
    }
}

/// The resized pixels that the reference outputs were computed from.
struct StoredImages(Packer);

impl BatchSource for StoredImages {
    fn image_count(&self) -> usize {
        IMAGES.len()
    }

    fn fill(&self, images: &[usize], input: &mut [u8]) -> Result<Vec<(usize, String)>, Error> {
        let format = self.0.format();
        for (&image, slot) in images.iter().zip(input.chunks_mut(format.image_bytes())) {
            self.0.pack(&npy(&data(&format!("reference/inputs/{}.{}.npy", IMAGES[image], format.width))).0, slot);
        }
        Ok(Vec::new())
    }
}

/// Untuned settings: a flag with a path in the test data, and then `pairs`.
fn settings((flag, path): (&str, &str), pairs: &[(&str, &str)]) -> Settings {
    let mut settings = Settings::default();
    settings.set(flag, data(path)).unwrap().set("tuning", "none").unwrap();
    for (name, value) in pairs {
        settings.set(name, value).unwrap();
    }
    settings
}

/// Classifies both stored images as one batch. Gives the stored values of the output, then those of the logits.
fn classify(source: (&str, &str), pairs: &[&[(&str, &str)]]) -> ([Vec<f32>; 2], DType) {
    let settings = settings(source, &[&pairs.concat()[..], &[("batch-size", "2")]].concat());
    let backend = backend::open(&settings).unwrap();
    let model = Model::load(&settings, &Monitor::default()).unwrap();
    let plan = Plan::new(&Classifier::stated(model, &settings).unwrap(), &settings, backend.prefers_pixels()).unwrap();
    let ready = plan.prepare(backend.as_ref(), &settings, &Monitor::default()).unwrap();
    let (images, clock) = (StoredImages(Packer::new(plan.format).unwrap()), Instant::now());
    let mut session = Session::new(ready.model, &images, &clock, 1).unwrap();
    session.measure(Length::Batches(1), &AtomicBool::new(false), |_| Ok(())).unwrap();

    let stream = session.first_stream();
    let output = Tensor::from_bytes(plan.graph.ty(plan.graph.outputs()[0]).clone(), stream.output(0)).unwrap();
    let logits = if plan.graph.probes().is_empty() { output.clone() } else { stream.probe(0).unwrap() };
    let dtype = output.ty().dtype();
    ([output, logits].map(|tensor| tensor.with_quant(None).to_real()), dtype)
}

#[track_caller]
fn assert_within(actual: &[f32], expected: &[f32], bound: f32, what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    let off = actual.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap();
    assert!(off <= bound, "{what} is off by {off}, and {bound} is allowed");
}

fn best(scores: &[f32]) -> usize {
    (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap()
}

fn reference_outputs(model: &str, runtime: &str) -> Vec<f32> {
    let stem = model.rsplit_once('.').unwrap().0;
    IMAGES
        .iter()
        .flat_map(|image| npy_numbers(&data(&format!("reference/outputs/{stem}.{runtime}.{image}.npy"))))
        .collect()
}

fn check_model_files(backend: &[(&str, &str)]) {
    let models = rows("models/models.csv");
    assert_eq!(models.len(), 13);
    for row in &models {
        let (name, normalize) = (row[0].as_str(), row[1].as_str());
        let ([output, _], dtype) =
            classify(("model", &format!("models/{name}")), &[backend, &[("normalize", normalize)]]);
        if name.ends_with(".onnx") {
            let top1 = |scores: &[f32]| scores.chunks(scores.len() / 2).map(best).collect::<Vec<_>>();
            assert_eq!(top1(&output), top1(&reference_outputs(name, "ort-noopt")), "{name}");
        } else {
            let bound = if dtype == DType::F32 { 1e-4 } else { 1.0 };
            assert_within(&output, &reference_outputs(name, "litert-ref"), bound, name);
        }
    }
}

fn check_checkpoints(backend: &[(&str, &str)]) {
    for layout in ["nhwc", "nchw"] {
        let pairs = [backend, &[("normalize", "symmetric"), ("layout", layout)]];
        let ([scores, _], _) = classify(("weights", CK_WEIGHTS), &pairs);
        assert_within(&scores, &reference_outputs("mobilenet_v1_0.25_224_float.tflite", "litert-ref"), 1e-4, layout);
        for (flag, name, logits) in [
            ("weights", "transformers_mobilenet_v1_0.25", "/logits.npy"),
            ("weights", "transformers_mobilenet_v2_0.35", "/logits.npy"),
            ("weights", "timm_mobilenetv3_small_050", "/logits.npy"),
            ("model", "torch_test_efficientnet.onnx", ".logits.npy"),
            ("model", "torch_test_resnet.onnx", ".logits.npy"),
        ] {
            let expected = npy_numbers(&data(&format!("checkpoints/{}{logits}", name.trim_end_matches(".onnx"))));
            let ([_, logits], _) = classify((flag, &format!("checkpoints/{name}")), &pairs);
            let largest = expected.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
            assert_within(&logits[..logits.len() / 2], &expected, 1e-4 * largest, &format!("{name} in {layout}"));
        }
    }
}

/// These files come with text tensors instead of images, so they go to the back end directly.
fn check_arm_nn_files(backend: &[(&str, &str)]) {
    let numbers = |name: &str| -> Vec<f32> {
        fs::read_to_string(data(&format!("armnn/{name}.txt")))
            .unwrap()
            .split_whitespace()
            .map(|word| word.parse().unwrap())
            .collect()
    };
    for (name, input) in [
        ("mobilenet_v1_0.25_128_float", "hopper_128_float"),
        ("mobilenet_v1_0.25_128_quant", "hopper_128_uint8"),
        ("layers_float", "layers_float"),
        ("mock_model", "mock_model"),
    ] {
        let settings = settings(("model", &format!("armnn/{name}.armnn")), backend);
        let model = Model::load(&settings, &Monitor::default()).unwrap();
        let plan = Plan::new(&Classifier::stated(model, &settings).unwrap(), &settings, false).unwrap();
        let ready = plan.prepare(backend::open(&settings).unwrap().as_ref(), &settings, &Monitor::default()).unwrap();
        let (ty, values) = (plan.graph.ty(plan.graph.outputs()[0]).clone(), numbers(&format!("{input}.input")));
        let (bytes, bound): (Vec<u8>, _) = match ty.dtype() {
            DType::F32 => (values.iter().flat_map(|value| value.to_ne_bytes()).collect(), 1e-4),
            _ => (values.iter().map(|&value| value as u8).collect(), 2.0),
        };
        let mut stream = ready.model.stream().unwrap();
        stream.input_mut(0).unwrap().copy_from_slice(&bytes);
        stream.run().unwrap();
        let output = Tensor::from_bytes(ty, stream.output(0)).unwrap().with_quant(None).to_real();
        assert_within(&output, &numbers(&format!("{name}.cpuref")), bound, name);
    }
}

fn check_every_model(backend: &[(&str, &str)]) {
    check_model_files(backend);
    check_checkpoints(backend);
    check_arm_nn_files(backend);
}

#[test]
#[ignore = "needs the test data"]
fn every_model_gives_its_own_runtimes_outputs_on_reference_needs_data() {
    check_every_model(REFERENCE);
}

#[test]
#[ignore = "needs the test data"]
fn every_model_gives_its_own_runtimes_outputs_on_cpu_needs_data() {
    check_every_model(CPU);
}

#[test]
#[ignore = "needs the test data and a Vulkan adapter"]
fn every_model_gives_its_own_runtimes_outputs_on_gpu_needs_data_needs_gpu() {
    check_every_model(GPU);
}

#[test]
#[ignore = "needs the test data"]
fn ck_weights_reach_their_accuracy_in_both_layouts_needs_data() {
    for layout in ["nhwc", "nchw"] {
        let result = Sandbox::new()
            .result(&format!("--weights data:{CK_WEIGHTS} --dataset data:imagenet-200 --layout {layout}"));
        let accuracy = &result["accuracy"];
        assert!((number(&accuracy["top1"]) - 0.6).abs() <= 0.015 && (number(&accuracy["top5"]) - 0.82).abs() <= 0.015);
        assert_eq!((&accuracy["images"], &result["model"]["label_offset"]), (&json!(200), &json!(1)));
        assert_eq!(result["input"]["resolution"], json!({"value": 224, "source": "measured"}));
    }
}

#[test]
#[ignore = "needs the test data"]
fn a_run_says_how_much_of_the_work_is_in_int8_needs_data() {
    for (model, is_quantized) in [("data:models/vww_96_int8.tflite", true), ("mobilenet-v3-small", false)] {
        let sandbox = Sandbox::new();
        let run = sandbox.icbench(&format!("run --model {model} --batch-size 2 --batch-count 1 --output r.json"));
        assert_eq!(run.expect(0).stdout.contains("MAC an image, all in int8\n"), is_quantized, "{model}");
        let described = &sandbox.json("r.json")["model"];
        assert_eq!(number(&described["integer_macs"]), if is_quantized { number(&described["macs"]) } else { 0.0 });
    }
}

/// No normalisation is given: the stated or measured one must be right for all of these.
#[test]
#[ignore = "needs the test data"]
fn every_imagenet_model_reaches_its_own_runtimes_accuracy_needs_data() {
    let references = rows("reference/accuracy.csv");
    let references =
        references.iter().filter(|row| !row[3].is_empty() && ["litert-ref", "ort-noopt"].contains(&&*row[1]));
    let mut checked = 0;
    for row in references {
        let (name, runtime) = (&row[0], &row[1]);
        let flags = format!("--model data:models/{name} --dataset data:imagenet-200 --batch-size 3");
        let mut result = Sandbox::new().result(&flags);
        let bound = if name.contains("v3_small") { 0.05 } else { 0.025 };
        assert!(number(&result["accuracy"]["top1"]) >= row[3].parse::<f64>().unwrap() - bound - 1e-9, "{name}");
        // The runtimes' answers are for this recipe.
        if result["config"]["preprocess"] != "inception" {
            result = Sandbox::new().result(&format!("{flags} --preprocess inception"));
        }
        assert_eq!(result["key"].as_str().unwrap().contains(" int8 "), !name.contains("float"), "{name}");
        for (field, expected) in [("top1", &row[3]), ("top5", &row[4])] {
            let (ours, theirs) = (number(&result["accuracy"][field]), expected.parse::<f64>().unwrap());
            assert!((ours - theirs).abs() <= bound + 1e-9, "{name}: {field} is {ours}, not {theirs}");
        }
        let their_answers = rows(&format!("reference/top5/{}.{runtime}.csv", name.rsplit_once('.').unwrap().0));
        let agrees = |(index, answer): &(usize, &Vec<String>)| {
            let output =
                number(&result["predictions"][*index]["top5"][0]["class"]) + number(&result["model"]["label_offset"]);
            output.to_string() == answer[1]
        };
        let agreeing = their_answers.iter().enumerate().filter(agrees).count();
        assert!(agreeing >= 194, "{name} has the same top-1 on only {agreeing} of 200 images");
        checked += 1;
    }
    assert_eq!(checked, 10);
}

#[test]
#[ignore = "needs the test data"]
fn a_checkpoint_brings_its_network_and_preprocessing_needs_data() {
    let (sandbox, weights) = (Sandbox::new(), "--weights data:checkpoints/timm_mobilenetv3_small_050");
    let result = sandbox.result(weights);
    assert_eq!(
        (&result["model"]["name"], &result["model"]["classes"]),
        (&json!("mobilenet-v3-small-0.5-224"), &json!(10))
    );
    assert_eq!(result["config"]["preprocess"], "torchvision(crop 0.875, bicubic)");
    assert!(result["config"]["normalize"] == "imagenet" && result["input"]["normalize"]["source"] == "model");
    sandbox.icbench(&format!("run {weights} --model resnet18")).refused(2, &["resnet18", "mobilenet-v3-small"]);
    sandbox.icbench(&format!("run {weights} --multiplier 1")).refused(2, &["--multiplier", "0.5"]);
}

#[test]
#[ignore = "needs the test data"]
fn an_assumed_normalisation_is_announced_and_recorded_needs_data() {
    let (sandbox, model) = (Sandbox::new(), "--model data:models/keras_mobilenet_v1_0.25_128_float.tflite");
    let run = sandbox.icbench(&format!("run {model} --duration 0 --tuning none --output -")).expect(0);
    assert!(run.stderr.contains("assumed: --preprocess inception --normalize symmetric"), "{}", run.stderr);
    assert_eq!(run.json()["input"]["normalize"], json!({"value": "symmetric", "source": "assumed"}));
    // Its scale and zero point make the two the same.
    let answers = |name| sandbox.result(&format!("--model data:models/vww_96_int8.tflite --normalize {name}"));
    assert_eq!(answers("unit")["predictions"], answers("minus128")["predictions"]);
    sandbox.icbench("run --model data:models/vww_96_int8.tflite --normalize none").refused(2, &["int8", "minus128"]);
}

#[test]
#[ignore = "needs the test data and the Hugging Face hub"]
fn a_hub_model_runs_from_an_empty_cache_and_then_offline_needs_data_needs_hub() {
    let sandbox = Sandbox::new();
    let arguments = "run --weights hf:timm/resnet18.a1_in1k --dataset data:imagenet-200/n01818515_macaw.JPEG \
                     --tuning none --duration 0 --output -";
    for offline in ["0", "1"] {
        let mut command = sandbox.command(arguments);
        command.env("HF_HUB_CACHE", sandbox.path("hub")).env("HF_HUB_OFFLINE", offline);
        let result = Finished::of(&mut command).expect(0).json();
        assert_eq!(result["model"]["name"], "resnet18-224");
        assert_eq!(result["predictions"][0]["top5"][0]["class"], 88);
    }
}
