//! From WGSL to SPIR-V, as wgpu's own translator does it, and with access to the elements of cooperative matrices.

use std::collections::HashMap;
use std::error::Error;

use wgpu::naga::TypeInner;
use wgpu::naga::back::spv::{self, Capability};
use wgpu::naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};

const HEADER_WORDS: usize = 5;
const OP_NAME: u32 = 5;
const OP_ACCESS_CHAIN: u32 = 65;

/// `checked` puts in bounds checks, and `dot_products` allows the instructions for packed ones.
pub fn translate(source: &str, checked: bool, dot_products: bool) -> Result<Vec<u32>, Box<dyn Error>> {
    // Any other capability would let the translator choose instructions that the device may lack.
    let capabilities = [
        Capability::Shader,
        Capability::Matrix,
        Capability::Float16,
        Capability::StorageBuffer16BitAccess,
        Capability::UniformAndStorageBuffer16BitAccess,
        Capability::Int64,
        Capability::GroupNonUniform,
        Capability::GroupNonUniformShuffle,
        Capability::CooperativeMatrixKHR,
        Capability::VulkanMemoryModel,
    ];
    let packed = [Capability::DotProduct, Capability::DotProductInput4x8BitPacked].into_iter().filter(|_| dot_products);
    let policy = if checked { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    let module = wgpu::naga::front::wgsl::parse_str(source)?;
    // Cooperative matrices need full subgroups, which SPIR-V promises from 1.6 on (Vulkan's VUID 10770).
    let has_matrices = module.types.iter().any(|(_, ty)| matches!(ty.inner, TypeInner::CooperativeMatrix { .. }));
    let options = spv::Options {
        lang_version: if has_matrices { (1, 6) } else { (1, 5) },
        flags: if has_matrices { spv::WriterFlags::DEBUG } else { spv::WriterFlags::empty() },
        capabilities: Some(capabilities.into_iter().chain(packed).collect()),
        bounds_check_policies: BoundsCheckPolicies { index: policy, buffer: policy, ..Default::default() },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: checked,
        emit_int_div_checks: checked,
        use_storage_input_output_16: false,
        ..Default::default()
    };
    let info = Validator::new(ValidationFlags::empty(), Capabilities::all()).validate(&module)?;
    let mut code = spv::write_vec(&module, &info, &options, None)?;
    reach_elements(&mut code);
    Ok(code)
}

/// Points each access to an array `opaque_elements` at the matrix `opaque` that was declared before it. SPIR-V indexes
/// a thread's elements of a matrix as it does an array's, and gives the same type of pointer.
fn reach_elements(code: &mut [u32]) {
    let mut matrices = HashMap::new();
    let mut last_matrix = None;
    let mut rest = &mut code[HEADER_WORDS..];
    while let Some(&first) = rest.first() {
        let (instruction, after) = rest.split_at_mut((first >> 16) as usize);
        rest = after;
        match (first & 0xffff, instruction) {
            (OP_NAME, [_, id, name @ ..]) => {
                let name: Vec<_> =
                    name.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
                match &name[..] {
                    b"opaque" => last_matrix = Some(*id),
                    b"opaque_elements" => matrices.extend(last_matrix.take().map(|matrix| (*id, matrix))),
                    _ => {}
                }
            }
            (OP_ACCESS_CHAIN, [_, _, _, base, ..]) => *base = matrices.get(base).copied().unwrap_or(*base),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cooperative_matrices_take_spirv_1_6() {
        let version = |body: &str| {
            let source = format!("enable wgpu_cooperative_matrix; @compute @workgroup_size(32) fn main() {{ {body} }}");
            translate(&source, false, false).unwrap()[1]
        };
        assert_eq!(version(""), 0x01_05_00);
        assert_eq!(version("var sums: coop_mat16x16<f32, C>;"), 0x01_06_00);
    }

    #[test]
    fn only_the_elements_of_an_opaque_matrix_are_redirected() {
        let name = |id: u32, text: &str| {
            let mut bytes = text.as_bytes().to_vec();
            bytes.resize(text.len() / 4 * 4 + 4, 0);
            let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
            [vec![(2 + words.len() as u32) << 16 | OP_NAME, id], words].concat()
        };
        let access = |base: u32| vec![5 << 16 | OP_ACCESS_CHAIN, 1, 2, base, 11];
        let names =
            [vec![0; HEADER_WORDS], name(10, "opaque"), name(11, "opaque_elements"), name(12, "other")].concat();
        let mut code = [names.clone(), access(11), access(12)].concat();
        reach_elements(&mut code);
        assert_eq!(code, [names, access(10), access(12)].concat());
    }
}
