//! OpenVINO's performance counters, which the `openvino` crate does not wrap.

use std::ffi::{CStr, c_char};
use std::time::Duration;
use std::{mem, ptr, slice};

use icbench_engine::LayerTime;
use openvino::InferRequest;
use openvino_sys::{
    ov_infer_request_get_profiling_info, ov_infer_request_t, ov_profiling_info_list_free, ov_profiling_info_list_t,
    ov_profiling_info_t, ov_status_e,
};

use crate::instance::Fallible;

type Handle = *const ov_infer_request_t;

const _: () = assert!(size_of::<InferRequest>() == size_of::<Handle>());

/// The mean time of each layer that ran, in whole microseconds. Layers that were fused into others are left out.
pub fn mean_times(request: &InferRequest) -> Fallible<Vec<LayerTime>> {
    // SAFETY: in this exact release of the crate the handle is the struct's only field, and it fills the struct.
    let handle: Handle = unsafe { mem::transmute_copy(request) };
    let mut list = ov_profiling_info_list_t { profiling_infos: ptr::null_mut(), size: 0 };
    // SAFETY: the request is live, and the call fills the list.
    if unsafe { ov_infer_request_get_profiling_info(handle, &raw mut list) } != ov_status_e::OK || list.size == 0 {
        return Err("it gives no performance counters".into());
    }
    // SAFETY: the list has `size` entries, whose texts end in a zero. They are copied before it is freed.
    unsafe {
        let text = |text: *const c_char| CStr::from_ptr(text).to_string_lossy().into_owned();
        let layer = |entry: &ov_profiling_info_t| LayerTime {
            nodes: vec![text(entry.node_name)],
            kernel: format!("{} {}", text(entry.node_type), text(entry.exec_type)),
            time: Duration::from_micros(entry.real_time.unsigned_abs()),
            ..LayerTime::default()
        };
        let entries = slice::from_raw_parts(list.profiling_infos, list.size);
        let layers = entries.iter().filter(|entry| entry.real_time > 0).map(layer).collect();
        ov_profiling_info_list_free(&raw mut list);
        Ok(layers)
    }
}
