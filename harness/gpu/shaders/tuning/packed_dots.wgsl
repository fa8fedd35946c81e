// Nothing but dot products of four bytes, 64 a thread in each of ROUNDS: the device's peak rate for int8.

fn run(group: u32, thread: u32) {
    var sums: array<i32, 16>;
    for (var i = 0u; i < 16u; i++) { // unroll
        sums[i] = i32(thread + i);
    }
    for (var round = 0u; round < ROUNDS; round++) {
        // Each product reads another sum, so that the compiler can take none out of the loop.
        for (var i = 0u; i < 64u; i++) { // unroll
            sums[i % 16u] += dot4I8Packed(bitcast<u32>(sums[(i + 1u) % 16u]), thread);
        }
    }
    set_y4(4u * (group * THREADS + thread), vec4f(vec4i(sums[0], sums[4], sums[8], sums[12])), 4u);
}
