//! OpenVINO with its CPU plug-in, through the `openvino` crate.

mod profile;

use std::io::Write;
use std::path::Path;

use icbench_engine::{LayerTime, Port, Precision};
use icbench_graph::{DType, TensorType};
use openvino::{
    CompiledModel, Core, DeviceType, Dimension, ElementType, InferRequest, Model, PartialShape, PropertyKey,
    RwPropertyKey, Shape, Tensor,
};
use tempfile::NamedTempFile;

use crate::instance::{Fallible, Instance, Job, Library, Outputs, checked, fixed, signed, unusable};

struct OpenVino {
    version: String,
}

pub fn start(library: libloading::Library, path: &Path) -> Fallible<Box<dyn Library>> {
    if cfg!(all(target_vendor = "apple", target_arch = "aarch64")) {
        // The crate calls the variadic `ov_core_set_property` as if its arguments were fixed, which differs there.
        return Err("icbench cannot set its threads on Apple silicon".into());
    }
    // The crate panics if the function with which it checks the version is missing.
    // SAFETY: the symbol is only looked up.
    unsafe { library.get::<*const ()>(b"ov_get_openvino_version") }?;
    // Its own search does not find a wheel's library.
    openvino_sys::library::load_from(path)?;
    let build = openvino::version().build_number;
    Ok(Box::new(OpenVino { version: build.split('-').next().unwrap_or_default().to_owned() }))
}

impl Library for OpenVino {
    fn version(&self) -> &str {
        &self.version
    }

    fn compile(&self, job: &Job) -> Fallible<Box<dyn Instance>> {
        let mut core = configured_core(job)?;
        let copy = tflite_copy(job).map_err(|cause| format!("cannot write it to a temporary file: {cause}"))?;
        let mut model = match job.path.as_deref().or(copy.as_ref().map(NamedTempFile::path)) {
            Some(path) => core.read_model_from_file(path.to_str().ok_or("its path is not valid Unicode")?, "")?,
            None => core.read_model_from_buffer(&job.bytes, None)?,
        };
        let (inputs, tensors): (Vec<_>, Vec<_>) =
            (0..model.get_inputs_len()?).map(|index| input(&model, job, index)).collect::<Fallible<_>>()?;
        fix_shapes(&mut model, &inputs)?;
        let name = |index| Ok(model.get_output_by_index(index)?.get_name().unwrap_or_default());
        let output_names = (0..model.get_outputs_len()?).map(name).collect::<Fallible<_>>()?;

        let model = core.compile_model(&model, DeviceType::CPU)?;
        let count = |key| Fallible::Ok(model.get_property(&PropertyKey::Rw(key))?.parse::<usize>()?.max(1));
        // Its own streams share the threads, and our one request gets one of them.
        let threads = count(RwPropertyKey::InferenceNumThreads)?.div_ceil(count(RwPropertyKey::NumStreams)?);
        let used = model.get_property(&PropertyKey::Rw(RwPropertyKey::HintInferencePrecision))?;
        if used != job.precision.to_string() {
            return Err(format!("it would compute in {used}, and not in {}", job.precision).into());
        }
        let precision = job.precision;
        let mut request = model.create_infer_request()?;
        for (index, tensor) in tensors.iter().enumerate() {
            request.set_input_tensor_by_index(index, tensor)?;
        }
        Ok(Box::new(Compiled {
            request,
            tensors,
            inputs,
            output_names,
            threads,
            precision,
            runs: 0,
            _owners: (model, core),
        }))
    }
}

fn configured_core(job: &Job) -> Fallible<Core> {
    let mut core = Core::new()?;
    // Without the instructions it would emulate them, or take f32.
    if job.precision == Precision::Bf16
        && !core.get_property(&DeviceType::CPU, &PropertyKey::DeviceCapabilities)?.contains("BF16")
    {
        return Err("it finds no bf16 instructions on this CPU; use --precision f32".into());
    }
    let threads = job.threads.to_string();
    let precision = job.precision.to_string();
    let properties = [
        (RwPropertyKey::InferenceNumThreads, threads.as_str()),
        (RwPropertyKey::HintPerformanceMode, "LATENCY"),
        // Left alone, it would compute in bf16 or f16 on some processors.
        (RwPropertyKey::HintInferencePrecision, precision.as_str()),
        // Every instance, in this process or another, would pin its threads to the same cores.
        (RwPropertyKey::HintEnableCpuPinning, "NO"),
    ];
    core.set_properties(&DeviceType::CPU, properties)?;
    // This loads the plug-in, which then checks each property as it is set.
    core.get_property(&DeviceType::CPU, &PropertyKey::DeviceFullName)?;
    for (key, value) in &job.configuration.options {
        core.set_property(&DeviceType::CPU, &RwPropertyKey::Other(key.clone().into()), value)
            .map_err(|cause| format!("--runtime-option {key}={value}: {}", last_line(&cause.to_string())))?;
    }
    if job.is_profiled {
        core.set_property(&DeviceType::CPU, &RwPropertyKey::EnableProfiling, "YES")?;
    }
    Ok(core)
}

/// The lines before it trace the exception through OpenVINO's sources.
fn last_line(message: &str) -> &str {
    message.trim().lines().last().unwrap_or_default()
}

/// OpenVINO reads ONNX from memory, but TFLite only from a file.
fn tflite_copy(job: &Job) -> std::io::Result<Option<NamedTempFile>> {
    if job.path.is_some() || job.bytes.get(4..8) != Some(b"TFL3") {
        return Ok(None);
    }
    let mut file = NamedTempFile::with_suffix(".tflite")?;
    file.write_all(&job.bytes)?;
    Ok(Some(file))
}

fn input(model: &Model, job: &Job, index: usize) -> Fallible<(Port, Tensor)> {
    let node = model.get_input_by_index(index)?;
    let (name, element) = (node.get_name().unwrap_or_default(), node.get_element_type()?);
    let length = |length: &Dimension| if length.is_dynamic() { -1 } else { length.get_min() };
    let declared: Vec<_> = node.get_partial_shape()?.get_dimensions().iter().map(length).collect();
    let ty = checked(TensorType::new(job.shapes.of(index, &name, &declared)?, dtype(element)?))?;
    let tensor = Tensor::new(element, &Shape::new(&signed(&ty.shape))?)?;
    Ok((Port { name, ty }, tensor))
}

/// Many files leave the batch open, and OpenVINO runs a model of fixed shapes faster.
fn fix_shapes(model: &mut Model, inputs: &[Port]) -> Fallible<()> {
    let shape = |port: &Port| PartialShape::new_static(port.ty.shape.len() as i64, &signed(&port.ty.shape));
    let shapes = inputs.iter().map(shape).collect::<Result<Vec<_>, _>>()?;
    Ok(model.reshape_by_port_indexes(&shapes.iter().enumerate().collect::<Vec<_>>())?)
}

fn dtype(element: ElementType) -> Fallible<DType> {
    Ok(match element {
        ElementType::F32 | ElementType::F16 => DType::F32,
        ElementType::U8 => DType::U8,
        ElementType::I8 => DType::I8,
        ElementType::I32 => DType::I32,
        ElementType::I64 => DType::I64,
        other => return Err(unusable(other)),
    })
}

struct Compiled {
    request: InferRequest,
    tensors: Vec<Tensor>,
    inputs: Vec<Port>,
    output_names: Vec<String>,
    threads: usize,
    precision: Precision,
    runs: usize,
    /// Dropped last.
    _owners: (CompiledModel, Core),
}

impl Instance for Compiled {
    fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    fn output_names(&self) -> &[String] {
        &self.output_names
    }

    fn is_half(&self, index: usize) -> bool {
        matches!(self.tensors[index].get_element_type(), Ok(ElementType::F16))
    }

    fn threads(&self) -> Option<usize> {
        Some(self.threads)
    }

    fn precision(&self) -> Option<Precision> {
        Some(self.precision)
    }

    /// OpenVINO keeps only each layer's mean, which stands for every run.
    fn layer_times(&mut self) -> Fallible<Vec<Vec<LayerTime>>> {
        Ok(vec![profile::mean_times(&self.request)?; self.runs])
    }

    fn input_mut(&mut self, index: usize) -> Fallible<&mut [u8]> {
        Ok(self.tensors[index].get_raw_data_mut()?)
    }

    fn run(&mut self, outputs: &mut Outputs) -> Fallible<()> {
        self.request.infer()?;
        self.runs += 1;
        for index in 0..self.output_names.len() {
            let tensor = self.request.get_output_tensor_by_index(index)?;
            let element = tensor.get_element_type()?;
            outputs.store(index, tensor.get_raw_data()?, element == ElementType::F16, || {
                Ok(TensorType::new(fixed(tensor.get_shape()?.get_dimensions())?, dtype(element)?))
            })?;
        }
        Ok(())
    }
}
