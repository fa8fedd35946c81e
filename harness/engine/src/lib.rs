//! Internal to icbench: the back-end interface, the reference back end, per-layer fallback and the tuner.

mod backend;
mod error;
mod fallback;
mod reference;
mod tuner;

pub use backend::{
    Adapter, Backend, DeviceInfo, DeviceKind, DeviceTimes, LayerTime, Limits, ModelSource, Notice, Operand, Options,
    Port, Precision, Prepared, Signature, Stream, require_support,
};
pub use error::EngineError;
pub use fallback::{BOUNDARY_COPY, Fallback, Partition};
pub use reference::Reference;
pub use tuner::{Scope, Tuner, TuningLevel, TuningStats};
