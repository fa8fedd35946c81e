//! Accuracy is right by default: how a model is fed and read comes from flags, the model or a trial, or there is none.

mod fixture;
mod labels;

use serde_json::{Value, json};

use self::fixture::*;
use crate::support::{Finished, Sandbox, has_warning, number};

fn caffe([red, green, blue]: Colour) -> [f32; 3] {
    [f32::from(blue) - 103.939, f32::from(green) - 116.779, f32::from(red) - 123.68]
}

fn shades_under(mapping: impl Fn(Colour) -> [f32; 3]) -> Sandbox {
    let sandbox = Sandbox::new();
    Onnx::new().nearest("y", SHADES.map(mapping)).write(&sandbox);
    class_folders(&sandbox, (0..).zip(SHADES));
    sandbox
}

#[test]
fn an_unstated_normalisation_and_channel_order_are_measured() {
    let symmetric = |colour| unit(colour).map(|share| 2.0 * share - 1.0);
    for (mapping, normalize, order) in [
        (&imagenet as &dyn Fn(Colour) -> [f32; 3], "imagenet", "rgb"),
        (&unit, "unit", "rgb"),
        (&symmetric, "symmetric", "rgb"),
        (&|[red, green, blue]: Colour| [blue, green, red].map(f32::from), "none", "bgr"),
        (&caffe, "caffe", "bgr"),
    ] {
        let result = run(&shades_under(mapping), "");
        assert_eq!(result["accuracy"]["top1"], 1.0, "{normalize}");
        assert_eq!(part(&result, "channel_order"), format!("{order} measured"));
        assert_eq!(result["input"]["normalize"]["source"], "measured");
        let candidates = result["input"]["candidates"].as_array().unwrap();
        assert!(candidates.iter().any(|tried| tried["normalize"] == normalize && tried["top1"] == 1.0));
    }
}

#[test]
fn flags_state_any_mean_and_deviation_in_either_unit() {
    let own = |colour| unit(colour).map(|share| (share - 0.9) / 0.01);
    let sandbox = shades_under(own);
    for flags in ["--mean 0.9,0.9,0.9 --std 0.01", "--normalize none --mean 229.5 --std 2.55,2.55,2.55"] {
        let result = run(&sandbox, flags);
        assert_eq!(
            (&result["accuracy"]["top1"], &result["input"]["normalize"]["source"]),
            (&json!(1.0), &json!("flag"))
        );
    }
    assert_eq!(top1(&shades_under(caffe), "--channel-order bgr --normalize none --mean 123.68,116.779,103.939"), 1.0);
    assert_eq!(top1(&shades_under(|colour| unit(colour).map(|share| share * 50.0)), "--std 0.02"), 1.0);
    sandbox.icbench("run --mean 123,116,103").refused(2, &["--mean", "--normalize none"]);
    sandbox.icbench("run --normalize imagenet --std 2").refused(2, &["imagenet", "--std"]);
    sandbox.icbench("run --std 1,0,1").refused(2, &["--std"]);
}

#[test]
fn at_chance_there_is_no_accuracy_unless_everything_is_stated() {
    let sandbox = shades_under(|[red, _, _]| [900.0 + f32::from(red); 3]);
    let finished = sandbox.icbench("run --model m.pbtxt --dataset data --duration 0 --output r.json").expect(0);
    let result = sandbox.json("r.json");
    assert!(result["accuracy"].is_null() && result["timing"]["predict"].is_object());
    assert!(finished.stdout.contains("at chance") && finished.stdout.contains("--normalize"), "{}", finished.stdout);
    assert_eq!(part(&result, "normalize"), "imagenet assumed");
    assert!(sandbox.result("--from r.json")["accuracy"].is_null());
    assert_eq!(top1(&sandbox, "--normalize unit --channel-order rgb --preprocess inception"), 0.25);
}

#[test]
fn too_few_images_to_part_two_feeds_give_no_accuracy() {
    let sandbox = Sandbox::new();
    Onnx::new().nearest("y", SHADES.map(unit)).write(&sandbox);
    SHADES.iter().enumerate().for_each(|(class, &shade)| paint(&sandbox, &format!("data/{class}/0.bmp"), shade));
    let result = run(&sandbox, "");
    assert!(result["accuracy"].is_null() || result["accuracy"]["top1"] == 1.0, "{}", result["accuracy"]);
    assert_eq!(top1(&sandbox, "--normalize unit"), 1.0);
}

#[test]
#[ignore = "needs Python"]
fn the_figures_by_class_are_those_of_scikit_learn_needs_python() {
    let sandbox = Sandbox::new();
    Onnx::new().nearest("y", SHADES.map(unit)).write(&sandbox);
    let mut random = fastrand::Rng::with_seed(1);
    for image in 0..90 {
        let label = [0, 0, 0, 1, 1, 3][image % 6];
        let shown = if random.bool() { label } else { random.usize(..4) };
        paint(&sandbox, &format!("data/{label}/{image}.bmp"), SHADES[shown]);
    }
    let flags = "--normalize unit --channel-order rgb --label-mapping from-0 --duration 0 --output r.json";
    let summary = sandbox.icbench(&format!("run --model m.pbtxt --dataset data {flags}")).expect(0).stdout;
    assert!(summary.contains("  worst  ") && summary.contains("balanced top-1"), "{summary}");
    let confusions: usize = crate::support::python("by_class.py", [sandbox.path("r.json")]).trim().parse().unwrap();
    assert!(confusions > 5);
}

#[test]
fn what_is_printed_or_stored_can_be_given_back() {
    let sandbox = shades_under(unit);
    let first = "--model m.pbtxt --dataset data --duration 0 --crop 0.9 --interpolation bicubic --mean 0,0,0.001";
    let summary = sandbox.icbench(&format!("run {first} --output r.json")).expect(0).stdout;
    let stored = sandbox.json("r.json");

    let line = summary.lines().find_map(|line| line.trim().strip_prefix("input")).unwrap();
    let printed = line.split("; ").flat_map(|group| shlex::split(group.split_once(": ").unwrap().1).unwrap());
    let mut from_summary = sandbox.command("run --model m.pbtxt --dataset data --duration 0 --output -");
    from_summary.args(printed);
    let mut from_config = sandbox.command("run --output -");
    for (name, value) in stored["config"].as_object().unwrap() {
        if !value.is_null() && !["output", "normalize_in"].contains(&name.as_str()) {
            from_config.arg(format!("--{}={}", name.replace('_', "-"), value.to_string().replace('"', "")));
        }
    }
    for mut command in [from_summary, from_config] {
        assert_eq!(Finished::of(&mut command).expect(0).json()["predictions"], stored["predictions"]);
    }
}

#[test]
fn properties_of_the_file_give_the_mapping_the_order_and_the_names() {
    let sandbox = Sandbox::new();
    class_folders(&sandbox, ["rust", "clay", "navy", "slate"].into_iter().zip(SHADES));
    let ultralytics = Onnx::new().nearest("y", SHADES.map(unit)).property("author", "Ultralytics");
    let names = "{0: 'rust', 1: 'clay', 2: 'navy', 3: 'slate'}";
    ultralytics.property("task", "classify").property("imgsz", "[16, 16]").property("names", names).write(&sandbox);
    let result = run(&sandbox, "");
    assert_eq!(result["accuracy"]["top1"], 1.0);
    assert_eq!([part(&result, "normalize"), part(&result, "label_mapping")], ["unit model", "names model"]);
    assert!(sandbox.icbench("run --model m.pbtxt --dataset data/navy/0.bmp --duration 0").stdout.contains("navy (2)"));

    let in_text_order = [1, 2, 0, 3].map(|class| [2, 1, 0].map(|colour| f32::from(SHADES[class][colour])));
    let windows = Onnx::new().nearest("y", in_text_order).property("Image.BitmapPixelFormat", "Bgr8");
    windows.property("Image.NominalPixelRange", "NominalRange_0_255").write(&sandbox);
    let result = run(&sandbox, "");
    assert_eq!(result["accuracy"]["top1"], 1.0);
    assert_eq!([part(&result, "normalize"), part(&result, "channel_order")], ["none model", "bgr model"]);
}

#[test]
fn a_model_that_rescales_its_input_is_given_plain_pixels() {
    let sandbox = shades_under(unit);
    let rescaled = Onnx::taking([1, SIDE, SIDE, 3]).then("Mul", "scaled", &[(&[1], &[1.0 / 255.0])], "");
    let planar = rescaled.then("Transpose", "planes", &[], "attribute { name: 'perm' ints: [0, 3, 1, 2] type: INTS }");
    planar.nearest("y", SHADES.map(unit)).write(&sandbox);
    let result = run(&sandbox, "");
    assert_eq!((&result["accuracy"]["top1"], part(&result, "normalize")), (&json!(1.0), "none model".into()));
}

/// Class 1 has a bright frame, which any crop removes.
fn framed(side: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let is_frame = |side: usize, x: usize, y: usize| [x, y].iter().any(|&at| at < side / 16 || at >= side - side / 16);
    let weight =
        |index: usize| f32::from(index >= 3 * SIDE * SIDE && is_frame(SIDE, index % SIDE, index / SIDE % SIDE));
    let weights: Vec<f32> = (0..6 * SIDE * SIDE).map(weight).collect();
    let model = Onnx::new().then("Conv", "sums", &[(&[2, 3, SIDE, SIDE], &weights)], "");
    model.then("Flatten", "y", &[], "").output(2).write(&sandbox);
    for index in 0..40 {
        let class = index % 2;
        let picture = bitmap(side, |x, y| if is_frame(side, x, y) && class == 1 { [250; 3] } else { [60; 3] });
        sandbox.write(&format!("data/{class}/{index}.bmp"), picture);
    }
    sandbox
}

#[test]
fn an_image_of_the_models_size_is_used_whole_unless_a_recipe_is_stated() {
    let sandbox = framed(SIDE);
    let result = run(&sandbox, "");
    assert_eq!((&result["accuracy"]["top1"], &result["config"]["preprocess"]), (&json!(1.0), &json!("stretch")));
    assert_eq!(top1(&sandbox, "--normalize imagenet --preprocess inception"), 0.5);
    assert_eq!(top1(&sandbox, "--normalize imagenet --preprocess inception --exact-size whole"), 1.0);
}

#[test]
fn a_recipe_is_measured_where_it_matters() {
    let result = run(&framed(4 * SIDE), "");
    assert_eq!((&result["accuracy"]["top1"], part(&result, "preprocess")), (&json!(1.0), "stretch measured".into()));
}

#[test]
fn an_open_size_may_be_oblong_and_is_measured_where_accuracy_depends_on_it() {
    let sandbox = Sandbox::new();
    // The answer is whether neighbouring pixels differ, which enlarging an image hides.
    let model =
        Onnx::taking([1, 3, 0, 0]).then("Conv", "steps", &[(&[1, 3, 1, 2], &[1.0, -1.0, 0.0, 0.0, 0.0, 0.0])], "");
    let model = model.then("Abs", "sizes", &[], "").then("GlobalAveragePool", "mean", &[], "");
    let model = model.then("Conv", "map", &[(&[2, 1, 1, 1], &[0.0, 1.0]), (&[2], &[0.9, 0.0])], "");
    model.then("Flatten", "y", &[], "").output(2).write(&sandbox);
    for index in 0..20 {
        let stripes = bitmap(20, |x, _| [255 * (x % 2 * (index % 2)) as u8; 3]);
        sandbox.write(&format!("data/{}/{index}.bmp", index % 2), stripes);
    }
    let result = run(&sandbox, "--normalize unit");
    assert_eq!((&result["accuracy"]["top1"], part(&result, "resolution")), (&json!(1.0), "20 measured".into()));
    assert!(!has_warning(&result, "resolution_assumed"));

    for model in ["--model m.pbtxt", "--multiplier 0.25"] {
        let result = sandbox.result(&format!("{model} --resolution 48x192"));
        assert_eq!(result["model"]["input_shape"], json!([1, 48, 192, 3]));
        assert_eq!(result["config"]["resolution"], "48x192");
    }
}

#[test]
fn the_output_with_the_scores_is_measured_or_named() {
    let sandbox = shades_under(imagenet);
    let features = Onnx::new().nearest("features", (0..7).map(|index| [index as f32; 3]));
    features.branch("x").nearest("logits", SHADES.map(imagenet)).write(&sandbox);
    let result = run(&sandbox, "");
    assert_eq!((&result["accuracy"]["top1"], part(&result, "scores")), (&json!(1.0), "logits measured".into()));
    for name in ["logits", "1"] {
        assert_eq!(part(&run(&sandbox, &format!("--scores {name}")), "scores"), "logits flag");
    }
    assert!(has_warning(&sandbox.result("--model m.pbtxt"), "several_outputs"));
    sandbox.icbench("run --model m.pbtxt --scores probs").refused(2, &["`probs`", "`features`, `logits`"]);
}

#[test]
fn one_output_is_two_classes_as_a_probability_or_a_logit() {
    let sandbox = Sandbox::new();
    // The light pictures have a logit between 0 and 0.5.
    class_folders(&sandbox, [("dark", [20; 3]), ("light", [135; 3])]);
    sandbox.write("all_wrong.txt", String::from_iter((0..10).map(|index| format!("light/{index}.bmp 0\n"))));
    for last in ["Sigmoid", "Identity"] {
        let sum = Onnx::new().then("Conv", "sum", &[(&[1, 3, 1, 1], &[0.25; 3])], "");
        let logit = sum.then("GlobalAveragePool", "mean", &[], "").then("Flatten", "logit", &[], "");
        logit.then(last, "y", &[], "").output(1).write(&sandbox);
        assert_eq!([top1(&sandbox, ""), top1(&sandbox, "--labels all_wrong.txt")], [1.0, 0.0], "{last}");
        let one = sandbox.result("--model m.pbtxt --dataset data/light/0.bmp");
        assert_eq!(one["predictions"][0]["top5"][0]["class"], 1);
    }
}

#[test]
fn classes_present_scores_among_the_datasets_own_classes() {
    let sandbox = Sandbox::new();
    let centre = |class: usize| match class {
        0 | 1 => imagenet(PRIMARIES[class]).map(|value| value + 0.1),
        500 | 501 => imagenet(PRIMARIES[class - 500]),
        _ => [50.0; 3],
    };
    Onnx::new().nearest("y", (0..1000).map(centre)).write(&sandbox);
    class_folders(&sandbox, ["n01440764", "n01443537"].into_iter().zip(PRIMARIES));
    assert_eq!([top1(&sandbox, ""), top1(&sandbox, "--classes present")], [0.0, 1.0]);
    sandbox.icbench("run --model m.pbtxt --classes present").refused(2, &["--classes present", "labels"]);
}

#[test]
fn one_unlabelled_image_is_doubted_only_where_the_conventions_disagree() {
    let sandbox = shades_under(unit);
    let doubts =
        |flags: &str| has_warning(&sandbox.result(&format!("--model m.pbtxt {flags}")), "conventions_disagree");
    assert!(doubts("--dataset data/1/0.bmp") && !doubts("--dataset data/1/0.bmp --normalize unit"));
    Onnx::new().nearest("y", [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]).write(&sandbox);
    assert!(!doubts("--dataset data/0/0.bmp"));
}

#[test]
fn how_a_run_is_timed_does_not_change_what_is_measured() {
    let sandbox = shades_under(unit);
    let plain = run(&sandbox, "");
    let other = run(&sandbox, "--backend reference --layout nchw --batch-size 3 --skip-images 30 --batch-count 1");
    assert_eq!(other["input"]["candidates"], plain["input"]["candidates"]);
    assert_eq!(part(&other, "normalize"), part(&plain, "normalize"));
}

#[test]
#[ignore = "needs the test data"]
fn a_checkpoint_and_its_exports_give_the_same_predictions_needs_data() {
    fn top_fives(result: &Value) -> impl Iterator<Item = &Value> {
        result["predictions"].as_array().unwrap().iter().flat_map(|image| image["top5"].as_array().unwrap())
    }
    let classes = |result: &Value| Vec::from_iter(top_fives(result).map(|entry| entry["class"].clone()));
    let sandbox = Sandbox::new();
    for checkpoint in ["timm_mobilenetv3_small_050", "transformers_mobilenet_v2_0.35", "ck_mobilenet_v1_0.25_224"] {
        let weights = format!("--weights data:checkpoints/{checkpoint}");
        let original = sandbox.result(&weights);
        for file in ["export.onnx", "export.tflite"] {
            sandbox.icbench(&format!("export-model {weights} --output {file}")).expect(0);
            let exported = sandbox.result(&format!("--model {file}"));
            for field in ["preprocess", "normalize", "channel_order", "exact_size"] {
                assert_eq!(exported["config"][field], original["config"][field], "{checkpoint} as {file}");
            }
            // TFLite spells a hard sigmoid in steps, which round differently.
            assert_eq!(classes(&exported), classes(&original), "{checkpoint} as {file}");
            let scores = top_fives(&exported).zip(top_fives(&original));
            assert!(scores.into_iter().all(|(a, b)| (number(&a["score"]) - number(&b["score"])).abs() < 1e-4));
        }
    }
}
