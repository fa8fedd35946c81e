//! Builds a model one operation at a time, and goes on past refused ones so that all of them can be listed.

use icbench_graph::{Dynamic, GraphError, MAX_NODES, Op, Tap, TensorType, ValueId};

use super::{Emitter, Lowered};
use crate::{Fault, MAX_OPERATIONS, Model, Notice, Operation, ReadOptions};

/// The height and width of an image input whose file gives none.
pub const DEFAULT_RESOLUTION: [usize; 2] = [224, 224];

/// Longer names of operations are cut, since each of an operation's nodes holds a copy.
const MAX_NAME_BYTES: usize = 512;

/// Lowers one kind of operation, whose operands are a `Call`.
pub enum Rule<Call> {
    One(fn(&mut Emitter, &Call) -> Lowered),
    Several(fn(&mut Emitter, &Call) -> Result<Vec<ValueId>, Fault>),
}

impl<Call> Rule<Call> {
    /// The results, of which the file says that there are `count`.
    pub fn apply(self, emit: &mut Emitter, call: &Call, count: usize) -> Result<Vec<ValueId>, Fault> {
        let results = match self {
            Self::One(lower) => vec![lower(emit, call)?],
            Self::Several(lower) => lower(emit, call)?,
        };
        if results.len() != count {
            return Err(Fault::damaged(format!("it gives {} outputs, not {count}", results.len())));
        }
        Ok(results)
    }
}

/// A model under construction.
pub struct Assembly {
    pub model: Model,
    /// The bytes that weights and tables may still take. Operations can share data, so a small file could ask for much.
    allowance: usize,
    /// The input that was given another shape than the file's, if one was.
    resized: Option<String>,
    refused: bool,
    refused_input: Option<String>,
}

impl Assembly {
    /// For a file of `file_bytes` with that many operations.
    pub fn new(file_bytes: usize, operations: usize) -> Result<Self, Fault> {
        if operations > MAX_OPERATIONS {
            return Err(Fault::unsupported(format!("the graph has more than {MAX_OPERATIONS} nodes")));
        }
        let allowance = file_bytes.saturating_mul(32).saturating_add(1 << 26);
        Ok(Self { model: Model::default(), allowance, resized: None, refused: false, refused_input: None })
    }

    /// Counts memory that is about to be taken.
    pub fn spend(&mut self, bytes: usize) -> Result<(), Fault> {
        let left = self.allowance.checked_sub(bytes);
        self.allowance = left.ok_or_else(|| Fault::damaged("its operations need far more data than it holds"))?;
        Ok(())
    }

    /// Adds a notice, unless it repeats the last one.
    pub fn notice(&mut self, code: &'static str, message: String) {
        let notice = Notice { code, message };
        if self.model.notices.last() != Some(&notice) {
            self.model.notices.push(notice);
        }
    }

    /// Fails if `options` gives a shape to an input that is not among `names`.
    pub fn check_overrides(options: &ReadOptions, names: &[&str]) -> Result<(), Fault> {
        match options.input_shapes.iter().find(|(name, _)| !names.contains(&name.as_str())) {
            Some((name, _)) => Err(Fault::Options(format!("the model has no input {name:?}: it has {names:?}"))),
            None => Ok(()),
        }
    }

    /// Adds an input with the shape that `options` asks for, or else the declared one. `signature` has -1 for each
    /// length that the file leaves open, and may be empty.
    pub fn input(&mut self, name: &str, declared: TensorType, signature: &[i64], options: &ReadOptions) -> Lowered {
        let shape = match options.input_shapes.iter().find(|(input, _)| input == name) {
            Some((_, shape)) => shape.clone(),
            None => self.filled_in(name, &declared.shape, signature, options),
        };
        if shape != declared.shape {
            self.resized = Some(format!("{shape:?} for input {name:?}"));
        }
        let added = self.model.graph.add_input(name, TensorType { shape, ..declared });
        added.map_err(|error| self.blame(error.into()))
    }

    fn filled_in(&mut self, name: &str, declared: &[usize], signature: &[i64], options: &ReadOptions) -> Vec<usize> {
        let is_open = |axis: usize| signature.get(axis) == Some(&-1);
        let image_axes = match *declared {
            [_, second, _, last] if is_open(1) || (!is_open(3) && last <= 4 && second > 4) => &[1, 2][..],
            [_, _, _, _] => &[2, 3],
            _ => &[],
        };
        let mut shape = declared.to_vec();
        let mut assumed = Vec::new();
        for axis in (0..shape.len()).filter(|&axis| is_open(axis)) {
            let (asked, default) = match image_axes.iter().position(|&image_axis| image_axis == axis) {
                Some(side) => (options.resolution.map(|size| size[side]), DEFAULT_RESOLUTION[side]),
                None => (options.batch.filter(|_| axis == 0), 1),
            };
            shape[axis] = asked.unwrap_or(if shape[axis] > 1 { shape[axis] } else { default });
            assumed.extend(asked.is_none().then_some(axis));
        }
        if assumed.iter().any(|axis| !image_axes.contains(axis)) {
            self.notice("open_dimension", format!("input {name:?} has the open shape {signature:?}: using {shape:?}"));
        }
        if assumed.iter().any(|axis| image_axes.contains(axis)) {
            self.model.notices.push(resolution_assumed(name, [shape[image_axes[0]], shape[image_axes[1]]]));
        }
        shape
    }

    /// Whether an input has another shape than the file's, so that the file's other shapes no longer hold.
    pub fn is_resized(&self) -> bool {
        self.resized.is_some()
    }

    /// Records an input that cannot be added. The operations that read it will be refused too.
    pub fn refuse_input(&mut self, name: &str, reason: &str) {
        self.refused_input = Some(format!("input {name:?}: {reason}"));
    }

    /// Runs `lower` and records the operation. Gives its results, or `None` if it was refused.
    pub fn operation(
        &mut self,
        name: &str,
        kind: &str,
        lower: impl FnOnce(&mut Emitter) -> Result<Vec<ValueId>, Fault>,
    ) -> Result<Option<Vec<ValueId>>, Fault> {
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let first = self.model.graph.nodes().len();
        let lowered = lower(&mut Emitter { graph: &mut self.model.graph, name });
        let end = self.model.graph.nodes().len();
        let held = self.model.graph.nodes()[first..].iter().map(|node| node.name.len() + bytes_held(&node.op));
        self.spend(held.sum::<usize>() + name.len())?;
        let (results, refusal) = match lowered {
            Ok(results) => (Some(results), None),
            Err(_) if end == MAX_NODES => return Err(GraphError::TooManyNodes.into()),
            Err(Fault::Unsupported(reason)) => (None, Some(reason)),
            // What follows a refused operation works from declared shapes, which need not be the true ones.
            Err(Fault::Damaged(reason)) if self.refused => (None, Some(reason)),
            Err(Fault::Damaged(reason)) if reason.starts_with(name) => return Err(self.blame(Fault::Damaged(reason))),
            Err(Fault::Damaged(reason)) => return Err(self.blame(Fault::Damaged(format!("{name} ({kind}): {reason}")))),
            Err(fault) => return Err(fault),
        };
        self.refused |= refusal.is_some();
        let nodes = if refusal.is_some() { first..first } else { first..end };
        self.model.operations.push(Operation { name: name.into(), kind: kind.into(), refusal, nodes });
        Ok(results)
    }

    /// A value that stands for a result of a refused operation, so that later ones can be judged.
    pub fn stand_in(&mut self, name: &str, ty: TensorType) -> Option<ValueId> {
        self.model.graph.add_input(name, ty).ok().inspect(|&id| self.model.placeholders.push(id))
    }

    /// Lets the operations that have been refused stay in the model, as placeholders.
    pub fn keep_placeholders(&mut self) {
        self.refused = false;
    }

    /// Fails, listing the refused operations, if there are any.
    pub fn require_support(&mut self) -> Result<(), Fault> {
        if self.refused {
            return Err(Fault::UnsupportedOperations(std::mem::take(&mut self.model.operations)));
        }
        self.refused_input.take().map_or(Ok(()), |reason| Err(Fault::Unsupported(reason)))
    }

    /// Makes `value` the next output, under `name`.
    pub fn output(&mut self, name: &str, mut value: ValueId) -> Result<(), Fault> {
        self.spend(name.len())?;
        let graph = &mut self.model.graph;
        let is_port = graph.inputs().contains(&value) || graph.outputs().contains(&value);
        if graph.ty(value).count() == 0 || graph.outputs().len() == MAX_NODES {
            return Err(Fault::unsupported(format!("output {name:?} is empty, or one too many")));
        }
        if is_port && graph.value(value).name != name {
            value = graph.add(name, Op::Reshape { shape: graph.ty(value).shape.clone() }, &[value])?;
        }
        graph.rename(value, name);
        graph.add_output(value);
        Ok(())
    }

    pub fn finish(self) -> Result<Model, Fault> {
        if self.model.graph.outputs().is_empty() {
            return Err(Fault::damaged("it has no outputs"));
        }
        Ok(self.model)
    }

    /// A contradiction in a model whose input was resized is put down to the new shape.
    fn blame(&self, fault: Fault) -> Fault {
        match (fault, &self.resized) {
            (Fault::Damaged(reason), Some(shape)) => Fault::Options(format!("the model cannot take {shape}: {reason}")),
            (fault, _) => fault,
        }
    }
}

/// The notice for an input whose height or width neither its file nor the options give.
pub fn resolution_assumed(input: &str, [height, width]: [usize; 2]) -> Notice {
    let message = format!("input {input:?} leaves its height or width open: using {height}x{width}");
    Notice { code: "resolution_assumed", message }
}

fn bytes_held(op: &Op) -> usize {
    match op {
        Op::Conv(conv) | Op::Dynamic(Dynamic::Conv { conv, .. }) => {
            conv.weights.bytes().len() + conv.bias.bytes().len()
        }
        Op::ScaleShift { scale, .. } => 2 * size_of_val(&scale[..]),
        Op::Gather { indices, .. } => size_of_val(&indices[..]),
        Op::Interpolate { taps, .. } => taps.len() * size_of::<Tap>(),
        _ => 0,
    }
}
