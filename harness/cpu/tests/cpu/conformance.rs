//! Every operator on every instruction set of this CPU, against the reference.

use icbench_conformance::{Case, Group, Suite};
use icbench_cpu::Cpu;
use icbench_engine::{Options, Precision};

use crate::cases;

/// `cases` gives the short table or, if asked, the dense one.
fn check(cases: impl Fn(bool) -> Vec<Case>) {
    // Emulation is a hundred times slower, and the portable kernels are the same everywhere.
    let emulated = std::env::var_os("ICBENCH_TEST_EMULATED").is_some();
    let all = Cpu::all();
    assert!(all.len() > 2 || !emulated, "the emulated CPU must have both of its vector instruction sets");
    let memcheck = std::env::var_os("ICBENCH_TEST_MEMCHECK").is_some();
    assert!(all.len() > 1 || !memcheck, "valgrind must offer AVX2");
    for (index, cpu) in all.iter().enumerate().skip(usize::from(emulated)) {
        let suite = |threads| Suite::new(cpu).options(Options { threads, ..Options::default() });
        if emulated {
            suite(2).other_candidates(1).assert_cases(&cases(false));
            continue;
        }
        if memcheck {
            // Valgrind is as slow, but there the portable kernels stand in for NEON's partial loads and stores.
            suite(3).other_candidates(if index == 0 { 0 } else { 3 }).assert_cases(&cases(false));
            continue;
        }
        suite(1).other_candidates(2).assert_cases(&cases(true));
        // Three threads leave uneven shares. Schedules are the same code for every set, so one set tries them all.
        suite(3).other_candidates(if index + 1 == all.len() { usize::MAX } else { 3 }).assert_cases(&cases(false));
    }
    // Nothing else differs in bf16. Quantized cases come along, and so reach the twin of the matrix unit.
    let products = |dense| cases(dense).into_iter().filter(|case| case.graph.macs() > 0).collect::<Vec<_>>();
    for cpu in cases::sets_with_bf16() {
        let suite = |threads| Suite::new(&cpu).options(Options { threads, precision: Precision::Bf16 });
        if !memcheck {
            suite(1).other_candidates(1).assert_cases(&products(true));
        }
        suite(3).other_candidates(if memcheck { 0 } else { 3 }).assert_cases(&products(false));
    }
}

macro_rules! groups {
    ($($name:ident: $group:ident),*) => {$(
        #[test]
        fn $name() {
            check(|dense| Group::$group.cases(dense));
        }
    )*};
}

groups!(
    pointwise: Pointwise, conv: Conv, depthwise: Depthwise, quantized_pointwise: QuantizedPointwise,
    quantized_conv: QuantizedConv, quantized_depthwise: QuantizedDepthwise, pool: Pool, elementwise: Elementwise,
    quantized_elementwise: QuantizedElementwise, reduction: Reduction, movement: Movement, chains: Chains,
    quantized_chains: QuantizedChains, dynamic: Dynamic, networks: Networks
);

#[test]
fn winograd() {
    check(|_| cases::winograd());
}

#[test]
fn wide_windows_and_narrow_groups() {
    check(|_| cases::windows());
}

#[test]
fn tiles_and_narrow_tensors() {
    check(|_| cases::tiles());
}

#[test]
fn operators_that_threads_share() {
    check(|_| cases::shared());
}
