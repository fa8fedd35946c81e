//! Keeping ONNX Runtime's telemetry off.
//!
//! The interface's own switch comes too late for the first event, and only a variable stops the uploader. Setting a
//! variable is unsound while another thread may read one, so it is done as the program is loaded, before `main`.

use std::{env, fs};

const VARIABLE: &str = "ORT_DISABLE_TELEMETRY";

#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(not(any(target_vendor = "apple", windows)), unsafe(link_section = ".init_array"))]
static ON_LOAD: extern "C" fn() = switch_off;

extern "C" fn switch_off() {
    // As a part of a plug-in, this code is loaded into a program that is already running.
    let has_threads = fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() > 1);
    if !has_threads {
        // SAFETY: on Linux there is no other thread. macOS and Windows lock the environment themselves.
        unsafe { env::set_var(VARIABLE, "1") };
    }
}

pub fn require_off() -> Result<(), String> {
    match env::var_os(VARIABLE) {
        Some(value) if value == "1" => Ok(()),
        _ => Err(format!("ONNX Runtime would send telemetry: start this program with {VARIABLE}=1")),
    }
}
