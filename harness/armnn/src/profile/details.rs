//! The descriptions of layers in a profile, in Arm NN's words.

use icbench_graph::{Activation, BinaryKind, Conv, Dynamic, Graph, Layout, Node, Op, TensorType, Window};
use serde_json::{Map, Value, json};

use crate::{shape_text, type_name};

/// One object for each layer, in execution order.
pub fn of(graph: &Graph) -> Value {
    graph.nodes().iter().map(|node| Value::Object(layer(graph, node))).collect()
}

pub fn layer_type(op: &Op) -> &'static str {
    match op {
        _ if op.conv().is_some_and(Conv::is_depthwise) => "DepthwiseConvolution2d",
        Op::Conv(_) | Op::Dynamic(Dynamic::Conv { .. }) => "Convolution2d",
        Op::Pool(_) => "Pooling2d",
        Op::MatMul | Op::QuantizedMatMul { .. } | Op::Dynamic(Dynamic::MatMul) => "BatchMatMul",
        Op::Binary { kind, .. } => match kind {
            BinaryKind::Add => "Addition",
            BinaryKind::Sub => "Subtraction",
            BinaryKind::Mul => "Multiplication",
            BinaryKind::Div => "Division",
            BinaryKind::Min => "Minimum",
            BinaryKind::Max => "Maximum",
            BinaryKind::PRelu => "Prelu",
        },
        Op::Lookup { .. } => "Activation",
        Op::ScaleShift { .. } => "BatchNormalization",
        Op::Lrn { .. } => "Normalization",
        Op::L2Normalize { .. } => "L2Normalization",
        Op::ArgMax { .. } => "ArgMinMax",
        Op::Interpolate { .. } => "Resize",
        _ => op.name(),
    }
}

fn layer(graph: &Graph, node: &Node) -> Map<String, Value> {
    let texts = |pairs: Vec<(&str, String)>| -> Vec<(String, Value)> {
        pairs.into_iter().map(|(key, text)| (key.to_owned(), text.into())).collect()
    };
    let (guid, kind) = (node.output.index().to_string(), layer_type(&node.op).to_owned());
    let mut members = Map::from_iter(texts(vec![("Name", node.name.clone()), ("GUID", guid), ("Type", kind)]));
    members.extend(node.inputs.iter().enumerate().map(|(slot, &id)| (format!("Input {slot}"), tensor(graph.ty(id)))));
    members.insert("Output 0".into(), tensor(graph.ty(node.output)));
    if let Op::Conv(conv) = &node.op {
        members.insert("Weights 0".into(), tensor(conv.weights.ty()));
        members.insert("Bias 0".into(), tensor(conv.bias.ty()));
    }
    members.extend(texts(parameters(&node.op)));
    members
}

fn tensor(ty: &TensorType) -> Value {
    json!({"Shape": shape_text(&ty.shape), "DataType": type_name(ty), "Num Dims": ty.shape.len().to_string()})
}

fn parameters(op: &Op) -> Vec<(&'static str, String)> {
    let mut parameters = match op {
        Op::Conv(conv) => [windowed(&conv.window, conv.layout), vec![("Groups", conv.groups.to_string())]].concat(),
        Op::Pool(pool) => {
            let ([height, width], kind) = (pool.window.size, format!("{:?}", pool.kind));
            let own = vec![("PoolType", kind), ("Pool(Width,Height)", format!("({width},{height})"))];
            [own, windowed(&pool.window, pool.layout)].concat()
        }
        Op::Softmax { axis, beta } => vec![("Beta", beta.to_string()), ("Axis", axis.to_string())],
        Op::Lrn { axis, before, after, alpha, beta, bias } => {
            let factors = [("Alpha", alpha), ("Beta", beta), ("K", bias)].map(|(key, value)| (key, value.to_string()));
            [&[("Axis", axis.to_string()), ("NormSize", (before + after + 1).to_string())], &factors[..]].concat()
        }
        Op::ScaleShift { axis, .. }
        | Op::L2Normalize { axis, .. }
        | Op::ArgMax { axis, .. }
        | Op::Concat { axis }
        | Op::Gather { axis, .. }
        | Op::Interpolate { axis, .. } => vec![("Axis", axis.to_string())],
        Op::Mean { axes, .. } => vec![("Axis", shape_text(axes))],
        Op::Pad { before, after, value } => {
            vec![("PadBefore", shape_text(before)), ("PadAfter", shape_text(after)), ("PadValue", value.to_string())]
        }
        Op::Slice { starts, steps, .. } => vec![("Begin", shape_text(starts)), ("Stride", format!("{steps:?}"))],
        Op::Transpose { perm } => vec![("DimMappings", shape_text(perm))],
        _ => Vec::new(),
    };
    let activation = op.activation().filter(|&activation| activation != Activation::Identity);
    parameters.extend(activation.map(|activation| ("Activation", format!("{activation:?}"))));
    parameters
}

fn windowed(window: &Window, layout: Layout) -> Vec<(&'static str, String)> {
    let ([top, left], [bottom, right]) = (window.pad_before, window.pad_after);
    let x_and_y = |[rows, columns]: [usize; 2]| format!("({columns},{rows})");
    vec![
        ("Padding(Top,Left,Bottom,Right)", format!("({top},{left},{bottom},{right})")),
        ("Stride(X,Y)", x_and_y(window.stride)),
        ("Dilation(X,Y)", x_and_y(window.dilation)),
        ("DataLayout", layout.to_string().to_uppercase()),
    ]
}
