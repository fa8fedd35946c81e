//! How a program follows a run, and stops it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use icbench_record::Warning;

use crate::{Error, ErrorKind};

/// Something that a user may want to see as it happens.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A stage begins.
    Stage(Stage),
    /// A part of a checkpoint has arrived.
    Download { file: &'a str, bytes: u64, total: u64 },
    /// A way of feeding the model has been tried on this many images.
    Trying { image: usize },
    /// The kernels of a layer are being timed.
    Tuning { layer: &'a str },
    /// A search begins to try this many requests a second.
    Rate { rate: f64 },
    /// A batch is done or an image is cached, and with it about this share of the stage.
    Measured { share: f64 },
    /// It is in the result too.
    Warning(&'a Warning),
}

/// The stages of a run, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    Load,
    Feed,
    Cache,
    Prepare,
    Verify,
    WarmUp,
    Measure,
    Profile,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "loading the model",
            Self::Feed => "testing the input",
            Self::Cache => "caching images",
            Self::Prepare => "preparing",
            Self::Verify => "checking answers",
            Self::WarmUp => "warming up",
            Self::Measure => "measuring",
            Self::Profile => "profiling",
        }
    }
}

/// A listener for a run's events, and a flag that stops it.
#[derive(Clone)]
pub struct Monitor {
    listener: Arc<dyn Fn(Event<'_>) + Send + Sync>,
    /// Once this is set, the run ends after the current batch with an `incomplete` result. Until the model is
    /// prepared, it ends after the current step with [`ErrorKind::Cancelled`].
    pub stop: Arc<AtomicBool>,
}

impl Monitor {
    /// `listener` is called on the threads of the run, never during a timed call.
    pub fn new(stop: Arc<AtomicBool>, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), stop }
    }

    pub(crate) fn check_cancelled(&self) -> Result<(), Error> {
        if self.stop.load(Ordering::Relaxed) { Err(ErrorKind::Cancelled.error("the run was stopped")) } else { Ok(()) }
    }

    pub(crate) fn tell(&self, event: Event<'_>) {
        (self.listener)(event);
    }
}

/// Hears nothing and never stops.
impl Default for Monitor {
    fn default() -> Self {
        Self::new(Arc::default(), |_| {})
    }
}
