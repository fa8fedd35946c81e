// The entry point of every kernel. A kernel is a prelude of constants and buffers followed by some of these files.
//
// For a buffer `x` the prelude defines `x(i)`, the element at `i`, and `x4(i)`, the four from `i` on. For one that
// is written it defines `set_x4(i, values, count)`, which stores the first `count` of four. `Num` is the type of sums.

alias Quad = vec4<Num>;

// Workgroups are numbered along rows of the grid, since one axis of it holds only 65,535. A dispatch may run just
// some of the kernel's GROUPS, from FIRST_GROUP on, and may have couriers before them (see `courier.wgsl`).
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) at: vec3u, @builtin(local_invocation_index) thread: u32) {
    let group = at.y * GRID_WIDTH + at.x;
    if group < COURIERS {
        deliver(group, thread);
    } else if LAUNCHED % GRID_WIDTH == 0u || group < LAUNCHED {
        run(FIRST_GROUP + group - COURIERS, thread);
    }
}
