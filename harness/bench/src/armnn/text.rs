//! Numbers, shapes and types as Arm NN prints them.

use icbench_graph::{DType, Data, Tensor, TensorType};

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
        if !value.is_finite() {
            return value.to_string().to_lowercase();
        }
        if self == Self::SixDecimals {
            return format!("{value:.6}");
        }
        let scientific = format!("{value:.5e}");
        let (mantissa, exponent) = scientific.split_once('e').expect("the format has an exponent");
        let trimmed = |text: &str| text.trim_end_matches('0').trim_end_matches('.').to_owned();
        match exponent.parse::<i32>().expect("the exponent is a number") {
            5 => format!("{value:.0}"),
            exponent @ -4..5 => trimmed(&format!("{value:.*}", (5 - exponent) as usize)),
            exponent => format!("{}e{exponent:+03}", trimmed(mantissa)),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn six_digits_are_those_of_printf() {
        let cases = [
            (0.0, "0"),
            (-0.0, "-0"),
            (100.0, "100"),
            (0.5, "0.5"),
            (-1.234_567_89, "-1.23457"),
            (100_000.0, "100000"),
            (999_999.4, "999999"),
            (999_999.6, "1e+06"),
            (0.000_1, "0.0001"),
            (0.000_099_999_99, "0.0001"),
            (0.000_012_345_678, "1.23457e-05"),
            (1e-100, "1e-100"),
            (f64::NAN, "nan"),
            (f64::NEG_INFINITY, "-inf"),
        ];
        for (value, text) in cases {
            assert_eq!(FloatStyle::SixDigits.text(value), text);
        }
    }
}
