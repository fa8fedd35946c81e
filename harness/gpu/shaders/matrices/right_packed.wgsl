// The right operand from weights that are packed as the threads take them: in panels of one step and 32 columns.

// Past the depth the left operand is zero, and past the columns nothing is stored, so any weights will do there.
fn fetch_strip(slot: u32, step: u32, column: u32, thread: u32) {
    let down = select(min(step, PANELS_DOWN - 1u), step, 8u * PANELS_DOWN % CHUNK == 0u);
    let start = 4u * first_column + column;
    let across = select(min(start / 32u, PANELS_ACROSS - 1u), start / 32u, 8u * PANELS_ACROSS % BLOCK_COLUMNS == 0u);
    let own = select(start % 32u + 2u * line_of(thread), 4u * line_of(thread), WIDTH == 2u);
    let panel = (matrix * PANELS_DOWN + down) * PANELS_ACROSS + across;
    let first = 128u * panel + own % 4u * 32u + own / 4u * 4u + part_of(thread);
    for (var i = 0u; i < STRIP_OCTETS; i++) { // unroll
        next_right[slot + i] = weights_data[first + 32u * i];
    }
}
