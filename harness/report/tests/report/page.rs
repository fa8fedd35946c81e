use std::process::Command;
use std::sync::Mutex;

use icbench_report::html::{self, Options};

use super::*;

/// `drive_page.py` expects this name, and the other figures here.
const MARKUP: &str = "</script><!--<img src=x onerror=alert(1)>&amp;";

/// Runs one scenario of `drive_page.py` on the folder's report.
pub fn drive(folder: &Folder, options: &Options, scenario: &str) {
    folder.write("report.html", html::page(&folder.read(Detail::Charts), options).unwrap());
    let python = std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON names an interpreter");
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = Command::new(python);
    command.arg("-B").arg(package.join("tests/drive_page.py")).arg(scenario).arg(folder.path().join("report.html"));
    let output = command.env("PYTHONPATH", package.join("../../scripts")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_name_cannot_add_markup_to_the_page() {
    let page = |text| {
        let options = Options { title: Some(text), ..Options::default() };
        html::page(&Folder::of([result(text, 1.0)]).read(Detail::Charts), &options).unwrap()
    };
    assert_eq!(page(MARKUP).matches('<').count(), page("plain").matches('<').count());
}

#[test]
#[ignore = "needs Python and Chromium"]
fn the_page_sorts_filters_and_charts_needs_python_needs_chromium() {
    let scored = |model, ms, top1| result(model, ms).with("accuracy", accuracy(top1));
    let layer = json!({"nodes": [MARKUP, "relu"], "kernel": MARKUP, "median_ms": 1.0, "fma_share": 0.5});
    let marked = |ms| scored(MARKUP, ms, 0.6).with("tags.note", MARKUP).with("profile.layers", json!([layer]));
    let folder = Folder::of([
        scored("small", 2.0, 0.5).with("tags.night", "1"),
        scored("large", 30.0, 0.7).with("tags.night", "12"),
        scored("large", 10.0, 0.7).with("key", "large gpu").with("device.backend", "gpu"),
        scored("elsewhere", 40.0, 0.9).with("dataset.fingerprint", "other"),
        marked(4.0),
        marked(5.0).with("started_at", "2026-03-09T10:00:00Z"),
        result("seeded", 100.0),
        failure().with("error", MARKUP),
    ]);
    folder.add("tmp-ck-timer.json", &ck_timers(0.25));
    drive(&folder, &Options::default(), "mixed");
}

#[test]
#[ignore = "needs Python and Chromium"]
fn the_page_of_ten_thousand_points_stays_small_needs_python_needs_chromium() {
    let mut random = fastrand::Rng::with_seed(1);
    let point = |index: u32| {
        let (model, backend) = (format!("m{}x", index / 2), ["cpu", "gpu"][index as usize % 2]);
        let run = result(&model, 1.0 + f64::from(index)).with("key", format!("{model} {backend}"));
        run.with("device.backend", backend).with("accuracy", accuracy(0.1 + 0.8 * random.f64()))
    };
    drive(&Folder::of((0..10_000).map(point)), &Options::default(), "large");
}

/// What the page calls the model of each result, in the order of the names.
fn model_names(results: impl IntoIterator<Item = Value>) -> Vec<String> {
    let page = html::page(&Folder::of(results).read(Detail::Charts), &Options::default()).unwrap();
    let data = parse(page.split_once("application/json\">").unwrap().1.split_once("</script>").unwrap().0);
    let name = |point: &Value| data["strings"][point["model"].as_u64().unwrap() as usize].as_str().unwrap().to_owned();
    let mut names: Vec<_> = data["points"].as_array().unwrap().iter().map(name).collect();
    names.sort();
    names
}

#[test]
fn models_are_named_with_no_more_of_their_paths_than_tells_them_apart() {
    let hashed = |name, digit: &str| result(name, 1.0).with("model.sha256", digit.repeat(64));
    let file = |path, digit| hashed("net.onnx", digit).with("config.model", path);
    let checkpoint = |name, weights, digit| hashed(name, digit).with("config.weights", weights);
    let cases = [
        (vec![file("/home/a/net.onnx", "1")], vec!["net.onnx"]),
        (vec![file("/home/a/net.onnx", "1"), file("copy/net.onnx", "1")], vec!["net.onnx"]),
        (
            vec![file("/home/a/out/net.onnx", "1"), file("/home/b/out/net.onnx", "2")],
            vec!["a/out/net.onnx", "b/out/net.onnx"],
        ),
        (
            vec![file("/home/net.onnx", "1"), file("/home/net.onnx", "2")],
            vec!["net.onnx (111111)", "net.onnx (222222)"],
        ),
        (vec![checkpoint("v2-96", "hf:team/net", "1")], vec!["team/net"]),
        (
            vec![checkpoint("v2-96", "hf:team/net", "1"), checkpoint("v2-128", "hf:team/net", "1")],
            vec!["team/net (v2-128)", "team/net (v2-96)"],
        ),
        (
            vec![checkpoint("v2", "/runs/first/", "1"), checkpoint("v2", "/runs/second", "2")],
            vec!["v2 (first)", "v2 (second)"],
        ),
    ];
    for (results, expected) in cases {
        assert_eq!(model_names(results), expected);
    }
}

/// Seven images of three classes. `images` are those of its most confident mistakes.
fn mistaken(images: &[&str]) -> Value {
    let answers = [(3, 3), (3, 3), (3, 5), (3, 900), (5, 5), (8, 3), (8, 3)];
    let prediction = |(label, best)| json!({"image": "a.jpg", "label": label, "top5": [{"class": best}]});
    let class = |class, name, images, top1| json!({"class": class, "name": name, "images": images, "top1": top1});
    let owl_for_cat = || json!({"label": 8, "label_name": "owl", "predicted": 3, "predicted_name": "cat"});
    let mistake = |(&image, score): (&&str, f64)| owl_for_cat().with("image", image).with("score", score);
    result("net", 1.0)
        .with("config.dataset", "pets")
        .with("dataset.split", "val")
        .with("predictions", answers.map(prediction).to_vec())
        .with("accuracy", accuracy(3.0 / 7.0))
        .with("accuracy.balanced_top1", 0.5)
        .with("accuracy.per_class", vec![class(3, "cat", 4, 0.5), class(5, MARKUP, 1, 1.0), class(8, "owl", 2, 0.0)])
        .with("accuracy.confusions", vec![owl_for_cat().with("images", 2)])
        .with("accuracy.mistakes", images.iter().zip([0.75, 0.5, 0.25]).map(mistake).collect::<Vec<_>>())
}

#[test]
fn each_thumbnail_is_made_once_and_from_within_the_dataset() {
    let run = mistaken(&["val/owl/1.jpg", "../../private.jpg", "/private.jpg"]);
    let folder = Folder::of([run.clone(), run.with("key", "net gpu")]);
    let asked = Mutex::new(Vec::new());
    let make = |path: &Path| {
        asked.lock().unwrap().push(path.to_owned());
        Some(b"picture".to_vec())
    };
    let options = Options { make_thumbnail: Some(&make), ..Options::default() };
    let page = html::page(&folder.read(Detail::Charts), &options).unwrap();
    assert_eq!(*asked.lock().unwrap(), [Path::new("pets/val/owl/1.jpg")]);
    assert_eq!(page.matches("cGljdHVyZQ==").count(), 1);
}

#[test]
#[ignore = "needs Python and Chromium"]
fn the_page_shows_where_a_model_goes_wrong_needs_python_needs_chromium() {
    let run = mistaken(&["owl/1.jpg", "gone.jpg"])
        .with("input.resolution", json!({"value": 224, "source": "model"}))
        .with("input.normalize", json!({"value": "imagenet", "source": "measured"}))
        .with("warnings", json!([{"code": "debug_build", "message": "this is a debug build"}]));
    let make = |path: &Path| path.ends_with("owl/1.jpg").then(|| b"picture".to_vec());
    drive(&Folder::of([run]), &Options { make_thumbnail: Some(&make), ..Options::default() }, "mistakes");
}

#[test]
#[ignore = "needs Python and Chromium"]
fn the_page_can_be_shared_needs_python_needs_chromium() {
    let scored = |model: &str, backend: &str, ms, top1| {
        let run = result(model, ms).with("key", format!("{model} {backend}")).with("device.backend", backend);
        run.with("accuracy", accuracy(top1)).with("host.cpu", "Intel(R) Xeon(R) CPU E5 v2 @ 2.20GHz")
    };
    let on_board = |run: Value| run.with("host.cpu", "Cortex-A76");
    let file = |folder: &str, ms, top1| {
        let run = scored("model.onnx", "cpu", ms, top1).with("config.model", format!("/home/{folder}/model.onnx"));
        run.with("model.sha256", folder)
    };
    let warning = |code, message| json!([{"code": code, "message": message}]);
    let layer = |name, ms| json!({"nodes": [name], "kernel": "gemm", "median_ms": ms});
    let layers = vec![layer("first", 0.2), layer("second", 0.7), layer("third", 0.1)];
    let contents = "dataset.content_sha256";
    let folder = Folder::of([
        scored("mobilenet_v1_0.25_128_quant.tflite", "cpu", 1.0, 0.45).with("profile.layers", layers),
        scored("mobilenet_v1_0.25_128_quant.tflite", "litert", 2.0, 0.45),
        scored("mobilenet_v1_0.25_128_quant.tflite", "openvino", 4.0, 0.44),
        scored("mobilenet_v2.tflite", "cpu", 4.0, 0.7).with("warnings", warning("busy_machine", "others used 80%")),
        scored("mobilenet_v2.tflite", "litert", 8.0, 0.7).with("warnings", warning("open_dimension", "using 1")),
        scored("mobilenet_v2.tflite", "openvino", 16.0, 0.69).with(contents, "first"),
        scored("slow_on_cpu.tflite", "cpu", 128.0, 0.6),
        scored("slow_on_cpu.tflite", "litert", 4.0, 0.6),
        on_board(scored("mobilenet_v2.tflite", "cpu", 40.0, 0.7)),
        file("old", 2.2, 0.52),
        file("new", 2.4, 0.55),
        scored("mobilenet-v3", "cpu", 150.0, 0.8).with("config.weights", "hf:timm/mobilenetv3_large"),
        scored(&format!("{MARKUP}\u{1}#%"), "cpu", 20.0, 0.5),
        scored("pets", "cpu", 9.0, 0.99).with("dataset.fingerprint", "pets").with(contents, "before"),
        scored("retouched", "cpu", 9.0, 0.95).with("dataset.fingerprint", "pets").with(contents, "after"),
    ]);
    drive(&folder, &Options { title: Some(MARKUP), latency_budget_ms: Some(5.0), make_thumbnail: None }, "sharing");
}
