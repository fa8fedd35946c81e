// Nothing but products of matrices, eight a subgroup in each of ROUNDS: the peak rate of the tensor cores.

fn run(group: u32, thread: u32) {
    let angles = vec4f(1.0, 2.0, 3.0, 4.0) * f32(thread + group);
    let lefts = left_of(octet_of(sin(angles), cos(angles)));
    let rights = right_of(octet_of(cos(angles), sin(angles)));
    // Different starts keep the compiler from merging the sums.
    var sums: array<Sums, 8>;
    for (var i = 0u; i < 8u; i++) { // unroll
        sums[i] = sums_of(mat2x4f(angles + f32(i), angles - f32(i)));
    }
    for (var round = 0u; round < ROUNDS; round++) {
        for (var i = 0u; i < 8u; i++) { // unroll
            sums[i] = multiply_add(lefts, rights, sums[i], thread);
        }
    }
    var total = mat2x4f();
    for (var i = 0u; i < 8u; i++) { // unroll
        total += values_of(sums[i]);
    }
    set_y4(4u * (group * THREADS + thread), total[0] + total[1], 4u);
}
