//! `execute-network` and `nn-driver`, run as scripts run them. B1 to B15 are the defects of the originals.

mod driver;
mod failures;
mod files;
mod fixture;
mod flags;
mod gpu;
mod litert;
mod log;
mod real_models;
#[allow(dead_code, reason = "shared with the tests of `icbench`")]
#[path = "../programs/support.rs"]
mod support;
