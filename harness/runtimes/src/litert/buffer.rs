//! A LiteRT model's inputs and outputs, and their memory.

use std::ffi::CStr;
use std::slice;

use icbench_engine::Port;
use icbench_graph::{DType, Element, Quantization, Tensor, TensorType};

use super::api::{Api, Handle, Owned, PerTensor, RankedType, Status, get};
use crate::instance::{Fallible, checked, fixed, stored_bytes, unusable};

/// The `LiteRtQuantizationTypeId` of one scale and zero point.
const PER_TENSOR: i32 = 1;
/// The `LiteRtTensorBufferType` of plain memory.
const HOST_MEMORY: i32 = 1;
/// The `LiteRtElementType` of half-precision floats.
const FLOAT16: i32 = 10;
const LOCK_TO_READ: i32 = 0;
const LOCK_TO_WRITE: i32 = 1;

/// An input or output, as the file has it.
pub struct Declared {
    pub name: String,
    pub ty: RankedType,
    quant: Option<Quantization>,
}

impl Declared {
    /// # Safety
    /// `signature` must be live, and `count` and `tensor` the functions for its inputs or for its outputs.
    pub unsafe fn list(
        api: &Api,
        signature: Handle,
        count: unsafe extern "C" fn(Handle, *mut usize) -> Status,
        tensor: unsafe extern "C" fn(Handle, usize, *mut Handle) -> Status,
    ) -> Fallible<Vec<Self>> {
        const STEP: &str = "reading its inputs and outputs";
        // SAFETY: each call is on a part of the live model, and writes the type that it is declared with.
        unsafe {
            let read = |index| {
                let tensor = get(STEP, |out| tensor(signature, index, out))?;
                let name = CStr::from_ptr(get(STEP, |out| (api.GetTensorName)(tensor, out))?).to_string_lossy().into();
                let mut quant = None;
                if get(STEP, |out| (api.GetQuantizationTypeId)(tensor, out))? == PER_TENSOR {
                    let PerTensor { scale, zero_point } = get(STEP, |out| (api.GetPerTensorQuantization)(tensor, out))?;
                    quant = (scale > 0.0).then_some(Quantization::per_tensor(scale, zero_point.try_into()?));
                }
                Ok(Self { name, ty: get(STEP, |out| (api.GetRankedTensorType)(tensor, out))?, quant })
            };
            (0..get(STEP, |out| count(signature, out))?).map(read).collect()
        }
    }

    fn into_port(self) -> Fallible<Port> {
        let dtype = match self.ty.element {
            1 | FLOAT16 => DType::F32,
            2 => DType::I32,
            3 => DType::U8,
            4 => DType::I64,
            9 => DType::I8,
            other => return Err(unusable(other)),
        };
        let element = Element { dtype, quant: self.quant.filter(|_| dtype.byte_range().is_some()) };
        Ok(Port { name: self.name, ty: checked(TensorType::new(fixed(&self.ty.layout.shape())?, element))? })
    }
}

/// Memory of the kind that LiteRT asks for, and host memory to fill or read it through.
pub struct Buffer {
    pub port: Port,
    /// Whether the memory holds float16, though the port is `f32`.
    pub is_half: bool,
    host: Host,
    owner: Owned,
}

enum Host {
    /// The buffer's own memory, which LiteRT computes from or into without a copy.
    Shared(*mut u8),
    /// Stands in for memory on a GPU.
    Staging(Tensor),
}

impl Buffer {
    /// Starts as zeros.
    ///
    /// # Safety
    /// `needs` must be the live requirements of the tensor, from a model compiled in `environment`.
    pub unsafe fn new(api: &Api, environment: &Owned, declared: Declared, needs: Handle) -> Fallible<Self> {
        const STEP: &str = "making a buffer";
        let (ty, port) = (declared.ty, declared.into_port()?);
        let is_half = ty.element == FLOAT16;
        let bytes = stored_bytes(&port.ty, is_half);
        // SAFETY: the caller's promise. The memory is checked to be large enough before it is written.
        unsafe {
            let owner = Owned::create(STEP, api.DestroyTensorBuffer, |out| {
                (api.CreateManagedTensorBufferFromRequirements)(environment.handle, &ty, needs, out)
            })?;
            let is_shared = get(STEP, |out| (api.GetTensorBufferType)(owner.handle, out))? == HOST_MEMORY;
            let size = if is_shared { api.GetTensorBufferSize } else { api.GetTensorBufferPackedSize };
            if get(STEP, |out| size(owner.handle, out))? < bytes {
                return Err(format!("its buffer for `{}` cannot hold {}", port.name, port.ty).into());
            }
            if !is_shared {
                return Ok(Self { host: Host::Staging(Tensor::zeros(port.ty.clone())), port, is_half, owner });
            }
            let memory = present(get(STEP, |out| (api.GetTensorBufferHostMemory)(owner.handle, out))?)?;
            memory.write_bytes(0, bytes);
            Ok(Self { port, is_half, host: Host::Shared(memory), owner })
        }
    }

    pub fn handle(&self) -> Handle {
        self.owner.handle
    }

    fn size(&self) -> usize {
        stored_bytes(&self.port.ty, self.is_half)
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.host {
            // SAFETY: `new` checked and filled this range, which stays in place until `owner` is dropped.
            Host::Shared(memory) => unsafe { slice::from_raw_parts(*memory, self.size()) },
            Host::Staging(tensor) => &tensor.bytes()[..self.size()],
        }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let size = self.size();
        match &mut self.host {
            // SAFETY: as in `bytes`.
            Host::Shared(memory) => unsafe { slice::from_raw_parts_mut(*memory, size) },
            Host::Staging(tensor) => &mut tensor.bytes_mut()[..size],
        }
    }

    /// Brings the host's bytes to where LiteRT reads them.
    pub fn upload(&mut self, api: &Api) -> Fallible<()> {
        self.transfer(api, LOCK_TO_WRITE)
    }

    /// Waits for LiteRT's result, and brings it to the host's bytes.
    pub fn download(&mut self, api: &Api) -> Fallible<()> {
        self.transfer(api, LOCK_TO_READ)
    }

    fn transfer(&mut self, api: &Api, mode: i32) -> Fallible<()> {
        const STEP: &str = "copying between the host and the GPU";
        let size = self.size();
        let Host::Staging(tensor) = &mut self.host else { return Ok(()) };
        let staging = &mut tensor.bytes_mut()[..size];
        // SAFETY: until it is unlocked, the buffer shows its packed size in host memory, and `new` checked that size.
        unsafe {
            let locked = present(get(STEP, |out| (api.LockTensorBuffer)(self.owner.handle, out, mode))?)?;
            match mode {
                LOCK_TO_WRITE => locked.copy_from_nonoverlapping(staging.as_ptr(), staging.len()),
                _ => locked.copy_to_nonoverlapping(staging.as_mut_ptr(), staging.len()),
            }
            (api.UnlockTensorBuffer)(self.owner.handle).check(STEP)
        }
    }
}

fn present(memory: *mut u8) -> Fallible<*mut u8> {
    if memory.is_null() { Err("one of its buffers has no memory".into()) } else { Ok(memory) }
}
