//! Every operator on every instruction set of this CPU, against the reference.

use icbench_cpu::Cpu;
use icbench_engine::Options;
use icbench_engine::conformance::{Group, Suite};

fn check(group: Group) {
    for cpu in Cpu::all() {
        let suite = |threads| Suite::new(&cpu).options(Options { threads, ..Options::default() });
        suite(1).dense().other_candidates(2).assert(group);
        // Three threads leave uneven shares, and this count offers every candidate that there is.
        suite(3).assert(group);
    }
}

macro_rules! groups {
    ($($name:ident: $group:ident),*) => {$(
        #[test]
        fn $name() {
            check(Group::$group);
        }
    )*};
}

groups!(
    pointwise: Pointwise, conv: Conv, depthwise: Depthwise, quantized_pointwise: QuantizedPointwise,
    quantized_conv: QuantizedConv, quantized_depthwise: QuantizedDepthwise, pool: Pool, elementwise: Elementwise,
    quantized_elementwise: QuantizedElementwise, reduction: Reduction, movement: Movement, chains: Chains,
    quantized_chains: QuantizedChains, networks: Networks
);
