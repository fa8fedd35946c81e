// Nothing but products of cooperative matrices, eight a subgroup in each of ROUNDS: the peak rate of the tensor cores.

var<workgroup> operand: array<vec4<f16>, 64>;

fn run(group: u32, thread: u32) {
    if thread < 64u {
        operand[thread] = vec4<f16>(sin(vec4f(1.0, 2.0, 3.0, 4.0) * f32(thread + group)));
    }
    workgroupBarrier();
    let left = coopLoadT<coop_mat16x16<f16, A>>(&operand[0], 4u);
    let right = coopLoad<coop_mat16x16<f16, B>>(&operand[0], 4u);
    let first = (group * THREADS + thread) / SUBGROUP * 8u * 64u;
    // Different starts keep the compiler from merging the sums.
    var sums: array<coop_mat16x16<f32, C>, 8>;
    for (var i = 0u; i < 8u; i++) { // unroll
        sums[i] = coopLoadT<coop_mat16x16<f32, C>>(&y_data[first + 64u * i], 4u);
    }
    for (var round = 0u; round < ROUNDS; round++) {
        for (var i = 0u; i < 8u; i++) { // unroll
            sums[i] = coopMultiplyAdd(left, right, sums[i]);
        }
    }
    for (var i = 0u; i < 8u; i++) { // unroll
        coopStoreT(sums[i], &y_data[first + 64u * i], 4u);
    }
}
