//! From the FlatBuffer to a [`Subgraph`].

use icbench_graph::Padding;

use super::schema::*;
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
        match root.get(model::VERSION)? {
            SCHEMA_VERSION => Ok(Self { buffer, root, data: root.tables(model::BUFFERS)? }),
            version => Err(Fault::unsupported(format!("schema version {version} is not supported"))),
        }
    }

    pub fn subgraph(&self, index: usize, stored_bytes: usize) -> Result<Subgraph<'a>, Fault> {
        let codes = self.root.tables(model::OPERATOR_CODES)?;
        let subgraphs = self.root.tables(model::SUBGRAPHS)?;
        let table = subgraphs.get(index).ok_or_else(|| match subgraphs.len() {
            0 => Fault::damaged("it has no subgraph"),
            count => Fault::Options(format!("there is no subgraph {index}: the model has {count}, counted from 0")),
        })?;
        let tensors = table.tables(subgraph::TENSORS)?;
        let operators = table.tables(subgraph::OPERATORS)?;
        Ok(Subgraph {
            tensors: tensors.into_iter().map(|tensor| self.tensor(tensor)).collect::<Result<_, _>>()?,
            inputs: table.numbers(subgraph::INPUTS)?,
            outputs: table.numbers(subgraph::OUTPUTS)?,
            operators: operators.into_iter().map(|table| operator(table, &codes)).collect::<Result<_, _>>()?,
            stored_bytes,
        })
    }

    pub fn description(&self) -> Result<String, Fault> {
        self.root.string(model::DESCRIPTION)
    }

    /// The contents of the metadata entry with this name.
    pub fn metadata(&self, name: &str) -> Result<Option<&'a [u8]>, Fault> {
        for entry in self.root.tables(model::METADATA)? {
            if entry.string(metadata::NAME)? == name {
                return self.data(entry.get(metadata::BUFFER)?);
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
        let bytes = match narrow(buffer::OFFSET)? {
            0 | 1 => table.bytes(buffer::DATA, 1)?,
            offset => self.buffer.slice(offset, narrow(buffer::SIZE)?)?,
        };
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }

    fn tensor(&self, table: Table<'a>) -> Result<TensorInfo<'a>, Fault> {
        let quantization = table.table(tensor::QUANTIZATION)?;
        let peculiarities = [
            (table.flag(tensor::IS_VARIABLE)?, "variable"),
            (table.has(tensor::SPARSITY), "sparse"),
            (table.get::<u32>(tensor::EXTERNAL_BUFFER)? != 0, "externally stored"),
            (quantization.flag(quantization::DETAILS_TYPE)?, "block-quantized or custom-quantized"),
        ];
        Ok(TensorInfo {
            name: table.string(tensor::NAME)?,
            shape: table.integers::<i32>(tensor::SHAPE)?,
            signature: table.integers::<i32>(tensor::SHAPE_SIGNATURE)?,
            type_code: table.get(tensor::TYPE)?,
            scales: quantization.numbers(quantization::SCALE)?,
            zero_points: quantization.numbers(quantization::ZERO_POINT)?,
            quantized_axis: quantization.get(quantization::QUANTIZED_DIMENSION)?,
            data: self.data(table.get(tensor::BUFFER)?)?,
            peculiarity: peculiarities.into_iter().find_map(|(present, kind)| present.then_some(kind)),
        })
    }
}

fn operator(table: Table, codes: &[Table]) -> Result<Operator, Fault> {
    let index = table.get::<u32>(operator::OPCODE_INDEX)?;
    let code = codes.get(index as usize).ok_or_else(|| Fault::damaged(format!("there is no operator code {index}")))?;
    Ok(Operator {
        // Old files have only the 8-bit field. New ones put 127 there when the code does not fit.
        code: code
            .get::<i32>(operator_code::BUILTIN_CODE)?
            .max(code.get::<i8>(operator_code::DEPRECATED_BUILTIN_CODE)?.into()),
        custom_name: code.string(operator_code::CUSTOM_CODE)?,
        inputs: table.numbers(operator::INPUTS)?,
        outputs: table.numbers(operator::OUTPUTS)?,
        options: options(table.get(operator::OPTIONS_TYPE)?, table.table(operator::OPTIONS)?)?,
    })
}

fn options(tag: u8, t: Table) -> Result<Options, Fault> {
    let none = Options::default();
    let pair = |rows, columns, default: i32| Ok::<_, Fault>([t.get_or(rows, default)?, t.get_or(columns, default)?]);
    let windowed = || {
        let padding = (!t.flag(window::PADDING)?).then_some(Padding::SameUpper);
        Ok::<_, Fault>(Options { padding, stride: pair(window::STRIDE_H, window::STRIDE_W, 0)?, ..Options::default() })
    };
    let alignment = |corners, half| Ok::<_, Fault>(Alignment { corners: t.flag(corners)?, half_pixel: t.flag(half)? });
    Ok(match tag {
        tag::CONV => Options {
            activation: t.get(conv::ACTIVATION)?,
            dilation: pair(conv::DILATION_H, conv::DILATION_W, 1)?,
            ..windowed()?
        },
        tag::DEPTHWISE => Options {
            activation: t.get(depthwise::ACTIVATION)?,
            dilation: pair(depthwise::DILATION_H, depthwise::DILATION_W, 1)?,
            ..windowed()?
        },
        tag::POOL => Options {
            filter: pair(pool::FILTER_HEIGHT, pool::FILTER_WIDTH, 0)?,
            activation: t.get(pool::ACTIVATION)?,
            ..windowed()?
        },
        tag::FULLY_CONNECTED => Options {
            activation: t.get(fully_connected::ACTIVATION)?,
            shuffled_weights: t.flag(fully_connected::WEIGHTS_FORMAT)?,
            keep_dims: t.flag(fully_connected::KEEP_NUM_DIMS)?,
            asymmetric_inputs: t.flag(fully_connected::ASYMMETRIC_QUANTIZE_INPUTS)?,
            ..none
        },
        tag::SOFTMAX => Options { beta: t.get(softmax::BETA)?, ..none },
        tag::CONCATENATION => {
            Options { axis: t.get(concatenation::AXIS)?, activation: t.get(concatenation::ACTIVATION)?, ..none }
        }
        tag::ADD | tag::SUB | tag::MUL | tag::DIV | tag::L2_NORM => {
            Options { activation: t.get(arithmetic::ACTIVATION)?, ..none }
        }
        tag::LRN => Options {
            radius: t.get(lrn::RADIUS)?,
            bias: t.get(lrn::BIAS)?,
            alpha: t.get(lrn::ALPHA)?,
            beta: t.get(lrn::BETA)?,
            ..none
        },
        tag::RESIZE_BILINEAR => Options {
            alignment: alignment(resize_bilinear::ALIGN_CORNERS, resize_bilinear::HALF_PIXEL_CENTERS)?,
            ..none
        },
        tag::RESIZE_NEAREST => {
            Options { alignment: alignment(resize_nearest::ALIGN_CORNERS, resize_nearest::HALF_PIXEL_CENTERS)?, ..none }
        }
        tag::RESHAPE => Options { dims: t.integers::<i32>(reshape::NEW_SHAPE)?, ..none },
        tag::SQUEEZE => Options { dims: t.integers::<i32>(squeeze::SQUEEZE_DIMS)?, ..none },
        tag::SPACE_TO_DEPTH | tag::DEPTH_TO_SPACE => Options { block_size: t.get(space_to_depth::BLOCK_SIZE)?, ..none },
        tag::GATHER => Options { axis: t.get(gather::AXIS)?, batch_dims: t.get(gather::BATCH_DIMS)?, ..none },
        tag::REDUCER => Options { keep_dims: t.flag(reducer::KEEP_DIMS)?, ..none },
        tag::STRIDED_SLICE => {
            let masks = SliceMasks {
                begin: t.get(strided_slice::BEGIN_MASK)?,
                end: t.get(strided_slice::END_MASK)?,
                ellipsis: t.get(strided_slice::ELLIPSIS_MASK)?,
                new_axis: t.get(strided_slice::NEW_AXIS_MASK)?,
                shrink: t.get(strided_slice::SHRINK_MASK)?,
            };
            Options { masks, relative_end: t.flag(strided_slice::OFFSET)?, ..none }
        }
        tag::PACK | tag::UNPACK => Options { axis: t.get(pack::AXIS)?, ..none },
        tag::LEAKY_RELU => Options { alpha: t.get(leaky_relu::ALPHA)?, ..none },
        tag::MIRROR_PAD => Options { symmetric: t.flag(mirror_pad::MODE)?, ..none },
        tag::BATCH_MATMUL => Options {
            adjoint: [t.flag(batch_matmul::ADJ_X)?, t.flag(batch_matmul::ADJ_Y)?],
            asymmetric_inputs: t.flag(batch_matmul::ASYMMETRIC_QUANTIZE_INPUTS)?,
            ..none
        },
        tag::GELU => Options { approximate: t.flag(gelu::APPROXIMATE)?, ..none },
        _ => none,
    })
}
