//! What each runtime's module provides.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::Arc;

use half::f16;
use icbench_engine::{DeviceInfo, LayerTime, Notice, Port, Precision, Signature};
use icbench_graph::{Tensor, TensorType};

use crate::Configuration;

/// The height and width of an image where neither the file nor the user gives them.
const USUAL_RESOLUTION: usize = 224;

/// A runtime's errors are only passed on.
pub type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// A maker of TFLite delegates, for LiteRT to hand nodes to.
///
/// # Safety
/// `create` must give a `TfLiteDelegate` that is valid until it is passed to the function that comes with it.
pub unsafe trait ExternalDelegate: Send + Sync {
    fn create(self: Arc<Self>) -> (*mut c_void, unsafe extern "C" fn(*mut c_void));
}

/// A loaded runtime.
pub trait Library: Send + Sync {
    fn version(&self) -> &str;

    fn compile(&self, job: &Job) -> Fallible<Box<dyn Instance>>;

    /// Refuses a job that compiles but would not run as it was asked to, and gives any lesser doubts.
    fn review(&self, _: &Job) -> Fallible<Vec<Notice>> {
        Ok(Vec::new())
    }
}

/// A compiled model with threads and memory of its own. Its ports are in the runtime's order.
pub trait Instance: Send {
    fn inputs(&self) -> &[Port];

    fn output_names(&self) -> &[String];

    /// Whether the runtime holds input `index` as float16. Its port is `f32` all the same.
    fn is_half(&self, index: usize) -> bool;

    /// The runtime's own memory for input `index`.
    fn input_mut(&mut self, index: usize) -> Fallible<&mut [u8]>;

    /// The threads that it really has, if the runtime may take fewer than the job's.
    fn threads(&self) -> Option<usize> {
        None
    }

    /// What it computes in, if the runtime says.
    fn precision(&self) -> Option<Precision> {
        None
    }

    /// The runtime's own times of the layers in each run so far, for a job that `is_profiled`. This may end profiling.
    fn layer_times(&mut self) -> Fallible<Vec<Vec<LayerTime>>>;

    /// Runs the model, and hands each output in turn to [`Outputs::store`].
    fn run(&mut self, outputs: &mut Outputs) -> Fallible<()>;
}

/// A model file, and how to run it.
#[derive(Clone)]
pub struct Job {
    pub bytes: Arc<[u8]>,
    pub path: Option<PathBuf>,
    pub shapes: Shapes,
    pub threads: usize,
    pub precision: Precision,
    pub target: Target,
    pub configuration: Configuration,
    pub is_profiled: bool,
}

/// What computes. Only LiteRT has more than the first.
#[derive(Clone)]
pub enum Target {
    Cpu,
    /// A delegate, and the CPU for the nodes that it leaves.
    Delegate(Arc<dyn ExternalDelegate>),
    /// LiteRT's WebGPU accelerator, which will choose this adapter.
    WebGpu(DeviceInfo),
}

/// The lengths that a user asked for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Lengths {
    pub batch: Option<usize>,
    /// Used where the file leaves the height and width open.
    pub resolution: Option<[usize; 2]>,
}

/// The shapes to give a model's inputs.
#[derive(Clone)]
pub enum Shapes {
    Exact(Vec<Port>),
    Open(Lengths),
}

impl Shapes {
    /// The shape for the runtime's input `index`, whose `declared` shape is negative where it is open.
    pub fn of(&self, index: usize, name: &str, declared: &[i64]) -> Fallible<Vec<usize>> {
        match self {
            Self::Exact(ports) => {
                let port = ports.iter().find(|port| port.name == name && !name.is_empty()).or(ports.get(index));
                Ok(port.ok_or_else(|| format!("its input `{name}` was not expected"))?.ty.shape.clone())
            }
            Self::Open(Lengths { batch, resolution }) => {
                let height_axis = if matches!(declared, [_, 1 | 3, _, _]) { 2 } else { 1 };
                let [height, width] = resolution.unwrap_or([USUAL_RESOLUTION; 2]);
                let length = |(axis, &declared): (usize, &i64)| match (axis, usize::try_from(declared).ok()) {
                    (0, fixed) => batch.or(fixed).unwrap_or(1),
                    (_, fixed) => fixed.unwrap_or(if axis == height_axis { height } else { width }),
                };
                Ok(declared.iter().enumerate().map(length).collect())
            }
        }
    }
}

/// A run's outputs in our own memory, in the runtime's order.
#[derive(Default)]
pub struct Outputs(pub Vec<Tensor>);

impl Outputs {
    /// Copies output `index`, which must fit the tensor that is there. If there is none yet, `ty` describes it.
    fn copy(&mut self, index: usize, bytes: &[u8], ty: impl FnOnce() -> Fallible<TensorType>) -> Fallible<()> {
        match self.0.get_mut(index) {
            Some(tensor) if tensor.bytes().len() == bytes.len() => tensor.bytes_mut().copy_from_slice(bytes),
            Some(tensor) => return Err(format!("it gave {}, and {} was expected", ty()?, tensor.ty()).into()),
            None => self.0.push(Tensor::from_bytes(ty()?, bytes)?),
        }
        Ok(())
    }

    /// Keeps output `index`, whose type is `ty`. If it `is_half`, its `bytes` are widened from float16 to `f32`.
    pub fn store(
        &mut self,
        index: usize,
        bytes: &[u8],
        is_half: bool,
        ty: impl FnOnce() -> Fallible<TensorType>,
    ) -> Fallible<()> {
        if !is_half {
            return self.copy(index, bytes, ty);
        }
        let floats: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| f16::from_ne_bytes(pair).to_f32()).collect();
        self.copy(index, bytemuck::cast_slice(&floats), ty)
    }
}

/// The bytes of a tensor in a runtime's memory.
pub fn stored_bytes(ty: &TensorType, is_half: bool) -> usize {
    if is_half { ty.count() * size_of::<f16>() } else { ty.bytes() }
}

/// Runs on zeros to see the outputs, whose shapes a file may leave open.
pub fn observe(instance: &mut dyn Instance) -> Fallible<Signature> {
    let mut outputs = Outputs::default();
    instance.run(&mut outputs)?;
    let port = |(name, tensor): (&String, &Tensor)| Port { name: name.clone(), ty: tensor.ty().clone() };
    let outputs = instance.output_names().iter().zip(&outputs.0).map(port).collect();
    Ok(Signature { inputs: instance.inputs().to_vec(), outputs, probes: Vec::new() })
}

/// A shape without open lengths.
pub fn fixed(shape: &[i64]) -> Fallible<Vec<usize>> {
    let lengths = shape.iter().map(|&length| usize::try_from(length));
    lengths.collect::<Result<_, _>>().map_err(|_| format!("the shape {shape:?} is not fixed").into())
}

/// A shape as C interfaces take it.
pub fn signed(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|&length| length as i64).collect()
}

/// A checked type, so that its size can be trusted.
pub fn checked(ty: TensorType) -> Fallible<TensorType> {
    ty.check()?;
    Ok(ty)
}

/// The doubt about an option that the runtime would pass over without a word.
pub fn unknown_option(title: &str, key: &str) -> Notice {
    let message = format!("{title} does not seem to have the option `{key}`, and ignores those that it does not know");
    Notice { code: "unknown_runtime_option", message }
}

/// The refusal of an input or output whose elements icbench has no type for.
pub fn unusable(element: impl std::fmt::Debug) -> Box<dyn std::error::Error> {
    format!("icbench cannot feed or read tensors of type {element:?}").into()
}
