// Stages a left operand that comes in octets.

const CHUNK_OCTETS = CHUNK / 2u;
const LEFT_ITEMS = BLOCK_ROWS * CHUNK_OCTETS;

// The row of the block and the octet of the chunk that a thread moves.
fn item_place(round: u32, thread: u32) -> vec2u {
    if THREADS % CHUNK_OCTETS == 0u {
        return vec2u(round * (THREADS / CHUNK_OCTETS) + thread / CHUNK_OCTETS, thread % CHUNK_OCTETS);
    }
    let item = round * THREADS + thread;
    return vec2u(item / CHUNK_OCTETS, item % CHUNK_OCTETS);
}

fn fetch_left(chunk: u32, thread: u32) {
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let place = item_place(round, thread);
        fetch_slot(round, chunk, select(0u, place.x, has_item(round, thread)), place.y, has_item(round, thread));
    }
}

fn store_left(chunk: u32, thread: u32) {
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let place = item_place(round, thread);
        if has_item(round, thread) {
            tiles[staged_at(chunk, place.x, place.y)] = prologue(round, next_left[round]);
        }
    }
}
