//! The file that another project's runtime is given, where that is the back end.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use icbench_engine::{ModelSource, Signature};
use icbench_graph::{Graph, GraphError, Layout, Node, Op, Tensor};
use icbench_import::{Format, Stated};
use icbench_runtimes::{Lengths, Runtime, RuntimeKind};

use crate::{Error, ErrorKind, Settings};
use icbench_record::Resolution;

/// The file that a runtime is given.
#[derive(Debug, Clone)]
pub struct Handover {
    bytes: Arc<[u8]>,
    path: Option<PathBuf>,
    /// The place of the output that a run takes for the first.
    scores: usize,
    /// Why its answers cannot be held against the reference back end's, if they cannot.
    pub unverifiable: Option<Unverifiable>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unverifiable {
    #[error("runtimes round quantized models in their own ways")]
    Quantized,
    /// The model's graph only stands in for its inputs and outputs.
    #[error("{0}")]
    Unreadable(String),
}

impl Handover {
    /// A model file as it is stored. `file` is what our reader made of it.
    pub fn stored(bytes: Vec<u8>, path: &Path, file: &icbench_import::Model) -> Self {
        let is_quantized =
            |node: &Node| file.graph.ty(node.output).element.quant.is_some() || matches!(node.op, Op::Dynamic(_));
        let unverifiable = file.graph.nodes().iter().any(is_quantized).then_some(Unverifiable::Quantized);
        Self { bytes: bytes.into(), path: Some(path.to_owned()), scores: 0, unverifiable }
    }

    /// A model file that our reader refuses, and a graph with the inputs and outputs that the runtime finds in it.
    pub fn unreadable(
        kind: RuntimeKind,
        (bytes, path): (Vec<u8>, &Path),
        refusal: String,
        settings: &Settings,
    ) -> Result<(Self, Graph), Error> {
        let unverifiable = Some(Unverifiable::Unreadable(refusal));
        let this = Self { bytes: bytes.into(), path: Some(path.to_owned()), scores: 0, unverifiable };
        let lengths = Lengths { batch: settings.batch_size, resolution: settings.resolution.map(Resolution::sides) };
        let signature = Runtime::open(kind, &[])?.signature(this.source(None), lengths)?;
        Ok((this, stand_in(signature)?))
    }

    /// A built-in network, written in the format whose layout it has.
    pub fn exported(graph: &Graph, layout: Layout, name: &str) -> Result<Self, Error> {
        let bytes = export(graph, layout, name, &Stated::default())?.into();
        Ok(Self { bytes, path: None, scores: 0, unverifiable: None })
    }

    pub fn with_scores(self, scores: usize) -> Self {
        Self { scores, ..self }
    }

    pub fn is_readable(&self) -> bool {
        !matches!(self.unverifiable, Some(Unverifiable::Unreadable(_)))
    }

    pub fn source<'a>(&'a self, graph: Option<&'a Graph>) -> ModelSource<'a> {
        ModelSource { graph, file: Some(&self.bytes), path: self.path.as_deref(), first_output: self.scores }
    }
}

/// A float graph as a file: `.onnx` if it is in NCHW, `.tflite` if in NHWC.
pub fn export(graph: &Graph, layout: Layout, name: &str, stated: &Stated) -> Result<Vec<u8>, Error> {
    let bytes = match layout {
        Layout::Nchw => icbench_import::onnx::write(graph, name, stated),
        Layout::Nhwc => icbench_import::tflite::write(graph, stated),
    };
    bytes.map_err(|cause| ErrorKind::Unsupported.error(format!("cannot export {name}: {cause}")))
}

fn stand_in(Signature { inputs, outputs, .. }: Signature) -> Result<Graph, GraphError> {
    let mut graph = Graph::default();
    for port in inputs {
        graph.add_input(&port.name, port.ty)?;
    }
    for port in outputs {
        let output = graph.add_constant(&port.name, Tensor::zeros(port.ty))?;
        graph.add_output(output);
    }
    Ok(graph)
}

/// Refuses a model file that the runtime does not read, and says who does.
pub fn check_format(kind: RuntimeKind, path: &Path) -> Result<(), Error> {
    let reads = |kind: &RuntimeKind| Format::of(path).is_some_and(|format| kind.formats().contains(&format));
    if reads(&kind) {
        return Ok(());
    }
    let others = RuntimeKind::ALL.into_iter().filter(reads).map(RuntimeKind::name);
    let others = ["cpu", "gpu"].into_iter().chain(others).collect::<Vec<_>>().join(", ");
    let (title, path) = (kind.title(), path.display());
    Err(Error::Usage(format!("{title} does not read the format of {path}; these back ends do: {others}")))
}
