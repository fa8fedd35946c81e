//! Datasets as they are downloaded, and readings of their labels.

use super::fixture::*;
use crate::support::Sandbox;

fn twelve_colours() -> [Colour; 12] {
    std::array::from_fn(|class| {
        [20 + 100 * (class % 3) as u8, 30 + 190 * (class / 3 % 2) as u8, 40 + 170 * (class / 6) as u8]
    })
}

/// Twelve pictures of three colours in `data`, and the class of each by its name.
fn flat_folder() -> (Sandbox, Vec<(String, usize)>) {
    let sandbox = Sandbox::new();
    Onnx::new().nearest("y", PRIMARIES.map(imagenet)).write(&sandbox);
    let truth: Vec<_> = (0..12).map(|index| (format!("p{index:02}.bmp"), index % 3)).collect();
    truth.iter().for_each(|(name, class)| paint(&sandbox, &format!("data/{name}"), PRIMARIES[*class]));
    (sandbox, truth)
}

#[test]
fn numbered_folders_are_read_in_the_order_that_the_model_was_trained_in() {
    for (first, is_in_text_order, mapping) in
        [(0, true, "text-order"), (1, true, "text-order"), (0, false, "from-0"), (1, false, "from-1")]
    {
        let sandbox = Sandbox::new();
        Onnx::new().nearest("y", twelve_colours().map(imagenet)).write(&sandbox);
        let mut names: Vec<String> = (first..first + 12).map(|number| number.to_string()).collect();
        if is_in_text_order {
            names.sort();
        }
        class_folders(&sandbox, names.iter().zip(twelve_colours()));
        let result = run(&sandbox, "");
        assert_eq!(result["accuracy"]["top1"], 1.0);
        assert_eq!(part(&result, "label_mapping"), format!("{mapping} measured"));
        sandbox.write("names.txt", names.join("\n"));
        assert_eq!(top1(&sandbox, "--class-names names.txt"), 1.0);
    }
}

#[test]
fn labels_from_one_are_found_out_although_they_stay_in_range() {
    let (sandbox, truth) = flat_folder();
    Onnx::new().nearest("y", PRIMARIES.map(imagenet).into_iter().chain([[9.0; 3]; 4])).write(&sandbox);
    sandbox
        .write("data/val.txt", String::from_iter(truth.iter().map(|(name, class)| format!("{name} {}\n", class + 1))));
    let result = run(&sandbox, "");
    assert_eq!(result["accuracy"]["top1"], 1.0);
    assert_eq!(part(&result, "label_mapping"), "from-1 measured");
    assert_eq!(top1(&sandbox, "--normalize imagenet --channel-order rgb --label-mapping from-0"), 0.0);
}

#[test]
fn two_readings_that_fit_equally_give_no_accuracy() {
    let sandbox = Sandbox::new();
    Onnx::new().nearest("y", twelve_colours().map(imagenet)).write(&sandbox);
    let mut in_text_order: Vec<usize> = (0..12).collect();
    in_text_order.sort_by_key(usize::to_string);
    for (class, colour) in twelve_colours().into_iter().enumerate() {
        for index in 0..8 {
            let folder = if index % 2 == 0 { class } else { in_text_order[class] };
            paint(&sandbox, &format!("data/{folder}/{class}-{index}.bmp"), colour);
        }
    }
    let result = run(&sandbox, "");
    assert!(result["accuracy"].is_null(), "{}", result["input"]);
    assert!(result["no_accuracy"].as_str().unwrap().contains("--label-mapping"));
    assert_eq!(top1(&sandbox, "--label-mapping text-order"), 56.0 / 96.0);
}

#[test]
fn folders_in_another_order_than_the_models_give_no_accuracy() {
    let sandbox = Sandbox::new();
    Onnx::new().nearest("y", [[1.0; 3], [-1.0; 3]]).write(&sandbox);
    class_folders(&sandbox, [("dark", [20; 3]), ("light", [230; 3])]);
    let result = run(&sandbox, "--normalize symmetric --channel-order rgb --preprocess stretch");
    assert!(result["accuracy"].is_null() && result["no_accuracy"].as_str().unwrap().contains("--class-names"));
}

#[test]
fn every_common_kind_of_label_file_is_read() {
    let (sandbox, truth) = flat_folder();
    let lines = |line: fn(&str, usize) -> String| {
        String::from_iter(truth.iter().map(|(name, class)| line(name, *class) + "\n"))
    };
    let one_hot = lines(|name, class| format!("{name}, {}", ["1, 0, 0", "0, 1, 0", "0, 0, 1"][class]));
    for (file, text) in [
        ("bare.txt", lines(|_, class| class.to_string())),
        ("data/val_annotations.txt", lines(|name, class| format!("{name}\t{class}\t0\t4\t14\t15"))),
        ("data/metadata.jsonl", lines(|name, class| format!(r#"{{"file_name": "{name}", "label": {class}}}"#))),
        ("data/metadata.csv", "file_name,label\n".to_owned() + &lines(|name, class| format!("{name},{class}"))),
        ("data/_classes.csv", "filename, rose, lime, plum\n".to_owned() + &one_hot),
    ] {
        sandbox.write(file, text);
        let flags = if file.starts_with("data/") { String::new() } else { format!("--labels {file}") };
        assert_eq!(top1(&sandbox, &flags), 1.0, "{file}");
        std::fs::remove_file(sandbox.path(file)).unwrap();
    }
    sandbox
        .write("index.json", r#"{"0": ["n00000000", "rose"], "1": ["n00000001", "lime"], "2": ["n00000002", "plum"]}"#);
    sandbox.write("named.txt", lines(|name, class| format!("{name} {}", ["rose", "lime", "plum"][class])));
    assert_eq!(top1(&sandbox, "--labels named.txt --class-names index.json"), 1.0);
}

#[test]
fn a_heading_tells_images_from_labels_when_both_are_numbers() {
    let sandbox = Sandbox::new();
    Onnx::new().nearest("y", PRIMARIES.map(imagenet)).write(&sandbox);
    (0..12).for_each(|index| paint(&sandbox, &format!("data/{index}.bmp"), PRIMARIES[index % 3]));
    let rows = String::from_iter((0..30).map(|index| format!("{index}.bmp,{}\n", index % 3)));
    sandbox.write("more.csv", "image,label\n".to_owned() + &rows);
    let accuracy = &run(&sandbox, "--labels more.csv")["accuracy"];
    assert!(accuracy["top1"] == 1.0 && accuracy["images"] == 12, "{accuracy}");
}

#[test]
fn the_validation_split_is_scored_and_named() {
    let sandbox = Sandbox::new();
    Onnx::new().nearest("y", PRIMARIES.map(imagenet)).write(&sandbox);
    for (class, name) in ["ant", "bee", "cat"].into_iter().enumerate() {
        for index in 0..10 {
            paint(&sandbox, &format!("data/train/{name}/{index}.bmp"), PRIMARIES[class]);
            paint(&sandbox, &format!("data/val/{name}/{index}.bmp"), PRIMARIES[(class + usize::from(index < 2)) % 3]);
        }
    }
    assert_eq!(top1(&sandbox, ""), 0.8);
    assert!(sandbox.icbench("run --model m.pbtxt --dataset data --duration 0").stdout.contains("split `val`"));
}

#[test]
fn no_output_replaces_a_file_that_was_found_unasked() {
    let (sandbox, truth) = flat_folder();
    sandbox.write("data/val.txt", String::from_iter(truth.iter().map(|(name, class)| format!("{name} {class}\n"))));
    for file in ["data/val.txt", "data/p03.bmp"] {
        let before = std::fs::read(sandbox.path(file)).unwrap();
        for flag in ["--output", "--trace", "--tuning-file"] {
            sandbox
                .icbench(&format!("run --model m.pbtxt --dataset data {flag} {file}"))
                .refused(2, &[flag, "overwrite"]);
        }
        assert_eq!(std::fs::read(sandbox.path(file)).unwrap(), before);
    }
}

#[test]
fn splits_are_never_pooled_however_they_are_marked() {
    let model = || Onnx::new().nearest("y", PRIMARIES.map(imagenet));
    for [train, test] in
        [["TrainData", "TestData"], ["trainset", "testset"], ["TRAIN", "TEST_SIMPLE"], ["train", "holdout"]]
    {
        let sandbox = Sandbox::new();
        model().write(&sandbox);
        for split in [train, test] {
            class_folders(&sandbox, (0..3).map(|class| format!("{split}/{class}")).zip(PRIMARIES));
        }
        let result = run(&sandbox, "");
        assert_eq!(
            (result["dataset"]["split"].as_str(), result["accuracy"]["images"].as_u64()),
            (Some(test), Some(30))
        );
    }
    let sandbox = Sandbox::new();
    model().write(&sandbox);
    (0..30).for_each(|image| paint(&sandbox, &format!("data/{image}.bmp"), PRIMARIES[image % 3]));
    let row = |image: usize| format!("{image}.bmp,{},{}\n", image % 3, if image < 18 { "train" } else { "test" });
    sandbox.write("data/metadata.csv", "file_name,label,split\n".to_owned() + &String::from_iter((0..30).map(row)));
    assert_eq!(run(&sandbox, "")["accuracy"]["images"], 12);
}

#[test]
fn json_files_and_tables_with_several_label_columns_give_the_same_labels() {
    let sandbox = Sandbox::new();
    Onnx::new().nearest("y", PRIMARIES.map(imagenet)).write(&sandbox);
    (0..12).for_each(|image| paint(&sandbox, &format!("data/{image}.bmp"), PRIMARIES[image % 3]));
    let rows = |row: fn(usize, usize) -> String| Vec::from_iter((0..12).map(|image| row(image, image % 3)));
    let files = [
        format!("{{{}}}", rows(|image, class| format!(r#""{image}.bmp": {class}"#)).join(", ")),
        format!(
            "[\n{}\n]",
            rows(|image, class| format!("{{\n\"file\": \"{image}.bmp\",\n\"label\": {class}}}")).join(",\n")
        ),
        format!(
            "file,predicted_label,true_label\n{}",
            rows(|image, class| format!("{image}.bmp,0,{class}\n")).concat()
        ),
        format!(
            "image,label,target\n{}",
            rows(|image, class| format!("{image}.bmp,{},{class}\n", ["red", "green", "blue"][class])).concat()
        ),
    ];
    for file in files {
        sandbox.write("truth", &file);
        assert_eq!(top1(&sandbox, "--labels truth"), 1.0, "{file}");
    }
}
