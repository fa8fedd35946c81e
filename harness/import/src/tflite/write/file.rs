//! Collects the tensors and operators of one subgraph, and encodes them.

use std::borrow::Cow;

use icbench_graph::{DType, Tensor};

use crate::flatbuffer::NewTable;
use crate::stated::own;
use crate::tflite::schema::{buffer, metadata, model, operator, operator_code, subgraph, tensor};
use crate::tflite::{IDENTIFIER, SCHEMA_VERSION, names};
use crate::{Fault, MAX_FILE_BYTES};

/// The largest code that the old, 8-bit field of an operator code holds.
const LAST_OLD_CODE: i32 = 127;

/// A tensor of a [`NewFile`].
#[derive(Debug, Clone, Copy)]
pub struct Index(i32);

struct NewTensor<'a> {
    name: String,
    shape: Vec<usize>,
    data: Option<Cow<'a, Tensor>>,
}

#[derive(Default)]
pub struct NewFile<'a> {
    tensors: Vec<NewTensor<'a>>,
    codes: Vec<i32>,
    operators: Vec<NewTable<'a>>,
}

impl<'a> NewFile<'a> {
    /// A float tensor without data.
    pub fn variable(&mut self, shape: &[usize]) -> Index {
        self.push(shape.to_vec(), None)
    }

    /// A constant of `f32` or `i32`.
    pub fn constant(&mut self, tensor: Cow<'a, Tensor>) -> Index {
        self.push(tensor.shape().to_vec(), Some(tensor))
    }

    pub fn scalar(&mut self, value: f32) -> Index {
        self.constant(Cow::Owned(Tensor::new([], vec![value])))
    }

    pub fn integers(&mut self, shape: &[usize], values: &[usize]) -> Index {
        self.constant(Cow::Owned(Tensor::new(shape, values.iter().map(|&value| value as i32).collect())))
    }

    pub fn shape(&self, Index(index): Index) -> Vec<usize> {
        self.tensors[index as usize].shape.clone()
    }

    pub fn rename(&mut self, Index(index): Index, name: &str) {
        name.clone_into(&mut self.tensors[index as usize].name);
    }

    /// Adds the operator that the schema names `kind`, with its union tag and options, and returns its output.
    pub fn operator(
        &mut self,
        kind: &str,
        inputs: &[Index],
        options: Option<(u8, NewTable<'a>)>,
        shape: &[usize],
    ) -> Index {
        let code = names::operator_code(kind);
        let position = self.codes.iter().position(|&known| known == code).unwrap_or_else(|| {
            self.codes.push(code);
            self.codes.len() - 1
        });
        let output = self.variable(shape);
        let mut table = NewTable::default()
            .number(operator::OPCODE_INDEX, position as u32)
            .numbers(operator::INPUTS, raw(inputs))
            .numbers(operator::OUTPUTS, [output.0]);
        if let Some((tag, options)) = options {
            table = table.number(operator::OPTIONS_TYPE, tag).table(operator::OPTIONS, options);
        }
        self.operators.push(table);
        output
    }

    pub fn finish(self, inputs: Vec<Index>, outputs: Vec<Index>, metadata: Vec<u8>) -> Result<Vec<u8>, Fault> {
        // Buffer 0 is the empty one, which tensors without data refer to.
        let (mut tensors, mut buffers) = (Vec::new(), vec![NewTable::default()]);
        for NewTensor { name, shape, data } in &self.tensors {
            let lengths = shape.iter().map(|&length| length as i32);
            let mut table = NewTable::default().numbers(tensor::SHAPE, lengths).string(tensor::NAME, name);
            if let Some(data) = data {
                let type_code: i8 = if data.ty().dtype() == DType::I32 { 2 } else { 0 };
                table = table.number(tensor::TYPE, type_code).number(tensor::BUFFER, buffers.len() as u32);
                buffers.push(NewTable::default().data(buffer::DATA, data.bytes().into()));
            }
            tensors.push(table);
        }
        let entry = NewTable::default().string(metadata::NAME, own::KEY).number(metadata::BUFFER, buffers.len() as u32);
        buffers.push(NewTable::default().data(buffer::DATA, metadata.into()));
        let code = |&code: &i32| {
            NewTable::default()
                .number(operator_code::DEPRECATED_BUILTIN_CODE, code.min(LAST_OLD_CODE) as i8)
                .number(operator_code::BUILTIN_CODE, code)
        };
        let subgraph = NewTable::default()
            .tables(subgraph::TENSORS, tensors)
            .numbers(subgraph::INPUTS, raw(&inputs))
            .numbers(subgraph::OUTPUTS, raw(&outputs))
            .tables(subgraph::OPERATORS, self.operators)
            .string(subgraph::NAME, "main");
        let bytes = NewTable::default()
            .number(model::VERSION, SCHEMA_VERSION)
            .tables(model::OPERATOR_CODES, self.codes.iter().map(code).collect())
            .tables(model::SUBGRAPHS, vec![subgraph])
            .string(model::DESCRIPTION, "Written by icbench")
            .tables(model::BUFFERS, buffers)
            .tables(model::METADATA, vec![entry])
            .finish(IDENTIFIER);
        if bytes.len() as u64 >= MAX_FILE_BYTES {
            return Err(Fault::unsupported("the weights are over the 2 GiB that a .tflite file can hold"));
        }
        Ok(bytes)
    }

    fn push(&mut self, shape: Vec<usize>, data: Option<Cow<'a, Tensor>>) -> Index {
        let index = self.tensors.len();
        self.tensors.push(NewTensor { name: format!("tensor_{index}"), shape, data });
        Index(index as i32)
    }
}

fn raw(indices: &[Index]) -> impl Iterator<Item = i32> {
    indices.iter().map(|index| index.0)
}
