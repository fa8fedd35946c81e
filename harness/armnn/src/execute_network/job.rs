//! The flags, checked and resolved as far as that can be done without the model.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Compute;
use anyhow::{Context, Result, bail, ensure};
use icbench_engine::TuningLevel;
use icbench_import::Format;
use icbench_io::{check_writable, refuse_overwrite};
use icbench_session::host::{self, Pinned, usable_cores};

use super::flags::{Flags, TfliteExecutor};
use super::{idle, log};

pub const MAX_THREADS: usize = 64;
/// `--concurrent` alone starts at most this many workers.
const MAX_CONCURRENT: usize = 64;
const MAX_POOL: usize = 1024;
const CACHE_FLAG: &str = "--cached-network-filepath";

/// Where the two versions of the original disagree, `--model-format` decides: only that of 2021 needed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    Of2021,
    Of2023,
}

/// Who reads and runs the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Parser,
    /// LiteRT, handing us the nodes that we support.
    Delegate,
    LiteRt,
}

pub struct Job {
    pub flags: Flags,
    pub era: Era,
    pub model_path: PathBuf,
    pub format: Format,
    pub runner: Runner,
    pub compute: Vec<Compute>,
    /// Those of `-B`.
    pub other_compute: Vec<Compute>,
    pub shapes: Vec<Vec<usize>>,
    pub iterations: usize,
    /// The number of workers, if the iterations are concurrent.
    pub pool: Option<usize>,
    pub threshold_ms: Option<f64>,
    pub tuning: TuningLevel,
}

impl Job {
    pub fn new(flags: Flags) -> Result<Self> {
        let required = [(flags.compute.is_empty(), "compute"), (flags.model_path.is_none(), "model-path")];
        let missing: Vec<_> = required.iter().filter(|(is_missing, _)| *is_missing).collect();
        missing.iter().for_each(|(_, flag)| log::error(format_args!("Missing required option: --{flag}")));
        let Some(model_path) = flags.model_path.clone().filter(|_| missing.is_empty()) else {
            bail!("One or more required options are missing: see --help");
        };
        let era = if flags.model_format.is_some() { Era::Of2021 } else { Era::Of2023 };
        check_combinations(&flags, era)?;
        let simultaneous = flags.simultaneous_iterations.filter(|&count| count > 1);
        let iterations = simultaneous.unwrap_or(flags.iterations);
        let concurrent = (flags.concurrent || simultaneous.is_some()).then_some(MAX_CONCURRENT);
        let pool = Some(flags.thread_pool_size).filter(|&size| size > 0).or(concurrent);
        let job = Self {
            era,
            format: format(flags.model_format.as_deref(), &model_path)?,
            model_path,
            runner: runner(&flags),
            compute: back_ends(&flags.compute, &flags),
            other_compute: back_ends(&flags.compare_output_with_backend, &flags),
            shapes: shapes(flags.input_tensor_shape.as_deref().unwrap_or_default())?,
            iterations,
            pool: pool.map(|size| size.min(iterations)),
            threshold_ms: flags.threshold_time.filter(|&threshold| threshold != 0.0),
            tuning: tuning(&flags)?,
            flags,
        };
        job.check_litert()?;
        job.check_files()?;
        idle::warn(&job);
        Ok(job)
    }

    pub fn workers(&self) -> usize {
        self.pool.unwrap_or(1)
    }

    /// Of each worker.
    pub fn threads(&self) -> usize {
        self.asked_threads().unwrap_or_else(|| (usable_cores() / self.workers()).max(1))
    }

    fn asked_threads(&self) -> Option<usize> {
        Some(self.flags.number_of_threads).filter(|threads| (1..=MAX_THREADS).contains(threads))
    }

    /// Keeps the process on the fast cores, if its threads fit on them.
    pub fn pin(&self) -> Result<Option<Pinned>> {
        Ok(host::pin(None, self.asked_threads().unwrap_or(1).saturating_mul(self.workers()))?)
    }

    pub fn uses_litert(&self) -> bool {
        self.runner != Runner::Parser || self.flags.compare_with_tflite
    }

    pub fn shows_layers(&self) -> bool {
        let asked = self.flags.print_intermediate_layers || self.flags.print_intermediate_layers_to_file;
        asked && self.runner == Runner::Parser
    }

    pub fn dot_path(&self) -> Option<PathBuf> {
        let asked = self.flags.visualize_optimized_model && self.runner == Runner::Parser;
        asked.then(|| self.model_path.with_extension("dot"))
    }

    fn check_litert(&self) -> Result<()> {
        let flag = if self.runner == Runner::Parser { "--compare-with-tflite" } else { "--tflite-executor" };
        if self.uses_litert() {
            let path = self.model_path.display();
            ensure!(self.format == Format::Tflite, "{flag} needs a .tflite model, and {path} is not one");
            ensure!(self.flags.subgraph_number == 0, "--subgraph-number cannot go with {flag}: LiteRT runs the first");
        }
        Ok(())
    }

    /// The files that the command line names as the model or as tensors.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let tensors = self.flags.input_tensor_data.iter().chain(&self.flags.compare_output);
        tensors.map(Path::new).chain([self.model_path.as_path()])
    }

    /// Refuses to go on if any output would replace one of `inputs`.
    pub fn keep(&self, inputs: &[&Path]) -> Result<()> {
        let tuning_file = self.flags.tuning_path.clone().filter(|_| self.tuning != TuningLevel::None);
        for (flag, path) in self.outputs().chain(tuning_file.map(|path| ("--tuning-path", path))) {
            refuse_overwrite(flag, &path, inputs)?;
        }
        Ok(())
    }

    /// The files that must be written, each with its flag.
    fn outputs(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let flags = &self.flags;
        let tensors = flags.write_outputs_to_file.iter().map(|path| ("--write-outputs-to-file", path.into()));
        let cache = flags.cached_network_filepath.clone().filter(|_| flags.save_cached_network);
        let dot = self.dot_path().map(|path| ("--visualize-optimized-model", path));
        tensors.chain(cache.map(|path| (CACHE_FLAG, path))).chain(dot)
    }

    /// So that no run ends with nowhere to write, or writes over what it has read.
    fn check_files(&self) -> Result<()> {
        let flags = &self.flags;
        for (flag, paths) in
            [("input-tensor-data", &flags.input_tensor_data), ("compare-output", &flags.compare_output)]
        {
            for path in paths {
                fs::metadata(path).with_context(|| format!("--{flag}: cannot read {path}"))?;
            }
        }
        self.keep(&Vec::from_iter(self.inputs()))?;
        for (flag, path) in self.outputs() {
            let cache = flags.cached_network_filepath.iter().filter(|_| flag != CACHE_FLAG);
            refuse_overwrite(flag, &path, cache.chain(&flags.tuning_path))?;
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            ensure!(folder.is_none_or(Path::is_dir), "cannot write to {}: its folder does not exist", path.display());
            check_writable(&path)?;
        }
        Ok(())
    }
}

fn check_combinations(flags: &Flags, era: Era) -> Result<()> {
    let wants_details = flags.output_network_details || flags.output_network_details_only;
    let bf16 = flags.bf16_turbo_mode;
    let faults = [
        (flags.iterations == 0, "--iterations must be at least 1"),
        (
            flags.threshold_time.is_some_and(|time| !(0.0..f64::MAX).contains(&time)),
            "--threshold-time must be 0 or more",
        ),
        (
            flags.timeline_profiling && !flags.enable_external_profiling,
            "--timeline-profiling needs --enable-external-profiling",
        ),
        (wants_details && !flags.event_based_profiling, "--output-network-details needs --event-based-profiling"),
        (bf16 && flags.fp16_turbo_mode, "--bf16-turbo-mode and --fp16-turbo-mode exclude each other"),
        (bf16 && era == Era::Of2023 && !flags.enable_fast_math, "--bf16-turbo-mode needs --enable-fast-math"),
        (
            flags.allow_expanded_dims && flags.infer_output_shape,
            "--allow-expanded-dims and --infer-output-shape exclude each other",
        ),
    ];
    if let Some((_, message)) = faults.iter().find(|(found, _)| *found) {
        bail!("{message}");
    }
    ensure!(flags.thread_pool_size <= MAX_POOL, "--thread-pool-size must be at most {MAX_POOL}");
    Ok(())
}

/// `stated` is matched by its parts, as the original does. An extension of another family outranks it.
fn format(stated: Option<&str>, path: &Path) -> Result<Format> {
    let by_extension = Format::of(path);
    let Some(stated) = stated else {
        return by_extension.with_context(|| format!("{} must end in .tflite, .onnx or .armnn", path.display()));
    };
    let has = |part| stated.to_ascii_lowercase().contains(part);
    let (is_binary, is_text) = (has("binary"), has("text") || has("txt"));
    let format = match () {
        () if has("armnn") && is_binary => Format::Armnn,
        () if has("onnx") && is_binary => Format::Onnx,
        () if has("onnx") && is_text => Format::OnnxText,
        () if has("tflite") && is_binary => Format::Tflite,
        () => bail!("--model-format: `{stated}` is not armnn-binary, tflite-binary, onnx-binary or onnx-text"),
    };
    let family = |format| if format == Format::OnnxText { Format::Onnx } else { format };
    let other = by_extension.filter(|&other| family(other) != family(format));
    if other.is_some() {
        log::warning(format_args!("--model-format {stated} does not fit {}: the extension decides", path.display()));
    }
    Ok(other.unwrap_or(format))
}

fn runner(flags: &Flags) -> Runner {
    match flags.tflite_executor {
        _ if flags.armnn_tflite_delegate => Runner::Delegate,
        None | Some(TfliteExecutor::Parser) => Runner::Parser,
        Some(TfliteExecutor::Delegate | TfliteExecutor::Opaquedelegate) => Runner::Delegate,
        Some(TfliteExecutor::Tflite) => Runner::LiteRt,
    }
}

/// An unknown name is logged as fatal, as in the original, but the run goes on with the others.
fn back_ends(names: &[String], flags: &Flags) -> Vec<Compute> {
    let known = |name: &String| {
        let compute = Compute::named(name);
        let complaint =
            format!("The back end `{name}` is unknown, and is left out: there are CpuRef, CpuAcc and GpuAcc");
        match (compute, &flags.dynamic_backends_path) {
            (Some(_), _) => {}
            (None, Some(_)) => log::warning(complaint),
            (None, None) => log::fatal(complaint),
        }
        compute
    };
    names.iter().filter_map(known).collect()
}

fn shapes(text: &str) -> Result<Vec<Vec<usize>>> {
    fn items(text: &str, separator: char) -> impl Iterator<Item = &str> {
        text.split(separator).map(str::trim).filter(|item| !item.is_empty())
    }
    let length = |item: &str| {
        let length = item.parse().ok().filter(|&length| length > 0);
        length.with_context(|| format!("--input-tensor-shape: `{item}` is not a positive whole number"))
    };
    items(text, ':').map(|shape| items(shape, ',').map(length).collect()).collect()
}

fn tuning(flags: &Flags) -> Result<TuningLevel> {
    let level = match flags.tuning_level.unwrap_or(0) {
        0 => TuningLevel::None,
        1 => TuningLevel::Rapid,
        2 => TuningLevel::Normal,
        3 => TuningLevel::Exhaustive,
        other => bail!("--tuning-level: {other} is not 0, 1, 2 or 3"),
    };
    match &flags.tuning_path {
        None => ensure!(flags.tuning_level.is_none(), "--tuning-level needs --tuning-path"),
        Some(path) => ensure!(
            level != TuningLevel::None || path.exists(),
            "the tuning file {} does not exist: make it with --tuning-level 1",
            path.display()
        ),
    }
    Ok(level)
}
