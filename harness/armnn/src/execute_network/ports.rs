//! Ties a model's inputs and outputs to the names, types and files on the command line.

use std::path::Path;

use crate::{FloatStyle, shape_text, type_name};
use anyhow::{Context, Result, bail, ensure};
use icbench_engine::{EngineError, Port, Stream};
use icbench_graph::quant::Quantizer;
use icbench_graph::{DType, Rounding, Tensor, TensorType};

use super::executor::Executor;
use super::job::{Era, Job};
use super::{idle, log};
use crate::tensor_file::{self, Contents};

/// An input or output, in its place on the command line.
pub struct Bound {
    /// Its place in the model.
    pub index: usize,
    pub port: Port,
    /// Whether its values are real numbers in files and on the console, although it stores quantized ones.
    is_converted: bool,
}

pub struct Ports {
    pub inputs: Vec<Bound>,
    pub outputs: Vec<Bound>,
    /// At least one set, each in the order of `inputs`.
    sets: Vec<Vec<Tensor>>,
    /// What the files of `-C` hold, in the order of `outputs`.
    pub expected: Vec<Contents>,
}

impl Ports {
    /// Reads every file, so that none is read while the clock runs.
    pub fn bind(job: &Job, executor: &Executor) -> Result<Self> {
        let (flags, ports) = (&job.flags, executor.inputs());
        let (named, present) = (flags.input_name.len(), ports.len());
        ensure!(
            named == 0 || named == present,
            "--input-name has {named} name(s), but the model has {present} input(s)"
        );
        let inputs = select("input", &flags.input_name, ports, flags.quantize_input)?;
        let outputs =
            select("output", &flags.output_name, &executor.prepared.signature().outputs, flags.dequantize_output)?;
        check_types("input", &flags.input_type, &inputs)?;
        check_types("output", &flags.output_type, &outputs)?;
        let is_idle = |is_given: bool, ports: &[Bound]| is_given && !ports.iter().any(|bound| bound.is_converted);
        let quantizes_nothing =
            is_idle(flags.quantize_input, if flags.input_tensor_data.is_empty() { &[] } else { &inputs });
        idle::no_effect(&[(quantizes_nothing, "quantize-input")], "no file is read for a quantized input");
        idle::no_effect(&[(is_idle(flags.dequantize_output, &outputs), "dequantize-output")], "no output is quantized");

        let sets = count_sets(job, "input-tensor-data", flags.input_tensor_data.len(), inputs.len())?;
        let written = count_sets(job, "write-outputs-to-file", flags.write_outputs_to_file.len(), outputs.len())?;
        ensure!(
            job.era == Era::Of2023 || written <= 1 || written == job.iterations,
            "--write-outputs-to-file needs one set of files, or one for each of the {} iteration(s)",
            job.iterations
        );
        let (files, compared) = (flags.compare_output.len(), outputs.len());
        ensure!(files == 0 || files == compared, "--compare-output has {files} file(s) for {compared} output(s)");

        let read_set = |paths: &[String]| inputs.iter().zip(paths).map(|(input, path)| input.read(path)).collect();
        let sets = match sets {
            0 => vec![inputs.iter().map(|input| Tensor::zeros(input.port.ty.clone())).collect()],
            _ => flags
                .input_tensor_data
                .chunks(inputs.len())
                .take(job.iterations)
                .map(read_set)
                .collect::<Result<_>>()?,
        };
        let expected = outputs.iter().zip(&flags.compare_output).map(|(output, path)| {
            tensor_file::read(Path::new(path), &output.file_type())
                .with_context(|| format!("output `{}`", output.port.name))
        });
        let expected = expected.collect::<Result<_>>()?;
        Ok(Self { inputs, outputs, sets, expected })
    }

    pub fn set_of(&self, iteration: usize) -> &[Tensor] {
        &self.sets[iteration % self.sets.len()]
    }

    pub fn feed(&self, stream: &mut dyn Stream, iteration: usize) -> Result<(), EngineError> {
        for (input, tensor) in self.inputs.iter().zip(self.set_of(iteration)) {
            stream.input_mut(input.index)?.copy_from_slice(tensor.bytes());
        }
        Ok(())
    }

    /// Room for [`Ports::fetch`].
    pub fn output_buffers(&self) -> Vec<Tensor> {
        self.outputs.iter().map(|output| Tensor::zeros(output.port.ty.clone())).collect()
    }

    pub fn fetch(&self, stream: &dyn Stream, buffers: &mut [Tensor]) {
        for (output, buffer) in self.outputs.iter().zip(buffers) {
            buffer.bytes_mut().copy_from_slice(stream.output(output.index));
        }
    }

    /// The outputs as the user asked to see them.
    pub fn shown(&self, buffers: &[Tensor]) -> Vec<Tensor> {
        let show = |(output, tensor): (&Bound, &Tensor)| {
            if output.is_converted { Tensor::new(tensor.shape(), tensor.to_real()) } else { tensor.clone() }
        };
        self.outputs.iter().zip(buffers).map(show).collect()
    }

    pub fn network_info(&self) -> String {
        let [inputs, outputs] =
            [&self.inputs, &self.outputs].map(|all| all.iter().map(Bound::info).collect::<String>());
        format!("===== Network Info =====\nInputs in order:\n{inputs}Outputs in order:\n{outputs}\n")
    }
}

impl Bound {
    fn file_type(&self) -> TensorType {
        if self.is_converted { TensorType::new(&*self.port.ty.shape, DType::F32) } else { self.port.ty.clone() }
    }

    fn read(&self, path: &str) -> Result<Tensor> {
        let Port { name, ty } = &self.port;
        let takes_stored = is_quantized(ty) && !self.is_converted;
        let advice = if takes_stored { " (stored integers, or real numbers with --quantize-input)" } else { "" };
        let contents = tensor_file::read(Path::new(path), &self.file_type());
        let tensor = contents.with_context(|| format!("input `{name}`{advice}"))?.tensor;
        Ok(if self.is_converted { quantize(&tensor.to_real(), ty, path) } else { tensor })
    }

    fn info(&self) -> String {
        let (Port { name, ty }, number) = (&self.port, |scale: f32| FloatStyle::SixDigits.text(scale.into()));
        let quantization = ty.element.quant.as_ref().map(|quant| {
            let scales = match quant.scales[..] {
                [scale] => format!("scale: {}", number(scale)),
                _ => quant.scales.iter().fold("scales: ".to_owned(), |text, &scale| text + &number(scale) + ", "),
            };
            format!(" Quantization Offset: {} Quantization {scales}", quant.zero_points[0])
        });
        let (name, shape) = (log::name(name), shape_text(&ty.shape));
        format!("{name}, {shape}, {}{}\n", type_name(ty), quantization.unwrap_or_default())
    }
}

fn is_quantized(ty: &TensorType) -> bool {
    ty.element.quant.is_some() && ty.dtype().byte_range().is_some()
}

/// Rounds halves away from zero. Many clamped values are the mark of pixels that were taken for real numbers.
fn quantize(values: &[f32], ty: &TensorType, path: &str) -> Tensor {
    let mut clamped = 0;
    let store = |(&value, index): (&f32, usize)| {
        let quantizer = Quantizer::of(&ty.element, index, Rounding::Double);
        let stored = quantizer.apply(value);
        clamped += usize::from((value / quantizer.scale - (stored - quantizer.zero_point) as f32).abs() > 1.5);
        i64::from(stored)
    };
    let tensor = Tensor::from_integers(ty, values.iter().zip(ty.quantization_indices()).map(store));
    if clamped > 0 {
        log::warning(format_args!("{path}: {clamped} value(s) lie outside the input's range, and are clamped"));
    }
    tensor
}

/// The ports that `names` lists, in its order; all of them if it is empty.
fn select(side: &str, names: &[String], ports: &[Port], converts: bool) -> Result<Vec<Bound>> {
    let mut order: Vec<_> = if names.is_empty() { (0..ports.len()).collect() } else { Vec::new() };
    for name in names {
        let known = || ports.iter().map(|port| format!("`{}`", port.name)).collect::<Vec<_>>().join(", ");
        match (0..ports.len()).find(|index| ports[*index].name == *name && !order.contains(index)) {
            Some(index) => order.push(index),
            None if ports.iter().any(|port| port.name == *name) => bail!("--{side}-name has `{name}` twice"),
            None => bail!("--{side}-name: the model has no {side} `{name}`; it has {}", known()),
        }
    }
    let bind = |index: usize| Bound {
        index,
        port: ports[index].clone(),
        is_converted: converts && is_quantized(&ports[index].ty),
    };
    Ok(order.into_iter().map(bind).collect())
}

/// The model's types are used whatever is stated.
fn check_types(side: &str, stated: &[String], ports: &[Bound]) -> Result<()> {
    let (types, count) = (stated.len(), ports.len());
    ensure!(types == 0 || types == count, "--{side}-type has {types} type(s) for {count} {side}(s)");
    for (stated, bound @ Bound { port: Port { name, ty }, .. }) in stated.iter().zip(ports) {
        let dtypes: &[_] = match stated.to_ascii_lowercase().as_str() {
            "float" => &[DType::F32],
            "int" => &[DType::I32, DType::I64],
            "qasymmu8" | "qasymm8" => &[DType::U8],
            "qasymms8" | "qsymms8" => &[DType::I8],
            _ => bail!("--{side}-type: `{stated}` is not float, int, qasymmu8, qasymm8, qasymms8 or qsymms8"),
        };
        if !dtypes.contains(&ty.dtype()) && !dtypes.contains(&bound.file_type().dtype()) {
            log::warning(format_args!("--{side}-type says {stated}, but `{name}` is {}, which is used", type_name(ty)));
        }
    }
    Ok(())
}

/// How many sets `files` make, with one file for each of `tensors` in a set.
fn count_sets(job: &Job, flag: &str, files: usize, tensors: usize) -> Result<usize> {
    ensure!(
        files.is_multiple_of(tensors),
        "--{flag} has {files} file(s), which is no multiple of the {tensors} tensor(s)"
    );
    let (sets, iterations) = (files / tensors.max(1), job.iterations);
    ensure!(sets <= 1 || !job.flags.reuse_buffers, "--reuse-buffers takes one set of files, but --{flag} has {sets}");
    if sets > iterations {
        log::warning(format_args!(
            "--{flag} has {sets} sets of files, of which {iterations} iteration(s) use the first"
        ));
    }
    Ok(sets)
}
