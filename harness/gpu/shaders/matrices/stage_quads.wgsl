// Stages any left operand, from quads of RUN rows.

const LEFT_ITEMS = BLOCK_ROWS / RUN * CHUNK;

var<private> next_left: array<array<vec2u, RUN>, LEFT_ROUNDS>;

fn fetch_left(chunk: u32, thread: u32) {
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if has_item(round, thread) {
            let values = block_left(item / CHUNK * RUN, chunk * CHUNK + item % CHUNK);
            for (var i = 0u; i < RUN; i++) { // unroll
                next_left[round][i] = bitcast<vec2u>(vec4<f16>(values[i]));
            }
        }
    }
}

fn store_left(chunk: u32, thread: u32) {
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if has_item(round, thread) {
            let first = staged_at(chunk, item / CHUNK * RUN, item % CHUNK / 2u);
            for (var i = 0u; i < RUN; i++) { // unroll
                tiles[first + 4u * i][item % 2u * 2u] = next_left[round][i].x;
                tiles[first + 4u * i][item % 2u * 2u + 1u] = next_left[round][i].y;
            }
        }
    }
}
