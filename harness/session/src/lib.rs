//! Internal to icbench: one benchmark, from its settings to its result.
//!
//! [`Settings`] name a `model`. `feed` finds out how it is fed and read, a `plan` fits it to the run, a [`backend`]
//! prepares it, `verify` checks its answers, and `measure` times it. `run` takes these steps in order.

#![forbid(unsafe_code)]

pub mod backend;
mod error;
mod feed;
pub mod host;
mod identity;
mod interface;
mod measure;
pub mod memory;
mod model;
mod monitor;
mod plan;
mod pool;
mod profile;
mod repeat;
mod run;
mod scenario;
mod scoring;
pub mod sensors;
pub mod settings;
mod source;
mod timing;
mod trace;
mod verify;

pub use self::error::{Cause, Error, ErrorKind};
pub use self::feed::Classifier;
pub use self::identity::Identity;
pub use self::measure::{Batch, BatchSource, Length, Sample, Session, Turns};
pub use self::model::{Model, Origin, export, sha256};
pub use self::monitor::{Event, Monitor, Stage};
pub use self::plan::{Plan, Ready};
pub use self::pool::run_in_order;
pub use self::repeat::Earlier;
pub use self::run::{Outcome, destination, execute, execute_in_turns};
pub use self::scoring::top_five;
pub use self::settings::Settings;
pub use self::verify::verify;
