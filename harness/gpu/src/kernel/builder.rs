//! Writes a kernel's prelude.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;

use icbench_graph::quant::{Multiplier, Output};
use icbench_graph::{Activation, Rounding};

use super::{Access, Format, Kernel, Operand, Table, View, unroll};
use crate::device::{Capabilities, Shader};
use crate::shaders;

/// The most workgroups along one axis that every adapter allows.
const GRID_WIDTH: usize = 65_535;

/// Collects a kernel's prelude and files.
#[derive(Clone, Default)]
pub struct Builder {
    directives: Vec<&'static str>,
    prelude: String,
    pub(super) counts: HashMap<&'static str, usize>,
    files: Vec<&'static str>,
    /// For each buffer, its name and the type of its items.
    buffers: Vec<(String, String)>,
    operands: Vec<Operand>,
    writes: Vec<bool>,
}

impl Builder {
    /// A kernel that computes with the numbers of `format`.
    pub fn new(format: Format) -> Self {
        Self::default().line(format_args!("alias Num = {};", format.number())).files(["lib/main"])
    }

    /// A kernel that copies `words` between two given buffers, from these offsets on.
    pub fn copy(words: usize, from: usize, to: usize) -> Self {
        Self::new(Format::I32)
            .read("x", View::given(Format::I32, words), Access::Quad)
            .write("y", View::given(Format::I32, words), Access::Quad)
            .counts([("COUNT", words), ("X_START", from), ("Y_START", to)])
            .files(["lib/copy"])
    }

    pub fn files(mut self, names: impl IntoIterator<Item = &'static str>) -> Self {
        for name in names {
            if !self.files.contains(&name) {
                self.files.push(name);
            }
        }
        self
    }

    pub fn enable(mut self, extension: &'static str) -> Self {
        if !self.directives.contains(&extension) {
            self.directives.push(extension);
        }
        self
    }

    pub fn line(mut self, line: impl Display) -> Self {
        self.prelude += &format!("{line}\n");
        self
    }

    /// A constant, given as WGSL.
    pub fn constant(self, name: &str, value: impl Display) -> Self {
        self.line(format_args!("const {name} = {value};"))
    }

    /// `u32` constants, which may bound unrolled loops.
    pub fn counts(self, counts: impl IntoIterator<Item = (&'static str, usize)>) -> Self {
        counts.into_iter().fold(self, |mut builder, (name, count)| {
            builder.counts.insert(name, count);
            builder.constant(name, format_args!("{count}u"))
        })
    }

    pub fn list(self, name: &str, counts: &[usize]) -> Self {
        let items: Vec<_> = counts.iter().map(|count| format!("{count}u")).collect();
        self.constant(name, format_args!("array({})", items.join(", ")))
    }

    pub fn float(self, name: &str, value: f32) -> Self {
        self.constant(name, literal(value))
    }

    pub fn integer(self, name: &str, value: i32) -> Self {
        self.constant(name, format_args!("i32({value})"))
    }

    pub fn read(self, name: &str, view: impl Into<View>, access: Access) -> Self {
        let view = view.into();
        let (item, functions) = view.format.readers(name, access, view.length);
        self.buffer(name, view, false, &item).line(functions)
    }

    pub fn write(self, name: &str, view: View, access: Access) -> Self {
        let (item, function) = view.format.writer(name, access);
        self.buffer(name, view, true, &item).line(function)
    }

    /// An array of atomic words.
    pub fn atomics(self, name: &str, operand: Operand) -> Self {
        self.buffer(name, View { operand, format: Format::I32, length: 0 }, true, "atomic<u32>")
    }

    /// Brings in `post` and `receive`, which pass values between workgroups in that many words.
    pub fn exchange(self, words: usize) -> Self {
        self.atomics("exchange", Operand::Scratch { words }).files(["lib/exchange"])
    }

    /// Defines `set_name4` on the words of a buffer of bytes that the kernel already reads.
    pub(super) fn also_write(mut self, name: &str, binding: usize) -> Self {
        self.writes[binding] = true;
        let data = &self.buffers[binding].0;
        let stores = [0, 1, 2, 3].map(|lane| format!("{data}_data[i + {lane}u] = bitcast<u32>(v[{lane}]);")).concat();
        self.line(format_args!("fn set_{name}4(i: u32, v: vec4i, count: u32) {{ {stores} }}"))
    }

    /// Defines `name(x: vec4f)`.
    pub fn activation(self, name: &str, activation: Activation) -> Self {
        let bound = |function: &str, x: String, bound: f32| match bound.is_finite() {
            true => format!("{function}({x}, vec4f({}))", literal(bound)),
            false => x,
        };
        let body = match activation {
            Activation::Identity => "x".into(),
            Activation::Clamp { min, max } => bound("min", bound("max", "x".into(), min), max),
            Activation::LeakyRelu { alpha } => format!("leaky_relu(x, {})", literal(alpha)),
            Activation::Elu { alpha } => format!("elu(x, {})", literal(alpha)),
            Activation::Sigmoid => "sigmoid(x)".into(),
            Activation::Tanh => "stable_tanh(x)".into(),
            Activation::HardSigmoid { alpha, beta } => {
                format!("hard_sigmoid(x, {}, {})", literal(alpha), literal(beta))
            }
            Activation::HardSwish => "x * hard_sigmoid(x, 1.0 / 6.0, 0.5)".into(),
            Activation::Silu => "x * sigmoid(x)".into(),
            Activation::Softplus => "softplus(x)".into(),
            Activation::Floor => "floor(x)".into(),
            Activation::Abs => "abs(x)".into(),
            Activation::Sqrt => "sqrt(x)".into(),
            Activation::Ln => "log(x)".into(),
            Activation::Ln1p => "ln_1p(x)".into(),
            Activation::Exp => "exp(x)".into(),
            Activation::Erf => "erf(x)".into(),
            Activation::Gelu => "gelu(x)".into(),
            Activation::GeluTanh => {
                let [linear, cubic] = Activation::GELU_TANH_TERMS.map(|term| literal(2.0 * term));
                format!("x * sigmoid(x * ({linear} + {cubic} * x * x))")
            }
        };
        let library = activation.bounds().is_none().then_some("lib/activations");
        self.files(library).line(format_args!("fn {name}(x: vec4f) -> vec4f {{ return {body}; }}"))
    }

    /// Brings in `rescale` and `to_stored`.
    pub fn requantizing(self, caps: &Capabilities, rounding: Rounding, output: Output) -> Self {
        let product =
            if caps.has(wgpu::Features::SHADER_INT64) { "lib/high_product_int64" } else { "lib/high_product" };
        self.files(["lib/long", product, "lib/requantize"])
            .constant("ROUNDING", format!("{rounding:?}").to_uppercase())
            .integer("OUTPUT_ZERO", output.zero_point)
            .integer("OUTPUT_MIN", output.min)
            .integer("OUTPUT_MAX", output.max)
    }

    pub fn multiplier(self, Multiplier { mantissa, shift, real, .. }: Multiplier) -> Self {
        self.constant("MULTIPLIER", format_args!("Multiplier({mantissa}, {shift}, {})", literal(real)))
    }

    /// A kernel with a thread for each of `items`, which it knows as `ITEMS`.
    pub fn for_items(self, items: usize, threads: usize) -> Kernel {
        self.counts([("ITEMS", items)]).for_groups(items.div_ceil(threads), threads)
    }

    pub fn for_groups(self, groups: usize, threads: usize) -> Kernel {
        let builder = self.counts([("THREADS", threads), ("GROUPS", groups)]);
        let grid = grid(groups);
        let kernel = builder.clone().counts([("GRID_WIDTH", grid[0] as usize)]).files(["lib/whole"]).finish(grid);
        Kernel { builder, ..kernel }
    }

    /// A kernel whose first `upload_groups` workgroups copy the vectors `upload`, and whose others compute `groups`.
    pub(super) fn for_slice(self, groups: Range<usize>, upload_groups: usize, upload: Range<usize>) -> Kernel {
        let launched = upload_groups + groups.len();
        let grid = grid(launched);
        let slice = [grid[0] as usize, launched, upload_groups, groups.start, upload.start, upload.end, 0, 0];
        self.read("slice", Table::integers(slice.map(|count| count as i32)), Access::Quad)
            .files(["lib/slice"])
            .finish(grid)
    }

    fn finish(self, grid: [u32; 3]) -> Kernel {
        let directives = self.directives.iter().map(|extension| format!("enable {extension};\n"));
        let files = self.files.iter().map(|name| unroll::unroll(shaders::file(name), &self.counts));
        let buffers: Vec<_> = (0..self.buffers.len()).map(|binding| self.declaration(binding)).collect();
        let source = directives.chain(buffers).chain([self.prelude]).chain(files).collect();
        let on_matrices = self.directives.contains(&"wgpu_cooperative_matrix");
        let shader = Shader { source, writes: self.writes, on_matrices };
        Kernel { shader, operands: self.operands, granularity: None, grid, builder: Self::default() }
    }

    fn buffer(mut self, name: &str, view: View, writes: bool, item: &str) -> Self {
        self.buffers.push((name.into(), item.into()));
        self.operands.push(view.operand);
        self.writes.push(writes);
        if view.format == Format::F16 { self.enable("f16") } else { self }
    }

    fn declaration(&self, binding: usize) -> String {
        let (name, item) = &self.buffers[binding];
        // Scratch words pass between the workgroups of one dispatch.
        let coherent = if matches!(self.operands[binding], Operand::Scratch { .. }) { "@coherent " } else { "" };
        let access = if self.writes[binding] { "read_write" } else { "read" };
        format!("@group(0) @binding({binding}) {coherent}var<storage, {access}> {name}_data: array<{item}>;\n")
    }
}

/// The fewest rows that hold `groups`.
fn grid(groups: usize) -> [u32; 3] {
    let rows = groups.div_ceil(GRID_WIDTH);
    [groups.div_ceil(rows) as u32, rows as u32, 1]
}

/// WGSL constants must be finite.
pub fn literal(value: f32) -> String {
    format!("{:e}f", if value.is_nan() { 0.0 } else { value.clamp(f32::MIN, f32::MAX) })
}
