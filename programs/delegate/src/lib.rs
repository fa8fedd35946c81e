//! A TFLite delegate that runs the nodes that one of our back ends supports.
//!
//! `interface` declares TFLite's C structs, `context` reads them into the importer's plain ones, `selection` decides
//! which nodes to take, and `kernel` runs each partition of them. This file has the functions that TFLite calls,
//! and `plugin` the two by which it loads the shared library.

#![allow(unsafe_code)]

mod context;
mod interface;
mod kernel;
mod parameters;
mod plugin;
mod selection;

use std::ffi::{c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, ptr};

use icbench_engine::{Backend, Options, TuningLevel};
use icbench_runtimes::ExternalDelegate;

use self::context::Context;
use self::interface::{DelegateParameters, Header, Node, RawContext, Registration};
use self::kernel::Kernel;

/// Errors are only passed on.
type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// Without this flag, a model that computes shapes as it runs, as Keras exports do, fails outright.
const ALLOW_DYNAMIC_TENSORS: i64 = 1;

/// Which back end the delegate uses, and how.
pub struct Delegate {
    pub backend: Arc<dyn Backend>,
    pub options: Options,
    pub fast_math: bool,
    pub tuning: TuningLevel,
    pub tuning_file: Option<PathBuf>,
    /// Is told how each subgraph was shared out.
    pub report: Box<dyn Fn(&Split) + Send + Sync>,
}

impl Delegate {
    /// On one thread, in f32, untuned and silent.
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        let (options, tuning) = (Options::default(), TuningLevel::None);
        Self { backend, options, fast_math: false, tuning, tuning_file: None, report: Box::new(|_| {}) }
    }
}

// SAFETY: a `RawDelegate` starts with a `TfLiteDelegate`, and lives until it is destroyed.
unsafe impl ExternalDelegate for Delegate {
    fn create(self: Arc<Self>) -> (*mut c_void, unsafe extern "C" fn(*mut c_void)) {
        (RawDelegate::create(self).cast(), RawDelegate::destroy)
    }
}

/// How much of a subgraph the delegate took.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Split {
    pub backend: &'static str,
    pub taken: usize,
    pub nodes: usize,
    pub partitions: usize,
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { backend, taken, nodes, partitions } = self;
        write!(f, "icbench's {backend} back end runs {taken} of {nodes} nodes, in {partitions} partition(s)")
    }
}

/// A `TfLiteDelegate`, followed by our own data.
#[repr(C)]
pub struct RawDelegate {
    header: Header,
    delegate: Arc<Delegate>,
}

impl RawDelegate {
    /// A delegate to hand to TFLite. It must outlive the interpreters that use it.
    pub fn create(delegate: Arc<Delegate>) -> *mut Self {
        Box::into_raw(Box::new(Self { header: Header::new(take_nodes, ALLOW_DYNAMIC_TENSORS), delegate }))
    }

    /// # Safety
    /// `this` must be null, or from [`RawDelegate::create`] and no longer in use.
    pub unsafe extern "C" fn destroy(this: *mut c_void) {
        // SAFETY: the caller's promise.
        unsafe { release(this.cast::<Self>()) }
    }
}

/// # Safety
/// `boxed` must be null or a `Box` that nothing else owns.
unsafe fn release<T>(boxed: *mut T) {
    if !boxed.is_null() {
        // SAFETY: the caller's promise. After a panic, which has been printed, there is nothing more to do.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(unsafe { Box::from_raw(boxed) })));
    }
}

/// Does `work` for TFLite and gives its status. An error or a panic goes to the interpreter's error reporter.
///
/// # Safety
/// `raw` must be the context of the current call from TFLite.
unsafe fn guarded(raw: *mut RawContext, work: impl FnOnce(&mut Context) -> Fallible<()>) -> c_int {
    // SAFETY: the caller's promise.
    let mut context = unsafe { Context::new(raw) };
    let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut context)));
    match outcome.unwrap_or_else(|_| Err("an internal error stopped it".into())) {
        Ok(()) => interface::OK,
        Err(cause) => {
            // TFLite's Python reporter joins messages with nothing between them.
            context.report_error(&format!("icbench delegate: {cause}\n"));
            interface::ERROR
        }
    }
}

unsafe extern "C" fn take_nodes(raw: *mut RawContext, header: *mut Header) -> c_int {
    // SAFETY: TFLite passes its context, and the delegate that `create` made.
    unsafe {
        guarded(raw, |context| {
            let delegate = &(*header.cast::<RawDelegate>()).delegate;
            let (nodes, split) = selection::select(context, delegate)?;
            if !nodes.is_empty() {
                context.replace(
                    &nodes,
                    Registration::new(c"icbench", start, release_kernel, prepare, invoke),
                    header,
                )?;
            }
            (delegate.report)(&split);
            Ok(())
        })
    }
}

unsafe extern "C" fn start(raw: *mut RawContext, parameters: *const c_char, _: usize) -> *mut c_void {
    let mut kernel = ptr::null_mut();
    // SAFETY: for a delegate's kernel the buffer is its parameters, which name the delegate that `create` made.
    unsafe {
        guarded(raw, |context| {
            let parameters = &*parameters.cast::<DelegateParameters>();
            let delegate = (*parameters.delegate.cast::<RawDelegate>()).delegate.clone();
            kernel = Box::into_raw(Box::new(Kernel::new(delegate, context.partition(parameters)?)));
            Ok(())
        });
    }
    kernel.cast()
}

unsafe extern "C" fn release_kernel(_: *mut RawContext, kernel: *mut c_void) {
    // SAFETY: TFLite passes what `start` gave, once.
    unsafe { release(kernel.cast::<Kernel>()) }
}

/// # Safety
/// The pointers must be those of the current call from TFLite, for a node that `start` made.
unsafe fn on_kernel(
    raw: *mut RawContext,
    node: *mut Node,
    step: fn(&mut Kernel, &mut Context) -> Fallible<()>,
) -> c_int {
    // SAFETY: the node's data is null or its kernel, and an interpreter is used by one thread at a time.
    unsafe {
        guarded(raw, |context| step((*node).user_data.cast::<Kernel>().as_mut().ok_or("it did not start")?, context))
    }
}

unsafe extern "C" fn prepare(raw: *mut RawContext, node: *mut Node) -> c_int {
    // SAFETY: only TFLite calls this.
    unsafe { on_kernel(raw, node, Kernel::prepare) }
}

unsafe extern "C" fn invoke(raw: *mut RawContext, node: *mut Node) -> c_int {
    // SAFETY: only TFLite calls this.
    unsafe { on_kernel(raw, node, Kernel::invoke) }
}
