//! Runs the parts of a split graph in turn, copying the tensors that cross between them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use icbench_graph::Tensor;

use super::split::{Place, Probe, Wiring};
use crate::{DeviceTimes, EngineError, LayerTime, Prepared, Stream};

/// The kernel name that a profile gives to filling a part's inputs.
pub const BOUNDARY_COPY: &str = "boundary copy";

pub struct SplitStream {
    wiring: Arc<Wiring>,
    held: Vec<Tensor>,
    parts: Vec<Box<dyn Stream>>,
}

impl SplitStream {
    pub fn new(parts: &[Arc<dyn Prepared>], wiring: Arc<Wiring>) -> Result<Self, EngineError> {
        let parts = parts.iter().map(|part| part.clone().stream()).collect::<Result<_, _>>()?;
        Ok(Self { held: wiring.held.clone(), wiring, parts })
    }

    /// Fills the inputs of `part`, and returns how many bytes that took.
    fn feed(&mut self, part: usize) -> Result<usize, EngineError> {
        let (earlier, rest) = self.parts.split_at_mut(part);
        let mut copied = 0;
        for (index, &place) in self.wiring.feeds[part].iter().enumerate() {
            let bytes = bytes_at(place, &self.held, earlier);
            rest[0].input_mut(index)?.copy_from_slice(bytes);
            copied += bytes.len();
        }
        Ok(copied)
    }
}

impl Stream for SplitStream {
    fn input_mut(&mut self, index: usize) -> Result<&mut [u8], EngineError> {
        Ok(self.held[index].bytes_mut())
    }

    /// The device times are the sums over the parts that have them.
    fn run(&mut self) -> Result<Option<DeviceTimes>, EngineError> {
        let mut sum = None;
        for part in 0..self.parts.len() {
            self.feed(part)?;
            sum = sum.into_iter().chain(self.parts[part].run()?).reduce(add);
        }
        Ok(sum)
    }

    fn output(&self, index: usize) -> &[u8] {
        bytes_at(self.wiring.outputs[index], &self.held, &self.parts)
    }

    fn probe(&mut self, index: usize) -> Result<Tensor, EngineError> {
        match self.wiring.probes[index] {
            Probe::Held(index) => Ok(self.held[index].clone()),
            Probe::Part { part, index } => self.parts[part].probe(index),
        }
    }

    fn profile(&mut self) -> Result<Vec<LayerTime>, EngineError> {
        let mut layers = Vec::new();
        for part in 0..self.parts.len() {
            let start = Instant::now();
            let bytes = 2 * self.feed(part)? as u64;
            let (time, nodes) = (start.elapsed(), vec![format!("inputs of partition {part}")]);
            layers.push(LayerTime { nodes, kernel: BOUNDARY_COPY.into(), time, bytes, ..LayerTime::default() });
            layers.extend(self.parts[part].profile()?);
        }
        Ok(layers)
    }
}

fn bytes_at<'a>(place: Place, held: &'a [Tensor], parts: &'a [Box<dyn Stream>]) -> &'a [u8] {
    match place {
        Place::Held(index) => held[index].bytes(),
        Place::Output { part, index } => parts[part].output(index),
    }
}

fn add(a: DeviceTimes, b: DeviceTimes) -> DeviceTimes {
    let both = |a: Option<Duration>, b: Option<Duration>| Some(a? + b?);
    DeviceTimes {
        total: a.total + b.total,
        upload: both(a.upload, b.upload),
        compute: a.compute + b.compute,
        readback: both(a.readback, b.readback),
    }
}
