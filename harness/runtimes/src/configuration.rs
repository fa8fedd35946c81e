//! What a user may tell a runtime besides icbench's own settings.

use std::collections::BTreeMap;

use icbench_engine::DeviceKind;

use crate::{Provider, RuntimeKind};

/// The runtimes' keys for what icbench sets itself and records, and the flag that does so.
const RESERVED: [(&str, &str); 6] = [
    ("inference_num_threads", "--threads"),
    ("intra_op_num_threads", "--threads"),
    ("num_of_threads", "--threads"),
    ("num_threads", "--threads"),
    ("inference_precision_hint", "--precision"),
    ("precision", "--precision"),
];

/// A runtime's own settings.
#[derive(Debug, Clone, Default)]
pub struct Configuration {
    pub provider: Provider,
    pub options: BTreeMap<String, String>,
}

impl Configuration {
    /// The `typed` options that are for `runtime`, each in one spelling.
    ///
    /// A key such as `openvino:NUM_STREAMS` is for that back end alone, and an empty value leaves the default.
    pub fn new(runtime: Option<RuntimeKind>, provider: Provider, typed: &BTreeMap<String, String>) -> Self {
        let option = |(key, value): (&String, &String)| {
            let (owner, key) = Self::owner(key);
            let kind = runtime.filter(|&kind| owner.is_none_or(|owner| owner == kind) && !value.is_empty())?;
            Some(spelling(kind, key, value))
        };
        Self { provider, options: typed.iter().filter_map(option).collect() }
    }

    /// The runtime that a typed `key` names, and the rest of it.
    pub fn owner(key: &str) -> (Option<RuntimeKind>, &str) {
        let named = |(name, rest)| {
            let kind = RuntimeKind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))?;
            Some((Some(kind), str::trim(rest)))
        };
        key.split_once(':').and_then(named).unwrap_or((None, key))
    }

    /// Refuses an option that would make the result's own settings untrue, or that no runtime could be given.
    pub fn check(&self, kind: RuntimeKind) -> Result<(), String> {
        for (key, value) in &self.options {
            // A provider's precision is its own affair: see `device_kind`.
            let is_of_provider = kind == RuntimeKind::OnnxRuntime && key == "precision";
            match RESERVED.iter().find(|(reserved, _)| key.eq_ignore_ascii_case(reserved) && !is_of_provider) {
                Some((_, flag)) => return Err(format!("--runtime-option {key}: set that with {flag}")),
                None if [key, value].iter().any(|text| text.contains(char::is_control)) => {
                    return Err(format!("--runtime-option {key:?} has a control character"));
                }
                None if holds_another(value) => {
                    return Err(format!("--runtime-option {key}={value}: give each option a flag of its own"));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// What the provider computes on. Away from the CPU, providers use TF32 or float16 as they see fit.
    pub fn device_kind(&self) -> DeviceKind {
        let is_on_cpu = |device: &String| device.eq_ignore_ascii_case("cpu");
        match self.provider.name() {
            "openvino" if !self.options.get("device_type").is_none_or(is_on_cpu) => DeviceKind::IntegratedGpu,
            "cpu" | "openvino" | "dnnl" | "xnnpack" | "acl" | "azure" => DeviceKind::Cpu,
            "cuda" | "tensorrt" | "nvtensorrtrtx" | "migraphx" | "dml" => DeviceKind::DiscreteGpu,
            _ => DeviceKind::IntegratedGpu,
        }
    }
}

/// Whether a second `KEY=VALUE` follows in `value`. Some values are JSON, which may hold anything.
fn holds_another(value: &str) -> bool {
    !value.starts_with('{') && value.split([' ', ',', ';']).skip(1).any(|rest| rest.contains('='))
}

/// An option as its runtime reads it. ONNX Runtime would take an entry's `true` for off, since it is not `1`.
fn spelling(kind: RuntimeKind, key: &str, value: &str) -> (String, String) {
    let word = value.to_ascii_lowercase();
    let is_switch = ["true", "false"].contains(&word.as_str());
    let is_word = word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let key = if kind == RuntimeKind::OpenVino { key.to_ascii_uppercase() } else { key.to_owned() };
    let value = match kind {
        RuntimeKind::OpenVino if is_switch => if word == "true" { "YES" } else { "NO" }.to_owned(),
        RuntimeKind::OpenVino if is_word && !key.ends_with("_DIR") => word.to_ascii_uppercase(),
        RuntimeKind::OnnxRuntime
            if is_switch && (key.contains('.') || key.starts_with("enable_") && key.contains("mem_")) =>
        {
            u8::from(word == "true").to_string()
        }
        // Python's `ORT_ENABLE_ALL` is `all`.
        RuntimeKind::OnnxRuntime if ["graph_optimization_level", "execution_mode"].contains(&key.as_str()) => {
            word.trim_start_matches("ort_").trim_start_matches("enable_").replace("disable_all", "disable")
        }
        RuntimeKind::LiteRt if is_switch || key == "kernel_mode" => word,
        _ => value.to_owned(),
    };
    (key, value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(provider: &str, key: &str, value: &str) -> Configuration {
        Configuration { provider: provider.parse().unwrap(), options: [(key.into(), value.into())].into() }
    }

    #[test]
    fn an_option_cannot_override_a_recorded_setting() {
        let refusal = |key, value| with("cpu", key, value).check(RuntimeKind::OpenVino).err();
        assert!(refusal("INFERENCE_PRECISION_HINT", "bf16").unwrap().contains("--precision"));
        assert!(refusal("flags", "1\nnum_threads = 9").unwrap().contains("control character"));
        assert!(refusal("NUM_STREAMS", "2, LOG_LEVEL=LOG_NONE").unwrap().contains("a flag of its own"));
        assert_eq!(refusal("NUM_STREAMS", "2"), None);
    }

    #[test]
    fn each_runtime_gets_its_own_options_in_one_spelling() {
        let typed = [
            ("OpenVINO:performance_hint", "throughput"),
            ("onnxruntime:graph_optimization_level", "ORT_DISABLE_ALL"),
            ("onnxruntime:session.intra_op.allow_spinning", "True"),
            ("unset", ""),
        ];
        let typed = typed.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let options = |runtime| format!("{:?}", Configuration::new(runtime, Provider::default(), &typed).options);
        assert_eq!(options(Some(RuntimeKind::OpenVino)), r#"{"PERFORMANCE_HINT": "THROUGHPUT"}"#);
        assert_eq!(
            options(Some(RuntimeKind::OnnxRuntime)),
            r#"{"graph_optimization_level": "disable", "session.intra_op.allow_spinning": "1"}"#
        );
        assert_eq!(options(None), "{}");
    }

    #[test]
    fn a_provider_is_known_by_any_spelling_and_says_what_it_computes_on() {
        assert_eq!(with(" OpenVINOExecutionProvider", "device_type", "CPU").device_kind(), DeviceKind::Cpu);
        assert_eq!(with("openvino", "device_type", "GPU.0").device_kind(), DeviceKind::IntegratedGpu);
        assert_eq!(with("CUDA", "device_id", "0").device_kind(), DeviceKind::DiscreteGpu);
        assert!("cuda,cpu".parse::<Provider>().is_err());
    }
}
