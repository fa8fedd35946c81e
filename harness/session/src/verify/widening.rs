//! Whether a run computes in a wider type than its model file does.

use icbench_engine::Precision;
use icbench_runtimes::RuntimeKind;

use crate::Settings;
use crate::model::Model;
use icbench_record::Warning;

/// The readers' notices of a file that computes in float16, and of quantized layers that have no integer form.
const FLOAT16: &str = "float16_widened";
const INTEGERS: &str = "integers_widened";

pub fn computes_in_float16(model: &Model) -> bool {
    model.warnings.iter().any(|warning| warning.code == FLOAT16)
}

/// The model's warnings, without those of a widening that does not happen under these settings.
pub fn warnings<'a>(model: &'a Model, settings: &Settings) -> impl Iterator<Item = &'a Warning> + use<'a> {
    let runtime = settings.backend.runtime();
    // OpenVINO is set to a precision. ONNX Runtime does not say what it computes in.
    let is_in_f32 = settings.precision == Precision::F32 && runtime.is_none_or(|kind| kind == RuntimeKind::OpenVino);
    model.warnings.iter().filter(move |warning| match warning.code.as_str() {
        FLOAT16 => is_in_f32,
        INTEGERS => runtime.is_none(),
        _ => true,
    })
}

/// The file's types whose arithmetic is widened.
pub fn types(model: &Model, settings: &Settings) -> Vec<String> {
    let has = |codes: &[&str]| warnings(model, settings).any(|warning| codes.contains(&warning.code.as_str()));
    let types = [("float16", has(&[FLOAT16])), ("int8", has(&[INTEGERS]))];
    types.into_iter().filter(|(_, is_widened)| *is_widened).map(|(name, _)| name.to_owned()).collect()
}
