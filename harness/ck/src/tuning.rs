//! CK's settings for the Arm Compute Library's tuner and convolution methods.

use std::fmt::Write;

use anyhow::ensure;
use icbench_engine::TuningLevel;

use super::variables::{self, CONVOLUTION_METHOD_FILE, DEFAULT_METHOD_FILE, Era, Optional};

/// `DEFAULT`, then the three methods by name and by number.
const METHODS: [&str; 7] = ["DEFAULT", "GEMM", "DIRECT", "WINOGRAD", "0", "1", "2"];
/// The first convolution, thirteen blocks and the logits.
const METHOD_FILE_LINES: usize = 15;

/// What `CK_LWS_TUNER_TYPE` asks for.
pub struct TunerChoice {
    /// The value for icbench's `tuning` setting, unless its default applies.
    pub level: Option<TuningLevel>,
    /// The line that CK's program prints about it, if any.
    pub announcement: String,
}

impl TunerChoice {
    pub fn from_environment(era: Era) -> Self {
        let Some(given) = variables::get("CK_LWS_TUNER_TYPE").map(|variable| variable.text()) else {
            return Self { level: (era == Era::RunOpt).then_some(TuningLevel::None), announcement: String::new() };
        };
        let (level, announcement) = match given.to_ascii_uppercase().as_str() {
            "NONE" => (TuningLevel::None, String::new()),
            "DEFAULT" => (TuningLevel::Rapid, "INFO: Tuner selected: CLTuner\n".to_owned()),
            // A static tuner picks by rule and measures nothing, as the back ends do when they are not tuned.
            "BIFROST" => (TuningLevel::None, "INFO: Tuner selected: BifrostTuner\n".to_owned()),
            _ => (TuningLevel::None, format!("WARNING: Unknown tuner type: {given}\n")),
        };
        Self { level: Some(level), announcement }
    }
}

/// The convolution methods that were asked for. They are hints, and the back ends have one method for each layer.
#[derive(Default)]
pub struct Methods {
    /// Whether any layer was given a method other than `DEFAULT`.
    pub any_chosen: bool,
    /// The lines that CK's program prints about the method file.
    pub announcement: String,
}

impl Methods {
    pub fn from_environment() -> anyhow::Result<Self> {
        let global = variables::get("CK_CONVOLUTION_METHOD").map(|method| method.choice(&METHODS)).transpose()?;
        let mut methods = Self { any_chosen: global.is_some_and(|method| method > 0), announcement: String::new() };
        let path = variables::get(CONVOLUTION_METHOD_FILE).path_or(DEFAULT_METHOD_FILE);
        if !path.exists() {
            return Ok(methods);
        }
        writeln!(methods.announcement, "Loading convolutions methods from {}", path.display())?;
        for (layer, line) in icbench_dataset::read_text(&path)?.trim_end().lines().map(str::trim).enumerate() {
            let place = format!("{}, line {}", path.display(), layer + 1);
            let method = METHODS.iter().position(|method| method.eq_ignore_ascii_case(line));
            ensure!(layer < METHOD_FILE_LINES, "{place}: MobileNet has only {METHOD_FILE_LINES} places for a method");
            ensure!(method.is_some() || line.is_empty(), "{place}: `{line}` is not one of {}", METHODS.join(", "));
            methods.any_chosen |= method.is_some_and(|method| method > 0);
            writeln!(methods.announcement, "    {layer}: {line}")?;
        }
        Ok(methods)
    }
}
