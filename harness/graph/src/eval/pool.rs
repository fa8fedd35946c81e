//! Pooling.

use crate::quant::{Output, average};
use crate::{Layout, Pool, PoolKind, Scalar, Tensor, TensorType};

pub fn pool(pool: &Pool, x: &Tensor, ty: &TensorType) -> Tensor {
    if let Some(values) = x.values::<f32>() {
        return reduce_windows(pool, x.shape(), values, ty, |cells| {
            let mean = |term: fn(f64) -> f64| {
                cells.iter().map(|&cell| term(cell.into())).sum::<f64>() / cells.len().max(1) as f64
            };
            pool.activation.apply(match pool.kind {
                PoolKind::Max => cells.iter().copied().reduce(f32::max).unwrap_or(0.0),
                PoolKind::Average => mean(|cell| cell) as f32,
                PoolKind::L2 => mean(|cell| cell * cell).sqrt() as f32,
            })
        });
    }
    let Output { zero_point, min, max } = Output::new(&ty.element, pool.activation, pool.rounding);
    let stored = reduce_windows(pool, x.shape(), &x.to_integers(), ty, |cells| {
        let value = match pool.kind {
            PoolKind::Max => cells.iter().max().map_or(zero_point, |&largest| largest as i32),
            _ => average(cells.iter().sum::<i64>() as i32, cells.len() as i32, zero_point, pool.rounding),
        };
        value.clamp(min, max).into()
    });
    Tensor::from_integers(ty, stored.to_integers())
}

/// Calls `reduce` with the real cells of each window.
fn reduce_windows<T: Scalar>(
    pool: &Pool,
    shape: &[usize],
    x: &[T],
    ty: &TensorType,
    reduce: impl Fn(&[T]) -> T,
) -> Tensor {
    let [from, to] = [shape, &ty.shape].map(|shape| pool.layout.dims(shape).expect("an image"));
    // NCHW is NHWC with one channel, and an image for each plane.
    let (images, channels) = if pool.layout == Layout::Nhwc { (from.n, from.c) } else { (from.n * from.c, 1) };
    let x = ndarray::ArrayView4::from_shape((images, from.h, from.w, channels), x).expect("an image");
    let mut cells = Vec::new();
    let y = ndarray::Array4::from_shape_fn((images, to.h, to.w, channels), |(image, row, column, channel)| {
        cells.clear();
        for (_, source_row) in pool.window.real_taps(0, row, from.h) {
            for (_, source_column) in pool.window.real_taps(1, column, from.w) {
                cells.push(x[(image, source_row, source_column, channel)]);
            }
        }
        reduce(&cells)
    });
    Tensor::new(ty.shape.clone(), y.into_raw_vec_and_offset().0)
}
