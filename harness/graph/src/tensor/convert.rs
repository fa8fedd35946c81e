//! Reading and writing a tensor's elements, whatever their type.

use super::{DType, Data, Tensor, TensorType};
use crate::quant::dequantize;

impl Tensor {
    /// A tensor of type `ty` whose stored values are `values`, converted as Rust's `as` does.
    ///
    /// # Panics
    /// If `values` does not fill the shape.
    pub fn from_integers(ty: &TensorType, values: impl IntoIterator<Item = i64>) -> Self {
        let (shape, values) = (ty.shape.clone(), values.into_iter());
        let tensor = match ty.dtype() {
            DType::F32 => Self::new(shape, values.map(|value| value as f32).collect()),
            DType::U8 => Self::new(shape, values.map(|value| value as u8).collect()),
            DType::I8 => Self::new(shape, values.map(|value| value as i8).collect()),
            DType::I32 => Self::new(shape, values.map(|value| value as i32).collect()),
            DType::I64 => Self::new(shape, values.collect()),
        };
        tensor.with_quant(ty.element.quant.clone())
    }

    /// The stored values, widened. Floats are truncated.
    pub fn to_integers(&self) -> Vec<i64> {
        match &self.data {
            Data::F32(values) => values.iter().map(|&value| value as i64).collect(),
            Data::U8(values) => values.iter().map(|&value| value.into()).collect(),
            Data::I8(values) => values.iter().map(|&value| value.into()).collect(),
            Data::I32(values) => values.iter().map(|&value| value.into()).collect(),
            Data::I64(values) => values.clone(),
        }
    }

    /// The numbers that the elements stand for: dequantized if the tensor is quantized.
    pub fn to_real(&self) -> Vec<f32> {
        match (&self.data, &self.ty.element.quant) {
            (Data::F32(values), _) => values.clone(),
            (_, None) => self.to_integers().iter().map(|&value| value as f32).collect(),
            (_, Some(quant)) => {
                let real = |(&stored, index): (&i64, usize)| {
                    let (scale, zero_point) = quant.at(index);
                    dequantize(stored as i32, scale, zero_point)
                };
                self.to_integers().iter().zip(self.ty.quantization_indices()).map(real).collect()
            }
        }
    }
}

impl TensorType {
    /// How many elements apart the neighbours along each axis lie.
    pub fn strides(&self) -> Vec<usize> {
        (0..self.shape.len()).map(|axis| self.shape[axis + 1..].iter().product()).collect()
    }

    /// Each element's index along `axis`, in memory order; 0 if there is no such axis.
    pub fn indices_along(&self, axis: usize) -> impl Iterator<Item = usize> + use<> {
        let length = self.shape.get(axis).copied().unwrap_or(1);
        let run = self.strides().get(axis).copied().unwrap_or(self.count());
        (0..length).cycle().flat_map(move |index| std::iter::repeat_n(index, run)).take(self.count())
    }

    /// Each element's argument for [`crate::Quantization::at`], in memory order.
    pub fn quantization_indices(&self) -> impl Iterator<Item = usize> + use<> {
        self.indices_along(self.element.quant.as_ref().map_or(0, |quant| quant.axis))
    }
}
