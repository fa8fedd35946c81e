//! The fields of ONNX's protobuf messages: one table for the reader, the writer and the text form.

/// How a field's values are written.
#[derive(Clone, Copy)]
pub enum Kind {
    Int,
    Float,
    Double,
    Bytes,
    /// An integer with these names for 0, 1, 2 and so on.
    Enum(&'static [&'static str]),
    Message(&'static [Field]),
    /// Legal, but without bearing on what a supported model computes.
    Ignored,
}

#[derive(Clone, Copy)]
pub struct Field {
    /// The name in `onnx.proto`, in capitals.
    pub name: &'static str,
    pub number: u64,
    pub kind: Kind,
}

macro_rules! messages {
    ($($message:ident { $($field:ident = $number:literal: $kind:expr,)* })*) => {$(
        pub mod $message {
            use super::{Kind::*, *};
            $(pub const $field: Field = Field { name: stringify!($field), number: $number, kind: $kind };)*
            pub const FIELDS: &[Field] = &[$($field),*];
        }
    )*};
}

messages! {
    model {
        IR_VERSION = 1: Int,
        PRODUCER_NAME = 2: Bytes,
        PRODUCER_VERSION = 3: Bytes,
        DOMAIN = 4: Ignored,
        MODEL_VERSION = 5: Ignored,
        DOC_STRING = 6: Ignored,
        GRAPH = 7: Message(graph::FIELDS),
        OPSET_IMPORT = 8: Message(opset::FIELDS),
        METADATA_PROPS = 14: Message(entry::FIELDS),
        TRAINING_INFO = 20: Ignored,
        FUNCTIONS = 25: Ignored,
        CONFIGURATION = 26: Ignored,
    }
    opset {
        DOMAIN = 1: Bytes,
        VERSION = 2: Int,
    }
    graph {
        NODE = 1: Message(node::FIELDS),
        NAME = 2: Bytes,
        INITIALIZER = 5: Message(tensor::FIELDS),
        DOC_STRING = 10: Ignored,
        INPUT = 11: Message(value_info::FIELDS),
        OUTPUT = 12: Message(value_info::FIELDS),
        VALUE_INFO = 13: Ignored,
        QUANTIZATION_ANNOTATION = 14: Ignored,
        SPARSE_INITIALIZER = 15: Ignored,
        METADATA_PROPS = 16: Ignored,
    }
    node {
        INPUT = 1: Bytes,
        OUTPUT = 2: Bytes,
        NAME = 3: Bytes,
        OP_TYPE = 4: Bytes,
        ATTRIBUTE = 5: Message(attribute::FIELDS),
        DOC_STRING = 6: Ignored,
        DOMAIN = 7: Bytes,
        OVERLOAD = 8: Ignored,
        METADATA_PROPS = 9: Ignored,
        DEVICE_CONFIGURATIONS = 10: Ignored,
    }
    attribute {
        NAME = 1: Bytes,
        F = 2: Float,
        I = 3: Int,
        S = 4: Bytes,
        T = 5: Message(tensor::FIELDS),
        G = 6: Ignored,
        FLOATS = 7: Float,
        INTS = 8: Int,
        STRINGS = 9: Ignored,
        TENSORS = 10: Ignored,
        GRAPHS = 11: Ignored,
        DOC_STRING = 13: Ignored,
        TP = 14: Ignored,
        TYPE_PROTOS = 15: Ignored,
        TYPE = 20: Enum(ATTRIBUTE_TYPES),
        REF_ATTR_NAME = 21: Ignored,
        SPARSE_TENSOR = 22: Ignored,
        SPARSE_TENSORS = 23: Ignored,
    }
    tensor {
        DIMS = 1: Int,
        DATA_TYPE = 2: Enum(DATA_TYPES),
        FLOAT_DATA = 4: Float,
        INT32_DATA = 5: Int,
        STRING_DATA = 6: Ignored,
        INT64_DATA = 7: Int,
        NAME = 8: Bytes,
        RAW_DATA = 9: Bytes,
        DOUBLE_DATA = 10: Double,
        UINT64_DATA = 11: Ignored,
        DOC_STRING = 12: Ignored,
        EXTERNAL_DATA = 13: Message(entry::FIELDS),
        DATA_LOCATION = 14: Enum(&["DEFAULT", "EXTERNAL"]),
        METADATA_PROPS = 16: Ignored,
    }
    entry {
        KEY = 1: Bytes,
        VALUE = 2: Bytes,
    }
    value_info {
        NAME = 1: Bytes,
        TYPE = 2: Message(value_type::FIELDS),
        DOC_STRING = 3: Ignored,
        METADATA_PROPS = 4: Ignored,
    }
    value_type {
        TENSOR_TYPE = 1: Message(tensor_type::FIELDS),
        SEQUENCE_TYPE = 4: Ignored,
        MAP_TYPE = 5: Ignored,
        DENOTATION = 6: Ignored,
        SPARSE_TENSOR_TYPE = 8: Ignored,
        OPTIONAL_TYPE = 9: Ignored,
    }
    tensor_type {
        ELEM_TYPE = 1: Enum(DATA_TYPES),
        SHAPE = 2: Message(shape::FIELDS),
    }
    shape {
        DIM = 1: Message(dimension::FIELDS),
    }
    dimension {
        DIM_VALUE = 1: Int,
        DIM_PARAM = 2: Bytes,
        DENOTATION = 3: Ignored,
    }
}

#[rustfmt::skip]
pub const ATTRIBUTE_TYPES: &[&str] = &[
    "UNDEFINED", "FLOAT", "INT", "STRING", "TENSOR", "GRAPH", "FLOATS", "INTS", "STRINGS", "TENSORS", "GRAPHS",
    "SPARSE_TENSOR", "SPARSE_TENSORS", "TYPE_PROTO", "TYPE_PROTOS",
];

#[rustfmt::skip]
pub const DATA_TYPES: &[&str] = &[
    "UNDEFINED", "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "STRING", "BOOL", "FLOAT16", "DOUBLE",
    "UINT32", "UINT64", "COMPLEX64", "COMPLEX128", "BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2",
    "FLOAT8E5M2FNUZ", "UINT4", "INT4", "FLOAT4E2M1", "FLOAT8E8M0", "UINT2", "INT2",
];

/// The codes of the attribute types that supported operators have.
pub mod attribute_type {
    pub const FLOAT: i64 = 1;
    pub const INT: i64 = 2;
    pub const STRING: i64 = 3;
    pub const TENSOR: i64 = 4;
    pub const FLOATS: i64 = 6;
    pub const INTS: i64 = 7;
}

/// The codes of the element types that can be read.
pub mod data_type {
    pub const FLOAT: i64 = 1;
    pub const UINT8: i64 = 2;
    pub const INT8: i64 = 3;
    pub const INT32: i64 = 6;
    pub const INT64: i64 = 7;
    pub const BOOL: i64 = 9;
    pub const FLOAT16: i64 = 10;
    pub const DOUBLE: i64 = 11;
    pub const BFLOAT16: i64 = 16;
}

/// The name of `code` in an enumeration, for messages.
pub fn enum_name(names: &[&'static str], code: i64) -> &'static str {
    usize::try_from(code).ok().and_then(|index| names.get(index)).unwrap_or(&"unknown")
}
