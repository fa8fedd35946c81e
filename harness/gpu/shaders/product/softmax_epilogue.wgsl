// The workgroup that finishes last takes the softmax of each row of the product, which saves a dispatch.
//
// WGSL's barriers order memory within a workgroup only, and its atomics are relaxed. So each logit is passed on in an
// atomic word of its own, which is zero until the logit arrives. The first word of `exchange` counts the workgroups
// that have finished. All words are zero again after the dispatch.

var<workgroup> earlier: u32;

fn set_y4(index: u32, values: vec4f, count: u32) {
    set_logits4(index, values, count);
    for (var i = 0u; i < 4u; i++) { // unroll
        if i < count {
            // Only a NaN inverts to zero, and it stays a NaN with its last bit changed.
            atomicStore(&exchange_data[1u + index + i], max(~bitcast<u32>(values[i]), 1u));
        }
    }
}

// Reads and clears the word of one logit.
fn take_word(index: u32) -> u32 {
    return atomicExchange(&exchange_data[1u + index], 0u);
}

fn epilogue(thread: u32) {
    storageBarrier();
    if thread == 0u {
        earlier = atomicAdd(&exchange_data[0], 1u);
    }
    if workgroupUniformLoad(&earlier) + 1u < GROUPS {
        return;
    }
    for (var row = 0u; row < ROWS; row++) {
        // Asking for all words before waiting for any keeps the requests in flight together.
        var words: array<u32, SHARE>;
        for (var i = 0u; i < SHARE; i++) { // unroll
            if i * THREADS + thread < FILTERS {
                words[i] = take_word(row * FILTERS + i * THREADS + thread);
            }
        }
        var exponents: array<f32, SHARE>;
        var top = -3e38;
        for (var i = 0u; i < SHARE; i++) { // unroll
            if i * THREADS + thread < FILTERS {
                // Every workgroup has made its stores, so this waits for memory and never for another workgroup.
                while words[i] == 0u {
                    words[i] = take_word(row * FILTERS + i * THREADS + thread);
                }
                exponents[i] = BETA * bitcast<f32>(~words[i]);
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
    if thread == 0u {
        atomicStore(&exchange_data[0], 0u);
    }
}
