//! ONNX Runtime with its CPU provider, through the `ort` crate.

use std::ffi::CStr;
use std::path::Path;
use std::slice;

use icbench_engine::Port;
use icbench_graph::{DType, TensorType};
use ort::environment::Environment;
use ort::memory::Allocator;
use ort::session::{Session, SessionInputValue};
use ort::value::{DynTensor, DynTensorValueType, Outlet, TensorElementType};

use crate::instance::{Fallible, Instance, Job, Library, Outputs, checked, fixed, signed, stored_bytes, unusable};

const _: () = assert!(ort::MINOR_VERSION < 22, "from `api-22` on, sessions must ask for the CPU");

struct OnnxRuntime {
    environment: Environment,
    version: String,
}

pub fn start(library: libloading::Library, path: &Path) -> Fallible<Box<dyn Library>> {
    // SAFETY: this is the function's signature in every version, and it gives static, non-null data.
    let version = unsafe {
        let base = library.get::<unsafe extern "C" fn() -> *const ort::sys::OrtApiBase>(b"OrtGetApiBase")?();
        CStr::from_ptr(((*base).GetVersionString)()).to_string_lossy().into_owned()
    };
    // This refuses an old library. It must come first: any other call would look for a library itself, or panic.
    let environment = ort::init_from(path)?.with_telemetry(false).build()?;
    Ok(Box::new(OnnxRuntime { environment, version }))
}

impl Library for OnnxRuntime {
    fn version(&self) -> &str {
        &self.version
    }

    fn compile(&self, job: &Job) -> Fallible<Box<dyn Instance>> {
        let builder = Session::builder(&self.environment)?;
        let mut builder = builder.with_intra_threads(job.threads).map_err(ort::Error::<()>::from)?;
        let session = match &job.path {
            Some(path) => builder.commit_from_file(path)?,
            None => builder.commit_from_memory(&job.bytes)?,
        };
        let inputs = session.inputs().iter().enumerate().map(|(index, outlet)| input(job, index, outlet));
        let (inputs, tensors) = inputs.collect::<Fallible<_>>()?;
        let output_names = session.outputs().iter().map(|outlet| outlet.name().to_owned()).collect();
        Ok(Box::new(Compiled { session, inputs, tensors, output_names }))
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

    fn run(&mut self, outputs: &mut Outputs) -> Fallible<()> {
        let inputs: Vec<_> = self.tensors.iter().map(SessionInputValue::from).collect();
        for (index, (_, value)) in self.session.run(&inputs[..])?.into_iter().enumerate() {
            let tensor = value.downcast::<DynTensorValueType>()?;
            let ty = TensorType::new(fixed(tensor.shape())?, dtype(*tensor.data_type())?);
            let is_half = *tensor.data_type() == TensorElementType::Float16;
            let bytes = match stored_bytes(&ty, is_half) {
                0 => &[],
                // SAFETY: the CPU provider's outputs are dense, in host memory, and live as long as `tensor`.
                bytes => unsafe { slice::from_raw_parts(tensor.data_ptr().cast(), bytes) },
            };
            outputs.store(index, bytes, is_half, || Ok(ty))?;
        }
        Ok(())
    }
}
