//! From a model file to something that runs: on our back ends, on LiteRT, or on both.

mod model;

use std::sync::Arc;
use std::time::Instant;

use crate::{CachedNetwork, Compute, Devices, Network, Profile, Tweaks};
use anyhow::{Context, Result, anyhow, bail, ensure};
use icbench_delegate::{Delegate, Split};
use icbench_engine::{Backend, Fallback, ModelSource, Options, Port, Precision, Prepared, Tuner, TuningLevel};
use icbench_graph::Graph;
use icbench_io::write_file;
use icbench_runtimes::{Runtime, RuntimeKind};

pub use self::model::Model;
use super::job::{Job, Runner};
use super::{idle, log};

/// Why a model is loaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// To be timed, as the flags say.
    Subject,
    /// To give the outputs that the subject's are compared with: exact, untuned, and without timing lines.
    Yardstick,
}

/// Everything that will run the model, opened first so that a missing one costs no run.
pub struct Engines {
    /// `None` if LiteRT runs alone.
    subject: Option<Devices>,
    /// Those of `-B`.
    yardstick: Option<Devices>,
    litert: Option<Runtime>,
    cache: Option<CachedNetwork>,
}

/// A loaded model.
pub struct Executor {
    pub prepared: Arc<dyn Prepared>,
    /// `None` if LiteRT holds the graph.
    pub network: Option<Network>,
    /// With the times of loading, and no inference yet.
    pub profile: Profile,
    /// The model's last inputs, which stay zero and stand for the results of unknown operators.
    placeholders: usize,
}

impl Executor {
    pub fn inputs(&self) -> &[Port] {
        let inputs = &self.prepared.signature().inputs;
        &inputs[..inputs.len() - self.placeholders]
    }
}

impl Engines {
    pub fn open(job: &Job) -> Result<Self> {
        let (flags, is_ours) = (&job.flags, job.runner != Runner::LiteRt);
        let cache =
            flags.cached_network_filepath.as_ref().filter(|_| is_ours && job.compute.contains(&Compute::GpuAcc));
        let cache = cache.map(|path| CachedNetwork::open(path, flags.save_cached_network, &mut log::warning));
        let cache = cache.transpose()?;
        let subject = is_ours.then(|| open_devices(&job.compute, &flags.compute, cache.as_ref())).transpose()?;
        let others = &flags.compare_output_with_backend;
        let yardstick = (!others.is_empty()).then(|| open_devices(&job.other_compute, others, None)).transpose()?;
        let folders = flags.dynamic_backends_path.as_slice();
        let litert = job.uses_litert().then(|| Runtime::open(RuntimeKind::LiteRt, folders)).transpose()?;
        let withhold =
            |Devices { names, backend }| Devices { names, backend: backend.withholding(flags.fallback_layers.clone()) };
        Ok(Self { subject: subject.map(withhold), yardstick, litert, cache })
    }

    /// The back ends of `-B` that could be opened.
    pub fn yardstick_names(&self) -> String {
        self.yardstick.iter().flat_map(|devices| &devices.names).map(Compute::to_string).collect::<Vec<_>>().join(",")
    }

    pub fn load(&self, job: &Job, model: &Model, runner: Runner, role: Role) -> Result<Executor> {
        let devices = if role == Role::Subject { &self.subject } else { &self.yardstick };
        let devices = || devices.as_ref().expect("the job's back ends are open");
        let litert = || self.litert.clone().expect("LiteRT is open if the job uses it");
        let executor = match runner {
            Runner::Parser => on_devices(job, model, devices(), role),
            Runner::Delegate => on_litert(job, model, &litert().with_delegate(delegate(job, devices(), role)), role),
            Runner::LiteRt => {
                if role == Role::Subject {
                    log::line("Running on TfLite without ArmNN delegate");
                }
                on_litert(job, model, &litert(), role)
            }
        }?;
        if let Some(cache) = self.cache.as_ref().filter(|_| job.flags.save_cached_network && role == Role::Subject) {
            cache.save()?;
        }
        Ok(executor)
    }
}

fn open_devices(known: &[Compute], typed: &[String], cache: Option<&CachedNetwork>) -> Result<Devices> {
    let names: String = typed.iter().map(|name| format!("{name} ")).collect();
    Devices::open(known, cache, &mut log::warning)
        .ok_or_else(|| anyhow!("None of the preferred backends [{names}] are supported"))
}

fn options(job: &Job, role: Role) -> Options {
    let is_f16 = job.flags.fp16_turbo_mode && role == Role::Subject;
    Options { precision: if is_f16 { Precision::F16 } else { Precision::F32 }, threads: job.threads() }
}

fn on_devices(job: &Job, model: &Model, devices: &Devices, role: Role) -> Result<Executor> {
    let (is_subject, start) = (role == Role::Subject, Instant::now());
    let tweaks = Tweaks { fast_math: job.flags.enable_fast_math, probe_layers: job.shows_layers() };
    let graph = model.graph.as_ref().map_err(|cause| anyhow!("{cause}"))?;
    let graph = crate::optimize(graph, if is_subject { tweaks } else { Tweaks::default() })?;
    require_support(&graph, devices)?;
    let optimize = start..Instant::now();
    if is_subject {
        check_fallback_layers(&job.flags.fallback_layers, &graph)?;
        log::timing("Optimization", optimize.end - optimize.start);
        if let Some(path) = job.dot_path() {
            write_file(&path, |file| file.write_all(graph.to_dot().as_bytes()))?;
        }
    }

    let start = Instant::now();
    let tuning_file = job.flags.tuning_path.clone().filter(|_| is_subject);
    let mut tuner = tuning_file.map_or_else(|| Tuner::new(TuningLevel::None), |path| Tuner::open(job.tuning, path));
    let sizes = (&options(job, role), if is_subject { job.workers() } else { 1 });
    let network = Network::load(graph, devices, sizes, &mut tuner, &mut log::warning)?;
    let load = start..Instant::now();
    if is_subject {
        log::timing("Network loading", load.end - load.start);
        report_placement(&network);
    }
    if tuner.level() != TuningLevel::None {
        tuner.save_always();
        tuner.take_notices().into_iter().for_each(|notice| log::warning(notice.message));
    }
    let (prepared, profile) = (network.model.clone(), Profile::new(optimize, load));
    Ok(Executor { prepared, network: Some(network), profile, placeholders: model.placeholders })
}

fn require_support(graph: &Graph, devices: &Devices) -> Result<()> {
    let refusal = |node| Some((node, devices.backend.supports(graph, node).err()?));
    let refusals: Vec<_> = graph.nodes().iter().filter_map(refusal).collect();
    for (node, reason) in &refusals {
        model::warn_unsupported(node.op.name(), &node.name, &devices.names, reason);
    }
    ensure!(refusals.is_empty(), "{} layer(s) can run on none of the back ends: add CpuAcc to them", refusals.len());
    Ok(())
}

fn check_fallback_layers(words: &[String], graph: &Graph) -> Result<()> {
    match words.iter().find(|word| !graph.nodes().iter().any(|node| Fallback::picks(word, node))) {
        Some(word) => bail!("--fallback-layers: the optimized graph has no layer or operator `{word}`; -v draws it"),
        None => Ok(()),
    }
}

fn report_placement(network: &Network) {
    for (partition, owner) in network.model.partitions().iter().zip(&network.owners) {
        let precision = if partition.precision == Precision::F16 { ", with floats as float16" } else { "" };
        let (device, layers) = (&partition.device.name, partition.nodes.len());
        log::info(format_args!("{owner} ({device}) runs {layers} layer(s){precision}"));
    }
}

fn delegate(job: &Job, devices: &Devices, role: Role) -> Delegate {
    let (mut options, plain) = (options(job, role), Delegate::new(Arc::new(devices.backend.clone())));
    if options.precision == Precision::F16 && devices.names[0] != Compute::GpuAcc {
        idle::no_effect(&[(true, "fp16-turbo-mode")], "only GpuAcc has float16");
        options.precision = Precision::F32;
    }
    if role == Role::Yardstick {
        return Delegate { options, ..plain };
    }
    let (fast_math, tuning_file) = (job.flags.enable_fast_math, job.flags.tuning_path.clone());
    let report = Box::new(|split: &Split| log::info(split));
    Delegate { options, fast_math, tuning: job.tuning, tuning_file, report, ..plain }
}

/// LiteRT optimizes and loads in one step.
fn on_litert(job: &Job, model: &Model, litert: &Runtime, role: Role) -> Result<Executor> {
    let source = ModelSource {
        graph: model.graph.as_ref().ok(),
        file: Some(&model.bytes),
        path: Some(&job.model_path),
        first_output: 0,
    };
    let (start, options) = (Instant::now(), Options { precision: Precision::F32, threads: job.threads() });
    let prepared = litert.prepare(source, &options, &mut Tuner::new(TuningLevel::None));
    let (prepared, end) = (prepared.with_context(|| job.model_path.display().to_string())?, Instant::now());
    if role == Role::Subject {
        log::timing("Optimization", end - start);
    }
    Ok(Executor { prepared, network: None, profile: Profile::new(start..end, end..end), placeholders: 0 })
}
