//! Inputs for the ONNX and checkpoint tests, and their stored answers.

use std::path::Path;

use icbench_graph::{Graph, Scalar, Tensor, eval};
use ndarray::ArrayD;
use ndarray_npy::ReadableElement;

use crate::support::data;

pub const SHARK: &str = "n01491361_tiger_shark";
pub const SHAKER: &str = "n03062245_cocktail_shaker";

pub fn npy<T: Scalar + ReadableElement>(path: &Path) -> Tensor {
    let array: ArrayD<T> = ndarray_npy::read_npy(path).unwrap();
    Tensor::new(array.shape(), array.iter().copied().collect())
}

/// A stored photograph as NHWC bytes.
pub fn pixels(image: &str, side: usize) -> Tensor {
    npy::<u8>(&data(&format!("reference/inputs/{image}.{side}.npy"))).reshaped([1, side, side, 3])
}

/// A stored photograph at 224 pixels as NCHW floats, made from each pixel and its channel.
pub fn planar(image: &str, normalize: impl Fn(f32, usize) -> f32) -> Tensor {
    let values = pixels(image, 224).to_real().into_iter().enumerate().map(|(index, pixel)| normalize(pixel, index % 3));
    Tensor::new([1, 224, 224, 3], values.collect()).transposed(&[0, 3, 1, 2])
}

/// The input of the logits that PyTorch computed for the test data.
pub fn symmetric_shark() -> Tensor {
    planar(SHARK, |pixel, _| pixel / 127.5 - 1.0)
}

/// The NCHW input of `fixtures/make_timm_logits.py`, at any size.
pub fn ramps(side: usize) -> Tensor {
    let value = |index: usize| {
        let (channel, row, column) = (index / (side * side), index / side % side, index % side);
        ((channel * 83 + row * 5 + column * 3 + (row / 16) * (column / 16) * 7) % 256) as f32 / 64.0 - 2.0
    };
    Tensor::new([1, 3, side, side], (0..3 * side * side).map(value).collect())
}

pub fn answer(graph: &Graph, input: Tensor) -> Tensor {
    eval::run(graph, &[input]).outputs.remove(0)
}
