//! What an adapter offers beyond the WebGPU baseline, and how much of it is used.

use icbench_engine::EngineError;
use wgpu::{CooperativeScalarType, Features};

/// The side of the matrices that the tensor-core kernel multiplies.
pub const MATRIX_SIDE: u32 = 16;

/// The threads that hold such a matrix between them.
pub const MATRIX_SUBGROUP: u32 = 32;

const MATRIX_FEATURES: Features = Features::EXPERIMENTAL_COOPERATIVE_MATRIX
    .union(Features::PASSTHROUGH_SHADERS)
    .union(Features::SUBGROUP)
    .union(Features::SHADER_F16);

/// What multiplies matrices of `f16` into sums of `f32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MatrixUnit {
    Cooperative,
    /// Plain shader code, for tests.
    Emulated,
}

/// The optional features, as listings name them. Everything runs without any of them, but for `--precision f16`.
const NAMES: [&str; 11] = [
    "f16",
    "int64",
    "subgroups",
    "cooperative-matrices",
    "timestamps",
    "timestamps-in-passes",
    "pipeline-cache",
    "coherent-memory",
    "unchecked-access",
    "pinned-memory",
    "replay",
];

pub const WITHOUT_VARIABLE: &str = "ICBENCH_GPU_WITHOUT";

/// Optional features that are not to be used.
#[derive(Debug, Default)]
pub struct Disabled(Vec<&'static str>);

impl Disabled {
    /// Reads a list of names, or `all`.
    pub fn parse(text: &str) -> Result<Self, EngineError> {
        let text = text.to_lowercase().replace('_', "-");
        let mut disabled = Vec::new();
        for word in text.split(|c: char| c == ',' || c == ';' || c.is_whitespace()).filter(|word| !word.is_empty()) {
            if word != "all" && !NAMES.contains(&word) {
                let names = NAMES.join(", ");
                return Err(EngineError::Device(format!("{WITHOUT_VARIABLE}: \"{word}\" is none of {names} and all")));
            }
            disabled.extend(NAMES.into_iter().filter(|&name| word == "all" || word == name));
        }
        Ok(Self(disabled))
    }
}

/// The features and limits that a device is opened with.
#[derive(Debug, Clone)]
pub struct Capabilities {
    pub features: Features,
    pub limits: wgpu::Limits,
    /// The threads of a subgroup, where that never varies and they can exchange registers.
    pub subgroup_lanes: Option<u32>,
    pub matrices: Option<MatrixUnit>,
    /// Whether shaders, and on Vulkan the driver too, leave out their bounds checks.
    pub unchecked: bool,
    /// Whether kernels can use host memory that stays mapped.
    pub pinned: bool,
    /// Whether commands are recorded once and submitted again and again.
    pub replay: bool,
    /// Whether the adapter is a software renderer.
    pub software: bool,
}

impl Capabilities {
    /// What every adapter has: wgpu's default limits and no optional feature.
    pub fn baseline(software: bool) -> Self {
        Self {
            features: Features::empty(),
            limits: wgpu::Limits::default(),
            subgroup_lanes: None,
            matrices: None,
            unchecked: false,
            pinned: false,
            replay: false,
            software,
        }
    }

    pub fn of(adapter: &wgpu::Adapter, disabled: &Disabled) -> Self {
        let info = adapter.get_info();
        let version = super::vulkan::version(adapter);
        let vulkan = version >= Some(super::MIN_VULKAN);
        let [f16, int64, subgroups, matrices, stamps, stamps_in_passes, cache, coherent, unchecked, pinned, replay] =
            NAMES.map(|name| !disabled.0.contains(&name));
        let suits = |matrix: &wgpu::CooperativeMatrixProperties| {
            [matrix.m_size, matrix.n_size, matrix.k_size] == [MATRIX_SIDE; 3]
                && (matrix.ab_type, matrix.cr_type) == (CooperativeScalarType::F16, CooperativeScalarType::F32)
        };
        // wgpu cannot ask for a subgroup size, and the kernels' tiles depend on it.
        let subgroups = subgroups
            && adapter.features().contains(Features::SUBGROUP)
            && info.subgroup_min_size == info.subgroup_max_size;
        // Their SPIR-V 1.6 needs Vulkan 1.3.
        let matrices = (matrices && subgroups && f16)
            && adapter.features().contains(MATRIX_FEATURES)
            && info.subgroup_max_size == MATRIX_SUBGROUP
            && version >= Some((1, 3))
            && adapter.cooperative_matrix_properties().iter().any(suits);
        let wanted = [
            (Features::SHADER_F16, f16),
            (Features::SHADER_INT64, int64),
            (Features::SUBGROUP, subgroups),
            (MATRIX_FEATURES, matrices),
            (Features::TIMESTAMP_QUERY, stamps),
            (Features::TIMESTAMP_QUERY_INSIDE_PASSES, stamps && stamps_in_passes),
            (Features::PIPELINE_CACHE, cache),
            // The fused softmax waits for other workgroups' stores, which has been tried on Vulkan only.
            (Features::MEMORY_DECORATION_COHERENT, coherent && vulkan),
        ];
        let wanted = wanted.iter().filter(|(_, on)| *on).fold(Features::empty(), |all, (one, _)| all | *one);
        Self {
            features: adapter.features() & wanted,
            limits: adapter.limits(),
            subgroup_lanes: subgroups.then_some(info.subgroup_max_size),
            matrices: matrices.then_some(MatrixUnit::Cooperative),
            unchecked,
            pinned: vulkan && pinned,
            replay: vulkan && pinned && replay,
            software: info.device_type == wgpu::DeviceType::Cpu,
        }
    }

    pub fn has(&self, feature: Features) -> bool {
        self.features.contains(feature)
    }

    /// The largest buffer that a kernel can be given. Kernels index with 31 bits.
    pub fn max_tensor_bytes(&self) -> u64 {
        self.limits.max_storage_buffer_binding_size.min(self.limits.max_buffer_size).min(1 << 31) & !255
    }

    /// The optional features in use.
    pub fn names(&self) -> Vec<&'static str> {
        let used: [bool; NAMES.len()] = [
            self.has(Features::SHADER_F16),
            self.has(Features::SHADER_INT64),
            self.subgroup_lanes.is_some(),
            self.matrices.is_some(),
            self.has(Features::TIMESTAMP_QUERY),
            self.has(Features::TIMESTAMP_QUERY_INSIDE_PASSES),
            self.has(Features::PIPELINE_CACHE),
            self.has(Features::MEMORY_DECORATION_COHERENT),
            self.unchecked,
            self.pinned,
            self.replay,
        ];
        NAMES.into_iter().zip(used).filter_map(|(name, used)| used.then_some(name)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unwanted_features_are_read_as_people_type_them() {
        for text in
            ["replay,pinned-memory", " Replay, PINNED_MEMORY,\r\n", "replay pinned-memory", "replay;pinned-memory"]
        {
            assert_eq!(Disabled::parse(text).unwrap().0, ["replay", "pinned-memory"], "{text:?}");
        }
        assert_eq!(Disabled::parse("all").unwrap().0, NAMES);
        assert!(Disabled::parse("").unwrap().0.is_empty());
        let error = Disabled::parse("f16,pinned").unwrap_err().to_string();
        assert!(
            ["ICBENCH_GPU_WITHOUT", "\"pinned\"", "pinned-memory"].iter().all(|part| error.contains(part)),
            "{error}"
        );
    }
}
