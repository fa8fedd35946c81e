//! The calls and their answers, as JSON.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use crate::driver::{Driver, ErrorStatus, Failure, Input, ModelInfo, Performance, TensorInfo};
use anyhow::{Context, bail};
use icbench_graph::{Data, Tensor, TensorType};
use serde::Deserialize;
use serde_json::{Value, json};

use super::outputs::Outputs;
use crate::tensor_file;

/// Variants have braces so that an unknown member is refused in each of them.
#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "snake_case", deny_unknown_fields)]
enum Call {
    Status {},
    Capabilities {},
    SupportedOperations { model: PathBuf },
    Prepare { model: PathBuf },
    Execute { id: u64, inputs: Vec<Value> },
    Release { id: u64 },
}

/// An input whose shape the request states.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shaped {
    shape: Vec<usize>,
    data: Value,
}

pub struct Service {
    driver: Driver,
    name: String,
    outputs: Outputs,
    models: HashMap<u64, ModelInfo>,
}

impl Service {
    pub fn new(driver: Driver, name: String, outputs: Outputs) -> Self {
        Self { driver, name, outputs, models: HashMap::new() }
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        self.driver.take_warnings()
    }

    /// The answer to one line, whatever it holds.
    pub fn answer(&mut self, line: &[u8]) -> Value {
        let parsed = serde_json::from_slice::<Value>(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line));
        let call = match parsed.and_then(|value| Call::deserialize(Value::Object(serde_json::from_value(value)?))) {
            Ok(call) => call,
            Err(cause) => return refusal(&format!("the line is no call: {cause}")),
        };
        let crashed = |_| Err(Failure::new(ErrorStatus::GeneralFailure, "an internal error stopped the call"));
        catch_unwind(AssertUnwindSafe(|| self.serve(call))).unwrap_or_else(crashed).unwrap_or_else(failed)
    }

    fn serve(&mut self, call: Call) -> Result<Value, Failure> {
        Ok(match call {
            Call::Status {} => {
                json!({"status": if self.driver.is_available() { "AVAILABLE" } else { "OFFLINE" }, "service": self.name})
            }
            Call::Capabilities {} => {
                let ratios =
                    |of: Performance| json!({"execTime": float(of.exec_time), "powerUsage": float(of.power_usage)});
                let found = self.driver.capabilities()?;
                let (float32, quantized8) = (ratios(found.float32), ratios(found.quantized8));
                json!({"status": "NONE", "float32Performance": float32, "quantized8Performance": quantized8})
            }
            Call::SupportedOperations { model } => {
                json!({"status": "NONE", "supported": self.driver.supported_operations(&model)?})
            }
            Call::Prepare { model } => {
                self.outputs.keep(&model).map_err(|cause| Failure::new(ErrorStatus::InvalidArgument, cause))?;
                let model = self.driver.prepare(&model)?;
                let [inputs, outputs] =
                    [&model.inputs, &model.outputs].map(|all| Value::from_iter(all.iter().map(describe)));
                let answer = json!({"status": "NONE", "id": model.id, "inputs": inputs, "outputs": outputs});
                self.models.insert(model.id, model);
                answer
            }
            Call::Execute { id, inputs } => json!({"status": "NONE", "outputs": self.execute(id, &inputs)?}),
            Call::Release { id } => {
                self.driver.release(id)?;
                self.models.remove(&id);
                json!({"status": "NONE"})
            }
        })
    }

    /// Every request reaches the driver, which counts it. An input that cannot be read goes there empty.
    fn execute(&mut self, id: u64, inputs: &[Value]) -> Result<Vec<Value>, Failure> {
        let (ports, results) =
            self.models.get(&id).map_or((&[][..], &[][..]), |model| (&model.inputs[..], &model.outputs[..]));
        let mut unreadable = None;
        let mut read = |(index, value): (usize, &Value)| {
            let (shape, tensor) = input(value, ports.get(index)?.ty(), &self.outputs);
            let tensor = tensor.map_err(|cause| unreadable.get_or_insert(format!("input {index}: {cause:#}")));
            Some((shape, tensor.ok()))
        };
        let read: Vec<_> = inputs.iter().enumerate().map(|each| read(each).unwrap_or_default()).collect();
        let request: Vec<_> =
            read.iter().map(|(shape, tensor)| request_input(shape.as_deref(), tensor.as_ref())).collect();
        let outputs = self.driver.execute(id, &request).map_err(|failure| match unreadable {
            Some(cause) if failure.status == ErrorStatus::InvalidArgument && inputs.len() == ports.len() => {
                Failure::new(failure.status, cause)
            }
            _ => failure,
        })?;
        let tensors = results.iter().zip(&outputs).map(|(port, bytes)| Tensor::from_bytes(port.ty().clone(), bytes));
        tensors
            .map(|tensor| Ok(values(&tensor.map_err(|cause| Failure::new(ErrorStatus::GeneralFailure, cause))?)))
            .collect()
    }
}

pub fn refusal(message: &str) -> Value {
    failed(Failure::new(ErrorStatus::InvalidArgument, message))
}

fn failed(failure: Failure) -> Value {
    json!({"status": failure.status.name(), "error": failure.message})
}

fn request_input<'a>(shape: Option<&'a [usize]>, tensor: Option<&'a Tensor>) -> Input<'a> {
    let input = Input::new(tensor.map_or(&[], Tensor::bytes));
    shape.map_or(input, |shape| input.with_shape(shape))
}

/// The shape that an input states, if it does, and its data.
fn input(value: &Value, ty: &TensorType, outputs: &Outputs) -> (Option<Vec<usize>>, anyhow::Result<Tensor>) {
    match value.is_object().then(|| Shaped::deserialize(value)) {
        None => (None, data(value, ty, outputs)),
        Some(Ok(shaped)) => (Some(shaped.shape), data(&shaped.data, ty, outputs)),
        Some(Err(cause)) => (None, Err(cause.into())),
    }
}

/// A flat list of stored values, or the name of a tensor file.
fn data(value: &Value, ty: &TensorType, outputs: &Outputs) -> anyhow::Result<Tensor> {
    if let Value::String(path) = value {
        outputs.keep(path.as_ref())?;
        return Ok(tensor_file::read(path.as_ref(), ty)?.tensor);
    }
    let items = value.as_array().context("it is neither a list of numbers nor the name of a file")?;
    if items.iter().any(Value::is_array) {
        bail!("the list of numbers must be flat");
    }
    let tokens: Vec<_> = items.iter().map(Value::to_string).collect();
    tensor_file::from_tokens(tokens.iter().map(String::as_str), ty, |index| format!("value {}", index + 1))
}

fn values(tensor: &Tensor) -> Value {
    match tensor.data() {
        Data::F32(values) => values.iter().copied().map(float).collect(),
        _ => tensor.to_integers().into(),
    }
}

/// With the fewest digits that give the same `f32`. JSON has only `null` for what is not finite.
fn float(value: f32) -> Value {
    value.to_string().parse::<f64>().map_or(Value::Null, Value::from)
}

fn describe(tensor: &TensorInfo) -> Value {
    let mut members = json!({"name": tensor.name(), "shape": tensor.shape(), "type": tensor.element_type()});
    if let Some((scale, zero_point)) = tensor.quantization() {
        (members["scale"], members["zero_point"]) = (float(scale), zero_point.into());
    }
    members
}
