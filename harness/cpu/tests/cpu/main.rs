#![allow(unsafe_code, reason = "a counting allocator")]

mod cases;
mod conformance;
mod running;
