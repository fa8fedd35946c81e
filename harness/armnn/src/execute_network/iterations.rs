//! Runs the iterations on one worker or several, and reports them in their order.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::{FloatStyle, Inference, Profile, type_name, value_texts};
use anyhow::Result;
use icbench_engine::Stream;
use icbench_graph::Tensor;
use icbench_io::write_file;
use icbench_record::stats::milliseconds;
use icbench_session::run_in_order;

use super::executor::Executor;
use super::job::{Era, Job, Runner};
use super::layers::{self, Layer};
use super::log;
use super::ports::{Bound, Ports};
use crate::tensor_file::npy;

pub struct Ending {
    /// Those of the last iteration, as they were shown.
    pub outputs: Vec<Tensor>,
    pub met_threshold: bool,
}

/// A stream, with the caller's side of its outputs.
struct Worker {
    stream: Box<dyn Stream>,
    outputs: Vec<Tensor>,
    is_fed: bool,
}

/// What one iteration leaves to be reported. Workers make the text, so that reporting holds up none of them.
struct Done {
    number: usize,
    inference: Inference,
    /// Empty unless they are written or compared.
    outputs: Vec<Tensor>,
    console: String,
    layers: Vec<Layer>,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    job: &'a Job,
    executor: &'a Executor,
    ports: &'a Ports,
}

struct Reporter<'a> {
    context: Context<'a>,
    profile: Profile,
    /// From the earliest start to the latest end.
    overall: Option<Range<Instant>>,
    ending: Ending,
}

pub fn run(job: &Job, executor: &Executor, ports: &Ports) -> Result<Ending> {
    let context = Context { job, executor, ports };
    let open =
        |_| Ok(Worker { stream: executor.prepared.clone().stream()?, outputs: ports.output_buffers(), is_fed: false });
    let mut workers = (0..job.workers()).map(open).collect::<Result<Vec<_>>>()?;
    let ending = Ending { outputs: Vec::new(), met_threshold: true };
    let mut reporter = Reporter { context, profile: executor.profile.clone(), overall: None, ending };
    run_in_order(
        &mut workers,
        0..job.iterations,
        |worker, number| worker.iterate(context, number),
        |done| reporter.report(done),
    )?;
    if let Some(overall) = reporter.overall.filter(|_| job.pool.is_some()) {
        log::timing("Overall Inference", overall.end - overall.start);
    }
    Ok(reporter.ending)
}

impl Worker {
    fn iterate(&mut self, Context { job, executor, ports }: Context<'_>, number: usize) -> Result<Done> {
        let (flags, is_last) = (&job.flags, number + 1 == job.iterations);
        let inference = self.infer(job, ports, number)?;
        let is_wanted = !flags.do_not_print_output || !flags.write_outputs_to_file.is_empty() || is_last;
        let outputs = if is_wanted { ports.shown(&self.outputs) } else { Vec::new() };
        let printed = ports.outputs.iter().zip(&outputs).filter(|_| !flags.do_not_print_output);
        let console = printed.map(|(output, tensor)| console_line(job, output, tensor)).collect();
        let layers = match executor.network.as_ref().filter(|_| job.shows_layers()) {
            Some(network) if flags.print_intermediate_layers || is_last => {
                layers::fetch(&network.graph, self.stream.as_mut(), ports, number)?
            }
            _ => Vec::new(),
        };
        Ok(Done { number, inference, outputs, console, layers })
    }

    /// The call that is timed: tensors are copied in and out within it, unless they are imported.
    fn infer(&mut self, Job { flags, .. }: &Job, ports: &Ports, number: usize) -> Result<Inference> {
        let is_reused = std::mem::replace(&mut self.is_fed, true) && flags.reuse_buffers;
        let feed = |stream: &mut dyn Stream| if is_reused { Ok(()) } else { ports.feed(stream, number) };
        let fetch = |stream: &dyn Stream| ports.fetch(stream, &mut self.outputs);
        let mut inference = Inference::run(self.stream.as_mut(), flags.event_based_profiling, feed, fetch)?;
        if flags.import_inputs_if_aligned {
            inference.inputs.start = inference.inputs.end;
            inference.outputs.end = inference.outputs.start;
        }
        Ok(inference)
    }
}

impl Reporter<'_> {
    fn report(&mut self, Done { number, inference, outputs, console, layers }: Done) -> Result<()> {
        let Context { job, executor, .. } = self.context;
        let (flags, span, is_last) = (&job.flags, inference.span(), number + 1 == job.iterations);
        if flags.print_intermediate_layers {
            layers.iter().for_each(|layer| log::line(&layer.json));
        }
        if flags.print_intermediate_layers_to_file && is_last && job.shows_layers() {
            layers::write(job, &layers)?;
        }
        log::info(format_args!("Execution time: {}.", log::time(inference.execute.end - inference.execute.start)));
        if flags.event_based_profiling {
            self.profile.add(inference);
            if is_last {
                let only_details = flags.output_network_details_only && executor.network.is_some();
                let details = flags.output_network_details || only_details;
                log::print(&self.profile.to_json(executor.network.as_ref(), details, !only_details));
            }
        }
        log::print(&console);
        self.write_outputs(number, &outputs)?;
        log::timing("Inference", span.end - span.start);
        if let Some(threshold) = job.threshold_ms {
            self.ending.met_threshold &= meets_threshold(span.end - span.start, threshold);
        }
        let so_far = self.overall.take().unwrap_or(span.clone());
        self.overall = Some(so_far.start.min(span.start)..so_far.end.max(span.end));
        self.ending.outputs = outputs;
        Ok(())
    }

    fn write_outputs(&self, iteration: usize, tensors: &[Tensor]) -> Result<()> {
        let Context { job, ports, .. } = self.context;
        let sets: Vec<_> = job.flags.write_outputs_to_file.chunks(ports.outputs.len()).collect();
        let Some(paths) = iteration.checked_rem(sets.len()).map(|set| sets[set]) else { return Ok(()) };
        for (position, ((output, tensor), path)) in ports.outputs.iter().zip(tensors).zip(paths).enumerate() {
            let (name, path) = (log::name(&output.port.name), Path::new(path));
            let is_npy = path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains(".npy"));
            write_file(path, |file| {
                if is_npy { npy::write(file, tensor) } else { file.write_all(file_text(job, &name, tensor).as_bytes()) }
            })?;
            let which = match job.era {
                Era::Of2021 => format!("output {position} named: '{name}'"),
                Era::Of2023 => format!("output: {name} bindingId: '{}'", output.index),
            };
            log::info(format_args!("Writing {which} of iteration: {} to file: '{}'", iteration + 1, path.display()));
        }
        Ok(())
    }
}

fn meets_threshold(time: Duration, threshold_ms: f64) -> bool {
    let spare = threshold_ms - milliseconds(time);
    log::info(format_args!("Threshold time: {threshold_ms:.2} ms"));
    log::info(format_args!("Threshold time - Inference time: {spare:.2} ms\n"));
    if spare < 0.0 {
        log::fatal("Elapsed inference time is greater than provided threshold time.");
    }
    spare >= 0.0
}

/// With LiteRT, values that go to a file stay off the console.
fn console_line(job: &Job, output: &Bound, tensor: &Tensor) -> String {
    let is_filed = job.runner != Runner::Parser && !job.flags.write_outputs_to_file.is_empty();
    let values = if is_filed { String::new() } else { values(tensor, FloatStyle::SixDecimals) };
    format!("{}: {values}\n", log::name(&output.port.name))
}

fn file_text(job: &Job, name: &str, tensor: &Tensor) -> String {
    match (job.runner, job.era) {
        (Runner::Parser, Era::Of2021) => format!("{name}: {}", values(tensor, FloatStyle::SixDigits)),
        (Runner::Parser, Era::Of2023) => {
            format!("{name}, {} : {}", type_name(tensor.ty()), values(tensor, FloatStyle::SixDigits))
        }
        (Runner::Delegate | Runner::LiteRt, _) => values(tensor, FloatStyle::SixDecimals),
    }
}

/// A space follows every value, the last one too.
fn values(tensor: &Tensor, style: FloatStyle) -> String {
    value_texts(tensor, style).iter().flat_map(|value| [value, " "]).collect()
}
