//! A device's figures: stated in variables that are named after Android's properties, or else measured.

use std::sync::Arc;
use std::time::{Duration, Instant};

use icbench_engine::{Backend, Options, Prepared, Reference, Tuner, TuningLevel};
use icbench_graph::{Activation, Conv, DType, Element, Graph, Layout, Op, Rounding, Tensor, TensorType, Window};

use crate::{Devices, Network};
use icbench_record::stats::median;
use icbench_session::Error;

/// Timing goes on for this long, within the bounds of [`RUNS`].
const TIME: Duration = Duration::from_millis(50);
const RUNS: std::ops::Range<usize> = 3..100;

/// How a device compares with the reference back end.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Capabilities {
    /// On float models.
    pub float32: Performance,
    /// On models that are quantized to 8 bits.
    pub quantized8: Performance,
}

/// Ratios to the reference back end. Lower is better.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Performance {
    /// The time of an inference.
    pub exec_time: f32,
    /// The energy of an inference. It cannot be measured: unless it is stated, it is the measured ratio of the times.
    pub power_usage: f32,
}

pub fn find(devices: &Devices, options: &Options, warn: &mut dyn FnMut(String)) -> Result<Capabilities, Error> {
    let mut performance = |kind: &str, dtype| {
        let [time, power] =
            ["execTime", "powerUsage"].map(|key| stated(&format!("ArmNN.{kind}Performance.{key}"), warn));
        if let (Some(exec_time), Some(power_usage)) = (time, power) {
            return Ok(Performance { exec_time, power_usage });
        }
        let ratio = measure(devices, options, dtype)?;
        Ok::<_, Error>(Performance { exec_time: time.unwrap_or(ratio), power_usage: power.unwrap_or(ratio) })
    };
    Ok(Capabilities { float32: performance("float32", DType::F32)?, quantized8: performance("quantized8", DType::U8)? })
}

/// Shells cannot name a variable with dots, so underscores and any letter case do as well.
fn stated(property: &str, warn: &mut dyn FnMut(String)) -> Option<f32> {
    let plain = |name: &str| name.replace('.', "_").to_ascii_uppercase();
    let (name, text) = std::env::vars_os().find(|(name, _)| plain(&name.to_string_lossy()) == plain(property))?;
    let value = text.to_string_lossy().trim().parse().ok().filter(|value: &f32| value.is_finite() && *value >= 0.0);
    if value.is_none() {
        warn(format!("{}={} is no ratio, so it is measured instead", name.display(), text.display()));
    }
    value
}

/// The device's time for one convolution, over the reference's.
fn measure(devices: &Devices, options: &Options, dtype: DType) -> Result<f32, Error> {
    let (graph, mut tuner) = (convolution(dtype)?, Tuner::new(TuningLevel::None));
    let reference = Reference.prepare((&graph).into(), &Options::default(), &mut tuner)?;
    // Preparing a real model gives the same warnings.
    let device = Network::load(graph, devices, (options, 1), &mut tuner, &mut drop)?.model;
    Ok((seconds(device)? / seconds(reference)?) as f32)
}

/// A 3x3 convolution of 32 channels with a 32x32 result: 9 million multiply-adds.
fn convolution(dtype: DType) -> Result<Graph, Error> {
    let (element, bias) = match dtype {
        DType::F32 => (Element::from(dtype), DType::F32),
        _ => (Element::quantized(dtype, 0.02, 128), DType::I32),
    };
    let weights = TensorType::new([32, 3, 3, 32], element.clone());
    let conv = Conv {
        weights: Arc::new(Tensor::from_integers(&weights, (1..=255).cycle().take(weights.count()))),
        bias: Arc::new(Tensor::zeros(TensorType::new([32], bias))),
        window: Window::new([3, 3], [1, 1]),
        groups: 1,
        layout: Layout::Nhwc,
        activation: Activation::RELU6,
        rounding: Rounding::Double,
    };
    let mut graph = Graph::default();
    let input = graph.add_input("input", TensorType::new([1, 34, 34, 32], element.clone()))?;
    let output = graph.add_as("convolution", Op::Conv(conv), &[input], element)?;
    graph.add_output(output);
    Ok(graph)
}

fn seconds(model: Arc<dyn Prepared>) -> Result<f64, Error> {
    let (mut stream, mut times, start) = (model.stream()?, Vec::new(), Instant::now());
    while times.len() < RUNS.start || (times.len() < RUNS.end && start.elapsed() < TIME) {
        let start = Instant::now();
        stream.run()?;
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(median(&times))
}
