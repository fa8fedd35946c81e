//! LiteRT with XNNPACK, with our delegate and XNNPACK, or with its WebGPU accelerator.

mod accelerator;
mod api;
mod buffer;

use std::ffi::{CStr, CString};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use icbench_engine::{LayerTime, Notice, Port, Precision};

use self::api::{Api, EnvironmentOption, Handle, Layout, Owned, get};
use self::buffer::{Buffer, Declared};
use crate::instance::{Fallible, Instance, Job, Library, Outputs, Target, signed, unknown_option};
use crate::package::LITERT;

/// The bits of a mask of hardware.
const CPU: i32 = 1;
const GPU: i32 = 2;
const SEVERITY_ERROR: i64 = 3;
/// A model is run by its first signature.
const SIGNATURE: usize = 0;
const CPU_OPTIONS: [&str; 5] =
    ["enable_ynnpack", "flags", "hint_fully_delegated_to_single_delegate", "kernel_mode", "weight_cache_file_path"];

struct LiteRt {
    api: Arc<Api>,
    version: String,
    /// The library's folder, or nothing if the system's loader found it.
    folder: CString,
}

pub fn start(library: libloading::Library, path: &Path) -> Fallible<Box<dyn Library>> {
    let api = Api::new(library).map_err(|name| format!("it is too old, since it lacks {name}"))?;
    // SAFETY: it gives a static string.
    let interface = unsafe { CStr::from_ptr(get("reading the version", |out| (api.GetRuntimeAbiVersion)(out))?) };
    let interface = interface.to_string_lossy();
    if !interface.starts_with("1.") {
        return Err(format!("its interface has version {interface}, and icbench knows only version 1").into());
    }
    let version = wheel_version(path).unwrap_or_else(|| format!("interface {interface}"));
    let folder = CString::new(path.parent().unwrap_or(path).as_os_str().as_encoded_bytes())?;
    Ok(Box::new(LiteRt { api: Arc::new(api), version, folder }))
}

/// The library does not know its release, but a wheel's record of itself is named for it.
fn wheel_version(library: &Path) -> Option<String> {
    let folder = library.parent().filter(|folder| folder.ends_with(LITERT.folder))?;
    folder.parent()?.read_dir().ok()?.find_map(|entry| {
        let name = entry.ok()?.file_name().into_string().ok()?;
        Some(name.strip_prefix(LITERT.folder)?.strip_suffix(".dist-info")?.split_once('-')?.1.to_owned())
    })
}

impl Library for LiteRt {
    fn version(&self) -> &str {
        &self.version
    }

    fn compile(&self, job: &Job) -> Fallible<Box<dyn Instance>> {
        let model = Model::new(self, job)?;
        let (inputs, outputs) = model.buffers(job)?;
        Ok(Box::new(Compiled {
            ports: inputs.iter().map(|buffer| buffer.port.clone()).collect(),
            output_names: outputs.iter().map(|buffer| buffer.port.name.clone()).collect(),
            handles: inputs.iter().chain(&outputs).map(Buffer::handle).collect(),
            inputs,
            outputs,
            model,
            times: job.is_profiled.then(Vec::new),
        }))
    }

    fn review(&self, job: &Job) -> Fallible<Vec<Notice>> {
        let is_known = |key: &str| CPU_OPTIONS.contains(&key) || key.starts_with("ynnpack_");
        let keys = job.configuration.options.keys().filter(|_| matches!(job.target, Target::Cpu));
        Ok(keys.filter(|key| !is_known(key)).map(|key| unknown_option(LITERT.title, key)).collect())
    }
}

/// The fields are in the order in which they must be destroyed.
struct Model {
    compiled: Owned,
    _options: Owned,
    file: Owned,
    environment: Owned,
    /// LiteRT reads the weights in place.
    _bytes: Arc<[u8]>,
    api: Arc<Api>,
}

impl Model {
    fn new(LiteRt { api, folder, .. }: &LiteRt, job: &Job) -> Fallible<Self> {
        let registered = match job.target {
            Target::Cpu => CPU,
            // Accelerators take nodes in the order of their registration, so XNNPACK must not be there before ours.
            Target::Delegate(_) => 0,
            Target::WebGpu(_) => GPU,
        };
        let settings = [
            EnvironmentOption::integer(EnvironmentOption::ACCELERATORS, registered.into()),
            EnvironmentOption::integer(EnvironmentOption::LEAST_LOG_SEVERITY, SEVERITY_ERROR),
            EnvironmentOption::text(EnvironmentOption::LIBRARY_FOLDER, folder),
        ];
        // SAFETY: each object is made of live ones, is paired with its destructor, and is dropped before them.
        unsafe {
            let environment = Owned::create("starting", api.DestroyEnvironment, |out| {
                (api.CreateEnvironment)(settings.len() as i32, settings.as_ptr(), out)
            })?;
            if registered == GPU && get("starting", |out| (api.GetNumAccelerators)(environment.handle, out))? == 0 {
                return Err("its WebGPU accelerator is not beside its library".into());
            }
            let file = Owned::create("reading the file", api.DestroyModel, |out| {
                (api.CreateModelFromBuffer)(environment.handle, job.bytes.as_ptr(), job.bytes.len(), out)
            })?;
            let options = options(api, job)?;
            let compile = || {
                Owned::create("compiling", api.DestroyCompiledModel, |out| {
                    (api.CreateCompiledModel)(environment.handle, file.handle, options.handle, out)
                })
            };
            let compiled = match &job.target {
                Target::Cpu => compile()?,
                Target::Delegate(delegate) => accelerator::with_delegate(api, &environment, delegate, compile)?,
                Target::WebGpu(_) => compile().map_err(|cause| {
                    format!("{cause}; its WebGPU accelerator must accept the adapter and every operator")
                })?,
            };
            Ok(Self { compiled, _options: options, file, environment, _bytes: job.bytes.clone(), api: api.clone() })
        }
    }

    /// Gives the inputs their shapes, and makes the buffers for the inputs and the outputs.
    fn buffers(&self, job: &Job) -> Fallible<(Vec<Buffer>, Vec<Buffer>)> {
        let (api, compiled) = (&*self.api, self.compiled.handle);
        // SAFETY: the handles are live, and there is room for each output's layout.
        unsafe {
            let signature =
                get("finding its signature", |out| (api.GetModelSignature)(self.file.handle, SIGNATURE, out))?;
            let mut inputs =
                Declared::list(api, signature, api.GetNumSignatureInputs, api.GetSignatureInputTensorByIndex)?;
            let mut outputs =
                Declared::list(api, signature, api.GetNumSignatureOutputs, api.GetSignatureOutputTensorByIndex)?;
            let mut new_batch = None;
            for (index, input) in inputs.iter_mut().enumerate() {
                new_batch = new_batch.or(self.resize(job, index, input)?);
            }
            let mut layouts = vec![Layout::default(); outputs.len()];
            (api.GetCompiledModelOutputTensorLayouts)(compiled, SIGNATURE, layouts.len(), layouts.as_mut_ptr(), true)
                .check("working out the shapes")?;
            // Where a model computes its shapes as it runs, LiteRT would write past the end of the output.
            if let Some(batch) =
                new_batch.filter(|batch| layouts.iter().any(|layout| layout.shape().first() != Some(batch)))
            {
                return Err(format!("its output does not follow a change of the batch size to {batch}").into());
            }
            outputs.iter_mut().zip(layouts).for_each(|(output, layout)| output.ty.layout = layout);
            let buffers = |declared: Vec<Declared>, needs: unsafe extern "C" fn(_, _, _, _) -> _| {
                let buffer = |(index, declared)| {
                    let needs = get("sizing a buffer", |out| needs(compiled, SIGNATURE, index, out))?;
                    Buffer::new(api, &self.environment, declared, needs)
                };
                declared.into_iter().enumerate().map(buffer).collect::<Fallible<Vec<_>>>()
            };
            let inputs = buffers(inputs, api.GetCompiledModelInputBufferRequirements)?;
            Ok((inputs, buffers(outputs, api.GetCompiledModelOutputBufferRequirements)?))
        }
    }

    /// Gives input `index` the job's shape. Returns the batch size if that changed.
    fn resize(&self, job: &Job, index: usize, input: &mut Declared) -> Fallible<Option<i64>> {
        let (api, compiled) = (&*self.api, self.compiled.handle);
        // SAFETY: the handle is live, and the call writes a layout.
        let layout = || unsafe {
            get("reading a shape", |out| (api.GetCompiledModelInputTensorLayout)(compiled, SIGNATURE, index, out))
        };
        let wanted = signed(&job.shapes.of(index, &input.name, &input.ty.layout.shape())?);
        let before = layout()?.shape();
        if wanted != before {
            let lengths = wanted.iter().map(|&length| i32::try_from(length)).collect::<Result<Vec<_>, _>>()?;
            // SAFETY: the handle is live, and the lengths are copied.
            unsafe {
                (api.CompiledModelResizeInputTensorNonStrict)(
                    compiled,
                    SIGNATURE,
                    index,
                    lengths.as_ptr(),
                    lengths.len(),
                )
            }
            .check(&format!("resizing its input to {wanted:?}"))?;
        }
        input.ty.layout = layout()?;
        Ok(wanted.first().copied().filter(|batch| before.first() != Some(batch)))
    }
}

fn options(api: &Api, job: &Job) -> Fallible<Owned> {
    let (hardware, names, text): (_, &[_], String) = match (&job.target, job.precision) {
        // Without the CPU in the mask, a model that the GPU takes only in part is refused.
        (Target::WebGpu(_), Precision::F16) => (GPU, &[c"gpu_options"], "precision = 1".into()),
        (Target::WebGpu(_), Precision::F32) => (GPU, &[c"gpu_options"], "precision = 2".into()),
        // Releases differ in the name that they look for, and ignore the other without a word.
        _ => (CPU, &[c"cpu_options", c"xnnpack"], format!("num_threads = {}", job.threads)),
    };
    let own = job.configuration.options.iter().map(|(key, value)| format!("\n{key} = {value}"));
    let text = CString::new(text + &own.collect::<String>())?;
    // SAFETY: the options take over each copy of the text, and free it as C does.
    unsafe {
        let options = Owned::create("making options", api.DestroyOptions, |out| (api.CreateOptions)(out))?;
        (api.SetOptionsHardwareAccelerators)(options.handle, hardware).check("choosing the hardware")?;
        for name in names {
            let copy = libc::strdup(text.as_ptr()).cast();
            let part = get("making options", |out| (api.CreateOpaqueOptions)(name.as_ptr(), copy, libc::free, out))?;
            (api.AddOpaqueOptions)(options.handle, part).check("making options")?;
        }
        Ok(options)
    }
}

struct Compiled {
    ports: Vec<Port>,
    output_names: Vec<String>,
    /// Those of the input buffers, then of the output buffers.
    handles: Vec<Handle>,
    inputs: Vec<Buffer>,
    outputs: Vec<Buffer>,
    /// Dropped after the buffers.
    model: Model,
    /// Of each run, if it is profiled.
    times: Option<Vec<Duration>>,
}

// SAFETY: LiteRT's objects may move between threads if one uses them at a time, and these are shared with nothing.
unsafe impl Send for Compiled {}

impl Instance for Compiled {
    fn inputs(&self) -> &[Port] {
        &self.ports
    }

    fn output_names(&self) -> &[String] {
        &self.output_names
    }

    fn is_half(&self, index: usize) -> bool {
        self.inputs[index].is_half
    }

    fn input_mut(&mut self, index: usize) -> Fallible<&mut [u8]> {
        Ok(self.inputs[index].bytes_mut())
    }

    /// The whole model, as one kernel.
    fn layer_times(&mut self) -> Fallible<Vec<Vec<LayerTime>>> {
        let whole = LayerTime { nodes: vec!["model".into()], kernel: LITERT.backend.into(), ..LayerTime::default() };
        Ok(self.times.iter().flatten().map(|&time| vec![LayerTime { time, ..whole.clone() }]).collect())
    }

    fn run(&mut self, outputs: &mut Outputs) -> Fallible<()> {
        let start = self.times.is_some().then(Instant::now);
        let Model { api, compiled, .. } = &self.model;
        self.inputs.iter_mut().try_for_each(|buffer| buffer.upload(api))?;
        let (sources, results) = self.handles.split_at(self.inputs.len());
        // SAFETY: the buffers were made for this model, and `&mut self` shows that none is borrowed.
        unsafe {
            (api.RunCompiledModel)(
                compiled.handle,
                SIGNATURE,
                sources.len(),
                sources.as_ptr(),
                results.len(),
                results.as_ptr(),
            )
        }
        .check("the inference")?;
        for (index, buffer) in self.outputs.iter_mut().enumerate() {
            buffer.download(api)?;
            outputs.store(index, buffer.bytes(), buffer.is_half, || Ok(buffer.port.ty.clone()))?;
        }
        self.times.iter_mut().zip(start).for_each(|(times, start)| times.push(start.elapsed()));
        Ok(())
    }
}
