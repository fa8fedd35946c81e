//! From the structs of TFLite's `builtin_op_data.h` to the importer's options.
//!
//! Every member is 32 bits wide, except for runs of `bool`, so a struct is read by the positions of its words.

use std::ffi::c_void;

use icbench_graph::Padding;
use icbench_import::lower::{Alignment, SliceMasks};
use icbench_import::tflite::Options;

const PADDING_SAME: i32 = 1;
const MIRROR_SYMMETRIC: i32 = 2;
/// The room in a list of lengths or axes, which its count follows.
const LIST_ROOM: usize = 8;

/// The options of the operator that the schema calls `kind`.
///
/// # Safety
/// `data` must be null, or the `builtin_data` of a live node of that kind.
pub unsafe fn read(kind: &str, data: *const c_void) -> Options {
    let none = Options::default();
    if data.is_null() {
        return none;
    }
    // SAFETY: each arm below reads only members of the struct that nodes of its kind have.
    let int = |word: usize| unsafe { data.cast::<i32>().add(word).read() };
    // SAFETY: likewise.
    let flag = |word: usize, byte: usize| unsafe { data.cast::<u8>().add(4 * word + byte).read() != 0 };
    let float = |word| f32::from_bits(int(word) as u32);
    let activation = |word| int(word) as i8;
    // The structs have columns before rows.
    let pair = |word| [int(word + 1), int(word)];
    let windowed = || {
        let padding = (int(0) == PADDING_SAME).then_some(Padding::SameUpper);
        Options { padding, stride: pair(1), ..Options::default() }
    };
    match kind {
        "CONV_2D" => Options { activation: activation(3), dilation: pair(4), ..windowed() },
        "DEPTHWISE_CONV_2D" => Options { activation: activation(4), dilation: pair(5), ..windowed() },
        "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "L2_POOL_2D" => {
            Options { filter: pair(3), activation: activation(5), ..windowed() }
        }
        "FULLY_CONNECTED" => Options {
            activation: activation(0),
            shuffled_weights: int(1) != 0,
            keep_dims: flag(2, 0),
            asymmetric_inputs: flag(2, 1),
            ..none
        },
        "SOFTMAX" => Options { beta: float(0), ..none },
        "CONCATENATION" => Options { axis: int(0), activation: activation(1), ..none },
        "ADD" | "SUB" | "MUL" | "DIV" | "L2_NORMALIZATION" => Options { activation: activation(0), ..none },
        "LOCAL_RESPONSE_NORMALIZATION" => {
            Options { radius: int(0), bias: float(1), alpha: float(2), beta: float(3), ..none }
        }
        "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" => {
            Options { alignment: Alignment { corners: flag(0, 0), half_pixel: flag(0, 1) }, ..none }
        }
        "RESHAPE" | "SQUEEZE" => {
            let count = int(LIST_ROOM).clamp(0, LIST_ROOM as i32) as usize;
            Options { dims: (0..count).map(|word| int(word).into()).collect(), ..none }
        }
        "SPACE_TO_DEPTH" | "DEPTH_TO_SPACE" => Options { block_size: int(0), ..none },
        "GATHER" => Options { axis: int(0), batch_dims: int(1), ..none },
        "MEAN" | "SUM" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_PROD" => Options { keep_dims: flag(0, 0), ..none },
        "STRIDED_SLICE" => {
            let [begin, end, ellipsis, new_axis, shrink] = std::array::from_fn(|word| int(word) as _);
            Options { masks: SliceMasks { begin, end, ellipsis, new_axis, shrink }, relative_end: flag(5, 0), ..none }
        }
        "PACK" | "UNPACK" => Options { axis: int(1), ..none },
        "LEAKY_RELU" => Options { alpha: float(0), ..none },
        "MIRROR_PAD" => Options { symmetric: int(0) == MIRROR_SYMMETRIC, ..none },
        "BATCH_MATMUL" => Options { adjoint: [flag(0, 0), flag(0, 1)], asymmetric_inputs: flag(0, 2), ..none },
        "GELU" => Options { approximate: flag(0, 0), ..none },
        _ => none,
    }
}
