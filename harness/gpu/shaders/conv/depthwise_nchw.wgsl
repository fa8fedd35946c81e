// NCHW depthwise convolution: TILE_H rows of four neighbouring pixels of one plane a thread.
// LINES is the number of rows that it reads. A tile of more than one row has no dilation.

const TILES_ACROSS = (OUT_W + 3u) / 4u;
const TILES_DOWN = (OUT_H + TILE_H - 1u) / TILE_H;

// What the four pixels from `x` on read at one tap. Taps share most of their loads, which the compiler merges.
fn tap_inputs(start: u32, x: u32, tap: u32) -> Quad {
    let columns = x * STRIDE_W + (vec4u(0u, 1u, 2u, 3u) * STRIDE_W + tap * DILATION_W) - PAD_W;
    let at = start + min(columns, vec4u(IN_W - 1u));
    let inputs = Quad(cell(at.x, 0u), cell(at.y, 0u), cell(at.z, 0u), cell(at.w, 0u));
    return select(Quad(), inputs, columns < vec4u(IN_W));
}

fn run(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= ITEMS {
        return;
    }
    let plane = item / (TILES_ACROSS * TILES_DOWN);
    let channel = plane % OUT_C;
    let top = item / TILES_ACROSS % TILES_DOWN * TILE_H;
    let x = item % TILES_ACROSS * 4u;
    var sums = array<Quad, TILE_H>();
    for (var line = 0u; line < LINES; line++) { // unroll
        let y = input_y(top, line);
        let outside = may_leave_y(line, TILE_H) && y >= IN_H;
        let start = (plane / CHANNEL_FILTERS * IN_H + select(y, 0u, outside)) * IN_W;
        for (var tap = 0u; tap < WINDOW_W; tap++) { // unroll
            let inputs = select(tap_inputs(start, x, tap), Quad(), outside);
            for (var row = 0u; row < TILE_H; row++) { // unroll
                if line >= row * STRIDE_H && line < row * STRIDE_H + WINDOW_H {
                    let tap_row = line - min(line, row * STRIDE_H);
                    sums[row] += inputs * taps((tap_row * WINDOW_W + tap) * TAP_PITCH + channel);
                }
            }
        }
    }
    for (var row = 0u; row < TILE_H; row++) { // unroll
        if OUT_H % TILE_H == 0u || top + row < OUT_H {
            finish(sums[row], channel, (plane * OUT_H + top + row) * OUT_W + x, OUT_W - x);
        }
    }
}
