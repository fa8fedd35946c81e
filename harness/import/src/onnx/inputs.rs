//! The types of a model's inputs, with their open dimensions filled in.

use icbench_graph::{Layout, TensorType};

use super::schema::{data_type, dimension, shape, tensor_type, value_info, value_type};
use super::tensor::dtype;
use super::wire::Message;
use crate::lower::{DEFAULT_RESOLUTION, resolution_assumed};
use crate::{Fault, Notice, ReadOptions};

const COLOURS: usize = 3;

/// The type of the input that `info` describes. Every length that is assumed gets a notice.
pub fn input_type(info: Message<'_>, options: &ReadOptions, notices: &mut Vec<Notice>) -> Result<TensorType, Fault> {
    let name = info.string(value_info::NAME)?;
    let refusal = |reason: &str| Fault::unsupported(format!("input {name:?}: {reason}"));
    let ty = info.message(value_info::TYPE)?.unwrap_or_default();
    let ty = ty.message(value_type::TENSOR_TYPE)?.ok_or_else(|| refusal("it is not a tensor"))?;
    let dtype = match ty.int(tensor_type::ELEM_TYPE)? {
        data_type::BOOL | data_type::DOUBLE => return Err(refusal("booleans and doubles can only be constants")),
        code => dtype(code).map_err(|fault| refusal(&fault.to_string()))?,
    };
    if let Some((_, shape)) = options.input_shapes.iter().find(|(input, _)| input == name) {
        return Ok(TensorType::new(shape.clone(), dtype));
    }
    let mut dims = declared_shape(ty)?.ok_or_else(|| refusal("the file does not give its shape"))?;
    let mut assume = |what: &str| {
        notices.push(Notice { code: "open_dimension", message: format!("input {name:?} leaves its {what}") });
    };
    if let Some(batch @ None) = dims.first_mut() {
        *batch = Some(options.batch.unwrap_or(1));
        if options.batch.is_none() {
            assume("batch size open: using 1");
        }
    }
    if dims.len() == 4 && dims.contains(&None) {
        let is_colours = |dim: Option<usize>| dim.is_some_and(|length| length <= 4);
        let layout = if is_colours(dims[3]) && !is_colours(dims[1]) { Layout::Nhwc } else { Layout::Nchw };
        if let channels @ None = &mut dims[layout.channel_axis()] {
            *channels = Some(COLOURS);
            assume(&format!("channels open: using {COLOURS}, in NCHW order"));
        }
        let is_assumed = dims.contains(&None) && options.resolution.is_none();
        let axes = layout.spatial_axes();
        let asked = options.resolution.unwrap_or(DEFAULT_RESOLUTION);
        let used = [0, 1].map(|side| *dims[axes[side]].get_or_insert(asked[side]));
        notices.extend(is_assumed.then(|| resolution_assumed(name, used)));
    }
    let open = |axis| Fault::Options(format!("input {name:?} leaves the length of axis {axis} open: give its shape"));
    let shape = dims.iter().enumerate().map(|(axis, dim)| dim.ok_or_else(|| open(axis)));
    Ok(TensorType::new(shape.collect::<Result<Vec<_>, _>>()?, dtype))
}

/// The lengths in a tensor's type, with `None` for each open one, if it has a shape.
pub fn declared_shape(ty: Message<'_>) -> Result<Option<Vec<Option<usize>>>, Fault> {
    let length = |dim: Message<'_>| Ok(dim.ints(dimension::DIM_VALUE)?.pop().and_then(|value| value.try_into().ok()));
    let lengths = |declared: Message<'_>| declared.messages(shape::DIM).map(|dim| length(dim?)).collect();
    ty.message(tensor_type::SHAPE)?.map(lengths).transpose()
}
