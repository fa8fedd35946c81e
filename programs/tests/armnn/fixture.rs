//! A folder of small models and tensors, and tables of commands to run in it.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use icbench_graph::networks::{Architecture, Network};
use icbench_graph::{
    Activation, BinaryKind, DType, Graph, Layout, Op, Padding, Pool, PoolKind, Rounding, TensorType, Window,
};
use icbench_import::{onnx, tflite};

use crate::support::{Finished, Sandbox};

/// Arguments, and what must be printed. A text that starts with `!` must not be, and `FILE=TEXT` with a `@` in front
/// is the whole of a file.
pub type Case = (&'static str, &'static [&'static str]);

/// What `PAIR` stands for in a table.
const PAIR: &str = "-m pair.tflite -c CpuRef";

static NET: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let network =
        Network { multiplier: 0.25, resolution: [32; 2], classes: 10, ..Network::new(Architecture::MobileNetV1) };
    tflite::write(&network.seeded().unwrap(), &Default::default()).unwrap()
});

pub struct Fixture(Sandbox);

impl Deref for Fixture {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Fixture {
    /// `pair` takes `a` and `b` and gives `sub` and `add`. `net` is a small MobileNet, and `image.txt` its input.
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("pair.tflite", tflite::write(&pair(), &Default::default()).unwrap());
        sandbox.write("pair.onnx", onnx::write(&pair(), "pair", &Default::default()).unwrap());
        sandbox.write("net.tflite", &*NET);
        sandbox.write("pool.tflite", tflite::write(&vast_pool(), &Default::default()).unwrap());
        for (name, code) in [("float", 1), ("uint8", 2), ("int32", 6)] {
            sandbox.write(&format!("{name}.prototxt"), one_node("Identity", code, &[4]));
        }
        sandbox.write("batches.prototxt", one_node("Identity", 1, &[2, 1, 2, 2]));
        sandbox.write("sine.prototxt", one_node("Sin", 1, &[4]));
        sandbox.write("damaged.tflite", &NET[..100]);
        let image: String = (0..32 * 32 * 3).map(|index| format!("{}\n", (index as f32 * 0.37).sin())).collect();
        sandbox.write("image.txt", image);
        for (name, text) in [("a", "5 7"), ("b", "1 2"), ("c", "0.1234567 1e-7"), ("four", "-1 0.25 2 300")] {
            sandbox.write(&format!("{name}.txt"), text);
        }
        Self(sandbox)
    }

    /// With the models of `armnn_models.py` too.
    pub fn with_python_models() -> Self {
        let (fixture, here) = (Self::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
        let mut command = python();
        command.env("PYTHONPATH", here.join("../harness/import/tests/import"));
        Finished::of(command.arg(here.join("tests/python/armnn_models.py")).arg(fixture.path(""))).expect(0);
        fixture
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    /// `GpuAcc` is the first adapter, which may be a software one.
    pub fn execute_network(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_execute-network"), &arguments.replace("PAIR", PAIR));
        command.env("ICBENCH_DEVICE", "0");
        command
    }

    /// What a run that succeeds prints.
    #[track_caller]
    pub fn log(&self, arguments: &str) -> String {
        let finished = Finished::of(&mut self.execute_network(arguments));
        assert_eq!(finished.status, Some(0), "{arguments}:\n{}{}", finished.stdout, finished.stderr);
        finished.stdout
    }

    /// Runs the cases in order. Each must end with `status`, and with a `Fatal:` line unless that is 0.
    #[track_caller]
    pub fn check(&self, status: i32, cases: &[Case]) {
        self.check_with(status, cases, |_| {});
    }

    #[track_caller]
    pub fn check_with(&self, status: i32, cases: &[Case], adjust: impl Fn(&mut Command)) {
        let mut faults = Vec::new();
        for (arguments, expectations) in cases {
            let mut command = self.execute_network(arguments);
            adjust(&mut command);
            let Finished { status: ended, stdout, stderr } = Finished::of(&mut command);
            let holds = |expectation: &&&str| match (expectation.strip_prefix('!'), expectation.strip_prefix('@')) {
                (Some(absent), _) => !stdout.contains(absent),
                (_, Some(file)) => file.split_once('=').is_some_and(|(name, text)| self.read(name) == text),
                _ => stdout.contains(**expectation),
            };
            let unmet: Vec<_> = expectations.iter().filter(|expectation| !holds(expectation)).collect();
            if ended != Some(status) || !unmet.is_empty() || (status != 0 && !stdout.contains("Fatal: ")) {
                faults.push(format!("{arguments}\nended with {ended:?}; unmet: {unmet:?}\n{stdout:.1500}{stderr}"));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

pub fn python() -> Command {
    Command::new(std::env::var_os("ICBENCH_TEST_PYTHON").expect("ICBENCH_TEST_PYTHON names an interpreter"))
}

/// The words that follow `start` on each line that has it.
pub fn after<'a>(log: &'a str, start: &str) -> Vec<&'a str> {
    log.lines().filter_map(|line| Some(line.split_once(start)?.1)).collect()
}

pub fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().map(|word| word.parse().unwrap()).collect()
}

/// The largest numeric error of each comparison.
pub fn largest_errors(log: &str) -> Vec<f64> {
    after(log, "Numeric error: largest ").iter().map(|rest| rest.split(',').next().unwrap().parse().unwrap()).collect()
}

/// The flags that `help` lists and none of `commands` has, by either name.
pub fn untested_flags<'a>(help: &'a str, commands: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let used: Vec<_> = commands.flat_map(|command| command.split([' ', '='])).collect();
    // Descriptions are indented further, and may start with a flag too.
    let flags = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let listed: Vec<_> = flags.map(str::trim).collect();
    assert!(listed.len() > 20, "{help}");
    let is_used = |line: &str| line.split([' ', ',']).take(3).any(|name| name.starts_with('-') && used.contains(&name));
    listed.into_iter().filter(|line| !is_used(line)).collect()
}

/// Its outputs are not in alphabetical order.
fn pair() -> Graph {
    let mut graph = Graph::default();
    let inputs = ["a", "b"].map(|name| graph.add_input(name, TensorType::new([1, 2], DType::F32)).unwrap());
    for (name, kind) in [("sub", BinaryKind::Sub), ("add", BinaryKind::Add)] {
        let op = Op::Binary { kind, activation: Activation::Identity, rounding: Rounding::Float };
        let output = graph.add(name, op, &inputs).unwrap();
        graph.add_output(output);
    }
    graph
}

/// The GPU refuses the window of the second of its three layers.
fn vast_pool() -> Graph {
    let window = Window::new([4097, 4097], [2, 2]).padded(Padding::SameUpper, [2, 2]);
    let (activation, rounding) = (Activation::Identity, Rounding::Float);
    let pool = Pool { kind: PoolKind::Max, window, layout: Layout::Nhwc, activation, rounding };
    let mut graph = Graph::default();
    let mut value = graph.add_input("x", TensorType::new([1, 2, 2, 1], DType::F32)).unwrap();
    for (name, op) in
        [("in", Op::Unary(Activation::Tanh)), ("pool", Op::Pool(pool)), ("y", Op::Unary(Activation::Sigmoid))]
    {
        value = graph.add(name, op, &[value]).unwrap();
    }
    graph.add_output(value);
    graph
}

/// ONNX's text form of a model from `x` to `y`.
fn one_node(operator: &str, element: u8, shape: &[usize]) -> String {
    let dims: String = shape.iter().map(|length| format!("dim {{ dim_value: {length} }} ")).collect();
    let ty = format!("type {{ tensor_type {{ elem_type: {element} shape {{ {dims}}} }} }}");
    format!(
        r#"ir_version: 8 opset_import {{ version: 17 }} graph {{ node {{ input: "x" output: "y" op_type: "{operator}" }}
        input {{ name: "x" {ty} }} output {{ name: "y" {ty} }} }}"#
    )
}
