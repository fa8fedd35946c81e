// Fetches a matrix of 16 keys, and their values, into one of a thread's FETCHED_TILES slots.

// An octet of each step of two keys.
var<private> next_keys: array<array<array<vec4u, 2>, DEPTH_STEPS>, FETCHED_TILES>;
// A quad of each strip of four keys.
var<private> next_values: array<array<array<vec2u, 4>, STRIPS>, FETCHED_TILES>;

// The keys of a thread's four scores in a row, which are also those whose values it holds.
fn own_keys(first: u32, thread: u32) -> vec4u {
    return first + 2u * part_of(thread) + vec4u(0u, 1u, 8u, 9u);
}

fn fetch_keys(slot: u32, first: u32, thread: u32) {
    for (var half = 0u; half < 2u; half++) { // unroll
        let start = key_start(first + 8u * half + line_of(thread));
        for (var step = 0u; step < DEPTH_STEPS; step++) { // unroll
            next_keys[slot][step][half] = key_octet(start, 4u * step + part_of(thread));
        }
    }
}

fn fetch_values(slot: u32, first: u32, thread: u32) {
    for (var i = 0u; i < 4u; i++) { // unroll
        let start = value_start(own_keys(first, thread)[i]);
        for (var strip = 0u; strip < STRIPS; strip++) { // unroll
            next_values[slot][strip][i] = value_halves(start, 8u * strip + line_of(thread));
        }
    }
}

// One of a strip's two matrices of values. Its pairs are of two keys, where those in memory are of two channels.
fn values_matrix(quads: array<vec2u, 4>, i: u32) -> vec4u {
    let even = vec2u(quads[0][i], quads[2][i]);
    let odd = vec2u(quads[1][i], quads[3][i]);
    let firsts = (even & vec2u(0xffffu)) | (odd << vec2u(16u));
    let seconds = (even >> vec2u(16u)) | (odd & vec2u(0xffff0000u));
    return vec4u(firsts, seconds);
}
