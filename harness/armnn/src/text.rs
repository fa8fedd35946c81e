//! Numbers, shapes and types as Arm NN prints them.

use icbench_graph::{DType, Data, Tensor, TensorType};
use icbench_io::text::general;

/// One of C's two ways to print a float.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FloatStyle {
    /// `%f`
    SixDecimals,
    /// `%g`
    SixDigits,
}

impl FloatStyle {
    pub fn text(self, value: f64) -> String {
        match self {
            Self::SixDecimals if value.is_finite() => format!("{value:.6}"),
            _ => general(value),
        }
    }
}

/// Each stored value, in memory order.
pub fn value_texts(tensor: &Tensor, style: FloatStyle) -> Vec<String> {
    match tensor.data() {
        Data::F32(values) => values.iter().map(|&value| style.text(value.into())).collect(),
        _ => tensor.to_integers().iter().map(i64::to_string).collect(),
    }
}

/// As in `[1,224,224,3]`.
pub fn shape_text(shape: &[usize]) -> String {
    format!("[{}]", shape.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
}

pub fn type_name(ty: &TensorType) -> &'static str {
    match ty.dtype() {
        DType::F32 => "Float32",
        DType::U8 => "QAsymmU8",
        DType::I8 if ty.element.quant.as_ref().is_some_and(|quant| !quant.is_per_tensor()) => "QSymmS8",
        DType::I8 => "QAsymmS8",
        DType::I32 => "Signed32",
        DType::I64 => "Signed64",
    }
}
