//! CK's `tmp-ck-timer.json`, as its program writes it or as its scorer rewrites it.

use std::path::Path;

use serde_json::Value;

use super::Detail;
use crate::facts::Facts;
use crate::run::{Accuracy, Prediction, Run};

const PREDICT: &str = "prediction_time_avg_s";
/// Names of files and folders that, with or without a number, mark only a repetition.
const PLAIN_NAMES: [&str; 5] = ["tmp-ck-timer", "tmp", "run", "rep", "repetition"];

pub fn parse(path: &Path, root: &Path, text: &str, detail: Detail) -> Result<Run, String> {
    let file: Value = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
    let field = |name: &str| file.get(name).or_else(|| file["run_time_state"].get(name));
    let number = |name: &str| field(name)?.as_f64();
    let predict = field(PREDICT).ok_or("it is neither a result nor a CK timer file")?;
    let milliseconds = |name| number(name).map(|seconds| seconds * 1e3);
    // CK's C++ programs average over batches. Its Python programs average over images, and add these two fields.
    let batch_size = number("avg_time_ms").and(number("batch_size")).map(|size| size as u32).filter(|&size| size > 0);
    let of_a_batch = |name| milliseconds(name).map(|average| average * f64::from(batch_size.unwrap_or(1)));
    let mut facts = Facts::default();
    facts.add("config.batch_size".into(), &batch_size.into());
    let frames = frames(&file["frame_predictions"]);
    let images = Some(frames.len()).filter(|&images| images > 0);
    let accuracy = |top1| Accuracy { images, top1, top5: number("accuracy_top5"), top1_ci95: None };
    Ok(Run {
        path: path.to_owned(),
        key: key(path, root),
        facts,
        batch_size,
        setup_ms: milliseconds("setup_time_s"),
        load_ms: of_a_batch("images_load_time_avg_s"),
        predict_ms: of_a_batch(PREDICT).ok_or_else(|| format!("its {PREDICT}, {predict}, is not a number"))?,
        accuracy: number("accuracy_top1").map(accuracy),
        predictions: if detail == Detail::Predictions { frames } else { Vec::new() },
        ..Run::default()
    })
}

/// The labelled images and their best classes. The older scorer writes a list, and the later one an object.
fn frames(predictions: &Value) -> Vec<Prediction> {
    let listed = predictions.as_array().into_iter().flatten().map(|frame| (frame["file_name"].as_str(), frame));
    let keyed = predictions.as_object().into_iter().flatten().map(|(name, frame)| (Some(name.as_str()), frame));
    let prediction = |(name, frame): (Option<&str>, &Value)| {
        let class = |field: &str| frame[field].as_u64()?.try_into().ok();
        Some(Prediction { image: name?.to_owned(), label: class("class_correct"), best: Some(class("class_topmost")?) })
    };
    listed.chain(keyed).filter_map(prediction).collect()
}

/// A timer file does not say what was run, so its place under `root` names it.
fn key(path: &Path, root: &Path) -> String {
    let relative = path.strip_prefix(root).unwrap_or(path).with_extension("");
    let names: Vec<_> = relative.iter().map(|name| name.to_string_lossy()).filter(|name| is_telling(name)).collect();
    if names.is_empty() { "ck".into() } else { format!("ck {}", names.join("/")) }
}

/// Whether a file's or folder's name may stand for a configuration. A bare number may: it could be a resolution.
fn is_telling(name: &str) -> bool {
    let word = name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches(['-', '_', '.']);
    !PLAIN_NAMES.iter().any(|plain| word.eq_ignore_ascii_case(plain))
}
