//! From the FlatBuffer to a [`Subgraph`]. The numbers are the field ids and union tags of TFLite's `schema.fbs`.

use icbench_graph::Padding;

use super::{Operator, Options, SCHEMA_VERSION, Subgraph, TensorInfo};
use crate::Fault;
use crate::flatbuffer::{Buffer, Table};
use crate::lower::{Alignment, SliceMasks};

/// The root of a model file.
pub struct File<'a> {
    buffer: &'a Buffer<'a>,
    root: Table<'a>,
    data: Vec<Table<'a>>,
}

impl<'a> File<'a> {
    pub fn open(buffer: &'a Buffer<'a>) -> Result<Self, Fault> {
        let root = buffer.root()?;
        match root.get(0)? {
            SCHEMA_VERSION => Ok(Self { buffer, root, data: root.tables(4)? }),
            version => Err(Fault::unsupported(format!("schema version {version} is not supported"))),
        }
    }

    pub fn subgraph(&self, index: usize, stored_bytes: usize) -> Result<Subgraph<'a>, Fault> {
        let (codes, subgraphs) = (self.root.tables(1)?, self.root.tables(2)?);
        let table = subgraphs.get(index).ok_or_else(|| match subgraphs.len() {
            0 => Fault::damaged("it has no subgraph"),
            count => Fault::Options(format!("there is no subgraph {index}: the model has {count}, counted from 0")),
        })?;
        Ok(Subgraph {
            tensors: table.tables(0)?.into_iter().map(|tensor| self.tensor(tensor)).collect::<Result<_, _>>()?,
            inputs: table.numbers(1)?,
            outputs: table.numbers(2)?,
            operators: table.tables(3)?.into_iter().map(|table| operator(table, &codes)).collect::<Result<_, _>>()?,
            stored_bytes,
        })
    }

    pub fn description(&self) -> Result<String, Fault> {
        self.root.string(3)
    }

    /// The contents of the metadata entry with this name.
    pub fn metadata(&self, name: &str) -> Result<Option<&'a [u8]>, Fault> {
        for entry in self.root.tables(6)? {
            if entry.string(0)? == name {
                return self.data(entry.get(1)?);
            }
        }
        Ok(None)
    }

    /// The contents of a buffer: in the FlatBuffer, or after it where its offset is over 1.
    fn data(&self, index: u32) -> Result<Option<&'a [u8]>, Fault> {
        let table = match self.data.get(index as usize) {
            Some(table) => table,
            None if index == 0 => return Ok(None),
            None => return Err(Fault::damaged(format!("there is no buffer {index}"))),
        };
        let narrow = |id| Ok::<_, Fault>(usize::try_from(table.get::<u64>(id)?).unwrap_or(usize::MAX));
        let bytes = match narrow(1)? {
            0 | 1 => table.bytes(0, 1)?,
            offset => self.buffer.slice(offset, narrow(2)?)?,
        };
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }

    fn tensor(&self, table: Table<'a>) -> Result<TensorInfo<'a>, Fault> {
        let quantization = table.table(4)?;
        let peculiarities = [
            (table.flag(5)?, "variable"),
            (table.has(6), "sparse"),
            (table.get::<u32>(10)? != 0, "externally stored"),
            (quantization.flag(4)?, "block-quantized or custom-quantized"),
        ];
        Ok(TensorInfo {
            name: table.string(3)?,
            shape: table.integers::<i32>(0)?,
            signature: table.integers::<i32>(7)?,
            type_code: table.get(1)?,
            scales: quantization.numbers(2)?,
            zero_points: quantization.numbers(3)?,
            quantized_axis: quantization.get(6)?,
            data: self.data(table.get(2)?)?,
            peculiarity: peculiarities.into_iter().find_map(|(present, kind)| present.then_some(kind)),
        })
    }
}

fn operator(table: Table, codes: &[Table]) -> Result<Operator, Fault> {
    let index = table.get::<u32>(0)?;
    let code = codes.get(index as usize).ok_or_else(|| Fault::damaged(format!("there is no operator code {index}")))?;
    Ok(Operator {
        // Old files have only the 8-bit field. New ones put 127 there when the code does not fit.
        code: code.get::<i32>(3)?.max(code.get::<i8>(0)?.into()),
        custom_name: code.string(1)?,
        inputs: table.numbers(1)?,
        outputs: table.numbers(2)?,
        options: options(table.get(3)?, table.table(4)?)?,
    })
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

fn options(tag: u8, t: Table) -> Result<Options, Fault> {
    let none = Options::default();
    // The schema gives columns before rows.
    let pair = |id: usize, default: i32| Ok::<_, Fault>([t.get_or(id + 1, default)?, t.get_or(id, default)?]);
    let windowed = || {
        let padding = (!t.flag(0)?).then_some(Padding::SameUpper);
        Ok::<_, Fault>(Options { padding, stride: pair(1, 0)?, ..Options::default() })
    };
    let alignment = |id| Ok::<_, Fault>(Alignment { corners: t.flag(id)?, half_pixel: t.flag(id + 1)? });
    Ok(match tag {
        tag::CONV => Options { activation: t.get(3)?, dilation: pair(4, 1)?, ..windowed()? },
        tag::DEPTHWISE => Options { activation: t.get(4)?, dilation: pair(5, 1)?, ..windowed()? },
        tag::POOL => Options { filter: pair(3, 0)?, activation: t.get(5)?, ..windowed()? },
        tag::FULLY_CONNECTED => {
            Options { activation: t.get(0)?, shuffled_weights: t.flag(1)?, keep_dims: t.flag(2)?, ..none }
        }
        tag::SOFTMAX => Options { beta: t.get(0)?, ..none },
        tag::CONCATENATION => Options { axis: t.get(0)?, activation: t.get(1)?, ..none },
        tag::ADD | tag::SUB | tag::MUL | tag::DIV | tag::L2_NORM => Options { activation: t.get(0)?, ..none },
        tag::LRN => Options { radius: t.get(0)?, bias: t.get(1)?, alpha: t.get(2)?, beta: t.get(3)?, ..none },
        tag::RESIZE_BILINEAR => Options { alignment: alignment(2)?, ..none },
        tag::RESIZE_NEAREST => Options { alignment: alignment(0)?, ..none },
        tag::RESHAPE | tag::SQUEEZE => Options { dims: t.integers::<i32>(0)?, ..none },
        tag::SPACE_TO_DEPTH | tag::DEPTH_TO_SPACE => Options { block_size: t.get(0)?, ..none },
        tag::GATHER => Options { axis: t.get(0)?, batch_dims: t.get(1)?, ..none },
        tag::REDUCER => Options { keep_dims: t.flag(0)?, ..none },
        tag::STRIDED_SLICE => {
            let (begin, end, ellipsis, new_axis, shrink) = (t.get(0)?, t.get(1)?, t.get(2)?, t.get(3)?, t.get(4)?);
            Options { masks: SliceMasks { begin, end, ellipsis, new_axis, shrink }, relative_end: t.flag(5)?, ..none }
        }
        tag::PACK | tag::UNPACK => Options { axis: t.get(1)?, ..none },
        tag::LEAKY_RELU => Options { alpha: t.get(0)?, ..none },
        tag::MIRROR_PAD => Options { symmetric: t.flag(0)?, ..none },
        tag::BATCH_MATMUL => Options { adjoint: [t.flag(0)?, t.flag(1)?], ..none },
        tag::GELU => Options { approximate: t.flag(0)?, ..none },
        _ => none,
    })
}
