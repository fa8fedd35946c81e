//! The two C functions by which LiteRT loads the delegate as a shared library.

use std::ffi::{CStr, CString, c_char};
use std::io::{self, Write};
use std::panic::catch_unwind;
use std::ptr;
use std::sync::Arc;

use icbench_session::{Error, Settings, backend};

use crate::{Delegate, RawDelegate};

/// The flags of `icbench run` that are options here.
const OPTIONS: [&str; 7] = ["backend", "device", "precision", "fast-math", "threads", "tuning", "tuning-file"];

fn create(options: impl Iterator<Item = [String; 2]>) -> Result<Delegate, Error> {
    let mut settings = Settings::default();
    for [key, value] in options {
        let name = key.trim().trim_start_matches('-').replace('_', "-").to_lowercase();
        if !OPTIONS.contains(&name.as_str()) {
            return Err(Error::Usage(format!("there is no option `{key}`: they are {}", OPTIONS.join(", "))));
        }
        settings.set(&name, value)?;
    }
    if let Some(kind) = settings.backend.runtime() {
        return Err(Error::Usage(format!("the delegate runs on icbench's own back ends, and not on {}", kind.name())));
    }
    settings.threads.get_or_insert_with(icbench_session::host::fast_cores);
    // A closed standard error is no reason to fail.
    let report = Box::new(|split: &_| drop(writeln!(io::stderr(), "INFO: {split}")));
    Ok(Delegate {
        backend: backend::open(&settings)?.into(),
        options: settings.engine_options(),
        fast_math: settings.fast_math,
        tuning: settings.tuning,
        tuning_file: settings.tuning_path(),
        report,
    })
}

/// Makes a delegate from `count` options. On failure it tells `report` why, and returns null.
///
/// # Safety
/// `keys` and `values` must each point to `count` C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tflite_plugin_create_delegate(
    keys: *const *const c_char,
    values: *const *const c_char,
    count: usize,
    report: Option<unsafe extern "C" fn(*const c_char)>,
) -> *mut RawDelegate {
    // Python passes the count as an `int`, which leaves the upper half undefined.
    let options = (0..count as u32 as usize).map(|index| {
        // SAFETY: the caller's promise.
        [keys, values].map(|list| unsafe { CStr::from_ptr(*list.add(index)) }.to_string_lossy().into_owned())
    });
    let cause = match catch_unwind(|| create(options)) {
        Ok(Ok(delegate)) => return RawDelegate::create(Arc::new(delegate)),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "an internal error stopped it".into(),
    };
    if let Some(report) = report {
        let message = CString::new(format!("icbench delegate: {cause}")).unwrap_or_default();
        // SAFETY: it takes a C string, which it does not keep.
        unsafe { report(message.as_ptr()) };
    }
    ptr::null_mut()
}

/// Frees a delegate. Python calls this with null after a failure.
///
/// # Safety
/// `delegate` must be null, or from [`tflite_plugin_create_delegate`] and in use by no interpreter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tflite_plugin_destroy_delegate(delegate: *mut RawDelegate) {
    // SAFETY: the caller's promise.
    unsafe { RawDelegate::destroy(delegate.cast()) }
}
