//! The structs of TFLite's `core/c/common.h`, as far as they are used. Fields are only ever added at their ends.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

pub const OK: c_int = 0;
pub const ERROR: c_int = 1;

/// The allocation type of a constant in the model file.
pub const IN_THE_FILE: c_int = 1;
/// The kinds of quantization: none, or scales and zero points.
pub const UNQUANTIZED: c_int = 0;
pub const AFFINE: c_int = 1;

/// A pointer, or room for one, that is neither set nor read.
type Unused = usize;

/// `TfLiteIntArray` or `TfLiteFloatArray`.
#[repr(C)]
pub struct Array<T> {
    size: c_int,
    data: [T; 0],
}

/// The elements of an array, or none of a null one.
///
/// # Safety
/// `array` must be null or stay valid for `'a`.
pub unsafe fn elements<'a, T>(array: *const Array<T>) -> &'a [T] {
    if array.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise. The elements follow their count.
    unsafe { slice::from_raw_parts((&raw const (*array).data).cast(), (*array).size.max(0) as usize) }
}

/// The memory of an `Array<c_int>`.
pub fn array_of(elements: &[c_int]) -> Vec<c_int> {
    [&[elements.len() as c_int], elements].concat()
}

/// `TfLiteDelegate`.
#[repr(C)]
pub struct Header {
    data: Unused,
    prepare: unsafe extern "C" fn(*mut RawContext, *mut Self) -> c_int,
    buffer_functions: [Unused; 3],
    flags: i64,
    opaque_builder: Unused,
}

impl Header {
    pub fn new(prepare: unsafe extern "C" fn(*mut RawContext, *mut Self) -> c_int, flags: i64) -> Self {
        Self { data: 0, prepare, buffer_functions: [0; 3], flags, opaque_builder: 0 }
    }
}

/// `TfLiteDelegateParams`: one partition.
#[repr(C)]
pub struct DelegateParameters {
    pub delegate: *mut Header,
    pub nodes: *const Array<c_int>,
    /// Constants included.
    pub inputs: *const Array<c_int>,
    pub outputs: *const Array<c_int>,
}

/// The start of `TfLiteContext`. The library exports no function of this interface, so these are all there is.
#[repr(C)]
pub struct RawContext {
    pub tensor_count: usize,
    pub execution_plan: unsafe extern "C" fn(*mut Self, *mut *const Array<c_int>) -> c_int,
    pub tensors: *mut Tensor,
    implementation: Unused,
    pub resize_tensor: unsafe extern "C" fn(*mut Self, *mut Tensor, *mut Array<c_int>) -> c_int,
    pub report_error: unsafe extern "C" fn(*mut Self, *const c_char, ...),
    add_tensors: Unused,
    pub node: unsafe extern "C" fn(*mut Self, c_int, *mut *const Node, *mut *const Registration) -> c_int,
    pub replace_nodes: unsafe extern "C" fn(*mut Self, Registration, *const Array<c_int>, *mut Header) -> c_int,
    others: [Unused; 10],
    pub preview_partitions:
        unsafe extern "C" fn(*mut Self, *const Array<c_int>, *mut *const DelegateParameters, *mut c_int) -> c_int,
}

/// `TfLiteTensor`.
#[repr(C)]
pub struct Tensor {
    pub element: c_int,
    pub data: *mut u8,
    pub shape: *const Array<c_int>,
    legacy_quantization: [u32; 2],
    pub allocation_type: c_int,
    pub bytes: usize,
    allocation: Unused,
    pub name: *const c_char,
    delegate: Unused,
    buffer_handle: c_int,
    is_stale: u8,
    pub is_variable: u8,
    pub quantization: Quantization,
    pub sparsity: *const c_void,
    shape_signature: Unused,
}

#[repr(C)]
pub struct Quantization {
    pub kind: c_int,
    pub affine: *const Affine,
}

#[repr(C)]
pub struct Affine {
    pub scales: *const Array<f32>,
    pub zero_points: *const Array<c_int>,
    pub axis: i32,
}

/// The start of `TfLiteNode`.
#[repr(C)]
pub struct Node {
    pub inputs: *const Array<c_int>,
    pub outputs: *const Array<c_int>,
    scratch_tensors: [Unused; 2],
    pub user_data: *mut c_void,
    pub parameters: *const c_void,
}

type Start = unsafe extern "C" fn(*mut RawContext, *const c_char, usize) -> *mut c_void;
type Release = unsafe extern "C" fn(*mut RawContext, *mut c_void);
type Step = unsafe extern "C" fn(*mut RawContext, *mut Node) -> c_int;

/// `TfLiteRegistration`: an operator's functions.
#[repr(C)]
pub struct Registration {
    start: Option<Start>,
    release: Option<Release>,
    prepare: Option<Step>,
    invoke: Option<Step>,
    profiling_string: Unused,
    pub code: i32,
    name: *const c_char,
    version: c_int,
    others: [Unused; 3],
}

impl Registration {
    /// TFLite sets the code itself.
    pub fn new(name: &'static CStr, start: Start, release: Release, prepare: Step, invoke: Step) -> Self {
        let (start, release, prepare, invoke) = (Some(start), Some(release), Some(prepare), Some(invoke));
        let name = ptr::from_ref(name).cast();
        Self { start, release, prepare, invoke, profiling_string: 0, code: 0, name, version: 1, others: [0; 3] }
    }
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<Header>() == 56 && size_of::<Tensor>() == 112 && size_of::<Registration>() == 88);
