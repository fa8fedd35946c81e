// One product of given fragments, which shows whether the device lays them out as `fragments.wgsl` says.

fn run(group: u32, thread: u32) {
    let lefts = left_of(octet_of(lefts4(8u * thread), lefts4(8u * thread + 4u)));
    let rights = right_of(octet_of(rights4(8u * thread), rights4(8u * thread + 4u)));
    let sums = sums_of(mat2x4f(addends4(8u * thread), addends4(8u * thread + 4u)));
    let values = values_of(multiply_add(lefts, rights, sums, thread));
    set_y4(8u * thread, values[0], 4u);
    set_y4(8u * thread + 4u, values[1], 4u);
}
