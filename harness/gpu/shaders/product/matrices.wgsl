// A matrix product on cooperative matrices: f16 operands, f32 sums. It is laid out as `tiled.wgsl` is, with a subgroup
// in place of a thread and a 16 x 16 matrix in place of a quad. Operands arrive in pieces of one or two quads.

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;

// These count quads. Two spare ones spread a matrix's rows over the banks, and keep them aligned.
const LEFT_PITCH = CHUNK + 2u;
const RIGHT_PITCH = BLOCK_COLUMNS + 2u;
const LEFT_SIZE = BLOCK_ROWS * LEFT_PITCH;
const STAGE_SIZE = LEFT_SIZE + 4u * CHUNK * RIGHT_PITCH;
const STRIP_WIDTH = 4u * STRIP;
const STRIP_PITCH = STRIP_WIDTH + 2u;
const STRIP_SIZE = 16u * STRIP_PITCH;

const LEFT_ACROSS = CHUNK / LEFT_WIDTH;
const RIGHT_ACROSS = BLOCK_COLUMNS / RIGHT_WIDTH;
const LEFT_ITEMS = BLOCK_ROWS / RUN * LEFT_ACROSS;
const RIGHT_ITEMS = 4u * CHUNK * RIGHT_ACROSS;

var<workgroup> shelf: array<vec4<f16>, STAGES * STAGE_SIZE>;
// Sums leave through here, STRIP matrices of each subgroup at a time, since their place in registers is hidden.
var<workgroup> outbox: array<vec4f, THREADS / SUBGROUP * STRIP_SIZE>;
var<private> next_left: array<array<vec4u, RUN>, LEFT_ROUNDS>;
var<private> next_right: array<vec4u, RIGHT_ROUNDS>;

// A piece of one quad.
fn halves(values: vec4f) -> vec4u {
    return vec4u(pack2x16float(values.xy), pack2x16float(values.zw), 0u, 0u);
}

// Puts the piece that is number `across` into the line that starts at `line`.
fn put(line: u32, across: u32, width: u32, piece: vec4u) {
    shelf[line + across * width] = bitcast<vec4<f16>>(piece.xy);
    if width == 2u {
        shelf[line + across * width + 1u] = bitcast<vec4<f16>>(piece.zw);
    }
}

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
            put(stage + LEFT_SIZE + item / RIGHT_ACROSS * RIGHT_PITCH, item % RIGHT_ACROSS, RIGHT_WIDTH, next_right[round]);
        }
    }
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= LEFT_ITEMS || item < LEFT_ITEMS {
            for (var i = 0u; i < RUN; i++) { // unroll
                put(stage + (item / LEFT_ACROSS * RUN + i) * LEFT_PITCH, item % LEFT_ACROSS, LEFT_WIDTH, next_left[round][i]);
            }
        }
    }
}

// Emits the strip that this subgroup, and those with the rest of its depth, have just put in the outbox.
fn emit_strip(row: u32, column: u32, thread: u32) {
    const SHARERS = SUBGROUP * DEPTH_LANES;
    workgroupBarrier();
    for (var round = 0u; round < STRIP_ROUNDS; round++) { // unroll
        let item = round * SHARERS + thread % SHARERS;
        if (round + 1u) * SHARERS <= 16u * STRIP_WIDTH || item < 16u * STRIP_WIDTH {
            let first = thread / SHARERS * DEPTH_LANES * STRIP_SIZE + item / STRIP_WIDTH * STRIP_PITCH + item % STRIP_WIDTH;
            var total = outbox[first];
            for (var lane = 1u; lane < DEPTH_LANES; lane++) {
                total += outbox[first + lane * STRIP_SIZE];
            }
            block_emit(row + item / STRIP_WIDTH, column + item % STRIP_WIDTH, total);
        }
    }
    workgroupBarrier();
}

fn run(group: u32, thread: u32) {
    enter_block(group);
    let subgroup = thread / SUBGROUP;
    let lane_depth = subgroup % DEPTH_LANES;
    let first_matrix = subgroup / DEPTH_LANES % COLUMN_LANES * TILE_COLUMNS;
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
            let depth = lane_depth * STEPS + step;
            var rights: array<Right, TILE_COLUMNS>;
            for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                let at = stage + LEFT_SIZE + 16u * depth * RIGHT_PITCH + 4u * (first_matrix + column);
                rights[column] = coopLoadT<Right>(&shelf[at], RIGHT_PITCH);
            }
            for (var row = 0u; row < TILE_ROWS; row++) { // unroll
                let at = stage + (top_row + 16u * row) * LEFT_PITCH + 4u * depth;
                let lefts = coopLoadT<Left>(&shelf[at], LEFT_PITCH);
                for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                    let slot = row * TILE_COLUMNS + column;
                    sums[slot] = coopMultiplyAdd(lefts, rights[column], sums[slot]);
                }
            }
        }
    }
    for (var row = 0u; row < TILE_ROWS; row++) { // unroll
        for (var strip = 0u; strip < STRIPS; strip++) { // unroll
            for (var i = 0u; i < STRIP; i++) { // unroll
                coopStoreT(sums[row * TILE_COLUMNS + strip * STRIP + i], &outbox[subgroup * STRIP_SIZE + 4u * i], STRIP_PITCH);
            }
            emit_strip(top_row + 16u * row, 4u * (first_matrix + strip * STRIP), thread);
        }
    }
}
