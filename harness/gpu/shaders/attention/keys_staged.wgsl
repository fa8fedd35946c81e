// Each subgroup fetches at most one matrix of a block's keys and values, and all take them from workgroup memory.
// Nothing is fetched ahead, which leaves the registers for a long block. Other workgroups fill the wait.

// A matrix has a pair of octets for each step of its keys, and then for each strip of its values.
fn staged_at(tile: u32, pair: u32, i: u32, thread: u32) -> u32 {
    return ((tile * (DEPTH_STEPS + STRIPS) + pair) * 2u + i) * 32u + thread % 32u;
}

fn start_keys(thread: u32) {}

fn start_block(block: u32, thread: u32) {
    let tile = min(thread / 32u, KEY_TILE - 1u);
    fetch_keys(0u, first_key(block, tile), thread);
    fetch_values(0u, first_key(block, tile), thread);
    workgroupBarrier();
    if thread < 32u * KEY_TILE {
        for (var i = 0u; i < 2u; i++) { // unroll
            for (var step = 0u; step < DEPTH_STEPS; step++) { // unroll
                tiles[staged_at(tile, step, i, thread)] = next_keys[0][step][i];
            }
            for (var strip = 0u; strip < STRIPS; strip++) { // unroll
                tiles[staged_at(tile, DEPTH_STEPS + strip, i, thread)] = values_matrix(next_values[0][strip], i);
            }
        }
    }
    workgroupBarrier();
}

fn take_keys(tile: u32, step: u32, half: u32, thread: u32) -> vec4u {
    return tiles[staged_at(tile, step, half, thread)];
}

fn end_scores(block: u32, thread: u32) {}

fn take_values(tile: u32, strip: u32, i: u32, thread: u32) -> vec4u {
    return tiles[staged_at(tile, DEPTH_STEPS + strip, i, thread)];
}
