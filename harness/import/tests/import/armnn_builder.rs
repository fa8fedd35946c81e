//! Builds small `.armnn` files.

use std::path::Path;

use icbench_graph::{DType, Tensor, TensorType};
use icbench_import::flatbuffer::NewTable;
use icbench_import::{Format, ImportError, Model, ReadOptions, parse};

pub type Table = NewTable<'static>;

/// A layer's index, and one of its outputs.
pub type Source = (u32, u32);

const CONSTANT: u8 = 5;
const INPUT: u8 = 9;
const OUTPUT: u8 = 11;

pub fn table() -> Table {
    Table::default()
}

/// A table whose first fields are these numbers.
pub fn numbers(values: &[u32]) -> Table {
    values.iter().enumerate().fold(table(), |table, (id, &value)| table.number(id, value))
}

/// A table whose first fields are these lists.
pub fn lists(values: &[&[i32]]) -> Table {
    values.iter().enumerate().fold(table(), |table, (id, list)| table.numbers(id, list.iter().copied()))
}

fn info(ty: &TensorType) -> Table {
    let code: i8 = match ty.dtype() {
        DType::F32 => 1,
        DType::I32 => 3,
        DType::U8 => 6,
        DType::I8 => 8,
        DType::I64 => 10,
    };
    let info = table().numbers(0, ty.shape.iter().map(|&length| length as u32)).number(1, code);
    match &ty.element.quant {
        Some(quant) if quant.is_per_tensor() => info.number(2, quant.scales[0]).number(3, quant.zero_points[0]),
        Some(quant) => info.numbers(4, quant.scales.clone()).number(5, quant.axis as u32),
        None => info,
    }
}

/// A `ConstTensor` of 8-bit or 32-bit elements.
pub fn const_tensor(tensor: &Tensor) -> Table {
    let (tag, data): (u8, _) = match tensor.ty().dtype().size() {
        1 => (1, table().numbers(0, tensor.bytes().to_vec())),
        _ => (3, table().numbers(0, bytemuck::cast_slice::<u8, u32>(tensor.bytes()).to_vec())),
    };
    table().table(0, info(tensor.ty())).number(1, tag).table(2, data)
}

/// A network whose layers are named `layer_N`, and are stored last first.
#[derive(Default)]
pub struct Network {
    layers: Vec<Table>,
    inputs: Vec<u32>,
    outputs: Vec<u32>,
}

impl Network {
    pub fn input(&mut self, ty: &TensorType) -> Source {
        self.inputs.push(self.layers.len() as u32);
        self.layer(INPUT, table(), &[], std::slice::from_ref(ty))
    }

    pub fn constant(&mut self, tensor: &Tensor) -> Source {
        self.layer(CONSTANT, table().table(1, const_tensor(tensor)), &[], &[tensor.ty().clone()])
    }

    pub fn output(&mut self, source: Source) {
        self.outputs.push(self.layers.len() as u32);
        self.layer(OUTPUT, table(), &[source], &[]);
    }

    /// `fields` is the layer's table without its base.
    pub fn layer(&mut self, tag: u8, fields: Table, inputs: &[Source], outputs: &[TensorType]) -> Source {
        let index = self.layers.len() as u32;
        let connection = |(slot, &(layer, output)): (u32, &Source)| {
            numbers(&[slot]).number(1, u64::from(layer) | u64::from(output) << 32)
        };
        let mut base = numbers(&[index])
            .string(1, &format!("layer_{index}"))
            .tables(3, (0..).zip(inputs).map(connection).collect())
            .tables(4, (0..).zip(outputs).map(|(slot, ty)| numbers(&[slot]).table(1, info(ty))).collect());
        if matches!(tag, INPUT | OUTPUT) {
            base = table().table(0, base).number(1, binding(index));
        }
        self.layers.push(table().number(0, tag).table(1, fields.table(0, base)));
        (index, 0)
    }

    /// The file, with its three feature versions.
    pub fn finish(mut self, versions: [u32; 3]) -> Vec<u8> {
        let ids =
            |indices: Vec<u32>| indices.into_iter().map(|index| if versions[0] == 1 { binding(index) } else { index });
        self.layers.reverse();
        let root = table().tables(0, self.layers).numbers(1, ids(self.inputs)).numbers(2, ids(self.outputs));
        root.table(3, numbers(&versions)).finish([0; 4])
    }
}

fn binding(index: u32) -> u32 {
    256 * (index + 1)
}

pub fn load(bytes: &[u8]) -> Result<Model, ImportError> {
    parse(Format::Armnn, bytes, Path::new("test.armnn"), &ReadOptions::default())
}
