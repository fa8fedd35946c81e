//! A session's options, under the names that ONNX Runtime's Python interface gives them.

use std::collections::BTreeMap;

use ort::ep::{CPU, ExecutionProvider};
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};

use super::providers;
use crate::instance::{Fallible, Job};

/// The fields of `SessionOptions` that can be set.
const FIELDS: [&str; 5] = [
    "graph_optimization_level",
    "execution_mode",
    "inter_op_num_threads",
    "enable_mem_pattern",
    "enable_cpu_mem_arena",
];

const SWITCHES: [(&str, bool); 2] = [("1", true), ("0", false)];
const MODES: [(&str, bool); 2] = [("sequential", false), ("parallel", true)];
const LEVELS: [(&str, GraphOptimizationLevel); 4] = [
    ("disable", GraphOptimizationLevel::Disable),
    ("basic", GraphOptimizationLevel::Level1),
    ("extended", GraphOptimizationLevel::Level2),
    ("all", GraphOptimizationLevel::All),
];

/// Whether `key` names a configuration entry, such as `session.intra_op.allow_spinning`.
pub fn is_entry(key: &str) -> bool {
    key.contains('.')
}

/// Sets the job's threads, options and provider. An option that is no field and no entry is the provider's.
pub fn apply(builder: SessionBuilder, job: &Job) -> Fallible<SessionBuilder> {
    let provider = &job.configuration.provider;
    let mut builder = builder.with_intra_threads(job.threads).map_err(ort::Error::<()>::from)?;
    let mut of_provider = BTreeMap::new();
    for (key, value) in &job.configuration.options {
        let unfit = |cause: &dyn std::fmt::Display| format!("--runtime-option {key}={value}: {cause}");
        if is_entry(key) || FIELDS.contains(&key.as_str()) {
            builder = set(builder, key, value).map_err(|cause| unfit(&cause))?;
        } else if provider.is_cpu() {
            let fields = FIELDS.join(", ");
            return Err(unfit(&format!(
                "it takes {fields}, entries with a dot in the key, and a --provider's options"
            ))
            .into());
        } else {
            of_provider.insert(key.clone(), value.clone());
        }
    }
    if !provider.is_cpu() {
        providers::register(&mut builder, provider, of_provider, job.threads)?;
    }
    Ok(builder)
}

fn set(mut builder: SessionBuilder, key: &str, value: &str) -> Fallible<SessionBuilder> {
    let changed = match key {
        "graph_optimization_level" => builder.with_optimization_level(choose(value, &LEVELS)?),
        "execution_mode" => builder.with_parallel_execution(choose(value, &MODES)?),
        "inter_op_num_threads" => {
            let count: u8 = value.parse().map_err(|_| "it takes a whole number from 0 to 255")?;
            builder.with_inter_threads(count.into())
        }
        "enable_mem_pattern" => builder.with_memory_pattern(choose(value, &SWITCHES)?),
        "enable_cpu_mem_arena" => {
            CPU::default().with_arena_allocator(choose(value, &SWITCHES)?).register(&mut builder)?;
            Ok(builder)
        }
        _ => builder.with_config_entry(key, value),
    };
    Ok(changed.map_err(ort::Error::<()>::from)?)
}

fn choose<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    choices.iter().find(|(own, _)| *own == value).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("the value is not one of {}", names.join(", "))
    })
}
