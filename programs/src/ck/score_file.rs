//! Score files: one class a line, each as C's `%g` prints it.

use std::path::Path;

use anyhow::Context;
use icbench_engine::atomic_file::replace_unsynced;

pub fn write(path: &Path, scores: &[f32]) -> anyhow::Result<()> {
    let text: String = scores.iter().map(|&score| general(score.into()) + "\n").collect();
    replace_unsynced(path, text.as_bytes()).with_context(|| format!("Unable to create result file {}", path.display()))
}

pub fn read(path: &Path) -> anyhow::Result<Vec<f32>> {
    let text = icbench_dataset::read_text(path)?;
    let parse = |word: &str| word.parse().with_context(|| format!("{}: `{word}` is not a score", path.display()));
    text.split_whitespace().map(parse).collect()
}

/// A number as `%g` prints it: six significant digits without trailing zeros, and an exponent only where it helps.
pub fn general(value: f64) -> String {
    let scientific = format!("{value:.5e}");
    let parts = scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    match parts {
        None => scientific.to_lowercase(),
        Some((_, exponent @ -4..6)) => {
            without_trailing_zeros(&format!("{value:.*}", (5 - exponent) as usize)).to_owned()
        }
        Some((digits, exponent)) => format!("{}e{exponent:+03}", without_trailing_zeros(digits)),
    }
}

fn without_trailing_zeros(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_in_c() {
        let cases = [
            (0.0, "0"),
            (1.0, "1"),
            (-0.5, "-0.5"),
            (0.000_123_456_7, "0.000123457"),
            (0.000_012_345_67, "1.23457e-05"),
            (0.000_099_999_99, "0.0001"),
            (1e-30, "1e-30"),
            (100_000.0, "100000"),
            (999_999.5, "1e+06"),
            (f64::NAN, "nan"),
        ];
        for (value, text) in cases {
            assert_eq!(general(value), text);
        }
    }
}
