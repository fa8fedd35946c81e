// A workgroup to a run.

fn run(group: u32, thread: u32) {
    store_scales(group, reach_of(group, 0u, thread), thread);
}
