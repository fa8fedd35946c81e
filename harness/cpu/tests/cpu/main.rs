#![allow(unsafe_code, reason = "a counting allocator")]

mod conformance;
mod running;
