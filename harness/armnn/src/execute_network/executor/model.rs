//! Reading the model file as the flags ask.

use std::time::Instant;

use crate::Compute;
use anyhow::{Context, Result, ensure};
use icbench_graph::Graph;
use icbench_import::{Fault, Format, ImportError, ReadOptions};

use crate::execute_network::job::{Job, Runner};
use crate::execute_network::{idle, log};

pub struct Model {
    pub bytes: Vec<u8>,
    /// LiteRT may run a file that our reader refuses.
    pub graph: Result<Graph, ImportError>,
    /// How many of the graph's last inputs stand for the results of unknown operators.
    pub placeholders: usize,
}

impl Model {
    pub fn read(job: &Job) -> Result<Self> {
        let (flags, start) = (&job.flags, Instant::now());
        let bytes = icbench_import::read_bytes(&job.model_path)?;
        let parse = |options: &ReadOptions| icbench_import::parse(job.format, &bytes, &job.model_path, options);
        let placeholders = flags.parse_unsupported && job.runner == Runner::Parser;
        idle::no_effect(
            &[(placeholders && job.format != Format::Tflite, "parse-unsupported")],
            "it is for .tflite files",
        );
        let mut options = ReadOptions { subgraph: flags.subgraph_number, placeholders, ..Default::default() };
        if !job.shapes.is_empty() {
            let names = match &flags.input_name[..] {
                [] => input_names(&parse(&options).context("--input-tensor-shape needs --input-name for this model")?),
                names => names.to_vec(),
            };
            let (shapes, inputs) = (job.shapes.len(), names.len());
            ensure!(shapes == inputs, "--input-tensor-shape has {shapes} shape(s) for {inputs} input(s)");
            options.input_shapes = names.into_iter().zip(job.shapes.iter().cloned()).collect();
        }
        let mut model = match parse(&options) {
            Ok(model) => model,
            Err(cause) if job.runner != Runner::Parser && job.shapes.is_empty() => {
                return Ok(Self { bytes, graph: Err(cause), placeholders: 0 });
            }
            Err(cause) => {
                if let Fault::UnsupportedOperations(operations) = &cause.fault {
                    for (operation, reason) in operations.iter().filter_map(|each| Some((each, each.refusal.as_ref()?)))
                    {
                        warn_unsupported(&operation.kind, &operation.name, &job.compute, reason);
                    }
                }
                return Err(cause.into());
            }
        };
        job.keep(&Vec::from_iter(model.files.iter().map(AsRef::as_ref)))?;
        if job.runner == Runner::Parser {
            log::timing("Network parsing", start.elapsed());
            model.notices.iter().for_each(|notice| log::warning(&notice.message));
        }
        let placeholders = model.placeholders.len();
        if placeholders > 0 {
            ensure!(!flags.compare_with_tflite, "--compare-with-tflite cannot compare the outputs of placeholders");
            admit_placeholders(&mut model);
        }
        Ok(Self { bytes, graph: Ok(model.graph), placeholders })
    }
}

/// The line that Arm's evaluation script looks for.
pub fn warn_unsupported(kind: &str, name: &str, back_ends: &[Compute], reason: &str) {
    let back_ends = back_ends.iter().map(Compute::to_string).collect::<Vec<_>>().join(",");
    let layer = log::name(&format!("Layer of type {kind} is not supported on requested backend {back_ends}: {name}"));
    log::warning(format_args!("{layer}: {reason}"));
}

fn input_names(model: &icbench_import::Model) -> Vec<String> {
    let inputs = model.graph.inputs().iter().filter(|id| !model.placeholders.contains(id));
    inputs.map(|&id| model.graph.value(id).name.clone()).collect()
}

/// Names the placeholders, and keeps the layers that feed only them, which would otherwise be dropped as dead.
fn admit_placeholders(model: &mut icbench_import::Model) {
    for operation in model.operations.iter().filter(|operation| !operation.is_supported()) {
        let (name, kind) = (&operation.name, &operation.kind);
        log::warning(format_args!(
            "{name} ({kind}) is a placeholder that gives zeros, so the outputs are not the model's"
        ));
    }
    let uses = model.graph.use_counts();
    let unread: Vec<_> =
        model.graph.nodes().iter().map(|node| node.output).filter(|id| uses[id.index()] == 0).collect();
    unread.into_iter().for_each(|id| model.graph.add_probe(id));
}
