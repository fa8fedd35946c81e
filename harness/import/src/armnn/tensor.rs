//! Arm NN's `TensorInfo` and `ConstTensor`.

use half::f16;
use icbench_graph::{DType, Element, MAX_RANK, Quantization, Tensor, TensorType};

use super::schema::{const_tensor, tensor_info, vector};
use crate::Fault;
use crate::flatbuffer::Table;

const FLOAT16: i8 = 0;
const FLOAT32: i8 = 1;

pub struct Info {
    /// `None` where the file does not give even the rank.
    shape: Option<Vec<usize>>,
    /// For each axis, 0 if its length is open. Empty if none is.
    specified: Vec<u8>,
    type_code: i8,
    quant: Quantization,
}

impl Info {
    pub fn decode(table: Table) -> Result<Self, Fault> {
        let shape = match table.get_or(tensor_info::DIMENSIONALITY, 1u32)? {
            0 => None,
            2 => Some(Vec::new()),
            _ => Some(table.sizes(tensor_info::DIMENSIONS)?),
        };
        let scales: Vec<f32> = table.numbers(tensor_info::SCALES)?;
        let quant = match scales[..] {
            [] => Quantization::per_tensor(table.get_or(tensor_info::SCALE, 1.0)?, table.get(tensor_info::OFFSET)?),
            [scale] => Quantization::per_tensor(scale, 0),
            _ => Quantization {
                zero_points: vec![0; scales.len()],
                scales,
                axis: table.get::<u32>(tensor_info::QUANTIZATION_DIM)? as usize,
            },
        };
        Ok(Self {
            shape,
            specified: table.numbers(tensor_info::DIMENSION_SPECIFICITY)?,
            type_code: table.get(tensor_info::DATA_TYPE)?,
            quant,
        })
    }

    /// The shape, if every length of it is given.
    pub fn fixed_shape(&self) -> Option<&[usize]> {
        self.shape.as_deref().filter(|_| !self.specified.contains(&0))
    }

    /// The shape with -1 for each open length.
    pub fn signature(&self) -> Vec<i64> {
        let length =
            |(axis, &length): (usize, &usize)| if self.specified.get(axis) == Some(&0) { -1 } else { length as i64 };
        self.shape.iter().flatten().enumerate().map(length).collect()
    }

    /// The element type of a tensor that is computed.
    pub fn element(&self) -> Result<Element, Fault> {
        let element = self.stored_element()?;
        if element.quant.as_ref().is_some_and(|quant| !quant.is_per_tensor()) {
            return Err(Fault::unsupported("only constants may be quantized per channel"));
        }
        TensorType::new([1], element.clone()).check().map_err(Fault::Damaged)?;
        Ok(element)
    }

    pub fn ty(&self) -> Result<TensorType, Fault> {
        Ok(TensorType::new(self.known_shape()?, self.element()?))
    }

    fn known_shape(&self) -> Result<&[usize], Fault> {
        let shape = self.shape.as_deref().filter(|shape| shape.len() <= MAX_RANK);
        shape.ok_or_else(|| Fault::unsupported(format!("a tensor needs a known rank of at most {MAX_RANK}")))
    }

    /// Only 8-bit tensors keep their quantization: a bias's follows from its layer, and that of floats means nothing.
    fn stored_element(&self) -> Result<Element, Fault> {
        let refused = |name: &str| Err(Fault::unsupported(format!("{name} tensors are not supported")));
        let dtype = match self.type_code {
            FLOAT32 => DType::F32,
            2 | 6 => DType::U8,
            8 | 9 => DType::I8,
            3 => DType::I32,
            10 => DType::I64,
            FLOAT16 => return refused("Float16"),
            4 => return refused("Boolean"),
            5 | 7 => return refused("QSymmS16"),
            code => return refused(&format!("data type {code}")),
        };
        let quantized = dtype.byte_range().is_some() && self.quant.scales != [0.0];
        Ok(Element { dtype, quant: quantized.then(|| self.quant.clone()) })
    }
}

/// The bytes of a `ConstTensor`, whose union tag tells only the width of an element.
pub fn data(table: Table<'_>) -> Result<&[u8], Fault> {
    match table.get::<u8>(const_tensor::DATA_TYPE)? {
        tag @ 1..=4 => table.table(const_tensor::DATA)?.bytes(vector::DATA, 1 << (tag - 1)),
        _ => Err(Fault::damaged("a constant has no data")),
    }
}

/// A `ConstTensor`, with half floats widened. Its quantization has not been checked against its shape.
pub fn constant(table: Table) -> Result<Tensor, Fault> {
    let (info, bytes) = (Info::decode(table.table(const_tensor::INFO)?)?, data(table)?);
    let plain = |dtype: DType, bytes: &[u8]| {
        Tensor::from_bytes(TensorType::new(info.known_shape()?, dtype), bytes).map_err(Fault::Damaged)
    };
    if info.type_code == FLOAT16 {
        let widened: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair).to_f32()).collect();
        return plain(DType::F32, bytemuck::cast_slice(&widened));
    }
    let Element { dtype, quant } = info.stored_element()?;
    Ok(plain(dtype, bytes)?.with_quant(quant))
}
