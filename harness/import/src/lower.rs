//! What the readers share in turning a file's operators into the IR's.
//!
//! An [`Element`] that is passed in must have been checked, as part of a type, by `TensorType::check`.

mod assembly;
mod dynamic;
mod layers;
mod movement;
mod resample;
mod resize;
mod tensorflow;

use std::sync::Arc;

use icbench_graph::{Activation, BinaryKind, DType, Element, Graph, Op, Rounding, Tensor, ValueId, quant};

pub(crate) use assembly::{Assembly, DEFAULT_RESOLUTION, Rule, resolution_assumed};
pub use dynamic::{Bytes, float_zeros, pointwise};
pub use layers::{PoolEdges, zero_bias};
pub use movement::{PadMode, Span, resolve_shape};
pub use resample::{Kernel, Resampling};
pub use resize::{Coordinates, Sampling};
pub use tensorflow::{Alignment, SliceMasks, divided};

use crate::Fault;

/// A value that was added to the graph, or why it was not.
pub type Lowered = Result<ValueId, Fault>;

/// Adds the nodes of one operation of a file to a graph. Nodes whose inputs are all constant become constants.
pub struct Emitter<'a> {
    pub graph: &'a mut Graph,
    /// The operation's name, which its main node takes.
    pub name: &'a str,
}

impl Emitter<'_> {
    pub fn shape(&self, x: ValueId) -> Vec<usize> {
        self.graph.ty(x).shape.clone()
    }

    pub fn rank(&self, x: ValueId) -> usize {
        self.graph.ty(x).shape.len()
    }

    pub fn element(&self, x: ValueId) -> Element {
        self.graph.ty(x).element.clone()
    }

    pub fn constant(&mut self, tensor: impl Into<Arc<Tensor>>) -> Lowered {
        Ok(self.graph.add_constant(self.name, tensor)?)
    }

    /// The data of `x`, which the operator needs now. `what` names it in the message.
    pub fn known(&self, x: ValueId, what: &str) -> Result<Arc<Tensor>, Fault> {
        let constant = self.graph.value(x).constant.clone();
        constant.ok_or_else(|| Fault::unsupported(format!("{what} must be known when the model is loaded")))
    }

    /// Adds the operation's main node.
    pub fn add(&mut self, op: Op, inputs: &[ValueId]) -> Lowered {
        self.node(self.name, op, inputs, None)
    }

    /// Adds the operation's main node, with the given element type.
    pub fn add_as(&mut self, op: Op, inputs: &[ValueId], element: Element) -> Lowered {
        self.node(self.name, op, inputs, Some(element))
    }

    /// Adds a node that serves the main one, named after both.
    pub fn step(&mut self, op: Op, inputs: &[ValueId], element: Option<Element>) -> Lowered {
        self.node(&format!("{}/{}", self.name, op.name()), op, inputs, element)
    }

    fn node(&mut self, name: &str, op: Op, inputs: &[ValueId], element: Option<Element>) -> Lowered {
        Ok(self.graph.add_folded(name, op, inputs, element)?)
    }

    /// `x` under `shape`, which adds no node if it has that shape already.
    pub fn reshape(&mut self, x: ValueId, shape: &[usize]) -> Lowered {
        if self.graph.ty(x).shape == shape {
            return Ok(x);
        }
        self.step(Op::Reshape { shape: shape.to_vec() }, &[x], None)
    }

    /// The stored values of `x` under the quantization of `element`, which adds no node if they have it already.
    pub fn relabel(&mut self, x: ValueId, element: &Element) -> Lowered {
        if self.graph.ty(x).element == *element {
            return Ok(x);
        }
        self.step(Op::Reshape { shape: self.shape(x) }, &[x], Some(element.clone()))
    }

    /// `x` with leading axes of length 1 up to `rank`, as NumPy's broadcasting has it.
    pub fn with_rank(&mut self, x: ValueId, rank: usize) -> Lowered {
        let shape = self.shape(x);
        self.reshape(x, &[vec![1; rank.saturating_sub(shape.len())], shape].concat())
    }

    /// Both operands at the higher of their ranks.
    pub fn align_ranks(&mut self, a: ValueId, b: ValueId) -> Result<[ValueId; 2], Fault> {
        let rank = self.rank(a).max(self.rank(b));
        Ok([self.with_rank(a, rank)?, self.with_rank(b, rank)?])
    }

    /// A broadcast operation on floats or plain integers of any ranks.
    pub fn binary(&mut self, kind: BinaryKind, a: ValueId, b: ValueId) -> Lowered {
        let operands = self.align_ranks(a, b)?;
        self.add(Op::Binary { kind, activation: Activation::Identity, rounding: Rounding::Float }, &operands)
    }

    /// A float operation with a number on its right.
    pub fn with_scalar(&mut self, kind: BinaryKind, x: ValueId, scalar: f32) -> Lowered {
        let scalar = self.constant(Tensor::new(vec![1; self.rank(x)], vec![scalar]))?;
        self.binary(kind, x, scalar)
    }

    /// One over the square root of the floats `x`.
    pub fn reciprocal_root(&mut self, x: ValueId) -> Lowered {
        let (one, root) = (self.constant(Tensor::new([], vec![1.0f32]))?, self.activate(x, Activation::Sqrt)?);
        self.binary(BinaryKind::Div, one, root)
    }

    /// The powers that normalisation layers and GELU are written with.
    pub fn power(&mut self, x: ValueId, exponent: &Tensor) -> Lowered {
        let x = self.with_rank(x, exponent.shape().len())?;
        match exponent.to_real()[..] {
            [-1.0] => {
                let one = self.constant(Tensor::new([], vec![1.0f32]))?;
                self.binary(BinaryKind::Div, one, x)
            }
            [-0.5] => self.reciprocal_root(x),
            [0.5] => self.add(Op::Unary(Activation::Sqrt), &[x]),
            [power @ (1.0 | 2.0 | 3.0 | 4.0)] => {
                (1..power as u8).try_fold(x, |product, _| self.binary(BinaryKind::Mul, product, x))
            }
            _ => {
                Err(Fault::unsupported("an exponent other than a single -1, -0.5, 0.5, 1, 2, 3 or 4 is not supported"))
            }
        }
    }

    /// `activation` of the floats `x`, which adds no node for the identity.
    pub fn activate(&mut self, x: ValueId, activation: Activation) -> Lowered {
        if activation == Activation::Identity { Ok(x) } else { self.step(Op::Unary(activation), &[x], None) }
    }

    /// The real values of `x`, whatever its type.
    pub fn float(&mut self, x: ValueId) -> Lowered {
        match self.element(x) {
            Element { dtype: DType::F32, .. } => Ok(x),
            Element { quant: Some(_), .. } => self.step(Op::Dequantize, &[x], None),
            Element { quant: None, .. } => self.step(Op::Cast, &[x], Some(DType::F32.into())),
        }
    }

    /// The floats `x` stored as `element`.
    pub fn store(&mut self, x: ValueId, element: &Element, rounding: Rounding) -> Lowered {
        match element {
            Element { dtype: DType::F32, .. } => Ok(x),
            Element { quant: Some(_), .. } => self.step(Op::Quantize { rounding }, &[x], Some(element.clone())),
            Element { quant: None, .. } => self.step(Op::Cast, &[x], Some(element.clone())),
        }
    }

    /// An activation of floats, or of 8-bit values by table, stored as `element`.
    pub fn unary(&mut self, x: ValueId, activation: Activation, element: &Element, rounding: Rounding) -> Lowered {
        let input = self.element(x);
        if input.per_tensor().is_some() && element.per_tensor().is_some() {
            let table = quant::activation_table(activation, &input, element, rounding);
            return self.add_as(Op::Lookup { table }, &[x], element.clone());
        }
        self.in_float([x], element, rounding, |emit, [x]| emit.add(Op::Unary(activation), &[x]))
    }

    /// The same real values stored as `element`, which adds no node if they are already.
    pub fn convert(&mut self, x: ValueId, element: &Element, rounding: Rounding) -> Lowered {
        let input = self.element(x);
        if input == *element {
            return Ok(x);
        }
        if input.per_tensor().is_some() && element.per_tensor().is_some() {
            return self.unary(x, Activation::Identity, element, rounding);
        }
        self.in_float([x], element, rounding, |_, [x]| Ok(x))
    }

    /// Runs `compute` on the real values of `inputs` and stores its result as `element`: for operators that the IR
    /// has in float only. Float tensors pass straight through.
    pub fn in_float<const N: usize>(
        &mut self,
        mut inputs: [ValueId; N],
        element: &Element,
        rounding: Rounding,
        compute: impl FnOnce(&mut Self, [ValueId; N]) -> Lowered,
    ) -> Lowered {
        for input in &mut inputs {
            *input = self.float(*input)?;
        }
        let result = compute(self, inputs)?;
        self.store(result, element, rounding)
    }
}

/// An axis that may count from the end.
pub fn axis(axis: i64, rank: usize) -> Result<usize, Fault> {
    let from_start = if axis < 0 { axis + rank as i64 } else { axis };
    let inside = usize::try_from(from_start).ok().filter(|&axis| axis < rank);
    inside.ok_or_else(|| Fault::damaged(format!("a tensor of {rank} dimensions has no axis {axis}")))
}

/// An index that may count from the end.
pub fn position(index: i64, length: usize) -> Result<usize, Fault> {
    axis(index, length).map_err(|_| Fault::damaged(format!("index {index} is outside {length} positions")))
}

/// Axes that may count from the end, ascending and each once.
pub fn axes(axes: &[i64], rank: usize) -> Result<Vec<usize>, Fault> {
    let mut axes = axes.iter().map(|&index| axis(index, rank)).collect::<Result<Vec<_>, _>>()?;
    axes.sort_unstable();
    axes.dedup();
    Ok(axes)
}

/// `shape` less those axes.
pub fn without_axes(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect()
}

/// Numbers from a file that must not be negative. `what` names them in the message.
pub fn sizes(values: &[i64], what: &str) -> Result<Vec<usize>, Fault> {
    let size = |&value: &i64| usize::try_from(value).map_err(|_| Fault::damaged(format!("{what} cannot be {value}")));
    values.iter().map(size).collect()
}

/// The elements of an `i32` or `i64` tensor.
pub fn integers(tensor: &Tensor) -> Option<Vec<i64>> {
    let narrow = || Some(tensor.values::<i32>()?.iter().map(|&value| value.into()).collect());
    tensor.values::<i64>().map(<[i64]>::to_vec).or_else(narrow)
}

/// Refuses an axis so long that a table with an entry for each position would be a large allocation.
pub fn check_table_length(length: usize) -> Result<(), Fault> {
    const LIMIT: usize = 1 << 16;
    if length > LIMIT {
        return Err(Fault::unsupported(format!("an axis of {length} positions is over the limit of {LIMIT}")));
    }
    Ok(())
}
