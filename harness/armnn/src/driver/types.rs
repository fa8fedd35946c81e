//! What a driver's calls take and give.

use std::fmt::Display;

use icbench_engine::{Port, Signature};
use icbench_graph::{Tensor, TensorType};

use super::{general, invalid};

/// The errors of Android's neural networks API.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorStatus {
    /// None of the back ends could be opened.
    DeviceUnavailable,
    /// The request is sound, but the device cannot serve it.
    GeneralFailure,
    /// The model or the request is malformed.
    InvalidArgument,
}

impl ErrorStatus {
    /// Android's name, such as `INVALID_ARGUMENT`.
    pub fn name(self) -> &'static str {
        match self {
            Self::DeviceUnavailable => "DEVICE_UNAVAILABLE",
            Self::GeneralFailure => "GENERAL_FAILURE",
            Self::InvalidArgument => "INVALID_ARGUMENT",
        }
    }
}

/// Why a call failed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}: {message}", status.name())]
#[non_exhaustive]
pub struct Failure {
    /// The kind of failure.
    pub status: ErrorStatus,
    /// The cause, for people.
    pub message: String,
}

impl Failure {
    pub(crate) fn new(status: ErrorStatus, cause: impl Display) -> Self {
        Self { status, message: cause.to_string() }
    }
}

/// A prepared model.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ModelInfo {
    /// Names the model in later calls. No id is used twice.
    pub id: u64,
    /// In the file's order.
    pub inputs: Vec<TensorInfo>,
    /// In the file's order.
    pub outputs: Vec<TensorInfo>,
}

impl ModelInfo {
    pub(super) fn new(id: u64, signature: &Signature) -> Self {
        let describe = |ports: &[Port]| ports.iter().cloned().map(TensorInfo).collect();
        Self { id, inputs: describe(&signature.inputs), outputs: describe(&signature.outputs) }
    }
}

/// An input or output of a model: dense, row-major and in this machine's byte order.
#[derive(Debug, Clone)]
pub struct TensorInfo(Port);

impl TensorInfo {
    /// Its name in the model file.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.0.ty.shape
    }

    /// `float32`, `uint8`, `int8`, `int32` or `int64`.
    pub fn element_type(&self) -> String {
        self.0.ty.dtype().to_string()
    }

    /// The scale and zero point of an 8-bit tensor, whose real values are `(stored - zero point) * scale`.
    pub fn quantization(&self) -> Option<(f32, i32)> {
        self.0.ty.element.per_tensor()
    }

    /// The size of its data.
    pub fn byte_count(&self) -> usize {
        self.0.ty.bytes()
    }

    pub(crate) fn ty(&self) -> &TensorType {
        &self.0.ty
    }
}

/// One input of a request.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    bytes: &'a [u8],
    shape: Option<&'a [usize]>,
}

impl<'a> Input<'a> {
    /// The stored values, laid out as the input's [`TensorInfo`] says.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, shape: None }
    }

    /// States the shape, so that the request fails if the model has another.
    pub fn with_shape(self, shape: &'a [usize]) -> Self {
        Self { shape: Some(shape), ..self }
    }
}

/// The inputs of a request, checked against the model's.
pub fn tensors(inputs: &[Input<'_>], ports: &[Port]) -> Result<Vec<Tensor>, Failure> {
    if inputs.len() != ports.len() {
        return Err(invalid(format!("the request has {} input(s), and the model {}", inputs.len(), ports.len())));
    }
    let check = |(input, Port { name, ty }): (&Input<'_>, &Port)| match input.shape {
        Some(shape) if shape != ty.shape => Err(general(format!("input {name:?} is {ty}, not of shape {shape:?}"))),
        _ => Tensor::from_bytes(ty.clone(), input.bytes).map_err(|cause| invalid(format!("input {name:?}: {cause}"))),
    };
    inputs.iter().zip(ports).map(check).collect()
}
