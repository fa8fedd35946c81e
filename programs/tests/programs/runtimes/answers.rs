//! What the runtimes answer, and how that is checked.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{RUNTIMES, UNREADABLE, best_classes, command, result, run};
use crate::support::{Finished, Sandbox, TINY, data, has_warning, number, python, rows};

#[test]
#[ignore = "needs Python with the runtimes"]
fn a_built_in_network_runs_on_each_runtime_and_is_verified_needs_python() {
    let sandbox = Sandbox::new();
    for model in ["mobilenet-v1", "mobilenet-v2", "mobilenet-v3-small", "resnet18"] {
        let ours = sandbox.result(&format!("{TINY} --model {model}"));
        for backend in RUNTIMES.into_iter().chain(["openvino --layout nhwc"]) {
            let theirs = result(&format!("{TINY} --model {model} --backend {backend} --batch-size 4 --streams 2"));
            assert_eq!(theirs["verification"]["status"], "passed", "{model} on {backend}");
            assert_eq!(best_classes(&theirs), best_classes(&ours), "{model} on {backend}");
            assert_eq!(
                [&theirs["model"]["sha256"], &theirs["model"]["macs"]],
                ["sha256", "macs"].map(|key| &ours["model"][key])
            );
            sandbox.write("result.json", theirs.to_string());
        }
    }
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/../results/result.schema.json");
    python("validate_results.py", [schema.into(), sandbox.path("result.json")]);
}

#[test]
#[ignore = "needs Python with the runtimes"]
fn a_model_that_icbench_cannot_run_is_run_unverified_needs_python() {
    let sandbox = Sandbox::new();
    let expected: Value = serde_json::from_slice(&fs::read(UNREADABLE.join("scores.json")).unwrap()).unwrap();
    for (backend, format) in [("litert", "tflite"), ("onnxruntime", "onnx"), ("openvino", "onnx")] {
        let mut command = command(&sandbox, &format!("--backend {backend} --normalize unit --dataset"));
        command.arg(UNREADABLE.join("image.png")).arg("--model").arg(UNREADABLE.join(format!("sine.{format}")));
        let result = Finished::of(&mut command).expect(0).json();
        assert!(result["verification"]["status"] == "unverified" && has_warning(&result, "unverified"));
        assert_eq!((&result["status"], &result["model"]["macs"]), (&json!("complete"), &json!(0)));
        for entry in result["predictions"][0]["top5"].as_array().unwrap() {
            let wanted = number(&expected[number(&entry["class"]) as usize]);
            assert!((number(&entry["score"]) - wanted).abs() < 1e-4, "{backend}: {entry} is not {wanted}");
        }
        Finished::of(command.args(["--backend", "cpu"])).refused(1, &["icbench cannot run 1 of"]);
    }
}

/// The runtimes' own faults. Whether they show depends on the processor, so each is allowed and none is required.
fn may_lose_accuracy(backend: &str, model: &str) -> bool {
    let on_openvino = [
        "keras_mobilenet_v1_0.25_128_int8.tflite",
        "pretrainedResnet_quant.tflite",
        "tf2_mobilenet_v2_1.0_224_ptq.tflite",
    ];
    (backend == "openvino" && on_openvino.contains(&model))
        || (backend == "onnxruntime" && model.contains("shufflenet"))
}

/// Runs every model with one of `extensions` on the 200 photographs. Returns how many there were.
fn check_models(backend: &str, extensions: &[&str]) -> usize {
    let (references, mut models) = (rows("reference/accuracy.csv"), rows("models/models.csv"));
    models.retain(|row| extensions.iter().any(|extension| row[0].ends_with(extension)));
    for row in &models {
        let (name, normalize) = (row[0].as_str(), &row[1]);
        let reference = references.iter().find(|row| row[0] == name).unwrap();
        let arguments = format!("--backend {backend} --model data:models/{name} --normalize {normalize}");
        if (backend, name) == ("openvino", "shufflenet-v2-12-int8.onnx") {
            run(&arguments).refused(1, &["OpenVINO", "cannot load the model", "QLinearConv"]);
            continue;
        }
        // The photographs' labels are not those of the models without an accuracy.
        let labels = if reference[3].is_empty() { "--labels none" } else { "" };
        let result = result(&format!("{arguments} --dataset data:imagenet-200 --preprocess inception {labels}"));
        let is_float = ["float", "Resnet.tflite"].iter().any(|word| name.contains(word));
        assert_eq!(result["verification"]["status"], if is_float { "passed" } else { "unverified" }, "{name}");

        let agreement = agreement(&result, name, &reference[1]);
        let is_warned = has_warning(&result, "low_agreement");
        // Our integers are the reference's, but our photographs' pixels differ a little from those it was given.
        assert!(if is_warned { agreement < 0.88 } else { agreement >= 0.82 }, "{name} agrees on {agreement}");
        if may_lose_accuracy(backend, name) {
            continue;
        }
        assert!(!is_warned, "{name}");
        let bound = if name.contains("v3_small") { 0.05 } else { 0.025 };
        for (field, expected) in [("top1", &reference[3]), ("top5", &reference[4])] {
            let Ok(expected) = expected.parse::<f64>() else { continue };
            let actual = number(&result["accuracy"][field]);
            assert!((actual - expected).abs() <= bound + 1e-9, "{name}: {field} is {actual}, not {expected}");
        }
    }
    models.len()
}

/// The share of the result's best classes that are those of the stored reference run.
fn agreement(result: &Value, model: &str, runtime: &str) -> f64 {
    let stored = rows(&format!("reference/top5/{}.{runtime}.csv", model.rsplit_once('.').unwrap().0));
    let (ours, offset) = (best_classes(result), number(&result["model"]["label_offset"]));
    let agreeing = ours.iter().zip(&stored).filter(|(class, row)| (number(class) + offset).to_string() == row[1]);
    agreeing.count() as f64 / ours.len() as f64
}

#[test]
#[ignore = "needs the test data and Python with the runtimes"]
fn every_model_keeps_its_accuracy_on_litert_needs_data_needs_python() {
    assert_eq!(check_models("litert", &[".tflite"]), 11);
}

#[test]
#[ignore = "needs the test data and Python with the runtimes"]
fn every_model_keeps_its_accuracy_on_onnxruntime_needs_data_needs_python() {
    assert_eq!(check_models("onnxruntime", &[".onnx"]), 2);
}

#[test]
#[ignore = "needs the test data and Python with the runtimes"]
fn every_model_keeps_its_accuracy_on_openvino_needs_data_needs_python() {
    assert_eq!(check_models("openvino", &[".tflite", ".onnx"]), 13);
}

#[test]
#[ignore = "needs the test data and Python with the runtimes"]
fn a_batch_gives_the_single_images_answers_or_is_refused_needs_data_needs_python() {
    let arguments = |backend, model| format!("--backend {backend} --model data:models/{model}");
    for (backend, model) in
        [("litert", "mobilenet_v1_0.25_224_float.tflite"), ("openvino", "keras_mobilenet_v1_0.25_128_float.tflite")]
    {
        let [single, batch] = [1, 4].map(|size| result(&format!("{} --batch-size {size}", arguments(backend, model))));
        assert!(batch["verification"]["status"] == "passed" && batch["model"]["input_shape"][0] == 4);
        assert_eq!(best_classes(&batch), best_classes(&single), "{backend}");
    }
    for (backend, model, cause) in [
        // Running this one would crash LiteRT.
        ("litert", "keras_mobilenet_v1_0.25_128_float.tflite", "does not follow a change of the batch size to 4"),
        ("litert", "mobilenet_v1_0.25_128_quant.tflite", "cannot load the model"),
        ("onnxruntime", "mobilenet_v1_0.5_128_quant.onnx", "fixes the shape"),
    ] {
        run(&format!("{} --batch-size 4", arguments(backend, model))).refused(1, &[cause]);
    }
}

#[test]
#[ignore = "needs the test data and Python with the runtimes"]
fn a_damaged_file_is_refused_before_a_runtime_sees_it_needs_data_needs_python() {
    let sandbox = Sandbox::new();
    for (backend, name) in [("litert", "vww_96_int8.tflite"), ("onnxruntime", "shufflenet-v2-12-int8.onnx")] {
        sandbox.write(name, &fs::read(data(&format!("models/{name}"))).unwrap()[..50_000]);
        Finished::of(&mut command(&sandbox, &format!("--backend {backend} --model {name}")))
            .refused(1, &[name, "damaged"]);
    }
}

/// Dawn, on which the accelerator is built, turns down Debian 12's software driver.
#[test]
#[ignore = "needs Python with LiteRT, and a Vulkan driver that its WebGPU accelerator accepts"]
fn litert_runs_on_webgpu_when_a_device_is_named_needs_python_needs_webgpu() {
    let sandbox = Sandbox::new();
    let driver = std::env::var_os("ICBENCH_TEST_WEBGPU").expect("ICBENCH_TEST_WEBGPU names a driver's manifest");
    let with_driver =
        |mut command: Command| Finished::of(command.env("VK_DRIVER_FILES", &driver).env("VK_ICD_FILENAMES", &driver));
    let run_in = |precision: &str| {
        with_driver(command(&sandbox, &format!("{TINY} --backend litert --device 0 --precision {precision}")))
    };
    let error_in = |precision| {
        let result = run_in(precision).expect(0).json();
        assert!(result["verification"]["status"] == "passed" && result["device"]["type"] != "cpu");
        assert!(result["key"].as_str().unwrap().contains(" webgpu ") && result["config"]["device"] == "0");
        number(&result["verification"]["max_error"])
    };
    let single = error_in("f32");
    if with_driver(sandbox.command("devices")).expect(0).stdout.contains(" f16,") {
        let half = error_in("f16");
        assert!(half > 10.0 * single, "f16 is off by {half} and f32 by {single}, so one of them was not used");
    } else {
        run_in("f16").refused(1, &["--precision f16", "does not have it"]);
    }
}
