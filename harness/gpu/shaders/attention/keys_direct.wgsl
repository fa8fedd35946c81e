// Each subgroup fetches all the keys and values that it multiplies, a block ahead.

var<private> own_values: array<array<vec4u, 2u * STRIPS>, KEY_TILE>;

fn fetch_block(block: u32, thread: u32) {
    for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
        fetch_keys(tile, first_key(block, tile), thread);
    }
    for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
        fetch_values(tile, first_key(block, tile), thread);
    }
}

fn start_keys(thread: u32) {
    fetch_block(0u, thread);
}

fn start_block(block: u32, thread: u32) {}

fn take_keys(tile: u32, step: u32, half: u32, thread: u32) -> vec4u {
    return next_keys[tile][step][half];
}

fn end_scores(block: u32, thread: u32) {
    for (var tile = 0u; tile < KEY_TILE; tile++) { // unroll
        for (var strip = 0u; strip < STRIPS; strip++) { // unroll
            own_values[tile][2u * strip] = values_matrix(next_values[tile][strip], 0u);
            own_values[tile][2u * strip + 1u] = values_matrix(next_values[tile][strip], 1u);
        }
    }
    // Past the last block too: a branch around the loads would make the driver wait for them.
    if KEY_BLOCKS > 1u {
        fetch_block(block + 1u, thread);
    }
}

fn take_values(tile: u32, strip: u32, i: u32, thread: u32) -> vec4u {
    return own_values[tile][2u * strip + i];
}
