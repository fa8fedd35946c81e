//! The command line of both eras, as it is typed.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser, ValueEnum};

/// Arm's evaluation script takes the back ends from the last `: [` of the help.
const AFTER_HELP: &str = "\
Examples:
  execute-network -m model.tflite -c CpuAcc -I 10 -N
  execute-network -m model.armnn -c GpuAcc,CpuAcc -d input.txt -w output.npy
  execute-network -m model.onnx -c GpuAcc --fp16-turbo-mode -d input.npy -B CpuRef -N

ICBENCH_DEVICE names the adapter for GpuAcc. The exit status is 1 for any failure or a missed threshold.

Back ends: [CpuRef, CpuAcc, GpuAcc]";

const TENSORS: &str = "Tensors";
const RUNNING: &str = "Running";
const TUNING: &str = "Optimization";
const CHECKING: &str = "Comparing and inspecting";
const DEPRECATED: &str = "Deprecated, and still honoured";
const NO_COUNTERPART: &str = "Accepted with a warning, and without effect";

/// Run a model on tensors from files and time it, as Arm NN's ExecuteNetwork does.
#[derive(Parser)]
#[command(name = "execute-network", version, after_help = AFTER_HELP, args_override_self = true, max_term_width = 120)]
#[command(override_usage = "execute-network -m <FILE> -c <LIST> [OPTIONS]")]
pub struct Flags {
    /// A .tflite, .onnx or .armnn file (required)
    #[arg(short = 'm', long, value_name = "FILE")]
    pub model_path: Option<PathBuf>,
    /// Back ends in order of preference; each layer goes to the first that supports it (required)
    #[arg(short = 'c', long, value_name = "LIST", value_delimiter = ',')]
    pub compute: Vec<String>,
    /// Layers, by name or operator, to keep from the first back end
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub fallback_layers: Vec<String>,
    /// Who runs a .tflite file: icbench (parser, the default), LiteRT with icbench's delegate, or LiteRT alone
    #[arg(short = 'T', long, value_name = "NAME", ignore_case = true)]
    pub tflite_executor: Option<TfliteExecutor>,
    /// A folder in which to look for LiteRT's library first
    #[arg(short = 'b', long, value_name = "FOLDER")]
    pub dynamic_backends_path: Option<PathBuf>,
    /// The subgraph of a .tflite file
    #[arg(short = 'x', long, value_name = "N", default_value_t = 0)]
    pub subgraph_number: usize,
    /// Replace a .tflite file's unknown operators with placeholders that give zeros
    #[arg(long)]
    pub parse_unsupported: bool,

    /// A text or .npy file for each input; further sets are used in turn. Without it, inputs are zeros
    #[arg(short = 'd', long, value_name = "FILES", value_delimiter = ',', help_heading = TENSORS)]
    pub input_tensor_data: Vec<String>,
    /// A shape for each input, as in 1,224,224,3:1,10
    #[arg(short = 's', long, value_name = "SHAPES", help_heading = TENSORS)]
    pub input_tensor_shape: Option<String>,
    /// Read real numbers for quantized inputs, and quantize them
    #[arg(short = 'q', long, help_heading = TENSORS)]
    pub quantize_input: bool,
    /// Give quantized outputs as real numbers
    #[arg(short = 'l', long, help_heading = TENSORS)]
    pub dequantize_output: bool,
    /// A text or .npy file for each output; further sets are used in turn
    #[arg(short = 'w', long, value_name = "FILES", value_delimiter = ',', help_heading = TENSORS)]
    pub write_outputs_to_file: Vec<String>,
    /// Keep the outputs off the console
    #[arg(short = 'N', long, help_heading = TENSORS)]
    pub do_not_print_output: bool,

    /// The number of inferences; there is no warm-up
    #[arg(short = 'I', long, value_name = "N", default_value_t = 1, help_heading = RUNNING)]
    pub iterations: usize,
    /// Fail if an inference takes longer than this
    #[arg(short = 'r', long, value_name = "MS", allow_negative_numbers = true, help_heading = RUNNING)]
    pub threshold_time: Option<f64>,
    /// Share the iterations among this many workers, which share the weights
    #[arg(short = 'P', long, value_name = "N", default_value_t = 0, help_heading = RUNNING)]
    pub thread_pool_size: usize,
    /// CpuAcc's threads for each worker, up to 64; 0 shares out the cores
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = RUNNING)]
    pub number_of_threads: usize,
    /// Fill the inputs once, and use them for every iteration
    #[arg(short = 'R', long, help_heading = RUNNING)]
    pub reuse_buffers: bool,
    /// Keep tensors in the back end's own memory, so that no copy is timed
    #[arg(long, help_heading = RUNNING)]
    pub import_inputs_if_aligned: bool,

    /// Store float tensors as float16 where the back end can
    #[arg(long, help_heading = TUNING)]
    pub fp16_turbo_mode: bool,
    /// Allow faster rounding in quantized layers
    #[arg(long, help_heading = TUNING)]
    pub enable_fast_math: bool,
    /// 0 uses the tuning file; 1 (rapid), 2 (normal) and 3 (exhaustive) tune and save it
    #[arg(long, value_name = "LEVEL", allow_negative_numbers = true, help_heading = TUNING)]
    pub tuning_level: Option<i64>,
    /// The tuning file
    #[arg(long, value_name = "FILE", help_heading = TUNING)]
    pub tuning_path: Option<PathBuf>,
    /// A file of compiled GPU pipelines to load
    #[arg(long, value_name = "FILE", help_heading = TUNING)]
    pub cached_network_filepath: Option<PathBuf>,
    /// Save that file
    #[arg(long, help_heading = TUNING)]
    pub save_cached_network: bool,

    /// Compare the last iteration's outputs with these files, one for each
    #[arg(short = 'C', long, value_name = "FILES", value_delimiter = ',', help_heading = CHECKING)]
    pub compare_output: Vec<String>,
    /// Compare them with those of these back ends, in float32 and without fast math
    #[arg(short = 'B', long, value_name = "LIST", value_delimiter = ',', help_heading = CHECKING)]
    pub compare_output_with_backend: Vec<String>,
    /// Compare them with LiteRT's
    #[arg(short = 'A', long, help_heading = CHECKING)]
    pub compare_with_tflite: bool,
    /// Print each layer's output as a line of JSON
    #[arg(short = 'p', long, help_heading = CHECKING)]
    pub print_intermediate_layers: bool,
    /// Write each layer's output into the folder intermediate-layers
    #[arg(short = 'F', long, help_heading = CHECKING)]
    pub print_intermediate_layers_to_file: bool,
    /// Write the optimized graph beside the model, as a .dot file
    #[arg(short = 'v', long, help_heading = CHECKING)]
    pub visualize_optimized_model: bool,
    /// Time every kernel, and print the profile as JSON
    #[arg(short = 'e', long, help_heading = CHECKING)]
    pub event_based_profiling: bool,
    /// Describe each layer in the profile
    #[arg(long, help_heading = CHECKING)]
    pub output_network_details: bool,
    /// The same, without the times
    #[arg(long, help_heading = CHECKING)]
    pub output_network_details_only: bool,

    /// armnn-binary, tflite-binary, onnx-binary or onnx-text; also selects the rules and file form of 2021
    #[arg(short = 'f', long, value_name = "FORMAT", help_heading = DEPRECATED)]
    pub model_format: Option<String>,
    /// Every input, in the order of the files and shapes
    #[arg(short = 'i', long, value_name = "NAMES", value_delimiter = ',', help_heading = DEPRECATED)]
    pub input_name: Vec<String>,
    /// The outputs to give, in order
    #[arg(short = 'o', long, value_name = "NAMES", value_delimiter = ',', help_heading = DEPRECATED)]
    pub output_name: Vec<String>,
    /// The type that each input should have: float, int, qasymmu8, qasymms8 or qsymms8
    #[arg(short = 'y', long, value_name = "TYPES", value_delimiter = ',', help_heading = DEPRECATED)]
    pub input_type: Vec<String>,
    /// The type that each output should have
    #[arg(short = 'z', long, value_name = "TYPES", value_delimiter = ',', help_heading = DEPRECATED)]
    pub output_type: Vec<String>,
    /// One worker for each iteration, up to 64, unless --thread-pool-size is given
    #[arg(short = 'n', long, help_heading = DEPRECATED)]
    pub concurrent: bool,
    /// Above 1, the same as --concurrent --iterations N
    #[arg(long, value_name = "N", help_heading = DEPRECATED)]
    pub simultaneous_iterations: Option<usize>,
    /// The same as --tflite-executor delegate
    #[arg(short = 'D', long, help_heading = DEPRECATED)]
    pub armnn_tflite_delegate: bool,

    /// Shapes are always inferred
    #[arg(long, help_heading = NO_COUNTERPART)]
    pub infer_output_shape: bool,
    /// Inferred shapes need no allowance
    #[arg(long, help_heading = NO_COUNTERPART)]
    pub allow_expanded_dims: bool,
    /// Use `icbench run --precision bf16`
    #[arg(long, help_heading = NO_COUNTERPART)]
    pub bf16_turbo_mode: bool,
    /// The tuner chooses kernels
    #[arg(long = "MLGOTuningFilePath", value_name = "FILE", help_heading = NO_COUNTERPART)]
    pub mlgo_tuning_file_path: Option<PathBuf>,
    /// Packet profiling
    #[arg(short = 'a', long, help_heading = NO_COUNTERPART)]
    pub enable_external_profiling: bool,
    /// Packet profiling
    #[arg(short = 'g', long, help_heading = NO_COUNTERPART)]
    pub file_only_external_profiling: bool,
    /// Packet profiling
    #[arg(short = 'j', long, value_name = "FILE", help_heading = NO_COUNTERPART)]
    pub outgoing_capture_file: Option<PathBuf>,
    /// Packet profiling
    #[arg(short = 'k', long, value_name = "FILE", help_heading = NO_COUNTERPART)]
    pub incoming_capture_file: Option<PathBuf>,
    /// Packet profiling
    #[arg(long, value_name = "FORMAT", help_heading = NO_COUNTERPART)]
    pub file_format: Option<String>,
    /// Packet profiling
    #[arg(short = 'u', long, value_name = "N", help_heading = NO_COUNTERPART)]
    pub counter_capture_period: Option<u32>,
    /// Packet profiling
    #[arg(long, help_heading = NO_COUNTERPART)]
    pub timeline_profiling: bool,

    /// Published commands have `-e 1`.
    #[arg(hide = true)]
    pub stray_words: Vec<OsString>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TfliteExecutor {
    Parser,
    Delegate,
    Opaquedelegate,
    Tflite,
}

pub enum Parsed {
    Flags(Box<Flags>),
    Help(String),
}

impl Flags {
    /// `words` starts with the program's name. The items of lists come back trimmed, without the empty ones.
    pub fn parse_words(words: impl Iterator<Item = OsString>) -> Result<Parsed> {
        let mut words: Vec<_> = words.collect();
        if words.len() < 2 {
            words = ["execute-network", "--help"].map(Into::into).into();
        }
        let command = Self::command();
        let switches = command.get_arguments().filter(|flag| !flag.get_action().takes_values());
        let switches: Vec<_> = switches.filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect();
        match Self::try_parse_from(words.into_iter().filter_map(|word| without_truth_value(word, &switches))) {
            Ok(flags) => Ok(Parsed::Flags(Box::new(flags.with_tidy_lists()))),
            Err(help) if !help.use_stderr() => Ok(Parsed::Help(help.to_string())),
            Err(error) => bail!("{}", error.to_string().trim_start_matches("error: ").trim_end()),
        }
    }

    fn with_tidy_lists(mut self) -> Self {
        let lists = [
            &mut self.compute,
            &mut self.fallback_layers,
            &mut self.input_tensor_data,
            &mut self.write_outputs_to_file,
            &mut self.compare_output,
            &mut self.compare_output_with_backend,
            &mut self.input_name,
            &mut self.output_name,
            &mut self.input_type,
            &mut self.output_type,
        ];
        for list in lists {
            *list = list.iter().map(|item| item.trim()).filter(|item| !item.is_empty()).map(Into::into).collect();
        }
        self
    }
}

/// The original's parser takes `--switch=true` and `--switch=false`. `None` for a switch that is off.
fn without_truth_value(word: OsString, switches: &[String]) -> Option<OsString> {
    let stated = word.to_str().and_then(|word| word.split_once('='));
    let Some((switch, value)) = stated.filter(|(name, _)| switches.iter().any(|switch| switch == name)) else {
        return Some(word);
    };
    match value.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(switch.into()),
        "false" | "f" | "0" => None,
        _ => Some(word),
    }
}
