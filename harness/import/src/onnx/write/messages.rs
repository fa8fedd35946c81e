//! The messages of nodes, constants, inputs and outputs.

use icbench_graph::{DType, Tensor, TensorType, Window};

use crate::onnx::schema::{
    attribute, attribute_type, data_type, dimension, node, shape, tensor, tensor_type, value_info, value_type,
};
use crate::onnx::wire::Writer;

/// A node whose output has no name yet, so that the last of several can take the name of the graph's value.
pub struct Step {
    pub op_type: &'static str,
    pub inputs: Vec<String>,
    attributes: Vec<Writer>,
}

impl Step {
    pub fn new(op_type: &'static str, inputs: impl Into<Vec<String>>) -> Self {
        Self { op_type, inputs: inputs.into(), attributes: Vec::new() }
    }

    pub fn encode(self, output: &str) -> Writer {
        let message = Writer::default().repeated(node::INPUT, self.inputs).bytes(node::OUTPUT, output);
        let message = message.bytes(node::NAME, output).bytes(node::OP_TYPE, self.op_type);
        message.repeated(node::ATTRIBUTE, self.attributes)
    }

    fn with(mut self, name: &str, kind: i64, value: Writer) -> Self {
        self.attributes.push(value.bytes(attribute::NAME, name).int(attribute::TYPE, kind));
        self
    }

    pub fn int(self, name: &str, value: usize) -> Self {
        self.with(name, attribute_type::INT, Writer::default().int(attribute::I, value as i64))
    }

    pub fn ints(self, name: &str, values: &[usize]) -> Self {
        self.with(name, attribute_type::INTS, Writer::default().ints(attribute::INTS, signed(values)))
    }

    pub fn float(self, name: &str, value: f32) -> Self {
        self.with(name, attribute_type::FLOAT, Writer::default().float(attribute::F, value))
    }

    pub fn window(self, window: &Window) -> Self {
        let step = self.ints("kernel_shape", &window.size).ints("strides", &window.stride);
        let step = step.ints("pads", [window.pad_before, window.pad_after].as_flattened());
        if window.dilation == [1, 1] { step } else { step.ints("dilations", &window.dilation) }
    }
}

pub fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}

fn type_code(dtype: DType) -> i64 {
    match dtype {
        DType::F32 => data_type::FLOAT,
        DType::U8 => data_type::UINT8,
        DType::I8 => data_type::INT8,
        DType::I32 => data_type::INT32,
        DType::I64 => data_type::INT64,
    }
}

pub fn initializer(name: &str, values: &Tensor) -> Writer {
    let header = Writer::default().ints(tensor::DIMS, signed(values.shape()));
    let header = header.int(tensor::DATA_TYPE, type_code(values.ty().dtype()));
    header.bytes(tensor::NAME, name).bytes(tensor::RAW_DATA, values.bytes())
}

pub fn port(name: &str, ty: &TensorType) -> Writer {
    let dims = ty.shape.iter().map(|&length| Writer::default().int(dimension::DIM_VALUE, length as i64));
    let elements = Writer::default().int(tensor_type::ELEM_TYPE, type_code(ty.dtype()));
    let elements = elements.bytes(tensor_type::SHAPE, Writer::default().repeated(shape::DIM, dims));
    let ty = Writer::default().bytes(value_type::TENSOR_TYPE, elements);
    Writer::default().bytes(value_info::NAME, name).bytes(value_info::TYPE, ty)
}
