//! Classifiers of mean colour, written as ONNX text, and pictures for them.

use serde_json::Value;

use crate::support::{Sandbox, number};

pub type Colour = [u8; 3];

pub const SIDE: usize = 16;
pub const PRIMARIES: [Colour; 3] = [[220, 30, 30], [30, 220, 30], [30, 30, 220]];
/// Told apart only under the right normalisation.
pub const SHADES: [Colour; 4] = [[200, 60, 60], [150, 110, 110], [60, 60, 200], [110, 110, 150]];

pub fn imagenet(colour: Colour) -> [f32; 3] {
    [0, 1, 2].map(|c| (f32::from(colour[c]) / 255.0 - [0.485, 0.456, 0.406][c]) / [0.229, 0.224, 0.225][c])
}

pub fn unit(colour: Colour) -> [f32; 3] {
    colour.map(|level| f32::from(level) / 255.0)
}

/// A model under construction, whose input is `x`.
pub struct Onnx {
    graph: String,
    properties: String,
    last: String,
}

impl Onnx {
    /// A length of 0 is left open.
    pub fn taking(shape: [usize; 4]) -> Self {
        Self { graph: format!("input {}", port("x", &shape)), properties: String::new(), last: "x".into() }
    }

    pub fn new() -> Self {
        Self::taking([1, 3, SIDE, SIDE])
    }

    /// A node on the last value and on `constants`. `attributes` is ONNX text.
    pub fn then(mut self, operator: &str, name: &str, constants: &[(&[usize], &[f32])], attributes: &str) -> Self {
        let mut inputs = format!("input: '{}'", self.last);
        for (index, (shape, values)) in constants.iter().enumerate() {
            let tensor = format!("name: '{name}{index}' data_type: 1 dims: {shape:?} float_data: {values:?}");
            self.graph += &format!(" initializer {{ {tensor} }}");
            inputs += &format!(" input: '{name}{index}'");
        }
        self.graph += &format!(" node {{ {inputs} output: '{name}' op_type: '{operator}' {attributes} }}");
        Self { last: name.into(), ..self }
    }

    /// Goes on from an earlier value.
    pub fn branch(self, value: &str) -> Self {
        Self { last: value.into(), ..self }
    }

    /// The output `name`, which scores each class by how near the mean colour is to its centre.
    pub fn nearest(self, name: &str, centres: impl IntoIterator<Item = [f32; 3]>) -> Self {
        let centres: Vec<_> = centres.into_iter().collect();
        let weights: Vec<f32> = centres.as_flattened().iter().map(|value| 2.0 * value).collect();
        let biases: Vec<f32> = centres.iter().map(|centre| -centre.iter().map(|c| c * c).sum::<f32>()).collect();
        self.then("GlobalAveragePool", &format!("{name}_mean"), &[], "")
            .then(
                "Conv",
                &format!("{name}_map"),
                &[(&[centres.len(), 3, 1, 1], &weights), (&[centres.len()], &biases)],
                "",
            )
            .then("Flatten", name, &[], "")
            .output(centres.len())
    }

    pub fn output(mut self, classes: usize) -> Self {
        self.graph += &format!(" output {}", port(&self.last, &[1, classes]));
        self
    }

    pub fn property(mut self, key: &str, value: &str) -> Self {
        self.properties += &format!(" metadata_props {{ key: {key:?} value: {value:?} }}");
        self
    }

    /// As `m.pbtxt`.
    pub fn write(self, sandbox: &Sandbox) {
        let Self { graph, properties, .. } = self;
        sandbox
            .write("m.pbtxt", format!("ir_version: 8 opset_import {{ version: 17 }} graph {{ {graph} }}{properties}"));
    }
}

fn port(name: &str, shape: &[usize]) -> String {
    let dim = |&length: &usize| {
        if length == 0 { "dim { dim_param: 'n' } ".into() } else { format!("dim {{ dim_value: {length} }} ") }
    };
    let dims: String = shape.iter().map(dim).collect();
    format!("{{ name: '{name}' type {{ tensor_type {{ elem_type: 1 shape {{ {dims}}} }} }} }}")
}

/// A square bitmap whose side is a multiple of four.
pub fn bitmap(side: usize, pixel: impl Fn(usize, usize) -> Colour) -> Vec<u8> {
    let (length, signed_side) = (3 * (side * side) as i32, side as i32);
    let header = [54 + length, 0, 54, 40, signed_side, -signed_side, 1 | 24 << 16, 0, length, 0, 0, 0, 0];
    let pixels = (0..side * side).flat_map(|index| pixel(index % side, index / side).into_iter().rev());
    b"BM".iter().copied().chain(header.into_iter().flat_map(i32::to_le_bytes)).chain(pixels).collect()
}

pub fn paint(sandbox: &Sandbox, name: &str, colour: Colour) {
    sandbox.write(name, bitmap(SIDE, |_, _| colour));
}

/// Ten pictures of each colour, in its folder under `data`.
pub fn class_folders(sandbox: &Sandbox, classes: impl IntoIterator<Item = (impl std::fmt::Display, Colour)>) {
    for (folder, colour) in classes {
        (0..10).for_each(|index| paint(sandbox, &format!("data/{folder}/{index}.bmp"), colour));
    }
}

/// The result of `m.pbtxt` on `data`.
pub fn run(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.result(&format!("--model m.pbtxt --dataset data {flags}"))
}

#[track_caller]
pub fn top1(sandbox: &Sandbox, flags: &str) -> f64 {
    let result = run(sandbox, flags);
    assert!(result["no_accuracy"].is_null(), "{}", result["no_accuracy"]);
    number(&result["accuracy"]["top1"])
}

/// The value of a part of the input, and its source.
pub fn part(result: &Value, name: &str) -> String {
    let part = &result["input"][name];
    format!("{} {}", part["value"], part["source"]).replace('"', "")
}
