// The left operand by way of workgroup memory, where subgroups share it. `fetch_left` and `store_left` move a chunk.

// The padding lets neighbouring threads store two steps of a row to different banks.
const STEP_PITCH = 4u * BLOCK_ROWS + 4u;

fn staged_at(chunk: u32, row: u32, octet: u32) -> u32 {
    return (chunk % STAGES * CHUNK / 8u + octet / 4u) * STEP_PITCH + 4u * row + octet % 4u;
}

fn start_left(thread: u32) {
    fetch_left(0u, thread);
}

fn start_chunk(chunk: u32, thread: u32) {
    if STAGES == 1u && chunk > 0u {
        workgroupBarrier();
    }
    store_left(chunk, thread);
    workgroupBarrier();
    if chunk + 1u < CHUNKS {
        fetch_left(chunk + 1u, thread);
    }
}

// The thread's octet of one of the subgroup's bands of eight rows.
fn take_left(chunk: u32, step: u32, band: u32, thread: u32) -> vec4u {
    return tiles[staged_at(chunk, tile_row, 4u * first_step) + thread % 32u + step * STEP_PITCH + 32u * band];
}

fn refill_left(chunk: u32, step: u32, thread: u32) {}

fn has_item(round: u32, thread: u32) -> bool {
    return (round + 1u) * THREADS <= LEFT_ITEMS || round * THREADS + thread < LEFT_ITEMS;
}
