//! Per-layer fallback: an ordered list of back ends that acts as one.

mod split;
mod stream;

use std::sync::Arc;

use icbench_graph::{Graph, Node};

use self::split::{Part, Wiring};
pub use self::stream::BOUNDARY_COPY;
use self::stream::SplitStream;
use crate::{
    Backend, DeviceInfo, EngineError, Limits, ModelSource, Notice, Options, Precision, Prepared, Signature, Stream,
    Tuner, require_support,
};

/// Consecutive nodes that one back end runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub device: DeviceInfo,
    /// The back end's place in the list, from 0.
    pub rank: usize,
    pub precision: Precision,
    pub nodes: Vec<String>,
}

/// Gives each node to the first back end that supports it. Tensors cross between back ends through host memory.
///
/// A back end without the precision that was asked for computes in `f32`, with a notice, as long as another has it.
#[derive(Clone)]
pub struct Fallback {
    backends: Vec<Arc<dyn Backend>>,
    withheld: Vec<String>,
}

impl Fallback {
    /// The back ends, most preferred first. `None` if there is none.
    pub fn new(backends: Vec<Arc<dyn Backend>>) -> Option<Self> {
        (!backends.is_empty()).then_some(Self { backends, withheld: Vec::new() })
    }

    /// Keeps from the first back end every node that one of `words` picks: see [`Fallback::picks`].
    pub fn withholding(self, words: Vec<String>) -> Self {
        Self { withheld: words, ..self }
    }

    /// Whether `word` is the name of `node` or, in any letter case, of its operator.
    pub fn picks(word: &str, node: &Node) -> bool {
        word == node.name || word.eq_ignore_ascii_case(node.op.name())
    }

    /// The reasons of the back ends that come before the first to accept `node`. Their number is that one's rank.
    fn refusals(&self, graph: &Graph, node: &Node) -> Vec<String> {
        let refusal = |(rank, backend): (usize, &Arc<dyn Backend>)| {
            let is_withheld = rank == 0 && self.withheld.iter().any(|word| Self::picks(word, node));
            let reason =
                if is_withheld { "left out on request".into() } else { backend.supports(graph, node).err()? };
            Some(format!("{}: {reason}", backend.device().backend))
        };
        self.backends.iter().enumerate().map_while(refusal).collect()
    }

    /// Says why a part is not on the first back end.
    fn explain(&self, Part { rank, graph }: &Part) -> Option<Notice> {
        let (first, rest) = graph.nodes().split_first().filter(|_| *rank > 0)?;
        let others = if rest.is_empty() { String::new() } else { format!(", with the next {} layer(s)", rest.len()) };
        let (backend, reasons) = (self.backends[*rank].device().backend, self.refusals(graph, first).join("; "));
        let message = format!("{} ({}) runs on {backend}{others} ({reasons})", first.name, first.op.name());
        Some(Notice { code: "layer_fallback", message })
    }
}

impl Backend for Fallback {
    /// The first back end's. [`Prepared::partitions`] says which really run a model.
    fn device(&self) -> DeviceInfo {
        self.backends[0].device()
    }

    fn prefers_pixels(&self) -> bool {
        self.backends[0].prefers_pixels()
    }

    fn supports(&self, graph: &Graph, node: &Node) -> Result<(), String> {
        let refusals = self.refusals(graph, node);
        if refusals.len() < self.backends.len() { Ok(()) } else { Err(refusals.join("; ")) }
    }

    fn prepare(
        &self,
        source: ModelSource<'_>,
        options: &Options,
        tuner: &mut Tuner,
    ) -> Result<Arc<dyn Prepared>, EngineError> {
        let graph = source.require_graph()?;
        require_support(self, graph)?;
        let ranks: Vec<_> = graph.nodes().iter().map(|node| self.refusals(graph, node).len()).collect();
        let (parts, wiring) = split::split(graph, &ranks)?;
        let mut prepare =
            |part: &Part, options: &Options| self.backends[part.rank].prepare((&part.graph).into(), options, tuner);
        let attempts: Vec<_> = parts.iter().map(|part| prepare(part, options)).collect();
        let may_widen = options.precision != Precision::F32 && attempts.iter().any(Result::is_ok);

        let notices = parts.iter().filter_map(|part| self.explain(part)).collect();
        let mut model = Model { signature: Signature::of(graph), parts: vec![], partitions: vec![], wiring, notices };
        for (part, attempt) in parts.iter().zip(attempts) {
            let (device, mut precision) = (self.backends[part.rank].device(), options.precision);
            let prepared = match attempt {
                Err(EngineError::Unsupported(_)) if may_widen => {
                    let message = format!("the layers on {} compute in f32", device.backend);
                    model.notice(Notice { code: "precision_fallback", message });
                    precision = Precision::F32;
                    prepare(part, &Options { precision, ..options.clone() })
                }
                other => other,
            }?;
            prepared.notices().into_iter().for_each(|notice| model.notice(notice));
            let nodes = part.graph.nodes().iter().map(|node| node.name.clone()).collect();
            model.partitions.push(Partition { device, rank: part.rank, precision, nodes });
            model.parts.push(prepared);
        }
        Ok(Arc::new(model))
    }

    fn measure_limits(&self) -> Option<Limits> {
        self.backends[0].measure_limits()
    }
}

struct Model {
    signature: Signature,
    parts: Vec<Arc<dyn Prepared>>,
    partitions: Vec<Partition>,
    /// `None` if one back end has the whole graph, and so nothing is copied.
    wiring: Option<Arc<Wiring>>,
    notices: Vec<Notice>,
}

impl Model {
    fn notice(&mut self, notice: Notice) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}

impl Prepared for Model {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn zeroed_weights(&self) -> usize {
        self.parts.iter().map(|part| part.zeroed_weights()).sum()
    }

    fn notices(&self) -> Vec<Notice> {
        self.notices.clone()
    }

    fn partitions(&self) -> &[Partition] {
        &self.partitions
    }

    fn stream(self: Arc<Self>) -> Result<Box<dyn Stream>, EngineError> {
        match &self.wiring {
            None => self.parts[0].clone().stream(),
            Some(wiring) => Ok(Box::new(SplitStream::new(&self.parts, wiring.clone())?)),
        }
    }
}
