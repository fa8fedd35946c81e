// The weights by way of workgroup memory, where they follow the left operand and subgroups share them.

const RIGHT_ITEMS = BLOCK_COLUMNS * CHUNK;

var<private> next_right: array<vec4u, RIGHT_ROUNDS>;

fn has_right(round: u32, thread: u32) -> bool {
    return (round + 1u) * THREADS <= RIGHT_ITEMS || round * THREADS + thread < RIGHT_ITEMS;
}

// The column of the block and the octet of the chunk. Eight neighbouring threads take eight columns, and so all banks.
fn right_place(round: u32, thread: u32) -> vec2u {
    let item = round * THREADS + thread;
    return vec2u(item / 16u * 8u % BLOCK_COLUMNS + item % 8u, item / (2u * BLOCK_COLUMNS) * 2u + item / 8u % 2u);
}

fn start_right(thread: u32) {
    fetch_right(0u, thread);
}

// Past the depth the left operand is zero, and past the filters nothing is stored, so any weights will do there.
fn fetch_right(chunk: u32, thread: u32) {
    const COLUMNS = 16u * FRAGMENTS_ACROSS;
    for (var round = 0u; round < RIGHT_ROUNDS; round++) { // unroll
        let place = right_place(round, thread);
        let step = chunk * (CHUNK / 2u) + place.y / 2u;
        let down = select(min(step, FRAGMENTS_DOWN - 1u), step, DEPTH_OCTETS % CHUNK == 0u);
        let column = select(min(first_column + place.x, COLUMNS - 1u), first_column + place.x, COLUMNS % BLOCK_COLUMNS == 0u);
        if has_right(round, thread) {
            next_right[round] = weights_data[(down * COLUMNS + column) * 2u + place.y % 2u];
        }
    }
}

fn store_right(stage: u32, thread: u32) {
    for (var round = 0u; round < RIGHT_ROUNDS; round++) { // unroll
        let place = right_place(round, thread);
        if has_right(round, thread) {
            set_octet(stage + (BLOCK_ROWS + place.x) * PITCH + place.y, next_right[round]);
        }
    }
}

fn take_right(chunk: u32, step: u32, column: u32) -> Right {
    let line = chunk % STAGES * STAGE_SIZE + (BLOCK_ROWS + tile_column + 16u * column) * PITCH;
    return right_by_columns(line + 2u * (first_step + step), PITCH);
}
