//! Giving a session an execution provider.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::{ptr, slice};

use ort::AsPointer;
use ort::ep::{ArbitrarilyConfigurableExecutionProvider, CUDA, ExecutionProvider, OneDNN, TensorRT};
use ort::session::builder::SessionBuilder;

use crate::Provider;
use crate::instance::Fallible;

type Options = BTreeMap<String, String>;

/// Puts `provider` before the CPU's, which runs whatever it leaves.
pub fn register(
    builder: &mut SessionBuilder,
    provider: &Provider,
    mut options: Options,
    threads: usize,
) -> Fallible<()> {
    let available = available()?;
    let Some((name, _)) = available.iter().find(|(_, known)| known == provider) else {
        let names: Vec<_> = available.iter().map(|(_, known)| known.name()).collect();
        let advice = "others come in packages such as onnxruntime-gpu and onnxruntime-openvino";
        return Err(format!("--provider {provider}: this build has only {}; {advice}", names.join(", ")).into());
    };
    // These have threads of their own.
    match provider.name() {
        "openvino" => options.insert("num_of_threads".into(), threads.to_string()),
        "xnnpack" => options.insert("intra_op_num_threads".into(), threads.to_string()),
        _ => None,
    };
    let registered = match provider.name() {
        "cuda" => through_own_call::<CUDA>(builder, options),
        "tensorrt" => through_own_call::<TensorRT>(builder, options),
        "dnnl" => through_own_call::<OneDNN>(builder, options),
        _ => by_name(builder, name, options),
    };
    Ok(registered.map_err(|cause| format!("--provider {provider}: {cause}"))?)
}

/// The providers that the library was built with, each under its own name for it.
fn available() -> Fallible<Vec<(CString, Provider)>> {
    let mut names: *mut *mut c_char = ptr::null_mut();
    let mut count = 0;
    // SAFETY: the call gives `count` names, the CPU's among them. They are copied before they are released.
    let names: Vec<_> = unsafe {
        ort::Error::result_from_status((ort::api().GetAvailableProviders)(&raw mut names, &raw mut count))?;
        let list = slice::from_raw_parts(names, count.try_into()?);
        let copies = list.iter().map(|&name| CStr::from_ptr(name).to_owned()).collect();
        ort::Error::result_from_status((ort::api().ReleaseAvailableProviders)(names, count))?;
        copies
    };
    Ok(names.into_iter().filter_map(|name| Some((name.clone(), name.to_str().ok()?.parse().ok()?))).collect())
}

fn through_own_call<P>(builder: &mut SessionBuilder, options: Options) -> Fallible<()>
where
    P: Default + ArbitrarilyConfigurableExecutionProvider + ExecutionProvider,
{
    let provider =
        options.iter().fold(P::default(), |provider, (key, value)| provider.with_arbitrary_config(key, value));
    Ok(provider.register(builder)?)
}

fn by_name(builder: &mut SessionBuilder, name: &CStr, options: Options) -> Fallible<()> {
    let texts = options.into_iter().map(|(key, value)| Ok((CString::new(key)?, CString::new(value)?)));
    let texts = texts.collect::<Fallible<Vec<_>>>()?;
    let (keys, values): (Vec<_>, Vec<_>) = texts.iter().map(|(key, value)| (key.as_ptr(), value.as_ptr())).unzip();
    let append = ort::api().SessionOptionsAppendExecutionProvider;
    // SAFETY: both lists have `keys.len()` texts, which outlive the call.
    unsafe {
        let status = append(builder.ptr_mut(), name.as_ptr(), keys.as_ptr(), values.as_ptr(), keys.len());
        Ok(ort::Error::result_from_status(status)?)
    }
}
