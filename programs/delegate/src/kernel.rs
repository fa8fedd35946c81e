//! One partition, running on our back end.

use std::ffi::c_int;
use std::sync::Arc;

use icbench_engine::{Port, Stream, Tuner};
use icbench_graph::{Layout, passes};
use icbench_import::Fault;

use super::context::{Context, Partition};
use super::{Delegate, selection};
use crate::Fallible;

pub struct Kernel {
    delegate: Arc<Delegate>,
    partition: Partition,
    ready: Option<Ready>,
}

/// The partition, prepared for one shape of each input.
struct Ready {
    input_shapes: Vec<Vec<c_int>>,
    outputs: Vec<Port>,
    stream: Box<dyn Stream>,
}

impl Kernel {
    pub fn new(delegate: Arc<Delegate>, partition: Partition) -> Self {
        Self { delegate, partition, ready: None }
    }

    /// Packs and tunes, unless the inputs' shapes are those of last time, and sizes the outputs.
    pub fn prepare(&mut self, context: &mut Context) -> Fallible<()> {
        let shapes = self.partition.inputs.iter().map(|&index| Ok(context.shape(index)?.to_vec()));
        let shapes: Vec<_> = shapes.collect::<Fallible<_>>()?;
        let kept = self.ready.take().filter(|ready| ready.input_shapes == shapes);
        let ready = kept.map_or_else(|| self.compile(context, shapes), Ok)?;
        for (&index, port) in self.partition.outputs.iter().zip(&ready.outputs) {
            context.resize(index, &port.ty.shape)?;
        }
        self.ready = Some(ready);
        Ok(())
    }

    fn compile(&self, context: &Context, input_shapes: Vec<Vec<c_int>>) -> Fallible<Ready> {
        let Delegate { backend, options, fast_math, tuning, tuning_file, .. } = &*self.delegate;
        // The nodes were sound when they were taken, so only a resized input can have made them contradict each other.
        let unfit = |fault| match fault {
            Fault::Damaged(reason) => format!("the model cannot take inputs of {input_shapes:?}: {reason}"),
            other => other.to_string(),
        };
        let lowered = selection::lower(context, &self.partition).map_err(unfit)?;
        let mut graph = passes::to_layout(&lowered.graph, Layout::Nhwc)?;
        if *fast_math {
            graph = graph.with_fast_math();
        }
        let mut tuner = tuning_file.clone().map_or_else(|| Tuner::new(*tuning), |path| Tuner::open(*tuning, path));
        let model = backend.prepare((&graph).into(), options, &mut tuner)?;
        tuner.save();
        Ok(Ready { input_shapes, outputs: model.signature().outputs.clone(), stream: model.stream()? })
    }

    pub fn invoke(&mut self, context: &mut Context) -> Fallible<()> {
        let stream = &mut self.ready.as_mut().ok_or("it was not prepared")?.stream;
        for (slot, &index) in self.partition.inputs.iter().enumerate() {
            let input = stream.input_mut(slot)?;
            input.copy_from_slice(context.memory(index, input.len())?);
        }
        stream.run()?;
        for (slot, &index) in self.partition.outputs.iter().enumerate() {
            let output = stream.output(slot);
            context.memory(index, output.len())?.copy_from_slice(output);
        }
        Ok(())
    }
}
