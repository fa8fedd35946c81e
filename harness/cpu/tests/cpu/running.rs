//! Whole networks: long chains, large batches, tuning, streams, and running without allocating.

use std::alloc::{GlobalAlloc, Layout as MemoryLayout, System};
use std::cell::Cell;
use std::sync::Arc;

use icbench_conformance::{Case, Suite};
use icbench_cpu::Cpu;
use icbench_engine::{Backend, EngineError, Operand, Options, Precision, Prepared, Tuner, TuningLevel};
use icbench_graph::networks::{Architecture, Network};
use icbench_graph::{Activation, Graph, Layout};

use crate::cases;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it only counts, and leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: MemoryLayout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract, passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: MemoryLayout) {
        // SAFETY: the caller's contract, passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn network(architecture: Architecture, multiplier: f64, resolution: usize, batch: usize, layout: Layout) -> Graph {
    Network { multiplier, resolution: [resolution; 2], batch, layout, classes: 10, ..Network::new(architecture) }
        .seeded()
        .unwrap()
}

fn on(threads: usize) -> Options {
    Options { threads, ..Options::default() }
}

fn prepare(graph: &Graph, threads: usize, tuner: &mut Tuner) -> Arc<dyn Prepared> {
    Cpu::new().unwrap().prepare(graph.into(), &on(threads), tuner).unwrap()
}

#[test]
fn chains_that_span_several_blocks_agree_with_the_reference() {
    let cpu = Cpu::new().unwrap();
    for architecture in [Architecture::MobileNetV1, Architecture::MobileNetV2] {
        let case = Case::new(architecture.name(), network(architecture, 0.35, 251, 1, Layout::Nhwc));
        Suite::new(&cpu).options(on(3)).assert_cases(&[case]);
    }
}

/// The kernel and the multiply-adds of the first step, with that candidate.
fn first_step(cpu: &Cpu, graph: &Graph, candidate: usize) -> (String, u64) {
    let prepared = cpu.prepare(graph.into(), &on(1), &mut Tuner::forced(candidate)).unwrap();
    let step = prepared.stream().unwrap().profile().unwrap().remove(0);
    (step.kernel, step.macs)
}

#[test]
fn the_winograd_cases_reach_both_tile_sizes_and_the_direct_product() {
    for cpu in Cpu::all() {
        let kernel = |case: &Case, candidate| first_step(&cpu, &case.graph, candidate).0;
        let usual: Vec<_> = cases::winograd().iter().map(|case| kernel(case, 0)).collect();
        assert!(usual.iter().all(|kernel| kernel.contains("winograd")), "{usual:?}");
        assert!(["2x2", "4x4"].iter().all(|size| usual.iter().any(|kernel| kernel.contains(size))), "{usual:?}");
        assert!(cases::winograd().iter().all(|case| kernel(case, 1).starts_with("nhwc conv")));
    }
}

#[test]
fn a_profile_counts_the_multiply_adds_that_winograd_does() {
    let graph = cases::convolutions([1, 16, 16, 32], &[cases::layer(32, 1, [3, 3], 1)]).graph;
    assert_eq!(first_step(&Cpu::new().unwrap(), &graph, 0).1, graph.macs() / 4);
}

#[test]
fn a_deep_stack_of_winograd_layers_agrees_with_the_reference() {
    let case = cases::convolutions([1, 16, 16, 48], &[cases::layer(48, 1, [3, 3], 1).then(Activation::RELU); 40]);
    Suite::new(&Cpu::new().unwrap()).other_candidates(0).assert_cases(&[case]);
}

#[test]
fn batches_agree_with_the_reference_however_they_are_shared() {
    let cpu = Cpu::new().unwrap();
    for (batch, threads) in [(4, 1), (5, 1), (2, 3), (7, 3), (8, 2)] {
        let case = |layout| {
            Case::new(format!("batch {batch}"), network(Architecture::MobileNetV3Small, 0.5, 33, batch, layout))
        };
        Suite::new(&cpu).options(on(threads)).other_candidates(2).assert_cases(&[Layout::Nhwc, Layout::Nchw].map(case));
    }
}

#[test]
fn a_second_preparation_tunes_nothing_and_runs_the_same_kernels() {
    let graph = network(Architecture::MobileNetV1, 0.25, 32, 1, Layout::Nhwc);
    let kernels = |model: Arc<dyn Prepared>| -> Vec<_> {
        model.stream().unwrap().profile().unwrap().into_iter().map(|layer| layer.kernel).collect()
    };
    let mut tuner = Tuner::new(TuningLevel::Rapid);
    let first = kernels(prepare(&graph, 2, &mut tuner));
    let tuned = tuner.stats().tuned;
    assert!(tuned > 10, "{tuned}");
    assert_eq!(kernels(prepare(&graph, 2, &mut tuner)), first);
    assert_eq!(tuner.stats().tuned, tuned);
}

#[test]
fn a_profile_accounts_for_every_multiply_add() {
    for (batch, threads) in [(1, 1), (3, 2), (8, 2)] {
        let graph = network(Architecture::MobileNetV2, 0.35, 32, batch, Layout::Nhwc);
        let layers = prepare(&graph, threads, &mut Tuner::new(TuningLevel::None)).stream().unwrap().profile().unwrap();
        assert_eq!(layers.iter().map(|layer| layer.macs).sum::<u64>(), graph.macs(), "batch {batch}");
    }
}

#[test]
fn running_allocates_nothing() {
    let cases = icbench_conformance::Group::ALL.into_iter().flat_map(|group| group.cases(false));
    for case in cases {
        let mut stream = prepare(&case.graph, 1, &mut Tuner::new(TuningLevel::None)).stream().unwrap();
        let before = ALLOCATIONS.get();
        stream.run().unwrap();
        assert_eq!(ALLOCATIONS.get(), before, "{}", case.name);
    }
}

#[test]
fn concurrent_streams_do_not_disturb_each_other() {
    let graph = network(Architecture::MobileNetV2, 0.35, 48, 1, Layout::Nhwc);
    let model = prepare(&graph, 2, &mut Tuner::new(TuningLevel::None));
    let scores = |level: f32, runs: usize| -> Vec<Vec<u8>> {
        let mut stream = Arc::clone(&model).stream().unwrap();
        bytemuck::cast_slice_mut(stream.input_mut(0).unwrap()).fill(level);
        (0..runs).map(|_| stream.run().map(|_| stream.output(0).to_vec()).unwrap()).collect()
    };
    let alone = [-0.5, 0.5].map(|level| scores(level, 1).remove(0));
    assert_ne!(alone[0], alone[1]);
    std::thread::scope(|scope| {
        for (level, expected) in [-0.5, 0.5].into_iter().zip(&alone) {
            scope.spawn(move || assert!(scores(level, 20).iter().all(|scores| scores == expected)));
        }
    });
}

#[test]
fn half_precision_is_refused_rather_than_run_as_f32() {
    let graph = network(Architecture::MobileNetV1, 0.25, 32, 1, Layout::Nhwc);
    let options = Options { precision: Precision::F16, threads: 1 };
    let refusal = Cpu::new().unwrap().prepare((&graph).into(), &options, &mut Tuner::new(TuningLevel::None)).err();
    assert!(refusal.unwrap().to_string().contains("f16"));
}

fn in_bf16(cpu: &Cpu, graph: &Graph, tuner: &mut Tuner) -> Result<Arc<dyn Prepared>, EngineError> {
    cpu.prepare(graph.into(), &Options { precision: Precision::Bf16, threads: 1 }, tuner)
}

#[test]
fn a_set_without_bf16_refuses_it_with_the_reason() {
    let graph = network(Architecture::MobileNetV1, 0.25, 32, 1, Layout::Nhwc);
    let refusal = in_bf16(&Cpu::all()[0], &graph, &mut Tuner::new(TuningLevel::None)).err().unwrap().to_string();
    assert!(refusal.contains("needs AVX-512 bf16 or AMX"), "{refusal}");
}

#[test]
fn bf16_allocates_nothing_and_is_profiled_against_its_own_limit() {
    for cpu in cases::sets_with_bf16() {
        for layout in [Layout::Nhwc, Layout::Nchw] {
            let graph = network(Architecture::MobileNetV2, 0.35, 32, 1, layout);
            let mut stream = in_bf16(&cpu, &graph, &mut Tuner::new(TuningLevel::None)).unwrap().stream().unwrap();
            let before = ALLOCATIONS.get();
            stream.run().unwrap();
            assert_eq!(ALLOCATIONS.get(), before);
            let mut products = stream.profile().unwrap();
            products.retain(|layer| layer.kernel.contains("pointwise"));
            assert!(products.len() > 10 && products.iter().all(|layer| layer.operand == Operand::Bf16));
        }
        let limits = cpu.measure_limits().unwrap().macs_per_second;
        assert_eq!(limits.into_keys().collect::<Vec<_>>(), [Operand::F32, Operand::Bf16, Operand::Int8]);
    }
}

#[test]
fn no_choice_is_shared_between_precisions_or_instruction_sets() {
    let graph = cases::convolutions([1, 8, 8, 16], &[cases::layer(16, 1, [1, 1], 1)]).graph;
    let mut tuner = Tuner::new(TuningLevel::Rapid);
    for cpu in cases::sets_with_bf16() {
        cpu.prepare((&graph).into(), &on(1), &mut tuner).unwrap();
        in_bf16(&cpu, &graph, &mut tuner).unwrap();
    }
    assert_eq!(tuner.stats().reused, 0);
    assert_eq!(tuner.stats().tuned, 4 * cases::sets_with_bf16().len());
}
