//! ONNX Runtime and its execution providers, through the `ort` crate.

mod options;
mod profile;
mod providers;

use std::cell::LazyCell;
use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::slice;

use icbench_engine::{LayerTime, Notice, Port};
use icbench_graph::{DType, TensorType};
use memchr::memmem;
use ort::environment::Environment;
use ort::memory::Allocator;
use ort::session::{Session, SessionInputValue};
use ort::value::{DynTensor, DynTensorValueType, Outlet, TensorElementType};
use tempfile::TempDir;

use crate::instance::{
    Fallible, Instance, Job, Library, Outputs, checked, fixed, signed, stored_bytes, unknown_option, unusable,
};
use crate::package::ONNX_RUNTIME;

const _: () = assert!(ort::MINOR_VERSION < 22, "from `api-22` on, sessions must ask for the CPU");

struct OnnxRuntime {
    environment: Environment,
    version: String,
    path: PathBuf,
}

pub fn start(library: libloading::Library, path: &Path) -> Fallible<Box<dyn Library>> {
    // SAFETY: this is the function's signature in every version, and it gives static, non-null data.
    let version = unsafe {
        let base = library.get::<unsafe extern "C" fn() -> *const ort::sys::OrtApiBase>(b"OrtGetApiBase")?();
        CStr::from_ptr(((*base).GetVersionString)()).to_string_lossy().into_owned()
    };
    // This refuses an old library. It must come first: any other call would look for a library itself, or panic.
    let environment = ort::init_from(path)?.with_telemetry(false).build()?;
    Ok(Box::new(OnnxRuntime { environment, version, path: path.to_owned() }))
}

impl Library for OnnxRuntime {
    fn version(&self) -> &str {
        &self.version
    }

    fn compile(&self, job: &Job) -> Fallible<Box<dyn Instance>> {
        Ok(Box::new(self.session(job)?))
    }

    fn review(&self, job: &Job) -> Fallible<Vec<Notice>> {
        Ok(self.unknown_entries(job).into_iter().chain(self.provider_share(job)?).collect())
    }
}

impl OnnxRuntime {
    /// The runtime takes any configuration entry. One whose key is nowhere in its library cannot have an effect.
    fn unknown_entries(&self, job: &Job) -> Vec<Notice> {
        // Providers put their own keys together.
        let is_listed = |key: &&String| options::is_entry(key) && !key.starts_with("ep.");
        let library = LazyCell::new(|| fs::read(&self.path));
        let is_absent = |key: &&String| library.as_ref().is_ok_and(|code| memmem::find(code, key.as_bytes()).is_none());
        let unknown = job.configuration.options.keys().filter(is_listed).filter(is_absent);
        unknown.map(|key| unknown_option(ONNX_RUNTIME.title, key)).collect()
    }

    /// What a provider cannot run goes to the CPU's without a word, and only a profile shows it.
    fn provider_share(&self, job: &Job) -> Fallible<Option<Notice>> {
        let provider = &job.configuration.provider;
        if provider.is_cpu() {
            return Ok(None);
        }
        let mut trial = self.session(&Job { is_profiled: true, ..job.clone() })?;
        trial.run(&mut Outputs::default())?;
        let kernels = trial.end_profiling()?.concat();
        let taken = kernels.iter().filter(|kernel| kernel.provider.as_ref() == Some(provider)).count();
        if taken == 0 {
            return Err(
                format!("the provider {provider} takes none of its layers, so all would run on the CPU's").into()
            );
        }
        let left = kernels.len() - taken;
        let message =
            format!("{left} of the {} kernels do not run on {provider}: --profile shows which", kernels.len());
        Ok((left > 0).then_some(Notice { code: "provider_partial", message }))
    }

    fn session(&self, job: &Job) -> Fallible<Compiled> {
        let mut builder = options::apply(Session::builder(&self.environment)?, job)?;
        let profile_folder = job.is_profiled.then(TempDir::new).transpose()?;
        if let Some(folder) = &profile_folder {
            builder = builder.with_profiling(folder.path().join("profile")).map_err(ort::Error::<()>::from)?;
        }
        let session = match &job.path {
            Some(path) => builder.commit_from_file(path)?,
            None => builder.commit_from_memory(&job.bytes)?,
        };
        let inputs = session.inputs().iter().enumerate().map(|(index, outlet)| input(job, index, outlet));
        let (inputs, tensors) = inputs.collect::<Fallible<_>>()?;
        let output_names = session.outputs().iter().map(|outlet| outlet.name().to_owned()).collect();
        Ok(Compiled { session, inputs, tensors, output_names, _profile_folder: profile_folder })
    }
}

fn input(job: &Job, index: usize, outlet: &Outlet) -> Fallible<(Port, DynTensor)> {
    let (name, kind) = (outlet.name(), outlet.dtype());
    let (element, declared) = kind.tensor_type().zip(kind.tensor_shape()).ok_or_else(|| unusable(kind))?;
    let ty = checked(TensorType::new(job.shapes.of(index, name, declared)?, dtype(element)?))?;
    let shape = signed(&ty.shape);
    if declared.iter().zip(&shape).any(|(&declared, &wanted)| declared >= 0 && declared != wanted) {
        return Err(
            format!("the file fixes the shape of `{name}` at {:?}, so it cannot be {shape:?}", &declared[..]).into()
        );
    }
    Ok((Port { name: name.to_owned(), ty }, DynTensor::new(&Allocator::default(), element, shape)?))
}

fn dtype(element: TensorElementType) -> Fallible<DType> {
    Ok(match element {
        TensorElementType::Float32 | TensorElementType::Float16 => DType::F32,
        TensorElementType::Uint8 => DType::U8,
        TensorElementType::Int8 => DType::I8,
        TensorElementType::Int32 => DType::I32,
        TensorElementType::Int64 => DType::I64,
        other => return Err(unusable(other)),
    })
}

struct Compiled {
    session: Session,
    inputs: Vec<Port>,
    tensors: Vec<DynTensor>,
    output_names: Vec<String>,
    /// Dropped after the session, which may still write to it.
    _profile_folder: Option<TempDir>,
}

impl Compiled {
    fn end_profiling(&mut self) -> Fallible<Vec<Vec<profile::Kernel>>> {
        profile::read(&fs::read(self.session.end_profiling()?)?)
    }
}

impl Instance for Compiled {
    fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    fn output_names(&self) -> &[String] {
        &self.output_names
    }

    fn is_half(&self, index: usize) -> bool {
        *self.tensors[index].data_type() == TensorElementType::Float16
    }

    fn input_mut(&mut self, index: usize) -> Fallible<&mut [u8]> {
        match stored_bytes(&self.inputs[index].ty, self.is_half(index)) {
            0 => Ok(&mut []),
            // SAFETY: the tensor was made in host memory for this type, filled with zeros, and is borrowed with `self`.
            bytes => Ok(unsafe { slice::from_raw_parts_mut(self.tensors[index].data_ptr_mut().cast(), bytes) }),
        }
    }

    fn layer_times(&mut self) -> Fallible<Vec<Vec<LayerTime>>> {
        Ok(profile::layer_times(&self.end_profiling()?))
    }

    fn run(&mut self, outputs: &mut Outputs) -> Fallible<()> {
        let inputs: Vec<_> = self.tensors.iter().map(SessionInputValue::from).collect();
        for (index, (_, value)) in self.session.run(&inputs[..])?.into_iter().enumerate() {
            let tensor = value.downcast::<DynTensorValueType>()?;
            let ty = TensorType::new(fixed(tensor.shape())?, dtype(*tensor.data_type())?);
            let is_half = *tensor.data_type() == TensorElementType::Float16;
            let bytes = match stored_bytes(&ty, is_half) {
                0 => &[],
                // SAFETY: outputs that are not bound to a device are dense, in host memory, and live as long as `tensor`.
                bytes => unsafe { slice::from_raw_parts(tensor.data_ptr().cast(), bytes) },
            };
            outputs.store(index, bytes, is_half, || Ok(ty))?;
        }
        Ok(())
    }
}
