//! The field ids of TFLite's `schema.fbs`, for the reader and the writer. A union takes two: its tag, then its table.

crate::flatbuffer::field_ids! {
    model { VERSION = 0, OPERATOR_CODES = 1, SUBGRAPHS = 2, DESCRIPTION = 3, BUFFERS = 4, METADATA = 6 }
    operator_code { DEPRECATED_BUILTIN_CODE = 0, CUSTOM_CODE = 1, BUILTIN_CODE = 3 }
    subgraph { TENSORS = 0, INPUTS = 1, OUTPUTS = 2, OPERATORS = 3, NAME = 4 }
    buffer { DATA = 0, OFFSET = 1, SIZE = 2 }
    metadata { NAME = 0, BUFFER = 1 }
    tensor {
        SHAPE = 0, TYPE = 1, BUFFER = 2, NAME = 3, QUANTIZATION = 4, IS_VARIABLE = 5, SPARSITY = 6,
        SHAPE_SIGNATURE = 7, EXTERNAL_BUFFER = 10
    }
    quantization { SCALE = 2, ZERO_POINT = 3, DETAILS_TYPE = 4, QUANTIZED_DIMENSION = 6 }
    operator { OPCODE_INDEX = 0, INPUTS = 1, OUTPUTS = 2, OPTIONS_TYPE = 3, OPTIONS = 4 }

    // Operators' options. Those of convolutions and pooling all start with `window`.
    window { PADDING = 0, STRIDE_W = 1, STRIDE_H = 2 }
    conv { ACTIVATION = 3, DILATION_W = 4, DILATION_H = 5 }
    depthwise { DEPTH_MULTIPLIER = 3, ACTIVATION = 4, DILATION_W = 5, DILATION_H = 6 }
    pool { FILTER_WIDTH = 3, FILTER_HEIGHT = 4, ACTIVATION = 5 }
    fully_connected { ACTIVATION = 0, WEIGHTS_FORMAT = 1, KEEP_NUM_DIMS = 2, ASYMMETRIC_QUANTIZE_INPUTS = 3 }
    softmax { BETA = 0 }
    concatenation { AXIS = 0, ACTIVATION = 1 }
    arithmetic { ACTIVATION = 0 }
    lrn { RADIUS = 0, BIAS = 1, ALPHA = 2, BETA = 3 }
    resize_bilinear { ALIGN_CORNERS = 2, HALF_PIXEL_CENTERS = 3 }
    resize_nearest { ALIGN_CORNERS = 0, HALF_PIXEL_CENTERS = 1 }
    reshape { NEW_SHAPE = 0 }
    squeeze { SQUEEZE_DIMS = 0 }
    space_to_depth { BLOCK_SIZE = 0 }
    gather { AXIS = 0, BATCH_DIMS = 1 }
    reducer { KEEP_DIMS = 0 }
    strided_slice { BEGIN_MASK = 0, END_MASK = 1, ELLIPSIS_MASK = 2, NEW_AXIS_MASK = 3, SHRINK_MASK = 4, OFFSET = 5 }
    pack { AXIS = 1 }
    leaky_relu { ALPHA = 0 }
    mirror_pad { MODE = 0 }
    batch_matmul { ADJ_X = 0, ADJ_Y = 1, ASYMMETRIC_QUANTIZE_INPUTS = 2 }
    gelu { APPROXIMATE = 0 }

    // From `metadata_schema.fbs`.
    model_metadata { SUBGRAPHS = 3 }
    subgraph_metadata { INPUTS = 2, OUTPUTS = 3 }
    tensor_metadata { CONTENT = 3, PROCESS_UNITS = 4, ASSOCIATED_FILES = 6 }
    content { PROPERTIES_TYPE = 0, PROPERTIES = 1 }
    image_properties { COLOR_SPACE = 0 }
    process_unit { OPTIONS_TYPE = 0, OPTIONS = 1 }
    normalization { MEAN = 0, STD = 1 }
    associated_file { NAME = 0, TYPE = 2 }
}

/// The tags of the `BuiltinOptions` union.
pub mod tag {
    pub const CONV: u8 = 1;
    pub const DEPTHWISE: u8 = 2;
    pub const POOL: u8 = 5;
    pub const FULLY_CONNECTED: u8 = 8;
    pub const SOFTMAX: u8 = 9;
    pub const CONCATENATION: u8 = 10;
    pub const ADD: u8 = 11;
    pub const L2_NORM: u8 = 12;
    pub const LRN: u8 = 13;
    pub const RESIZE_BILINEAR: u8 = 15;
    pub const RESHAPE: u8 = 17;
    pub const SPACE_TO_DEPTH: u8 = 19;
    pub const MUL: u8 = 21;
    pub const GATHER: u8 = 23;
    pub const REDUCER: u8 = 27;
    pub const SUB: u8 = 28;
    pub const DIV: u8 = 29;
    pub const SQUEEZE: u8 = 30;
    pub const STRIDED_SLICE: u8 = 32;
    pub const PACK: u8 = 59;
    pub const UNPACK: u8 = 64;
    pub const RESIZE_NEAREST: u8 = 74;
    pub const LEAKY_RELU: u8 = 75;
    pub const MIRROR_PAD: u8 = 77;
    pub const DEPTH_TO_SPACE: u8 = 94;
    pub const BATCH_MATMUL: u8 = 101;
    pub const GELU: u8 = 116;
}
