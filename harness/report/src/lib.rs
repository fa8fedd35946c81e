//! Internal to icbench: comparing, exporting and charting result files.
//!
//! Files are read into runs, and runs of one configuration on like hardware are pooled into points. A run keeps
//! only what is needed of its result, so that thousands fit in memory.

#![forbid(unsafe_code)]

pub mod compare;
pub mod export;
mod facts;
pub mod html;
mod notes;
mod point;
mod read;
mod run;
mod scenario;
mod stats;

use std::path::PathBuf;

pub use read::{Detail, Results, is_earlier_output};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: String },
    #[error("{} holds no result that can be used", .0.display())]
    NoResults(PathBuf),
    #[error("{} holds no valid result, and a dashboard gets no other; --format csv has every run", .0.display())]
    NoValidResults(PathBuf),
    #[error("the two sides have no configuration in common: the base has {base}, and the new side has {new}")]
    NothingInCommon { base: String, new: String },
}
