//! What the tests of the readers share.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use icbench_graph::{DType, Tensor};

/// A path in the folder of test data.
pub fn data(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("ICBENCH_TEST_DATA").expect("ICBENCH_TEST_DATA is set")).join(path)
}

/// Runs a script of this folder, and returns what it printed.
pub fn python(script: &str, arguments: &[impl AsRef<OsStr>]) -> String {
    let interpreter = std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON is set");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/import").join(script);
    // NumPy would reserve memory for a thread on each core.
    let output = Command::new(interpreter)
        .arg("-B")
        .arg(script)
        .args(arguments)
        .env("OPENBLAS_NUM_THREADS", "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The largest difference between two tensors of one type: in steps for integers, and relative to the largest
/// expected value for floats. It is infinite if there is a NaN.
pub fn difference(actual: &Tensor, expected: &Tensor) -> f32 {
    assert_eq!((actual.shape(), actual.ty().dtype()), (expected.shape(), expected.ty().dtype()));
    let [actual_values, expected_values] = [actual, expected].map(|tensor| tensor.clone().with_quant(None).to_real());
    let distances = actual_values.iter().zip(&expected_values).map(|(a, b)| (a - b).abs());
    let largest =
        distances.map(|distance| if distance.is_nan() { f32::INFINITY } else { distance }).fold(0.0, f32::max);
    match expected.ty().dtype() {
        DType::F32 => largest / expected_values.iter().fold(f32::MIN_POSITIVE, |top, value| value.abs().max(top)),
        _ => largest,
    }
}
