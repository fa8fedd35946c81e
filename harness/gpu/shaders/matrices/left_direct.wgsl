// The left operand's octets straight into fragments. That pays where few subgroups would share them.

fn start_left(thread: u32) {
    for (var step = 0u; step < STEPS; step++) { // unroll
        refill_left(0u, step, thread);
    }
}

fn start_chunk(chunk: u32, thread: u32) {}

// The thread's octet of one of the subgroup's bands of eight rows.
fn take_left(chunk: u32, step: u32, band: u32, thread: u32) -> vec4u {
    return prologue(step * BANDS + band, next_left[step * BANDS + band]);
}

fn refill_left(chunk: u32, step: u32, thread: u32) {
    for (var band = 0u; band < BANDS; band++) { // unroll
        let row = tile_row + 8u * band + line_of(thread);
        fetch_slot(step * BANDS + band, chunk, row, 4u * (first_step + step) + part_of(thread), true);
    }
}
