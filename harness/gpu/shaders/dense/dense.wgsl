// A dense NHWC convolution on cooperative matrices, as an implicit product: a row for each output pixel,
// a column for each filter.
//
// A subgroup sums TILE_ROWS x TILE_COLUMNS matrices over its share of the depth, which goes by in chunks. While one
// chunk is multiplied from workgroup memory, the next is on its way into registers. Nothing touches a fetched value
// until it is stored, since that would wait for it.

const CHUNKS = (DEPTH_OCTETS + CHUNK - 1u) / CHUNK;
const BLOCKS_ACROSS = (OUT_C + BLOCK_COLUMNS - 1u) / BLOCK_COLUMNS;
// An odd pitch spreads a matrix's rows over the banks.
const PITCH = CHUNK + 1u;
const LEFT_ITEMS = BLOCK_ROWS * CHUNK;

var<private> next_left: array<vec4u, LEFT_ROUNDS>;
// Where the block starts in the product, and where this subgroup's matrices start in the block.
var<private> first_row: u32;
var<private> first_column: u32;
var<private> tile_row: u32;
var<private> tile_column: u32;
var<private> first_step: u32;

fn has_left(round: u32, thread: u32) -> bool {
    return (round + 1u) * THREADS <= LEFT_ITEMS || round * THREADS + thread < LEFT_ITEMS;
}

// The row of the block and the octet of the chunk that a thread moves. Neighbouring rows of a narrow chunk share
// banks, so those are taken in the order 0, 4, 1, 5.
fn left_place(round: u32, thread: u32) -> vec2u {
    let item = round * THREADS + thread;
    let turn = item / CHUNK;
    return vec2u(select(turn, (turn & ~7u) | ((turn & 1u) << 2u) | ((turn >> 1u) & 3u), CHUNK == 4u), item % CHUNK);
}

fn clamped_row(row: u32) -> u32 {
    return select(min(first_row + row, ROWS - 1u), first_row + row, ROWS % BLOCK_ROWS == 0u);
}

fn fetch_left(chunk: u32, thread: u32) {
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let place = left_place(round, thread);
        let row = clamped_row(place.x);
        let octet = chunk * CHUNK + place.y;
        let in_depth = has_left(round, thread) && (DEPTH_OCTETS % CHUNK == 0u || octet < DEPTH_OCTETS);
        next_left[round] = fetch_octet(row, octet, in_depth);
        fetch_prologue(round, row, octet);
    }
}

fn store_left(stage: u32, thread: u32) {
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let place = left_place(round, thread);
        if has_left(round, thread) {
            set_octet(stage + place.x * PITCH + place.y, prologue(round, next_left[round]));
        }
    }
}

fn run(group: u32, thread: u32) {
    // Neighbouring workgroups share their rows, which then come from the cache.
    first_row = group / BLOCKS_ACROSS * BLOCK_ROWS;
    first_column = group % BLOCKS_ACROSS * BLOCK_COLUMNS;
    let subgroup = thread / SUBGROUP;
    first_step = subgroup % DEPTH_LANES * STEPS;
    tile_column = subgroup / DEPTH_LANES % COLUMN_LANES * TILE_COLUMNS * 16u;
    tile_row = subgroup / (DEPTH_LANES * COLUMN_LANES) % ROW_LANES * TILE_ROWS * 16u;
    var sums: array<Sums, TILE_ROWS * TILE_COLUMNS>;
    // Always true, which the compiler cannot know. It would put off loads outside a branch until their use, and then
    // wait for them one by one.
    let fetches = group < GROUPS;
    if fetches {
        fetch_left(0u, thread);
        start_right(thread);
        if FETCHES_EARLY {
            start_epilogue(thread);
        }
    }
    for (var chunk = 0u; chunk < CHUNKS; chunk++) {
        let stage = chunk % STAGES * STAGE_SIZE;
        if STAGES == 1u && chunk > 0u {
            workgroupBarrier();
        }
        store_left(stage, thread);
        store_right(stage, thread);
        workgroupBarrier();
        if chunk + 1u < CHUNKS {
            fetch_left(chunk + 1u, thread);
            fetch_right(chunk + 1u, thread);
        }
        for (var step = 0u; step < STEPS; step++) { // unroll
            var rights: array<Right, TILE_COLUMNS>;
            for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                rights[column] = take_right(chunk, step, column);
            }
            for (var row = 0u; row < TILE_ROWS; row++) { // unroll
                let lefts = left_by_rows(stage + (tile_row + 16u * row) * PITCH + 2u * (first_step + step), PITCH);
                for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                    let slot = row * TILE_COLUMNS + column;
                    sums[slot] = coopMultiplyAdd(lefts, rights[column], sums[slot]);
                }
            }
        }
    }
    if !FETCHES_EARLY && fetches {
        start_epilogue(thread);
    }
    end_prologue(thread);
    for (var row = 0u; row < TILE_ROWS; row++) { // unroll
        if HAS_RESIDUAL && row + ROWS_AHEAD < TILE_ROWS && fetches {
            fetch_residuals((row + ROWS_AHEAD) % TILE_ROWS, thread);
        }
        for (var strip = 0u; strip < STRIPS; strip++) { // unroll
            if row + strip > 0u {
                workgroupBarrier();
            }
            for (var i = 0u; i < STRIP; i++) { // unroll
                coopStoreT(sums[row * TILE_COLUMNS + strip * STRIP + i], &strips[subgroup * STRIP_SIZE + 4u * i], STRIP_PITCH);
            }
            workgroupBarrier();
            emit_strip(row, strip, thread);
        }
    }
}
