//! The conformance suite: in f32, in f16, and at the baseline.
//!
//! Compiling takes most of the time, so the candidates take turns from case to case: a software adapter tries one
//! besides the default, and a real GPU three. Either tries all if `ICBENCH_TEST_EVERY_CANDIDATE` is set.
//! `ICBENCH_GPU_WITHOUT` applies. Without `replay`, the driver compiles each kernel once and not twice.

use std::sync::Mutex;
use std::thread;

use icbench_conformance::{Case, Group, Suite};
use icbench_engine::{Backend, Options, Precision};
use icbench_gpu::{GpuBackend, GpuOptions};

use crate::cases::{cases, large_cases};

/// How many candidates to try besides the default.
fn others(on_software: usize) -> usize {
    match std::env::var_os("ICBENCH_TEST_EVERY_CANDIDATE") {
        Some(_) => usize::MAX,
        None if crate::is_software() => on_software,
        None => 3,
    }
}

/// As [`Suite::assert_cases`], on every core: a real GPU's driver compiles each kernel on one.
fn assert_in_parallel(suite: &Suite, cases: &[Case]) {
    if crate::is_software() || std::env::var_os("ICBENCH_TEST_CASE").is_some() {
        return suite.assert_cases(cases);
    }
    let waiting = Mutex::new(cases.iter().enumerate());
    let next = || waiting.lock().unwrap().next();
    let work = || std::iter::from_fn(next).filter_map(|(turn, case)| suite.check(case, turn).err()).collect::<Vec<_>>();
    let failures: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "these fail (select with ICBENCH_TEST_CASE):\n{}", failures.join("\n"));
}

fn open() -> GpuBackend {
    GpuBackend::open(&GpuOptions { without: None, ..crate::options() }).unwrap()
}

fn check(group: Group, precision: Precision) {
    let backend = open();
    let suite = Suite::new(&backend).options(Options { precision, ..Options::default() });
    let on_software = match (group, precision) {
        // Other groups try these tilings, and the chains in f32 these fusions.
        (Group::QuantizedChains | Group::Dynamic, _) | (Group::Chains, Precision::F16) => 0,
        _ => 1,
    };
    assert_in_parallel(&suite.other_candidates(others(on_software)), &group.cases(false));
}

macro_rules! groups {
    ($precision:ident: $($name:ident => $group:ident),* $(,)?) => {$(
        #[test]
        #[ignore = "needs a GPU adapter"]
        fn $name() {
            check(Group::$group, Precision::$precision);
        }
    )*};
}

groups! { F32:
    pointwise_needs_gpu => Pointwise,
    conv_needs_gpu => Conv,
    depthwise_needs_gpu => Depthwise,
    quantized_pointwise_needs_gpu => QuantizedPointwise,
    quantized_conv_needs_gpu => QuantizedConv,
    quantized_depthwise_needs_gpu => QuantizedDepthwise,
    pool_needs_gpu => Pool,
    elementwise_needs_gpu => Elementwise,
    quantized_elementwise_needs_gpu => QuantizedElementwise,
    reduction_needs_gpu => Reduction,
    movement_needs_gpu => Movement,
    chains_needs_gpu => Chains,
    quantized_chains_needs_gpu => QuantizedChains,
    dynamic_needs_gpu => Dynamic,
    networks_needs_gpu => Networks,
}

groups! { F16:
    f16_pointwise_needs_gpu => Pointwise,
    f16_conv_needs_gpu => Conv,
    f16_depthwise_needs_gpu => Depthwise,
    f16_pool_needs_gpu => Pool,
    f16_elementwise_needs_gpu => Elementwise,
    f16_reduction_needs_gpu => Reduction,
    f16_movement_needs_gpu => Movement,
    f16_chains_needs_gpu => Chains,
    f16_networks_needs_gpu => Networks,
}

fn check_own_cases(precision: Precision) {
    let backend = open();
    let suite = Suite::new(&backend).options(Options { precision, ..Options::default() });
    let cases = if crate::is_software() { cases() } else { [cases(), large_cases()].concat() };
    assert_in_parallel(&suite.other_candidates(others(usize::from(precision == Precision::F32))), &cases);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn fused_layers_needs_gpu() {
    check_own_cases(Precision::F32);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn f16_fused_layers_needs_gpu() {
    check_own_cases(Precision::F16);
}

/// The only test that reaches these kernels on an adapter without cooperative matrices.
#[test]
#[ignore = "needs a GPU adapter"]
fn kernels_on_emulated_matrices_needs_gpu() {
    let backend = GpuBackend::open(&GpuOptions { emulate_matrices: true, ..crate::options() }).unwrap();
    assert!(backend.device().driver.unwrap().contains("cooperative-matrices"));
    let suite = Suite::new(&backend).options(Options { precision: Precision::F16, ..Options::default() });
    assert_in_parallel(&suite.other_candidates(others(1)), &cases());
}

#[test]
#[ignore = "needs a GPU adapter"]
fn the_baseline_runs_every_group_needs_gpu() {
    let backend = crate::open_baseline();
    let step = if crate::is_software() { 5 } else { 1 };
    for group in Group::ALL {
        let cases: Vec<_> = group.cases(false).into_iter().step_by(step).collect();
        assert_in_parallel(&Suite::new(&backend).other_candidates(0), &cases);
    }
}
