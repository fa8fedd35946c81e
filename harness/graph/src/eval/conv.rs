//! Convolution and matrix products.

use ndarray::{Array2, ArrayView2, ArrayViewD, Axis, LinalgScalar, s};

use super::{array, view};
use crate::quant::{ConvParams, ProductParams};
use crate::{Conv, Dims, Layout, Rounding, Tensor, TensorType};

/// About how many elements of patches exist at once.
const PATCH_ELEMENTS: usize = 1 << 18;

pub fn convolve(conv: &Conv, x: &Tensor, residual: Option<&Tensor>, ty: &TensorType) -> Tensor {
    let Some(values) = x.values() else { return quantized(conv, x, ty) };
    let [weights, bias] = [&conv.weights, &conv.bias].map(|tensor| tensor.values::<f32>().expect("floats"));
    let mut sums = sums(conv, x.shape(), values, weights, &ty.shape);
    let channels = ty.indices_along(conv.layout.channel_axis());
    sums.iter_mut().zip(channels).for_each(|(sum, channel)| *sum += bias[channel]);
    let residual = residual.and_then(Tensor::values::<f32>).unwrap_or_default();
    sums.iter_mut().zip(residual).for_each(|(sum, residual)| *sum += residual);
    sums.iter_mut().for_each(|sum| *sum = conv.activation.apply(*sum));
    Tensor::new(ty.shape.clone(), sums)
}

fn quantized(conv: &Conv, x: &Tensor, ty: &TensorType) -> Tensor {
    let params = ConvParams::new(conv, &x.ty().element, &ty.element);
    let bias = conv.bias.values::<i32>().expect("integers");
    let sums = integer_sums(conv, x.shape(), steps(x), &ty.shape);
    let sums = sums.values::<i32>().expect("integers").iter().zip(ty.indices_along(conv.layout.channel_axis()));
    let stored = sums.map(|(sum, channel)| params.requantize(channel, sum.wrapping_add(bias[channel])).into());
    Tensor::from_integers(ty, stored)
}

/// Each stored value less its zero point, in `f64`, which holds these integers and the sums of their products exactly.
fn steps(x: &Tensor) -> Vec<f64> {
    let quant = x.ty().element.quant.as_ref().expect("a quantized tensor");
    let stored = x.to_integers().into_iter().zip(x.ty().quantization_indices());
    stored.map(|(stored, index)| (stored - i64::from(quant.at(index).1)) as f64).collect()
}

/// The `i32` sums, without the bias, of quantized weights and an image of shape `from` that is given in `steps`.
pub fn integer_sums(conv: &Conv, from: &[usize], steps: Vec<f64>, to: &[usize]) -> Tensor {
    let sums = sums(conv, from, &steps, &self::steps(&conv.weights), to);
    Tensor::new(to, sums.into_iter().map(|sum| sum as i64 as i32).collect())
}

/// The sums without the bias. `x` has the shape `from` and they have the shape `to`, both in the layer's layout.
fn sums<T: LinalgScalar>(conv: &Conv, from: &[usize], x: &[T], weights: &[T], to: &[usize]) -> Vec<T> {
    let [input, output] = [from, to].map(|shape| conv.layout.dims(shape).expect("an image"));
    let geometry = Geometry { conv, from: input, to: output };
    if conv.layout == Layout::Nhwc {
        return geometry.sums(x, weights);
    }
    let moved = |values: &[T], shape: &[usize], perm: [usize; 4]| -> Vec<T> {
        let image = ArrayViewD::from_shape(shape, values).expect("a whole image");
        image.permuted_axes(&perm[..]).as_standard_layout().into_owned().into_raw_vec_and_offset().0
    };
    let sums = geometry.sums(&moved(x, from, Layout::Nchw.permutation_to(Layout::Nhwc)), weights);
    moved(&sums, &Layout::Nhwc.shape(output), Layout::Nhwc.permutation_to(Layout::Nchw))
}

/// A convolution from NHWC to NHWC.
struct Geometry<'a> {
    conv: &'a Conv,
    from: Dims,
    to: Dims,
}

impl Geometry<'_> {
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
    Tensor::new(ty.shape.clone(), products(view(a), view(b), &ty.shape))
}

pub fn quantized_product(rounding: Rounding, inputs: [&Tensor; 2], ty: &TensorType) -> Tensor {
    let params = ProductParams::new(rounding, inputs.map(|input| &input.ty().element), &ty.element);
    let [a, b] = inputs.map(|input| array(input.shape(), steps(input)));
    let sums = integer_product(a.view(), b.view(), &ty.shape);
    Tensor::from_integers(ty, sums.into_iter().map(|sum| params.requantize(sum).into()))
}

/// The sums of whole numbers, wrapping in 32 bits.
pub fn integer_product(a: ArrayViewD<f64>, b: ArrayViewD<f64>, shape: &[usize]) -> Vec<i32> {
    products(a, b, shape).into_iter().map(|sum| sum as i64 as i32).collect()
}

fn products<T: LinalgScalar>(a: ArrayViewD<T>, b: ArrayViewD<T>, shape: &[usize]) -> Vec<T> {
    let leading = &shape[..shape.len() - 2];
    let mut values = Vec::with_capacity(shape.iter().product());
    for index in ndarray::indices(leading) {
        let [a, b] = [a.view(), b.view()].map(|operand| -> ArrayView2<T> {
            let matrix = (0..leading.len()).fold(operand, |stack, axis| {
                let broadcast = stack.shape()[0] == 1;
                stack.index_axis_move(Axis(0), if broadcast { 0 } else { index[axis] })
            });
            matrix.into_dimensionality().expect("a matrix")
        });
        values.extend(a.dot(&b).iter().copied());
    }
    values
}
