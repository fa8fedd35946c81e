//! `Resize`, and `Upsample`, which it replaced.

use super::movement::listed_axes;
use super::{Call, missing, unsupported};
use crate::Fault;
use crate::lower::{Coordinates, Kernel, Lowered, Resampling, Sampling, sizes};

/// `Resize` has no `axes` input, only the attribute.
const NO_INPUT: usize = usize::MAX;

/// What happens to one axis.
struct Stretch {
    axis: usize,
    scale: f64,
    length: usize,
}

pub fn resize(call: &mut Call<'_, '_>) -> Lowered {
    let mut x = call.input(0)?;
    let (shape, coordinates) = (call.emit.shape(x), coordinates(call)?);
    for Stretch { axis, scale, length } in stretches(call, &shape)? {
        if !(scale.is_finite() && scale > 0.0) {
            return Err(Fault::damaged(format!("axis {axis} cannot be scaled by {scale}")));
        }
        if scale != 1.0 {
            let source = |index| coordinates.source(index, shape[axis], length, scale);
            x = match resampling(call, scale)? {
                Some(resampling) => call.emit.resample_axis(x, axis, length, resampling, source)?,
                None => call.emit.resize_axis(x, axis, length, sampling(call, scale)?, source)?,
            };
        }
    }
    Ok(x)
}

/// Before opset 11 there is no choice of coordinates or rounding.
fn is_old(call: &Call<'_, '_>) -> bool {
    call.opset < 11 || call.node.op_type == "Upsample"
}

fn coordinates(call: &Call<'_, '_>) -> Result<Coordinates, Fault> {
    Ok(match call.node.string("coordinate_transformation_mode")?.unwrap_or("half_pixel") {
        _ if is_old(call) => Coordinates::Asymmetric,
        "asymmetric" => Coordinates::Asymmetric,
        "align_corners" => Coordinates::AlignCorners,
        "half_pixel" => Coordinates::HalfPixel,
        "half_pixel_symmetric" => Coordinates::HalfPixelSymmetric,
        "pytorch_half_pixel" => Coordinates::PytorchHalfPixel,
        "tf_half_pixel_for_nn" => Coordinates::TfHalfPixelForNearest,
        other => return unsupported(format!("the coordinate transformation {other:?}")),
    })
}

/// `None` where each output reads no more than two cells.
fn resampling(call: &Call<'_, '_>, scale: f64) -> Result<Option<Resampling>, Fault> {
    let is_widened = scale < 1.0 && call.node.flag("antialias", false)?;
    let kernel = match call.node.string("mode")? {
        Some("cubic") => Kernel::Cubic(call.node.float("cubic_coeff_a")?.unwrap_or(-0.75).into()),
        Some("linear") if is_widened => Kernel::Triangle,
        _ => return Ok(None),
    };
    let widening = if is_widened { scale.recip() } else { 1.0 };
    Ok(Some(Resampling { kernel, widening, excludes_outside: call.node.flag("exclude_outside", false)? }))
}

fn sampling(call: &Call<'_, '_>, scale: f64) -> Result<Sampling, Fault> {
    let rounding = call.node.string("nearest_mode")?.unwrap_or("round_prefer_floor");
    Ok(match (call.node.string("mode")?.unwrap_or("nearest"), rounding) {
        ("linear" | "bilinear", _) => Sampling::Linear,
        ("nearest", _) if is_old(call) && scale < 1.0 => Sampling::Ceil,
        ("nearest", _) if is_old(call) => Sampling::Floor,
        ("nearest", "floor") => Sampling::Floor,
        ("nearest", "ceil") => Sampling::Ceil,
        ("nearest", "round_prefer_floor") => Sampling::RoundDown,
        ("nearest", "round_prefer_ceil") => Sampling::RoundUp,
        ("nearest", other) | (other, _) => return unsupported(format!("the mode {other:?}")),
    })
}

fn stretches(call: &Call<'_, '_>, shape: &[usize]) -> Result<Vec<Stretch>, Fault> {
    let axes_for = |count: usize| match call.node.ints("axes")? {
        None if count != shape.len() => Err(Fault::damaged(format!("{count} scales or sizes do not fit {shape:?}"))),
        _ => listed_axes(call, NO_INPUT, count),
    };
    let index = if is_old(call) { 1 } else { 2 };
    let scales = if call.optional(index).is_some() { Some(call.floats(index)?) } else { call.node.floats("scales")? };
    if let Some(scales) = scales.filter(|scales| !scales.is_empty()) {
        let stretch = |(axis, scale): (usize, f32)| Stretch {
            axis,
            scale: scale.into(),
            length: (shape[axis] as f32 * scale) as usize,
        };
        return Ok(axes_for(scales.len())?.into_iter().zip(scales).map(stretch).collect());
    }
    let lengths = sizes(&call.optional_list("sizes", 3)?.ok_or_else(|| missing("scales or sizes"))?, "a size")?;
    let stretch = |(axis, length): (usize, usize)| Stretch { axis, scale: length as f64 / shape[axis] as f64, length };
    let wanted: Vec<_> = axes_for(lengths.len())?.into_iter().zip(lengths).map(stretch).collect();
    let scales = wanted.iter().map(|stretch| stretch.scale);
    let scale = match call.node.string("keep_aspect_ratio_policy")?.unwrap_or("stretch") {
        "stretch" => return Ok(wanted),
        "not_larger" => scales.fold(f64::INFINITY, f64::min),
        "not_smaller" => scales.fold(0.0, f64::max),
        other => return unsupported(format!("the aspect ratio policy {other:?}")),
    };
    let uniform =
        |&Stretch { axis, .. }| Stretch { axis, scale, length: (shape[axis] as f64 * scale).round() as usize };
    Ok(wanted.iter().map(uniform).collect())
}
