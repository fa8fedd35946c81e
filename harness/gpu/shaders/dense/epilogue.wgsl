// From sums to the output. A matrix's layout in registers is opaque, so a subgroup's matrices go through workgroup
// memory in strips of STRIP side by side. The subgroups that split the depth share the work on their strips.

const STRIP_QUADS = 4u * STRIP;
const STRIP_SIZE = 16u * STRIP_PITCH;
const SHARERS = SUBGROUP * DEPTH_LANES;
// Where registers are to spare, biases and residuals arrive while the product is computed.
const FETCHES_EARLY = TILE_ROWS * STRIPS * STRIP_ROUNDS <= 8u;

var<workgroup> strips: array<vec4f, THREADS / SUBGROUP * STRIP_SIZE>;
var<private> biases: array<array<vec4f, STRIP_ROUNDS>, STRIPS>;
var<private> residuals: array<array<array<Residual, STRIP_ROUNDS>, STRIPS>, TILE_ROWS>;

// The line and the quad of a strip that a thread emits. The line may be past the strip's end.
fn strip_place(round: u32, thread: u32) -> vec2u {
    let item = round * SHARERS + thread % SHARERS;
    return vec2u(item / STRIP_QUADS, item % STRIP_QUADS);
}

fn channel_of(strip: u32, quad: u32) -> u32 {
    return first_column + tile_column + 4u * (strip * STRIP_QUADS + quad);
}

fn clamped_channel(strip: u32, quad: u32) -> u32 {
    return select(min(channel_of(strip, quad), OUT_C - 4u), channel_of(strip, quad), OUT_C % BLOCK_COLUMNS == 0u);
}

// Those of one row of the subgroup's matrices, which are fetched ROWS_AHEAD rows before it is emitted.
fn fetch_residuals(row: u32, thread: u32) {
    for (var strip = 0u; strip < STRIPS; strip++) { // unroll
        for (var round = 0u; round < STRIP_ROUNDS; round++) { // unroll
            let place = strip_place(round, thread);
            let pixel = clamped_row(tile_row + 16u * row + place.x % 16u);
            residuals[row][strip][round] = stored_residual(pixel * OUT_C + clamped_channel(strip, place.y));
        }
    }
}

fn start_epilogue(thread: u32) {
    for (var strip = 0u; strip < STRIPS; strip++) { // unroll
        for (var round = 0u; round < STRIP_ROUNDS; round++) { // unroll
            biases[strip][round] = bias4(clamped_channel(strip, strip_place(round, thread).y));
        }
    }
    for (var row = 0u; row < ROWS_AHEAD; row++) { // unroll
        fetch_residuals(row, thread);
    }
}

fn emit_strip(row: u32, strip: u32, thread: u32) {
    for (var round = 0u; round < STRIP_ROUNDS; round++) { // unroll
        let place = strip_place(round, thread);
        let line = tile_row + 16u * row + place.x % 16u;
        let channel = channel_of(strip, place.y);
        if (round + 1u) * SHARERS <= 16u * STRIP_QUADS || place.x < 16u {
            let first = thread / SHARERS * DEPTH_LANES * STRIP_SIZE + place.x * STRIP_PITCH + place.y;
            var total = strips[first];
            for (var lane = 1u; lane < DEPTH_LANES; lane++) {
                total += strips[first + lane * STRIP_SIZE];
            }
            total = total * row_scale(line) + biases[strip][round];
            if HAS_RESIDUAL {
                total += vec4f(residuals[row][strip][round]);
            }
            let values = activate(total);
            let in_rows = ROWS % BLOCK_ROWS == 0u || first_row + line < ROWS;
            let in_columns = OUT_C % BLOCK_COLUMNS == 0u || channel < OUT_C;
            if in_rows & in_columns {
                set_y4((first_row + line) * OUT_C + channel, values, 4u);
            }
        }
    }
}
