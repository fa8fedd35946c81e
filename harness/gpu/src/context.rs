//! What kernels are generated from: a graph, a device's capabilities, and how each value is stored there.

use std::collections::HashSet;

use icbench_engine::Precision;
use icbench_graph::{BinaryKind, DType, Dynamic, Graph, Op, ValueId};

use crate::device::Capabilities;
use crate::kernel::{Format, Operand, Table, View};

/// More workgroup memory than this would leave a compute unit fewer workgroups to run at once.
const MAX_FOLD_BYTES: usize = 32 << 10;

pub struct Context<'a> {
    pub graph: &'a Graph,
    pub caps: &'a Capabilities,
    pub precision: Precision,
    /// For each value, the one whose memory it shares: a reshape moves nothing.
    roots: Vec<ValueId>,
    /// For each root, how many nodes other than reshapes read it.
    readers: Vec<usize>,
    /// For each root, whether the host reads or writes it.
    exposed: Vec<bool>,
    unnormalised: HashSet<ValueId>,
    to_be_quantized: HashSet<ValueId>,
    constants: Vec<Option<Table>>,
}

impl<'a> Context<'a> {
    pub fn new(graph: &'a Graph, caps: &'a Capabilities, precision: Precision) -> Self {
        let mut roots: Vec<_> = graph.value_ids().collect();
        let mut readers = vec![0; roots.len()];
        for node in graph.nodes() {
            match node.op {
                Op::Reshape { .. } => roots[node.output.index()] = roots[node.inputs[0].index()],
                _ => node.inputs.iter().for_each(|id| readers[roots[id.index()].index()] += 1),
            }
        }
        let mut exposed = vec![false; roots.len()];
        for id in graph.inputs().iter().chain(graph.outputs()).chain(graph.probes()) {
            exposed[roots[id.index()].index()] = true;
        }
        let constant =
            |id| graph.constant(id).map(|data| Table::new(Format::of(data.ty().dtype()), data.bytes().to_vec()));
        let constants = graph.value_ids().map(constant).collect();
        let unnormalised = unnormalised(graph);
        let to_be_quantized = to_be_quantized(graph);
        Self { graph, caps, precision, roots, readers, exposed, unnormalised, to_be_quantized, constants }
    }

    pub fn root(&self, id: ValueId) -> ValueId {
        self.roots[id.index()]
    }

    /// Whether one node is all that reads `id`, so that a fused kernel need not store it.
    pub fn is_private(&self, id: ValueId) -> bool {
        let root = self.root(id).index();
        self.readers[root] == 1 && !self.exposed[root]
    }

    /// Whether `id` may be out of the range of `f16`. See [`unnormalised`].
    pub fn is_unnormalised(&self, id: ValueId) -> bool {
        self.unnormalised.contains(&self.root(id))
    }

    pub fn view(&self, id: ValueId) -> View {
        let root = self.root(id);
        if let Some(table) = &self.constants[root.index()] {
            return table.clone().into();
        }
        let ty = self.graph.ty(root);
        let is_scales =
            self.graph.producer(root).is_some_and(|node| matches!(node.op, Op::Dynamic(Dynamic::Range { .. })));
        let needs_f32 = is_scales || self.is_unnormalised(root) || self.to_be_quantized.contains(&root);
        let stays_whole = self.exposed[root.index()] || needs_f32;
        let halved = self.precision == Precision::F16 && ty.dtype() == DType::F32 && !stays_whole;
        View {
            operand: Operand::Value(root),
            format: if halved { Format::F16 } else { Format::of(ty.dtype()) },
            length: ty.count() * self.words(id),
        }
    }

    /// How many stored elements make one of `id`.
    pub fn words(&self, id: ValueId) -> usize {
        if self.graph.ty(id).dtype() == DType::I64 { 2 } else { 1 }
    }

    pub fn shape(&self, id: ValueId) -> &'a [usize] {
        &self.graph.ty(id).shape
    }

    /// Whether products can run on cooperative matrices.
    pub fn has_matrices(&self) -> bool {
        self.caps.matrices.is_some() && self.precision == Precision::F16
    }

    /// The most bytes of workgroup memory.
    fn shared_limit(&self) -> usize {
        self.caps.limits.max_compute_workgroup_storage_size as usize
    }

    /// How many of a split sum's `parts` go through workgroup memory in each of several equal rounds.
    pub fn folded_at_once(&self, parts: usize, part_bytes: usize, reserved_bytes: usize) -> usize {
        let limit = self.shared_limit().saturating_sub(reserved_bytes).min(MAX_FOLD_BYTES);
        (1..=parts).rfind(|&count| parts.is_multiple_of(count) && count * part_bytes <= limit).unwrap_or(1)
    }

    /// Whether a workgroup may have that many threads and that much memory.
    pub fn allows(&self, threads: usize, shared_bytes: usize) -> bool {
        let limits = &self.caps.limits;
        threads <= limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x) as usize
            && shared_bytes <= self.shared_limit()
    }
}

/// The values that reach a quantizer by way of no product. Rounding them to `f16` first would change its integers.
fn to_be_quantized(graph: &Graph) -> HashSet<ValueId> {
    let mut values = HashSet::new();
    for node in graph.nodes().iter().rev() {
        let multiplies = matches!(node.op, Op::Conv(_) | Op::MatMul | Op::Attention(_));
        if matches!(node.op, Op::Quantize { .. }) || (values.contains(&node.output) && !multiplies) {
            values.extend(node.inputs.iter().copied());
        }
    }
    values
}

/// The values on the way from a product of two tensors to a division. In linear attention they reach millions.
fn unnormalised(graph: &Graph) -> HashSet<ValueId> {
    let passes_on = |op: &Op| {
        let moves = matches!(op, Op::Reshape { .. } | Op::Transpose { .. } | Op::Slice { .. } | Op::Gather { .. });
        moves || matches!(op, Op::MatMul | Op::ScaleShift { .. } | Op::Binary { kind: BinaryKind::Add, .. })
    };
    let mut multiplied = HashSet::new();
    for node in graph.nodes() {
        let follows = passes_on(&node.op) && node.inputs.iter().any(|id| multiplied.contains(id));
        if follows || node.op == Op::MatMul {
            multiplied.insert(node.output);
        }
    }
    let mut divided = HashSet::new();
    for node in graph.nodes().iter().rev() {
        let precedes = passes_on(&node.op) && divided.contains(&node.output);
        if precedes || matches!(node.op, Op::Binary { kind: BinaryKind::Div, .. }) {
            divided.extend(node.inputs.iter().copied());
        }
    }
    &multiplied & &divided
}
