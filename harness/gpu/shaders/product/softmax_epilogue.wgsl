// The workgroup that finishes last takes the softmax of each row of the product, which saves a dispatch.
// `exchange` has a counter, and then a word for each logit.

fn set_y4(index: u32, values: vec4f, count: u32) {
    set_logits4(index, values, count);
    for (var i = 0u; i < 4u; i++) { // unroll
        if i < count {
            post(1u + index + i, values[i]);
        }
    }
}

fn epilogue(thread: u32) {
    if !is_last(0u, GROUPS, thread) {
        return;
    }
    for (var row = 0u; row < ROWS; row++) {
        let first_slot = 1u + row * FILTERS + thread;
        var words: array<u32, SHARE>;
        for (var i = 0u; i < SHARE; i++) { // unroll
            if i * THREADS + thread < FILTERS {
                words[i] = request(first_slot + i * THREADS);
            }
        }
        var exponents: array<f32, SHARE>;
        var top = -3e38;
        for (var i = 0u; i < SHARE; i++) { // unroll
            if i * THREADS + thread < FILTERS {
                exponents[i] = BETA * receive(first_slot + i * THREADS, words[i]);
                top = max(top, exponents[i]);
            }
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
}
