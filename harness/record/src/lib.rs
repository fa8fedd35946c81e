//! Internal to icbench: the result file, its statistics, and reading and writing it.
//!
//! A [`Record`] reads the results of earlier and later releases alike: a field that is missing takes its default, and
//! one that is unknown is passed over. `results/result.schema.json` describes the same document.

#![forbid(unsafe_code)]

mod accuracy;
mod destination;
mod early_stopping;
mod input;
mod record;
mod scenario;
mod sensors;
pub mod stats;
mod stored;

pub use self::accuracy::{Accuracy, ClassAccuracy, ClassScore, Confusion, Mistake, Prediction, WrongAnswer};
pub use self::destination::{Destination, is_named_by_time, spared_by};
pub use self::early_stopping::EarlyStopping;
pub use self::input::{Candidate, Input, Part, Resolution, Source};
pub use self::record::*;
pub use self::scenario::{CLOSED_LOOP, Condition, RateTrial, ScenarioResult, Shortfall};
pub use self::sensors::{Energy, Heat, Series};
pub use self::stats::Distribution;
pub use self::stored::{Fields, ReadError, Stored, read_json};
