// The weights straight into matrices, each a chunk ahead. That pays where few subgroups would share them.

var<private> next_right: array<Right, STEPS * TILE_COLUMNS>;

// Past the depth the left operand is zero, and past the filters nothing is stored, so any matrix will do there.
fn fragment(chunk: u32, step: u32, column: u32) -> Right {
    let down = min(chunk * (CHUNK / 2u) + first_step + step, FRAGMENTS_DOWN - 1u);
    let across = min((first_column + tile_column) / 16u + column, FRAGMENTS_ACROSS - 1u);
    return coopLoad<Right>(&weights_data[(down * FRAGMENTS_ACROSS + across) * 64u], 4u);
}

fn start_right(thread: u32) {
    for (var slot = 0u; slot < RIGHT_ROUNDS; slot++) { // unroll
        next_right[slot] = fragment(0u, slot / TILE_COLUMNS, slot % TILE_COLUMNS);
    }
}

fn fetch_right(chunk: u32, thread: u32) {}

fn store_right(stage: u32, thread: u32) {}

fn take_right(chunk: u32, step: u32, column: u32) -> Right {
    let taken = next_right[step * TILE_COLUMNS + column];
    if CHUNKS > 1u {
        next_right[step * TILE_COLUMNS + column] = fragment(chunk + 1u, step, column);
    }
    return taken;
}
