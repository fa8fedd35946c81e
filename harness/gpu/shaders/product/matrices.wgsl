// A matrix product on cooperative matrices: f16 operands, f32 sums. It is laid out as `tiled.wgsl` is, with a subgroup
// in place of a thread and a 16 x 16 matrix in place of a quad. Operands arrive in pieces of one or two quads.

alias Halves = vec4<f16>;
alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;

// Sixteen spare bytes spread a matrix's rows over the banks, and keep them aligned.
const LEFT_PITCH = CHUNK + 2u;
const RIGHT_PITCH = BLOCK_COLUMNS + 2u;
const LEFT_SIZE = BLOCK_ROWS * LEFT_PITCH;
const STAGE_SIZE = LEFT_SIZE + 4u * CHUNK * RIGHT_PITCH;
const LEFT_ACROSS = CHUNK / LEFT_WIDTH;
const RIGHT_ACROSS = BLOCK_COLUMNS / RIGHT_WIDTH;
const LEFT_ITEMS = BLOCK_ROWS / RUN * LEFT_ACROSS;
const RIGHT_ITEMS = 4u * CHUNK * RIGHT_ACROSS;
const MATRIX_QUADS = 64u;

// The sums leave through `outbox`, a matrix for each subgroup, since their place in a subgroup's registers is hidden.
var<workgroup> outbox: array<vec4f, THREADS / SUBGROUP * MATRIX_QUADS>;
var<workgroup> shelf: array<Halves, STAGES * STAGE_SIZE>;
var<private> next_left: array<array<Halves, RUN * LEFT_WIDTH>, LEFT_ROUNDS>;
var<private> next_right: array<array<Halves, RIGHT_WIDTH>, RIGHT_ROUNDS>;

fn fetch(chunk: u32, thread: u32) {
    for (var round = 0u; round < RIGHT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= RIGHT_ITEMS || item < RIGHT_ITEMS {
            next_right[round] = right_piece(4u * chunk * CHUNK + item / RIGHT_ACROSS, item % RIGHT_ACROSS * RIGHT_WIDTH);
        }
    }
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= LEFT_ITEMS || item < LEFT_ITEMS {
            next_left[round] = left_piece(item / LEFT_ACROSS * RUN, chunk * CHUNK + item % LEFT_ACROSS * LEFT_WIDTH);
        }
    }
}

fn shelve(stage: u32, thread: u32) {
    for (var round = 0u; round < RIGHT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= RIGHT_ITEMS || item < RIGHT_ITEMS {
            let at = stage + LEFT_SIZE + item / RIGHT_ACROSS * RIGHT_PITCH + item % RIGHT_ACROSS * RIGHT_WIDTH;
            for (var part = 0u; part < RIGHT_WIDTH; part++) { // unroll
                shelf[at + part] = next_right[round][part];
            }
        }
    }
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= LEFT_ITEMS || item < LEFT_ITEMS {
            for (var i = 0u; i < RUN; i++) { // unroll
                let at = stage + (item / LEFT_ACROSS * RUN + i) * LEFT_PITCH + item % LEFT_ACROSS * LEFT_WIDTH;
                for (var part = 0u; part < LEFT_WIDTH; part++) { // unroll
                    shelf[at + part] = next_left[round][i * LEFT_WIDTH + part];
                }
            }
        }
    }
}

fn outbox_barrier() {
    if DEPTH_LANES > 1u {
        workgroupBarrier();
    } else {
        subgroupBarrier();
    }
}

// Emits the matrix that this subgroup, and those with the rest of its depth, have just put in the outbox.
fn empty_outbox(row: u32, column: u32, thread: u32) {
    const SHARERS = SUBGROUP * DEPTH_LANES;
    outbox_barrier();
    for (var round = 0u; round < OUTBOX_ROUNDS; round++) { // unroll
        let quad = round * SHARERS + thread % SHARERS;
        if MATRIX_QUADS % SHARERS == 0u || quad < MATRIX_QUADS {
            let first = thread / SHARERS * DEPTH_LANES * MATRIX_QUADS + quad;
            var total = outbox[first];
            for (var lane = 1u; lane < DEPTH_LANES; lane++) {
                total += outbox[first + lane * MATRIX_QUADS];
            }
            block_emit(row + quad / 4u, column + quad % 4u, total);
        }
    }
    outbox_barrier();
}

fn run(group: u32, thread: u32) {
    enter_block(group);
    let subgroup = thread / SUBGROUP;
    let lane_depth = subgroup % DEPTH_LANES;
    let left_column = subgroup / DEPTH_LANES % COLUMN_LANES * TILE_COLUMNS * 4u;
    let top_row = subgroup / (DEPTH_LANES * COLUMN_LANES) * TILE_ROWS * 16u;
    var sums: array<Sums, TILE_ROWS * TILE_COLUMNS>;
    fetch(0u, thread);
    for (var chunk = 0u; chunk < CHUNKS; chunk++) {
        let stage = chunk % STAGES * STAGE_SIZE;
        if STAGES == 1u && chunk > 0u {
            workgroupBarrier();
        }
        shelve(stage, thread);
        workgroupBarrier();
        if chunk + 1u < CHUNKS {
            fetch(chunk + 1u, thread);
        }
        for (var step = 0u; step < STEPS; step++) { // unroll
            let quad = 4u * (lane_depth * STEPS + step);
            var rights: array<Right, TILE_COLUMNS>;
            for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                let at = stage + LEFT_SIZE + 4u * quad * RIGHT_PITCH + left_column + 4u * column;
                rights[column] = coopLoadT<Right>(&shelf[at], RIGHT_PITCH);
            }
            for (var row = 0u; row < TILE_ROWS; row++) { // unroll
                let at = stage + (top_row + 16u * row) * LEFT_PITCH + quad;
                let lefts = coopLoadT<Left>(&shelf[at], LEFT_PITCH);
                for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                    let slot = row * TILE_COLUMNS + column;
                    sums[slot] = coopMultiplyAdd(lefts, rights[column], sums[slot]);
                }
            }
        }
    }
    for (var row = 0u; row < TILE_ROWS; row++) { // unroll
        for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
            coopStoreT(sums[row * TILE_COLUMNS + column], &outbox[subgroup * MATRIX_QUADS], 4u);
            empty_outbox(top_row + 16u * row, left_column + 4u * column, thread);
        }
    }
}
