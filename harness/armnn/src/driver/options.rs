//! How a driver is set up.

use std::path::PathBuf;

use icbench_engine::{Tuner, TuningLevel};

use super::Compute;

/// How a driver is set up. The default is the GPU alone, untuned and without dumps.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Back ends in order of preference. Each layer goes to the first that supports it.
    pub compute: Vec<Compute>,
    /// Where graphs, profiles, and the inputs and outputs of requests are written.
    pub dump_folder: Option<PathBuf>,
    /// Positions, from 0, that [`super::Driver::supported_operations`] reports as unsupported in every model.
    pub unsupported_operations: Vec<usize>,
    /// The tuning file, which is loaded at the start.
    pub tuning_file: Option<PathBuf>,
    /// Whether preparing a model tunes it, and then saves the tuning file.
    pub tuning: Tuning,
    /// Stores float tensors as float16 where the back end can.
    pub fp16: bool,
    /// Allows faster rounding in quantized layers.
    pub fast_math: bool,
    /// Times every kernel, and dumps a model's profile when it is released.
    pub profiling: bool,
    /// A file of compiled GPU pipelines, which is loaded at the start.
    pub cached_network: Option<PathBuf>,
    /// Whether preparing a model saves that file.
    pub save_cached_network: bool,
    /// The CPU's threads. The default is the cores that this process may use.
    pub threads: Option<usize>,
}

/// How much preparing a model searches for the fastest kernels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tuning {
    /// No search, and the tuning file is only read.
    UseStored,
    /// The likeliest kernels.
    Rapid,
    /// More kernels, each timed more often.
    Normal,
    /// Every kernel.
    Exhaustive,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            compute: vec![Compute::GpuAcc],
            dump_folder: None,
            unsupported_operations: Vec::new(),
            tuning_file: None,
            tuning: Tuning::UseStored,
            fp16: false,
            fast_math: false,
            profiling: false,
            cached_network: None,
            save_cached_network: false,
            threads: None,
        }
    }
}

impl Options {
    pub(super) fn open_tuner(&self, warn: &mut dyn FnMut(String)) -> Tuner {
        let level = match self.tuning {
            Tuning::UseStored => TuningLevel::None,
            Tuning::Rapid => TuningLevel::Rapid,
            Tuning::Normal => TuningLevel::Normal,
            Tuning::Exhaustive => TuningLevel::Exhaustive,
        };
        let Some(path) = &self.tuning_file else { return Tuner::new(level) };
        if level == TuningLevel::None && !path.exists() {
            warn(format!("the tuning file {} does not exist", path.display()));
        }
        let mut tuner = Tuner::open(level, path.clone());
        tuner.take_notices().into_iter().for_each(|notice| warn(notice.message));
        tuner
    }
}
