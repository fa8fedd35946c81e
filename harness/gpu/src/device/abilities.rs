//! What an adapter offers beyond the WebGPU baseline.

use wgpu::{CooperativeScalarType, Features};

/// The side of the matrices that the tensor-core kernel multiplies.
pub const MATRIX_SIDE: u32 = 16;

const MATRIX_FEATURES: Features = Features::EXPERIMENTAL_COOPERATIVE_MATRIX
    .union(Features::SUBGROUP)
    .union(Features::SUBGROUP_BARRIER)
    .union(Features::SHADER_F16);

/// The features and limits that a device is opened with.
#[derive(Debug, Clone)]
pub struct Abilities {
    pub features: Features,
    pub limits: wgpu::Limits,
    /// The threads of a subgroup, where subgroups can multiply `f16` matrices into `f32` sums.
    pub matrix_lanes: Option<u32>,
    /// Whether kernels can read and write host memory that stays mapped.
    pub pinned_memory: bool,
    /// Whether a program stands in for the GPU.
    pub software: bool,
}

impl Abilities {
    /// What every adapter has: wgpu's default limits and no optional feature.
    pub fn baseline(software: bool) -> Self {
        Self {
            features: Features::empty(),
            limits: wgpu::Limits::default(),
            matrix_lanes: None,
            pinned_memory: false,
            software,
        }
    }

    pub fn of(adapter: &wgpu::Adapter) -> Self {
        let info = adapter.get_info();
        let suits = |matrix: &wgpu::CooperativeMatrixProperties| {
            [matrix.m_size, matrix.n_size, matrix.k_size] == [MATRIX_SIDE; 3]
                && (matrix.ab_type, matrix.cr_type) == (CooperativeScalarType::F16, CooperativeScalarType::F32)
        };
        // wgpu cannot ask for a subgroup size, and the kernel's tiles depend on it.
        let matrices = adapter.features().contains(MATRIX_FEATURES)
            && info.subgroup_min_size == info.subgroup_max_size
            && adapter.cooperative_matrix_properties().iter().any(suits);
        let vulkan = info.backend == wgpu::Backend::Vulkan;
        let wanted = Features::SHADER_F16
            | Features::TIMESTAMP_QUERY
            | Features::TIMESTAMP_QUERY_INSIDE_PASSES
            | Features::PIPELINE_CACHE
            // Only on Vulkan does a storage barrier order writes for other workgroups too.
            | if vulkan { Features::MEMORY_DECORATION_COHERENT } else { Features::empty() }
            | if matrices { MATRIX_FEATURES } else { Features::empty() };
        Self {
            features: adapter.features() & wanted,
            limits: adapter.limits(),
            matrix_lanes: matrices.then_some(info.subgroup_max_size),
            pinned_memory: vulkan,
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

    /// The optional features in use, for listings.
    pub fn names(&self) -> Vec<&'static str> {
        let offered = [
            ("f16", self.has(Features::SHADER_F16)),
            ("cooperative-matrices", self.matrix_lanes.is_some()),
            ("timestamps", self.has(Features::TIMESTAMP_QUERY)),
            ("pipeline-cache", self.has(Features::PIPELINE_CACHE)),
            ("pinned-memory", self.pinned_memory),
        ];
        offered.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()
    }
}
