//! Convolution and matrix products.

use std::borrow::Cow;

use ndarray::{Array2, ArrayView2, Axis, LinalgScalar, s};

use super::view;
use crate::quant::ConvParams;
use crate::{Conv, Dims, Layout, Tensor, TensorType};

/// About how many elements of patches exist at once.
const PATCH_ELEMENTS: usize = 1 << 18;

pub fn convolve(conv: &Conv, x: &Tensor, residual: Option<&Tensor>, ty: &TensorType) -> Tensor {
    let x = match conv.layout {
        Layout::Nhwc => Cow::Borrowed(x),
        Layout::Nchw => Cow::Owned(x.transposed(&Layout::Nchw.permutation_to(Layout::Nhwc))),
    };
    let geometry = Geometry {
        conv,
        from: Layout::Nhwc.dims(x.shape()).expect("an image"),
        to: conv.layout.dims(&ty.shape).expect("an image"),
    };
    let mut y = match x.values() {
        Some(values) => geometry.float(values),
        None => geometry.quantized(&x, ty),
    };
    drop(x);
    if conv.layout == Layout::Nchw {
        y = y.transposed(&Layout::Nhwc.permutation_to(Layout::Nchw));
    }
    if let Some(sums) = y.values_mut::<f32>() {
        let residual = residual.and_then(Tensor::values::<f32>).unwrap_or_default();
        sums.iter_mut().zip(residual).for_each(|(sum, residual)| *sum += residual);
        sums.iter_mut().for_each(|sum| *sum = conv.activation.apply(*sum));
    }
    y
}

/// A convolution from NHWC to NHWC.
struct Geometry<'a> {
    conv: &'a Conv,
    from: Dims,
    to: Dims,
}

impl Geometry<'_> {
    /// The sums, with the bias.
    fn float(&self, x: &[f32]) -> Tensor {
        let [weights, bias] = [&self.conv.weights, &self.conv.bias].map(|tensor| tensor.values().expect("floats"));
        let mut sums = self.sums(x, weights);
        for pixel in sums.chunks_mut(self.to.c) {
            pixel.iter_mut().zip(bias).for_each(|(sum, bias)| *sum += bias);
        }
        Tensor::new(Layout::Nhwc.shape(self.to), sums)
    }

    /// Works in `f64`, which holds these integers and their sums exactly.
    fn quantized(&self, x: &Tensor, ty: &TensorType) -> Tensor {
        let params = ConvParams::new(self.conv, &x.ty().element, &ty.element);
        let centred = |stored: &[i64], zero: i32| -> Vec<f64> {
            stored.iter().map(|stored| (stored - i64::from(zero)) as f64).collect()
        };
        let (weights, bias) = (self.conv.weights.to_integers(), self.conv.bias.to_integers());
        let filters = weights.chunks(weights.len() / self.to.c).zip(&params.weight_zero_points);
        let weights: Vec<f64> = filters.flat_map(|(filter, &zero)| centred(filter, zero)).collect();
        let x = centred(&x.to_integers(), params.input_zero_point);
        let sums = self.sums(&x, &weights);
        let stored = sums
            .iter()
            .zip((0..self.to.c).cycle())
            .map(|(&sum, channel)| i64::from(params.requantize(channel, (sum as i64 + bias[channel]) as i32)));
        Tensor::from_integers(&TensorType::new(Layout::Nhwc.shape(self.to), ty.element.clone()), stored)
    }

    fn sums<T: LinalgScalar>(&self, x: &[T], weights: &[T]) -> Vec<T> {
        let weights = ArrayView2::from_shape((self.to.c, weights.len() / self.to.c), weights).expect("whole filters");
        let mut sums = Array2::zeros((self.to.n * self.to.h * self.to.w, self.to.c));
        if self.conv.groups == self.from.c && self.conv.groups == self.to.c {
            self.depthwise(x, weights, &mut sums);
        } else {
            self.by_patches(x, weights, &mut sums);
        }
        sums.into_raw_vec_and_offset().0
    }

    /// In each group, multiplies a matrix with one window of the input a row by the filters.
    fn by_patches<T: LinalgScalar>(&self, x: &[T], weights: ArrayView2<T>, sums: &mut Array2<T>) {
        let (depth, filters) = (self.from.c / self.conv.groups, self.to.c / self.conv.groups);
        let rows = (PATCH_ELEMENTS / weights.ncols()).max(1);
        for (block, mut sums) in sums.axis_chunks_iter_mut(Axis(0), rows).enumerate() {
            for group in 0..self.conv.groups {
                let mut patches = Array2::zeros((sums.nrows(), weights.ncols()));
                for (row, patch) in patches.rows_mut().into_iter().enumerate() {
                    let patch = patch.into_slice().expect("a dense row");
                    self.for_each_tap(block * rows + row, |tap, source| {
                        patch[tap * depth..][..depth].copy_from_slice(&x[source + group * depth..][..depth]);
                    });
                }
                let channels = group * filters..(group + 1) * filters;
                let product = patches.dot(&weights.slice(s![channels.clone(), ..]).t());
                sums.slice_mut(s![.., channels]).assign(&product);
            }
        }
    }

    /// One filter a channel, where the matrices would be too thin to be quick.
    fn depthwise<T: LinalgScalar>(&self, x: &[T], weights: ArrayView2<T>, sums: &mut Array2<T>) {
        let (by_tap, channels): (Vec<T>, _) = (weights.t().iter().copied().collect(), self.to.c);
        for (pixel, sums) in sums.rows_mut().into_iter().enumerate() {
            let sums = sums.into_slice().expect("a dense row");
            self.for_each_tap(pixel, |tap, source| {
                for ((sum, &x), &weight) in sums.iter_mut().zip(&x[source..]).zip(&by_tap[tap * channels..]) {
                    *sum = *sum + x * weight;
                }
            });
        }
    }

    /// Calls `visit` with each tap of an output pixel that is not in the padding, and the offset of what it reads.
    fn for_each_tap(&self, pixel: usize, mut visit: impl FnMut(usize, usize)) {
        let (Self { from, to, .. }, window) = (self, &self.conv.window);
        let (image, row, column) = (pixel / (to.h * to.w), pixel / to.w % to.h, pixel % to.w);
        for (tap_y, y) in window.real_taps(0, row, from.h) {
            for (tap_x, x) in window.real_taps(1, column, from.w) {
                visit(tap_y * window.size[1] + tap_x, ((image * from.h + y) * from.w + x) * from.c);
            }
        }
    }
}

pub fn matrix_product(a: &Tensor, b: &Tensor, ty: &TensorType) -> Tensor {
    let leading = &ty.shape[..ty.shape.len() - 2];
    let mut values: Vec<f32> = Vec::with_capacity(ty.count());
    for index in ndarray::indices(leading) {
        let [a, b] = [a, b].map(|operand| -> ArrayView2<f32> {
            let matrix = (0..leading.len()).fold(view(operand), |stack, axis| {
                let broadcast = stack.shape()[0] == 1;
                stack.index_axis_move(Axis(0), if broadcast { 0 } else { index[axis] })
            });
            matrix.into_dimensionality().expect("a matrix")
        });
        values.extend(a.dot(&b).iter());
    }
    Tensor::new(ty.shape.clone(), values)
}
