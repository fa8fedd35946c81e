// A block of a matrix product on fragments. A subgroup sums TILE_ROWS x TILE_COLUMNS matrices over its share of the
// depth, which goes by in chunks. While one chunk is multiplied, the next is on its way into registers. Nothing touches
// a fetched value until it is needed, since that would wait for it.
//
// A `left_`, a `right_` and an `output_` file say where the operands come from and where the sums go.

// The thread's octets of the right operand: for each step of a chunk, two of each matrix.
var<private> next_right: array<vec4u, STEPS * 2u * TILE_COLUMNS>;
// Where this subgroup's matrices start in the block, and its steps in a chunk.
var<private> tile_row: u32;
var<private> tile_column: u32;
var<private> first_step: u32;

fn fetch_right(chunk: u32, step: u32, thread: u32) {
    for (var strip = 0u; strip < STRIPS; strip++) { // unroll
        let slot = (step * STRIPS + strip) * 2u * WIDTH;
        fetch_strip(slot, chunk * CHUNK / 8u + first_step + step, tile_column + 16u * WIDTH * strip, thread);
    }
}

// The row of the block and the column of the block at which a piece starts.
fn piece_place(number: u32, thread: u32) -> vec2u {
    let row = tile_row + number / (2u * STRIPS) * 16u + number % 2u * 8u + line_of(thread);
    return vec2u(row, tile_column + (number / 2u % STRIPS * 4u + part_of(thread)) * 4u * WIDTH);
}

fn emit_piece(number: u32, piece: mat2x4f, thread: u32) {
    let place = piece_place(number, thread);
    finish_piece(place.x, place.y, piece * row_scale(place.x));
}

fn first_quads(number: u32, thread: u32) -> mat2x4f {
    let place = piece_place(number, thread);
    var piece = mat2x4f();
    if first_step == 0u {
        piece = start_piece(place.x, place.y);
    }
    return regrouped(piece);
}

fn run(group: u32, thread: u32) {
    enter_block(group);
    let subgroup = thread / 32u;
    first_step = subgroup % DEPTH_LANES * STEPS;
    tile_column = subgroup / DEPTH_LANES % COLUMN_LANES * TILE_COLUMNS * 16u;
    tile_row = subgroup / (DEPTH_LANES * COLUMN_LANES) % ROW_LANES * TILE_ROWS * 16u;
    // Always true, which the compiler cannot know. It would put off loads outside a branch until their use, and then
    // wait for them one by one.
    if group < GROUPS {
        start_left(thread);
        for (var step = 0u; step < STEPS; step++) { // unroll
            fetch_right(0u, step, thread);
        }
    }
    var sums: array<Sums, TILE_ROWS * TILE_COLUMNS>;
    for (var strip = 0u; strip < ALL_STRIPS; strip++) { // unroll
        let top = first_quads(2u * strip, thread);
        let bottom = first_quads(2u * strip + 1u, thread);
        for (var i = 0u; i < WIDTH; i++) { // unroll
            sums[strip * WIDTH + i] = sums_of(mat2x4f(vec4f(top[i].xz, bottom[i].xz), vec4f(top[i].yw, bottom[i].yw)));
        }
    }
    for (var chunk = 0u; chunk < CHUNKS; chunk++) {
        start_chunk(chunk, thread);
        for (var step = 0u; step < STEPS; step++) { // unroll
            var rights: array<Right, 2u * TILE_COLUMNS>;
            for (var slot = 0u; slot < RIGHT_HALVES; slot++) { // unroll
                let first = 2u * (step * TILE_COLUMNS + slot % TILE_COLUMNS);
                rights[slot] = right_half(next_right[first], next_right[first + 1u], slot / TILE_COLUMNS);
            }
            for (var row = 0u; row < TILE_ROWS; row++) { // unroll
                let top = take_left(chunk, step, 2u * row, thread);
                let bottom = take_left(chunk, step, 2u * row + 1u, thread);
                for (var half = 0u; half < 2u; half++) { // unroll
                    let lefts = left_half(top, bottom, half);
                    for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                        let slot = row * TILE_COLUMNS + column;
                        sums[slot] = multiply_add(lefts, rights[half * TILE_COLUMNS + column], sums[slot], thread);
                    }
                }
            }
            // The last chunk is fetched twice. After a branch around the loads, the driver would copy their registers,
            // and so wait for them.
            if CHUNKS > 1u {
                refill_left(min(chunk + 1u, CHUNKS - 1u), step, thread);
                fetch_right(min(chunk + 1u, CHUNKS - 1u), step, thread);
            }
        }
    }
    end_prologue(thread);
    for (var strip = 0u; strip < ALL_STRIPS; strip++) { // unroll
        let first = values_of(sums[strip * WIDTH]);
        let last = values_of(sums[strip * WIDTH + WIDTH - 1u]);
        pieces[2u * strip] = piece_of(first, last, 0u);
        pieces[2u * strip + 1u] = piece_of(first, last, 1u);
    }
    fold_and_emit(thread);
}
