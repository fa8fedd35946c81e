// The right operand of `matrices.wgsl` straight from weights that are packed as whole matrices, column by column.
// That spares workgroup memory, whose bandwidth bounds the product. Each matrix is fetched a chunk ahead.

const RIGHT_SIZE = 0u;
const FRAGMENTS_DOWN = (DEPTH + 15u) / 16u;
const FRAGMENTS_ACROSS = (COLUMNS + 3u) / 4u;

var<private> next_right: array<Right, STEPS * TILE_COLUMNS>;

// Past the depth the left operand is zero, and past the columns nothing is stored, so any matrix will do there.
fn fragment(chunk: u32, step: u32, column: u32) -> Right {
    let down = min(chunk * (CHUNK / 4u) + first_step + step, FRAGMENTS_DOWN - 1u);
    let across = min(first_column / 4u + first_matrix + column, FRAGMENTS_ACROSS - 1u);
    return coopLoad<Right>(&weights_data[((matrix * FRAGMENTS_DOWN + down) * FRAGMENTS_ACROSS + across) * 64u], 4u);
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
