//! From icbench's own result to what is kept of it.

use std::path::Path;

use icbench_record::{Distribution, Record, Series, Status, Stored, Verdict};

use super::{Content, Detail};
use crate::facts::Facts;
use crate::notes::{Errors, Notes};
use crate::run::{Accuracy, Fault, Layer, LeftOut, Prediction, Run};
use crate::scenario::Scenario;
use crate::stats::Shape;

pub fn content(path: &Path, Stored { mut record, fields }: Stored, detail: Detail) -> Result<Content, String> {
    let facts = Facts::of(&fields);
    let (fault, reason) = match (fault(&record), record.timing.predict.take()) {
        (Some(fault), _) => fault,
        (None, None) => (Fault::Unfinished, "it timed no batch".into()),
        (None, Some(_)) if record.key.is_empty() => return Err("it has no key".into()),
        (None, Some(predict)) => {
            let scenario = Scenario::of(&record)?;
            return Ok(Content::Run(Box::new(Run { scenario, ..run(path, record, &predict, facts, detail) })));
        }
    };
    let started_at = stated(record.started_at);
    Ok(Content::LeftOut(LeftOut { path: path.to_owned(), key: stated(record.key), started_at, facts, fault, reason }))
}

/// `None` for the default that a missing field has taken, where no real run has that value.
fn stated<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

pub fn fault(record: &Record) -> Option<(Fault, String)> {
    let disagrees = record.warnings.iter().any(|warning| warning.code == "low_agreement");
    let cause = record.error.as_deref().unwrap_or("no cause is recorded");
    match record.status {
        _ if record.verification.status == Verdict::Failed => {
            Some((Fault::WrongAnswers, "its answers were wrong".into()))
        }
        _ if disagrees => Some((Fault::WrongAnswers, "its answers often disagree with the reference".into())),
        Status::Complete => None,
        Status::Incomplete => Some((Fault::Unfinished, "it is incomplete".into())),
        Status::Failed => Some((Fault::Failed, format!("it failed: {cause}"))),
    }
}

fn run(path: &Path, record: Record, predict: &Distribution, facts: Facts, detail: Detail) -> Run {
    let Record { timing, config, .. } = &record;
    let mut run = Run {
        path: path.to_owned(),
        key: record.key.clone(),
        started_at: stated(record.started_at),
        facts,
        inputs: [
            stated(config.model.clone()),
            config.weights.clone(),
            stated(config.dataset.clone()),
            config.labels.clone(),
        ],
        batch_size: config.batch_size.try_into().ok().and_then(stated),
        macs: stated(record.model.macs),
        setup_ms: Some(timing.setup_ms),
        tuning_ms: Some(timing.tuning_ms),
        first_predict_ms: Some(timing.first_predict_ms),
        load_ms: timing.load.as_ref().map(|load| load.median_ms),
        is_load_cached: record.dataset.cached || record.scenario.is_some() && !config.with_load,
        predict_ms: predict.median_ms,
        predict_ci95_ms: stated(predict.median_ci95_ms),
        p90_ms: stated(predict.p90_ms),
        p99_ms: stated(predict.p99_ms),
        batches: stated(predict.count as u64),
        images_per_second: timing.images_per_second.filter(|_| config.streams <= 1),
        wall_images_per_second: timing.wall_images_per_second.or_else(|| wall_rate(&record, predict.count)),
        energy: record.energy.clone(),
        no_energy: record.no_energy.clone(),
        highest_celsius: record.heat.temperature_celsius.as_ref().and_then(Series::range).map(|[_, high]| high),
        lowest_clock_mhz: record.heat.clock_mhz.as_ref().and_then(Series::range).map(|[low, _]| low),
        peak_memory_bytes: record.peak_memory_bytes,
        is_verified: record.verification.status == Verdict::Passed,
        accuracy: record.accuracy.as_ref().map(|accuracy| Accuracy {
            images: stated(accuracy.images),
            top1: accuracy.top1,
            top5: Some(accuracy.top5),
            top1_ci95: stated(accuracy.top1_ci95),
        }),
        no_accuracy: record.no_accuracy,
        warnings: record.warnings.iter().map(|warning| warning.code.clone()).collect(),
        ..Run::default()
    };
    let predictions = record.predictions.into_iter().map(prediction);
    match detail {
        Detail::Neither => {}
        Detail::Predictions => run.predictions = predictions.collect(),
        Detail::Charts => {
            run.shape = Shape::of(&predict.samples_ms);
            run.layers = record.profile.into_iter().flat_map(|profile| profile.layers).map(layer).collect();
            run.notes = Notes {
                warnings: record.warnings,
                input: record.input.iter().flat_map(|input| input.parts()).collect(),
                errors: record.accuracy.map(|accuracy| Errors::new(accuracy, &Vec::from_iter(predictions))),
                other_energy: record.other_energy,
                heat: record.heat,
            };
        }
    }
    run
}

/// The rate by the wall clock of a result that does not store it, and whose loop had so many full `batches`.
fn wall_rate(Record { timing, config, dataset, .. }: &Record, batches: usize) -> Option<f64> {
    if config.streams > 1 {
        return timing.images_per_second;
    }
    let in_full_batches = stated(batches)?.checked_mul(config.batch_size)?;
    let in_pass = dataset.size.checked_sub(config.skip_images)?.checked_sub(dataset.skipped.len())?;
    // Each pass may have ended in a short batch.
    let images = match in_pass.checked_div(config.batch_size)? {
        full_in_pass if full_in_pass == 0 || config.batch_count.is_some() => in_full_batches,
        full_in_pass => (batches / full_in_pass).checked_mul(in_pass)?,
    };
    (timing.loop_ms > 0.0).then(|| images as f64 * 1e3 / timing.loop_ms)
}

fn prediction(icbench_record::Prediction { image, label, top5 }: icbench_record::Prediction) -> Prediction {
    Prediction { image, label: label.map(|label| label as u32), best: top5.first().map(|best| best.class as u32) }
}

fn layer(layer: icbench_record::Layer) -> Layer {
    // TensorFlow joins the names of merged layers with `;`.
    let first = layer.nodes.first().and_then(|name| name.split(';').next()).unwrap_or_default();
    let name = if layer.nodes.len() > 1 { format!("{first} +{}", layer.nodes.len() - 1) } else { first.to_owned() };
    Layer {
        name: name.into(),
        kernel: layer.kernel.into(),
        median_ms: layer.median_ms as f32,
        fma_share: layer.fma_share.map(|share| share as f32),
        memory_share: layer.memory_share.map(|share| share as f32),
    }
}
