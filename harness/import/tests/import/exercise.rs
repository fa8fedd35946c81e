//! What icbench does with a graph that a reader has accepted. The fuzzer shares this file.

use std::hint::black_box;

use icbench_graph::{Graph, Layout, Tensor, eval, passes};

/// Describes the graph, puts it through the passes, and runs each outcome that is small.
pub fn exercise(graph: &Graph) {
    black_box((graph.to_dot(), graph.macs(), graph.peak_bytes(), graph.weight_bytes()));
    let input = passes::input_layout(graph).unwrap_or(Layout::Nchw);
    let planned = passes::to_layout_with_input(graph, Layout::Nhwc, input).and_then(|graph| {
        let graph = graph.with_pixel_input(Layout::Nhwc, &[0.5; 3], &[-1.0; 3]).unwrap_or(graph);
        graph.with_fast_math().with_logits_probe().with_batch(2)
    });
    let variants = [passes::optimize(graph), passes::to_layout(graph, Layout::Nchw), graph.with_batch(3), planned];
    for graph in variants.iter().flatten() {
        let elements = graph.value_ids().map(|id| graph.ty(id).count()).fold(0, usize::saturating_add);
        if elements < 10_000 && graph.macs() < 1_000_000 {
            eval::run(graph, &graph.inputs().iter().map(|&id| Tensor::zeros(graph.ty(id).clone())).collect::<Vec<_>>());
        }
    }
}
