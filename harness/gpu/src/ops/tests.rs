//! Checks that need no adapter, and so also reach the kernels that a software adapter cannot run.

#[path = "../../tests/gpu/cases.rs"]
mod cases;

use std::collections::{HashMap, HashSet};

use icbench_conformance::Group;
use icbench_engine::Precision;
use wgpu::naga::valid::{self, ValidationFlags, Validator};

use super::*;
use crate::device::{Capabilities, MatrixUnit};

fn tasks<'a>(ctx: &'a Context<'a>) -> impl Iterator<Item = Rc<dyn Task + 'a>> {
    let stages = segments(ctx).into_iter().flat_map(|segment| segment.plans).flatten();
    stages.filter_map(|stage| if let Work::Tuned(task) = stage.work { Some(task) } else { None })
}

#[test]
fn cooperative_matrix_kernels_are_valid() {
    let mut caps = Capabilities { matrices: Some(MatrixUnit::Cooperative), ..Capabilities::baseline(false) };
    caps.limits.max_compute_workgroup_storage_size = 48 << 10;
    let mut checked = 0;
    let mut sources = String::new();
    let suite = [Group::Conv, Group::Chains].into_iter().flat_map(|group| group.cases(false).into_iter().take(6));
    let attention = Group::Reduction.cases(false).into_iter().filter(|case| case.name.contains("ByHead"));
    let mut keys = HashSet::new();
    for case in suite.chain(attention).chain(cases::cases()).chain(cases::large_cases()) {
        let ctx = Context::new(&case.graph, &caps, Precision::F16);
        for task in tasks(&ctx).filter(|task| keys.insert(task.key())) {
            let mut tilings = task.ranked(task.presets());
            tilings.retain(|tiling| tiling.family.on_matrices);
            let Some(tiling) = tilings.get(7 * checked % tilings.len().max(1)) else { continue };
            let source = task.kernel(tiling).shader.source;
            let module = wgpu::naga::front::wgsl::parse_str(&source).map_err(|error| error.emit_to_string(&source));
            let module = module.unwrap_or_else(|error| panic!("{}, {tiling}: {error}", case.name));
            let validated = Validator::new(ValidationFlags::all(), valid::Capabilities::all()).validate(&module);
            validated.unwrap_or_else(|error| panic!("{}, {tiling}: {}", case.name, error.emit_to_string(&source)));
            checked += 1;
            sources += &source;
        }
    }
    for part in [
        "block_right(32u",
        "fn staged_at(",
        "return add_residual8(",
        "next_gates",
        "fn pixel_under(",
        "FIRST_IS_REAL",
        "row_scales",
        "key_data[start",
    ] {
        assert!(sources.contains(part), "none of {checked} kernels has {part}");
    }
}

#[test]
fn a_product_past_the_range_of_f16_takes_no_tiling_of_cooperative_matrices() {
    let caps = Capabilities { matrices: Some(MatrixUnit::Cooperative), ..Capabilities::baseline(false) };
    let case = cases::cases().into_iter().find(|case| case.name.starts_with("ratio of products")).unwrap();
    let ctx = Context::new(&case.graph, &caps, Precision::F16);
    let [in_range, past_it] = &tasks(&ctx).collect::<Vec<_>>()[..] else { panic!("the case has two products") };
    let matrices = in_range.ranked(in_range.presets()).into_iter().find(|tiling| tiling.family.on_matrices).unwrap();
    assert_ne!(in_range.key(), past_it.key());
    assert_eq!(past_it.estimate(&matrices), None);
}

#[test]
fn tasks_with_one_key_can_use_the_same_tilings() {
    let caps = Capabilities { matrices: Some(MatrixUnit::Cooperative), ..Capabilities::baseline(false) };
    let mut known = HashMap::new();
    for case in Group::ALL.into_iter().flat_map(|group| group.cases(false)).chain(cases::cases()) {
        let ctx = Context::new(&case.graph, &caps, Precision::F16);
        for task in tasks(&ctx) {
            let tilings = task.ranked(task.presets());
            assert_eq!(*known.entry(task.key()).or_insert_with(|| tilings.clone()), tilings, "{}", case.name);
        }
    }
}

#[test]
fn neighbouring_axes_are_merged() {
    let axis = |length, strides| Axis { length, strides };
    let axes = broadcast_axes(&[2, 5, 7, 8], [&[2, 5, 7, 8], &[2, 1, 1, 8]], [1, 1]);
    assert_eq!(axes, [axis(2, [280, 8]), axis(35, [8, 0]), axis(8, [1, 1])]);
    assert_eq!(broadcast_axes(&[], [&[], &[]], [1, 1]), [axis(1, [0, 0])]);
}
