//! Seeded damage to ONNX models: to their bytes, and to the numbers in each operator's settings.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use icbench_graph::Layout;
use icbench_graph::networks::{Architecture, Network};
use icbench_import::{Format, ReadOptions, onnx, parse};

use crate::exercise::exercise;
use crate::mutation::{confined, survive};
use crate::onnx_files::{input, node, text};

/// Each is an operator on `x`, then its constants as `TYPE shape values`, then its attributes, all between bars.
const OPERATORS: &[&str] = &[
    "Conv | FLOAT [2,1,1,2] [1,2,3,4] | FLOAT [2] [1,2] | group i:2 | pads ints:[0,1,1,0] | dilations ints:[1,2]",
    "Conv | FLOAT [1,2,1,1] [1,2] | auto_pad s:'SAME_LOWER' | strides ints:[2,1] | kernel_shape ints:[1,1]",
    "AveragePool | kernel_shape ints:[2,3] | strides ints:[2,2] | pads ints:[1,0,1,2] | ceil_mode i:1 | count_include_pad i:1",
    "MaxPool | kernel_shape ints:[2,2] | dilations ints:[2,1] | auto_pad s:'SAME_UPPER'",
    "LpPool | kernel_shape ints:[2,2] | p i:2",
    "Gemm | FLOAT [1,4] [1,2,3,4] | FLOAT [1] [1] | transB i:1 | transA i:0 | alpha f:2",
    "MatMul | FLOAT [4,1] [1,2,3,4]",
    "MatMul | FLOAT [4] [1,2,3,4]",
    "Add | FLOAT [2,1,1] [1,2]",
    "Clip | FLOAT [] [0] | FLOAT [] [6]",
    "Pow | FLOAT [1] [2]",
    "Cast | to i:6",
    "BatchNormalization | FLOAT [2] [1,2] | FLOAT [2] [1,2] | FLOAT [2] [1,2] | FLOAT [2] [1,2] | epsilon f:1",
    "LayerNormalization | FLOAT [4] [1,2,3,4] | axis i:3",
    "LRN | size i:3",
    "Softmax | axis i:1",
    "ArgMax | axis i:1 | keepdims i:0",
    "ReduceMax | INT64 [2] [1,3] | keepdims i:0",
    "Reshape | INT64 [3] [0,-1,4]",
    "Flatten | axis i:2",
    "Squeeze | INT64 [1] [0]",
    "Unsqueeze | INT64 [2] [0,5]",
    "Transpose | perm ints:[0,2,3,1]",
    "Split | INT64 [1] [2] | axis i:1",
    "Slice | INT64 [2] [3,0] | INT64 [2] [0,2] | INT64 [2] [3,2] | INT64 [2] [-2,1]",
    "Gather | INT64 [2,1] [0,-1] | axis i:2",
    "Pad | INT64 [4] [1,-1,2,1] | FLOAT [] [1] | INT64 [2] [2,3]",
    "Pad | INT64 [8] [0,0,1,1,0,0,2,2] | mode s:'reflect'",
    "Expand | INT64 [5] [2,1,2,1,4]",
    "Tile | INT64 [4] [1,2,1,2]",
    "Resize | FLOAT [0] [] | FLOAT [4] [1,1,2,3] | mode s:'linear'",
    "Resize | FLOAT [0] [] | FLOAT [4] [1,1,2,0.5] | mode s:'cubic'",
    "Resize | FLOAT [0] [] | FLOAT [0] [] | INT64 [2] [5,2] | axes ints:[2,3] | keep_aspect_ratio_policy s:'not_larger'",
    "Shape | start i:1 | end i:3",
    "QuantizeLinear | FLOAT [2] [1,2] | INT8 [2] [0,3] | axis i:1",
];

/// Operators that take other first inputs, which the name of the input or of a prepared value stands for.
const ON_OTHER_INPUTS: &[(&[&str], &str)] = &[
    (&["q"], "DequantizeLinear | FLOAT [2] [1,2] | UINT8 [2] [0,3] | axis i:1"),
    (
        &["q", "scale", "zero"],
        "QLinearConv | INT8 [2,2,1,1] [1,2,3,4] | FLOAT [2] [1,2] | INT8 [2] [0,0] | FLOAT [] [2] | UINT8 [] [3] | INT32 [2] [5,6]",
    ),
    (
        &["q", "scale", "zero"],
        "QLinearMatMul | INT8 [4,1] [1,2,3,4] | FLOAT [] [1] | INT8 [] [0] | FLOAT [] [2] | UINT8 [] [3]",
    ),
    (&["shape"], "ConstantOfShape"),
    (&["shape"], "ReduceProd | INT64 [1] [0]"),
    (&["shape"], "Mod | INT64 [2,1] [2,-3]"),
    (&["shape"], "Concat | INT64 [1] [2] | axis i:0"),
    (&[], "Range | INT64 [] [1] | INT64 [] [9] | INT64 [] [2]"),
    (&[], "Where | BOOL [2,1] [0,1] | INT64 [2] [1,2] | INT64 [] [3]"),
];

fn model(first_inputs: &[&str], description: &str) -> String {
    let mut parts = description.split(" | ");
    let op_type = parts.next().unwrap();
    let mut inputs: Vec<_> = first_inputs.iter().map(|&name| name.to_owned()).collect();
    let (mut constants, mut attributes) = (String::new(), String::new());
    let initializer = |name: &str, kind: &str, dims: &str, values: &str| {
        let field = if matches!(kind, "FLOAT" | "INT64") { kind.to_lowercase() } else { "int32".into() };
        format!("initializer {{ name: '{name}' data_type: {kind} dims: {dims} {field}_data: {values} }}")
    };
    for (part, name) in parts.zip('a'..) {
        match part.split(' ').collect::<Vec<_>>()[..] {
            [kind, dims, values] => {
                inputs.push(name.into());
                constants += &initializer(&name.to_string(), kind, dims, values);
            }
            [name, value] => attributes += &format!("attribute {{ name: '{name}' {value} }}"),
            _ => panic!("{part} is neither a constant nor an attribute"),
        }
    }
    if first_inputs.contains(&"q") {
        constants += &(initializer("scale", "FLOAT", "[]", "2") + &initializer("zero", "UINT8", "[]", "7"));
    }
    let prepared = node("QuantizeLinear", &["x", "scale", "zero"], "q", "") + &node("Shape", &["x"], "shape", "");
    let main = node(op_type, &inputs.iter().map(String::as_str).collect::<Vec<_>>(), "y", &attributes);
    text(&[&input("x", &["1", "2", "3", "4"]), &constants, &prepared, &main])
}

fn models() -> impl Iterator<Item = String> {
    let on_x = OPERATORS.iter().map(|description| model(&["x"], description));
    on_x.chain(ON_OTHER_INPUTS.iter().map(|(inputs, description)| model(inputs, description)))
}

/// `text` with up to three of its numbers replaced by ones at the edges of their ranges.
fn with_other_numbers(text: &str, random: &mut fastrand::Rng) -> String {
    const NUMBERS: [i64; 14] = [0, 0, 1, 2, 3, 7, -1, -5, 1 << 16, 1 << 24, 1 << 32, 1 << 40, i64::MAX, i64::MIN];
    let mut words: Vec<String> = text.split_inclusive([' ', ':', ',', '[', ']']).map(String::from).collect();
    let is_number = |word: &String| word.trim_end_matches([' ', ',', ']']).parse::<i64>().is_ok();
    let numbers: Vec<_> = (0..words.len()).filter(|&index| is_number(&words[index])).collect();
    for _ in 0..random.usize(1..=3) {
        let word = &mut words[numbers[random.usize(..numbers.len())]];
        word.replace_range(..word.len() - 1, &NUMBERS[random.usize(..NUMBERS.len())].to_string());
    }
    words.concat()
}

#[test]
fn extreme_settings_are_survived() {
    confined("onnx_mutations::extreme_settings_are_survived", || {
        let read = |text: &str| parse(Format::OnnxText, text.as_bytes(), Path::new("m"), &ReadOptions::default());
        let mut random = fastrand::Rng::with_seed(1);
        for original in models() {
            exercise(&read(&original).unwrap().graph);
            for text in (0..300).map(|_| with_other_numbers(&original, &mut random)) {
                let attempt = || read(&text).map(|model| exercise(&model.graph));
                assert!(catch_unwind(AssertUnwindSafe(attempt)).is_ok(), "{text}");
            }
        }
    });
}

#[test]
fn damaged_bytes_are_survived() {
    confined("onnx_mutations::damaged_bytes_are_survived", || {
        let accepted: u64 = models().map(|text| survive(Format::OnnxText, "text", text.as_bytes(), 100)).sum();
        assert!(accepted > 0);
        let network = Network::new(Architecture::MobileNetV3Small);
        let network = Network { multiplier: 0.01, resolution: [32; 2], layout: Layout::Nchw, classes: 2, ..network };
        let binary = onnx::write(&network.seeded().unwrap(), "narrow", &Default::default()).unwrap();
        assert!((1..400).contains(&survive(Format::Onnx, "binary", &binary, 400)));
    });
}

#[test]
fn many_nodes_cannot_multiply_a_small_file() {
    confined("onnx_mutations::many_nodes_cannot_multiply_a_small_file", || {
        let constants = "initializer { name: 'size' dims: 2 data_type: INT64 int64_data: [1024, 1024] } \
            initializer { name: 'two' data_type: FLOAT float_data: 2 }";
        let start =
            [input("x", &["1", "1024"]), constants.into(), node("ConstantOfShape", &["size"], "w", "")].concat();
        for (op_type, first, second, cause) in
            [("Gemm", "x", "w", "grow to over"), ("Pow", "w", "two", "limit of 4 MiB")]
        {
            let names: Vec<_> = (0..400).map(|index| format!("part{index}")).collect();
            let parts =
                names.iter().map(|name| node(op_type, &[first, second], name, "attribute { name: 'transB' i: 1 }"));
            let sum = node("Sum", &names.iter().map(String::as_str).collect::<Vec<_>>(), "y", "");
            let model = text(&[&start, &parts.collect::<String>(), &sum]);
            let error = parse(Format::OnnxText, model.as_bytes(), Path::new("m"), &ReadOptions::default()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    });
}
