//! Attaches a delegate to LiteRT as an accelerator, ahead of XNNPACK.

use std::cell::RefCell;
use std::ffi::c_char;
use std::ptr;
use std::sync::Arc;

use super::CPU;
use super::api::{AcceleratorCallbacks, AcceleratorDefinition, Api, Callback, Handle, Owned, Status, get};
use crate::instance::{ExternalDelegate, Fallible};

type Compilation = (Arc<Api>, Arc<dyn ExternalDelegate>);

thread_local! {
    /// What [`create_delegate`] needs while this thread compiles. LiteRT has no function that gives a callback its data.
    static COMPILING: RefCell<Option<Compilation>> = const { RefCell::new(None) };
}

/// Calls `compile` with `delegate` and then XNNPACK registered in `environment`, which has no accelerator yet.
pub fn with_delegate(
    api: &Arc<Api>,
    environment: &Owned,
    delegate: &Arc<dyn ExternalDelegate>,
    compile: impl FnOnce() -> Fallible<Owned>,
) -> Fallible<Owned> {
    let ours = AcceleratorCallbacks {
        name: name as Callback,
        version: version as Callback,
        hardware: hardware as Callback,
        compiles_just_in_time: ptr::null(),
        create_delegate: create_delegate as Callback,
    };
    for callbacks in [ours, xnnpack(api)?] {
        register(api, environment, callbacks)?;
    }
    COMPILING.set(Some((api.clone(), delegate.clone())));
    let compiled = compile();
    COMPILING.set(None);
    compiled
}

/// Without XNNPACK, the nodes that we leave would run on kernels that are several times slower.
fn xnnpack(api: &Api) -> Fallible<AcceleratorCallbacks> {
    let names = ["LiteRtStaticLinkedAcceleratorXnnpackDef", "LiteRtStaticLinkedAcceleratorCpuDef"];
    // SAFETY: under either name the variable is a pointer.
    let pointer =
        |name: &&str| unsafe { Some(**api.library.get::<*const *const AcceleratorDefinition>(name.as_bytes()).ok()?) };
    let unknown = "this release does not let XNNPACK run beside a delegate";
    let definition = names.iter().filter_map(pointer).find(|definition| !definition.is_null()).ok_or(unknown)?;
    // SAFETY: the definition is static, and in every release it starts with its size and its major version.
    let [size, major_version] = unsafe { definition.cast::<[u16; 2]>().read() };
    if major_version != 1 || usize::from(size) < size_of::<AcceleratorDefinition>() {
        return Err(unknown.into());
    }
    // SAFETY: it has just been found to be of this layout, and long enough.
    Ok(unsafe { (*definition).callbacks })
}

fn register(api: &Api, environment: &Owned, callbacks: AcceleratorCallbacks) -> Fallible<()> {
    const STEP: &str = "registering an accelerator";
    let setters = [
        (api.SetAcceleratorGetName, callbacks.name),
        (api.SetAcceleratorGetVersion, callbacks.version),
        (api.SetAcceleratorGetHardwareSupport, callbacks.hardware),
        (api.SetIsAcceleratorDelegateResponsibleForJitCompilation, callbacks.compiles_just_in_time),
        (api.SetDelegateFunction, callbacks.create_delegate),
    ];
    // SAFETY: each callback has the signature that its setter expects, and the environment takes the accelerator over.
    unsafe {
        let accelerator = get(STEP, |out| (api.CreateAccelerator)(out))?;
        for (set, callback) in setters.into_iter().filter(|(_, callback)| !callback.is_null()) {
            set(accelerator, callback).check(STEP)?;
        }
        (api.RegisterAccelerator)(environment.handle, accelerator, ptr::null_mut(), ptr::null()).check(STEP)
    }
}

/// # Safety
/// `out` must be writable, as LiteRT's is in each callback.
unsafe fn answer<T>(out: *mut T, value: T) -> Status {
    // SAFETY: the caller's promise.
    unsafe { out.write(value) };
    Status::OK
}

unsafe extern "C" fn name(_: Handle, out: *mut *const c_char) -> Status {
    // SAFETY: LiteRT passes room for the answer.
    unsafe { answer(out, c"icbench".as_ptr()) }
}

unsafe extern "C" fn version(_: Handle, out: *mut [i32; 3]) -> Status {
    // SAFETY: LiteRT passes room for the answer.
    unsafe { answer(out, [1, 0, 0]) }
}

/// Whichever back end runs the nodes, their tensors come and go in host memory.
unsafe extern "C" fn hardware(_: Handle, out: *mut i32) -> Status {
    // SAFETY: LiteRT passes room for the answer.
    unsafe { answer(out, CPU) }
}

unsafe extern "C" fn create_delegate(_: Handle, _: Handle, _: Handle, _: Handle, wrapper: *mut Handle) -> Status {
    let Some((api, delegate)) = COMPILING.with_borrow(Clone::clone) else { return Status::FAILED };
    let (delegate, destroy) = delegate.create();
    // SAFETY: LiteRT passes room for the wrapper, which takes the delegate over and calls the deleter once.
    unsafe { (api.WrapDelegate)(delegate.cast(), destroy as Callback, wrapper) }
}
