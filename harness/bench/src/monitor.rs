//! How a program follows a run, and stops it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::record::Warning;

/// Something that a user may want to see as it happens.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A stage begins.
    Stage(Stage),
    Download {
        file: &'a str,
        bytes: u64,
        total: u64,
    },
    /// A way of feeding the model has been tried on this many images.
    Trying {
        image: usize,
    },
    Tuning {
        layer: &'a str,
    },
    /// A batch is done or an image is cached, and with it about this share of the stage.
    Measured {
        share: f64,
    },
    Warning(&'a Warning),
}

/// The stages of a run, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

/// A listener for a run's events, and a flag that ends its loop early.
#[derive(Clone)]
pub struct Monitor {
    listener: Arc<dyn Fn(Event<'_>) + Send + Sync>,
    /// Once this is set, the run ends after the current batch with an `incomplete` result.
    pub stop: Arc<AtomicBool>,
}

impl Monitor {
    pub fn new(stop: Arc<AtomicBool>, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), stop }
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
