//! Warnings about the words of a command line that are deprecated or change nothing, so that none passes silently.

use std::collections::HashSet;

use crate::Compute;

use super::flags::TfliteExecutor;
use super::job::{Job, MAX_THREADS, Runner};
use super::log;

/// Flags under their long names, each with whether it was given.
type Given<'a> = &'a [(bool, &'a str)];

pub fn warn(job: &Job) {
    for word in &job.flags.stray_words {
        log::warning(format_args!("`{}` belongs to no option, and has no effect", word.display()));
    }
    deprecated(job);
    without_counterpart(job);
    out_of_place(job);
    let mut seen = HashSet::new();
    if let Some(path) = job.flags.write_outputs_to_file.iter().find(|path| !seen.insert(*path)) {
        log::warning(format_args!("--write-outputs-to-file names {path} more than once, and it keeps the last output"));
    }
}

fn deprecated(Job { flags, .. }: &Job) {
    let all = [
        (flags.model_format.is_some(), "model-format", "the model's extension names its format"),
        (!flags.input_name.is_empty(), "input-name", "without it, inputs are in the model's order"),
        (!flags.output_name.is_empty(), "output-name", "without it, every output is given"),
        (!flags.input_type.is_empty(), "input-type", "the model gives the types"),
        (!flags.output_type.is_empty(), "output-type", "the model gives the types"),
        (flags.concurrent, "concurrent", "use --thread-pool-size"),
        (flags.simultaneous_iterations.is_some(), "simultaneous-iterations", "use --iterations and --thread-pool-size"),
        (flags.armnn_tflite_delegate, "armnn-tflite-delegate", "use --tflite-executor delegate"),
    ];
    for (_, flag, advice) in all.iter().filter(|(is_given, ..)| *is_given) {
        log::warning(format_args!("DEPRECATED: --{flag}: {advice}"));
    }
}

fn without_counterpart(Job { flags, .. }: &Job) {
    let shapes = [(flags.infer_output_shape, "infer-output-shape"), (flags.allow_expanded_dims, "allow-expanded-dims")];
    no_effect(&shapes, "shapes are always inferred");
    no_effect(&[(flags.bf16_turbo_mode, "bf16-turbo-mode")], "only `icbench run` computes in bfloat16");
    no_effect(&[(flags.mlgo_tuning_file_path.is_some(), "MLGOTuningFilePath")], "kernels are chosen by --tuning-level");
    let packets = [
        (flags.enable_external_profiling, "enable-external-profiling"),
        (flags.file_only_external_profiling, "file-only-external-profiling"),
        (flags.outgoing_capture_file.is_some(), "outgoing-capture-file"),
        (flags.incoming_capture_file.is_some(), "incoming-capture-file"),
        (flags.file_format.is_some(), "file-format"),
        (flags.counter_capture_period.is_some(), "counter-capture-period"),
        (flags.timeline_profiling, "timeline-profiling"),
    ];
    no_effect(&packets, "there is no packet profiling; use --event-based-profiling");
}

/// Flags that need others, or that others overrule.
fn out_of_place(job @ Job { flags, .. }: &Job) {
    let (tunes, caches) = (flags.tuning_path.is_some(), flags.cached_network_filepath.is_some());
    let has = |compute| job.compute.contains(&compute);
    if job.runner != Runner::Parser {
        let ours = [
            (flags.print_intermediate_layers, "print-intermediate-layers"),
            (flags.print_intermediate_layers_to_file, "print-intermediate-layers-to-file"),
            (flags.visualize_optimized_model, "visualize-optimized-model"),
            (flags.output_network_details, "output-network-details"),
            (flags.output_network_details_only, "output-network-details-only"),
            (flags.parse_unsupported, "parse-unsupported"),
        ];
        no_effect(&ours, "LiteRT holds the graph");
    }
    if job.runner == Runner::LiteRt {
        let ours = [
            (flags.fp16_turbo_mode, "fp16-turbo-mode"),
            (flags.enable_fast_math, "enable-fast-math"),
            (!flags.fallback_layers.is_empty(), "fallback-layers"),
            (tunes, "tuning-path"),
            (caches, "cached-network-filepath"),
        ];
        no_effect(&ours, "LiteRT runs alone");
        if flags.compare_with_tflite {
            log::warning("--compare-with-tflite compares LiteRT with itself, since it also runs the model");
        }
    } else if !has(Compute::GpuAcc) {
        no_effect(&[(caches, "cached-network-filepath")], "it is for GpuAcc");
        no_effect(&[(tunes && !has(Compute::CpuAcc), "tuning-path")], "only GpuAcc and CpuAcc are tuned");
        if tunes && has(Compute::CpuAcc) {
            log::warning("GpuAcc is not in use, so the tuning is that of CpuAcc");
        }
    }
    let is_threaded = has(Compute::CpuAcc) || job.other_compute.contains(&Compute::CpuAcc) || job.uses_litert();
    no_effect(&[(flags.number_of_threads > 1 && !is_threaded, "number-of-threads")], "it is for CpuAcc and LiteRT");
    no_effect(&[(flags.number_of_threads > MAX_THREADS, "number-of-threads")], &format!("the limit is {MAX_THREADS}"));
    no_effect(&[(flags.save_cached_network && !caches, "save-cached-network")], "it needs --cached-network-filepath");
    let is_overruled = flags.iterations > 1 && flags.iterations != job.iterations;
    no_effect(&[(is_overruled, "iterations")], "--simultaneous-iterations sets their number");
    let other_executor = matches!(flags.tflite_executor, Some(TfliteExecutor::Parser | TfliteExecutor::Tflite));
    no_effect(&[(other_executor && flags.armnn_tflite_delegate, "tflite-executor")], "-D selects the delegate");
    if let Some(folder) = &flags.dynamic_backends_path {
        let flag = "dynamic-backends-path";
        no_effect(&[(!job.uses_litert(), flag)], "it is searched for LiteRT, and there are no plug-in back ends");
        no_effect(&[(job.uses_litert() && !folder.exists(), flag)], &format!("{} does not exist", folder.display()));
    }
}

pub fn no_effect(flags: Given<'_>, reason: &str) {
    for (_, flag) in flags.iter().filter(|(is_given, _)| *is_given) {
        log::warning(format_args!("--{flag} has no effect: {reason}"));
    }
}
