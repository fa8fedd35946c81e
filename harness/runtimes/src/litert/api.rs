//! The part of LiteRT's C interface (`litert/c/*.h`) that is used. No maintained crate loads it at run time.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use crate::instance::Fallible;

/// Any of LiteRT's opaque objects.
pub type Handle = *mut c_void;

/// A function that LiteRT calls, whatever its signature.
pub type Callback = *const c_void;

/// `LiteRtStatus`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(i32);

impl Status {
    pub const OK: Self = Self(0);
    pub const FAILED: Self = Self(3);

    /// LiteRT gives only a number, and logs the cause itself.
    pub fn check(self, step: &str) -> Fallible<()> {
        if self == Self::OK {
            Ok(())
        } else {
            Err(format!("{step} failed with status {} (its log may say why)", self.0).into())
        }
    }
}

/// The value that `call` gives through its last parameter.
///
/// # Safety
/// `call` must write a valid `T` there if it succeeds.
pub unsafe fn get<T>(step: &str, call: impl FnOnce(*mut T) -> Status) -> Fallible<T> {
    let mut value = MaybeUninit::zeroed();
    call(value.as_mut_ptr()).check(step)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { value.assume_init() })
}

/// An object that is destroyed when this is dropped.
pub struct Owned {
    pub handle: Handle,
    destroy: unsafe extern "C" fn(Handle),
}

impl Owned {
    /// # Safety
    /// `call` must create an object that `destroy` destroys.
    pub unsafe fn create(
        step: &str,
        destroy: unsafe extern "C" fn(Handle),
        call: impl FnOnce(*mut Handle) -> Status,
    ) -> Fallible<Self> {
        // SAFETY: the caller's promise.
        Ok(Self { handle: unsafe { get(step, call) }?, destroy })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `create` paired them, and nothing else owns the object.
        unsafe { (self.destroy)(self.handle) }
    }
}

/// `LiteRtEnvOption` with an integer or a string as its value.
#[repr(C)]
pub struct EnvironmentOption {
    tag: i64,
    kind: i64,
    value: i64,
}

impl EnvironmentOption {
    /// The mask of hardware whose accelerators are registered. Without it, GPU and NPU libraries are probed.
    pub const ACCELERATORS: i64 = 24;
    /// Where accelerators' libraries are. LiteRT does not look beside its own.
    pub const LIBRARY_FOLDER: i64 = 22;
    pub const LEAST_LOG_SEVERITY: i64 = 25;

    /// The tag and the kind are 32 bits and padding, which is the same on the little-endian hosts that LiteRT has.
    pub fn integer(tag: i64, value: i64) -> Self {
        Self { tag, kind: 2, value }
    }

    /// `text` must outlive the option.
    pub fn text(tag: i64, text: &CStr) -> Self {
        Self { tag, kind: 8, value: text.as_ptr().expose_provenance() as i64 }
    }
}

/// `LiteRtLayout`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Layout {
    /// The rank is in the low seven bits.
    bits: u32,
    lengths: [i32; 8],
    strides: [u32; 8],
}

impl Layout {
    pub fn shape(&self) -> Vec<i64> {
        self.lengths.iter().take(self.bits as usize & 0x7f).map(|&length| length.into()).collect()
    }
}

/// `LiteRtRankedTensorType`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RankedType {
    pub element: i32,
    pub layout: Layout,
}

/// `LiteRtQuantizationPerTensor`.
#[repr(C)]
pub struct PerTensor {
    pub scale: f32,
    pub zero_point: i64,
}

/// The start of `LiteRtAcceleratorDef`.
#[repr(C)]
pub struct AcceleratorDefinition {
    pub size: u16,
    pub major_version: u16,
    pub callbacks: AcceleratorCallbacks,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct AcceleratorCallbacks {
    pub name: Callback,
    pub version: Callback,
    pub hardware: Callback,
    pub compiles_just_in_time: Callback,
    pub create_delegate: Callback,
}

const _: () = assert!(size_of::<EnvironmentOption>() == 24 && size_of::<RankedType>() == 72);

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// The functions, named without their prefix `LiteRt`.
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            pub library: libloading::Library,
        }

        impl Api {
            pub fn new(library: libloading::Library) -> Result<Self, &'static str> {
                $(
                    let name = concat!("LiteRt", stringify!($name));
                    // SAFETY: the signature is the header's, and the library lives as long as the pointer.
                    let $name = *unsafe { library.get(name.as_bytes()) }.map_err(|_| name)?;
                )*
                Ok(Self { $($name,)* library })
            }
        }
    };
}

functions! {
    // Libraries that lack this one have other parameters under some of the names below.
    GetRuntimeAbiVersion(*mut *const c_char) -> Status;

    CreateEnvironment(i32, *const EnvironmentOption, *mut Handle) -> Status;
    DestroyEnvironment(Handle);
    CreateModelFromBuffer(Handle, *const u8, usize, *mut Handle) -> Status;
    DestroyModel(Handle);
    CreateOptions(*mut Handle) -> Status;
    DestroyOptions(Handle);
    SetOptionsHardwareAccelerators(Handle, i32) -> Status;
    CreateOpaqueOptions(*const c_char, *mut c_void, unsafe extern "C" fn(*mut c_void), *mut Handle) -> Status;
    AddOpaqueOptions(Handle, Handle) -> Status;
    CreateCompiledModel(Handle, Handle, Handle, *mut Handle) -> Status;
    DestroyCompiledModel(Handle);
    RunCompiledModel(Handle, usize, usize, *const Handle, usize, *const Handle) -> Status;

    GetModelSignature(Handle, usize, *mut Handle) -> Status;
    GetNumSignatureInputs(Handle, *mut usize) -> Status;
    GetNumSignatureOutputs(Handle, *mut usize) -> Status;
    GetSignatureInputTensorByIndex(Handle, usize, *mut Handle) -> Status;
    GetSignatureOutputTensorByIndex(Handle, usize, *mut Handle) -> Status;
    GetTensorName(Handle, *mut *const c_char) -> Status;
    GetRankedTensorType(Handle, *mut RankedType) -> Status;
    GetQuantizationTypeId(Handle, *mut i32) -> Status;
    GetPerTensorQuantization(Handle, *mut PerTensor) -> Status;
    CompiledModelResizeInputTensorNonStrict(Handle, usize, usize, *const i32, usize) -> Status;
    GetCompiledModelInputTensorLayout(Handle, usize, usize, *mut Layout) -> Status;
    GetCompiledModelOutputTensorLayouts(Handle, usize, usize, *mut Layout, bool) -> Status;

    GetCompiledModelInputBufferRequirements(Handle, usize, usize, *mut Handle) -> Status;
    GetCompiledModelOutputBufferRequirements(Handle, usize, usize, *mut Handle) -> Status;
    CreateManagedTensorBufferFromRequirements(Handle, *const RankedType, Handle, *mut Handle) -> Status;
    DestroyTensorBuffer(Handle);
    GetTensorBufferType(Handle, *mut i32) -> Status;
    GetTensorBufferPackedSize(Handle, *mut usize) -> Status;
    LockTensorBuffer(Handle, *mut *mut u8, i32) -> Status;
    UnlockTensorBuffer(Handle) -> Status;
    GetTensorBufferSize(Handle, *mut usize) -> Status;
    GetTensorBufferHostMemory(Handle, *mut *mut u8) -> Status;

    GetNumAccelerators(Handle, *mut usize) -> Status;
    CreateAccelerator(*mut Handle) -> Status;
    SetAcceleratorGetName(Handle, Callback) -> Status;
    SetAcceleratorGetVersion(Handle, Callback) -> Status;
    SetAcceleratorGetHardwareSupport(Handle, Callback) -> Status;
    SetIsAcceleratorDelegateResponsibleForJitCompilation(Handle, Callback) -> Status;
    SetDelegateFunction(Handle, Callback) -> Status;
    RegisterAccelerator(Handle, Handle, *mut c_void, Callback) -> Status;
    WrapDelegate(Handle, Callback, *mut Handle) -> Status;
}
