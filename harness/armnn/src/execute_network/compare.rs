//! Holds the last iteration's outputs against files, other back ends and LiteRT.

use crate::FloatStyle;
use anyhow::{Result, ensure};
use icbench_graph::{Data, Tensor};

use super::executor::{Engines, Executor, Model, Role};
use super::job::{Job, Runner};
use super::log;
use super::ports::Ports;
use crate::tensor_file::{Contents, Form};

pub fn run(job: &Job, engines: &Engines, model: &Model, ports: &Ports, outputs: &[Tensor]) -> Result<()> {
    for ((path, expected), output) in job.flags.compare_output.iter().zip(&ports.expected).zip(outputs) {
        log::info(format_args!("Comparing with {path}"));
        report(&as_saved(output, expected), &expected.tensor);
    }
    let on_devices = if job.runner == Runner::Delegate { Runner::Delegate } else { Runner::Parser };
    let back_ends = engines.yardstick_names();
    let yardsticks =
        [(!back_ends.is_empty(), on_devices, &*back_ends), (job.flags.compare_with_tflite, Runner::LiteRt, "LiteRT")];
    for (_, runner, name) in yardsticks.into_iter().filter(|(is_asked, ..)| *is_asked) {
        log::info(format_args!("Comparing with {name}"));
        let others = run_once(job, &engines.load(job, model, runner, Role::Yardstick)?, ports)?;
        outputs.iter().zip(&others).for_each(|(output, other)| report(output, other));
    }
    Ok(())
}

/// On the last iteration's inputs.
fn run_once(job: &Job, executor: &Executor, ports: &Ports) -> Result<Vec<Tensor>> {
    let signature = executor.prepared.signature();
    for (bound, theirs) in [(&ports.inputs, &signature.inputs), (&ports.outputs, &signature.outputs)] {
        let same = bound.iter().all(|bound| theirs.get(bound.index) == Some(&bound.port));
        ensure!(same, "the second run has other inputs or outputs than the first");
    }
    let (mut stream, mut outputs) = (executor.prepared.clone().stream()?, ports.output_buffers());
    ports.feed(stream.as_mut(), job.iterations - 1)?;
    stream.run()?;
    ports.fetch(stream.as_ref(), &mut outputs);
    Ok(ports.shown(&outputs))
}

/// Text keeps six digits or decimals, so a float that would have been written as the saved one counts as that one.
fn as_saved(output: &Tensor, saved: &Contents) -> Tensor {
    let styles: &[_] = match saved.form {
        Form::Npy => &[],
        Form::Labelled => &[FloatStyle::SixDigits],
        Form::Bare => &[FloatStyle::SixDigits, FloatStyle::SixDecimals],
    };
    let mut output = output.clone();
    let pairs =
        output.values_mut::<f32>().unwrap_or_default().iter_mut().zip(saved.tensor.values::<f32>().unwrap_or_default());
    for (value, &saved) in pairs {
        let is_saved = |read: f32| read == saved || (read.is_nan() && saved.is_nan());
        if styles.iter().any(|style| style.text((*value).into()).parse().is_ok_and(is_saved)) {
            *value = saved;
        }
    }
    output
}

/// Arm NN's measure is over raw bytes, which says little about floats. So the error of the numbers follows it.
fn report(a: &Tensor, b: &Tensor) {
    let bytes = a.bytes().iter().zip(b.bytes()).map(|(&a, &b)| f64::from(a) - f64::from(b));
    let difference = |(a, b): (f64, f64)| if a == b || (a.is_nan() && b.is_nan()) { 0.0 } else { (a - b).abs() };
    let errors: Vec<_> = numbers(a).into_iter().zip(numbers(b)).map(difference).collect();
    let largest = errors.iter().copied().max_by(f64::total_cmp).unwrap_or(0.0);
    let figures = [root_mean_square(bytes), largest, root_mean_square(errors.into_iter())];
    let [of_bytes, largest, of_numbers] = figures.map(|figure| FloatStyle::SixDigits.text(figure));
    log::line(format_args!("Byte level root mean square error: {of_bytes}"));
    log::line(format_args!("Numeric error: largest {largest}, root mean square {of_numbers}"));
}

/// What the elements stand for.
fn numbers(tensor: &Tensor) -> Vec<f64> {
    match (tensor.data(), &tensor.ty().element.quant) {
        (Data::F32(_), _) | (_, Some(_)) => tensor.to_real().into_iter().map(f64::from).collect(),
        _ => tensor.to_integers().into_iter().map(|value| value as f64).collect(),
    }
}

fn root_mean_square(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    (values.map(|value| value * value).sum::<f64>() / count).sqrt()
}
