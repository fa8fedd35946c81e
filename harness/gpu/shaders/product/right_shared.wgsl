// The right operand of `matrices.wgsl` by way of workgroup memory, where it follows the left one and subgroups share it.

const RIGHT_PITCH = BLOCK_COLUMNS + 2u;
const RIGHT_SIZE = 4u * CHUNK * RIGHT_PITCH;
const RIGHT_ACROSS = BLOCK_COLUMNS / RIGHT_WIDTH;
const RIGHT_ITEMS = 4u * CHUNK * RIGHT_ACROSS;

var<private> next_right: array<vec4u, RIGHT_ROUNDS>;

fn start_right(thread: u32) {
    fetch_right(0u, thread);
}

fn fetch_right(chunk: u32, thread: u32) {
    for (var round = 0u; round < RIGHT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= RIGHT_ITEMS || item < RIGHT_ITEMS {
            next_right[round] = right_piece(4u * chunk * CHUNK + item / RIGHT_ACROSS, item % RIGHT_ACROSS * RIGHT_WIDTH);
        }
    }
}

fn store_right(stage: u32, thread: u32) {
    for (var round = 0u; round < RIGHT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= RIGHT_ITEMS || item < RIGHT_ITEMS {
            put(stage + LEFT_SIZE + item / RIGHT_ACROSS * RIGHT_PITCH, item % RIGHT_ACROSS, RIGHT_WIDTH, next_right[round]);
        }
    }
}

fn take_right(chunk: u32, step: u32, column: u32) -> Right {
    let line = chunk % STAGES * STAGE_SIZE + LEFT_SIZE + 16u * (first_step + step) * RIGHT_PITCH;
    return coopLoadT<Right>(&shared_tiles[line + 4u * (first_matrix + column)], RIGHT_PITCH);
}
