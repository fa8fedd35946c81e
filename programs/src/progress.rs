//! A progress bar and warnings on standard error. The bar is drawn only on a terminal, and never during a timed call.

use std::time::Duration;

use icbench_session::{Event, Monitor, Stage};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};

use icbench_io::console;

/// The bar's length: fine enough to move on a long run.
const STEPS: u64 = 10_000;

/// A monitor for loading a model outside a run, which shows any download.
pub fn monitor() -> Monitor {
    let progress = Progress::new();
    Monitor::new(Default::default(), move |event| progress.show(event))
}

/// Shows a run's events, and clears the bar when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        Self(ProgressBar::new(STEPS).with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, event: Event<'_>) {
        let bar = &self.0;
        match event {
            Event::Stage(stage) => self.enter(stage),
            Event::Download { file, bytes, total } => {
                self.set_style("{prefix} {bar:30} {wide_msg}");
                bar.set_position(bytes.saturating_mul(STEPS).checked_div(total).unwrap_or(0));
                bar.set_message(console::printable(&format!("{file}: {} of {}", HumanBytes(bytes), HumanBytes(total))));
            }
            Event::Trying { image } => bar.set_message(format!("image {image}")),
            Event::Tuning { layer } => bar.set_message(format!("tuning {}", console::printable(layer))),
            Event::Rate { rate } => {
                bar.reset();
                bar.set_prefix(format!("trying {rate} requests a second"));
            }
            Event::Measured { share } => bar.set_position((share * STEPS as f64) as u64),
            Event::Warning(warning) if warning.is_fact() => {}
            Event::Warning(warning) => bar.suspend(|| console::warn(warning)),
            _ => {}
        }
    }

    /// A ticking thread keeps the spinner moving only while nothing is being timed.
    fn enter(&self, stage: Stage) {
        let bar = &self.0;
        self.set_style(match stage {
            Stage::Cache | Stage::Measure => "{prefix} {bar:30} {percent}%, {eta} left",
            _ => "{spinner} {prefix} {wide_msg}",
        });
        bar.reset();
        bar.set_message("");
        bar.set_prefix(stage.name());
        match stage {
            Stage::Load | Stage::Feed if !bar.is_hidden() => bar.enable_steady_tick(Duration::from_millis(120)),
            _ => bar.disable_steady_tick(),
        }
    }

    fn set_style(&self, template: &str) {
        self.0.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    }
}
