//! The layers of a file and their connections.

use std::collections::HashMap;

use super::schema::{any_layer, bindable_base, graph, layer, layer_base, slot, versions};
use super::tensor::Info;
use crate::Fault;
use crate::flatbuffer::Table;

/// In the order of their union tags, from 1.
const KINDS: &str = "\
    Activation Addition BatchToSpaceNd BatchNormalization Constant Convolution2d DepthwiseConvolution2d \
    FullyConnected Input Multiplication Output Permute Pooling2d Reshape Softmax SpaceToBatchNd Division Minimum \
    Equal Maximum Normalization Pad Rsqrt Floor Greater ResizeBilinear Subtraction StridedSlice Gather Mean Merger \
    L2Normalization Splitter DetectionPostProcess Lstm QuantizedLstm Quantize Dequantize Merge Switch Concat \
    SpaceToDepth Prelu TransposeConvolution2d Resize Stack Abs ArgMinMax Slice DepthToSpace InstanceNormalization \
    LogSoftmax Comparison StandIn ElementwiseUnary Transpose QLstm Fill Rank LogicalBinary Reduce Cast Shape \
    UnidirectionalSequenceLstm ChannelShuffle Convolution3d Pooling3d GatherNd BatchMatMul ElementwiseBinary";

/// An output slot: the position of a layer in the file, and which of its outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    pub layer: usize,
    pub index: usize,
}

pub struct Layer<'a> {
    pub name: String,
    pub tag: u8,
    pub table: Table<'a>,
    /// Each names a layer that exists.
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Info>,
}

impl Layer<'_> {
    pub fn kind(&self) -> Option<&'static str> {
        kind(self.tag)
    }
}

fn kind(tag: u8) -> Option<&'static str> {
    KINDS.split(' ').nth(usize::from(tag).checked_sub(1)?)
}

pub struct Network<'a> {
    pub layers: Vec<Layer<'a>>,
    /// The positions of the input layers, in the order that the file binds them; likewise the outputs.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// Depthwise weights are `[multiplier, channels, rows, columns]`.
    pub old_depthwise_order: bool,
}

impl<'a> Network<'a> {
    pub fn decode(root: Table<'a>) -> Result<Self, Fault> {
        let versions = root.table(graph::FEATURE_VERSIONS)?;
        let entries = root.tables(graph::LAYERS)?;
        if entries.is_empty() {
            return Err(Fault::damaged("it has no layers"));
        }
        let by_binding = versions.get::<u32>(versions::BINDING_IDS_SCHEME)? != 0;
        let (mut positions, mut ports, mut found) = (HashMap::new(), HashMap::new(), Vec::new());
        for (position, entry) in entries.into_iter().enumerate() {
            let tag = entry.get(any_layer::LAYER_TYPE)?;
            let table = entry.table(any_layer::LAYER)?;
            let mut base = table.table(layer::BASE)?;
            if let Some(port @ ("Input" | "Output")) = kind(tag) {
                let binding = base.get::<i32>(bindable_base::BINDING_ID)?;
                base = base.table(bindable_base::BASE)?;
                ports.insert((port, if by_binding { binding } else { base.get(layer_base::INDEX)? }), position);
            }
            let index = base.get::<u32>(layer_base::INDEX)?;
            if positions.insert(index, position).is_some() {
                return Err(Fault::damaged(format!("two layers have the index {index}")));
            }
            found.push((tag, table, base));
        }
        let bound = |port: &'static str, id: usize| -> Result<Vec<usize>, Fault> {
            let missing = |id| Fault::damaged(format!("no {port} layer has the id {id}"));
            root.numbers(id)?.into_iter().map(|id| ports.get(&(port, id)).copied().ok_or_else(|| missing(id))).collect()
        };
        let layers = found.into_iter().map(|(tag, table, base)| layer(tag, table, base, &positions));
        Ok(Self {
            layers: layers.collect::<Result<_, _>>()?,
            inputs: bound("Input", graph::INPUT_IDS)?,
            outputs: bound("Output", graph::OUTPUT_IDS)?,
            old_depthwise_order: versions.get::<u32>(versions::WEIGHTS_LAYOUT_SCHEME)? == 0,
        })
    }

    pub fn info(&self, Slot { layer, index }: Slot) -> Result<&Info, Fault> {
        let Layer { name, outputs, .. } = &self.layers[layer];
        outputs.get(index).ok_or_else(|| Fault::damaged(format!("layer {name:?} has no output {index}")))
    }
}

fn layer<'a>(tag: u8, table: Table<'a>, base: Table, positions: &HashMap<u32, usize>) -> Result<Layer<'a>, Fault> {
    let mut name = base.string(layer_base::NAME)?;
    if name.is_empty() {
        name = format!("{}_{}", kind(tag).unwrap_or("layer"), base.get::<u32>(layer_base::INDEX)?);
    }
    let source = |slot: Table| {
        // A connection is a struct of two 32-bit numbers: the index of a layer, and one of its outputs.
        let connection = slot.get::<u64>(slot::CONNECTION)?;
        let layer = positions.get(&(connection as u32)).filter(|_| slot.has(slot::CONNECTION));
        let &layer = layer.ok_or_else(|| Fault::damaged(format!("layer {name:?} reads a layer that is not there")))?;
        Ok(Slot { layer, index: (connection >> 32) as usize })
    };
    let inputs = slots(base, layer_base::INPUT_SLOTS)?.into_iter().map(source).collect::<Result<_, Fault>>()?;
    let info = |slot: Table| Info::decode(slot.table(slot::TENSOR_INFO)?);
    let outputs = slots(base, layer_base::OUTPUT_SLOTS)?.into_iter().map(info).collect::<Result<_, _>>()?;
    Ok(Layer { name, tag, table, inputs, outputs })
}

/// A layer's input or output slots, in the order of their indices.
fn slots(base: Table<'_>, id: usize) -> Result<Vec<Table<'_>>, Fault> {
    let indexed = base.tables(id)?.into_iter().map(|slot| Ok((slot.get(slot::INDEX)?, slot)));
    let mut slots = indexed.collect::<Result<Vec<(u32, _)>, Fault>>()?;
    slots.sort_by_key(|(index, _)| *index);
    Ok(slots.into_iter().map(|(_, slot)| slot).collect())
}
