//! What a run needs when another project's runtime is its back end.

mod agreement;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use icbench_engine::{DeviceInfo, ModelSource, Precision, Signature};
use icbench_gpu::Adapter;
use icbench_graph::{Graph, GraphError, Layout, Tensor};
use icbench_import::{Format, Stated};
use icbench_runtimes::{Lengths, Runtime, RuntimeKind};

pub use self::agreement::low_agreement;
use crate::model::{Model, Origin};
use crate::record::Resolution;
use crate::{Error, Settings};

/// The reader's notice that we run such weights as floats, which is not true of a runtime.
pub const DYNAMIC_RANGE: &str = "dynamic_range_weights";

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
        let is_quantized = file.graph.nodes().iter().any(|node| file.graph.ty(node.output).element.quant.is_some())
            || file.notices.iter().any(|notice| notice.code == DYNAMIC_RANGE);
        let unverifiable = is_quantized.then_some(Unverifiable::Quantized);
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
    bytes.map_err(|cause| Error::Failed(format!("cannot export {name}: {cause}")))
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

/// The layout of the input that the runtime is given: a file's own, or that of the format that is exported.
pub fn layout(kind: RuntimeKind, model: &Model, own: Layout, asked: Option<Layout>) -> Result<Layout, Error> {
    let of_format = |format: &Format| if *format == Format::Tflite { Layout::Nhwc } else { Layout::Nchw };
    let offered = match model.origin {
        Origin::BuiltIn(_) => kind.formats().iter().map(of_format).collect(),
        Origin::File { .. } => vec![own],
    };
    match asked {
        Some(asked) if !offered.contains(&asked) => Err(Error::Usage(format!(
            "--layout {asked}: {} takes {} in {}, and chooses the layout of its kernels itself",
            kind.title(),
            model.name,
            offered[0]
        ))),
        _ => Ok(asked.unwrap_or(offered[0])),
    }
}

/// Refuses `named` unless LiteRT's WebGPU accelerator, which cannot be given an adapter, would take it by itself.
pub fn check_webgpu(named: &DeviceInfo, adapters: &[Adapter], precision: Precision) -> Result<(), Error> {
    let best = adapters.iter().filter(|adapter| adapter.info.kind == adapters[0].info.kind);
    if let Some(other) = best.clone().find(|adapter| adapter.info.name != named.name) {
        return Err(Error::Usage(format!(
            "--device: LiteRT chooses its adapter itself, and may take {} instead of {}; with Vulkan, \
             VK_DRIVER_FILES can hide the other's driver",
            other.info.name, named.name
        )));
    }
    if precision == Precision::F16 && !best.clone().any(|adapter| adapter.features.contains(&"f16")) {
        return Err(Error::Failed(format!("--precision f16: {} does not have it", named.name)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use icbench_engine::DeviceKind;

    use super::*;

    fn adapter(name: &str, kind: DeviceKind) -> Adapter {
        let info = DeviceInfo { backend: "gpu", name: name.into(), kind, driver: None, isa: None };
        Adapter { index: 0, info, api: "Vulkan".into(), features: Vec::new(), max_binding_bytes: 0 }
    }

    #[test]
    fn webgpu_is_refused_unless_the_named_adapter_is_the_one_that_litert_will_take() {
        let [first, second] = ["first", "second"].map(|name| adapter(name, DeviceKind::DiscreteGpu));
        let software = adapter("software", DeviceKind::Software);
        let is_taken = |named: &Adapter, all: [&Adapter; 2], precision| {
            check_webgpu(&named.info, &all.map(Clone::clone), precision).is_ok()
        };
        assert!(is_taken(&first, [&first, &software], Precision::F32));
        assert!(!is_taken(&software, [&first, &software], Precision::F32));
        assert!(!is_taken(&first, [&first, &second], Precision::F32));
        assert!(!is_taken(&first, [&first, &software], Precision::F16));
    }
}
