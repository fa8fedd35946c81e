//! Shares a few buffers between a graph's values. wgpu tracks whole buffers, so they are not parts of one arena.

use std::collections::HashMap;

use icbench_graph::ValueId;

use crate::context::Context;
use crate::kernel::{Kernel, Operand};

#[derive(Clone)]
pub struct MemoryPlan {
    /// The size of each buffer.
    pub sizes: Vec<u64>,
    /// The buffer of each value that a kernel or the host uses. A probe has one to itself.
    pub slots: HashMap<ValueId, usize>,
}

impl MemoryPlan {
    /// The first `prefix` kernels may run several times, each time for other images.
    pub fn new<'k>(ctx: &Context, kernels: impl Iterator<Item = &'k Kernel>, prefix: usize) -> Self {
        let stored = |ids: &[ValueId]| -> Vec<_> {
            let root = |&id| if let Operand::Value(root) = ctx.view(id).operand { Some(root) } else { None };
            ids.iter().filter_map(root).collect()
        };
        let graph = ctx.graph;
        let probes = stored(graph.probes());
        // The upload is the first step, and the read-back the last.
        let work = kernels.map(|kernel| kernel.values().map(|(id, _)| id).collect());
        let ends = [stored(graph.outputs()), probes.clone()].concat();
        let mut steps: Vec<Vec<_>> = [stored(graph.inputs())].into_iter().chain(work).chain([ends]).collect();
        // A workgroup may reach back into the slice before, so all that the prefix uses is live throughout it.
        let used = steps[..=prefix].concat();
        steps[0].extend(&used);
        steps[prefix].extend(used);
        let last_use: HashMap<_, _> =
            steps.iter().enumerate().flat_map(|(at, ids)| ids.iter().map(move |&id| (id, at))).collect();

        let mut plan = Self { sizes: Vec::new(), slots: HashMap::new() };
        let mut free_after: Vec<usize> = Vec::new();
        for (at, id) in steps.iter().enumerate().flat_map(|(at, ids)| ids.iter().map(move |&id| (at, id))) {
            if plan.slots.contains_key(&id) {
                continue;
            }
            let bytes = ctx.view(id).bytes() as u64;
            let free = (0..free_after.len()).filter(|&slot| free_after[slot] < at && !probes.contains(&id));
            // The smallest that is large enough, or else the one that must grow least.
            let slot = free.min_by_key(|&slot| (plan.sizes[slot] < bytes, plan.sizes[slot].abs_diff(bytes)));
            let slot = slot.unwrap_or_else(|| {
                plan.sizes.push(0);
                free_after.push(0);
                free_after.len() - 1
            });
            plan.sizes[slot] = plan.sizes[slot].max(bytes);
            free_after[slot] = last_use[&id];
            plan.slots.insert(id, slot);
        }
        plan
    }
}
