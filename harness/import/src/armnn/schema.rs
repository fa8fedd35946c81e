//! The field ids of `ArmnnSchema.fbs`. A union takes two: its tag, then its table.

crate::flatbuffer::field_ids! {
    graph { LAYERS = 0, INPUT_IDS = 1, OUTPUT_IDS = 2, FEATURE_VERSIONS = 3 }
    versions { BINDING_IDS_SCHEME = 0, WEIGHTS_LAYOUT_SCHEME = 1 }
    any_layer { LAYER_TYPE = 0, LAYER = 1 }
    layer { BASE = 0, DESCRIPTOR = 1, WEIGHTS = 2, BIASES = 3 }
    constant_layer { INPUT = 1 }
    batch_normalization_layer { MEAN = 2, VARIANCE = 3, BETA = 4, GAMMA = 5 }
    bindable_base { BASE = 0, BINDING_ID = 1 }
    layer_base { INDEX = 0, NAME = 1, INPUT_SLOTS = 3, OUTPUT_SLOTS = 4 }
    // An input slot has the connection, and an output slot the tensor's info.
    slot { INDEX = 0, CONNECTION = 1, TENSOR_INFO = 1 }
    tensor_info {
        DIMENSIONS = 0, DATA_TYPE = 1, SCALE = 2, OFFSET = 3, SCALES = 4, QUANTIZATION_DIM = 5, DIMENSIONALITY = 6,
        DIMENSION_SPECIFICITY = 7
    }
    const_tensor { INFO = 0, DATA_TYPE = 1, DATA = 2 }
    vector { DATA = 0 }

    // Layers' descriptors.
    convolution {
        PAD_LEFT = 0, PAD_RIGHT = 1, PAD_TOP = 2, PAD_BOTTOM = 3, STRIDE_X = 4, STRIDE_Y = 5, DILATION_X = 6,
        DILATION_Y = 7, BIAS_ENABLED = 8, LAYOUT = 9
    }
    pooling {
        POOL_TYPE = 0, PAD_LEFT = 1, PAD_RIGHT = 2, PAD_TOP = 3, PAD_BOTTOM = 4, WIDTH = 5, HEIGHT = 6, STRIDE_X = 7,
        STRIDE_Y = 8, SHAPE_ROUNDING = 9, PADDING_METHOD = 10, LAYOUT = 11
    }
    fully_connected { BIAS_ENABLED = 0, TRANSPOSE_WEIGHTS = 1 }
    resize { HEIGHT = 0, WIDTH = 1, METHOD = 2, LAYOUT = 3, ALIGN_CORNERS = 4, HALF_PIXEL_CENTERS = 5 }
    resize_bilinear { WIDTH = 0, HEIGHT = 1, LAYOUT = 2, ALIGN_CORNERS = 3, HALF_PIXEL_CENTERS = 4 }
    activation { FUNCTION = 0, A = 1, B = 2 }
    elementwise { OPERATION = 0 }
    batch_normalization { EPS = 0, LAYOUT = 1 }
    normalization { CHANNEL_TYPE = 0, METHOD_TYPE = 1, SIZE = 2, ALPHA = 3, BETA = 4, K = 5, LAYOUT = 6 }
    l2_normalization { LAYOUT = 0, EPS = 1 }
    softmax { BETA = 0, AXIS = 1 }
    mean { AXIS = 0, KEEP_DIMS = 1 }
    reduce { KEEP_DIMS = 0, AXIS = 1, OPERATION = 2 }
    arg_min_max { FUNCTION = 0, AXIS = 1 }
    matmul { TRANSPOSE_X = 0, TRANSPOSE_Y = 1, ADJOINT_X = 2, ADJOINT_Y = 3, LAYOUT_X = 4, LAYOUT_Y = 5 }
    reshape { TARGET_SHAPE = 0 }
    permute { DIM_MAPPINGS = 0 }
    pad { LIST = 0, VALUE = 1, MODE = 2 }
    origins { VIEW_ORIGINS = 3 }
    views { ORIGINS = 0, VIEW_SIZES = 1 }
    stack { AXIS = 0 }
    slice { BEGIN = 0, SIZE = 1 }
    strided_slice {
        BEGIN = 0, END = 1, STRIDE = 2, BEGIN_MASK = 3, END_MASK = 4, SHRINK_MASK = 5, ELLIPSIS_MASK = 6,
        NEW_AXIS_MASK = 7
    }
    gather { AXIS = 0 }
    channel_shuffle { AXIS = 0, NUM_GROUPS = 1 }
    space_to_depth { BLOCK_SIZE = 0, LAYOUT = 1 }
}
