//! Refusing work that cannot fit, before anything large is allocated.

use icbench_graph::{Graph, Node, Op};

use crate::{Error, ErrorKind, host};

/// Back ends need more than the live tensors: gaps in the arena, scratch space and staging.
const HEADROOM: u64 = 2;

/// Winograd's convolution keeps 36 weights beside each 9.
const WINOGRAD_GROWTH: u64 = 4;

/// What a thread's stack and its share of the allocator take of the address space, which `ulimit` caps.
const THREAD_BYTES: u64 = 4 << 20;

/// Fails unless `streams` streams of `threads` threads fit in the available memory, each with a batch of images.
/// `graph` may have any batch size.
pub fn require_batch(graph: &Graph, batch_size: usize, streams: usize, threads: usize) -> Result<(), Error> {
    let Some(available) = host::available_memory() else { return Ok(()) };
    check(graph, batch_size, streams, after_stacks(streams, threads, available)?)
}

/// As [`require_batch`], for a graph of any kind that runs as it is. Each stream's caller holds a copy of its tensors.
pub fn require(graph: &Graph, streams: usize, threads: usize) -> Result<(), Error> {
    let Some(available) = host::available_memory() else { return Ok(()) };
    let available = after_weights(graph, after_stacks(streams, threads, available)?);
    let needed = graph.peak_bytes().saturating_mul((HEADROOM + 1) * streams as u64);
    if needed <= available {
        return Ok(());
    }
    let [needed, available] = [needed, available].map(|bytes| bytes >> 20);
    Err(ErrorKind::Memory.error(format!(
        "the network needs about {needed} MiB of memory for {streams} concurrent run(s), and {available} MiB are available"
    )))
}

fn after_weights(graph: &Graph, available: u64) -> u64 {
    let transformed = |node: &Node| match &node.op {
        Op::Conv(conv) if conv.window.size == [3, 3] && conv.window.stride == [1, 1] => {
            conv.weights.bytes().len() as u64
        }
        _ => 0,
    };
    let transformed: u64 = graph.nodes().iter().map(transformed).sum();
    available.saturating_sub(HEADROOM * graph.weight_bytes() as u64 + WINOGRAD_GROWTH * transformed)
}

/// What is left of `available` bytes once `streams` streams have started their `threads` threads.
fn after_stacks(streams: usize, threads: usize, available: u64) -> Result<u64, Error> {
    let needed = (streams * threads).saturating_sub(1) as u64 * THREAD_BYTES;
    available.checked_sub(needed).ok_or_else(|| {
        let [needed, available] = [needed, available].map(|bytes| bytes >> 20);
        ErrorKind::Memory.error(format!(
            "{streams} stream(s) of {threads} thread(s) need about {needed} MiB of memory, and {available} MiB are \
             available: try fewer streams or threads"
        ))
    })
}

fn check(graph: &Graph, batch_size: usize, streams: usize, available: u64) -> Result<(), Error> {
    let graph_batch = graph.ty(graph.inputs()[0]).shape[0] as u64;
    let per_image = graph.peak_bytes().div_ceil(graph_batch).saturating_mul(HEADROOM * streams as u64);
    let available = after_weights(graph, available);
    let fitting = available / per_image.max(1);
    if batch_size as u64 <= fitting {
        return Ok(());
    }
    let advice = match fitting {
        0 => "not even one image would fit, so try a smaller model or fewer streams".to_owned(),
        // What is available changes from moment to moment, and the advice should still hold at the next try.
        _ => format!("--batch-size {} would fit", fitting - fitting / 16),
    };
    let [needed, available] = [per_image.saturating_mul(batch_size as u64), available].map(|bytes| bytes >> 20);
    Err(ErrorKind::Memory.error(format!(
        "--batch-size {batch_size} needs about {needed} MiB of memory, and {available} MiB are available: {advice}"
    )))
}

#[cfg(test)]
mod tests {
    use icbench_graph::{Activation, DType, Op, TensorType};

    use super::*;

    #[test]
    fn the_refusal_names_a_batch_that_is_accepted() {
        let mut graph = Graph::default();
        let mut value = graph.add_input("x", TensorType::new([1, 250], DType::F32)).unwrap();
        for _ in 0..5 {
            value = graph.add("relu", Op::Unary(Activation::RELU), &[value]).unwrap();
        }
        graph.add_output(value);
        assert!(check(&graph, 10, 1, 65_000).is_ok());
        assert!(check(&graph, 11, 1, 65_000).unwrap_err().to_string().ends_with("--batch-size 10 would fit"));
        assert!(check(&graph, 11, 2, 65_000).unwrap_err().to_string().ends_with("--batch-size 5 would fit"));
        assert!(check(&graph, 1, 1, 100).unwrap_err().to_string().contains("not even one image"));
    }
}
