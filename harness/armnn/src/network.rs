//! Arm NN's two steps from a model to something that runs: optimize, then load.

use std::sync::Arc;

use icbench_engine::{Backend, EngineError, Options, Precision, Prepared, Tuner};
use icbench_graph::{Graph, Layout, passes};

use super::{Compute, Devices};
use icbench_record::Warning;
use icbench_session::{Error, memory};

#[derive(Debug, Clone, Copy, Default)]
pub struct Tweaks {
    pub fast_math: bool,
    /// Makes every node's output the last probes, in the nodes' order and in the file's own layout.
    pub probe_layers: bool,
}

pub fn optimize(graph: &Graph, tweaks: Tweaks) -> Result<Graph, Error> {
    let mut graph = if tweaks.probe_layers { passes::optimize(graph) } else { passes::to_layout(graph, Layout::Nhwc) }?;
    if tweaks.fast_math {
        graph = graph.with_fast_math();
    }
    if tweaks.probe_layers {
        let outputs: Vec<_> = graph.nodes().iter().map(|node| node.output).collect();
        outputs.into_iter().for_each(|id| graph.add_probe(id));
    }
    Ok(graph)
}

/// An optimized graph, loaded on its back ends.
pub struct Network {
    pub graph: Graph,
    pub model: Arc<dyn Prepared>,
    /// Who runs each of the model's partitions.
    pub owners: Vec<Compute>,
}

impl Network {
    /// Loads `graph` for `streams` concurrent requests. Without a device that has f16, it warns and takes f32.
    pub fn load(
        graph: Graph,
        devices: &Devices,
        (options, streams): (&Options, usize),
        tuner: &mut Tuner,
        warn: &mut dyn FnMut(String),
    ) -> Result<Self, Error> {
        memory::require(&graph, streams, options.threads)?;
        let mut prepare = |options: &Options| devices.backend.prepare((&graph).into(), options, tuner);
        let model = match prepare(options) {
            Err(EngineError::Unsupported(_)) if options.precision == Precision::F16 => {
                warn("no back end in use has float16, so the network runs in float32".into());
                prepare(&Options { precision: Precision::F32, ..options.clone() })
            }
            other => other,
        }?;
        let notices = tuner.take_notices().into_iter().chain(model.notices());
        let warnings = notices.map(|notice| Warning::new(notice.code, notice.message));
        warnings.filter(|warning| !warning.is_fact()).for_each(|warning| warn(warning.message));
        let owners = model.partitions().iter().map(|partition| devices.names[partition.rank]).collect();
        Ok(Self { graph, model, owners })
    }
}
