//! The options of the original driver, from v18.05 and v23.08.

use std::path::PathBuf;

use crate::driver::{Compute, Options, Tuning};
use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

const AFTER_HELP: &str = r#"Calls, one JSON object a line:
  {"call": "status"}
  {"call": "capabilities"}
  {"call": "supported_operations", "model": "model.tflite"}
  {"call": "prepare", "model": "model.tflite"}
  {"call": "execute", "id": 0, "inputs": [[0.5, 1, 2], "second-input.npy"]}
  {"call": "release", "id": 0}

ICBENCH_DEVICE names the adapter for GpuAcc."#;

const NO_COUNTERPART: &str = "Accepted with a warning, and without effect";

/// Arm NN's neural networks driver, over standard input and output. It does not bind to Android's HAL.
#[derive(Parser)]
#[command(name = "nn-driver", version, after_help = AFTER_HELP, args_override_self = true, max_term_width = 120)]
pub struct Arguments {
    /// Back ends in order of preference: CpuRef, CpuAcc, GpuAcc
    #[arg(short = 'c', long, value_name = "LIST", value_delimiter = ',', default_value = "GpuAcc")]
    compute: Vec<String>,
    /// Log every call on standard error
    #[arg(short = 'v', long)]
    pub verbose_logging: bool,
    /// Run models on the reference back end, whatever --compute says
    #[arg(short = 'e', long)]
    use_androidnn_cpu_executor: bool,
    /// Write graphs, and each request's inputs and outputs, into this folder
    #[arg(short = 'd', long, value_name = "FOLDER")]
    request_inputs_and_outputs_dump_dir: Option<PathBuf>,
    /// Positions in a model's list of operations, from 0, to report as unsupported
    #[arg(short = 'u', long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    unsupported_operations: Vec<String>,
    /// The tuning file
    #[arg(short = 't', long, value_name = "FILE")]
    cl_tuned_parameters_file: Option<PathBuf>,
    /// UseTunedParameters (the default), or UpdateTunedParameters to tune each model and save the file
    #[arg(short = 'm', long, value_name = "MODE")]
    cl_tuned_parameters_mode: Option<String>,
    /// How much UpdateTunedParameters searches (default: rapid)
    #[arg(short = 'o', long, value_name = "LEVEL", ignore_case = true)]
    cl_tuning_level: Option<Level>,
    /// Store float tensors as float16 where the back end can
    #[arg(short = 'f', long)]
    fp16_enabled: bool,
    /// Allow faster rounding in quantized layers
    #[arg(short = 'a', long)]
    enable_fast_math: bool,
    /// Time every kernel, and dump a model's profile when it is released
    #[arg(short = 'p', long)]
    gpu_profiling: bool,
    /// A file of compiled GPU pipelines to load
    #[arg(short = 'q', long, value_name = "FILE")]
    cached_network_file: Option<PathBuf>,
    /// Save that file after each prepare
    #[arg(short = 's', long)]
    save_cached_network: bool,
    /// CpuAcc's threads, up to 64; 0 takes every core
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=64))]
    number_of_threads: u8,
    /// The name that the status call gives
    #[arg(short = 'n', long, value_name = "NAME", default_value = "armnn")]
    pub service_name: String,

    /// Matrix-multiply heuristics: the tuner chooses kernels here
    #[arg(short = 'g', long, value_name = "FILE", help_heading = NO_COUNTERPART)]
    mlgo_cl_tuned_parameters_file: Option<PathBuf>,
    /// Asynchronous execution: calls are answered in turn here
    #[arg(short = 'A', long = "asyncModelExecution", help_heading = NO_COUNTERPART)]
    asynchronous: bool,
    /// The threads of asynchronous execution
    #[arg(short = 'T', long, value_name = "N", help_heading = NO_COUNTERPART)]
    armnn_threads: Option<usize>,
    /// Inputs in shared memory: tensors travel as JSON or files here
    #[arg(short = 'I', long = "enableImport", help_heading = NO_COUNTERPART)]
    import: bool,
    /// Outputs in shared memory
    #[arg(short = 'E', long = "enableExport", help_heading = NO_COUNTERPART)]
    export: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    Rapid,
    Normal,
    Exhaustive,
}

impl Arguments {
    pub fn options(&self, warn: &mut dyn FnMut(String)) -> Result<Options> {
        let dump_folder = self.request_inputs_and_outputs_dump_dir.clone();
        let mut options = Options { compute: self.compute()?, dump_folder, ..Options::default() };
        if let Some(folder) = &options.dump_folder {
            ensure!(folder.is_dir(), "--request-inputs-and-outputs-dump-dir: {} is not a folder", folder.display());
        }
        for item in items(&self.unsupported_operations) {
            match item.parse() {
                Ok(position) => options.unsupported_operations.push(position),
                Err(_) => warn(format!("--unsupported-operations: `{item}` is no position, and is skipped")),
            }
        }
        options.tuning_file = self.cl_tuned_parameters_file.clone();
        options.tuning = self.tuning(warn);
        options.fp16 = self.fp16_enabled;
        options.fast_math = self.enable_fast_math;
        options.profiling = self.gpu_profiling && options.dump_folder.is_some();
        options.cached_network =
            self.cached_network_file.clone().filter(|_| options.compute.contains(&Compute::GpuAcc));
        options.save_cached_network = self.save_cached_network;
        options.threads = Some(self.number_of_threads.into()).filter(|&threads| threads > 0);
        for (flag, reason) in self.idle_flags(&options) {
            warn(format!("--{flag} has no effect: {reason}"));
        }
        Ok(options)
    }

    fn compute(&self) -> Result<Vec<Compute>> {
        let unknown = |name: &str| format!("--compute: `{name}` is not CpuRef, CpuAcc or GpuAcc");
        let named = items(&self.compute).map(|name| Compute::named(name).with_context(|| unknown(name)));
        let named = named.collect::<Result<Vec<_>>>()?;
        ensure!(!named.is_empty(), "--compute names no back end");
        Ok(if self.use_androidnn_cpu_executor { vec![Compute::CpuRef] } else { named })
    }

    fn tuning(&self, warn: &mut dyn FnMut(String)) -> Tuning {
        let Some(mode) = self.cl_tuned_parameters_mode.as_ref().filter(|_| self.cl_tuned_parameters_file.is_some())
        else {
            return Tuning::UseStored;
        };
        if mode.eq_ignore_ascii_case("UpdateTunedParameters") {
            return match self.cl_tuning_level {
                None | Some(Level::Rapid) => Tuning::Rapid,
                Some(Level::Normal) => Tuning::Normal,
                Some(Level::Exhaustive) => Tuning::Exhaustive,
            };
        }
        if !mode.eq_ignore_ascii_case("UseTunedParameters") {
            warn(format!("--cl-tuned-parameters-mode: `{mode}` is unknown, so UseTunedParameters is used"));
        }
        Tuning::UseStored
    }

    /// The flags that were given and change nothing, each with the reason.
    fn idle_flags(&self, options: &Options) -> impl Iterator<Item = (&'static str, &'static str)> {
        let (in_turn, by_value) = ("calls are answered in turn", "tensors travel as JSON or files");
        let (untuned, uncached) = (options.tuning == Tuning::UseStored, options.cached_network.is_none());
        let mode_is_idle = self.cl_tuned_parameters_mode.is_some() && options.tuning_file.is_none();
        let flags = [
            (mode_is_idle, "cl-tuned-parameters-mode", "it needs --cl-tuned-parameters-file"),
            (self.cl_tuning_level.is_some() && untuned, "cl-tuning-level", "only UpdateTunedParameters tunes"),
            (self.gpu_profiling && !options.profiling, "gpu-profiling", "profiles go to the dump folder of -d"),
            (self.cached_network_file.is_some() && uncached, "cached-network-file", "it is for GpuAcc"),
            (self.save_cached_network && uncached, "save-cached-network", "it needs GpuAcc and --cached-network-file"),
            (
                self.mlgo_cl_tuned_parameters_file.is_some(),
                "mlgo-cl-tuned-parameters-file",
                "the tuner chooses kernels",
            ),
            (self.asynchronous, "asyncModelExecution", in_turn),
            (self.armnn_threads.is_some(), "armnn-threads", in_turn),
            (self.import, "enableImport", by_value),
            (self.export, "enableExport", by_value),
        ];
        flags.into_iter().filter(|(is_idle, ..)| *is_idle).map(|(_, flag, reason)| (flag, reason))
    }
}

fn items(list: &[String]) -> impl Iterator<Item = &str> {
    list.iter().map(|item| item.trim()).filter(|item| !item.is_empty())
}
