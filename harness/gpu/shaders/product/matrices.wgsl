// A matrix product on cooperative matrices: f16 operands, f32 sums. It is laid out as `tiled.wgsl` is, with a subgroup
// in place of a thread and a 16 x 16 matrix in place of a quad. Operands arrive in pieces of one or two quads.
// The right one comes from `right_shared.wgsl` or `right_fragments.wgsl`.

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;

// These count quads. Two quads of padding spread a matrix's rows over the banks, and keep them aligned.
const LEFT_PITCH = CHUNK + 2u;
const LEFT_SIZE = BLOCK_ROWS * LEFT_PITCH;
const STAGE_SIZE = LEFT_SIZE + RIGHT_SIZE;
const STRIP_WIDTH = 4u * STRIP;
const STRIP_PITCH = STRIP_WIDTH + 2u;
const STRIP_SIZE = 16u * STRIP_PITCH;

const LEFT_ITEMS = BLOCK_ROWS / RUN * CHUNK;

var<workgroup> shared_tiles: array<vec4<f16>, STAGES * STAGE_SIZE>;
// A matrix's layout in registers is opaque, so sums are written out through here, STRIP of each subgroup at a time.
var<workgroup> shared_sums: array<vec4f, THREADS / SUBGROUP * STRIP_SIZE>;
var<private> next_left: array<array<vec4u, RUN>, LEFT_ROUNDS>;
// Where this subgroup's matrices start, in a chunk and in the block's columns.
var<private> first_step: u32;
var<private> first_matrix: u32;

// A piece of one quad.
fn halves(values: vec4f) -> vec4u {
    return vec4u(pack2x16float(values.xy), pack2x16float(values.zw), 0u, 0u);
}

// Puts the piece that is number `across` into the line that starts at `line`.
fn put(line: u32, across: u32, width: u32, piece: vec4u) {
    shared_tiles[line + across * width] = bitcast<vec4<f16>>(piece.xy);
    if width == 2u {
        shared_tiles[line + across * width + 1u] = bitcast<vec4<f16>>(piece.zw);
    }
}

fn left_piece(row: u32, quad: u32) -> array<vec4u, RUN> {
    let values = block_left(row, quad);
    var pieces: array<vec4u, RUN>;
    for (var i = 0u; i < RUN; i++) { // unroll
        pieces[i] = halves(values[i]);
    }
    return pieces;
}

fn fetch_left(chunk: u32, thread: u32) {
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= LEFT_ITEMS || item < LEFT_ITEMS {
            next_left[round] = left_piece(item / CHUNK * RUN, chunk * CHUNK + item % CHUNK);
        }
    }
}

fn store_left(stage: u32, thread: u32) {
    for (var round = 0u; round < LEFT_ROUNDS; round++) { // unroll
        let item = round * THREADS + thread;
        if (round + 1u) * THREADS <= LEFT_ITEMS || item < LEFT_ITEMS {
            for (var i = 0u; i < RUN; i++) { // unroll
                put(stage + (item / CHUNK * RUN + i) * LEFT_PITCH, item % CHUNK, 1u, next_left[round][i]);
            }
        }
    }
}

// Emits the strip that this subgroup, and those with the rest of its depth, have just put in `shared_sums`.
fn emit_strip(row: u32, column: u32, thread: u32) {
    const SHARERS = SUBGROUP * DEPTH_LANES;
    workgroupBarrier();
    for (var round = 0u; round < STRIP_ROUNDS; round++) { // unroll
        let item = round * SHARERS + thread % SHARERS;
        if (round + 1u) * SHARERS <= 16u * STRIP_WIDTH || item < 16u * STRIP_WIDTH {
            // Neighbouring rows of a narrow strip share banks, so its threads take them in the order 0, 2, 1, 3.
            let turn = item / STRIP_WIDTH;
            let line = select(turn, (turn & 12u) | ((turn >> 1u) & 1u) | ((turn << 1u) & 2u), STRIP == 1u);
            let first = thread / SHARERS * DEPTH_LANES * STRIP_SIZE + line * STRIP_PITCH + item % STRIP_WIDTH;
            var total = shared_sums[first];
            for (var lane = 1u; lane < DEPTH_LANES; lane++) {
                total += shared_sums[first + lane * STRIP_SIZE];
            }
            block_emit(row + line, column + item % STRIP_WIDTH, total);
        }
    }
    workgroupBarrier();
}

fn run(group: u32, thread: u32) {
    enter_block(group);
    let subgroup = thread / SUBGROUP;
    first_step = subgroup % DEPTH_LANES * STEPS;
    first_matrix = subgroup / DEPTH_LANES % COLUMN_LANES * TILE_COLUMNS;
    let top_row = subgroup / (DEPTH_LANES * COLUMN_LANES) * TILE_ROWS * 16u;
    var sums: array<Sums, TILE_ROWS * TILE_COLUMNS>;
    start_right(thread);
    fetch_left(0u, thread);
    for (var chunk = 0u; chunk < CHUNKS; chunk++) {
        let stage = chunk % STAGES * STAGE_SIZE;
        if STAGES == 1u && chunk > 0u {
            workgroupBarrier();
        }
        store_right(stage, thread);
        store_left(stage, thread);
        workgroupBarrier();
        if chunk + 1u < CHUNKS {
            fetch_right(chunk + 1u, thread);
            fetch_left(chunk + 1u, thread);
        }
        for (var step = 0u; step < STEPS; step++) { // unroll
            var rights: array<Right, TILE_COLUMNS>;
            for (var column = 0u; column < TILE_COLUMNS; column++) { // unroll
                rights[column] = take_right(chunk, step, column);
            }
            for (var row = 0u; row < TILE_ROWS; row++) { // unroll
                let at = stage + (top_row + 16u * row) * LEFT_PITCH + 4u * (first_step + step);
                let lefts = coopLoadT<Left>(&shared_tiles[at], LEFT_PITCH);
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
                coopStoreT(sums[row * TILE_COLUMNS + strip * STRIP + i], &shared_sums[subgroup * STRIP_SIZE + 4u * i], STRIP_PITCH);
            }
            emit_strip(top_row + 16u * row, 4u * (first_matrix + strip * STRIP), thread);
        }
    }
}
