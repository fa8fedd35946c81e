//! TFLite's tensors, and their types and data in the IR.

use half::{bf16, f16};
use icbench_graph::{DType, Element, MAX_RANK, Quantization, Tensor, TensorType};

use super::names;
use crate::Fault;
use crate::lower::sizes;

#[derive(Debug, Clone, Default)]
pub struct TensorInfo<'a> {
    pub name: String,
    pub shape: Vec<i64>,
    /// The shape with -1 for each open length. It may be empty if there is none.
    pub signature: Vec<i64>,
    /// The schema's `TensorType`.
    pub type_code: i8,
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    pub quantized_axis: i32,
    /// A constant's little-endian elements.
    pub data: Option<&'a [u8]>,
    /// A feature that icbench lacks, as an adjective: "sparse".
    pub peculiarity: Option<&'static str>,
}

impl TensorInfo<'_> {
    /// The element type of a tensor that is computed.
    pub(super) fn element(&self) -> Result<Element, Fault> {
        self.require_plain()?;
        let dtype = match self.type_name() {
            "FLOAT32" => DType::F32,
            "UINT8" => DType::U8,
            "INT8" => DType::I8,
            "INT32" => DType::I32,
            "INT64" => DType::I64,
            name => return Err(Fault::unsupported(format!("{name} tensors are not supported"))),
        };
        let element = self.element_of(dtype);
        if element.quant.as_ref().is_some_and(|quant| !quant.is_per_tensor()) && self.data.is_none() {
            return Err(Fault::unsupported("only constants may be quantized per channel"));
        }
        if self.data.is_none() {
            TensorType::new([1], element.clone()).check().map_err(|reason| self.damage(reason))?;
        }
        Ok(element)
    }

    /// The declared type of a tensor that is computed.
    pub(super) fn ty(&self) -> Result<TensorType, Fault> {
        Ok(TensorType::new(self.checked_shape()?, self.element()?))
    }

    /// Whether the tensor has data, or needs none.
    pub(super) fn is_constant(&self) -> bool {
        self.data.is_some() || self.shape.contains(&0)
    }

    /// A constant's data. Other float types become `f32`, and 4-bit integers become `i8`.
    pub(super) fn constant(&self) -> Result<Tensor, Fault> {
        self.require_plain()?;
        let (shape, bytes) = (self.checked_shape()?, self.data.unwrap_or_default());
        let halves = |widen: fn([u8; 2]) -> f32| bytes.as_chunks().0.iter().copied().map(widen).collect::<Vec<_>>();
        let floats =
            |values: Vec<f32>| Tensor::from_bytes(TensorType::new(&*shape, DType::F32), bytemuck::cast_slice(&values));
        let tensor = match self.type_name() {
            "FLOAT16" => floats(halves(|pair| f16::from_le_bytes(pair).to_f32())),
            "BFLOAT16" => floats(halves(|pair| bf16::from_le_bytes(pair).to_f32())),
            "INT4" => {
                let count = shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
                let nibbles = bytes.iter().flat_map(|&byte| [byte << 4, byte]).map(|high| (high as i8 >> 4) as u8);
                let widened: Vec<_> = nibbles.take(count).collect();
                Tensor::from_bytes(TensorType::new(shape, self.element_of(DType::I8)), &widened)
            }
            _ => Tensor::from_bytes(self.ty()?, bytes),
        };
        tensor.map_err(|reason| self.damage(reason))
    }

    fn require_plain(&self) -> Result<(), Fault> {
        self.peculiarity.map_or(Ok(()), |kind| Err(Fault::unsupported(format!("{kind} tensors are not supported"))))
    }

    fn type_name(&self) -> &'static str {
        names::tensor_type(self.type_code).unwrap_or("unknown kinds of")
    }

    fn checked_shape(&self) -> Result<Vec<usize>, Fault> {
        if self.shape.len() > MAX_RANK {
            return Err(Fault::unsupported(format!("tensors of over {MAX_RANK} dimensions are not supported")));
        }
        sizes(&self.shape, "a tensor's length")
    }

    /// Only 8-bit tensors keep their quantization: a bias's follows from its layer, and that of floats means nothing.
    fn element_of(&self, dtype: DType) -> Element {
        if dtype.byte_range().is_none() || matches!(self.scales[..], [] | [0.0]) {
            return dtype.into();
        }
        // Converters give the scale 0 to a channel whose weights are all zero.
        let scales = self.scales.iter().map(|&scale| if scale == 0.0 { f32::MIN_POSITIVE } else { scale }).collect();
        let narrow = |&zero: &i64| i32::try_from(zero).unwrap_or(i32::MAX);
        let zero_points = match &self.zero_points[..] {
            [] | [_] => vec![self.zero_points.first().map_or(0, narrow); self.scales.len()],
            each => each.iter().map(narrow).collect(),
        };
        let axis = if self.scales.len() == 1 { 0 } else { self.quantized_axis.try_into().unwrap_or(usize::MAX) };
        Element { dtype, quant: Some(Quantization { scales, zero_points, axis }) }
    }

    fn damage(&self, reason: String) -> Fault {
        Fault::damaged(format!("tensor {:?}: {reason}", self.name))
    }
}
