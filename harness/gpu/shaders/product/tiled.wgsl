// A matrix product with register tiles. A thread sums TILE_ROWS x TILE_COLUMNS quads over its share of the depth.
//
// The depth goes by in chunks. While one is multiplied from workgroup memory, the next is on its way into registers.
// With DEPTH_LANES above 1 the depth is split between threads, which add up their sums at the end: this split-K gives a
// small layer enough threads. Unless STAGED, the right operand stays in registers, which pays if few threads share it.

// An odd pitch spreads a column of the left block over the banks.
const LEFT_PITCH = CHUNK | 1u;
const LEFT_SIZE = BLOCK_ROWS * LEFT_PITCH;
const STAGE_SIZE = LEFT_SIZE + select(0u, RIGHT_ITEMS, STAGED);
const LEFT_ITEMS = BLOCK_ROWS / RUN * CHUNK;
const RIGHT_ITEMS = 4u * CHUNK * BLOCK_COLUMNS;

var<workgroup> shared_tiles: array<Quad, SHARED_SIZE>;
var<private> lane_row: u32;
var<private> lane_column: u32;
var<private> lane_depth: u32;
var<private> next_left: array<array<Quad, RUN>, LEFT_ROUNDS>;
var<private> next_right: array<Quad, RIGHT_ROUNDS>;
var<private> own_right: array<Quad, RIGHT_ROUNDS>;
var<private> sums: array<Quad, TILE_ROWS * TILE_COLUMNS>;
var<private> row_offsets: array<Num, TILE_ROWS>;

fn fetch(chunk: u32, thread: u32) {
    for (var round = 0u; round < RIGHT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if !STAGED {
            let k = 4u * (chunk * CHUNK + lane_depth + round / (4u * TILE_COLUMNS) * DEPTH_LANES) + round / TILE_COLUMNS % 4u;
            next_right[round] = block_right(k, lane_column + round % TILE_COLUMNS * COLUMN_LANES);
        } else if RIGHT_ITEMS % THREADS == 0u || item < RIGHT_ITEMS {
            next_right[round] = block_right(4u * chunk * CHUNK + item / BLOCK_COLUMNS, item % BLOCK_COLUMNS);
        }
    }
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= LEFT_ITEMS || item < LEFT_ITEMS {
            next_left[round] = block_left(item / CHUNK * RUN, chunk * CHUNK + item % CHUNK);
        }
    }
}

fn store_shared(stage: u32, thread: u32) {
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= LEFT_ITEMS || item < LEFT_ITEMS {
            for (var i = 0u; i < RUN; i++) { // unroll
                shared_tiles[stage + (item / CHUNK * RUN + i) * LEFT_PITCH + item % CHUNK] = next_left[round][i];
            }
        }
    }
    for (var round = 0u; round < RIGHT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if !STAGED {
            own_right[round] = next_right[round];
        } else if RIGHT_ITEMS % THREADS == 0u || item < RIGHT_ITEMS {
            shared_tiles[stage + LEFT_SIZE + item] = next_right[round];
        }
    }
}

fn multiply(stage: u32) {
    for (var step = 0u; step < STEPS; step++) { // unroll
        let quad = lane_depth + step * DEPTH_LANES;
        var lefts: array<Quad, TILE_ROWS>;
        for (var row = 0u; row < TILE_ROWS; row++) { // unroll
            lefts[row] = shared_tiles[stage + (lane_row + row * ROW_LANES) * LEFT_PITCH + quad];
            row_offsets[row] += row_offset(lefts[row]);
        }
        for (var k = 0u; k < 4u; k++) { // unroll
            for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                var weights = own_right[((step * 4u + k) * TILE_COLUMNS + column) % RIGHT_ROUNDS];
                if STAGED {
                    weights = shared_tiles[stage + LEFT_SIZE + (4u * quad + k) * BLOCK_COLUMNS + lane_column + column * COLUMN_LANES];
                }
                for (var row = 0u; row < TILE_ROWS; row++) { // unroll
                    sums[row * TILE_COLUMNS + column] += times(weights, lefts[row][k]);
                }
            }
        }
    }
}

// Adds up the depth lanes' sums through workgroup memory, FOLD quads of each thread at a time.
fn fold_and_emit(thread: u32) {
    const LANES = ROW_LANES * COLUMN_LANES;
    for (var round = 0u; round < FOLD_ROUNDS; round++) { // unroll
        workgroupBarrier();
        for (var i = 0u; i < FOLD; i++) { // unroll
            shared_tiles[(lane_depth * FOLD + i) * LANES + thread % LANES] = sums[round * FOLD + i];
        }
        workgroupBarrier();
        for (var item = thread; item < FOLD * LANES; item += THREADS) {
            var total = Quad();
            for (var lane = 0u; lane < DEPTH_LANES; lane++) {
                total += shared_tiles[lane * FOLD * LANES + item];
            }
            let slot = round * FOLD + item / LANES;
            let row = item / COLUMN_LANES % ROW_LANES + slot / TILE_COLUMNS * ROW_LANES;
            block_emit(row, item % COLUMN_LANES + slot % TILE_COLUMNS * COLUMN_LANES, total);
        }
    }
}

fn run(group: u32, thread: u32) {
    enter_block(group);
    lane_column = thread % COLUMN_LANES;
    lane_row = thread / COLUMN_LANES % ROW_LANES;
    lane_depth = select(thread / (COLUMN_LANES * ROW_LANES), 0u, DEPTH_LANES == 1u);
    fetch(0u, thread);
    for (var chunk = 0u; chunk < CHUNKS; chunk++) {
        let stage = chunk % STAGES * STAGE_SIZE;
        if STAGES == 1u && chunk > 0u {
            workgroupBarrier();
        }
        store_shared(stage, thread);
        workgroupBarrier();
        if chunk + 1u < CHUNKS {
            fetch(chunk + 1u, thread);
        }
        multiply(stage);
    }
    for (var row = 0u; row < TILE_ROWS; row++) { // unroll
        for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
            sums[row * TILE_COLUMNS + column] -= Quad(row_offsets[row]);
        }
    }
    if DEPTH_LANES > 1u {
        fold_and_emit(thread);
    } else {
        for (var row = 0u; row < TILE_ROWS; row++) { // unroll
            for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                block_emit(lane_row + row * ROW_LANES, lane_column + column * COLUMN_LANES, sums[row * TILE_COLUMNS + column]);
            }
        }
    }
    epilogue(thread);
}
