// Nothing but multiply-adds, 64 a thread in each of ROUNDS: the device's peak rate, and work to keep its clocks up.

fn run(group: u32, thread: u32) {
    let factor = 1.0 - f32(thread) * 1e-6;
    var sums = mat4x4f(vec4f(0.0, 1.0, 2.0, 3.0), vec4f(4.0, 5.0, 6.0, 7.0), vec4f(8.0, 9.0, 10.0, 11.0), vec4f(12.0, 13.0, 14.0, 15.0));
    for (var round = 0u; round < ROUNDS; round++) {
        for (var i = 0u; i < 16u; i++) { // unroll
            sums[i % 4u] = fma(sums[i % 4u], vec4f(factor), vec4f(0.5));
        }
    }
    set_y4(4u * (group * THREADS + thread), sums[0] + sums[1] + sums[2] + sums[3], 4u);
}
