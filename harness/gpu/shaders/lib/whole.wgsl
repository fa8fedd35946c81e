// The entry point of a dispatch that runs all of a kernel's GROUPS. They are numbered along rows of the grid, since
// one axis of it holds only 65,535.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) at: vec3u, @builtin(local_invocation_index) thread: u32) {
    let group = at.y * GRID_WIDTH + at.x;
    if GROUPS % GRID_WIDTH == 0u || group < GROUPS {
        run(group, thread);
    }
}
