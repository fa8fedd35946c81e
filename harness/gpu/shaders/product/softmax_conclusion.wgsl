// The workgroup that finishes last takes the softmax of each row of the product, which saves a dispatch.
// `y` is coherent between workgroups. `finished` counts them, and is zero between runs.

var<workgroup> earlier: u32;

fn conclude(thread: u32) {
    storageBarrier();
    if thread == 0u {
        earlier = atomicAdd(&finished[0], 1u);
    }
    if workgroupUniformLoad(&earlier) + 1u < GROUPS {
        return;
    }
    storageBarrier();
    for (var row = 0u; row < ROWS; row++) {
        var exponents: array<f32, SHARE>;
        var top = -3e38;
        for (var i = 0u; i < SHARE; i++) { // unroll
            exponents[i] = BETA * y(row * FILTERS + min(i * THREADS + thread, FILTERS - 1u));
            top = max(top, exponents[i]);
        }
        top = across_lanes(top, thread, true);
        var total = 0.0;
        for (var i = 0u; i < SHARE; i++) { // unroll
            exponents[i] = exp(exponents[i] - top);
            total += select(0.0, exponents[i], i * THREADS + thread < FILTERS);
        }
        total = across_lanes(total, thread, false);
        for (var i = 0u; i < SHARE; i++) { // unroll
            if i * THREADS + thread < FILTERS {
                set_scores4(row * FILTERS + i * THREADS + thread, vec4f(exponents[i] / total), 1u);
            }
        }
    }
    if thread == 0u {
        atomicStore(&finished[0], 0u);
    }
}
