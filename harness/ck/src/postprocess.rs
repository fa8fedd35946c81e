//! `icbench ck postprocess`: accuracy from the score files, added to the timer file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use icbench_dataset::{Classes, read_labels, read_text};
use icbench_io::write_file;
use icbench_record::ClassScore;
use icbench_session::top_five;
use serde_json::{Map, Value, json};

use super::variables::*;
use super::{CLASSES, files, score_file, timer_file, warn};
use icbench_io::console;

pub const HELP: &str = "\
Run it in ck-classify's folder and with its variables. Labels come from val.txt, and class names from
synset_words.txt, in the folder CK_ENV_DATASET_IMAGENET_AUX, or else CK_ENV_DATASET_IMAGENET_VAL.";

/// Class names are cut to this many characters in the report.
const NAME_LENGTH: usize = 50;

type Timers = Map<String, Value>;

/// One classified image.
struct Frame {
    image: String,
    label: Option<usize>,
    /// Never empty.
    best: Vec<ClassScore>,
}

impl Frame {
    fn is_within(&self, rank: usize) -> bool {
        self.best.iter().take(rank).any(|entry| Some(entry.class) == self.label)
    }
}

pub fn main() -> anyhow::Result<()> {
    // The later era's dataset variables are enough to tell, since this step needs no model.
    let is_later = get(MODEL[0]).is_none() && find(&[MODEL[1], IMAGE_DIR[1], RAW_EXTENSION]).is_some();
    let era = if is_later { Era::Tflite } else { Era::RunOpt };
    let is_silent = era.prefer(SILENT).switch_or(false)?;
    let timer_path = timer_file::path();
    let mut timers = read_timers(&timer_path)?;

    let classes = aux_file("synset_words.txt").map(|path| Classes::from_file(&path, CLASSES)).transpose()?;
    let classes = classes.unwrap_or_else(|| Classes::for_outputs(CLASSES));
    let mut frames = read_frames(era)?;
    attach_labels(&mut frames, &classes)?;
    add_accuracy(&mut timers, &frames, era, &classes);
    let summary = summary(&timers, &frames);

    let mut document = Value::Object(timers);
    document.sort_all_objects();
    write_file(&timer_path, |file| writeln!(file, "{document:#}"))?;
    frames.iter().filter(|_| !is_silent).try_for_each(|frame| console::print(&describe(frame, &classes)))?;
    Ok(console::print(&summary)?)
}

/// The timers with `run_time_state` lifted to the top level, and `execution_time` changed to mean prediction.
fn read_timers(path: &Path) -> anyhow::Result<Timers> {
    let text = read_text(path).context("ck-classify has left no timer file")?;
    let mut timers: Timers =
        serde_json::from_str(&text).with_context(|| format!("{} is no timer file", path.display()))?;
    if let Some(Value::Object(state)) = timers.remove("run_time_state") {
        timers.extend(state);
    }
    let seconds =
        |key| timers.get(key).and_then(Value::as_f64).with_context(|| format!("{} lacks {key}", path.display()));
    let (predict, sum) = (seconds("prediction_time_total_s")?, seconds("setup_time_s")? + seconds("test_time_s")?);
    timers.insert("execution_time".into(), predict.into());
    timers.insert("execution_time_sum".into(), sum.into());
    Ok(timers)
}

/// The images that the program was asked to classify, each once. Other files in the result folder are not scored.
fn read_frames(era: Era) -> anyhow::Result<Vec<Frame>> {
    let list = era.prefer(IMAGE_LIST).path_or(DEFAULT_IMAGE_LIST);
    let listed = files::read_list(&list)?;
    ensure!(!listed.is_empty(), "{} names no images", list.display());
    let size = era.prefer(BATCH_SIZE).whole_or(COUNTS, 1)?;
    let count = era.prefer(BATCH_COUNT).whole_or(COUNTS, listed.len() / size)?;
    let result_dir = era.prefer(RESULT_DIR).path_or(DEFAULT_RESULT_DIR);
    let raw_ending = format!(".{}", raw_extension());
    let (mut frames, mut seen) = (Vec::new(), HashSet::new());
    for name in files::take_batches(&listed, count, size)?.iter().filter(|&name| seen.insert(name)) {
        let path = files::score_path(&result_dir, name);
        let scores = score_file::read(&path)?;
        let numbers = scores.iter().filter(|score| score.is_finite()).count();
        if numbers != CLASSES || scores.len() != CLASSES {
            warn(format!(
                "{} is skipped: it has {numbers} numbers on {} lines, not {CLASSES}",
                path.display(),
                scores.len()
            ));
            continue;
        }
        let image = name.strip_suffix(&raw_ending).map_or_else(|| name.clone(), |stem| format!("{stem}.JPEG"));
        frames.push(Frame { image, label: None, best: top_five(&scores) });
    }
    ensure!(!frames.is_empty(), "there is nothing to score in {}", result_dir.display());
    Ok(frames)
}

/// A file of the label folder, if it is there.
fn aux_file(name: &str) -> Option<PathBuf> {
    find(&[LABEL_DIR, JPEG_DIR]).map(|folder| folder.path().join(name)).filter(|path| path.exists())
}

fn attach_labels(frames: &mut [Frame], classes: &Classes) -> anyhow::Result<()> {
    // A folder that is named for its labels must have them.
    let Some(path) = get(LABEL_DIR).map(|folder| folder.path().join("val.txt")).or_else(|| aux_file("val.txt")) else {
        warn(format!("there is no accuracy without labels: set {LABEL_DIR} to the folder of val.txt"));
        return Ok(());
    };
    let names: Vec<_> = frames.iter().map(|frame| frame.image.as_str()).collect();
    let labels = match read_labels(&path, &names, classes) {
        Err(cause) if get(JPEG_FILE).is_some() => {
            warn(format!("the image has no label: {cause}"));
            return Ok(());
        }
        labels => labels?,
    };
    frames.iter_mut().zip(labels.classes).for_each(|(frame, label)| frame.label = label);
    // A run nearly always takes only some of the labelled images.
    let doubts = labels.warnings.iter().filter(|warning| warning.code != "missing_images");
    doubts.for_each(|warning| warn(&warning.message));
    Ok(())
}

/// For top 1 and top 5: the rank, the hits, and the labelled images. Nothing without labels.
fn accuracies(frames: &[Frame]) -> impl Iterator<Item = (usize, usize, usize)> {
    let labelled = frames.iter().filter(|frame| frame.label.is_some()).count();
    let ranks = [1, 5].into_iter().filter(move |_| labelled > 0);
    ranks.map(move |rank| (rank, frames.iter().filter(|frame| frame.is_within(rank)).count(), labelled))
}

fn add_accuracy(timers: &mut Timers, frames: &[Frame], era: Era, classes: &Classes) {
    timers.retain(|key, _| !key.starts_with("accuracy_top"));
    for (rank, hits, images) in accuracies(frames) {
        timers.insert(format!("accuracy_top{rank}"), (hits as f64 / images as f64).into());
    }
    let entry = |frame| frame_entry(frame, era, classes);
    let predictions = match era {
        Era::RunOpt => frames.iter().map(entry).collect(),
        Era::Tflite => frames.iter().map(|frame| (frame.image.clone(), entry(frame))).collect(),
    };
    timers.insert("frame_predictions".into(), predictions);
}

fn frame_entry(frame: &Frame, era: Era, classes: &Classes) -> Value {
    let Some(label) = frame.label else { return json!({}) };
    let within = |rank| if frame.is_within(rank) { "yes" } else { "no" };
    let mut entry = json!({
        "accuracy_top1": within(1),
        "accuracy_top5": within(5),
        "class_correct": label,
        "class_topmost": frame.best[0].class,
        "file_name": frame.image,
    });
    if era == Era::Tflite {
        // Through text, so that the score has the digits of its file and not those of a widened float.
        let probability = |score: f32| score.to_string().parse::<f64>().ok();
        let describe = |best: &ClassScore| json!({"index": best.class, "prob": probability(best.score), "name": full_name(classes, best.class)});
        entry["accuracy_topn"] = within(5).into();
        entry["topn"] = frame.best.iter().map(describe).collect();
    }
    entry
}

/// A class as its line of `synset_words.txt` has it.
fn full_name(classes: &Classes, class: usize) -> String {
    classes.wordnet_id(class).into_iter().chain([classes.name(class)]).collect::<Vec<_>>().join(" ")
}

fn describe(frame: &Frame, classes: &Classes) -> String {
    let class = |class: usize| {
        let name = full_name(classes, class);
        let cut = name.char_indices().nth(NAME_LENGTH).map(|(end, _)| format!("{}...", &name[..end]));
        format!("({class}) {}", cut.unwrap_or(name))
    };
    let label = frame.label.map(|label| format!(" - {}", class(label))).unwrap_or_default();
    let best: String = frame.best.iter().map(|best| format!("{:.2} - {}\n", best.score, class(best.class))).collect();
    format!("{}{label}\n{best}\n", frame.image)
}

fn summary(timers: &Timers, frames: &[Frame]) -> String {
    let times: [(&str, &[&str]); 4] = [
        ("Graph loaded in", &["setup_time_s"]),
        ("All images loaded in", &["images_load_time_total_s", "images_load_time_s"]),
        ("All images classified in", &["prediction_time_total_s"]),
        ("Average classification time:", &["prediction_time_avg_s"]),
    ];
    let times = times.into_iter().filter_map(|(label, keys)| {
        Some(format!("{label} {:.6}s\n", keys.iter().find_map(|&key| timers.get(key)?.as_f64())?))
    });
    let accuracy = accuracies(frames).map(|(rank, hits, images)| {
        format!("Accuracy top {rank}: {:?} ({hits} of {images})\n", hits as f64 / images as f64)
    });
    format!("Summary:\n{}", times.chain(accuracy).collect::<String>())
}
