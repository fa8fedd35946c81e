//! Internal to icbench: comparing, exporting and charting result files.
//!
//! Files are read into runs, and runs of one configuration on like hardware are pooled into points. The crate has
//! its own lenient view of a result, so it reads those of earlier and later releases alike, and keeps only what it needs of each.

#![forbid(unsafe_code)]

pub mod compare;
pub mod export;
mod facts;
pub mod html;
mod notes;
mod point;
mod read;
mod run;
mod stats;
mod text;

use std::path::PathBuf;

pub use read::{Detail, Results, is_earlier_output};
pub use text::{count, figure};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: String },
    #[error("{} holds no result that can be used", .0.display())]
    NoResults(PathBuf),
    #[error("the two sides have no configuration in common: the base has {base}, and the new side has {new}")]
    NothingInCommon { base: String, new: String },
}
