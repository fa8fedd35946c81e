//! The back end that the others are checked against.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use icbench_graph::eval::{self, Results};
use icbench_graph::{Graph, Node, Tensor};

use crate::{
    Backend, DeviceInfo, DeviceKind, DeviceTimes, EngineError, LayerTime, ModelSource, Options, Precision, Prepared,
    Signature, Stream, Tuner,
};

/// Runs every operator as [`icbench_graph::eval`] defines it, on one thread.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reference;

impl Backend for Reference {
    fn device(&self) -> DeviceInfo {
        let name = "reference".to_owned();
        DeviceInfo { backend: "reference", name, kind: DeviceKind::Cpu, driver: None, isa: None, pci_address: None }
    }

    fn supports(&self, _: &Graph, _: &Node) -> Result<(), String> {
        Ok(())
    }

    fn prepare(
        &self,
        source: ModelSource<'_>,
        options: &Options,
        _: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError> {
        if options.precision != Precision::F32 {
            return Err(EngineError::Unsupported("the reference back end computes in f32 only".into()));
        }
        let (graph, zeroed_weights) = source.require_graph()?.without_subnormal_weights();
        Ok(Arc::new(Model { signature: Signature::of(&graph), graph: Cow::into_owned(graph), zeroed_weights }))
    }
}

struct Model {
    graph: Graph,
    signature: Signature,
    zeroed_weights: usize,
}

impl Prepared for Model {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn zeroed_weights(&self) -> usize {
        self.zeroed_weights
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        let Signature { inputs, outputs, probes } = &self.signature;
        let [inputs, outputs, probes] =
            [inputs, outputs, probes].map(|ports| ports.iter().map(|port| Tensor::zeros(port.ty.clone())).collect());
        Ok(Box::new(ModelStream { model: self, inputs, results: Results { outputs, probes } }))
    }
}

struct ModelStream {
    model: Arc<Model>,
    inputs: Vec<Tensor>,
    results: Results,
}

impl Stream for ModelStream {
    fn input_mut(&mut self, index: usize) -> Result<&mut [u8], EngineError> {
        Ok(self.inputs[index].bytes_mut())
    }

    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        self.results = eval::run(&self.model.graph, &self.inputs);
        Ok(None)
    }

    fn output(&self, index: usize) -> &[u8] {
        self.results.outputs[index].bytes()
    }

    fn probe(&mut self, index: usize) -> Result<Tensor, EngineError> {
        Ok(self.results.probes[index].clone())
    }

    fn profile(&mut self) -> Result<Vec<LayerTime>, EngineError> {
        let (graph, mut layers, mut start) = (&self.model.graph, Vec::new(), Instant::now());
        self.results = eval::run_observed(graph, &self.inputs, |node, _| {
            let time = start.elapsed();
            let (nodes, kernel) = (vec![node.name.clone()], node.op.name().to_owned());
            let operand = crate::Operand::of(node, Precision::F32);
            layers.push(LayerTime {
                nodes,
                kernel,
                time,
                macs: graph.node_macs(node),
                operand,
                bytes: bytes_of(graph, node),
            });
            start = Instant::now();
        });
        Ok(layers)
    }
}

fn bytes_of(graph: &Graph, node: &Node) -> u64 {
    let weights = node.op.conv().map_or(0, |conv| conv.weights.ty().bytes() + conv.bias.ty().bytes());
    (node.inputs.iter().chain([&node.output]).map(|&id| graph.ty(id).bytes()).sum::<usize>() + weights) as u64
}
